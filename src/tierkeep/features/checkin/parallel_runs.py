"""Running agents side by side, for a check-in or a stand-up."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tierkeep.features.checkin import replies
from tierkeep.features.unattended.agent_run import (
    Permissions,
    RunAgent,
    RunRequest,
    parse_permissions,
)
from tierkeep.policy.model import Policy
from tierkeep.workspace import files
from tierkeep.workspace.repo import Repo


@dataclass(frozen=True)
class CheckInSettings:
    parallel: int = 4
    seconds: float = 300
    model: str | None = None
    prompt: str = ""
    exclude: list[str] = field(default_factory=list)
    permissions: Permissions = field(default_factory=Permissions)


def settings(policy: Policy) -> CheckInSettings:
    given = policy.checkin
    return CheckInSettings(
        parallel=given.get("parallel", CheckInSettings.parallel),
        seconds=given.get("seconds", CheckInSettings.seconds),
        model=given.get("model"),
        prompt=given.get("prompt", ""),
        exclude=given.get("exclude", []),
        permissions=parse_permissions(given.get("permissions")),
    )


def ask(
    repo: Repo,
    prompts: Mapping[str, str],
    how: CheckInSettings,
    run_agent: RunAgent,
    folder: str,
    heard: Callable[[replies.Reply], None],
) -> list[replies.Reply]:
    """Each agent's reply, in order. The output of its last run stays in the local `folder`."""

    def one(agent: str) -> replies.Reply:
        log = repo.state_path(folder, "logs", f"{agent}.log")
        files.write(log, b"", durable=False)
        prompt = f"{prompts[agent]}\n\n{replies.FORM}"
        errand = RunRequest(agent, prompt, how.model, how.seconds, how.permissions, log=log)
        heard(reply := replies.read(agent, run_agent(errand)))
        return reply

    pool = ThreadPoolExecutor(how.parallel)
    try:
        return list(pool.map(one, prompts))
    finally:
        pool.shutdown(cancel_futures=True)
