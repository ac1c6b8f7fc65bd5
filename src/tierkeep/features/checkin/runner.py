"""Running a check-in: who is asked, their replies, and the digest."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tierkeep.features.checkin import delivery, parallel_runs, participants
from tierkeep.features.checkin.replies import Reply
from tierkeep.features.tasks import task_list
from tierkeep.features.unattended.agent_run import RunAgent
from tierkeep.policy.model import Policy
from tierkeep.workspace import journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo

_FOLDER = "checkin"
_PROMPT = (
    "This is a check-in, and nobody is there to answer questions. Look over your own domain and "
    "your memory for what is new, due or wrong. Leave out what you have reported before, unless "
    "it has changed. Having nothing to report is a good answer."
)
_TASKS = "Make a task of anything that needs doing, with add_task. list_tasks shows the open ones."


@dataclass(frozen=True)
class CheckIn:
    roll: participants.Roll
    replies: list[Reply]
    digest: delivery.Delivery


@contextmanager
def alone(repo: Repo, folder: str, what: str) -> Iterator[delivery.DeliveryLog]:
    """Two at once would ask and tell everything twice."""
    with ExitStack() as stack:
        try:
            stack.enter_context(Lock(repo.state_path(folder, "lock"), wait=0))
        except Refusal:
            raise Refusal(f"{what} is running already. Wait for its digest.") from None
        yield delivery.DeliveryLog(repo, folder)


def offer_tasks(repo: Repo, policy: Policy, now: float) -> str:
    """Start the task list, whose file makes its tools appear. Gives the words for a prompt."""
    if policy.tasks is False or task_list.is_foreign_file(repo, policy):
        return ""
    task_list.create_if_missing(repo, policy, now)
    return _TASKS


def check_in(
    repo: Repo,
    policy: Policy,
    run_agent: RunAgent,
    now: float,
    how: parallel_runs.CheckInSettings | None = None,
) -> CheckIn:
    how = how or parallel_runs.settings(policy)
    with alone(repo, _FOLDER, "A check-in") as ledger:
        roll = participants.discover(repo, policy)
        about_tasks = offer_tasks(repo, policy, now) if roll.asked else ""
        prompt = "\n\n".join(filter(None, [_PROMPT, how.prompt, about_tasks]))
        prompts = dict.fromkeys(roll.asked, prompt)
        replies = parallel_runs.ask(
            repo, prompts, how, run_agent, _FOLDER, lambda r: ledger.hold(r, now)
        )
        sent = delivery.deliver(repo, policy, ledger, replies, now, subject="Check-in")
        journal.log_event(repo, "checkin", now, asked=len(replies), digest=sent.how)
    return CheckIn(roll, replies, sent)
