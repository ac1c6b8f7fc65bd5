"""The commands that people and agents run."""
