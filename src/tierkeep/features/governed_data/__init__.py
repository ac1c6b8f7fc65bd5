"""Governed data: files that have an owner, or that must match a JSON Schema."""
