"""Command text to effects."""
