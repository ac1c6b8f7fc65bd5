"""Records which agent wrote each file, so that it cannot review its own change."""

from tierkeep.features.gates.authors import record as after_write

__all__ = ["after_write"]
