"""Asking many agents for news, and making one digest of it."""
