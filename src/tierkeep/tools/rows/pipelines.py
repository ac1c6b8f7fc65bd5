"""The tools of a pipeline's step."""

from __future__ import annotations

from tierkeep.tools.schema import Tool

TOOLS: tuple[Tool, ...] = ()
