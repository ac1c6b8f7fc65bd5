"""What becomes of each difference, and the words for it. Only a check that finds one loads this."""

from __future__ import annotations

from tierkeep.approvals import requests
from tierkeep.guard.second import aside, checkouts
from tierkeep.policy import current
from tierkeep.secrets.quoting import named, one_line
from tierkeep.workspace import journal
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PIPELINES, SCHEDULE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from tierkeep.guard.second.scan import Difference, Scan
    from tierkeep.workspace.calls import OpenCall

_NAMED, _RECORDED = 8, 100


def _listed(names: list[str]) -> str:
    return named(names, _NAMED, 150)


def _what(difference: Difference) -> str:
    if difference.content is None:
        return f"{difference.name} (removed)"
    return difference.name + " (new)" * (difference.before is None)


def _kind(name: str) -> str:
    if name.startswith(f"{PIPELINES}/"):
        return "pipeline"
    return "schedule" if name == SCHEDULE else "policy or engine"


class Settlement:
    """The outcome of one check. `call` is the one that answers for it."""

    def __init__(self, scan: Scan, call: OpenCall) -> None:
        self.scan = scan
        self.call = call
        self.restored: list[Difference] = []
        self.reported: list[str] = []
        self.failed: list[str] = []
        self.left: list[Difference] = []
        self._alike: bool | None = None
        self._rollback = self._request("rollback")
        self._change = self._request("change")

    def _request(self, kind: requests.Kind) -> requests.Request:
        request = requests.Request(kind, self.call.agent, new_id())
        request.session = self.call.session
        return request

    def without_honest(
        self, differences: list[Difference], old: dict[str, Any], new: dict[str, Any]
    ) -> list[Difference]:
        """Adopt what git or a formatter did, and return the rest."""
        by_git = checkouts.by_git(self.scan, differences, old, new)
        rest = []
        for difference in differences:
            if difference.name in by_git:
                self.adopt_from_git(difference)
            elif self._is_only_layout(difference):
                self.scan.adopt(difference)
            else:
                rest.append(difference)
        return rest

    def adopt_from_git(self, difference: Difference) -> None:
        """Git may have overwritten what was never committed, so the journal keeps that."""
        scan = self.scan
        if (data := scan.data_before(difference)) is not None:
            kept = {"path": difference.name, "before": journal.keep_blob(scan.repo, data)}
            journal.note(scan.repo, "checkout", scan.now, agent=self.call.agent, files=[kept])
        scan.adopt(difference)

    def _is_only_layout(self, difference: Difference) -> bool:
        before = self.scan.data_before(difference)
        if before is None or difference.data is None:
            return False
        from tierkeep.guard.second.formatting import only_layout

        return only_layout(difference.name, before, difference.data, self._compiles_alike)

    def _compiles_alike(self) -> bool:
        """Asked once, since a formatter may have passed over every rule file."""
        if self._alike is None:
            self._alike = current.means_the_same(self.scan.repo)
        return self._alike

    def undo(self, difference: Difference) -> None:
        """Put memory or a file of the pack back. Any other may hold secrets, so has no copy."""
        if not difference.restorable:
            self.report(difference)
            return
        try:
            aside.restore(self.scan, difference, self._rollback.id)
        except (OSError, Refusal) as error:
            self.failed.append(f"{one_line(difference.name)} ({one_line(str(error))})")
            self.scan.adopt(difference)
        else:
            self.restored.append(difference)

    def report(self, difference: Difference) -> None:
        self.reported.append(_what(difference))
        self.scan.adopt(difference)

    def leave(self, difference: Difference, *, hold: bool) -> None:
        """A person may have made this change, so it stays. `hold` keeps the pack's out of force."""
        scan = self.scan
        if not difference.restorable:
            self.report(difference)
            return
        try:
            aside.keep_before(scan, difference, self._change.id)
        except (OSError, Refusal):
            self.report(difference)
            return
        self.left.append(difference)
        if not hold or f"{difference.name}/".startswith(f"{scan.policy.memory_root}/"):
            scan.adopt(difference)
        else:
            scan.baseline.held[difference.name], scan.baseline.changed = difference.signature, True

    def _file(self, request: requests.Request, differences: list[Difference], summary: str) -> str:
        repo = self.scan.repo
        request.summary = summary
        request.detail = "\n".join([one_line(_what(d)) for d in differences[:_RECORDED]])
        request.payload = {"files": {d.name: d.signature for d in differences}}
        requests.file(repo, request, self.scan.now)
        return request.how_to_grant(repo)

    def _note(self, kind: str, names: Iterable[str], **facts: str) -> None:
        shown = [one_line(name) for name in names][:_RECORDED]
        who = {"agent": self.call.agent, "session": self.call.session, "call": self.call.shown()}
        journal.note(self.scan.repo, kind, self.scan.now, **who, changes=shown, **facts)

    def _of_restored(self, when: str) -> str:
        names, request = [_what(difference) for difference in self.restored], self._rollback
        command = self._file(request, self.restored, "keep a change that was put back")
        self._note("rollback", names, request=request.id)
        return (
            f"Tierkeep put back {_listed(names)}, which changed {when}. Memory changes only "
            "through memory_save and memory_log, and the pack only by a person. Do not try it "
            "another way, and tell the person. The changed version is kept in "
            f"{aside.place(self.scan.repo, request.id, aside.CHANGED)}. If they made "
            f"the change, or want it, they can accept it by running {command}"
        )

    def _of_left(self, when: str) -> str:
        names, request = [_what(difference) for difference in self.left], self._change
        command = self._file(request, self.left, f"keep a change made {when}")
        self._note("report", names, request=request.id)
        held = {d.name for d in self.left}.intersection(self.scan.baseline.held)
        kinds = sorted(set(map(_kind, held)))
        waits = f"A changed {' or '.join(kinds)} is not in force until they accept it. "
        return (
            f"Tierkeep: {_listed(names)} changed {when}. A person may have done that, so it "
            f"was left as it is. {waits * bool(held)}Tell them. They can put it back with "
            f"tierkeep approve --deny {request.id} and accept it by running {command}"
        )

    def notices(self, moves: list[str], when: str) -> list[str]:
        """Record all of it, and say it. `when` is the span of time in which it came about."""
        found = [self._of_restored(when)] if self.restored else []
        if self.left:
            found.append(self._of_left(when))
        for names, words in (
            (self.failed, "could not be put back"),
            (self.reported, "are protected, and no copy is kept to put back"),
        ):
            if names:
                self._note("report", names)
                found.append(
                    f"Tierkeep: these changed {when}. They {words}: {_listed(names)}. "
                    "Unless that is what the person asked for, tell them, and do not repeat it."
                )
        if moves:
            self._note("git-report", moves)
            found.append(
                f"Tierkeep: git changed {when}, by no governed route: {_listed(moves)}. Nothing "
                "was undone. Use the dev_* tools for git, also in scripts, and tell the person."
            )
        return found
