"""Marks of the calls that are open in a work tree, and of commands left in the background.

Each is a file of its own, so that opening a call never waits for a lock.
"""

from __future__ import annotations

import os

from tierkeep.workspace import clock, files, jsontext
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.workspace.repo import Repo

VERSION = 1
# No event says that a call was refused, or that a background command has ended.
_OPEN_FOR = 10 * clock.MINUTE
_BACKGROUND_FOR = 2 * clock.HOUR
_KEEP = clock.DAY


class OpenCall:
    """One call between the hook before it and the hook after it."""

    def __init__(self, session: str, agent: str, key: str, now: float) -> None:
        self.v = VERSION
        self.session = session
        self.agent = agent
        self.key = key
        self.since = now
        self.is_command = False
        # It has returned and left something running. `shell` is the host's id for that, if any.
        self.background = False
        self.shell = ""
        # The file by which Copilot shows that it runs this session, if there is one.
        self.host = ""
        self.interrupted = False
        # A person is being asked about it, and may say no.
        self.asked = False
        # What a person, or the policy, lets it do: names that it writes, and changes to git.
        self.may_write: list[str] = []
        self.may_move_git = False
        self.may_check_out = False
        # Changes that were there when it began, which are some other call's to answer for.
        self.found: dict[str, list[int]] = {}
        self.found_moves: list[str] = []
        # What other calls' checks did while it was open.
        self.notices: list[str] = []
        # The call in words, for the audit trail. It is not stored, since it may hold a secret.
        self.shown: Callable[[], str] = str

    @property
    def name(self) -> str:
        return id_of(self.session, self.key, repr(self.since))

    def is_live(self, now: float) -> bool:
        lasts = _BACKGROUND_FOR if self.background else _OPEN_FOR
        return now - self.since < lasts and not self.was_cut_short()

    def was_cut_short(self) -> bool:
        return self.interrupted or (bool(self.host) and not _is_running(self.host))

    def is_overdue(self, now: float) -> bool:
        """A command may outlast its mark, for as long as its Copilot runs."""
        awaited = self.is_command and bool(self.host) and not self.background
        return awaited and now - self.since >= _OPEN_FOR and not self.was_cut_short()

    def store(self, repo: Repo) -> None:
        data = jsontext.dumps({k: v for k, v in vars(self).items() if k != "shown"}).encode()
        files.write(repo.local("calls", self.name), data, durable=False)

    def close(self, repo: Repo) -> None:
        files.remove(repo.local("calls", self.name))


def _is_running(host: str) -> bool:
    """The file is named for the process, and outlives one that is killed."""
    try:
        if os.name != "nt":  # where this call would end the process
            os.kill(int(host.split(".")[-2]), 0)
    except ProcessLookupError:
        return False
    except (OSError, ValueError, IndexError):
        pass
    return os.path.exists(host)


def committing(repo: Repo, wait: float) -> Lock:
    """Held while a commit's git hooks run. Some of them stash all that is not being committed."""
    return Lock(repo.local("commit.lock"), wait)


def git_hooks_run(repo: Repo, wait: float = 0.01) -> bool:
    if not os.path.exists(repo.local("commit.lock")):
        return False
    try:
        with committing(repo, wait):
            return False
    except Refusal:
        return True


def every(repo: Repo, now: float) -> list[OpenCall]:
    """Newest first. One that has expired is still there for its own hook to find."""
    found = []
    for name in files.names(repo.local("calls")):
        stored = {} if name[0] == "." else jsontext.read_object(repo.local("calls", name))
        if stored.get("v") != VERSION:
            continue
        call = OpenCall("", "", "", 0)
        vars(call).update(stored)
        if now - call.since < _KEEP:
            found.append(call)
        else:
            files.remove(repo.local("calls", name))
    return sorted(found, key=lambda call: -call.since)


def under_way(repo: Repo, now: float) -> bool:
    return any(call.is_live(now) for call in every(repo, now))


def pass_on(repo: Repo, notices: list[str], to: list[OpenCall]) -> None:
    """Leave word for calls that are open, since any of them may be the cause."""
    for call in to if notices else ():
        if os.path.exists(repo.local("calls", call.name)):
            call.notices += notices
            call.store(repo)


def notices_of(repo: Repo, call: OpenCall) -> list[str]:
    return list(jsontext.read_object(repo.local("calls", call.name)).get("notices", ()))
