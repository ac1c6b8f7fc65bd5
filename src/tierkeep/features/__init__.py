"""The list of optional features. Each has a folder here with its logic, tools and policy section.

The core finds a feature's parts through this list. Any layer may import it, because it imports no
feature until one is asked for.
"""

from __future__ import annotations

from tierkeep.policy import agents
from tierkeep.workspace.imports import import_by_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Protocol

    from tierkeep.git.commit_checks import CommitGate
    from tierkeep.git.file_operations import FileValidator
    from tierkeep.guard.paths import PathGuard
    from tierkeep.guard.violation import Violation
    from tierkeep.memory.store import AgentMemory
    from tierkeep.policy.compiler.builder import PolicyBuilder
    from tierkeep.policy.model import Policy
    from tierkeep.rules.action import Action
    from tierkeep.shell.model import Effects
    from tierkeep.tools.definition import Tool
    from tierkeep.workspace.repo import Repo
    from tierkeep.workspace.session_state import SessionState

    class FeatureHooks(Protocol):
        """The functions that a feature's `hooks.py` may have. Strings are messages to the agent."""

        def session_start(
            self, repo: Repo, policy: Policy, agent: str, now: float
        ) -> list[str]: ...

        def add_task(self, memory: AgentMemory, title: str, notes: str, now: float) -> bool:
            """For an item that has been pending for long. Returns whether it is on the list."""

        def before_memory(self, repo: Repo, policy: Policy, state: SessionState) -> list[str]:
            """Whenever memory is injected, and also for an agent that has none."""

        def after_memory(self, memory: AgentMemory, now: float) -> list[str]: ...

        def check_actions(
            self, repo: Repo, agent: str, actions: list[Action], now: float
        ) -> list[Violation]:
            """Before every call."""

        def check_dispatch(
            self, titles: list[str], effects: Effects, guard: PathGuard
        ) -> list[Violation]:
            """Before a call that starts agents: those in `titles`, or any that a command runs."""

        def after_write(self, repo: Repo, agent: str, paths: list[str]) -> None: ...


class Feature:
    """A feature's folder, and the modules in it that the core calls.

    tools: whether it has `tools.py`, with a tuple `TOOLS`.
    policy: modules with `add_to(builder)`, which compiles a section of policy.yml.
    checks: by their label in `tierkeep check`, modules with `find_problems(repo, policy)`.
    hooks: the functions of `FeatureHooks` that its `hooks.py` has.
    when: whether those apply, given the repository, policy and agent. If not, it is not imported.
    commit_gate: a module with `check_commit`, which the git tools call before they commit.
    file_validator: a module with `validate_file`, which checks a governed file's merged content.
    schedule: a module with `scheduled_agents(repo)`, which the audit asks.
    """

    def __init__(
        self,
        name: str,
        *,
        tools: bool = False,
        policy: tuple[str, ...] = (),
        checks: dict[str, str] | None = None,
        hooks: tuple[str, ...] = (),
        when: Callable[[Repo, Policy, str], object] = lambda repo, policy, agent: True,
        commit_gate: str | None = None,
        file_validator: str | None = None,
        schedule: str | None = None,
    ) -> None:
        self.name = name
        self.tools = tools
        self.policy = policy
        self.checks = checks or {}
        self.hooks = hooks
        self.when = when
        self.commit_gate = commit_gate
        self.file_validator = file_validator
        self.schedule = schedule


def _has_tasks(repo: Repo, policy: Policy, agent: str) -> bool:
    from tierkeep.policy import claimed_files

    return claimed_files.has_tasks(repo, policy)


# Tools are listed, sections are compiled, and checks and hooks are run in this order.
FEATURES = (
    Feature(
        "clarifications",
        tools=True,
        hooks=("check_actions",),
        when=lambda repo, policy, agent: policy.approvals,
    ),
    Feature(
        "constitution",
        tools=True,
        policy=("policy_section",),
        hooks=("before_memory",),
        when=lambda repo, policy, agent: policy.constitution,
    ),
    Feature(
        "governed_data",
        tools=True,
        policy=("policy_section",),
        checks={"data": "governed_files"},
        file_validator="governed_files",
    ),
    Feature(
        "gates",
        tools=True,
        policy=("policy_section",),
        hooks=("after_write",),
        when=lambda repo, policy, agent: "review_record" in policy.tools,
        commit_gate="commit_gate",
    ),
    Feature("skills"),
    Feature("agent_kinds", hooks=("check_dispatch",)),
    Feature("unattended"),
    Feature("cron", checks={"schedules": "reports"}, schedule="cron_file"),
    Feature("checkin", policy=("policy_section",), checks={"checkin": "runner"}),
    Feature(
        "tasks",
        tools=True,
        policy=("policy_section",),
        checks={"tasks": "task_list"},
        hooks=("add_task",),
        when=_has_tasks,
    ),
    Feature("pipelines", tools=True, checks={"pipelines": "control"}),
    Feature(
        "teams",
        tools=True,
        checks={"teams": "overview"},
        hooks=("after_memory",),
        when=lambda repo, policy, agent: agents.kind_of(repo, agent) == "team",
    ),
    Feature(
        "mesh",
        tools=True,
        policy=("policy_section",),
        checks={"mesh": "operations"},
        hooks=("session_start",),
        when=lambda repo, policy, agent: policy.mesh,
    ),
)


def all_tools() -> Iterator[Tool]:
    for feature in FEATURES:
        if feature.tools:
            yield from import_by_name(f"features.{feature.name}.tools.TOOLS")


def policy_compilers() -> Iterator[Callable[[PolicyBuilder], None]]:
    for feature in FEATURES:
        for module in feature.policy:
            yield import_by_name(f"features.{feature.name}.{module}.add_to")


def commit_gates() -> Iterator[CommitGate]:
    for feature in FEATURES:
        if feature.commit_gate:
            yield import_by_name(f"features.{feature.name}.{feature.commit_gate}.check_commit")


def file_validators() -> Iterator[FileValidator]:
    for feature in FEATURES:
        if feature.file_validator:
            yield import_by_name(f"features.{feature.name}.{feature.file_validator}.validate_file")


def scheduled_agents(repo: Repo) -> set[str]:
    """Return the agents that run on a schedule. Raises ValueError if it cannot be read."""
    agents: set[str] = set()
    for feature in FEATURES:
        if feature.schedule:
            module = f"features.{feature.name}.{feature.schedule}"
            agents |= import_by_name(f"{module}.scheduled_agents")(repo)
    return agents


def checks() -> Iterator[tuple[str, Callable[[Repo, Policy], list[str]]]]:
    for feature in FEATURES:
        for label, module in feature.checks.items():
            yield label, import_by_name(f"features.{feature.name}.{module}.find_problems")


def hooks(function: str, repo: Repo, policy: Policy, agent: str) -> list[FeatureHooks]:
    """The `hooks` modules that have this function, of the features that are in use."""
    return [
        import_by_name(f"features.{feature.name}.hooks")
        for feature in FEATURES
        if function in feature.hooks and feature.when(repo, policy, agent)
    ]
