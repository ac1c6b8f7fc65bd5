"""A work tree as one agent may change it, and the words in which it is told the outcome."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from tierkeep.git.client import Env, GitClient, literal, under
from tierkeep.git.safety_net import SafetyNet
from tierkeep.git.step_reach import occupants
from tierkeep.guard.paths import PathGuard
from tierkeep.memory import per_clone
from tierkeep.policy.model import Policy
from tierkeep.shell.model import Write
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.processes import Completed
from tierkeep.workspace.repo import Repo, find_root
from tierkeep.workspace.text.sanitizer import list_names, one_line

Result = dict[str, object]
_SIGNS_OF_UNCOMMITTED_WORK = (
    "would be overwritten",
    "already exists, no checkout",
    "contains modified or untracked files",
)


def listed(key: str, names: Iterable[str], most: int = 100) -> Result:
    """A list for a result, and how many more there are."""
    every = list(names)
    more = {f"more_{key}": len(every) - most} if len(every) > most else {}
    return {key: [one_line(name) for name in every[:most]], **more}


class GitContext(GitClient):
    """`home` is where the session runs, and its policy holds in every other worktree too."""

    def __init__(self, repo: Repo, home: Repo, policy: Policy, agent: str, now: float) -> None:
        super().__init__(repo)
        self.home = home
        self.policy = policy
        self.agent = agent
        self.now = now
        self.notes: list[str] = []
        self.protection = PathGuard(repo, policy, agent, os.environ)
        # Git knows memory by its real place, should a link lead to it.
        self.memory_root = repo.relative(repo.path(policy.memory_root)) or policy.memory_root
        self.fold = self.protection.resolver.fold
        self.net = SafetyNet(self)

    def at(self, root: str) -> GitContext:
        return GitContext(Repo(root), self.home, self.policy, self.agent, self.now)

    def format_call(self, tool: str, **arguments: object) -> str:
        """A call to offer, which works as it stands."""
        where = {} if self.repo.root == self.home.root else {"worktree": self.repo.root}
        return f"{tool} {json.dumps(arguments | where, ensure_ascii=False)}"

    def format_action(self, tool: str, action: str, **arguments: object) -> str:
        return self.format_call(tool, action=action, **arguments)

    def resolve_step(self, conflicts: list[str]) -> str:
        return self.format_action("dev_files", "resolve", paths=conflicts[:20])

    def restore_step(self, paths: Sequence[str], source: str) -> str:
        return self.format_action("dev_files", "restore", paths=list(paths), **{"from": source})

    def is_memory(self, name: str) -> bool:
        if name.startswith(f"{self.memory_root}/"):
            name = self.policy.memory_root + name[len(self.memory_root) :]
        return self.policy.is_memory(name, self.fold)

    def tracked_per_clone(self, env: Env = None) -> list[str]:
        """Memory that belongs to this clone alone, but that an index has."""
        names = literal(per_clone.ignored_files(self.repo, self.memory_root))
        return sorted(set(self.names("ls-files", "-z", "--", *names, env=env))) if names else []

    def is_protected(self, name: str) -> bool:
        """Whether the guard would stop the agent removing it. A lock file, say, is not."""
        removal = Write("remove", self.repo.path(name.rstrip("/")))
        return self.protection.check_write(removal) is not None

    def protects_branch(self, branch: str) -> bool:
        """Case is ignored, as it is by a remote on a Mac or on Windows."""
        patterns = (
            p.replace("[", "[[]").replace("?", "[?]") for p in self.policy.protected_branches
        )
        return any(fnmatchcase(branch.lower(), pattern.lower()) for pattern in patterns)

    def branch_step(self) -> str:
        """The call that moves the work to a branch which is free and not protected."""
        stem = f"{self.agent}-{(self.head() or 'work')[:7]}"
        names = (stem + f"-{number}" * (number > 1) for number in range(1, 100))
        name = next((name for name in names if not self.find(f"refs/heads/{name}")), stem)
        return self.format_action("dev_branch", "start", name=name)

    def check_may_commit(self) -> None:
        if self.policy.commit_on_protected:
            return
        if (branch := self.branch()) and self.protects_branch(branch):
            raise Refusal(
                f"Nothing was committed: the policy allows no commits on {one_line(branch)}. Start "
                f"a branch, which takes your changes along, and call again: {self.branch_step()}"
            )

    def ways_on(self) -> str:
        return (
            f"Finish it with {self.format_action('dev_sync', 'continue')}, "
            f"or give it up with {self.format_action('dev_sync', 'abort')}"
        )

    def advice_on_changes(self, outcome: Completed) -> str:
        """What to add where git has failed over uncommitted work."""
        if not any(sign in outcome.text for sign in _SIGNS_OF_UNCOMMITTED_WORK):
            return ""
        return (
            "\nIf git ignores one of those files, move it out of the way. Commit the others, or "
            f"set them aside with {self.format_action('dev_stash', 'save')}"
        )

    def check_at_rest(self) -> None:
        if operation := self.under_way():
            raise Refusal(f"Nothing was done: a {operation} is under way. {self.ways_on()}")
        if conflicts := list(self.conflicts()):
            raise Refusal(
                f"Nothing was done: there are conflicts in {list_names(conflicts)}. Edit them, "
                f"then call {self.resolve_step(conflicts)}"
            )

    def choose(self, given: Sequence[str], names: Iterable[str]) -> list[str]:
        """Those of `names` that lie at or under the given paths."""
        every, chosen = list(names), []
        for path in map(self.inside, given):
            chosen += (found := under(path, every))
            if not found and path != ".":
                self._check_known(path)
        return list(dict.fromkeys(chosen))

    def git_paths(self, given: Sequence[str]) -> list[str]:
        """Paths as git knows them. One that it would never see is refused."""
        self.choose(given, [])
        return [self.inside(path) for path in given]

    def _check_known(self, path: str) -> None:
        """A path without a change is harmless, unless it is one that git would never see."""
        if self.tracks(path) or self.changes(path):
            return
        if not os.path.lexists(self.repo.path(path)):
            raise Refusal(
                f"Nothing was done: there is no {one_line(path)}. "
                "Give files or folders from the repository's root, without globs."
            )
        if (holder := find_root(os.path.dirname(self.repo.path(path)))) != self.repo.root:
            raise Refusal(
                f"Nothing was done: {one_line(path)} belongs to another repository, {holder}. "
                "The git tools do not reach into submodules. Ask the person."
            )
        if self.ignored([path]):
            raise Refusal(f"Nothing was done: git ignores {one_line(path)}. Leave it out.")

    def check_nothing_protected_is_in_the_way(self, names: Sequence[str]) -> None:
        """Writing a file removes any other file that stands where one of its folders should be."""
        others = {other for name in names for other in occupants(self, name)}.difference(names)
        if protected := sorted(filter(self.is_protected, others)):
            raise Refusal(
                f"Nothing was done: that would remove {list_names(protected)}, which is protected. "
                "Ask the person to move it."
            )

    def unprotected(self, given: Sequence[str], names: Sequence[str], verb: str) -> list[str]:
        """A protected file is refused if it was named, and left out if only its folder was."""
        protected = dict.fromkeys(filter(self.is_protected, names))
        if asked := [path for path in map(self.inside, given) if path in protected]:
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

    def position(self) -> Result:
        branch = self.branch()
        return {"commit": self.head(), "branch": branch and one_line(branch)}
