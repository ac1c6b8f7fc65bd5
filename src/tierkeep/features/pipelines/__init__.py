"""Pipelines: state machines whose steps are agents and commands."""
