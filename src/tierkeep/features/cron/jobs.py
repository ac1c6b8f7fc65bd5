"""The jobs of cron.json. One that is wrong is a fault, and does not stop the others."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tierkeep.features.cron import cron_file as schedule
from tierkeep.features.cron.cron_file import FILE
from tierkeep.features.cron.schedule import Schedule, zone_named
from tierkeep.features.unattended import agent_run
from tierkeep.policy import agents
from tierkeep.workspace.clock import DAY
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.suggestions import suggestion
from tierkeep.workspace.text.sanitizer import one_line

MOST_JOBS = 1000
MOST_TEXT = 20_000
MISSED = ("once", "skip", "all")
TOP_KEYS = ("jobs", "timezone", "parallel", "keep", "timer")
KEYS = (
    *("id", "schedule", "enabled", "agent", "command", "prompt", "message", "model", "timezone"),
    *("permissions", "retries", "retry_delay", "timeout", "missed", "timer"),
)


@dataclass(frozen=True)
class CronJob:
    """It has an `agent` or a `command`. `given` is its object in the file, with unknown keys."""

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
    given: dict[str, Any]


@dataclass
class Table:
    """`broken` has the ids of the jobs with faults, which keep their place until mended.

    `unfit` says what is wrong with a disabled job, and `keys` are those at the top of the file.
    """

    jobs: dict[str, CronJob] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    broken: set[str] = field(default_factory=set)
    unfit: dict[str, str] = field(default_factory=dict)
    keys: tuple[str, ...] = ()
    parallel: int = 4
    keep: int = 20

    @property
    def enabled(self) -> dict[str, CronJob]:
        return {name: job for name, job in self.jobs.items() if job.enabled}

    def job(self, name: str) -> CronJob:
        if name in self.broken:
            raise Refusal(" ".join(f for f in self.faults if f"job `{one_line(name)}`" in f))
        if name not in self.jobs and name in self.unfit:
            raise Refusal(self.unfit[name])
        if name not in self.jobs:
            known = one_line(", ".join(self.jobs), 1000) or "none"
            hint = suggestion(name, self.jobs)
            raise Refusal(f"{FILE} has no job `{one_line(name)}`. Its jobs: {known}.{hint}")
        return self.jobs[name]


def _number(given: dict[str, Any], key: str, default: int, least: int, most: int) -> int:
    value = given.get(key, default)
    if type(value) not in (int, float) or not least <= value <= most or value != int(value):
        raise ValueError(f"`{key}` must be a whole number from {least} to {most:,}")
    return int(value)


def _flag(given: dict[str, Any], key: str, default: bool) -> bool:
    value = given.get(key, default)
    if not isinstance(value, bool):
        raise ValueError(f"`{key}` must be true or false, without quotes")
    return value


def _is_text(value: object) -> bool:
    return (
        isinstance(value, str)
        and len(value) <= MOST_TEXT
        and "\0" not in value
        and value.encode(errors="replace").decode() == value
    )


def _text(given: dict[str, Any], key: str) -> str | None:
    value = given.get(key)
    if value is not None and not _is_text(value):
        raise ValueError(f"`{key}` must be text of at most {MOST_TEXT:,} characters, with no NUL")
    return value if value and value.strip() else None


def _command(given: dict[str, Any]) -> str | list[str] | None:
    words = given.get("command")
    if not isinstance(words, list):
        return _text(given, "command")
    if not words or not all(map(_is_text, words)):
        raise ValueError("`command` must be text, or a list of a program and its arguments")
    return words


def _job(given: dict[str, Any], top: dict[str, Any]) -> CronJob:
    name = given.get("id")
    if not isinstance(name, str) or not (0 < len(name.strip()) <= 100 and name.isprintable()):
        raise ValueError("`id` must be text of 1 to 100 characters")
    agent, command = _text(given, "agent"), _command(given)
    if (agent is None) == (command is None):
        raise ValueError("it must have either an `agent` or a `command`")
    if command and given.get("permissions") is not None:
        raise ValueError("`permissions` would not bind a `command`. Remove one of them")
    if (missed := given.get("missed", "once")) not in MISSED:
        raise ValueError(f"`missed` must be one of {', '.join(MISSED)}")
    zones = (given.get("timezone"), top.get("timezone"), "UTC")
    zone = zone_named(next(name for name in zones if name not in (None, "")))
    permissions = agent_run.parse_permissions(given.get("permissions"))
    prompt, message = _text(given, "prompt"), _text(given, "message")
    if prompt and message and prompt != message:
        raise ValueError("`prompt` and `message` mean the same, and differ. Remove one of them")
    timer = _flag(given, "timer", top.get("timer", False))
    return CronJob(
        id=name,
        schedule=Schedule.parse(given.get("schedule"), zone),
        enabled=_flag(given, "enabled", True),
        agent=agent,
        command=command,
        prompt=prompt or message,
        model=_text(given, "model"),
        permissions=permissions,
        retries=_number(given, "retries", 0, 0, 10),
        retry_delay=_number(given, "retry_delay", 60, 0, DAY),
        timeout=_number(given, "timeout", agent_run.SECONDS, 1, DAY),
        missed=missed,
        # A sub-agent has its session's permissions, so a denial could not be held to. One with no
        # agent file is given no memory, and saves to its session's.
        timer=timer and agent not in (None, agents.DEFAULT) and not permissions.deny,
        given=given,
    )


def _table(top: object) -> Table:
    if not isinstance(top, dict) or not isinstance(top.get("jobs"), list):
        raise ValueError("it must be an object with a list of `jobs`")
    if len(top["jobs"]) > MOST_JOBS:
        raise ValueError(f"it has more than {MOST_JOBS:,} jobs")
    _flag(top, "timer", False)
    table = Table(
        parallel=_number(top, "parallel", 4, 1, 64), keep=_number(top, "keep", 20, 1, 1000)
    )
    table.keys = tuple(top)
    rows = [row if isinstance(row, dict) else {} for row in top["jobs"]]
    live = Counter(str(row.get("id")) for row in rows if row.get("enabled") is not False)
    for number, row in enumerate(rows, 1):
        name, is_off = row.get("id"), row.get("enabled") is False
        try:
            job = _job(row, top)
            if live[job.id] > (not is_off):
                raise ValueError("another enabled job has the same `id`")
            table.jobs[job.id] = job
        except ValueError as error:
            label = f"`{one_line(name)}`" if isinstance(name, str) and name else number
            fault = f"{FILE}: job {label}: {one_line(str(error), 700)}."
            if is_off:
                table.unfit[str(name)] = fault
            else:
                table.faults.append(fault)
                table.broken.add(str(name))
    return table


def parse(data: bytes | None) -> Table:
    try:
        return Table() if data is None else _table(schedule.parse(data))
    except ValueError as error:
        raise Refusal(f"{FILE} cannot be read: {error}.") from None
