"""Chooses a write and undoes it, for the command line and the dashboard."""

from __future__ import annotations

from tierkeep.admin import file_change_requests
from tierkeep.approvals import requests
from tierkeep.approvals.human_check import require_human
from tierkeep.guard.rollback import restore, trusted_writes
from tierkeep.memory import history, refresh
from tierkeep.memory import undo as memory_undo
from tierkeep.policy import current
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.repo import Repo

# A bare `undo` skips these kinds of write. They are undone only by id.
_ONLY_BY_ID = (
    history.UNDO, history.REPORT, history.CHECKOUT, "create", "merge", "carry",
    "edit", "share", "team",
)  # fmt: skip


def _latest(
    repo: Repo, writes: list[history.JournalWrite], agent: str | None, now: float
) -> history.JournalWrite:
    waiting = {request.id for request in requests.pending(repo, now)}
    candidates = [
        write
        for write in writes
        if not write.undone_by and write.kind not in _ONLY_BY_ID and agent in (None, write.agent)
        if write.kind != history.ROLLBACK or write.request in waiting
    ]
    if not candidates:
        raise Refusal("There is nothing to undo. `tierkeep history` lists this work tree's writes.")
    # The hook records unsaved work after any rollback in a session, and the rollback is what is
    # meant.
    chosen = next((write for write in candidates if write.kind != "record"), candidates[0])
    return chosen if chosen.kind == history.ROLLBACK else candidates[0]


def _choose(repo: Repo, name: str | None, agent: str | None, now: float) -> history.JournalWrite:
    writes = history.writes(repo)
    if name is None:
        return _latest(repo, writes, agent, now)
    write = history.find(writes, name)
    if write.undone_by:
        raise Refusal(
            f"Write {write.id} is undone already. `tierkeep undo {write.undone_by}` brings it back."
        )
    return write


def _answer_its_request(repo: Repo, write: history.JournalWrite, now: float) -> None:
    """Undoing a rollback accepts its change, and undoing a held change refuses it."""
    if write.request not in {request.id for request in requests.pending(repo, now)}:
        raise Refusal(
            f"Request {write.request} has been answered or has expired. For 30 days, its versions "
            f"stay in {restore.quarantine_path(repo, write.request)}."
        )
    request, accept = requests.find(repo, write.request, now), write.kind == history.ROLLBACK
    file_change_requests.answer(repo, request, now, accept=accept, undoes=write)
    requests.record_answer(repo, request, accept, now)


def undo(
    repo: Repo, name: str | None, now: float, agent: str | None = None
) -> tuple[history.JournalWrite, history.JournalWrite, list[str]]:
    """Undo the named write, or the latest. Return it, the write that undid it, and warnings."""
    require_human("takes a write back", repo=repo)
    policy, warnings = current.load(repo), []
    trusted_writes.check_before_write(repo, now)
    refresh.refresh_all(repo, policy, now)
    with Writer(repo, local=policy.local_memory) as writer:
        write = _choose(repo, name, agent, now)
        if not write.request:
            warnings = memory_undo.undo(writer, policy, write, now)
    if write.request:
        _answer_its_request(repo, write, now)
    refresh.refresh_all(repo, policy, now)
    undo_write = next(w for w in history.writes(repo) if w.line.get("undoes") == write.id)
    return write, undo_write, warnings
