"""The library for tool authors. Its names are public as `tierkeep.NAME` only."""

from tierkeep.api.invocation import CallContext
from tierkeep.api.memory import Memory
from tierkeep.api.tool_memory import ToolMemory
from tierkeep.workspace.errors import Refusal

__all__ = ["CallContext", "Memory", "Refusal", "ToolMemory"]
