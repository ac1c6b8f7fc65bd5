"""Running git through GitPython, so that no call prompts, hangs or takes a path for a pattern."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import git

from tierkeep.secrets.quoting import one_line, shown
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo

_SECONDS = 600
_UNATTENDED = {
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Outcome(NamedTuple):
    status: int
    output: bytes
    said: str


def literal(paths: Sequence[str]) -> list[str]:
    """Pathspecs that match these paths alone. The variable that does so would reach git's hooks."""
    return [f":(literal,top){'' if path == '.' else path}" for path in paths]


class Repository:
    """`with Repository(repo)` keeps other governed git calls out of the work tree meanwhile."""

    def __init__(self, repo: Repo) -> None:
        if repo.git_dir is None:
            raise Refusal(f"{repo.root} is not a git repository.")
        self.repo = repo
        self.git_dir = repo.git_dir
        self._git = git.Git(repo.root)
        self._lock = Lock(repo.local("git.lock"), wait=_SECONDS)

    def __enter__(self) -> Repository:
        self._lock.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.__exit__()

    def attempt(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> Outcome:
        # A session of its own has no terminal, so ssh, gpg and git's hooks cannot prompt on one.
        running = self._git.execute(
            [git.Git.GIT_PYTHON_GIT_EXECUTABLE or "git", *arguments],
            as_process=True,
            istream=subprocess.PIPE,
            env={**_UNATTENDED, **(env or {})},
            start_new_session=True,
        )
        process = running.proc
        assert process is not None
        try:
            output, errors = process.communicate(stdin, timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            if sys.platform == "win32":
                process.terminate()
            else:
                os.killpg(process.pid, signal.SIGTERM)
            raise Refusal(f"git {arguments[0]} was stopped after {_SECONDS} seconds.") from None
        said = (output + errors).decode(errors="replace").replace("\r\n", "\n").strip()
        return Outcome(process.returncode, output, said)

    def run(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        """Git's output. A failure is a Refusal that ends in git's own words."""
        outcome = self.attempt(*arguments, stdin=stdin, env=env)
        if outcome.status:
            words = shown(outcome.said[-6000:], 6000) or f"exit status {outcome.status}"
            raise Refusal(f"git {arguments[0]} failed:\n{words}")
        return outcome.output

    def line(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).strip()

    def names(self, *arguments: str, env: Mapping[str, str] | None = None) -> list[str]:
        """The output of a command that was given `-z`."""
        return [name for name in os.fsdecode(self.run(*arguments, env=env)).split("\0") if name]

    def branch(self) -> str | None:
        outcome = self.attempt("symbolic-ref", "--quiet", "--short", "HEAD")
        return os.fsdecode(outcome.output).strip() or None

    def head(self) -> str | None:
        return (
            self.attempt("rev-parse", "--quiet", "--verify", "HEAD").output.decode().strip() or None
        )

    def under_way(self) -> str | None:
        """The merge, rebase or the like that has stopped half-way, if one has."""
        found = (w for name, w in _UNDER_WAY.items() if os.path.exists(f"{self.git_dir}/{name}"))
        return next(found, None)

    def inside(self, given: str) -> str:
        """A path as git knows it. A link at its end stands for itself."""
        path = os.path.normpath(os.path.join(self.repo.root, given))
        folder, name = os.path.split(path)
        if self.repo.relative(path) == "" and not os.path.islink(path):
            return "."
        parent = self.repo.relative(folder)
        if parent is None or ".git" in f"{parent}/{name}".lower().split("/"):
            raise Refusal(
                f"'{one_line(given)}' is not in the work tree. Give paths from {self.repo.root}."
            )
        return f"{parent}/{name}".removeprefix("/")
