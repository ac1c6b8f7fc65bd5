"""Putting the pack in a repository, and compiling its policy."""
