"""Requests to a person."""
