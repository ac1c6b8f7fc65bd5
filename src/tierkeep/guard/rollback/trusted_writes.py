"""Checks outside the hooks, which keep the baseline true while a tool or a command writes."""

from __future__ import annotations

from tierkeep.guard.rollback.check import RollbackCheck
from tierkeep.policy import current
from tierkeep.workspace import baseline
from tierkeep.workspace.journal import Writer
from tierkeep.workspace.open_calls import OpenCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo


def _tool_call(now: float) -> OpenCall:
    call = OpenCall("", "", "", now)
    call.opaque, call.returned = False, True
    return call


def check_pending_changes(repo: Repo, now: float, call: OpenCall | None = None) -> list[str]:
    """Judge what has changed since the last check, and return any notices. Hold the write lock."""
    if not baseline.exists(repo):
        return []
    check = RollbackCheck(repo, current.load(repo), call or _tool_call(now), now)
    check.run()
    return check.finish()


def check_before_write(repo: Repo, now: float) -> list[str]:
    """A write on top of a change that nobody has judged would make that change stand."""
    if not baseline.exists(repo):
        return []
    with Writer(repo):
        return check_pending_changes(repo, now)


def record_git_state(repo: Repo, now: float) -> None:
    """Where HEAD and the branches are now is where a tool put them."""
    call = _tool_call(now)
    call.may_move_git, call.may_write = True, [".git/config"]
    with Writer(repo):
        check_pending_changes(repo, now, call)


class TrustedChanges:  # a class, since contextlib is slow to import
    """`with` holds the write lock. What becomes of the protected files inside it is adopted.

    A file that was held stays held, unless the block puts it in `answers`: True for accepted.
    """

    def __init__(self, repo: Repo, now: float) -> None:
        self.repo = repo
        self.now = now
        self.answers: dict[str, bool] = {}
        self.writer = Writer(repo)

    def __enter__(self) -> Writer:
        self.writer.__enter__()
        try:
            check_pending_changes(self.repo, self.now)
        except BaseException:
            self.writer.__exit__()
            raise
        return self.writer

    def __exit__(self, *error: object) -> None:
        try:
            if baseline.exists(self.repo):
                call = _tool_call(self.now)
                call.may_move_git = True
                check = RollbackCheck(
                    self.repo, current.load(self.repo), call, self.now, is_by_tool=True
                )
                for name, accept in self.answers.items():
                    check.verdicts.holds.answer(name, accept=accept)
                check.run()
                check.finish()
        finally:
            self.writer.__exit__()
