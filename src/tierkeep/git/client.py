"""Runs git in one work tree, with every path passed so that it cannot be read as a pattern."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from tierkeep.workspace import files, processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, common_dir_of
from tierkeep.workspace.text.sanitizer import error_output, one_line

Env = Mapping[str, str] | None
LINK, SUBMODULE = "120000", "160000"

# Up to so many lookups, searching an index's listing is faster than parsing it.
_MAX_SEARCHES = 20
# These override user settings that would widen a command or change the output parsed here.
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
_OPERATIONS = {
    "rebase-apply/applying": "am",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class StatusEntry(NamedTuple):
    """A file that differs from HEAD. `code` is its two letters in `git status --short`."""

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


class Index:
    """`listing` is the output of `ls-files --stage -v -z`. It is parsed only as far as needed."""

    def __init__(self, listing: str = "") -> None:
        self.listing = f"\0{listing}"
        # Files that were added with --intent-to-add. Only `git status` tells which they are.
        self.intended: set[str] = set()
        self._searches = 0

    def _rows(self) -> Iterator[tuple[str, str, str]]:
        for row in self.listing.split("\0")[1:-1]:
            entry, _, name = row[2:].partition("\t")
            yield row[0], entry, name

    def _flagged(self, tags: str) -> set[str]:
        if not any(f"\0{tag}" in self.listing for tag in tags):
            return set()
        return {name for tag, _, name in self._rows() if tag in tags}

    @cached_property
    def entries(self) -> dict[str, list[str]]:
        """Each file's "MODE BLOB STAGE". A file in conflict has several."""
        found: dict[str, list[str]] = {}
        for _, entry, name in self._rows():
            found.setdefault(name, []).append(entry)
        return found

    @cached_property
    def assumed_unchanged(self) -> set[str]:
        """Files whose changes git has been told not to look for."""
        return self._flagged("hsm")

    @cached_property
    def skipped(self) -> set[str]:
        return self._flagged("Ss")

    def get(self, name: str) -> list[str]:
        self._searches += 1
        if self._searches > _MAX_SEARCHES:
            return self.entries.get(name, [])
        rows = [part.rpartition("\0")[2][2:] for part in self.listing.split(f"\t{name}\0")[:-1]]
        return [row for row in rows if "\t" not in row]

    def is_conflicted(self, name: str) -> bool:
        return any(not entry.endswith(" 0") for entry in self.get(name))

    def blob(self, name: str) -> str | None:
        return next((entry.split()[1] for entry in self.get(name) if entry.endswith(" 0")), None)

    def detects_changes(self, name: str) -> bool:
        """Whether git tracks this file and has not been told to overlook changes to it."""
        is_hidden = name in self.assumed_unchanged or name in self.skipped
        return self.blob(name) is not None and not is_hidden


def literal(paths: Iterable[str]) -> list[str]:
    """Pathspecs that match only these paths. GIT_LITERAL_PATHSPECS would leak into git's hooks."""
    return [f":(literal,top){'' if path == '.' else path}" for path in paths]


def _nul_separated(names: Iterable[str]) -> bytes:
    """Input for a command that was given `-z`."""
    return os.fsencode("".join(f"{name}\0" for name in names))


def under(path: str, names: Iterable[str]) -> list[str]:
    """Return the names that are `path` itself or lie below it."""
    return [name for name in names if path == "." or f"{name}/".startswith(f"{path}/")]


def make_parent_folders(path: str) -> None:
    """Create a file's folder. For `.git/HEAD`, also create the folders that git requires.

    Empty folders are never copied, but git recognises no repository without `refs` and `objects`.
    """
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    if path.endswith(os.path.join(".git", "HEAD")):
        for name in ("refs", "objects"):
            os.makedirs(os.path.join(folder, name), exist_ok=True)


def copy_file(source: str, target: str) -> None:
    """Atomically copy a file with its permissions, or a link as a link."""
    make_parent_folders(target)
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
        self.program = os.path.abspath(program)

    def try_run(
        self, *arguments: str, stdin: bytes = b"", env: Env = None, setting: str | None = None
    ) -> processes.Completed:
        settings = [word for pair in (*_SETTINGS, setting) if pair for word in ("-c", pair)]
        return processes.run(
            [self.program, *settings, *arguments],
            name=f"git {arguments[0]}",
            cwd=self.repo.root,
            stdin=stdin,
            extra_env={**_ENGLISH, **(env or {})},
            no_prompts=True,
            timeout=processes.UNATTENDED_SECONDS,
        )

    def run(self, *arguments: str, stdin: bytes = b"", env: Env = None) -> bytes:
        """Return git's output. If git fails, raise a Refusal that quotes its error."""
        outcome = self.try_run(*arguments, stdin=stdin, env=env)
        if outcome.returncode:
            raise Refusal(f"git {arguments[0]} failed:\n{error_output(outcome)}")
        return outcome.stdout

    def run_on(self, names: Iterable[str], *arguments: str, env: Env = None) -> None:
        """Run a command that reads names from standard input, unless there are none."""
        if stdin := _nul_separated(names):
            self.run(*arguments, "-z", "--stdin", stdin=stdin, env=env)

    def output(self, *arguments: str, stdin: bytes = b"", env: Env = None) -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin, env=env)).strip()

    def query(self, *arguments: str) -> str:
        """Return git's output as text, or an empty string if git fails."""
        outcome = self.try_run(*arguments)
        return "" if outcome.returncode else os.fsdecode(outcome.stdout).strip()

    def list_z(self, *arguments: str, env: Env = None) -> list[str]:
        """Split the output of a command that was given `-z`."""
        return [name for name in os.fsdecode(self.run(*arguments, env=env)).split("\0") if name]

    def config(self, key: str) -> str:
        return self.query("config", "--get", key)

    def _loose_ref(self, name: str) -> str | None:
        """What HEAD or a branch points at, if its own file says so. That saves a process."""
        if name == "HEAD":
            name = self.repo.head().removeprefix("ref: ")
            if name.isalnum():
                return name
        if not name.startswith("refs/heads/") or ".." in name or not name.isprintable():
            return None
        path = f"{common_dir_of(self.git_dir)}/{name}"
        value = os.fsdecode(files.read(path) or b"").strip() if os.path.isfile(path) else ""
        return value if value.isalnum() else None

    def branch(self) -> str | None:
        if self._loose_ref("HEAD"):
            return self.repo.head().partition("ref: refs/heads/")[2] or None
        return self.query("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/") or None

    def find_commit(self, ref: str) -> str | None:
        if ref.startswith(("-", "^")):
            return None
        found = self.query("rev-parse", "--quiet", "--verify", f"{ref}^{{commit}}")
        return found if found.isalnum() else None

    def require_commit(self, ref: str) -> str:
        if found := self.find_commit(ref):
            return found
        raise Refusal(
            f"'{one_line(ref)}' names no commit. Give one branch, tag or commit id. "
            "`git fetch` brings a remote's newest, and `git branch -a` lists them."
        )

    def head(self) -> str | None:
        return self._loose_ref("HEAD") or self.find_commit("HEAD")

    def object_ids(self, names: Iterable[str]) -> dict[str, str]:
        """Map each of these refs or ids that exists to its object's id."""
        wanted = list(names)
        if all(map(self._loose_ref, wanted)):
            return {name: self._loose_ref(name) or "" for name in wanted}
        stdin = os.fsencode("".join(f"{name}\n" for name in wanted))
        env = {"GIT_NO_LAZY_FETCH": "1"}  # a partial clone would ask its remote for what is missing
        output = self.output("cat-file", "--batch-check=%(objectname)", stdin=stdin, env=env)
        rows = output.split("\n")
        return {name: row for name, row in zip(wanted, rows, strict=True) if row.isalnum()}

    def empty_tree(self) -> str:
        return self.output("hash-object", "-t", "tree", "--stdin")

    def check_ref_name(self, name: str) -> str:
        """Refuse a branch or tag name that git could read as an option, a refspec or a full ref."""
        is_ambiguous = name.startswith(("-", "+", "refs/", "heads/")) or name in ("HEAD", "@")
        if is_ambiguous or self.try_run("check-ref-format", f"refs/heads/{name}").returncode:
            raise Refusal(
                f"'{one_line(name)}' cannot name a branch or tag. Give one such as fix/login-test."
            )
        return name

    def reflog(self, ref: str, *options: str) -> list[tuple[str, str]]:
        """Return the commit and message of each entry in a ref's reflog, newest first."""
        rows = self.query("log", "--walk-reflogs", "--format=%H %gs", *options, ref, "--")
        return [row.partition(" ")[::2] for row in rows.split("\n") if row]

    def in_progress(self) -> str | None:
        """Name the merge, rebase or similar operation that has stopped half-way, if any."""
        return next((kind for name, kind in _OPERATIONS.items() if self.has_git_file(name)), None)

    def has_git_file(self, name: str) -> bool:
        return os.path.exists(f"{self.git_dir}/{name}")

    def status(self, *paths: str, ignored: bool = False) -> list[StatusEntry]:
        """With `ignored`, a folder that git ignores is listed as one name, and not searched."""
        options = ["--porcelain", "-z", "--untracked-files=all", "--no-renames"]
        if ignored:
            options.append("--ignored=matching")
        env = {"GIT_OPTIONAL_LOCKS": "0"}
        rows = self.list_z("status", *options, "--", *literal(paths), env=env)
        return [StatusEntry(row[:2], row[3:].rstrip("/")) for row in rows]

    def index(self, env: Env = None) -> Index:
        return Index(os.fsdecode(self.run("ls-files", "--stage", "-v", "-z", env=env)))

    def raw_diff(
        self, *arguments: str, stdin: bytes = b"", command: str = "diff-tree"
    ) -> list[RawChange]:
        options = ["--raw", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=none"]
        if command == "diff-tree":
            options += ["-r", "--no-commit-id"]
        rows = os.fsdecode(self.run(command, *options, *arguments, "--", stdin=stdin)).split("\0")
        pairs = zip(rows[:-1:2], rows[1::2], strict=True)
        return [RawChange._make([*info[1:].split(), name]) for info, name in pairs]

    def staged_entries(self) -> dict[str, str]:
        """Return the index's unconflicted entries that differ from HEAD, for `set_entries`."""
        changes = self.raw_diff("--cached", command="diff")
        return {c.name: f"{c.new_mode} {c.new_blob}" for c in changes if c.status != "U"}

    def set_entries(self, entries: Mapping[str, str], env: Env = None) -> None:
        """Give an index a "MODE BLOB" for each name. The mode 0 removes it."""
        if rows := _nul_separated(f"{entry}\t{name}" for name, entry in entries.items()):
            self.run("update-index", "-z", "--index-info", stdin=rows, env=env)

    def restore_entries(self, old: Index, names: Collection[str]) -> None:
        """Restore some names' index entries from `old`, with their conflicts and flags."""
        if not names:
            return
        self.untrack(names)
        added = [name for name in names if name not in old.intended]
        rows = _nul_separated(f"{entry}\t{name}" for name in added for entry in old.get(name))
        self.run("update-index", "-z", "--index-info", stdin=rows)
        flags = {"--assume-unchanged": old.assumed_unchanged, "--skip-worktree": old.skipped}
        for flag, flagged in flags.items():
            self.run_on(flagged.intersection(names), "update-index", flag)

    def intend_to_add(self, names: Iterable[str]) -> None:
        options = ("--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
        if stdin := _nul_separated(literal(names)):
            self.try_run("add", *options, stdin=stdin)

    def hash_files(self, names: Iterable[str]) -> dict[str, str]:
        """The blob that each file would be staged as. Nothing is stored."""
        if not (present := list(filter(self.is_file, names))):
            return {}
        with self.temp_index(None) as env:
            self.run_on(present, "update-index", "--add", "--info-only", env=env)
            return {name: rows[0].split()[1] for name, rows in self.index(env).entries.items()}

    def ignored(self, names: Iterable[str]) -> set[str]:
        """Return the names that git ignores and does not track."""
        stdin = _nul_separated(f"./{name}" for name in names if not self.is_behind_link(name))
        output = self.try_run("check-ignore", "--stdin", "-z", stdin=stdin).stdout if stdin else b""
        return {name.removeprefix("./") for name in os.fsdecode(output).split("\0") if name}

    def filtered(self, names: Iterable[str]) -> set[str]:
        """Return the names whose clean filter may drop content. The LFS filter drops none."""
        stdin = _nul_separated(names)
        output = self.run("check-attr", "--stdin", "-z", "filter", stdin=stdin) if stdin else b""
        fields = os.fsdecode(output).split("\0")
        pairs = zip(fields[::3], fields[2::3], strict=False)
        return {name for name, driver in pairs if driver not in ("unspecified", "unset", "lfs")}

    def tracks(self, path: str) -> bool:
        """Whether the index has a file at or under a path."""
        return bool(self.list_z("ls-files", "-z", "--", *literal([path])))

    def conflicts(self) -> dict[str, dict[int, str]]:
        """Each conflicted file's blobs: 1 is the common ancestor's, 2 ours and 3 theirs."""
        found: dict[str, dict[int, str]] = {}
        for row in self.list_z("ls-files", "--unmerged", "-z"):
            info, _, name = row.partition("\t")
            _, blob, stage = info.split()
            found.setdefault(name, {})[int(stage)] = blob
        return found

    def diff_names(self, *arguments: str, env: Env = None) -> list[str]:
        return self.list_z("diff", "--name-only", "--no-renames", "-z", *arguments, "--", env=env)

    def staged_names(self, env: Env, others: Iterable[str], base: str | None = None) -> list[str]:
        """Return the files in an index that differ from `base`, or HEAD, and from all `others`."""
        names = self.diff_names("--cached", *filter(None, [base]), env=env)
        for other in others:
            differing = set(self.diff_names("--cached", other, env=env))
            names = [name for name in names if name in differing]
        return names

    def changed_in(self, commit: str) -> list[str]:
        """Return the files that a commit changed from its first parent."""
        if parent := self.find_commit(f"{commit}^"):
            return self.diff_names(parent, commit)
        return self.files_in(commit)

    def files_in(self, commit: str) -> list[str]:
        return self.list_z("ls-tree", "-r", "--name-only", "-z", commit)

    def read_blob(self, name: str, blob: str | None) -> bytes | None:
        """Return a blob as a checkout would write it to `name`, with that file's line endings."""
        if blob is None:
            return None
        outcome = self.try_run("cat-file", "--filters", f"--path={name}", blob)
        return None if outcome.returncode else outcome.stdout

    def stage(self, names: Iterable[str], env: Env = None) -> None:
        """Stage these files as they are on disk.

        A file that has been untracked and ignored is staged as deleted, since it may hold a secret.
        """
        wanted = list(names)
        deleted = self.ignored(wanted).union(filter(self.is_behind_link, wanted))
        self.untrack(deleted, env)
        present = [name for name in wanted if name not in deleted]
        self.run_on(present, "update-index", "--add", "--remove", "--replace", env=env)

    def untrack(self, names: Iterable[str], env: Env = None) -> None:
        """Take files out of an index, and leave them on disk."""
        self.run_on(names, "update-index", "--force-remove", env=env)

    def stage_from(
        self, folder: str, names: Iterable[str], deleted: Iterable[str], env: Mapping[str, str]
    ) -> None:
        """Try to stage files from a folder that is laid out like the work tree.

        A filter such as Git LFS's may fail, and the files are then only in that folder.
        """
        self.untrack(deleted, env)
        elsewhere = {**env, "GIT_DIR": self.git_dir, "GIT_WORK_TREE": folder}
        if stdin := _nul_separated(names):
            options = ("--add", "--replace", "-z", "--stdin")
            self.try_run("update-index", *options, stdin=stdin, env=elsewhere)

    def is_behind_link(self, name: str) -> bool:
        """Whether a parent folder is a link. Git then treats the file as deleted."""
        folder = os.path.dirname(self.repo.path(name))
        return os.path.realpath(folder) != folder

    def is_file(self, name: str) -> bool:
        """Whether git sees a file or a link at this name."""
        path = self.repo.path(name)
        return (os.path.islink(path) or os.path.isfile(path)) and not self.is_behind_link(name)

    def signature(self, name: str) -> list[int]:
        """Return a value that changes whenever the file does, and is empty if there is no file."""
        return files.signature(self.repo.path(name)) if self.is_file(name) else []

    def unstage(self, names: Iterable[str], commit: str | None = None, env: Env = None) -> None:
        """Make the index agree with a commit, or with HEAD, about these files."""
        options = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
        if stdin := _nul_separated(literal(names)):  # with no path, git would reset all
            self.run("reset", *options, *([commit] if commit else []), stdin=stdin, env=env)

    def check_out(self, names: Iterable[str], env: Env = None) -> None:
        """Write these files from an index to the work tree."""
        if stdin := _nul_separated(names):
            self.run("checkout-index", "--force", "-z", "--stdin", stdin=stdin, env=env)
            self.try_run("update-index", "-q", "--refresh")

    def remove(self, name: str) -> None:
        """Remove a file, and the folders that this leaves empty. A folder of that name stays."""
        if not self.is_file(name):
            return
        path = self.repo.path(name)
        os.unlink(path)
        while (path := os.path.dirname(path)) != self.repo.root and not os.listdir(path):
            os.rmdir(path)

    def copy_in(self, source: str, name: str) -> None:
        """Copy a file into the work tree. At most a file or empty folders may be in its place."""
        path = self.repo.path(name)
        if os.path.isdir(path) and not os.path.islink(path):
            for folder, _, _ in os.walk(path, topdown=False):
                os.rmdir(folder)
        copy_file(source, path)

    def reset_files(self, names: Collection[str], source: str | None) -> None:
        """Give these files the content that they have in `source`, and leave nothing staged."""
        staged = self.diff_names("--cached", "--ita-visible-in-index")
        self.unstage(set(staged).intersection(names))
        with self.temp_index(source) as env:
            present = set(self.list_z("ls-files", "-z", env=env))
            for name in names:
                if name not in present:
                    self.remove(name)
            self.check_out([name for name in names if name in present], env)

    @contextmanager
    def temp_folder(self) -> Iterator[str]:
        import tempfile

        os.makedirs(self.repo.state, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.repo.state) as folder:
            yield folder

    @contextmanager
    def temp_index(self, commit: str | None) -> Iterator[Mapping[str, str]]:
        """Yield the environment for a temporary index that starts as `commit`, or empty."""
        with self.temp_folder() as folder:
            env = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
            self.run("read-tree", commit or "--empty", env=env)
            yield env

    def git_path(self, given: str) -> str:
        """Return a path relative to the root. A link at its end is not followed."""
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
