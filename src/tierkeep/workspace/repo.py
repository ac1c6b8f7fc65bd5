"""Where a repository, its pack and its local state are."""

from __future__ import annotations

import os
import sys

from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal

PACK = ".github/tierkeep"
MANIFEST = f"{PACK}/installed.json"
ENGINE = f"{PACK}/engine.zip"
LAUNCHER = f"{PACK}/run.py"
# In local state, while a change to either of those is held. Their copies there are run instead.
ENGINE_HELD = "baseline/engine-held"
# This exists while the commit that is checked out has an older engine than the one in use.
ENGINE_KEPT = "engine-kept"
SCHEDULE = "cron.json"
PIPELINES = f"{PACK}/pipelines"


def _pointer(path: str, prefix: str = "") -> str | None:
    """Follow one of git's one-line files that name another place."""
    try:
        with open(path, "rb") as file:
            line = os.fsdecode(file.readline(4096)).strip()
    except OSError:
        return None
    if not line.startswith(prefix):
        return None
    return os.path.realpath(os.path.join(os.path.dirname(path), line[len(prefix) :].strip()))


def git_dir_of(root: str) -> str | None:
    dot_git = os.path.join(root, ".git")
    return dot_git if os.path.isdir(dot_git) else _pointer(dot_git, "gitdir:")


def common_dir_of(git_dir: str) -> str:
    """The git directory that all worktrees of one repository share."""
    return _pointer(os.path.join(git_dir, "commondir")) or os.path.realpath(git_dir)


def makes_a_commit(action: str) -> bool:
    """`action` is how HEAD's log names a step, such as `commit (amend)` or `rebase (pick)`."""
    first_words = ("commit", "revert", "cherry-pick", "am")
    rebase_steps = ("(pick)", "(squash)", "(fixup)", "(reword)", "(edit)", "(continue)")
    return action.partition(" ")[0] in first_words or action.endswith(rebase_steps)


def find_root(folder: str) -> str | None:
    """The top of the work tree that holds a folder."""
    folder = os.path.realpath(folder)
    while not (
        os.path.exists(os.path.join(folder, ".git")) or os.path.isdir(os.path.join(folder, PACK))
    ):
        folder, name = os.path.split(folder)
        if not name:
            return None
    return folder


def relative_to(path: str, folder: str, *, fold: bool = False) -> str | None:
    """A path relative to a folder, with forward slashes: '' for the folder, None outside it."""
    folder = folder.rstrip(os.sep)
    head, rest = path[: len(folder)], path[len(folder) :]
    same = head.lower() == folder.lower() if fold else head == folder
    if not same or rest[:1] not in ("", os.sep):
        return None
    return rest[1:].replace(os.sep, "/")


class Repo:
    """One work tree. `launcher` is the run.py that started this process, if one did."""

    __slots__ = (
        "_shared_state",
        "git_dir",
        "has_shell_form",
        "launcher",
        "root",
        "state",
        "uses_powershell",
    )

    def __init__(self, root: str, launcher: str | None = None) -> None:
        self.root = os.path.realpath(root)
        self.launcher = launcher
        self.has_shell_form = True  # Whether an agent can call our tools from its shell.
        self.uses_powershell = os.name == "nt"  # The shell that `command` writes for.
        self.git_dir = git_dir_of(self.root)
        self.state = (
            os.path.join(self.git_dir, "tierkeep") if self.git_dir else self.path(f"{PACK}/.local")
        )
        self._shared_state = "" if self.git_dir else self.state

    def path(self, relative: str) -> str:
        return os.path.join(self.root, *relative.split("/"))

    def state_path(self, *parts: str) -> str:
        return os.path.join(self.state, *parts)

    def shared_state_path(self, *parts: str) -> str:
        """Local state that all of a clone's work trees use."""
        if not self._shared_state:
            self._shared_state = os.path.join(common_dir_of(self.git_dir or ""), "tierkeep")
        return os.path.join(self._shared_state, *parts)

    def local_path(self, name: str) -> str:
        """A path in the folder of the clone's local memory, with its journal and queue of notes."""
        return self.shared_state_path("local", *name.split("/"))

    @property
    def worktree(self) -> str:
        """Git's name for a linked work tree, or '' for the main one."""
        folder, name = os.path.split(self.git_dir or "")
        return name if os.path.basename(folder) == "worktrees" and name != ".git" else ""

    def relative(self, path: str) -> str | None:
        return relative_to(os.path.realpath(path), self.root, fold=os.name == "nt")

    def ignores_case(self) -> bool:
        name = ".git" if self.git_dir else ".github"
        try:
            return os.path.samefile(self.path(name), self.path(name.upper()))
        except OSError:
            return False

    def head(self) -> str:
        """What HEAD names, without asking git."""
        try:
            with open(os.path.join(self.git_dir or self.state, "HEAD"), "rb") as file:
                return os.fsdecode(file.read()).strip()
        except OSError:
            return ""

    def branch(self) -> str:
        """The branch that is checked out or being rebased, without asking git. Else ''."""
        rebases = (f"{self.git_dir}/rebase-{kind}/head-name" for kind in ("merge", "apply"))
        names = [
            self.head().removeprefix("ref: "),
            *[os.fsdecode(files.read(p) or b"") for p in rebases],
        ]
        name = next((name.strip()[11:] for name in names if name.startswith("refs/heads/")), "")
        return "" if name == ".invalid" else name  # That is all that HEAD holds with reftable.

    def launchers(self) -> list[str]:
        return [self.path(LAUNCHER), self.state_path("run.py")]

    def engine_argv(self, *words: str) -> list[str]:
        """Starts this very engine. Without -I, the repository's modules could pose as libraries."""
        start = [self.launcher] if self.launcher else ["-m", "tierkeep"]
        return [sys.executable, "-I", *start, *words]

    def command(self, *words: str) -> str:
        """A shell form of `tierkeep WORDS` that needs no install and runs from any folder."""
        committed, local = self.launchers()
        flags = [self.state_path(name) for name in (ENGINE_HELD, ENGINE_KEPT)]
        is_usable = os.path.isfile(committed) and not any(map(os.path.exists, flags))
        launcher = committed if is_usable or not os.path.isfile(local) else local
        argv = [
            quote(w, powershell=self.uses_powershell) for w in (_python_name(), launcher, *words)
        ]
        if not self.uses_powershell:
            return " ".join(argv)
        if argv[0].startswith("'"):
            argv.insert(0, "&")
        if words[:1] == ("tool",) and words[-1].startswith("{"):
            # PowerShell 5.1 strips the double quotes from an argument, and pipes only ASCII.
            argv = ["$OutputEncoding = [Text.Encoding]::UTF8;", argv[-1], "|", *argv[:-1]]
        return " ".join(argv)


def work_trees(repo: Repo) -> dict[str, str]:
    """The git directory of each work tree of the clone, with its root."""
    common = common_dir_of(repo.git_dir or repo.state)
    found = {common: os.path.dirname(common)}
    for name in files.list_dir(os.path.join(common, "worktrees")):
        folder = os.path.join(common, "worktrees", name)
        if dot_git := _pointer(os.path.join(folder, "gitdir")):
            found[folder] = os.path.dirname(dot_git)
    return found


def _python_name() -> str:
    """A name for the running Python. Another `python3` may be too old, or only a stub."""
    running, suffix = os.path.realpath(sys.executable), ".exe" if os.name == "nt" else ""
    folders = os.environ.get("PATH", "").split(os.pathsep)
    for name in ("python3", "python", os.path.basename(running).removesuffix(suffix)):
        places = (os.path.join(folder, name + suffix) for folder in folders)
        first = next(filter(os.path.lexists, places), None)
        if first and os.path.realpath(first) == running:
            return name
    return sys.executable


def quote(word: str, *, powershell: bool = os.name == "nt") -> str:
    """One word for the shell that Copilot uses on this system."""
    if word and all(c.isalnum() or c in "_-./:=" for c in word):
        return word
    if powershell:  # which takes typographic quotes as quotes too
        return "'" + "".join([c * 2 if c in "'‘’‚‛" else c for c in word]) + "'"
    return "'" + word.replace("'", "'\\''") + "'"


def locate(launcher: str | None) -> Repo:
    """The repository that a launcher belongs to, or else the one around the working folder."""
    start = os.getcwd()
    if launcher:
        folder = os.path.dirname(launcher)
        # A linked worktree's git directory lies in another work tree, and points back to its own.
        start = _pointer(os.path.join(os.path.dirname(folder), "gitdir")) or folder
        here = find_root(os.getcwd())
        if here and os.path.realpath(Repo(here).state) == os.path.realpath(folder):
            start = here
    root = find_root(start)
    if root is None:
        raise Refusal(f"{start} is not in a git repository. Run this inside one.")
    return Repo(root, launcher)


def locate_pack(launcher: str | None) -> Repo:
    """The same, where Tierkeep has been set up."""
    repo = locate(launcher)
    signs = (
        repo.path(PACK),
        *repo.launchers(),
        repo.state_path("baseline"),
        repo.state_path("git.lock"),
    )
    if not any(map(os.path.exists, signs)):
        raise Refusal(
            f"Tierkeep is not set up in {repo.root}. A person runs `tierkeep init` there."
        )
    return repo
