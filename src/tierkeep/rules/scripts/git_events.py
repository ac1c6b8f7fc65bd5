"""Describes a commit or a push as a workflow's event, for the git tools and for raw git."""

from __future__ import annotations

import os

from tierkeep.workspace import clock, processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STATUS = {"A": "added", "D": "deleted"}
_LIST_FILES = ("--name-status", "--no-renames", "-z")
_MAX_COMMITS = 100


class GitEventReader:
    """Reads a work tree with git. Raises Refusal if git is missing or takes over `seconds`."""

    def __init__(self, root: str, seconds: float, env: dict[str, str] | None = None) -> None:
        self.root = root
        self.seconds = seconds
        self.env = {**os.environ, **(env or {})}

    def run(self, *arguments: str) -> str:
        """Git's output, or an empty string if the command fails."""
        argv = processes.read_only_git(self.root, "-c", "log.showSignature=false", *arguments)
        result = processes.run(argv, timeout=self.seconds, env=self.env)
        return "" if result.returncode else os.fsdecode(result.stdout).rstrip("\n")

    def resolve(self, ref: str) -> str:
        return self.run("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def branch(self) -> str:
        return self.run("symbolic-ref", "-q", "HEAD").removeprefix("refs/heads/")

    def files(self, verb: str, *arguments: str) -> list[dict[str, str]]:
        words = self.run(verb, *_LIST_FILES, *arguments).split("\0")
        pairs = dict(zip(words[1::2], words[::2], strict=False))
        return [{"path": p, "status": _STATUS.get(s.strip(), "modified")} for p, s in pairs.items()]

    def commits(self, *revisions: str) -> list[dict[str, Any]]:
        options = ("-z", f"-{_MAX_COMMITS}", "--format=%H%n%an <%ae>%n%B")
        rows = [
            row.split("\n", 2) for row in self.run("log", *options, *revisions, "--").split("\0")
        ]
        complete = [row for row in rows if len(row) == 3]
        return [
            {"sha": sha, "author": author, "message": message.strip()}
            for sha, author, message in complete
        ]

    def pending_commit(self, message: str, files: list[dict[str, str]]) -> dict[str, Any]:
        author = self.run("var", "GIT_AUTHOR_IDENT").rsplit(" ", 2)[0]
        about = {"sha": "", "message": message, "author": author}
        return {**about, "branch": self.branch(), "files": files}

    def last_commit(self) -> dict[str, Any]:
        files = self.files("log", "-1", "--format=", "-m", "--first-parent", "HEAD", "--")
        return {**self.commits("-1", "HEAD")[0], "branch": self.branch(), "files": files}

    def push(self, remote: str, source: str, ref: str) -> dict[str, Any]:
        """The remote's state is taken from the last fetch."""
        after = self.resolve(source) if source else ""
        before = self.resolve(ref.replace("refs/heads/", f"refs/remotes/{remote}/", 1))
        before = before if ref.startswith("refs/heads/") else ""
        new = [after, "--not", before or f"--remotes={remote}"]
        return {
            **{"ref": ref, "remote": remote, "before": before, "after": after},
            "commits": self.commits(*new) if after else [],
            "files": self.files("log", "--format=", *new, "--") if after else [],
        }


def event(kind: str, about: dict[str, Any], lifecycle: str, cwd: str, now: float) -> dict[str, Any]:
    return {kind: about, "lifecycle": lifecycle, "cwd": cwd, "timestamp": clock.stamp(now)}
