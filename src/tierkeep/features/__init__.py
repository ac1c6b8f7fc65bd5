"""The list of optional features. Each has a folder here with its logic, tools and policy section.

The core finds a feature's parts through this list. Any layer may import it, because it imports no
feature until one is asked for.
"""

from __future__ import annotations

from tierkeep.workspace.imports import import_by_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from tierkeep.policy.compiler.builder import PolicyBuilder
    from tierkeep.policy.model import Policy
    from tierkeep.tools.definition import Tool
    from tierkeep.workspace.repo import Repo


class Feature:
    """A feature's folder, and the modules in it that the core calls.

    tools: whether it has `tools.py`, with a tuple `TOOLS`.
    policy: modules with `add_to(builder)`, which compiles a section of policy.yml.
    checks: by their label in `tierkeep check`, modules with `find_problems(repo, policy)`.
    """

    def __init__(
        self,
        name: str,
        *,
        tools: bool = False,
        policy: tuple[str, ...] = (),
        checks: dict[str, str] | None = None,
    ) -> None:
        self.name = name
        self.tools = tools
        self.policy = policy
        self.checks = checks or {}


# Tools are listed, sections are compiled and checks are run in this order.
FEATURES = (
    Feature("clarifications", tools=True),
    Feature("constitution", tools=True, policy=("policy_section",)),
    Feature("data", tools=True, policy=("policy_section",), checks={"data": "governed_files"}),
    Feature("gates", tools=True, policy=("policy_section", "publishing.policy_section")),
    Feature("skills"),
    Feature("kinds"),
    Feature("unattended"),
    Feature("cron", checks={"schedules": "reports"}),
    Feature("checkin", policy=("policy_section",), checks={"checkin": "participants"}),
    Feature("tasks", tools=True, policy=("policy_section",), checks={"tasks": "task_list"}),
    Feature("pipelines", tools=True, checks={"pipelines": "control"}),
    Feature("teams", tools=True, checks={"teams": "overview"}),
    Feature("mesh", tools=True, policy=("policy_section",), checks={"mesh": "operations"}),
)


def all_tools() -> Iterator[Tool]:
    for feature in FEATURES:
        if feature.tools:
            yield from import_by_name(f"features.{feature.name}.tools.TOOLS")


def policy_compilers() -> Iterator[Callable[[PolicyBuilder], None]]:
    for feature in FEATURES:
        for module in feature.policy:
            yield import_by_name(f"features.{feature.name}.{module}.add_to")


def checks() -> Iterator[tuple[str, Callable[[Repo, Policy], list[str]]]]:
    for feature in FEATURES:
        for label, module in feature.checks.items():
            yield label, import_by_name(f"features.{feature.name}.{module}.find_problems")
