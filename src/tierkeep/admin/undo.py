"""A person takes a write back, the same from the command line and from a page."""

from __future__ import annotations

from tierkeep.admin import file_requests
from tierkeep.approvals import requests
from tierkeep.approvals.human_check import require_human
from tierkeep.guard.rollback import restore, trusted_writes
from tierkeep.memory import history
from tierkeep.memory import undo as undoing
from tierkeep.policy import current
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.repo import Repo

# Nobody who types a bare `undo` means these.
_ONLY_BY_ID = (history.UNDO, history.REPORT, history.CHECKOUT, "create", "merge", "carry")


def _latest(
    repo: Repo, every: list[history.JournalWrite], agent: str | None, now: float
) -> history.JournalWrite:
    waiting = {request.id for request in requests.pending(repo, now)}
    standing = [
        write
        for write in every
        if not write.undone_by and write.kind not in _ONLY_BY_ID and agent in (None, write.agent)
        if write.kind != history.ROLLBACK or write.request in waiting
    ]
    if not standing:
        raise Refusal("There is nothing to undo. `tierkeep history` lists this work tree's writes.")
    # The hook notes unsaved work as a session ends, which is after any rollback in it.
    chosen = next((write for write in standing if write.kind != "record"), standing[0])
    return chosen if chosen.kind == history.ROLLBACK else standing[0]


def _chosen(repo: Repo, name: str | None, agent: str | None, now: float) -> history.JournalWrite:
    every = history.writes(repo)
    if name is None:
        return _latest(repo, every, agent, now)
    write = history.find(every, name)
    if write.undone_by:
        raise Refusal(
            f"Write {write.id} is undone already. `tierkeep undo {write.undone_by}` brings it back."
        )
    return write


def _answer_its_request(repo: Repo, write: history.JournalWrite, now: float) -> None:
    """To undo a rollback is to accept its change, and to undo a held change is to refuse it."""
    if write.request not in {request.id for request in requests.pending(repo, now)}:
        raise Refusal(
            f"Request {write.request} has been answered or has expired. For 30 days, its versions "
            f"stay in {restore.quarantine_path(repo, write.request)}."
        )
    request, returning = requests.find(repo, write.request, now), write.kind == history.ROLLBACK
    file_requests.answer(repo, request, now, accept=returning, undoes=write)
    requests.record_answer(repo, request, returning, now)


def undo(
    repo: Repo, name: str | None, now: float, agent: str | None = None
) -> tuple[history.JournalWrite, history.JournalWrite, list[str]]:
    """With no `name`, the latest. Gives that write, the one that undid it, and any warnings."""
    require_human("takes a write back", repo=repo)
    policy, warnings = current.load(repo), []
    trusted_writes.check_before_write(repo, now)
    with Writer(repo) as writer:
        write = _chosen(repo, name, agent, now)
        if not write.request:
            warnings = undoing.undo(writer, policy, write, now)
    if write.request:
        _answer_its_request(repo, write, now)
    done = next(w for w in history.writes(repo) if w.line.get("undoes") == write.id)
    return write, done, warnings
