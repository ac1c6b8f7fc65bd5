"""Compiles the `tasks` section of policy.yml."""

from tierkeep.policy.compiler.builder import PolicyBuilder


def add_to(builder: PolicyBuilder) -> None:
    if (given := builder.given("tasks")) is not None:
        builder.parts["tasks"] = given
