"""Keeps the policy and the engine in force when a step checks out an earlier version of them.

Both are cached under the git directory, with the signatures of their files. So it is enough to give
those caches the new signatures. The next change to the files is then adopted as usual.
"""

from __future__ import annotations

from tierkeep.git.client import GitClient
from tierkeep.policy import current, rule_files
from tierkeep.policy.model import Policy
from tierkeep.workspace import engine_copy, formats, jsontext
from tierkeep.workspace.repo import PACK


class PackInForce:
    """Make this before a step, and call `keep_if_older` after it, under the write lock."""

    def __init__(self, git: GitClient, policy: Policy, head: str, refs: dict[str, str]) -> None:
        self._git = git
        self._cache = jsontext.read_object(git.repo.state_path("policy.json"))
        self._signatures = self._read_signatures()
        self._commit = self._cache.get("kept_from") or head
        # The names of refs/heads/NAME and refs/remotes/REMOTE/NAME.
        names = {ref: ref.split("/", 2 + ref.startswith("refs/remotes/"))[-1] for ref in refs}
        branches = [ref for ref in refs if ref.startswith(("refs/heads/", "refs/remotes/"))]
        self._protected = {refs[ref] for ref in branches if policy.protects_branch(names[ref])}

    def _read_signatures(self) -> tuple[list[list[int]], list[list[int]]]:
        return current.read_signatures(self._git.repo), engine_copy.read_signatures(self._git.repo)

    def _version(self, commit: str) -> str:
        """The last commit that changed the pack."""
        return self._git.query("rev-list", "-1", commit, "--", PACK, rule_files.FOLDER)

    def keep_if_older(self) -> bool:
        """On a branch, only the protected branches say what is older.

        Otherwise one branch's unmerged policy would stay in force on the others.
        """
        git, now = self._git, self._read_signatures()
        if now == self._signatures or "compiled" not in self._cache or not now[0][0]:
            return False
        # In the middle of a merge, the files may be newer than HEAD's.
        if git.query("diff", "--cached", "--name-only", "--", PACK, rule_files.FOLDER):
            return False
        version, in_force = self._version("HEAD"), self._version(self._commit)
        newer = {*self._protected, *([] if git.branch() else [self._commit])}
        if self._precedes(in_force, version) or not any(
            self._precedes(version, self._version(commit)) for commit in filter(None, newer)
        ):
            return False
        cache = {**self._cache, "signatures": now[0], "kept_from": self._commit}
        formats.POLICY_CACHE.write(git.repo.state_path("policy.json"), cache, durable=False)
        engine_copy.keep(git.repo)
        return True

    def _precedes(self, first: str, second: str) -> bool:
        if first == second:
            return False
        return not self._git.try_run("merge-base", "--is-ancestor", first, second).returncode
