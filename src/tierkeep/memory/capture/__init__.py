"""Notices what is worth saving: a person's corrections, and commands that had to be changed."""
