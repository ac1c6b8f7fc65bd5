"""Staging, unstaging and restoring files."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tierkeep.git import discards, file_operations, memory_stash, snapshots, step_reach
from tierkeep.git.client import terminated, under
from tierkeep.git.context import GitContext, Result, listed
from tierkeep.git.discards import DiscardRecord
from tierkeep.git.step_reach import Reach
from tierkeep.guard.rollback.trusted_writes import TrustedChanges
from tierkeep.memory.conflicts import MARKERS
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names, one_line


def _refuse_conflicted(tree: GitContext, names: Sequence[str]) -> None:
    conflicts = tree.conflicts()
    if found := [name for name in names if name in conflicts]:
        raise Refusal(
            f"Nothing was done: there are conflicts in {list_names(found)}. Edit them, or add "
            f"`keep`, and call {tree.resolve_step(found)}"
        )


def _for_index(tree: GitContext, paths: Sequence[str], names: list[str], verb: str) -> list[str]:
    names = tree.choose(paths, names)
    _refuse_conflicted(tree, names)
    # In a merge, unstaging drops the other side's change, and an abort drops what is staged.
    return tree.unprotected(paths, names, f"{verb} in a merge") if tree.under_way() else names


def stage(tree: GitContext, paths: Sequence[str]) -> Result:
    names = _for_index(tree, paths, [c.name for c in tree.changes() if c.code[1] != " "], "staged")
    tree.net.record(Reach(stage=names))
    tree.stage(names)
    return listed("staged", names)


def unstage(tree: GitContext, paths: Sequence[str]) -> Result:
    names = _for_index(tree, paths, tree.differing("--cached"), "unstaged")
    tree.net.record(Reach(stage=names))
    tree.unstage(names)
    return listed("unstaged", names)


def _untracked_by_name(tree: GitContext, paths: Sequence[str], untracked: list[str]) -> list[str]:
    """Those that are named themselves, or by a folder of which git tracks nothing."""
    found = []
    for path in map(tree.inside, paths):
        if path in untracked:
            found.append(path)
        elif path != "." and not tree.tracks(path):
            is_ignored_file = os.path.isfile(tree.repo.path(path))
            found += [path] if is_ignored_file else under(path, untracked)
    return found


def _under_any(tree: GitContext, paths: Sequence[str], names: list[str]) -> list[str]:
    return list(dict.fromkeys(n for path in map(tree.inside, paths) for n in under(path, names)))


def _differing_from(
    tree: GitContext, paths: Sequence[str], source: str, record: DiscardRecord | None
) -> list[str]:
    if not snapshots.is_snapshot(tree, source):
        return tree.choose(paths, tree.differing(source))
    # The rest of a snapshot is only what HEAD was at the time.
    recorded = [*record.named, *record.copies()] if record else []
    names = dict.fromkeys([*tree.files_of(source), *recorded])
    for name in record.given_up if record else ():
        names.pop(name, None)
    return _under_any(tree, paths, list(names))


def _changed(tree: GitContext, paths: Sequence[str]) -> list[str]:
    changes = tree.changes()
    tracked = [change.name for change in changes if not change.untracked]
    untracked = [change.name for change in changes if change.untracked]
    names = tree.choose(paths, tracked + _untracked_by_name(tree, paths, untracked))
    left = set(_under_any(tree, paths, untracked)).difference(names)
    left.difference_update(other for name in names for other in step_reach.occupants(tree, name))
    if ordinary := [name for name in sorted(left) if not tree.is_protected(name)]:
        tree.notes.append(f"Untracked, and discarded only if named: {list_names(ordinary)}.")
    return names


def refuse_reserved(tree: GitContext, names: Sequence[str], kinds: Sequence[str]) -> None:
    """For owned or governed data, the guard's own words say who may change it."""
    for name in names if tree.policy.governs_data else ():
        objection = tree.protection.check_name(name, exists=True)
        if objection and objection.rule in kinds:
            raise Refusal(f"Nothing was done: {objection.reason}")


def _write(
    tree: GitContext, names: list[str], source: str | None, record: DiscardRecord | None
) -> None:
    """A record's plain copies are exact, and include the files that its snapshot must not hold."""
    tree.replace(names, source)
    if record is None:
        return
    for name in set(record.copies()).intersection(names):
        for other in step_reach.occupants(tree, name):
            tree.remove(other)
        tree.place(record.path("files", name), name)


def restore(tree: GitContext, paths: Sequence[str], ref: str | None) -> Result:
    """Make files what they are in HEAD, or in `ref`."""
    source = tree.commit_of(ref) if ref else None
    record = discards.with_files(tree.repo, source) if source else None
    names = _differing_from(tree, paths, source, record) if source else _changed(tree, paths)
    refuse_reserved(tree, [p for p in map(tree.inside, paths) if p in names], ("owner", "data"))
    names = tree.unprotected(paths, names, "restored")
    if tree.under_way():
        _refuse_conflicted(tree, names)
    if names:
        tree.check_nothing_protected_is_in_the_way(names)
        with tree.net.changing(Reach(replace=names)):
            _write(tree, names, source or tree.head(), record)
    return listed("restored", names)


_STAGES = {"ours": 2, "theirs": 3}


def _markers(data: bytes | None) -> set[str]:
    lines = (data or b"").decode("latin-1").splitlines()
    return {line for line in lines if line.startswith(MARKERS)}


def _check_edited(tree: GitContext, name: str, blobs: dict[int, str]) -> None:
    path = tree.repo.path(name)
    left = _markers(files.read(path)) if os.path.isfile(path) else set()
    if left and left.difference(*(_markers(tree.content(name, b)) for b in blobs.values())):
        edit = "It is protected, so give" if tree.is_protected(name) else "Edit them out, or give"
        raise Refusal(
            f"Nothing was done: {one_line(name)} still has conflict markers. "
            f"{edit} `keep`: ours, theirs or both."
        )


def _both(tree: GitContext, name: str, blobs: dict[int, str]) -> bytes:
    if 2 in blobs and 3 in blobs and not os.path.islink(tree.repo.path(name)):
        with tree.scratch() as folder:
            versions = [os.path.join(folder, str(stage)) for stage in (2, 1, 3)]
            for path, stage in zip(versions, (2, 1, 3), strict=True):
                files.write_new(path, tree.content(name, blobs.get(stage)) or b"", durable=False)
            outcome = tree.attempt("merge-file", "--union", "--stdout", *versions)
        if not outcome.returncode:
            return outcome.stdout
    raise Refusal(
        f"Nothing was done: {one_line(name)} is not text on both sides. Keep ours or theirs."
    )


def _keep_side(
    tree: GitContext, names: list[str], conflicts: dict[str, dict[int, str]], stage: int
) -> None:
    for name in names:
        if stage not in conflicts[name]:
            tree.remove(name)
    if there := terminated(name for name in names if stage in conflicts[name]):
        tree.run("checkout-index", "--force", f"--stage={stage}", "-z", "--stdin", stdin=there)


def _check_governed(tree: GitContext, name: str, united: bytes) -> None:
    """Two valid sides, line by line, need not make a valid file."""
    if rule := tree.policy.ownership_rule("data", name, tree.fold):
        from tierkeep.features.data import governed_files as data
        from tierkeep.workspace.documents.document import DataDocument

        try:
            data.check(tree.repo, tree.policy, rule, name, DataDocument(name, united).value)
        except Refusal as refusal:
            raise Refusal(
                f"Nothing was done. Keep ours or theirs, finish with dev_sync continue, and only "
                f"then add the rest with {rule.tools[0]}. With both sides, {refusal}"
            ) from None


def resolve(tree: GitContext, paths: Sequence[str], keep: str | None) -> Result:
    result: Result = {}
    with TrustedChanges(tree.repo, tree.now) as writer:
        settled = memory_stash.resolve_conflicts(tree, writer)
    conflicts = tree.conflicts()
    names = tree.choose(paths, conflicts)
    if not names and not settled:
        others = f"These have: {list_names(conflicts)}." if conflicts else "No file has."
        raise Refusal(f"Nothing was done: these paths have no conflicts. {others}")
    try:
        file_operations.refuse_reserved(tree, names, ("owner",))
    except Refusal as refusal:
        raise Refusal(f"{refusal} The owner resolves its conflicts too.") from None
    if keep is None:
        for name in names:
            _check_edited(tree, name, conflicts[name])
    else:
        tree.check_nothing_protected_is_in_the_way(names)
    united = {name: _both(tree, name, conflicts[name]) for name in names if keep == "both"}
    for name, data in united.items():
        _check_governed(tree, name, data)
    with tree.net.changing(Reach(replace=names) if keep else Reach(stage=names)):
        for name, data in united.items():
            files.write(tree.repo.path(name), data)
        if keep in _STAGES:
            _keep_side(tree, names, conflicts, _STAGES[keep])
        tree.stage(names)
    left = [name for name in conflicts if name not in names]
    if not left and tree.under_way():
        result["next"] = tree.format_action("dev_sync", "continue")
    return {**listed("resolved", names), **listed("conflicts", left), **result}
