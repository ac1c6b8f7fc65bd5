"""One check of the protected files against the baseline.

Every call starts and ends with a check, so the calls that are open now are the ones that were open
since the last check. This module is the quick part, which usually finds that nothing has changed.
verdicts.py decides what becomes of a change.
"""

from __future__ import annotations

from tierkeep.guard.rollback import git_state
from tierkeep.guard.rollback.git_state import GitState
from tierkeep.guard.rollback.scan import Scan
from tierkeep.workspace import open_calls as calls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tierkeep.guard.rollback.scan import Difference
    from tierkeep.guard.rollback.verdicts import Verdicts
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.open_calls import OpenCall
    from tierkeep.workspace.repo import Repo

DURING_GIT_USE = "during a call in which git was also used"
UNCHECKED = "before or during a call whose start could not be checked"


class RollbackCheck:
    """Hold the write lock from making it until `finish`.

    `call` is the one that is about to start or has just returned. `follow_up` asks the host what
    became of an open call, and is used only when there is a change to explain. With `is_by_tool`,
    one of our own tools has had the lock since the last check, and made every change.
    """

    def __init__(
        self,
        repo: Repo,
        policy: Policy,
        call: OpenCall,
        now: float,
        *,
        follow_up: Callable[[OpenCall], None] = lambda call: None,
        is_by_tool: bool = False,
    ) -> None:
        self.repo = repo
        self.now = now
        self.call = call
        self.is_by_tool = is_by_tool
        self._follow_up = follow_up
        self.scan = Scan(repo, policy, now)
        self.baseline = self.scan.baseline
        self.others = [other for other in calls.list_open(repo) if other.name != call.name]
        # Decided before any file is looked at, so that all that they did is judged in this check.
        self.ended = {other.name for other in self.others if not other.is_live(now)}
        self.git_before = GitState(self.baseline.git_state)
        self.git = self.git_before
        self.git_was_used = False
        # While a git tool's commit runs its hooks, they may have stashed the files.
        self._is_skipped = calls.git_hooks_running(repo)
        self._verdicts: Verdicts | None = None

    @property
    def open_calls(self) -> list[OpenCall]:
        """The calls that were open since the last check."""
        return [self.call, *self.others] if self.call.returned else list(self.others)

    @property
    def verdicts(self) -> Verdicts:
        if self._verdicts is None:
            from tierkeep.guard.rollback.verdicts import Verdicts

            self._verdicts = Verdicts(self)
        return self._verdicts

    def update_from_host(self) -> None:
        """Drop the calls that were refused, and end those that a person stopped."""
        for call in self.open_calls:
            if call.opaque:
                self._follow_up(call)
            if call.refused:
                self.others.remove(call)
                call.close(self.repo)
            elif call.stopped_at:
                self.ended.add(call.name)

    def read_git(self, *, look_for_commands: bool = False) -> None:
        self.git = self.git.refreshed(self.repo, look_for_commands=look_for_commands)
        self.git_was_used |= git_state.was_used(self.repo, self.git_before, self.git)
        if self.git_was_used and self.call.returned:
            self.call.doubt = self.call.doubt or DURING_GIT_USE

    def differences(self, folders: Iterable[str]) -> list[Difference]:
        return self.scan.differences(folders, self.call.since)

    def run(self, folders: Iterable[str] = ()) -> None:
        """`folders` are those that the call named, where new protected files are looked for too."""
        if self._is_skipped:
            return
        for written in self.scan.trusted_writes():
            if written.name in self.baseline.holds:
                self.verdicts.holds.record_trusted_change(written)
            self.scan.adopt(written)
        self.read_git()
        if self.differences(folders) or self._holds_need_review():
            self.verdicts.decide(folders)

    def _holds_need_review(self) -> bool:
        """A hold can wait for a person for weeks, and should not slow every call meanwhile."""
        holds = self.baseline.holds.values()
        refs_have_moved = self.git.ref_signatures != self.git_before.ref_signatures
        if refs_have_moved and (holds or any(call.opaque for call in self.open_calls)):
            return True
        unaccepted = [change for known in self.baseline.unaccepted.values() for change in known]
        return (
            self._verdicts is not None
            or any(change["suspects"] for change in unaccepted)
            or any(hold["suspects"] or self.now > hold["asked_until"] for hold in holds)
        )

    def search(self, windows: list[list[float]]) -> None:
        """Look for new protected files everywhere. `windows` are when the agent's commands ran."""
        if self._is_skipped:
            return
        for difference in self.scan.walk(windows):
            self.verdicts.report_new_file(difference)
        self.baseline.drop_unused_copies()

    def finish(self) -> list[str]:
        """Store the baseline and the open calls, and return what the agent is to be told."""
        if self._is_skipped:
            self.call.doubt, self.call.interrupted = UNCHECKED, self.call.returned
            return []
        is_allowed = any(call.may_move_git for call in self.open_calls)
        moves = [] if is_allowed else git_state.moves(self.git_before, self.git)
        if self.call.returned and self.call.opaque and (moves or self.call.moves):
            self.verdicts.notices.moves = [*self.call.moves, *moves]
        notices = []
        if self._verdicts:
            self.baseline.flag_held_engine()  # first, since the notices name a launcher to run
            notices = self._verdicts.notices.record()
        if vars(self.git) != self.baseline.git_state:
            self.baseline.git_state, self.baseline.changed = vars(self.git), True
        self.baseline.store()

        for other in self.others:
            if other.name in self.ended:
                other.close(self.repo)
            elif other.opaque and not other.background and (self.git_was_used or moves or notices):
                if self.git_was_used:
                    other.doubt = other.doubt or DURING_GIT_USE
                other.moves += moves
                if other.session != self.call.session:  # That call may be the cause.
                    other.notices += notices
                other.store(self.repo)
        return notices
