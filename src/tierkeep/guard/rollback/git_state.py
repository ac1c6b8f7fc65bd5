"""Where git stands: HEAD, the branches, the index and the stash.

While none of them is touched, reading the state costs a few `stat` calls and starts no process.
"""

from __future__ import annotations

import os
import time

from tierkeep.workspace import files
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import common_dir_of, relative_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.workspace.repo import Repo

_SECONDS = 3
# These may have rewritten files at a moment when they hold no lock, such as while a git hook runs.
_CHANGING_COMMANDS = b"am checkout cherry-pick commit merge pull rebase reset revert stash switch"


def run_git(repo: Repo, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """What git prints, or None if it fails."""
    from tierkeep.workspace import processes

    argv = processes.read_only_git(repo.root, *arguments)
    try:
        done = processes.run(argv, timeout=_SECONDS, stdin=stdin)
    except Refusal:
        return None
    return None if done.returncode else done.stdout


class GitState:
    """It is stored in the baseline. Without git, every field stays empty."""

    def __init__(self, stored: dict[str, Any]) -> None:
        self.head = ""
        self.branch = ""
        self.branches: dict[str, str] = {}
        # The branches that other work trees have checked out.
        self.elsewhere: list[str] = []
        self.stash = ""
        # Taking an older stash off the list leaves the newest as it was, and shortens this log.
        self.stash_log_size = 0
        self.head_log_size = 0
        # A digest of the index's entries. `git status` rewrites the file, but not the entries.
        self.index = ""
        # A git command was running, or git gave no answer.
        self.is_busy = False
        # The files under the git directory that change with the refs, and their signatures.
        self.ref_files: list[str] = []
        self.ref_signatures: list[list[int]] = []
        self.index_signature: list[int] = []
        vars(self).update(stored)

    def refreshed(self, repo: Repo, *, look_for_commands: bool = False) -> GitState:
        """The state now. Looking for running git commands takes time, so it is asked for."""
        state = GitState(vars(self))
        if repo.git_dir is not None:
            is_running = (look_for_commands or self.is_busy) and _is_running(repo)
            has_answered = state._read_refs(repo) and state._read_index(repo)
            state.is_busy = is_running or not has_answered
        return state

    def _read_refs(self, repo: Repo) -> bool:
        if self.ref_files and _signatures(repo, self.ref_files) == self.ref_signatures:
            return True
        common = common_dir_of(repo.git_dir or "")
        # Git moves a branch by a rename, which shows on its folder.
        folders = [folder[len(common) + 1 :] for folder, _, _ in os.walk(f"{common}/refs/heads")]
        ref_files = ["packed-refs", "reftable", "refs/stash", "logs/refs/stash", *folders]
        signatures = _signatures(repo, ref_files)
        fields = "--format=%(refname) %(objectname) %(HEAD)%(if)%(worktreepath)%(then)+%(end)"
        listing = run_git(repo, "for-each-ref", fields, "refs/heads", "refs/stash")
        if listing is None:
            return False
        rows = [row.removeprefix("refs/heads/").split() for row in os.fsdecode(listing).split("\n")]
        self.branches = {row[0]: row[1] for row in rows if row}
        self.stash = self.branches.pop("refs/stash", "")
        self.elsewhere = [row[0] for row in rows if row[2:] == ["+"]]
        self.branch = next((row[0] for row in rows if row[2:] == ["*+"]), "")
        self.head = self.branches.get(self.branch) or (
            (run_git(repo, "rev-parse", "-q", "--verify", "HEAD") or b"").decode().strip()
        )
        self.stash_log_size = _size(f"{common}/logs/refs/stash")
        self.head_log_size = _size(f"{repo.git_dir}/logs/HEAD")
        self.ref_files, self.ref_signatures = ref_files, signatures
        return True

    def _read_index(self, repo: Repo) -> bool:
        signature = files.signature(f"{repo.git_dir}/index")
        if signature != self.index_signature:
            if (entries := run_git(repo, "ls-files", "--stage", "-z")) is None:
                return False
            self.index, self.index_signature = digest(entries), signature
        return True


def _size(path: str) -> int:
    signature = files.signature(path)
    return signature[3] if signature else 0


def _signatures(repo: Repo, shared_files: list[str]) -> list[list[int]]:
    own = [f"{repo.git_dir}/{name}" for name in ("HEAD", "logs/HEAD", "reftable")]
    common = common_dir_of(repo.git_dir or "")
    return [files.signature(path) for path in own + [f"{common}/{n}" for n in shared_files]]


def _is_running(repo: Repo) -> bool:
    """Whether a git command is at work in this tree. A short one is given a second to finish."""
    locks = [f"{repo.git_dir}/{name}.lock" for name in ("index", "HEAD")]
    for _ in range(20):
        if not any(map(os.path.exists, locks)):
            return _has_git_process(repo)
        time.sleep(0.05)
    return True


def _has_git_process(repo: Repo) -> bool:
    """Only Linux tells. Git moves to the root of its work tree before it does anything."""
    from tierkeep.workspace import process_table

    for pid, folder in process_table.working_directories().items():
        if relative_to(folder, repo.root) == "":
            program, *words = process_table.command_line(pid)
            if os.path.basename(program) == b"git" and set(words) & set(_CHANGING_COMMANDS.split()):
                return True
    return False


def head_log_since(repo: Repo, old: GitState, new: GitState) -> list[tuple[str, str, str]]:
    """The steps that HEAD took between two states: from which commit, to which, and by what."""
    if not old.ref_files or new.head_log_size <= old.head_log_size:
        return []
    log = files.read(f"{repo.git_dir}/logs/HEAD") or b""
    steps = []
    for line in log[old.head_log_size : new.head_log_size].decode(errors="replace").split("\n"):
        commits, _, message = line.partition("\t")
        if len(words := commits.split()) > 2:
            steps.append((words[0], words[1], message.partition(": ")[0]))
    return steps


def was_used(repo: Repo, old: GitState, new: GitState) -> bool:
    """Whether git did anything between two states that could have changed a tracked file."""
    facts = ("head", "branch", "index", "stash", "stash_log_size")
    if old.is_busy or new.is_busy or any(getattr(old, f) != getattr(new, f) for f in facts):
        return True
    # HEAD may have gone away and come back, as with a pull and then a reset.
    return any(start != end for start, end, _ in head_log_since(repo, old, new))


def moves(old: GitState, new: GitState) -> list[str]:
    """How refs moved, in words. A branch that another work tree has checked out is left out."""
    if not old.ref_files or old.ref_signatures == new.ref_signatures:
        return []
    found = []
    for name in sorted({*old.branches, *new.branches} - {*old.elsewhere, *new.elsewhere}):
        was, now = old.branches.get(name, "")[:10], new.branches.get(name, "")[:10]
        if not now:
            found.append(f"branch {name} was deleted (it was at {was})")
        elif not was:
            found.append(f"branch {name} was created")
        elif was != now:
            found.append(f"branch {name} moved from {was} to {now}")
    if new.stash and new.stash != old.stash:
        found.append(f"the newest stash is now {new.stash[:10]}")
    was, now = (state.branch or state.head[:10] for state in (old, new))
    if was and was != now:
        found.append(f"HEAD moved from {was} to {now or 'a new branch'}")
    return found
