"""The cron.json that may be run: never a change that is held, or may yet be undone."""

from __future__ import annotations

from tierkeep.features.cron import cron_file
from tierkeep.features.cron.cron_file import FILE
from tierkeep.guard.rollback.trusted_writes import catch_up
from tierkeep.policy import current
from tierkeep.workspace.baseline import AcceptedFiles
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.repo import Repo

UNVERIFIED_MESSAGE = (
    f"{FILE} changed while an agent's call was open or cut short, so the version before stays in "
    "force until that is judged. `tierkeep approve` lists the change if it waits for a person."
)


def on_disk(repo: Repo) -> bytes | None:
    try:
        return cron_file.read(repo)
    except ValueError as error:
        raise Refusal(f"{FILE} cannot be read: {error}.") from None


def trusted(repo: Repo, now: float) -> tuple[bytes | None, bool]:
    """The bytes to go by, and whether the file differs from them."""
    if current.load(repo).rule_for(FILE) is None:
        return on_disk(repo), False
    with Writer(repo):  # so that the file is not put back between reading and judging it
        data = on_disk(repo)
        if AcceptedFiles(repo).is_held(FILE):
            catch_up(repo, now)  # That clears it up, or asks a person.
        accepted = AcceptedFiles(repo)
        return (accepted.copy_of(FILE), True) if accepted.is_held(FILE) else (data, False)
