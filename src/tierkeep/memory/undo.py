"""Taking a write back, as a write of its own."""

from __future__ import annotations

import os

from tierkeep.memory import file_names, history, records, revert, runs, tiers
from tierkeep.memory.caller import Caller
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileRemoval, FileWrite, Writer
from tierkeep.workspace.repo import Repo, relative_to

_TIER_FILES = {tier.file: tier for tier in tiers.TIERS.values()}


def _place(policy: Policy, path: str) -> list[str]:
    """The parts of a path below the memory root. There are none for a path outside it."""
    inside = path.startswith(f"{policy.memory_root}/")
    return path[len(policy.memory_root) + 1 :].split("/") if inside else []


def is_archive(policy: Policy, path: str) -> bool:
    place = _place(policy, path)
    return place[1:2] == ["archive"] and place[0] != file_names.SCOPES


def _current(repo: Repo, policy: Policy, path: str) -> bytes | None:
    real = os.path.realpath(repo.path(path))
    root = os.path.realpath(repo.path(policy.memory_root))
    if relative_to(real, root if _place(policy, path) else repo.root) is None:
        raise Refusal(f"{path} is now a link that leads elsewhere.")
    if os.path.exists(real) and not os.path.isfile(real):
        raise Refusal(f"{path} is no longer a file.")
    return files.read(real)


def _changes(repo: Repo, policy: Policy, write: history.JournalWrite) -> list[FileWrite]:
    """The archive stays as it is, since it is the lasting copy."""
    changes: list[FileWrite] = []
    for versions in write.versions(repo):
        if is_archive(policy, versions.path):
            continue
        current = _current(repo, policy, versions.path)
        if write.kind == history.CHECKOUT and not _place(policy, versions.path):
            new = versions.before
        else:
            new = revert.reverted(versions, current)
        if new != current:
            path = versions.path
            changes.append(
                FileRemoval(path, current) if new is None else FileWrite(path, current, new)
            )
    return changes


def _archived(
    repo: Repo, policy: Policy, write: history.JournalWrite, changes: list[FileWrite], now: float
) -> list[FileWrite]:
    leaving: dict[str, list[records.Archived]] = {}
    for change in changes:
        place = _place(policy, change.path)
        if place == [file_names.PROJECT]:
            agent = write.agent or agents.DEFAULT
        elif len(place) == 2 and place[1] in _TIER_FILES:
            agent = place[0]
        else:
            continue
        if gone := revert.displaced(change.path, change.before, change.after):
            leaving.setdefault(agent, []).extend(gone)
    return [
        records.append(AgentMemory(repo, policy, agent), Caller(agent), gone, now)
        for agent, gone in leaving.items()
    ]


def _warnings(policy: Policy, changes: list[FileWrite]) -> list[str]:
    """To evict here would take out what the person has just asked for, as that is oldest."""
    return [
        f"{change.path} is now over its limit of {policy.limits[tier.name]:,} bytes."
        for change in changes
        if (tier := _TIER_FILES.get(change.path.rpartition("/")[2]))
        and len(change.after) > policy.limits[tier.name]
    ]


def _derive_again(repo: Repo, policy: Policy, changes: list[FileWrite]) -> None:
    """last-session.md must not go on telling of a run that was taken back."""
    memory = AgentMemory(repo, policy, agents.DEFAULT)
    for change in changes:
        place = _place(policy, change.path)
        if place[-3:-2] == [file_names.RUNS]:
            folder = "/".join([policy.memory_root, *place[:-3]])
            derived = repo.path(f"{folder}/{file_names.LAST_SESSION}")
            if os.path.isfile(derived):
                files.remove(derived)
                runs.derive_last_session(memory, folder)


def facts(write: history.JournalWrite) -> dict[str, object]:
    """What the journal says of the undo of a write."""
    return {"undoes": write.id, "agent": write.agent, "by": "person"}


def undo(writer: Writer, policy: Policy, write: history.JournalWrite, now: float) -> list[str]:
    """All of it or nothing. Returns any warnings."""
    try:
        changes = _changes(writer.repo, policy, write)
    except Refusal as refusal:
        raise Refusal(f"Nothing was undone. {refusal}") from None
    made_on = next(
        (x.get("head") for x in journal.lines(writer.repo) if x.get("id") == write.id), None
    )
    if not changes and made_on not in (None, writer.repo.head()):
        branch = str(made_on).removeprefix("ref: refs/heads/")
        raise Refusal(f"Nothing was undone: write {write.id} was made on {branch}, not here.")
    archive = _archived(writer.repo, policy, write, changes, now)
    # Recorded even if it changes nothing, so that the next undo goes further back.
    writer.commit(history.UNDO, archive + changes, now, **facts(write))
    _derive_again(writer.repo, policy, changes)
    return _warnings(policy, changes) if changes else ["Nothing of that write was left."]
