"""Bash: its grammar, its expansions, and a walk that follows a script without running it."""
