"""Resolving conflicted files: as they were edited, or by keeping a side."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tierkeep.git import file_operations, memory_stash
from tierkeep.git.client import terminated
from tierkeep.git.context import GitContext, Result, listed
from tierkeep.git.step_reach import Reach
from tierkeep.guard.rollback.trusted_writes import changing_the_tree
from tierkeep.memory.conflicts import MARKERS
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names, one_line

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
    with changing_the_tree(tree.repo, tree.now) as writer:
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
