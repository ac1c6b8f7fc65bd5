"""Runs a check-in: chooses the agents, asks them in parallel, and delivers the digest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tierkeep.features.checkin.delivery import Delivery, DeliveryLog, deliver
from tierkeep.features.checkin.replies import FORM, Reply, parse_reply
from tierkeep.features.tasks import task_list
from tierkeep.features.teams import membership
from tierkeep.features.unattended.agent_run import RunAgent, RunRequest, parse_permissions
from tierkeep.policy import agents
from tierkeep.policy.compiled import CheckinSection
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo

_DEFAULTS: CheckinSection = {"parallel": 4, "seconds": 300, "prompt": "", "exclude": []}
_FOLDER = "checkin"
_EXCLUDED_KINDS = {"orchestrator": "an orchestrator", "task": "a task agent", "team": "a team"}
_PROMPT = (
    "This is a check-in, and nobody is there to answer questions. Look over your own domain and "
    "your memory for what is new, due or wrong. Leave out what you have reported before, unless "
    "it has changed. Having nothing to report is a good answer."
)
_TASKS = "Make a task of anything that needs doing, with add_task. list_tasks shows the open ones."


@dataclass(frozen=True)
class Participants:
    asked: list[str]
    left_out: dict[str, str]  # Each other agent, with the reason.
    problems: list[str]


@dataclass(frozen=True)
class CheckIn:
    participants: Participants
    replies: list[Reply]
    digest: Delivery


def settings(policy: Policy) -> CheckinSection:
    return {**_DEFAULTS, **policy.checkin}


def find_participants(repo: Repo, policy: Policy) -> Participants:
    found = Participants([], {}, [])
    reasons = dict.fromkeys(settings(policy)["exclude"], "under checkin.exclude in the policy")
    for team in membership.names(repo, policy):
        reasons[team] = _EXCLUDED_KINDS["team"]
        try:
            manifest = membership.load(repo, policy, team)
        except Refusal as refusal:
            found.problems.append(str(refusal))
            continue
        for member in manifest.members:
            if member.dedicated and manifest.head.state != "completed":
                name = membership.agent_name(repo, member.name)
                reasons.setdefault(name, f"dedicated to the team {team}")
    for agent in sorted(agents.load_all(repo), key=lambda agent: agent.name):
        labels = ", ".join(f"marked {one}" for one in ("utility", "test") if one in agent.labels)
        reason = _EXCLUDED_KINDS.get(agent.kind or "") or labels or reasons.get(agent.name)
        if not (reason or agent.has_description):
            reason = "it has no description, so Copilot does not load it"
        if reason:
            found.left_out[agent.name] = reason
        else:
            found.asked.append(agent.name)
    return found


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    return [
        f"`checkin.exclude` names the agent {name}, and there is none."
        for name in settings(policy)["exclude"]
        if not agents.find_by_name(repo, name)
    ]


@contextmanager
def locked_log(repo: Repo, folder: str, title: str) -> Iterator[DeliveryLog]:
    """Open the delivery log under a lock, since two runs at once would send everything twice."""
    with ExitStack() as stack:
        try:
            stack.enter_context(Lock(repo.state_path(folder, "lock"), wait=0))
        except Refusal:
            raise Refusal(f"{title} is running already. Wait for its digest.") from None
        yield DeliveryLog(repo, folder)


def offer_tasks(repo: Repo, policy: Policy, now: float) -> str:
    """Create the task list, which makes its tools appear. Returns a sentence for the prompt."""
    if policy.tasks is False or task_list.is_foreign_file(repo, policy):
        return ""
    task_list.create_if_missing(repo, policy, now)
    return _TASKS


def ask_agents(
    repo: Repo,
    policy: Policy,
    prompts: Mapping[str, str],
    run_agent: RunAgent,
    folder: str,
    on_reply: Callable[[Reply], None],
) -> list[Reply]:
    """Each agent's reply, in order. The output of its last run stays in the state `folder`."""
    section = settings(policy)
    model, permissions = section.get("model"), parse_permissions(section.get("permissions"))

    def ask(agent: str) -> Reply:
        log = repo.state_path(folder, "logs", f"{agent}.log")
        files.write(log, b"", durable=False)
        prompt = f"{prompts[agent]}\n\n{FORM}"
        request = RunRequest(agent, prompt, model, section["seconds"], permissions, log=log)
        reply = parse_reply(agent, run_agent(request))
        on_reply(reply)
        return reply

    pool = ThreadPoolExecutor(section["parallel"])
    try:
        return list(pool.map(ask, prompts))
    finally:
        pool.shutdown(cancel_futures=True)


def check_in(repo: Repo, policy: Policy, run_agent: RunAgent, now: float) -> CheckIn:
    with locked_log(repo, _FOLDER, "A check-in") as log:
        participants = find_participants(repo, policy)
        about_tasks = offer_tasks(repo, policy, now) if participants.asked else ""
        prompt = "\n\n".join(filter(None, [_PROMPT, settings(policy)["prompt"], about_tasks]))
        prompts = dict.fromkeys(participants.asked, prompt)
        replies = ask_agents(repo, policy, prompts, run_agent, _FOLDER, lambda r: log.add(r, now))
        sent = deliver(repo, policy, log, replies, now, subject="Check-in")
        journal.log_event(repo, "checkin", now, asked=len(replies), digest=sent.how)
    return CheckIn(participants, replies, sent)
