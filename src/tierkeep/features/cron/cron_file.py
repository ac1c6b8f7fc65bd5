"""Reads cron.json without any library, for the audit and for the scheduler."""

from __future__ import annotations

import os

from tierkeep.workspace import files, formats, jsontext, text_files
from tierkeep.workspace.repo import SCHEDULE, Repo

FILE = SCHEDULE
MAX_BYTES = 2_000_000


def read(repo: Repo) -> bytes | None:
    """The file's content, or None if there is none. Raises ValueError if it cannot be read."""
    path = repo.path(FILE)
    if not os.path.isfile(path):
        return None
    if os.path.getsize(path) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
    try:
        return files.read(path)
    except OSError as error:
        raise ValueError(error.strerror) from error


def _syntax_advice(text: str, at: int) -> str | None:
    """Advice for the commonest JSON syntax errors, given the offset of the error."""
    before, rest = text[:at].rstrip(), text[at:]
    if not text.strip():
        return 'the file is empty. The least is {"jobs": []}'
    if rest.startswith(("//", "/*", "#")):
        return 'JSON has no comments. Use a key such as "_note"'
    if rest.startswith("```"):
        return "remove the Markdown fence"
    closing = rest.removeprefix(",").lstrip()[:1] in ("]", "}")
    if closing and (before.endswith(",") or rest.startswith(",")):
        return "remove the comma before the closing bracket"
    return None


def _upgrade(value: object) -> object:
    if not isinstance(value, dict):
        return value
    if (upgraded := formats.SCHEDULE.upgrade_or_none(value)) is None:
        key, version = formats.SCHEDULE.key, formats.SCHEDULE.version
        raise ValueError(f"its `{key}` is not {version}, so it is for a newer Tierkeep")
    return upgraded


def parse(data: bytes) -> object:
    """Raises ValueError for invalid content, with the line number if there is one."""
    text = text_files.repair_stray_bytes(text_files.decode(data)[0])
    try:
        value = jsontext.loads(text)
    except ValueError:
        import json
    else:
        return _upgrade(value)

    try:  # Parse again with the leading blank lines, so that the line number is the editor's.
        return json.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except json.JSONDecodeError as error:
        cause = _syntax_advice(error.doc, error.pos) or error.msg
        raise ValueError(f"line {error.lineno}, column {error.colno}: {cause}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _agent_jobs(repo: Repo) -> list[tuple[str, bool]]:
    """Each enabled job's agent, and whether it asks for the extension's timer."""
    data = read(repo)
    document = None if data is None else parse(data)
    # Another program's cron.json has no list of jobs, and schedules none of our agents.
    if not isinstance(document, dict) or not isinstance(document.get("jobs"), list):
        return []
    return [
        (job["agent"], job.get("timer", document.get("timer")) is True)
        for job in document["jobs"]
        if isinstance(job, dict) and job.get("enabled", True) and isinstance(job.get("agent"), str)
    ]


def scheduled_agents(repo: Repo) -> set[str]:
    """The agents that an enabled job names. Raises ValueError for an invalid file."""
    return {agent for agent, _ in _agent_jobs(repo)}


def wants_timer(repo: Repo) -> bool:
    try:
        return any(timer for _, timer in _agent_jobs(repo))
    except ValueError:
        return False
