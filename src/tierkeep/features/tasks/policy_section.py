"""Compiles the `tasks` section of policy.yml."""

from tierkeep.policy.compiler.builder import PolicyBuilder


def add_to(builder: PolicyBuilder) -> None:
    if (given := builder.setting("tasks")) is not None:
        builder.sections["tasks"] = given
