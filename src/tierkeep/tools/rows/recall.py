"""The tools that search memory and keep scopes."""

from __future__ import annotations

from tierkeep.tools.schema import Tool

TOOLS: tuple[Tool, ...] = ()
