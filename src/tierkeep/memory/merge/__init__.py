"""Merging versions of a memory file, for git and for rollback."""
