"""Runs git in one work tree, with every path passed so that it cannot be read as a pattern."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from tierkeep import unattended
from tierkeep.secrets.quoting import one_line
from tierkeep.unattended import Outcome
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

Env = Mapping[str, str] | None

# A person's settings that would widen a step, or change the output that is read here.
_SETTINGS = (
    *("color.ui=false", "log.showSignature=false", "diff.interHunkContext=0"),
    *("rebase.updateRefs=false", "submodule.recurse=false", "core.quotePath=false"),
)
# Some of git's messages are matched here, so they must not be translated.
_ENGLISH = {"LANGUAGE": "C", "LC_ALL": "C"}
_UNDER_WAY = {
    "rebase-apply/applying": "am",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Change(NamedTuple):
    """A file that is not as in HEAD. `code` is its two letters in `git status --short`."""

    code: str
    name: str

    @property
    def conflicted(self) -> bool:
        return "U" in self.code or self.code in ("AA", "DD")

    @property
    def untracked(self) -> bool:
        return self.code == "??"

    @property
    def staged(self) -> bool:
        return self.code[0] not in " ?" and not self.conflicted

    @property
    def unstaged(self) -> bool:
        return self.code[1] not in " ?" and not self.conflicted


def literal(paths: Iterable[str]) -> list[str]:
    """Pathspecs that match these paths alone. The variable that does so would reach git's hooks."""
    return [f":(literal,top){'' if path == '.' else path}" for path in paths]


def terminated(names: Iterable[str]) -> bytes:
    """Input for a command that was given `-z`."""
    return os.fsencode("".join(f"{name}\0" for name in names))


def under(path: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if path == "." or f"{name}/".startswith(f"{path}/")]


class Repository:
    def __init__(self, repo: Repo) -> None:
        if repo.git_dir is None:
            raise Refusal(f"{repo.root} is not a git repository.")
        program = shutil.which("git")
        if program is None:
            raise Refusal("Git is not on the PATH. Install it, and run this again.")
        self.repo = repo
        self.git_dir = repo.git_dir
        self._program = os.path.abspath(program)

    def attempt(
        self, *arguments: str, stdin: bytes = b"", env: Env = None, setting: str | None = None
    ) -> Outcome:
        settings = [word for one in (*_SETTINGS, setting) if one for word in ("-c", one)]
        return unattended.run(
            [self._program, *settings, *arguments],
            f"git {arguments[0]}",
            self.repo.root,
            stdin,
            env={**_ENGLISH, **(env or {})},
        )

    def run(self, *arguments: str, stdin: bytes = b"", env: Env = None) -> bytes:
        """Git's output. A failure is a Refusal that ends in git's own words."""
        outcome = self.attempt(*arguments, stdin=stdin, env=env)
        if outcome.status:
            raise Refusal(f"git {arguments[0]} failed:\n{outcome.words}")
        return outcome.output

    def line(self, *arguments: str, stdin: bytes = b"", env: Env = None) -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin, env=env)).strip()

    def ask(self, *arguments: str) -> str:
        """The answer to a question that may have none."""
        outcome = self.attempt(*arguments)
        return "" if outcome.status else os.fsdecode(outcome.output).strip()

    def names(self, *arguments: str, env: Env = None) -> list[str]:
        """The output of a command that was given `-z`."""
        return [name for name in os.fsdecode(self.run(*arguments, env=env)).split("\0") if name]

    def config(self, key: str) -> str:
        return self.ask("config", "--get", key)

    def branch(self) -> str | None:
        return self.ask("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/") or None

    def find(self, ref: str) -> str | None:
        """The commit that a ref names."""
        if ref.startswith(("-", "^")):
            return None
        found = self.ask("rev-parse", "--quiet", "--verify", f"{ref}^{{commit}}")
        return found if found.isalnum() else None

    def commit_of(self, ref: str) -> str:
        if found := self.find(ref):
            return found
        raise Refusal(
            f"'{one_line(ref)}' names no commit. Give one branch, tag or commit id. "
            "`git fetch` brings a remote's newest, and `git branch -a` lists them."
        )

    def head(self) -> str | None:
        return self.find("HEAD")

    def check_name(self, name: str) -> str:
        """A name for a branch or tag, in which git can see no option, refspec or other ref."""
        odd = name.startswith(("-", "+", "refs/", "heads/")) or name in ("HEAD", "@")
        if odd or self.attempt("check-ref-format", f"refs/heads/{name}").status:
            raise Refusal(
                f"'{one_line(name)}' cannot name a branch or tag. Give one such as fix/login-test."
            )
        return name

    def reflog(self, ref: str, *options: str) -> list[tuple[str, str]]:
        """Each commit that a ref has named, with the message for that, newest first."""
        rows = self.ask("log", "--walk-reflogs", "--format=%H %gs", *options, ref, "--")
        return [row.partition(" ")[::2] for row in rows.split("\n") if row]

    def under_way(self) -> str | None:
        """The merge, rebase or the like that has stopped half-way, if one has."""
        return next((word for name, word in _UNDER_WAY.items() if self.has_state(name)), None)

    def has_state(self, name: str) -> bool:
        return os.path.exists(f"{self.git_dir}/{name}")

    def changes(self, *paths: str) -> list[Change]:
        options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames")
        rows = self.names(
            "status", *options, "--", *literal(paths), env={"GIT_OPTIONAL_LOCKS": "0"}
        )
        return [Change(row[:2], row[3:].rstrip("/")) for row in rows]

    def tracks(self, path: str) -> bool:
        """Whether the index has a file at or under a path."""
        return bool(self.names("ls-files", "-z", "--", *literal([path])))

    def conflicts(self) -> dict[str, dict[int, str]]:
        """Each conflicted file's blobs: 1 is the common ancestor's, 2 ours and 3 theirs."""
        found: dict[str, dict[int, str]] = {}
        for row in self.names("ls-files", "--unmerged", "-z"):
            facts, _, name = row.partition("\t")
            _, blob, stage = facts.split()
            found.setdefault(name, {})[int(stage)] = blob
        return found

    def differing(self, *arguments: str, env: Env = None) -> list[str]:
        return self.names("diff", "--name-only", "--no-renames", "-z", *arguments, "--", env=env)

    def files_of(self, commit: str) -> list[str]:
        """What a commit changed from its first parent."""
        if parent := self.find(f"{commit}^"):
            return self.differing(parent, commit)
        return self.files_in(commit)

    def files_in(self, commit: str) -> list[str]:
        return self.names("ls-tree", "-r", "--name-only", "-z", commit)

    def content(self, name: str, blob: str | None) -> bytes | None:
        """A blob as a checkout would write it to a file, with that file's line ends."""
        if blob is None:
            return None
        outcome = self.attempt("cat-file", "--filters", f"--path={name}", blob)
        return None if outcome.status else outcome.output

    def stage(self, names: Iterable[str], env: Env = None) -> None:
        """Give an index these files as they are on disk."""
        every = list(names)
        if gone := terminated(name for name in every if self.is_behind_link(name)):
            self.run("update-index", "--force-remove", "-z", "--stdin", stdin=gone, env=env)
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        if listed := terminated(name for name in every if not self.is_behind_link(name)):
            self.run("update-index", *options, stdin=listed, env=env)

    def is_behind_link(self, name: str) -> bool:
        """To git such a file is deleted, whatever the link leads to."""
        folder = os.path.dirname(self.repo.path(name))
        return os.path.realpath(folder) != folder

    def unstage(self, names: Iterable[str]) -> None:
        options = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
        if listed := terminated(literal(names)):  # with no path, git would reset all
            self.run("reset", *options, stdin=listed)

    def check_out(self, names: Iterable[str], env: Env = None) -> None:
        """Write these files as an index has them."""
        if listed := terminated(names):
            self.run("checkout-index", "--force", "-u", "-z", "--stdin", stdin=listed, env=env)

    @contextmanager
    def scratch(self) -> Iterator[str]:
        os.makedirs(self.repo.state, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.repo.state) as folder:
            yield folder

    @contextmanager
    def index_of(self, commit: str | None) -> Iterator[Mapping[str, str]]:
        """The environment for an index of our own, which leaves no trace in the real one."""
        with self.scratch() as folder:
            env = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
            self.run("read-tree", commit or "--empty", env=env)
            yield env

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
