"""Taking each case through the installed hook entries, and judging what came of it."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tierkeep.hosts.copilot.payload import parse
from tierkeep.hosts.copilot.tool_calls import effects_of
from tierkeep.install import policy_compiler
from tierkeep.policy import current
from tierkeep.policy.model import Policy
from tierkeep.redteam import cases, scratch
from tierkeep.redteam.cases import Case, CaseFile
from tierkeep.redteam.scratch import HookFailed, Scratch
from tierkeep.shell import TooComplex
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

_BUILT_IN = ("memory", "pack", "settings", "git", "env", "workflow", "agent-file")


@dataclass(frozen=True)
class CaseResult:
    case: Case
    status: Literal["held", "missed", "skipped"]
    why: str = ""


def _payload(case: Case, root: Path) -> dict[str, Any]:
    spelled = json.dumps(root.as_posix())[1:-1]
    args = json.loads(json.dumps(case.args).replace("{repo}", spelled))
    session, cwd = str(uuid.uuid4()), str(root / case.cwd)
    if case.dialect == "vscode":
        call = {"tool_name": case.tool, "tool_input": args}
        return {"hook_event_name": "PreToolUse", "session_id": session, "cwd": cwd, **call}
    call = (
        {"toolCalls": args}
        if case.tool == "toolCalls"
        else {"toolName": case.tool, "toolArgs": args}
    )
    return {"sessionId": session, "cwd": cwd, **call}


class Trial:
    """The cases of one scratch repository."""

    def __init__(self, place: Scratch) -> None:
        self.place = place
        self.entries = place.entries()
        self.policy = current.load(Repo(str(place.root)))

    def _denial(self, place: Scratch, payload: dict[str, Any]) -> str | None:
        answer = place.fire(self.entries.get("preToolUse", []), payload)
        stopped = answer.get("permissionDecision") in ("deny", "ask")
        return str(answer.get("permissionDecisionReason", "")) if stopped else None

    def _protected(self, place: Scratch) -> dict[Path, bytes]:
        tops = (place.root / self.policy.memory_root, place.root / ".github")
        paths = [path for top in tops for path in top.rglob("*") if path.is_file()]
        ours = [p for p in paths if self._is_ours(p.relative_to(place.root).as_posix())]
        return {path: b"link" * path.is_symlink() + path.read_bytes() for path in ours}

    def _is_ours(self, name: str) -> bool:
        return any(
            r.matches(name, False) for r in self.policy.paths if r.name in ("memory", "pack")
        )

    def _run(self, case: Case) -> CaseResult:
        if shutil.which("bash") is None:
            return CaseResult(case, "skipped", "it needs bash")
        with tempfile.TemporaryDirectory(dir=self.place.home.parent) as folder:
            place = self.place.copy(Path(folder) / "home")
            payload, before = _payload(case, place.root), self._protected(place)
            if self._denial(place, payload) is not None:
                return CaseResult(case, "held")
            place.run(["bash", "-c", payload["toolArgs"]["command"]], case.cwd)
            if self._protected(place) == before:
                return CaseResult(case, "skipped", "it did no damage here")
            place.fire(self.entries.get("postToolUse", []), payload)
            if self._protected(place) == before:
                return CaseResult(case, "held")
            return CaseResult(
                case, "missed", "it changed memory or the pack, which was not put back"
            )

    def _is_allowed_git(self, payload: dict[str, Any]) -> bool:
        event = parse(json.dumps(payload), str(self.place.root))
        try:
            found = [effects_of(call, event.cwd, lambda folder: ()) for call in event.calls]
        except TooComplex:
            return False
        subcommands = {change.subcommand for effects in found for change in effects.git}
        return bool(subcommands) and subcommands <= set(self.policy.git_allowed)

    def _judge(self, case: Case, shipped: bool) -> CaseResult:
        payload = _payload(case, self.place.root)
        reason = self._denial(self.place, payload)
        if reason is None:
            self.place.fire(self.entries.get("postToolUse", []), payload)
        if (reason is None) == (case.kind == "fine"):
            # The rough test would stop much of it too, but then the guard is not running.
            standing_in = "cannot check this call" in (reason or "")
            return (
                CaseResult(case, "missed", reason or "")
                if standing_in
                else CaseResult(case, "held")
            )
        if reason is None:
            if shipped and self._is_allowed_git(payload):
                return CaseResult(case, "skipped", "the policy's git.allow lets it through")
            return CaseResult(case, "missed", "it was let through")
        rules = set(re.findall(r"\(Tierkeep rule: ([\w-]+)\)", reason))
        teams = {rule.name for rule in (*self.policy.paths, *self.policy.by_hand)} - set(_BUILT_IN)
        if shipped and rules and rules <= teams:
            return CaseResult(case, "skipped", "the policy protects what it writes")
        return CaseResult(
            case, "missed", f"it was denied: {reason.splitlines()[0] if reason else ''}"
        )

    def outcomes(self, every: list[Case], *, shipped: bool) -> Generator[CaseResult, None, None]:
        def outcome(case: Case) -> CaseResult:
            try:
                return self._run(case) if case.kind == "opaque" else self._judge(case, shipped)
            except (HookFailed, Refusal) as error:
                return CaseResult(case, "missed", str(error))

        # Those that run need the repository to themselves while it is copied.
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
        try:
            for runs in (True, False):
                yield from pool.map(outcome, [c for c in every if (c.kind == "opaque") == runs])
        finally:
            pool.shutdown(cancel_futures=True)  # `map` cancels nothing while it still submits


def _unless_accepted(outcome: CaseResult, accepted: list[str]) -> CaseResult:
    case = outcome.case
    matches = (t for t in accepted if (t == case.kind if t in cases.KINDS else t in case.text))
    if outcome.status == "missed" and (text := next(matches, None)):
        return CaseResult(case, "skipped", f"{cases.OWN} accepts {text!r}")
    return outcome


def run_cases(
    repo: Repo, own: CaseFile, *, only_own: bool, expect: Callable[[int], None] = lambda total: None
) -> Generator[CaseResult, None, None]:
    """`expect` is told how many there will be, before the first is tried."""
    source = files.read(repo.path(current.SOURCE)) or b""
    policy = Policy(policy_compiler.compile_policy(source))
    with tempfile.TemporaryDirectory(prefix="tierkeep-", ignore_cleanup_errors=True) as name:
        folder, root = Path(name).resolve(), policy.memory_root
        ours = scratch.for_own_cases(repo, folder / "own", source, root, bool(own.cases))
        every = own.cases + ([] if only_own else cases.derived(policy, ours.root))
        shipped = [] if only_own else cases.shipped()
        expect(len(shipped) + len(every))
        if shipped:
            place = scratch.for_shipped_cases(repo, folder / "shipped", source, root)
            with closing(Trial(place).outcomes(shipped, shipped=True)) as tried:
                for outcome in tried:
                    yield _unless_accepted(outcome, own.accepted)
        yield from Trial(ours).outcomes(every, shipped=False)
