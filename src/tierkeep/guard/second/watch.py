"""The baseline rule: who answers for a difference depends on which calls were open."""

from __future__ import annotations

from tierkeep.guard.second import refs
from tierkeep.guard.second.scan import Scan
from tierkeep.workspace import calls, files
from tierkeep.workspace.repo import PIPELINES, SCHEDULE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.guard.second.scan import Difference
    from tierkeep.guard.second.settling import Settlement
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.calls import OpenCall
    from tierkeep.workspace.repo import Repo

# Putting a folder back shows what is missing from it, so a check may take several rounds.
_ROUNDS = 6
_CUT_SHORT = "during or after a command that was cut short"


def _outermost(differences: list[Difference]) -> list[Difference]:
    """Not what lies beyond a link or a file that has taken a folder's place."""
    by_name = {difference.name: difference for difference in differences}
    return [
        difference
        for name, difference in by_name.items()
        if not any(name[:at] in by_name for at, char in enumerate(name) if char == "/")
    ]


def _may_write(call: OpenCall, name: str) -> bool:
    return any(f"{name}/".startswith(f"{allowed}/") for allowed in call.may_write)


class Watch:
    """One check, for `call`. Hold the write lock from making it until `finish`."""

    def __init__(self, repo: Repo, policy: Policy, call: OpenCall, now: float) -> None:
        self.scan = Scan(repo, policy, now)
        self.baseline = self.scan.baseline
        self.call = call
        every = [other for other in calls.every(repo, now) if other.name != call.name]
        others = [other for other in every if other.is_live(now)]
        self.cut_short = [other for other in every if other.was_cut_short()]
        self._overdue = [other for other in every if other.is_overdue(now)]
        self.open = [other for other in others if not other.background]
        self.background = [other for other in others if other.background]
        self.git = refs.current(repo, self.baseline.git)
        self._moves: list[str] = []
        self._settlement: Settlement | None = None
        self._when = "during this call"
        if not self.baseline.policy:
            self.scan.start_over()
            self._take_git()

    @property
    def settlement(self) -> Settlement:
        if self._settlement is None:
            from tierkeep.guard.second.settling import Settlement

            self._settlement = Settlement(self.scan, self.call)
        return self._settlement

    def differences(self, named: Iterable[str] = ()) -> list[Difference]:
        if self.baseline.policy != self.scan.policy.source:
            self.scan.start_over()
        found = _outermost(self.scan.differences(named, self.call.since))
        for difference in found:
            self.scan.revisit(difference)
        return [d for d in found if self.baseline.held.get(d.name) != d.signature]

    def _take_git(self) -> None:
        self.baseline.changed |= self.git is not self.baseline.git
        self.baseline.git = self.git

    def _without_honest(self, differences: list[Difference]) -> list[Difference]:
        if not differences:
            return []
        from tierkeep.guard.second import checkouts

        checkouts.wait_for_git(self.scan.repo)
        self.git = refs.current(self.scan.repo, self.git)
        return self.settlement.without_honest(differences, self.baseline.git, self.git)

    def hold_unattended(self) -> None:
        """Jobs and pipelines run with nobody there, so an unjudged change waits for a person."""
        if not (self.cut_short or self._overdue):
            return
        pipelines = [f"{PIPELINES}/{name}" for name in files.names(self.scan.path(PIPELINES))]
        found = filter(None, map(self.scan.difference_of, [SCHEDULE, *pipelines]))
        new = [one for one in found if self.baseline.held.get(one.name) != one.signature]
        for difference in self._without_honest(new):
            self._when = _CUT_SHORT if self.cut_short else "while a long command ran"
            self.settlement.leave(difference, hold=True)

    def between_calls(self) -> None:
        """What changed while no call was open is a person's doing."""
        if self.open or calls.git_hooks_run(self.scan.repo):
            self.call.found = {d.name: d.signature for d in self.differences()}
            self.call.found_moves = refs.moves(self.baseline.git, self.git)
            return
        in_doubt = bool(self.background or self.cut_short)
        if self.background:
            self._when = "while a background command ran"
            self._moves = refs.moves(self.baseline.git, self.git)
        elif self.cut_short:
            self._when = _CUT_SHORT
        else:
            self._when = "again, before a person had accepted the last change"
        self.hold_unattended()
        for _ in range(_ROUNDS):
            differences = self.differences()
            held, doubtful = set(self.baseline.held), []
            for difference in differences:
                if in_doubt or difference.name in held:
                    doubtful.append(difference)
                else:
                    self.scan.adopt(difference)
            for difference in self._without_honest(doubtful):
                hold = bool(self.background) or difference.name in held
                self.settlement.leave(difference, hold=hold)
            if not differences:
                break
        for other in self.cut_short:
            other.close(self.scan.repo)
        self._take_git()

    def after_call(self, named: Iterable[str]) -> None:
        """What changed while the call was open is the call's doing."""
        call = self.call
        if calls.git_hooks_run(self.scan.repo):
            call.interrupted = True  # what the check after that commit leaves is then reported
            return
        for _ in range(_ROUNDS):
            ours = [d for d in self.differences(named) if not self._is_anothers(d)]
            rest = []
            for difference in ours:
                if _may_write(call, difference.name):
                    self.scan.adopt(difference)
                elif call.may_check_out:
                    self.settlement.adopt_from_git(difference)
                else:
                    rest.append(difference)
            for difference in self._without_honest(rest):
                self.settlement.undo(difference)
            if not ours:
                break
        if call.may_move_git or not any(other.may_move_git for other in self.open):
            moves = [] if call.may_move_git else refs.moves(self.baseline.git, self.git)
            self._moves = [move for move in moves if move not in call.found_moves]
            if self._moves or not call.found_moves:
                self._take_git()

    def _is_anothers(self, difference: Difference) -> bool:
        if self.call.found.get(difference.name) == difference.signature:
            return True
        if self.call.may_check_out or _may_write(self.call, difference.name):
            return False
        # A call that a person was asked about may have been refused, and never answer for it.
        granted = [other for other in self.open if not other.asked]
        return any(c.may_check_out or _may_write(c, difference.name) for c in granted)

    def _found_by_walk(self, windows: list[list[float]]) -> list[Difference]:
        return self.scan.walk(windows)

    def walk(self, windows: list[list[float]]) -> None:
        """Look for new protected files everywhere. `windows` are when the agent's commands ran."""
        for difference in self._found_by_walk(windows):
            self._when = "while a command of yours ran"
            self.settlement.report(difference)
        self.baseline.drop_unused_copies()

    def accept_all(self, names: Iterable[str] | None = None) -> None:
        """Make the tree as it is now the baseline, or some names of it, even held ones."""
        for name in names or ():
            self.baseline.held.pop(name, None)
        for _ in range(_ROUNDS):
            found = [d for d in self.differences() if names is None or d.name in names]
            for difference in found:
                self.scan.adopt(difference)
            if not found:
                break
        self._take_git()

    def finish(self) -> list[str]:
        """Store the baseline, and return what the agent is to be told."""
        found = self._settlement or self._moves
        notices = self.settlement.notices(self._moves, self._when) if found else []
        self.baseline.store()
        return notices
