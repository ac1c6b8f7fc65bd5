"""Pipelines: state machines whose steps are agents or commands, each run kept in a scope."""

TOOL = "finish_step"
