"""What every git operation is given: a work tree, the calling agent, and the policy's checks."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Iterable, Sequence
from typing import Any

from tierkeep.git.client import Env, GitClient, literal, under
from tierkeep.git.safety_net import SafetyNet
from tierkeep.git.step_paths import occupants
from tierkeep.guard.paths import PathGuard
from tierkeep.guard.rollback.trusted_writes import TrustedChanges
from tierkeep.guard.violation import Violation
from tierkeep.memory import per_clone
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import layout
from tierkeep.policy.model import Policy
from tierkeep.shell.model import Write
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.processes import Completed
from tierkeep.workspace.repo import Repo, common_dir_of, find_root
from tierkeep.workspace.text.sanitizer import error_output, list_names, one_line

GitResult = dict[str, object]
_SIGNS_OF_UNCOMMITTED_WORK = (
    "would be overwritten",
    "already exists, no checkout",
    "contains modified or untracked files",
)


def capped_list(key: str, names: Iterable[str], limit: int = 100) -> GitResult:
    """Return a result's field `key` with the first names, and `more_KEY` if some are left out."""
    names = list(names)
    more = {f"more_{key}": len(names) - limit} if len(names) > limit else {}
    return {key: [one_line(name) for name in names[:limit]], **more}


class GitContext(GitClient):
    """One agent's call in one worktree. `home` is the session's own, whose policy applies."""

    def __init__(self, repo: Repo, home: Repo, policy: Policy, agent: str, now: float) -> None:
        super().__init__(repo)
        self.home = home
        # A submodule, or another clone. It has no memory, and the project's checks are not for it.
        self.is_nested = common_dir_of(self.git_dir) != common_dir_of(home.git_dir or "")
        if self.is_nested:
            policy = copy.copy(policy)
            policy.commit_checks, policy.workflows = [], []
            policy.changes = policy.publishing = None
        self.policy = policy
        # A tool that the caller has just used may be named in advice, although it is not listed.
        self.has_more_tools = False
        self.agent = agent
        self.now = now
        self.notes: list[str] = []
        self.protection = PathGuard(home if self.is_nested else repo, policy, agent, os.environ)
        # If the memory folder is reached through a link, git knows it by its real path.
        self.memory_root = repo.relative(repo.path(policy.memory_root)) or policy.memory_root
        self.fold = self.protection.resolver.fold
        self.net = SafetyNet(self)

    def for_worktree(self, root: str) -> GitContext:
        context = GitContext(Repo(root), self.home, self.policy, self.agent, self.now)
        context.has_more_tools = self.has_more_tools
        return context

    def for_home(self) -> GitContext:
        return self.for_worktree(self.home.root)

    def memory(self) -> AgentMemory:
        """The agent's memory as this worktree has it, whose commit may be from before the pack."""
        policy = copy.copy(self.policy)
        policy.checkout_is_local = bool(layout.declared(self.repo))
        return AgentMemory(self.repo, policy, self.agent)

    def write_lock(self) -> TrustedChanges:
        """Hold the write lock, and tell the guard that changes made meanwhile are trusted."""
        return TrustedChanges(self.home if self.is_nested else self.repo, self.now)

    def format_call(self, tool: str, **arguments: object) -> str:
        """Format a tool call for a message, so that the agent can make it exactly as written."""
        key = "cwd" if tool == "dev_git" else "worktree"
        where = {} if self.repo.root == self.home.root else {key: self.repo.root}
        return f"{tool} {json.dumps(arguments | where, ensure_ascii=False)}"

    def offers(self, tool: str) -> bool:
        return self.has_more_tools or self.policy.lists_git_tool(tool)

    def format_action(self, tool: str, action: str, **arguments: Any) -> str:
        """Where the tool is not listed, this is the same job in git's own words, if it has any."""
        words = {
            "start": ["switch", "-c", arguments.get("name"), arguments.get("from")],
            "resolve": ["add", "--", *arguments.get("paths", ())],
            "save": ["stash", "push"],
            "revert": ["revert", arguments.get("ref")],
            "pull": ["pull", "--rebase", *arguments.get("ref", "").split("/", 1)],
        }.get(action)
        if action in ("continue", "abort"):
            words = [self.in_progress(), f"--{action}"]
        if words and (self.is_nested or not self.offers(tool)):
            return self.format_call("dev_git", args=[*filter(None, words)])
        return self.format_call(tool, action=action, **arguments)

    def resolve_call(self, conflicts: list[str]) -> str:
        return self.format_action("dev_files", "resolve", paths=conflicts[:20])

    def restore_call(self, paths: Sequence[str], source: str) -> str:
        return self.format_action("dev_files", "restore", paths=list(paths), **{"from": source})

    def is_memory(self, name: str) -> bool:
        if name.startswith(f"{self.memory_root}/"):
            name = self.policy.memory_root + name[len(self.memory_root) :]
        return not self.is_nested and self.policy.is_memory(name, self.fold)

    def tracked_per_clone(self, env: Env = None) -> list[str]:
        """Return the memory files that should stay in this clone, but that an index tracks."""
        names = literal(per_clone.ignored_files(self.repo, self.memory_root))
        return sorted(set(self.list_z("ls-files", "-z", "--", *names, env=env))) if names else []

    def violation_for(self, name: str) -> Violation | None:
        return self.protection.check_write(Write("remove", self.repo.path(name.rstrip("/"))))

    def is_protected(self, name: str) -> bool:
        """Whether the guard would stop the agent removing it. A lock file, say, is not."""
        return self.violation_for(name) is not None

    def is_protected_file(self, name: str) -> bool:
        """A submodule is none, although its folder has a .git."""
        path = self.repo.path(name)
        return (os.path.islink(path) or not os.path.isdir(path)) and self.is_protected(name)

    def new_branch_call(self) -> str:
        """Format the call that moves the work to a new branch with an unused name."""
        stem = f"{self.agent}-{(self.head() or 'work')[:7]}"
        names = [stem, *(f"{stem}-{number}" for number in range(2, 100))]
        name = next((name for name in names if not self.find_commit(f"refs/heads/{name}")), stem)
        return self.format_action("dev_branch", "start", name=name)

    def check_may_commit(self) -> None:
        if self.policy.commit_on_protected:
            return
        if (branch := self.branch()) and self.policy.protects_branch(branch):
            raise Refusal(
                f"Nothing was committed: the policy allows no commits on {one_line(branch)}. Start "
                "a branch, which takes your changes along, and call again: "
                + self.new_branch_call()
            )

    def continue_or_abort(self) -> str:
        return (
            f"Finish it with {self.format_action('dev_sync', 'continue')}, "
            f"or give it up with {self.format_action('dev_sync', 'abort')}"
        )

    def failure(self, headline: str, outcome: Completed) -> Refusal:
        """Report a failed git command, with advice if uncommitted work was the cause."""
        message = f"{headline}:\n{error_output(outcome)}"
        if any(sign in outcome.text for sign in _SIGNS_OF_UNCOMMITTED_WORK):
            message += (
                "\nIf git ignores one of those files, move it out of the way. Commit the others, "
                f"or stash them with {self.format_action('dev_stash', 'save')}"
            )
        return Refusal(message)

    def check_idle(self) -> None:
        """Refuse if a merge or similar operation is in progress, or any file is in conflict."""
        if operation := self.in_progress():
            advice = self.continue_or_abort()
            raise Refusal(f"Nothing was done: a {operation} is under way. {advice}")
        if conflicts := list(self.conflicts()):
            raise Refusal(
                f"Nothing was done: there are conflicts in {list_names(conflicts)}. Edit them, "
                f"then call {self.resolve_call(conflicts)}"
            )

    def select(self, given: Sequence[str], names: Iterable[str]) -> list[str]:
        """Return those of `names` that lie at or under the given paths."""
        names, selected = list(names), []
        for path in map(self.git_path, given):
            found = under(path, names)
            if not found and path != ".":
                self._check_known(path)
            selected += found
        return list(dict.fromkeys(selected))

    def git_paths(self, given: Sequence[str]) -> list[str]:
        """Return paths relative to the root. Refuse any that git would never see."""
        self.select(given, [])
        return [self.git_path(path) for path in given]

    def _check_known(self, path: str) -> None:
        """A path without a change is harmless, unless it is one that git would never see."""
        if self.tracks(path) or self.status(path):
            return
        if not os.path.lexists(self.repo.path(path)):
            raise Refusal(
                f"Nothing was done: there is no {one_line(path)}. "
                "Give files or folders from the repository's root, without globs."
            )
        if (root := find_root(os.path.dirname(self.repo.path(path)))) != self.repo.root:
            raise Refusal(
                f"Nothing was done: {one_line(path)} belongs to another repository, {root}. "
                "Call dev_git with that folder as `cwd`."
            )
        if self.ignored([path]):
            raise Refusal(f"Nothing was done: git ignores {one_line(path)}. Leave it out.")

    def check_no_protected_occupants(self, names: Sequence[str]) -> None:
        """Writing a file removes any other file that stands where one of its folders should be."""
        others = {other for name in names for other in occupants(self, name)}.difference(names)
        if protected := sorted(filter(self.is_protected, others)):
            raise Refusal(
                f"Nothing was done: that would remove {list_names(protected)}, which is protected. "
                "Ask the person to move it."
            )

    def without_protected(self, given: Sequence[str], names: Sequence[str], verb: str) -> list[str]:
        """A protected file is refused if it was named, and left out if only its folder was."""
        protected = dict.fromkeys(filter(self.is_protected, names))
        if asked := [path for path in map(self.git_path, given) if path in protected]:
            advice = (
                "Memory is never in git's way, and memory_save changes it."
                if self.is_memory(asked[0])
                else "Leave it out, or ask the person."
            )
            raise Refusal(
                f"Nothing was done: {list_names(asked[:1])} is protected, so it cannot be {verb}. "
                + advice
            )
        if protected:
            self.notes.append(f"Protected, and so left as they are: {list_names(protected)}.")
        return [name for name in names if name not in protected]

    def position(self) -> GitResult:
        branch = self.branch()
        return {"commit": self.head(), "branch": branch and one_line(branch)}
