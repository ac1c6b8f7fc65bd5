"""Adds the jobs that Tierkeep ships to cron.json, and leaves every other byte as it is."""

from __future__ import annotations

from tierkeep.features.cron import cron_file
from tierkeep.workspace import journal, text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import jsonc, pretty_json

SHIPPED = (
    {"id": "audit", "schedule": "7 6 * * *", "enabled": True, "command": "tierkeep audit"},
    {
        "id": "maintain",
        "schedule": "37 5 * * 0",
        "enabled": True,
        "command": "tierkeep maintain",
        "retries": 2,
    },
)
_EMPTY = b'{\n  "timezone": "UTC",\n  "jobs": []\n}\n'


def _append_jobs(text: str, jobs: list[dict[str, object]]) -> str:
    start, end = jsonc.members(text, text.index("{"))["jobs"]
    newline = text_files.newline_of(text)
    line = text[:start].rpartition(newline)[2]
    step = line[: len(line) - len(line.lstrip())] or "  "
    added = ",".join(f"\n{step * 2}{pretty_json.text(job, step * 2, step=step)}" for job in jobs)
    head = text[: end - 1].rstrip()
    if len(head) == start + 1:  # The list was empty.
        return head + f"{added}\n{step}".replace("\n", newline) + text[end - 1 :]
    return head + f",{added}".replace("\n", newline) + text[len(head) :]


def add_shipped(repo: Repo, now: float) -> list[str]:
    """Returns the ids that it added. A job with the same id or command is left as it is."""
    with journal.Writer(repo) as writer:
        try:
            before = cron_file.read(repo)
            value = cron_file.parse(before or _EMPTY)
            if not isinstance(value, dict) or not isinstance(value.get("jobs"), list):
                raise ValueError("it has no list of `jobs`")
        except ValueError as error:
            raise Refusal(f"{cron_file.FILE} was not changed: {error}.") from None
        present = [job for job in value["jobs"] if isinstance(job, dict)]
        new = [
            job
            for job in SHIPPED
            if not any(other.get(key) == job[key] for other in present for key in ("id", "command"))
        ]
        if new:
            text, encoding = text_files.decode(before or _EMPTY)
            after = encoding.encode(_append_jobs(text, new))
            writer.commit("cron-init", [journal.FileWrite(cron_file.FILE, before, after)], now)
    return [str(job["id"]) for job in new]
