"""The tool calls that are open in a work tree, and the commands left in the background.

The hook before a call stores one file for it, and the hook after it removes that file. Copilot
sends no event for a call that a person refuses, so an open call may never have run.
"""

from __future__ import annotations

import os

from tierkeep.workspace import clock, files, formats, jsontext
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.workspace.repo import Repo

# How long a call counts as open when nothing says that it has ended. The short time is for hosts
# whose process we cannot see, where a session that was closed looks like one that is still busy.
_SHORT_LIFETIME = 10 * clock.MINUTE
_LONG_LIFETIME = 2 * clock.HOUR
_NOT_STORED = ("describe", "returned")


class OpenCall:
    """One call, from the hook before it to the hook after it."""

    def __init__(self, session: str, agent: str, key: str, now: float) -> None:
        self.v = formats.OPEN_CALL.version
        self.session = session
        self.agent = agent
        # The names of its tools, and then a hash of its command.
        self.key = key
        self.since = now
        self.is_command = False
        # Its effects are not fully known. Only such a call is ever blamed for a change.
        self.opaque = True
        # It installs packages, which may set up git's hooks.
        self.installs = False
        # The file by which Copilot shows that it runs this session, if there is one.
        self.host = ""

        # The hook after it is running now, which proves that the call ran.
        self.returned = False
        # It has returned and left something running. `shell` is the host's id for that, if any.
        self.background = False
        self.shell = ""
        # Its session went on without it, so it may or may not have run.
        self.interrupted = False
        # The host has told us that it never ran.
        self.refused = False
        # When a person let it start, and when they stopped it. Each is 0 unless the host tells us.
        self.approved_at = self.stopped_at = 0.0
        # Why a change during it may not be its own, in words that complete "X changed ...".
        self.doubt = ""

        # A person is being asked about it, and may say no.
        self.asked = False
        # What a person or the policy lets it do: the files that it writes, and changes to git.
        self.may_write: list[str] = []
        self.may_move_git = False
        self.may_check_out = False

        # What the agent is told when it returns: how branches moved, and what other checks found.
        self.moves: list[str] = []
        self.notices: list[str] = []
        # The call in words, for the audit log. It is not stored, since it may hold a secret.
        self.describe: Callable[[], str] = str

    @property
    def name(self) -> str:
        return id_of(self.session, self.key, repr(self.since))

    @property
    def _expires(self) -> float:
        lifetime = _LONG_LIFETIME if self.background or self.host else _SHORT_LIFETIME
        return self.stopped_at or self.since + lifetime

    def is_live(self, now: float) -> bool:
        """Whether it may be running, or about to run."""
        return now < self._expires and not self.was_cut_short()

    def is_overdue(self, now: float) -> bool:
        """Copilot moves a command to the background before this, so it may never return."""
        return now - self.since >= _SHORT_LIFETIME

    def was_cut_short(self) -> bool:
        return self.interrupted or (bool(self.host) and not _is_running(self.host))

    def could_change_a_file_at(self, moment: float) -> bool:
        was_waiting = self.since <= moment < self.approved_at
        return self.opaque and not was_waiting and (self.returned or moment < self._expires)

    def store(self, repo: Repo) -> None:
        stored = {key: value for key, value in vars(self).items() if key not in _NOT_STORED}
        files.write(
            repo.state_path("calls", self.name), jsontext.dumps(stored).encode(), durable=False
        )

    def close(self, repo: Repo) -> None:
        files.remove(repo.state_path("calls", self.name))


def _is_running(host: str) -> bool:
    """The file is named for the process, and outlives one that is killed."""
    try:
        if os.name != "nt":  # On Windows this call would end the process.
            os.kill(int(host.split(".")[-2]), 0)
    except ProcessLookupError:
        return False
    except (OSError, ValueError, IndexError):
        pass
    return os.path.exists(host)


def list_open(repo: Repo) -> list[OpenCall]:
    """Newest first. A call that is over stays here until the next check has dealt with it."""
    found = []
    for name in files.list_dir(repo.state_path("calls")):
        stored = {} if name[0] == "." else jsontext.read_object(repo.state_path("calls", name))
        if fields := formats.OPEN_CALL.upgrade_or_none(stored):
            call = OpenCall("", "", "", 0)
            vars(call).update(fields)
            found.append(call)
    return sorted(found, key=lambda call: -call.since)


def commit_lock(repo: Repo, wait: float) -> Lock:
    """Held while a commit's git hooks run. Some of them stash all that is not being committed."""
    return Lock(repo.state_path("commit.lock"), wait)


def git_hooks_running(repo: Repo, wait: float = 0.01) -> bool:
    if not os.path.exists(repo.state_path("commit.lock")):
        return False
    try:
        with commit_lock(repo, wait):
            return False
    except Refusal:
        return True
