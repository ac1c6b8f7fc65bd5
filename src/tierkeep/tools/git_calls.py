"""Reads the arguments of a git tool's call, and finds what can be said against it beforehand.

The hook and the tool both ask. If the hook has put the call to a person, it issues a token, which
tells the tool so.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tierkeep.approvals import escalation, tokens
from tierkeep.git import worktrees
from tierkeep.git.client import GitClient
from tierkeep.git.command import objections, parser
from tierkeep.git.command.parser import GitCommand
from tierkeep.guard.git_denials import IN_THE_CLOUD
from tierkeep.guard.paths import PathGuard
from tierkeep.guard.violation import Violation
from tierkeep.hosts.constants import CLOUD_VARIABLE
from tierkeep.policy.model import Policy
from tierkeep.tools import registry, validation
from tierkeep.workspace import invoker, journal, jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line


def command_of(repo: Repo, arguments: Mapping[str, Any], start: str) -> GitCommand:
    """`start` is the caller's own folder. Raises Refusal."""
    folder = start if repo.relative(start) is not None else repo.root
    if given := arguments.get("worktree"):
        branches = {branch: root for root, branch in worktrees.list_all(GitClient(repo)).items()}
        folder = branches.get(given) or os.path.join(repo.root, given)
    if "cwd" in arguments:
        folder = os.path.join(folder if given else repo.root, arguments["cwd"])
    words = arguments.get("args", [])
    if any("\0" in word for word in [folder, *words]):
        raise Refusal("Nothing was done: an argument has a NUL character.")
    return parser.parse(words, folder, arguments.get("stdin", ""))


def find_objections(guard: PathGuard, tool: str, arguments: Any, start: str) -> list[Violation]:
    """There are none to a call that is malformed, which the tool refuses."""
    if any(validation.problems(registry.TOOLS[tool].schema, arguments)):
        return []
    cannot_push = Violation("deny", "raw-git", tool, f"Git has no credentials. {IN_THE_CLOUD}")
    cannot_push.final = True
    if tool == "dev_git":
        with suppress(Refusal):
            command = command_of(guard.repo, arguments, start)
            if command.verb == "push" and CLOUD_VARIABLE in guard.env:
                return [cannot_push]
            return objections.find(command, guard)
        return []
    if CLOUD_VARIABLE in guard.env:
        return [cannot_push]
    asks = arguments["action"] == "tag" and guard.policy.ask_before_tags and "name" in arguments
    if not (asks and GitClient(guard.repo).query("remote")):
        return []
    tag = f"the tag {one_line(arguments['name'], 100)}"
    return [
        Violation(
            "ask", "git", tag, f"Pushing {tag} may set off a release, so a person must agree."
        )
    ]


def identity(tool: str, arguments: object) -> object:
    """What a token or an approval is for."""
    return ["git", tool, arguments]


class Consent:
    """A person's agreement to one call. It covers all that is found while the call runs."""

    def __init__(
        self, repo: Repo, policy: Policy, agent: str, tool: str, arguments: object, now: float
    ) -> None:
        self._repo, self._policy, self._agent, self._now = repo, policy, agent, now
        self._tool, self._arguments = tool, arguments
        self._is_given = False

    def _is_by_person(self) -> bool:
        from tierkeep.approvals import human_check

        with suppress(Refusal):
            if invoker.is_person():
                human_check.require_human("agrees", repo=self._repo)
                return True
        return False

    def require(self, violations: list[Violation]) -> None:
        """Raise Refusal if a violation is final, or if no person has agreed to the call."""
        repo, agent, now = self._repo, self._agent, self._now
        what = identity(self._tool, self._arguments)
        is_final = any(violation.final for violation in violations)
        if violations and not is_final:
            self._is_given = self._is_given or tokens.redeem(repo, agent, what, now)
        if not violations or (self._is_given and not is_final):
            return
        if denied := [violation for violation in violations if violation.action == "deny"]:
            rules = {violation.rule: one_line(violation.subject) for violation in denied}
            journal.log_event(repo, "denial", now, agent=agent, call=self._tool, rules=rules)
            raise Refusal("\n".join(dict.fromkeys(violation.reason for violation in denied[:3])))
        if not self._is_by_person():
            try:
                escalation.require_approval(
                    repo,
                    self._policy,
                    agent,
                    what,
                    now,
                    summary=f"call {self._tool} for {violations[0].subject}",
                    fallback="",
                    detail=f"{self._tool} {jsontext.dumps(self._arguments)}",
                )
            except Refusal as refusal:
                refusal.args = (f"{violations[0].reason}\n{refusal}",)
                raise
        self._is_given = True
