"""Changes that stay in their files although a call may have made them, until that is cleared up.

A hold ends when its calls turn out to have been refused, when git accounts for the change, when the
file is back as it was, or when a person answers. If one of its calls returns and is certainly the
cause, the change is undone after all.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tierkeep.approvals import requests
from tierkeep.guard.second import versions
from tierkeep.guard.second.check import Check
from tierkeep.guard.second.git_changes import GitChanges, version_of_content
from tierkeep.guard.second.notices import Notices
from tierkeep.guard.second.scan import Difference
from tierkeep.workspace.baseline import IN_BACKGROUND, new_hold
from tierkeep.workspace.calls import OpenCall
from tierkeep.workspace.errors import Refusal

if TYPE_CHECKING:
    from tierkeep.workspace.baseline import Entry, Hold

DURING_THE_CALL = "during this call"
_CUT_SHORT = "during or after a command that was cut short"
_MOST_UNACCEPTED_VERSIONS = 50


class Holds:
    def __init__(self, check: Check, notices: Notices) -> None:
        self.check = check
        self.scan = check.scan
        self.baseline = check.baseline
        self.notices = notices
        self._holds = check.baseline.holds

    def add(self, difference: Difference, suspects: list[OpenCall], reason: str) -> None:
        names = [call.name for call in suspects]
        hold = self._holds.setdefault(difference.name, new_hold(difference.before, names))
        hold["suspects"] = list(dict.fromkeys([*hold["suspects"], *names]))
        hold["open_throughout"] = [name for name in hold["open_throughout"] if name in names]
        hold["reason"] = reason or hold["reason"]
        # A person who has read the earlier request has not seen this change.
        self._withdraw_request(hold)
        self.scan.adopt(difference)

    def note_honest_change(self, change: Difference) -> None:
        """Make a save or a person's edit in the accepted copy too, before the baseline takes it."""
        hold = self._holds.get(change.name)
        if hold is None:
            self._mark_accepted(change.name, version_of_content(change.content, change.data))
            return
        before, accepted = map(self.baseline.copy_of, (change.before, hold["accepted"]))
        try:
            if change.data is None or (hold["accepted"] and accepted is None):
                raise Refusal("Only plain files can be merged.")
            merged = versions.replay(self.scan.policy, change.name, before, change.data, accepted)
        except Refusal:
            hold["open_throughout"] = []  # An undo would take the honest change along.
        else:
            hold["accepted"] = [[], self.baseline.keep_copy(merged or b""), change.mode]

    def note_commits(self, git: GitChanges) -> None:
        """Note what was committed during a call or while held, so that it is held again later."""
        check = self.check
        has_suspects = not check.is_by_tool and any(call.opaque for call in check.open_calls)
        for name in git.committed if has_suspects or self._holds else ():
            if self._is_enforced(name) and (has_suspects or name in self._holds):
                accepted = self._version(self.baseline.accepted_entry(name))
                known = self.baseline.unaccepted.get(name, [])
                new = [v for v in git.committed_versions(name) if v not in (accepted, *known)]
                if new:
                    self.baseline.unaccepted[name] = [*known, *new][-_MOST_UNACCEPTED_VERSIONS:]
                    self.baseline.changed = True

    def rewind_certain(self) -> None:
        """Have the scan find again what the call that has returned did, so that it is undone."""
        call = self.check.call
        for name, hold in list(self._holds.items()):
            if call.returned and not call.doubt and call.name in hold["open_throughout"]:
                self.release(name)
                self.scan.rewind(name, hold["accepted"])

    def review(self, git: GitChanges) -> None:
        """End the holds that are cleared up, and ask a person about those that never will be."""
        check = self.check
        awaited = {call.name for call in check.others if not call.background} - check.ended
        for name, hold in list(self._holds.items()):
            before = dict(hold)
            for call in check.open_calls:
                if call.name in hold["suspects"]:
                    hold["reason"] = hold["reason"] or self._reason_to_ask(call)
            hold["suspects"] = [one for one in hold["suspects"] if one in awaited]
            self._review_one(name, hold, git)
            self.baseline.changed |= hold != before

    def _reason_to_ask(self, call: OpenCall) -> str:
        if call.returned:
            return call.doubt or DURING_THE_CALL
        if call.background:
            return IN_BACKGROUND
        if call.name in self.check.ended:
            return _CUT_SHORT
        return "while a long command ran" if call.is_overdue(self.check.now) else ""

    def _review_one(self, name: str, hold: Hold, git: GitChanges) -> None:
        entry, accepted = self.baseline.files.get(name), hold["accepted"]
        version = self._version(entry)
        has_lapsed = bool(hold["request"]) and self.check.now - hold["filed_at"] > requests.KEEP
        if (entry and entry[1]) == (accepted and accepted[1]):
            self.release(name)
        elif version not in self.baseline.unaccepted.get(name, ()) and git.accounts_for(
            name, version
        ):
            if git.displaced(name, data := self.baseline.copy_of(accepted), version):
                self.notices.displaced[name] = data or b""
            self.release(name)
        elif not hold["reason"]:
            if not hold["suspects"]:  # None of them ran.
                self.accept(name)
        elif has_lapsed and not self._is_enforced(name):
            self.release(name)
        elif has_lapsed or not hold["request"]:
            change = self.scan.change_since(name, accepted)
            if change.restorable:
                self.notices.hold(change, hold)
            else:
                self.notices.report(change, hold["reason"], is_certain=False)
                self.release(name)

    def accept(self, name: str) -> None:
        """Let a held file stand as it is now."""
        self._mark_accepted(name, self._version(self.baseline.files.get(name)))
        self.release(name)

    def _mark_accepted(self, name: str, version: str | None) -> None:
        if others := [one for one in self.baseline.unaccepted.pop(name, ()) if one != version]:
            self.baseline.unaccepted[name] = others

    def release(self, name: str) -> None:
        if hold := self._holds.pop(name, None):
            self._withdraw_request(hold)
        self.baseline.changed = True

    def _withdraw_request(self, hold: Hold) -> None:
        request, hold["request"] = hold["request"], ""
        is_needed = any(other["request"] == request for other in self._holds.values())
        if request and not is_needed and request != self.check.answered:
            requests.withdraw(self.check.repo, request, self.check.now)

    def _is_enforced(self, name: str) -> bool:
        return self.scan.policy.needs_acceptance(name, self.scan.fold)

    def _version(self, entry: Entry | None) -> str | None:
        return version_of_content(entry[1] if entry else None, self.baseline.copy_of(entry))
