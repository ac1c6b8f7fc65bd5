"""The tools that put something to a person."""

from __future__ import annotations

from tierkeep.tools.schema import Tool

TOOLS: tuple[Tool, ...] = ()
