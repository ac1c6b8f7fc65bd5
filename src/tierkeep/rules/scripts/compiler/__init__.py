"""Compiles a workflow's YAML file."""
