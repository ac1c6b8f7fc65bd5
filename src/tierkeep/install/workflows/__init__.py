"""Compiling a team's YAML workflows."""
