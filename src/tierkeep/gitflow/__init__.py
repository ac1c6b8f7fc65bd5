"""Governed git: what an agent does in place of raw git commands."""
