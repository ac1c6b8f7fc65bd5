"""The second line outside the hooks: keeping the baseline true while a tool changes the tree."""

from __future__ import annotations

import os

from tierkeep.policy import current
from tierkeep.workspace import calls
from tierkeep.workspace.journal import Writer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.second.watch import Watch
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo


def watch_for(repo: Repo, policy: Policy, call: calls.OpenCall, now: float) -> Watch:
    if policy.part("data"):
        from tierkeep.guard.entitled import EntitledWatch

        return EntitledWatch(repo, policy, call, now)
    from tierkeep.guard.second.watch import Watch

    return Watch(repo, policy, call, now)


def _watch(repo: Repo, now: float, call: calls.OpenCall | None = None) -> Watch:
    return watch_for(repo, current.load(repo), call or calls.OpenCall("", "", "", now), now)


def _is_watched(repo: Repo) -> bool:
    return os.path.isdir(repo.local("baseline"))


def _commands(repo: Repo, now: float) -> list[calls.OpenCall]:
    live = [call for call in calls.every(repo, now) if call.is_live(now)]
    return [call for call in live if call.is_command and not (call.asked or call.background)]


def _clear_up(repo: Repo, now: float) -> list[str]:
    commands = _commands(repo, now)
    if not commands or not _is_watched(repo):
        return []
    watch = _watch(repo, now, commands[-1])  # the oldest, which was open whenever the others were
    watch.after_call(())
    notices = watch.finish()
    calls.pass_on(repo, notices, [watch.call, *watch.open])
    return notices


def hold_unattended(repo: Repo, now: float) -> None:
    """Put to a person what an unchecked command did to jobs and pipelines. Hold the lock."""
    marks = calls.every(repo, now)
    if any(call.was_cut_short() or call.is_overdue(now) for call in marks) and _is_watched(repo):
        watch = _watch(repo, now)
        watch.hold_unattended()
        watch.finish()


def before_a_write(repo: Repo, now: float) -> list[str]:
    """Undo what a running command has done so far, or a save on top of it would make it stand."""
    if not _commands(repo, now):
        return []
    with Writer(repo):
        return _clear_up(repo, now)


def after_git(repo: Repo, now: float) -> None:
    """Where HEAD and the branches are now is where a tool put them."""
    if _is_watched(repo):
        with Writer(repo):
            watch = _watch(repo, now)
            watch.accept_all([".git/config"])
            watch.finish()


class changing_the_tree:  # a class, since contextlib is slow to import
    """`with` holds the write lock. What becomes of the protected files is the new baseline.

    `accepted` names files whose change, held until now, is to stand too.
    """

    def __init__(self, repo: Repo, now: float, accepted: list[str] | None = None) -> None:
        self.repo = repo
        self.now = now
        self.accepted = accepted or []
        self.writer = Writer(repo)

    def __enter__(self) -> Writer:
        self.writer.__enter__()
        try:
            _clear_up(self.repo, self.now)
            hold_unattended(self.repo, self.now)
        except BaseException:
            self.writer.__exit__()
            raise
        return self.writer

    def __exit__(self, *error: object) -> None:
        try:
            if _is_watched(self.repo):
                watch = _watch(self.repo, self.now)
                watch.accept_all(self.accepted)
                watch.accept_all()
                watch.finish()
        finally:
            self.writer.__exit__()
