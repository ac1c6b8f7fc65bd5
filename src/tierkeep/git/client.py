"""Runs git in one work tree, with every path passed so that it cannot be read as a pattern."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from tierkeep.workspace import files, processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import error_output, one_line

Env = Mapping[str, str] | None
LINK, SUBMODULE = "120000", "160000"

# A person's settings that would widen a step, or change the output that is read here.
_SETTINGS = (
    "color.ui=false",
    "log.showSignature=false",
    "diff.interHunkContext=0",
    "rebase.updateRefs=false",
    "rerere.autoUpdate=false",
    "submodule.recurse=false",
    "core.quotePath=false",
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


class StatusEntry(NamedTuple):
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
    def ignored(self) -> bool:
        return self.code == "!!"

    @property
    def staged(self) -> bool:
        return self.code[0] not in " ?!" and not self.conflicted

    @property
    def unstaged(self) -> bool:
        return self.code[1] not in " ?!" and not self.conflicted


class RawChange(NamedTuple):
    """A line of `git diff --raw`. A side that has no file has the mode 000000."""

    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str
    status: str
    name: str


@dataclass
class Index:
    # Each file's "MODE BLOB STAGE". A file in conflict has several.
    entries: dict[str, list[str]] = field(default_factory=dict)
    # Files whose changes git has been told not to look for.
    assumed_unchanged: set[str] = field(default_factory=set)
    skipped: set[str] = field(default_factory=set)
    # Files that were added with --intent-to-add. Only `git status` tells which they are.
    intended: set[str] = field(default_factory=set)

    def get(self, name: str) -> list[str]:
        return self.entries.get(name, [])

    def is_conflicted(self, name: str) -> bool:
        return any(not entry.endswith(" 0") for entry in self.get(name))

    def blob(self, name: str) -> str | None:
        return next((entry.split()[1] for entry in self.get(name) if entry.endswith(" 0")), None)

    def vouches_for(self, name: str) -> bool:
        """Whether git would have noticed a change to this file."""
        is_hidden = name in self.assumed_unchanged or name in self.skipped
        return self.blob(name) is not None and not is_hidden


def literal(paths: Iterable[str]) -> list[str]:
    """Pathspecs that match these paths alone. The variable that does so would reach git's hooks."""
    return [f":(literal,top){'' if path == '.' else path}" for path in paths]


def terminated(names: Iterable[str]) -> bytes:
    """Input for a command that was given `-z`."""
    return os.fsencode("".join(f"{name}\0" for name in names))


def under(path: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if path == "." or f"{name}/".startswith(f"{path}/")]


def copy_file(source: str, target: str) -> None:
    """Copy a file with its permissions, or a link as a link. It is then whole or not there."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    # Empty folders are not copied, but git does not know a nested repository without these two.
    for needed in ("refs", "objects") if target.endswith(os.path.join(".git", "HEAD")) else ():
        os.makedirs(os.path.join(os.path.dirname(target), needed), exist_ok=True)
    temporary = files.temporary_beside(os.path.join(os.path.dirname(target), "copy"))
    try:
        shutil.copy(source, temporary, follow_symlinks=False)
        files.rename(temporary, target)
    finally:
        files.remove(temporary)


class GitClient:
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
    ) -> processes.Completed:
        settings = [word for one in (*_SETTINGS, setting) if one for word in ("-c", one)]
        return processes.run(
            [self._program, *settings, *arguments],
            name=f"git {arguments[0]}",
            cwd=self.repo.root,
            stdin=stdin,
            extra_env={**_ENGLISH, **(env or {})},
            no_prompts=True,
            timeout=processes.UNATTENDED_SECONDS,
        )

    def run(self, *arguments: str, stdin: bytes = b"", env: Env = None) -> bytes:
        """Git's output. A failure is a Refusal that ends in git's own words."""
        outcome = self.attempt(*arguments, stdin=stdin, env=env)
        if outcome.returncode:
            raise Refusal(f"git {arguments[0]} failed:\n{error_output(outcome)}")
        return outcome.stdout

    def line(self, *arguments: str, stdin: bytes = b"", env: Env = None) -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin, env=env)).strip()

    def ask(self, *arguments: str) -> str:
        """The answer to a question that may have none."""
        outcome = self.attempt(*arguments)
        return "" if outcome.returncode else os.fsdecode(outcome.stdout).strip()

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

    def resolve(self, names: Iterable[str]) -> dict[str, str]:
        """The object for each of these refs or ids that exists."""
        wanted = list(names)
        if not wanted:
            return {}
        asked = os.fsencode("".join(f"{name}\n" for name in wanted))
        env = {"GIT_NO_LAZY_FETCH": "1"}  # a partial clone would ask its remote for what is missing
        rows = self.line("cat-file", "--batch-check=%(objectname)", stdin=asked, env=env).split(
            "\n"
        )
        return {name: row for name, row in zip(wanted, rows, strict=True) if row.isalnum()}

    def empty_tree(self) -> str:
        return self.line("hash-object", "-t", "tree", "--stdin")

    def check_name(self, name: str) -> str:
        """A name for a branch or tag, in which git can see no option, refspec or other ref."""
        odd = name.startswith(("-", "+", "refs/", "heads/")) or name in ("HEAD", "@")
        if odd or self.attempt("check-ref-format", f"refs/heads/{name}").returncode:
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

    def changes(self, *paths: str, ignored: bool = False) -> list[StatusEntry]:
        """With `ignored`, a folder that git ignores is listed as one name, and not searched."""
        options = ["--porcelain", "-z", "--untracked-files=all", "--no-renames"]
        if ignored:
            options.append("--ignored=matching")
        rows = self.names(
            "status", *options, "--", *literal(paths), env={"GIT_OPTIONAL_LOCKS": "0"}
        )
        return [StatusEntry(row[:2], row[3:].rstrip("/")) for row in rows]

    def index(self, env: Env = None) -> Index:
        found = Index()
        for row in self.names("ls-files", "--stage", "-v", "-z", env=env):
            tag, (entry, _, name) = row[0], row[2:].partition("\t")
            found.entries.setdefault(name, []).append(entry)
            if tag.islower():
                found.assumed_unchanged.add(name)
            if tag in "Ss":
                found.skipped.add(name)
        return found

    def raw_diff(
        self, *arguments: str, stdin: bytes = b"", command: str = "diff-tree"
    ) -> list[RawChange]:
        options = ["--raw", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=none"]
        if command == "diff-tree":
            options += ["-r", "--no-commit-id"]
        rows = os.fsdecode(self.run(command, *options, *arguments, "--", stdin=stdin)).split("\0")
        pairs = zip(rows[:-1:2], rows[1::2], strict=True)
        return [RawChange._make([*facts[1:].split(), name]) for facts, name in pairs]

    def staged(self) -> dict[str, str]:
        """The index's entries that differ from HEAD, conflicts aside, for `set_entries`."""
        changes = self.raw_diff("--cached", command="diff")
        return {c.name: f"{c.new_mode} {c.new_blob}" for c in changes if c.status != "U"}

    def set_entries(self, entries: Mapping[str, str], env: Env = None) -> None:
        """Give an index a "MODE BLOB" for each name. The mode 0 removes it."""
        if rows := terminated(f"{entry}\t{name}" for name, entry in entries.items()):
            self.run("update-index", "-z", "--index-info", stdin=rows, env=env)

    def restore_entries(self, old: Index, names: Collection[str]) -> None:
        """Make the index what it was for some names, with their conflicts and flags."""
        if not names:
            return
        self.untrack(names)
        added = [name for name in names if name not in old.intended]
        rows = terminated(f"{entry}\t{name}" for name in added for entry in old.get(name))
        self.run("update-index", "-z", "--index-info", stdin=rows)
        flags = {"--assume-unchanged": old.assumed_unchanged, "--skip-worktree": old.skipped}
        for flag, flagged in flags.items():
            if listed := terminated(flagged.intersection(names)):
                self.run("update-index", flag, "-z", "--stdin", stdin=listed)

    def intend_to_add(self, names: Iterable[str]) -> None:
        options = ("--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
        if listed := terminated(literal(names)):
            self.attempt("add", *options, stdin=listed)

    def hash_files(self, names: Iterable[str]) -> dict[str, str]:
        """The blob that each file would be staged as. Nothing is stored."""
        paths = {name: self.repo.path(name) for name in names if not self.is_behind_link(name)}
        present = [n for n, path in paths.items() if os.path.islink(path) or os.path.isfile(path)]
        if not present:
            return {}
        with self.index_of(None) as env:
            options = ("--add", "--info-only", "-z", "--stdin")
            self.run("update-index", *options, stdin=terminated(present), env=env)
            return {name: rows[0].split()[1] for name, rows in self.index(env).entries.items()}

    def ignored(self, names: Iterable[str]) -> set[str]:
        """Those that git ignores and does not track."""
        listed = terminated(f"./{name}" for name in names if not self.is_behind_link(name))
        output = (
            self.attempt("check-ignore", "--stdin", "-z", stdin=listed).stdout if listed else b""
        )
        return {name.removeprefix("./") for name in os.fsdecode(output).split("\0") if name}

    def filtered(self, names: Iterable[str]) -> set[str]:
        """Those that pass a filter on their way into git, which may drop parts. LFS drops none."""
        listed = terminated(names)
        output = self.run("check-attr", "--stdin", "-z", "filter", stdin=listed) if listed else b""
        fields = os.fsdecode(output).split("\0")
        pairs = zip(fields[::3], fields[2::3], strict=False)
        return {name for name, driver in pairs if driver not in ("unspecified", "unset", "lfs")}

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
        return None if outcome.returncode else outcome.stdout

    def stage(self, names: Iterable[str], env: Env = None) -> None:
        """Give an index these files as they are on disk.

        A file that has been taken out of git and ignored counts as deleted: it may hold a secret.
        """
        every = list(names)
        deleted = self.ignored(every).union(filter(self.is_behind_link, every))
        self.untrack(deleted, env)
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        if listed := terminated(name for name in every if name not in deleted):
            self.run("update-index", *options, stdin=listed, env=env)

    def untrack(self, names: Iterable[str], env: Env = None) -> None:
        """Take files out of an index, and leave them on disk."""
        if listed := terminated(names):
            self.run("update-index", "--force-remove", "-z", "--stdin", stdin=listed, env=env)

    def stage_from(
        self, folder: str, names: Iterable[str], deleted: Iterable[str], env: Mapping[str, str]
    ) -> None:
        """Give an index files from a folder that is laid out like the work tree, if git will.

        A filter such as Git LFS's may fail, and the files are then only in that folder.
        """
        self.untrack(deleted, env)
        elsewhere = {**env, "GIT_DIR": self.git_dir, "GIT_WORK_TREE": folder}
        if listed := terminated(names):
            options = ("--add", "--replace", "-z", "--stdin")
            self.attempt("update-index", *options, stdin=listed, env=elsewhere)

    def is_behind_link(self, name: str) -> bool:
        """To git such a file is deleted, whatever the link leads to."""
        folder = os.path.dirname(self.repo.path(name))
        return os.path.realpath(folder) != folder

    def unstage(self, names: Iterable[str], commit: str | None = None) -> None:
        """Make the index agree with a commit, or with HEAD, about these files."""
        options = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
        if listed := terminated(literal(names)):  # with no path, git would reset all
            self.run("reset", *options, *([commit] if commit else []), stdin=listed)

    def check_out(self, names: Iterable[str], env: Env = None) -> None:
        """Write these files as an index has them."""
        if listed := terminated(names):
            self.run("checkout-index", "--force", "-z", "--stdin", stdin=listed, env=env)
            self.attempt("update-index", "-q", "--refresh")

    def remove(self, name: str) -> None:
        """Remove a file, and the folders that this leaves empty. A folder of that name stays."""
        path = self.repo.path(name)
        if self.is_behind_link(name) or not (os.path.islink(path) or os.path.isfile(path)):
            return
        os.unlink(path)
        while (path := os.path.dirname(path)) != self.repo.root and not os.listdir(path):
            os.rmdir(path)

    def place(self, source: str, name: str) -> None:
        """Copy a file into the work tree. At most a file or empty folders may be in its place."""
        path = self.repo.path(name)
        if os.path.isdir(path) and not os.path.islink(path):
            for folder, _, _ in os.walk(path, topdown=False):
                os.rmdir(folder)
        copy_file(source, path)

    def replace(self, names: Collection[str], source: str | None) -> None:
        """Make these files what they are in a commit, with nothing staged."""
        self.unstage(set(self.differing("--cached", "--ita-visible-in-index")).intersection(names))
        with self.index_of(source) as env:
            there = set(self.names("ls-files", "-z", env=env))
            for name in names:
                if name not in there:
                    self.remove(name)
            self.check_out([name for name in names if name in there], env)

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
