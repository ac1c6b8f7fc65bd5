"""Lasting Markdown memory for GitHub Copilot agents, and a guard that holds them to the rules."""

__version__ = "0.1.0"
__all__ = ["__version__"]
