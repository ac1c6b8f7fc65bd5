"""The tools of the task list."""

from __future__ import annotations

from tierkeep.tools.schema import Tool

TOOLS: tuple[Tool, ...] = ()
