"""The cron.json that may be run: never a change that the second line has yet to put back."""

from __future__ import annotations

from tierkeep.audit import schedule
from tierkeep.audit.schedule import FILE
from tierkeep.guard.governed import hold_unattended
from tierkeep.policy import current
from tierkeep.workspace import baseline, calls
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.repo import Repo

DOUBTED = (
    f"{FILE} changed while an agent's call was open or cut short, so the version before stays in "
    "force until that is judged. `tierkeep approve` lists the change if it waits for a person."
)


def on_disk(repo: Repo) -> bytes | None:
    try:
        return schedule.read(repo)
    except ValueError as error:
        raise Refusal(f"{FILE} cannot be read: {error}.") from None


def _accepted(repo: Repo, data: bytes | None, now: float) -> bytes | None:
    known = baseline.Baseline(repo)
    sanctioned = known.take_sanctions()
    if FILE in sanctioned or FILE not in known.files:
        return sanctioned.get(FILE)
    content = known.files[FILE][1]
    if data is not None and digest(data) == content:
        return data
    if content.startswith(baseline.LINK) and not baseline.doubted(repo, [FILE], now):
        return data
    if (before := known.copy_of(content)) is None:
        raise Refusal(DOUBTED)
    return before


def trusted(repo: Repo, now: float) -> tuple[bytes | None, bool]:
    """The bytes to go by, and whether the file differs from them."""
    policy = current.load(repo)
    with Writer(repo):  # so that the file is not put back between reading and judging it
        data, marks = on_disk(repo), calls.every(repo, now)
        if policy.rule_for(FILE) is None or not baseline.Baseline(repo).policy:
            return data, False
        busy = any(call.is_live(now) or call.is_overdue(now) for call in marks)
        if not busy:
            hold_unattended(repo, now)
        if not busy and FILE not in baseline.Baseline(repo).held:
            return data, False
        accepted = _accepted(repo, data, now)
        return accepted, accepted != data
