"""A spare copy of the memory files that git ignores, so that they outlast what git does to them.

Git writes over an ignored file when it checks out, merges or replays a commit that still tracks
it, and deletes it on the way back. So the spare follows a file only through saves and edits. A
version that came from git is merged with the spare, and never replaces it.
"""

from __future__ import annotations

import os

from tierkeep.memory import events, tiers
from tierkeep.workspace import files, processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite, Writer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.repo import Repo

FILES = (tiers.WORKING.file, events.FILE)
# Beside each spare, a file with this ending says what git's index had at that path when the two
# last agreed. It is missing while git does not track the path, which is the usual case.
_ORIGIN = ".origin"
# This stands there after a visit to a branch that does not keep the agent's memory per clone.
_ANOTHER_BRANCH = b"another branch"
_IN_PROGRESS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_SECONDS = 10


def ignored_files(repo: Repo, memory_root: str) -> list[str]:
    """The files that the work tree keeps per clone.

    This reads the ignore file and not the policy, since a merge may just have changed both.
    """
    lines = os.fsdecode(files.read(repo.path(f"{memory_root}/.gitignore")) or b"").splitlines()
    return [
        memory_root + line
        for line in lines
        if line.startswith("/") and line.count("/") == 2 and line.rpartition("/")[2] in FILES
    ]


def _git(repo: Repo, *arguments: str) -> bytes:
    env = {**os.environ, "GIT_NO_LAZY_FETCH": "1"}  # a partial clone would use the network
    done = processes.run(processes.read_only_git(repo.root, *arguments), timeout=_SECONDS, env=env)
    return b"" if done.returncode else done.stdout


def _last_tracked(repo: Repo, name: str) -> bytes | None:
    """The file as it was when git stopped tracking it."""
    options = ("-1", "--full-history", "--no-renames", "--diff-filter=D", "--format=%H")
    commit = _git(repo, "log", *options, "HEAD", "--", f":(literal){name}").decode().strip()
    return _git(repo, "cat-file", "blob", f"{commit}^:{name}") if commit else None


def combine(repo: Repo, name: str, own: bytes, from_git: bytes) -> bytes:
    """This clone's version, with what another branch has added.

    An old branch still has entries that this clone has since removed. Those stay out.
    """
    from tierkeep.memory import conflicts
    from tierkeep.memory.merge import tier_merge
    from tierkeep.workspace import text_files

    try:
        old = _last_tracked(repo, name)
    except Refusal:
        old = None  # a long history can take too long, and then no entry is left out
    try:
        if name.endswith(tiers.WORKING.file):
            removed = tier_merge.taken_out(tiers.WORKING, old, own, list)
            text = tier_merge.merge(tiers.WORKING, (None, own, from_git), removed, marking=False)
        else:
            ours, theirs, was = (conflicts.unmarked(d).splitlines() for d in (own, from_git, old))
            known = {*ours, *was}
            lines = ours + [line for line in theirs if line not in known]
            newline = text_files.newline_of(conflicts.unmarked(own))
            text = "".join(line + newline for line in lines)
        return text_files.repair_stray_bytes(text).encode()
    except ValueError:
        return own  # one of them is not text, and git still has the other


def _git_has(repo: Repo, name: str) -> bool:
    """Whether a file's content is an object in git, as all that git writes is."""
    blob = _git(repo, "hash-object", "--", name).decode().strip()
    size = _git(repo, "cat-file", "-s", blob).strip() if blob else b""
    return size not in (b"", b"0")  # a file that a person has emptied is no work of git's


def _write_origin(spare: str, origin: bytes) -> None:
    if not origin:
        files.remove(spare + _ORIGIN)
    elif files.read(spare + _ORIGIN) != origin:
        files.write(spare + _ORIGIN, origin, durable=False)


def _keep_file(memory: AgentMemory, writer: Writer, file: str, now: float) -> None:
    repo, spare = memory.repo, memory.repo.state_path("per-clone", memory.agent, file)
    path = memory.path(file)
    name = repo.relative(repo.path(path)) or path  # git knows it by its real place
    found, kept = memory.read_file(path), files.read(spare)
    if found is None and kept is None:
        return
    origin = _git(repo, "ls-files", "--stage", "--", f":(literal){name}")
    wanted = kept if found is None else found
    if found is not None and kept is not None and found != kept:
        is_from_git = _git_has(repo, name)
        in_progress = any(os.path.exists(f"{repo.git_dir}/{sign}") for sign in _IN_PROGRESS)
        if is_from_git and in_progress and b" 0\t" in origin:
            return  # git would neither continue nor abort over a change to a file that it merged
        if is_from_git or origin != (files.read(spare + _ORIGIN) or b""):
            wanted = combine(repo, name, kept, found)
    assert wanted is not None
    if wanted != found:
        writer.commit("carry", [FileWrite(path, found, wanted)], now, agent=memory.agent)
    if wanted != kept:
        files.write(spare, wanted, durable=False)
    _write_origin(spare, origin)


def sync_backups(memory: AgentMemory, now: float) -> None:
    """Bring the spares up to date, and restore whatever git has taken from the files."""
    repo = memory.repo
    # A policy outlasts a switch to a branch with no pack, and no memory belongs there.
    has_memory = os.path.exists(repo.path(memory.path(tiers.CORE.file)))
    try:
        if has_memory and memory.agent in memory.policy.per_clone:
            with Writer(repo, wait=2) as writer:
                for file in FILES:
                    _keep_file(memory, writer, file, now)
        else:
            spares = (repo.state_path("per-clone", memory.agent, file) for file in FILES)
            for spare in filter(os.path.exists, spares):
                _write_origin(spare, _ANOTHER_BRANCH)
    except (OSError, Refusal):
        pass  # the next call tries again
