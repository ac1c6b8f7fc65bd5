"""Pipelines: state machines whose steps are agents and commands."""

TOOL = "finish_step"
