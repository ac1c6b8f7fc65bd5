"""Requests that need a person's approval or answer. Start with model.py and requests.py."""
