"""Validates the jobs in cron.json. An invalid job is reported, and does not stop the others."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, TypeGuard

from tierkeep.features.cron import cron_file
from tierkeep.features.cron.cron_file import FILE
from tierkeep.features.cron.schedule import Schedule, parse_zone
from tierkeep.features.unattended import agent_run
from tierkeep.policy import agents
from tierkeep.workspace.clock import DAY
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.suggestions import suggestion
from tierkeep.workspace.text.sanitizer import one_line

MAX_JOBS = 1000
MAX_TEXT = 20_000
MISSED_POLICIES = ("once", "skip", "all")
TOP_KEYS = ("jobs", "timezone", "parallel", "keep", "timer")
KEYS = (
    "id", "schedule", "enabled", "agent", "command", "prompt", "message", "model", "timezone",
    "permissions", "retries", "retry_delay", "timeout", "missed", "timer", "notify",
)  # fmt: skip


@dataclass(frozen=True)
class CronJob:
    """A job has an `agent` or a `command`. `raw` is its JSON object, unknown keys included."""

    id: str
    schedule: Schedule
    enabled: bool
    agent: str | None
    command: str | list[str] | None
    prompt: str | None
    model: str | None
    permissions: agent_run.Permissions
    retries: int
    retry_delay: int
    timeout: int
    missed: str
    timer: bool
    notify: bool | str  # True or "urgent", to send the agent's answer to the notify command.
    raw: dict[str, Any]


@dataclass
class JobTable:
    """The jobs and settings in cron.json, and the errors found in it."""

    jobs: dict[str, CronJob] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    invalid_ids: set[str] = field(default_factory=set)  # These keep their state until fixed.
    disabled_errors: dict[str, str] = field(default_factory=dict)  # By the disabled job's id.
    top_keys: tuple[str, ...] = ()
    parallel: int = 4
    keep: int = 20

    @property
    def enabled(self) -> dict[str, CronJob]:
        return {name: job for name, job in self.jobs.items() if job.enabled}

    def job(self, name: str) -> CronJob:
        if name in self.invalid_ids:
            raise Refusal(" ".join(e for e in self.errors if f"job `{one_line(name)}`" in e))
        if name not in self.jobs and name in self.disabled_errors:
            raise Refusal(self.disabled_errors[name])
        if name not in self.jobs:
            known = one_line(", ".join(self.jobs), 1000) or "none"
            hint = suggestion(name, self.jobs)
            raise Refusal(f"{FILE} has no job `{one_line(name)}`. Its jobs: {known}.{hint}")
        return self.jobs[name]


def _number(raw: dict[str, Any], key: str, default: int, minimum: int, maximum: int) -> int:
    value = raw.get(key, default)
    if type(value) not in (int, float) or not minimum <= value <= maximum or value != int(value):
        raise ValueError(f"`{key}` must be a whole number from {minimum} to {maximum:,}")
    return int(value)


def _flag(raw: dict[str, object], key: str, default: bool) -> bool:
    value = raw.get(key, default)
    if not isinstance(value, bool):
        raise ValueError(f"`{key}` must be true or false, without quotes")
    return value


def _is_text(value: object) -> TypeGuard[str]:
    return (
        isinstance(value, str)
        and len(value) <= MAX_TEXT
        and "\0" not in value
        and value.encode(errors="replace").decode() == value
    )


def _text(raw: dict[str, object], key: str) -> str | None:
    if (value := raw.get(key)) is None:
        return None
    if not _is_text(value):
        raise ValueError(f"`{key}` must be text of at most {MAX_TEXT:,} characters, with no NUL")
    return value if value.strip() else None


def _command(raw: dict[str, object]) -> str | list[str] | None:
    words = raw.get("command")
    if not isinstance(words, list):
        return _text(raw, "command")
    if not words or not all(map(_is_text, words)):
        raise ValueError("`command` must be text, or a list of a program and its arguments")
    return words


def _parse_job(raw: dict[str, Any], top: dict[str, Any]) -> CronJob:
    name = raw.get("id")
    if not isinstance(name, str) or not (0 < len(name.strip()) <= 100 and name.isprintable()):
        raise ValueError("`id` must be text of 1 to 100 characters")
    agent, command = _text(raw, "agent"), _command(raw)
    if (agent is None) == (command is None):
        raise ValueError("it must have either an `agent` or a `command`")
    if command and raw.get("permissions") is not None:
        raise ValueError("`permissions` would not bind a `command`. Remove one of them")
    if (missed := raw.get("missed", "once")) not in MISSED_POLICIES:
        raise ValueError(f"`missed` must be one of {', '.join(MISSED_POLICIES)}")
    zones = (raw.get("timezone"), top.get("timezone"), "UTC")
    zone = parse_zone(next(name for name in zones if name not in (None, "")))
    permissions = agent_run.parse_permissions(raw.get("permissions"))
    prompt, message = _text(raw, "prompt"), _text(raw, "message")
    if prompt and message and prompt != message:
        raise ValueError("`prompt` and `message` mean the same, and differ. Remove one of them")
    timer = _flag(raw, "timer", top.get("timer", False))
    return CronJob(
        id=name,
        schedule=Schedule.parse(raw.get("schedule"), zone),
        enabled=_flag(raw, "enabled", True),
        agent=agent,
        command=command,
        prompt=prompt or message,
        model=_text(raw, "model"),
        permissions=permissions,
        retries=_number(raw, "retries", 0, 0, 10),
        retry_delay=_number(raw, "retry_delay", 60, 0, DAY),
        timeout=_number(raw, "timeout", agent_run.DEFAULT_TIMEOUT, 1, DAY),
        missed=missed,
        # The timer runs jobs as sub-agents. Those have the session's permissions, so `deny` could
        # not be enforced. One with no agent file gets no memory, and saves to the session's.
        timer=timer and agent not in (None, agents.DEFAULT) and not permissions.deny,
        # Before this key had a meaning, a team may have given it one of its own.
        notify=raw["notify"] if agent and raw.get("notify") in (True, "urgent") else False,
        raw=raw,
    )


def _parse_table(top: object) -> JobTable:
    if not isinstance(top, dict) or not isinstance(top.get("jobs"), list):
        raise ValueError("it must be an object with a list of `jobs`")
    if len(top["jobs"]) > MAX_JOBS:
        raise ValueError(f"it has more than {MAX_JOBS:,} jobs")
    _flag(top, "timer", False)
    table = JobTable(
        parallel=_number(top, "parallel", 4, 1, 64), keep=_number(top, "keep", 20, 1, 1000)
    )
    table.top_keys = tuple(top)
    rows = [row if isinstance(row, dict) else {} for row in top["jobs"]]
    enabled_count = Counter(str(row.get("id")) for row in rows if row.get("enabled") is not False)
    for number, row in enumerate(rows, 1):
        name, is_disabled = row.get("id"), row.get("enabled") is False
        try:
            job = _parse_job(row, top)
            if enabled_count[job.id] > (0 if is_disabled else 1):
                raise ValueError("another enabled job has the same `id`")
            table.jobs[job.id] = job
        except ValueError as error:
            label = f"`{one_line(name)}`" if isinstance(name, str) and name else number
            message = f"{FILE}: job {label}: {one_line(str(error), 700)}."
            if is_disabled:
                table.disabled_errors[str(name)] = message
            else:
                table.errors.append(message)
                table.invalid_ids.add(str(name))
    return table


def read_file(repo: Repo) -> bytes | None:
    try:
        return cron_file.read(repo)
    except ValueError as error:
        raise Refusal(f"{FILE} cannot be read: {error}.") from None


def parse(data: bytes | None) -> JobTable:
    try:
        return JobTable() if data is None else _parse_table(cron_file.parse(data))
    except ValueError as error:
        raise Refusal(f"{FILE} cannot be read: {error}.") from None
