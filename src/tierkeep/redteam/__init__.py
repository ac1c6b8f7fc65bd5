"""Tests the installed guard against tool calls that try to bypass it, in scratch repositories."""
