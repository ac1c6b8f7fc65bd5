"""What one check has done, for the agent, for the audit log, and as requests to a person."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tierkeep.approvals import requests
from tierkeep.guard import denial_messages
from tierkeep.guard.rollback import restore
from tierkeep.guard.rollback.check import RollbackCheck
from tierkeep.guard.rollback.scan import Difference, is_hook_setup
from tierkeep.policy.current import COMPILED, SOURCE
from tierkeep.workspace import journal
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PIPELINES, SCHEDULE
from tierkeep.workspace.text.sanitizer import list_names, one_line

if TYPE_CHECKING:
    from tierkeep.workspace.baseline import Hold

_MAX_NAMED, _MAX_LOGGED, _MAX_OWNERS = 8, 100, 5


def _described(difference: Difference) -> str:
    if difference.content is None:
        return f"{difference.name} (removed)"
    return f"{difference.name} (new)" if difference.before is None else difference.name


def _listed(texts: list[str]) -> str:
    return list_names(texts, _MAX_NAMED, 150)


def _kind_of(name: str) -> str:
    if name.startswith(f"{PIPELINES}/"):
        return "pipeline"
    if name.endswith("/core.md"):
        return "core"
    if name in (SOURCE, COMPILED):
        return "policy"
    return "schedule" if name == SCHEDULE else "pack"


class Notices:
    def __init__(self, check: RollbackCheck) -> None:
        self.check = check
        self.repo = check.repo
        self.rollback = self._new_request("rollback")
        # Each change that was undone, with the words for when it arose.
        self.undone: list[tuple[Difference, str]] = []
        # What files held before git wrote over it, where that was in no commit.
        self.displaced: dict[str, bytes] = {}
        self.moves: list[str] = []
        self._held: dict[str, tuple[requests.ApprovalRequest, list[Difference]]] = {}
        self._reported: dict[str, list[Difference]] = {}
        self._git_files: list[Difference] = []

    def _new_request(self, kind: requests.Kind) -> requests.ApprovalRequest:
        calls = [self.check.call, *self.check.others]
        call = next((call for call in calls if call.agent), calls[0])
        request = requests.ApprovalRequest(kind, call.agent, new_id())
        request.session = call.session
        return request

    def hold(self, change: Difference, hold: Hold) -> None:
        if hold["reason"] not in self._held:
            self._held[hold["reason"]] = (self._new_request("change"), [])
        request, changes = self._held[hold["reason"]]
        try:
            restore.save_both_versions(self.check.scan, change, request.id)
        except (OSError, Refusal):
            pass  # It can still be accepted. Refusing it says which copy is missing.
        changes.append(change)
        hold["request"], hold["asked_until"] = request.id, self.check.now + request.lifetime
        hold["shown"] = change.signature or None

    def report(self, change: Difference, when: str) -> None:
        """For a file of which no copy is kept."""
        if change.name.startswith(".git/"):
            self._git_files.append(change)
        else:
            self._reported.setdefault(when, []).append(change)

    def record(self) -> list[str]:
        """File the requests, write the audit log, and return what the agent is to be told."""
        if self.displaced:
            kept = [
                {"path": name, "before": journal.store_blob(self.repo, data)}
                for name, data in self.displaced.items()
            ]
            journal.log_event(
                self.repo, "checkout", self.check.now, agent=self.check.call.agent, files=kept
            )
        notices = [self._undone_notice()] if self.undone else []
        notices += [self._held_notice(when, *held) for when, held in self._held.items()]
        notices += [
            self._reported_notice(when, changes) for when, changes in self._reported.items()
        ]
        return [*notices, *self._git_file_notices(), *self._ref_notices(), *self._owner_notices()]

    def _file_request(
        self, request: requests.ApprovalRequest, changes: list[Difference], summary: str
    ) -> str:
        request.summary = summary
        request.detail = "\n".join(one_line(_described(one)) for one in changes[:_MAX_LOGGED])
        request.payload = {"files": {change.name: change.signature for change in changes}}
        requests.create(self.repo, request, self.check.now)
        return request.how_to_approve(self.repo)

    def _log(
        self, kind: str, texts: list[str], request: requests.ApprovalRequest | None = None
    ) -> None:
        call = self.check.call
        facts: dict[str, object] = {"agent": call.agent, "session": call.session}
        if request:
            facts |= {"agent": request.agent, "request": request.id}
        changes = [one_line(text) for text in texts[:_MAX_LOGGED]]
        journal.log_event(
            self.repo, kind, self.check.now, **facts, call=call.describe(), changes=changes
        )

    def _undone_notice(self) -> str:
        changes, when = [change for change, _ in self.undone], self.undone[0][1]
        texts = list(map(_described, changes))
        command = self._file_request(self.rollback, changes, "keep a change that was rolled back")
        self._log("rollback", texts, self.rollback)
        return (
            f"Tierkeep restored {_listed(texts)}, which changed {when}. Memory changes only "
            "through memory_save and memory_log, and the pack only by a person. If your command "
            "did this, do not try it another way. Tell the person. The changed version is kept in "
            f"{restore.quarantine_path(self.repo, self.rollback.id, restore.CHANGED)}. "
            "If they made "
            f"the change, or want it, they can accept it by running {command}"
        )

    def _held_notice(
        self, when: str, request: requests.ApprovalRequest, changes: list[Difference]
    ) -> str:
        texts, scan = list(map(_described, changes)), self.check.scan
        command = self._file_request(request, changes, f"keep what changed {when}")
        self._log("report", texts, request)
        enforced = [
            one.name for one in changes if scan.policy.needs_acceptance(one.name, scan.fold)
        ]
        kinds = " or ".join(sorted(set(map(_kind_of, enforced))))
        waits = f"A changed {kinds} is not in force until they accept it. " if kinds else ""
        return (
            f"Tierkeep: {_listed(texts)} changed {when}. That may be your doing or a person's, so "
            f"it was left as it is. {waits}Leave it too, and tell them. They can take it back with "
            f"tierkeep approve --deny {request.id} and accept it by running {command}"
        )

    def _reported_notice(self, when: str, changes: list[Difference]) -> str:
        texts = list(map(_described, changes))
        self._log("report", texts)
        return (
            f"Tierkeep: these changed {when}. They are protected, and no copy is kept to restore: "
            f"{_listed(texts)}. If your command did that unasked, tell the person, and do not "
            "repeat it."
        )

    def _git_file_notices(self) -> list[str]:
        """Package managers and a person's own git commands write these too, so nobody is blamed."""
        if not self._git_files:
            return []
        texts = list(map(_described, self._git_files))
        self._log("report", texts)
        installs = any(call.installs for call in self.check.open_calls)
        if installs and all(map(is_hook_setup, self._git_files)):
            return []
        return [
            f"Tierkeep: git's settings or hooks changed, and were left so: {_listed(texts)}. "
            "If your command did that, mention it to the person."
        ]

    def _ref_notices(self) -> list[str]:
        if not self.moves:
            return []
        self._log("git-report", self.moves)
        return [
            f"Tierkeep: git changed during this call: {_listed(self.moves)}. Nothing was undone, "
            "and a person may have done it. If your command did, tell them, and use the dev_* "
            "tools for git, also in scripts."
        ]

    def _owner_notices(self) -> list[str]:
        """Who may change the files, where the policy keeps them for an agent or a tool."""
        scan = self.check.scan
        changes = [change for change, _ in self.undone]
        changes += [change for _, held in self._held.values() for change in held]
        changes += [change for reported in self._reported.values() for change in reported]
        owners = (
            denial_messages.ownership_note(scan.policy, change.name, scan.fold)
            for change in changes
        )
        return list(filter(None, owners))[:_MAX_OWNERS]
