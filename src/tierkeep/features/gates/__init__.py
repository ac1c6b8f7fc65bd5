"""Commit gates: the plans, reviews and publishing checks that a commit needs."""
