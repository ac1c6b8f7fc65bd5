"""Editing JSON and YAML files while keeping their comments and layout."""
