"""Pipelines: state machines whose steps are agents or commands, each run kept in a scope."""

from tierkeep.workspace.repo import PACK

FOLDER = f"{PACK}/pipelines"
TOOL = "finish_step"
