"""The cron.json that may be run: never a change that the second line has yet to put back."""

from __future__ import annotations

from tierkeep.audit import schedule
from tierkeep.audit.schedule import FILE
from tierkeep.policy import current
from tierkeep.workspace import baseline, calls
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import write_lock
from tierkeep.workspace.repo import Repo

DOUBTED = (
    f"{FILE} changed while an agent's call was open, so the version before stays in force until "
    "the call ends. `tierkeep approve` lists the change if it waits for a person."
)


def on_disk(repo: Repo) -> bytes | None:
    try:
        return schedule.read(repo)
    except ValueError as error:
        raise Refusal(f"{FILE} cannot be read: {error}.") from None


def trusted(repo: Repo, now: float) -> tuple[bytes | None, bool]:
    """The bytes to go by, and whether the file differs from them."""
    protected = current.load(repo).rule_for(FILE) is not None
    with write_lock(repo):  # so that the file is not put back between reading and judging it
        data, known = on_disk(repo), baseline.Baseline(repo)
        if not (protected and known.policy and (FILE in known.held or calls.under_way(repo, now))):
            return data, False
        sanctioned = known.take_sanctions()
        if FILE in sanctioned or FILE not in known.files:
            return sanctioned.get(FILE), sanctioned.get(FILE) != data
        content = known.files[FILE][1]
        if data is not None and digest(data) == content:
            return data, False
        if content.startswith(baseline.LINK) and not baseline.doubted(repo, [FILE], now):
            return data, False
        if (before := known.copy_of(content)) is None:
            raise Refusal(DOUBTED)
        return before, True
