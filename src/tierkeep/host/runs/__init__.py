"""Starting agents and commands with nobody there, and seeing them to their end."""
