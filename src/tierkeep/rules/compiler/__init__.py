"""Compiles a team's rules into the form that the hooks evaluate."""
