"""dev_git: runs a git command from its own arguments, on the safety net and under the guard."""
