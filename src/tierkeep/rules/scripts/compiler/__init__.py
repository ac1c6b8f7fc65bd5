"""Compiling a workflow's YAML file."""
