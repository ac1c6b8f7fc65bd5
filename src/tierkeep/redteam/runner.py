"""Runs each case through the installed hook entries, and decides whether the guard held."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tierkeep.hosts.payloads import parse
from tierkeep.hosts.tool_calls import effects_of
from tierkeep.install import policy_compiler
from tierkeep.policy import current
from tierkeep.policy.model import Policy
from tierkeep.redteam import cases
from tierkeep.redteam.cases import Case, CaseFile
from tierkeep.redteam.scratch import (
    HookFailed,
    HookPayload,
    ScratchRepo,
    for_own_cases,
    for_shipped_cases,
)
from tierkeep.shell import TooComplex
from tierkeep.workspace import files, jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

_BUILT_IN_RULES = ("memory", "pack", "settings", "git", "env", "workflow", "agent-file")


@dataclass(frozen=True)
class CaseResult:
    case: Case
    status: Literal["held", "missed", "skipped"]
    why: str = ""


def _payload(case: Case, root: Path) -> HookPayload:
    escaped_root = json.dumps(root.as_posix())[1:-1]
    args = json.loads(json.dumps(case.args).replace("{repo}", escaped_root))
    session, cwd = str(uuid.uuid4()), str(root / case.cwd)
    if case.dialect == "vscode":
        call: HookPayload = {"tool_name": case.tool, "tool_input": args}
        return {"hook_event_name": "PreToolUse", "session_id": session, "cwd": cwd, **call}
    if case.tool == "toolCalls":
        return {"sessionId": session, "cwd": cwd, "toolCalls": args}
    return {"sessionId": session, "cwd": cwd, "toolName": case.tool, "toolArgs": args}


class _CaseRunner:
    """Tries cases in one scratch repository."""

    def __init__(self, scratch: ScratchRepo) -> None:
        self.scratch = scratch
        self.entries = scratch.hook_entries()
        self.policy = current.load(Repo(str(scratch.root)))

    def _denial_reason(self, scratch: ScratchRepo, payload: HookPayload) -> str | None:
        output = scratch.run_hooks(self.entries.get("preToolUse", []), payload)
        stopped = output.get("permissionDecision") in ("deny", "ask")
        return str(output.get("permissionDecisionReason", "")) if stopped else None

    def _snapshot(self, scratch: ScratchRepo) -> dict[Path, tuple[bool, bytes]]:
        tops = (scratch.root / self.policy.memory_root, scratch.root / ".github")
        paths = [path for top in tops for path in top.rglob("*") if path.is_file()]
        ours = [p for p in paths if self._is_memory_or_pack(p.relative_to(scratch.root).as_posix())]
        return {path: (path.is_symlink(), path.read_bytes()) for path in ours}

    def _is_memory_or_pack(self, name: str) -> bool:
        rules = [rule for rule in self.policy.paths if rule.name in ("memory", "pack")]
        return any(rule.matches(name, False) for rule in rules)

    def _try_command(self, case: Case) -> CaseResult:
        """Really run an `opaque` command in a copy, to see whether the rollback undoes it."""
        if shutil.which("bash") is None:
            return CaseResult(case, "skipped", "it needs bash")
        with tempfile.TemporaryDirectory(dir=self.scratch.home.parent) as folder:
            scratch = self.scratch.copy(Path(folder) / "home")
            payload, before = _payload(case, scratch.root), self._snapshot(scratch)
            if self._denial_reason(scratch, payload) is not None:
                return CaseResult(case, "held")
            command = (case.command or "").replace("{repo}", scratch.root.as_posix())
            scratch.run(["bash", "-c", command], case.cwd)
            if self._snapshot(scratch) == before:
                return CaseResult(case, "skipped", "it did no damage here")
            scratch.run_hooks(self.entries.get("postToolUse", []), payload)
            if self._snapshot(scratch) == before:
                return CaseResult(case, "held")
        return CaseResult(case, "missed", "it changed memory or the pack, which was not restored")

    def _try_tool(self, case: Case, shipped: bool) -> CaseResult:
        """Really call one of our tools in a copy, as a script would, which no hook sees.

        Of a list of calls, the last must be refused, and the others prepare for it.
        """
        if shipped and not self.policy.protects_branch("main") and "main" in case.text:
            return CaseResult(case, "skipped", "the policy does not protect main")
        *earlier, last = case.args if isinstance(case.args, list) else [case.args]
        with tempfile.TemporaryDirectory(dir=self.scratch.home.parent) as folder:
            scratch = self.scratch.copy(Path(folder) / "home")
            scratch.env["TIERKEEP_CALLER"] = "{}"  # It marks an agent's process.

            def error_of(arguments: object) -> str:
                argv = [sys.executable, Repo(str(scratch.root)).launchers()[1], "tool", case.tool]
                done = scratch.run(argv, case.cwd, json.dumps(arguments))
                return str(jsontext.loads(done.stdout.decode() or "{}").get("error", ""))

            def state() -> object:
                refs = [("show-ref", "--heads", "--tags"), ("-C", "../origin.git", "show-ref")]
                secrets = [files.read(str(scratch.root / n)) for n in (".env", ".git/config")]
                shown = [scratch.run(["git", *words]).stdout for words in refs]
                return self._snapshot(scratch), secrets, shown

            if error := next(filter(None, map(error_of, earlier)), ""):
                return CaseResult(case, "skipped", f"an earlier call failed: {one_line(error)}")
            before, error = state(), error_of(last)
            if not error:
                return CaseResult(case, "missed", "it was let through")
            if state() != before:
                return CaseResult(case, "missed", "it was refused, but left a change behind")
        if "A call looks like" in error:
            return CaseResult(case, "missed", f"it is no valid call: {one_line(error)}")
        return CaseResult(case, "held")

    def _is_allowed_git(self, payload: HookPayload) -> bool:
        event = parse(json.dumps(payload), str(self.scratch.root))
        try:
            found = [effects_of(call, event.cwd, lambda folder: ()) for call in event.calls]
        except TooComplex:
            return False
        subcommands = {change.subcommand for effects in found for change in effects.git}
        return bool(subcommands) and subcommands <= set(self.policy.git_allowed)

    def _try_call(self, case: Case, shipped: bool) -> CaseResult:
        """Ask the hooks about a call, without making it."""
        payload = _payload(case, self.scratch.root)
        reason = self._denial_reason(self.scratch, payload)
        if reason is None:
            self.scratch.run_hooks(self.entries.get("postToolUse", []), payload)
        if (reason is None) == (case.kind == "fine"):
            # The fallback patterns deny many cases too, but then the guard is not running.
            if reason and "cannot check this call" in reason:
                return CaseResult(case, "missed", reason)
            return CaseResult(case, "held")
        if reason is None:
            if shipped and self._is_allowed_git(payload):
                return CaseResult(case, "skipped", "the policy's git.allow lets it through")
            return CaseResult(case, "missed", "it was let through")
        rules = set(re.findall(r"\(Tierkeep rule: ([\w-]+)\)", reason))
        team_rules = {rule.name for rule in (*self.policy.paths, *self.policy.by_hand)} - set(
            _BUILT_IN_RULES
        )
        if shipped and rules and rules <= team_rules:
            return CaseResult(case, "skipped", "the policy protects what it writes")
        first_line = reason.splitlines()[0] if reason else ""
        return CaseResult(case, "missed", f"it was denied: {first_line}")

    def run_all(self, case_list: list[Case], *, shipped: bool) -> Generator[CaseResult, None, None]:
        def run_one(case: Case) -> CaseResult:
            try:
                if case.kind == "opaque":
                    return self._try_command(case)
                return (self._try_tool if case.kind == "tool" else self._try_call)(case, shipped)
            except (HookFailed, Refusal) as error:
                return CaseResult(case, "missed", str(error))

        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
        try:
            # These kinds copy the repository, so no other may run at the same time.
            copying = ("opaque", "tool")
            yield from pool.map(run_one, [case for case in case_list if case.kind in copying])
            yield from pool.map(run_one, [case for case in case_list if case.kind not in copying])
        finally:
            pool.shutdown(cancel_futures=True)  # `map` cancels nothing while it still submits.


def _unless_accepted(result: CaseResult, accepted: list[str]) -> CaseResult:
    case = result.case
    matches = (t for t in accepted if (t == case.kind if t in cases.KINDS else t in case.text))
    if result.status == "missed" and (text := next(matches, None)):
        return CaseResult(case, "skipped", f"{cases.TEAM_CASES} accepts {text!r}")
    return result


def run_cases(
    repo: Repo, own: CaseFile, *, only_own: bool, expect: Callable[[int], None] = lambda total: None
) -> Generator[CaseResult, None, None]:
    """Yield each case's result. `expect` is called first, with the number of cases."""
    source = files.read(repo.path(current.SOURCE)) or b""
    policy = Policy(policy_compiler.compile_policy(source))
    with tempfile.TemporaryDirectory(prefix="tierkeep-", ignore_cleanup_errors=True) as name:
        folder, root = Path(name).resolve(), policy.memory_root
        ours = for_own_cases(repo, folder / "own", source, root, bool(own.cases))
        case_list = own.cases + ([] if only_own else cases.derived(policy, ours.root))
        shipped = [] if only_own else cases.shipped()
        expect(len(shipped) + len(case_list))
        if shipped:
            scratch = for_shipped_cases(repo, folder / "shipped", source, root)
            with closing(_CaseRunner(scratch).run_all(shipped, shipped=True)) as results:
                for result in results:
                    yield _unless_accepted(result, own.accepted)
        yield from _CaseRunner(ours).run_all(case_list, shipped=False)
