"""Changes that stay in their files although a call may have made them, until that is cleared up.

A hold ends when its calls turn out to have been refused, when git accounts for the change, when the
file is back as it was, or when a person answers. If one of its calls returns and is certainly the
cause, the change is undone after all.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from tierkeep.approvals import requests
from tierkeep.guard.rollback import three_way_merge, unaccepted_changes
from tierkeep.guard.rollback.check import RollbackCheck
from tierkeep.guard.rollback.notices import Notices
from tierkeep.guard.rollback.scan import Difference
from tierkeep.workspace import line_changes
from tierkeep.workspace.baseline import IN_BACKGROUND, new_hold
from tierkeep.workspace.errors import Refusal

if TYPE_CHECKING:
    from tierkeep.workspace.baseline import Hold

DURING_THE_CALL = "during this call"
_CUT_SHORT = "during or after a command that was cut short"


class HeldChanges:
    def __init__(self, check: RollbackCheck, notices: Notices) -> None:
        self.check = check
        self.scan = check.scan
        self.baseline = check.baseline
        self.notices = notices
        self._holds = check.baseline.holds

    def add(self, difference: Difference, suspects: list[str], reason: str) -> None:
        hold = self._holds.setdefault(difference.name, new_hold(difference.before, suspects))
        hold["suspects"] = list(dict.fromkeys([*hold["suspects"], *suspects]))
        hold["open_throughout"] = [call for call in hold["open_throughout"] if call in suspects]
        hold["reason"] = reason or hold["reason"]
        # A person who has read the earlier request has not seen this change.
        if difference.signature != hold["shown"]:
            self._withdraw_request(hold)
        self.scan.adopt(difference)

    def record_trusted_change(self, change: Difference) -> None:
        """Make a save or a person's edit in the accepted copy too, before the baseline takes it."""
        hold = self._holds.get(change.name)
        if hold is None:
            unaccepted_changes.accept(self.baseline, change.name, change.data)
            return
        if change.before == hold["accepted"]:
            return  # This is the held change itself, which version 0.1.0 left out of the baseline.
        before, accepted = map(self.baseline.copy_of, (change.before, hold["accepted"]))
        try:
            if change.data is None or (hold["accepted"] and accepted is None):
                raise Refusal("Only plain files can be merged.")
            merged = three_way_merge.replay(
                self.scan.policy, change.name, before, change.data, accepted
            )
        except Refusal:
            hold["open_throughout"] = []  # An undo would take the trusted change with it.
        else:
            hold["accepted"] = [[], self.baseline.store_copy(merged or b""), change.mode]

    def rewind_certain(self) -> None:
        """Have the scan find again what the call that has returned did, so that it is undone."""
        call = self.check.call
        for name, hold in list(self._holds.items()):
            if call.returned and not call.doubt and call.name in hold["open_throughout"]:
                self.release(name)
                self.scan.rewind(name, hold["accepted"])

    def review(self, is_from_git: Callable[[Difference], bool]) -> list[Difference]:
        """End the holds that are cleared up, and ask a person about those that never will be.

        Returns the changes that git has turned out to account for.
        """
        from_git = []
        for name, hold in list(self._holds.items()):
            before, change = dict(hold), self.scan.change_since(name, hold["accepted"])
            reason, hold["suspects"] = self._outcome_of(hold["suspects"])
            hold["reason"] = hold["reason"] or reason
            if change.content == (change.before and change.before[1]):
                self.release(name)
            elif is_from_git(change):
                self.release(name)
                from_git.append(change)
            else:
                self._release_or_ask(change, hold)
            self.baseline.changed |= hold != before
        self._review_unaccepted()
        return from_git

    def _review_unaccepted(self) -> None:
        """Forget a change once its calls were all refused, or if its file needs no acceptance."""
        for name, changes in list(self.baseline.unaccepted.items()):
            kept = []
            for change in changes if self._is_enforced(name) else ():
                reason, awaited = self._outcome_of(change["suspects"])
                if reason or awaited or not change["suspects"]:
                    kept.append(change.copy())
                    kept[-1]["suspects"] = [] if reason else awaited
            unaccepted_changes.set_changes(self.baseline, name, kept)

    def _outcome_of(self, suspects: list[str]) -> tuple[str, list[str]]:
        """Why a person must decide, if one must, and which of these calls may yet return."""
        check, reasons, awaited = self.check, [], []
        for call in [call for call in check.open_calls if call.name in suspects]:
            if call.returned:
                reasons.append(call.doubt or DURING_THE_CALL)
            elif call.background:
                reasons.append(IN_BACKGROUND)
            elif call.name in check.ended:
                reasons.append(_CUT_SHORT)
            else:
                awaited.append(call.name)
                if call.is_overdue(check.now):
                    reasons.append("while a long command ran")
        return next(iter(reasons), ""), awaited

    def _release_or_ask(self, change: Difference, hold: Hold) -> None:
        name = change.name
        has_lapsed = bool(hold["request"]) and self.check.now > hold["asked_until"]
        if not hold["reason"]:
            if not hold["suspects"]:  # None of them ran.
                self.release(name)
        elif has_lapsed and not self._is_enforced(name):
            self.release(name)
        elif not change.restorable:
            self.notices.report(change, hold["reason"])
            self.release(name)
        elif has_lapsed or not hold["request"]:
            self.notices.hold(change, hold)

    def answer(self, name: str, *, accept: bool) -> None:
        """Call this before the scan that finds what a refusal has written."""
        data = self.baseline.copy_of(self.baseline.files.get(name))
        if accept:
            unaccepted_changes.accept(self.baseline, name, data)
        elif name in self._holds and self._is_enforced(name):  # The index may still have it.
            accepted = self.baseline.copy_of(self._holds[name]["accepted"])
            unaccepted_changes.remember(self.baseline, name, line_changes.between(accepted, data))
        for held in [held for held in self._holds if f"{held}/".startswith(f"{name}/")]:
            del self._holds[held]
        self.baseline.changed = True

    def release(self, name: str) -> None:
        if hold := self._holds.pop(name, None):
            self._withdraw_request(hold)
            self.baseline.changed = True

    def _withdraw_request(self, hold: Hold) -> None:
        request, hold["request"], hold["asked_until"] = hold["request"], "", 0.0
        if request and not any(other["request"] == request for other in self._holds.values()):
            requests.withdraw(self.check.repo, request, self.check.now)

    def _is_enforced(self, name: str) -> bool:
        return self.scan.policy.needs_acceptance(name, self.scan.fold)
