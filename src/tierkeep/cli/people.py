"""Keeping a person's commands from an agent's scripts."""

from tierkeep.approvals.people import only_a_person

__all__ = ["only_a_person"]
