"""The tools of governed data, reviews and publishing."""

from __future__ import annotations

from tierkeep.tools.schema import Tool

TOOLS: tuple[Tool, ...] = ()
