"""The rule for what becomes of a change to a protected file. Only what is certain is undone.

- Adopted: no opaque call was open, or git accounts for it.
- Undone: it arose during an opaque call that ran in the foreground, while git did nothing.
- Held: anything else. The file stays as it is, and held_changes.py tracks it from there.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property

from tierkeep.guard.rollback import restore, unaccepted_changes
from tierkeep.guard.rollback.check import DURING_GIT_USE, RollbackCheck
from tierkeep.guard.rollback.git_changes import GitChanges
from tierkeep.guard.rollback.held_changes import DURING_THE_CALL, HeldChanges
from tierkeep.guard.rollback.notices import Notices
from tierkeep.guard.rollback.scan import Difference
from tierkeep.hosts.constants import CLAUDE_HOOK_KEYS, CLAUDE_LOCAL_SETTINGS
from tierkeep.policy import current
from tierkeep.workspace import files, jsontext
from tierkeep.workspace.baseline import LINK
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.open_calls import OpenCall

# Restoring a folder shows what is missing from it, so a check may take several rounds.
_ROUNDS = 6
_BROUGHT_BACK = "when git brought back a change that no person has accepted"
_IGNORED = "although it is memory that git ignores"


class Verdicts:
    def __init__(self, check: RollbackCheck) -> None:
        self.check = check
        self.scan = check.scan
        self.policy = check.scan.policy
        self.notices = Notices(check)
        self.holds = HeldChanges(check, self.notices)
        self.git = GitChanges(check.repo, check.git_before, check.git_before)

    def decide(self, folders: Iterable[str]) -> None:
        self.check.update_from_host()
        self._read_git()
        self.holds.rewind_certain()
        for _ in range(_ROUNDS):
            if not (differences := self.check.differences(folders)):
                break
            # Git is read after the files, so that a command which has just begun is not missed.
            self._read_git()
            copied = [difference.name for difference in differences if difference.restorable]
            self.git.prepare([difference.name for difference in differences], to_compare=copied)
            for difference in differences:
                self._decide_one(difference)
        for change in self.holds.review(self._is_from_git):
            self._keep_displaced(change)

    def _read_git(self) -> None:
        check, baseline = self.check, self.check.baseline
        check.read_git(look_for_commands=True)
        if check.git.ref_signatures == self.git.new.ref_signatures:
            return
        self.git = GitChanges(check.repo, check.git_before, check.git)
        suspects = [call.name for call in check.open_calls if call.opaque and not check.is_by_tool]
        for name in self.git.committed if suspects or baseline.holds else ():
            if hold := baseline.holds.get(name):
                # Committing a held change does not accept it, whoever makes the commit.
                awaited = [] if hold["reason"] else [*hold["suspects"], *suspects]
                unaccepted_changes.remember_commits(baseline, self.git, name, awaited)
            elif suspects and self.policy.is_restorable(name, self.scan.fold):
                unaccepted_changes.remember_commits(baseline, self.git, name, suspects)

    def _decide_one(self, difference: Difference) -> None:
        name, check = difference.name, self.check
        is_permitted = self._is_permitted(name)
        suspects = [] if is_permitted else self._suspects(name)
        brought_back = check.baseline.unaccepted_in(name, difference.data)
        if brought_back and not suspects and not self.git.may_have_written(name, difference.data):
            brought_back = []  # A person has typed the same change.

        if difference.content is None and self.policy.is_view(name):
            self.holds.release(name)  # Nothing is lost with a view, and it is written again.
            self.scan.adopt(difference)
        elif difference.content is None and not is_permitted and self._is_lost_memory(name):
            self._undo(difference, _IGNORED)
        elif not (suspects or brought_back) or self._has_innocent_cause(difference):
            self._adopt(difference)
        elif check.call in suspects and self._is_certain(name):
            self._undo(difference, DURING_THE_CALL)
        else:
            names = [call.name for call in suspects]
            names += [call for change in brought_back for call in change["suspects"]]
            is_known = any(not change["suspects"] for change in brought_back)
            self.holds.add(difference, names, _BROUGHT_BACK if is_known else "")

    def _has_innocent_cause(self, difference: Difference) -> bool:
        causes = (self._is_from_git, self._is_an_approval, self._is_only_formatted)
        return any(cause(difference) for cause in causes)

    def _is_an_approval(self, difference: Difference) -> bool:
        """Claude Code records "don't ask again" just before it runs the call in question."""
        if difference.name != CLAUDE_LOCAL_SETTINGS or self.policy.is_private:
            return False
        settings = jsontext.read_object(self.scan.path(difference.name))
        return "permissions" in settings and settings.keys().isdisjoint(CLAUDE_HOOK_KEYS)

    def _is_from_git(self, change: Difference) -> bool:
        """Whether git accounts for a change. Neither the index nor a new local commit does."""
        data = change.data
        if change.content and change.content.startswith(LINK):  # Git stores a link as its target.
            data = os.fsencode(change.content.removeprefix(LINK))
        elif change.content and data is None:
            return not change.restorable and self.git.brought(change.name)
        is_unaccepted = self.check.baseline.unaccepted_in(change.name, data)
        return not is_unaccepted and self.git.checked_out(change.name, data)

    def _suspects(self, name: str) -> list[OpenCall]:
        moment = min(files.changed_at(self.scan.path(name)), self.check.now)
        return [call for call in self.check.open_calls if call.could_change_a_file_at(moment)]

    def _is_permitted(self, name: str) -> bool:
        """Whether a person or the policy lets an open call write this file."""
        return self.check.is_by_tool or any(
            any(f"{name}/".startswith(f"{path}/") for path in call.may_write)
            or (call.may_check_out and (call.returned or self.check.git_was_used))
            or self._is_entitled(call, name)
            for call in self.check.open_calls
            if call.returned or not call.asked
        )

    def _is_entitled(self, call: OpenCall, name: str) -> bool:
        """Whether the file is data that the call's agent owns, or that its tool governs."""
        if not (self.policy.governs_data and call.agent):
            return False
        tools = call.key.split()[:-1] or [""]
        return any(
            self.policy.is_reserved_for(name, call.agent, tool, self.scan.fold) for tool in tools
        )

    def _is_certain(self, name: str) -> bool:
        """Whether the call that has just returned made this change."""
        doubt = self.check.call.doubt
        return not doubt or (doubt == DURING_GIT_USE and self.git.ignores(name))

    def _is_lost_memory(self, name: str) -> bool:
        """Whether a missing file is ignored memory, and not part of an agent that was removed."""
        if not (self.policy.is_protected_memory(name, self.scan.fold) and self.git.ignores(name)):
            return False
        agent = name.removeprefix(f"{self.policy.memory_root}/").partition("/")[0]
        core = f"{self.policy.memory_root}/{agent}/core.md"
        is_an_agents = name.count("/") >= core.count("/")
        was_removed = is_an_agents and not os.path.lexists(self.scan.path(core))
        return not was_removed or self.git.ignores(core) or bool(self._suspects(name))

    def _is_only_formatted(self, difference: Difference) -> bool:
        before = self.check.baseline.copy_of(difference.before)
        if before is None or difference.data is None:
            return False
        from tierkeep.guard.rollback.formatter_changes import is_formatting_only

        return is_formatting_only(
            difference.name, before, difference.data, lambda: self._policy_is_same
        )

    @cached_property
    def _policy_is_same(self) -> bool:
        """Asked once, since a formatter may have passed over every rule file."""
        return current.compiles_to_same_policy(self.check.repo)

    def _adopt(self, difference: Difference) -> None:
        self._keep_displaced(difference)
        self.holds.record_trusted_change(difference)
        self.scan.adopt(difference)

    def _keep_displaced(self, change: Difference) -> None:
        if self.check.is_by_tool or self.policy.is_view(change.name):
            return
        before = self.check.baseline.copy_of(change.before)
        if self.git.displaced(change.name, before, change.data):
            self.notices.displaced[change.name] = before or b""

    def _undo(self, difference: Difference, when: str) -> None:
        """Only memory and the pack have copies. Other protected files may hold secrets."""
        if not difference.restorable:
            self.notices.report(difference, when)
            self.scan.adopt(difference)
            return
        try:
            restore.restore(self.scan, difference, self.notices.rollback.id)
        except (OSError, Refusal) as error:
            self.holds.add(difference, [], f"{when}, and could not be restored ({error})")
        else:
            self.notices.undone.append((difference, when))

    def report_new_file(self, difference: Difference) -> None:
        """For a protected file that the search of the whole tree has found."""
        if not self._is_entitled(self.check.call, difference.name):
            self.notices.report(difference, "while a command of yours ran")
        self.scan.adopt(difference)
