"""Every tool, by name."""

from __future__ import annotations

from tierkeep.tools.rows import git, memory, recall

TOOLS = {tool.name: tool for tool in (*memory.TOOLS, *recall.TOOLS, *git.TOOLS)}
