"""The library for tool authors."""
