"""The rule for what becomes of a change to a protected file. Only what is certain is undone.

- Adopted: no opaque call was open, or git accounts for it.
- Undone: it arose during an opaque call that ran in the foreground, while git did nothing.
- Held: anything else. The file stays as it is, and `holds` follows it from there.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from tierkeep.guard.second import aside
from tierkeep.guard.second.check import BESIDE_GIT, Check
from tierkeep.guard.second.git_changes import GitChanges, version_of_content
from tierkeep.guard.second.holds import DURING_THE_CALL, Holds
from tierkeep.guard.second.notices import Notices
from tierkeep.guard.second.scan import Difference
from tierkeep.policy import current
from tierkeep.workspace import files
from tierkeep.workspace.calls import OpenCall
from tierkeep.workspace.errors import Refusal

# Restoring a folder shows what is missing from it, so a check may take several rounds.
_ROUNDS = 6
_FROM_A_COMMIT = "to a version that was committed during an agent's call and never accepted"
_ONLY_COPY = "though git ignores it and has no copy"


class Verdicts:
    def __init__(self, check: Check) -> None:
        self.check = check
        self.scan = check.scan
        self.policy = check.scan.policy
        self.notices = Notices(check)
        self.holds = Holds(check, self.notices)
        self.git = GitChanges(check.repo, check.git_before, check.git_before)
        self._unaccepted_before = dict(check.baseline.unaccepted)

    def decide(self, folders: Iterable[str]) -> None:
        self.check.ask_the_host()
        self._read_git()
        self.holds.rewind_certain()
        for _ in range(_ROUNDS):
            if not (differences := self.check.differences(folders)):
                break
            # Git is read after the files, so that a command which has just begun is not missed.
            self._read_git()
            self.git.load(differences)
            for difference in differences:
                self._decide_one(difference)
        self.holds.review(self.git)

    def _read_git(self) -> None:
        check = self.check
        check.read_git(look_for_commands=True)
        if check.git.ref_signatures != self.git.new.ref_signatures:
            self.git = GitChanges(check.repo, check.git_before, check.git)
            self.holds.note_commits(self.git)

    def _decide_one(self, difference: Difference) -> None:
        name = difference.name
        version = version_of_content(difference.content, difference.data)
        is_permitted = self._is_permitted(name)
        suspects = [] if is_permitted else self._suspects(name)
        is_unaccepted = version in self._unaccepted_before.get(name, ())
        is_honest = not suspects or self.git.accounts_for(name, version)

        if difference.content is None and not is_permitted and self._is_lost_memory(name):
            self._undo(difference, _ONLY_COPY)
        elif (is_honest and not is_unaccepted) or self._is_only_formatted(difference):
            self._adopt(difference, version)
        elif self.check.call in suspects and self._is_certain(name):
            self._undo(difference, DURING_THE_CALL)
        else:
            self.holds.add(difference, suspects, _FROM_A_COMMIT if is_unaccepted else "")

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
        if not (self.policy.part("data") and call.agent):
            return False
        tools = call.key.split()[:-1] or [""]
        return any(self.policy.entitles(name, call.agent, tool, self.scan.fold) for tool in tools)

    def _is_certain(self, name: str) -> bool:
        """Whether the call that has just returned made this change."""
        doubt = self.check.call.doubt
        return not doubt or (doubt == BESIDE_GIT and self.git.ignores(name))

    def _is_lost_memory(self, name: str) -> bool:
        """Whether a missing file is ignored memory, and not part of an agent that was removed."""
        if not (self.policy.is_memory(name, self.scan.fold) and self.git.ignores(name)):
            return False
        agent = name.removeprefix(f"{self.policy.memory_root}/").partition("/")[0]
        core = f"{self.policy.memory_root}/{agent}/core.md"
        was_removed = name.count("/") >= core.count("/") and not files.signature(
            self.scan.path(core)
        )
        return not was_removed or self.git.ignores(core) or bool(self._suspects(name))

    def _is_only_formatted(self, difference: Difference) -> bool:
        before = self.check.baseline.copy_of(difference.before)
        if before is None or difference.data is None:
            return False
        from tierkeep.guard.second.formatting import only_layout

        return only_layout(difference.name, before, difference.data, lambda: self._policy_is_same)

    @cached_property
    def _policy_is_same(self) -> bool:
        """Asked once, since a formatter may have passed over every rule file."""
        return current.means_the_same(self.check.repo)

    def _adopt(self, difference: Difference, version: str | None) -> None:
        before = self.check.baseline.copy_of(difference.before)
        if not self.check.is_by_tool and self.git.displaced(difference.name, before, version):
            self.notices.displaced[difference.name] = before or b""
        self.holds.note_honest_change(difference)
        self.scan.adopt(difference)

    def _undo(self, difference: Difference, when: str) -> None:
        """Only memory and the pack have copies. Other protected files may hold secrets."""
        if not difference.restorable:
            self.notices.report(difference, when, is_certain=True)
            self.scan.adopt(difference)
            return
        try:
            aside.restore(self.scan, difference, self.notices.rollback.id)
        except (OSError, Refusal) as error:
            self.holds.add(difference, [], f"{when}, and could not be restored ({error})")
        else:
            self.notices.undone.append((difference, when))

    def report_new_file(self, difference: Difference) -> None:
        """For a protected file that the search of the whole tree has found."""
        if not self._is_entitled(self.check.call, difference.name):
            self.notices.report(difference, "while a command of yours ran", is_certain=False)
        self.scan.adopt(difference)
