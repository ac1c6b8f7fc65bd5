"""The actions of dev_files: staging, unstaging and restoring files, and resolving conflicts."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from tierkeep import features
from tierkeep.git import discard_records, memory_stash, snapshots, step_paths
from tierkeep.git.client import under
from tierkeep.git.context import GitContext, GitResult, capped_list
from tierkeep.git.discard_records import DiscardRecord
from tierkeep.git.step_paths import Reach
from tierkeep.memory.conflicts import MARKERS
from tierkeep.policy.model import PathRule, Policy
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import list_names, one_line

# A feature's check of a governed file's name and new content, which may raise Refusal.
FileValidator = Callable[[Repo, Policy, PathRule, str, bytes], None]
_STAGES = {"ours": 2, "theirs": 3}


def _refuse_conflicted(context: GitContext, names: Sequence[str]) -> None:
    conflicts = context.conflicts()
    if found := [name for name in names if name in conflicts]:
        raise Refusal(
            f"Nothing was done: there are conflicts in {list_names(found)}. Edit them, or add "
            f"`keep`, and call {context.resolve_call(found)}"
        )


def _select_for_index(
    context: GitContext, paths: Sequence[str], names: list[str], verb: str
) -> list[str]:
    names = context.select(paths, names)
    _refuse_conflicted(context, names)
    if not context.in_progress():
        return names
    # In a merge, unstaging drops the other side's change, and an abort drops what is staged.
    return context.without_protected(paths, names, f"{verb} in a merge")


def stage(context: GitContext, paths: Sequence[str]) -> GitResult:
    unstaged = [entry.name for entry in context.status() if entry.code[1] != " "]
    names = _select_for_index(context, paths, unstaged, "staged")
    context.net.record(Reach(stage=names))
    context.stage(names)
    return capped_list("staged", names)


def unstage(context: GitContext, paths: Sequence[str]) -> GitResult:
    names = _select_for_index(context, paths, context.diff_names("--cached"), "unstaged")
    context.net.record(Reach(stage=names))
    context.unstage(names)
    return capped_list("unstaged", names)


def _named_untracked(context: GitContext, paths: Sequence[str], untracked: list[str]) -> list[str]:
    """Return the untracked files that are named directly, or by a wholly untracked folder."""
    found = []
    for path in map(context.git_path, paths):
        if path in untracked:
            found.append(path)
        elif path != "." and not context.tracks(path):
            is_ignored_file = os.path.isfile(context.repo.path(path))
            found += [path] if is_ignored_file else under(path, untracked)
    return found


def _under_any(context: GitContext, paths: Sequence[str], names: list[str]) -> list[str]:
    found = (name for path in map(context.git_path, paths) for name in under(path, names))
    return list(dict.fromkeys(found))


def _select_differing(
    context: GitContext, paths: Sequence[str], source: str, record: DiscardRecord | None
) -> list[str]:
    if not snapshots.is_snapshot(context, source):
        return context.select(paths, context.diff_names(source))
    # The rest of a snapshot is only what HEAD was at the time.
    names = context.changed_in(source)
    if record:
        given_up = set(record.given_up)
        names = [name for name in names + record.named + record.copies() if name not in given_up]
    return _under_any(context, paths, names)


def _select_changed(context: GitContext, paths: Sequence[str]) -> list[str]:
    changes = context.status()
    tracked = [change.name for change in changes if not change.untracked]
    untracked = [change.name for change in changes if change.untracked]
    names = context.select(paths, tracked + _named_untracked(context, paths, untracked))
    left = set(_under_any(context, paths, untracked)).difference(names)
    left.difference_update(other for name in names for other in step_paths.occupants(context, name))
    if ordinary := [name for name in sorted(left) if not context.is_protected(name)]:
        context.notes.append(f"Untracked, and discarded only if named: {list_names(ordinary)}.")
    return names


def _refuse_reserved(context: GitContext, names: Sequence[str], kinds: Sequence[str]) -> None:
    """Refuse owned or governed files with the guard's message, which says who may change them."""
    for name in names if context.policy.governs_data else ():
        violation = context.protection.check_name(name, exists=True)
        if violation and violation.rule in kinds:
            raise Refusal(f"Nothing was done: {violation.reason}")


def _restore_copies(context: GitContext, names: list[str], record: DiscardRecord) -> None:
    """A record's plain copies are exact, and include the files that its snapshot must not hold."""
    for name in set(record.copies()).intersection(names):
        for other in step_paths.occupants(context, name):
            context.remove(other)
        context.copy_in(record.path("files", name), name)


def restore(context: GitContext, paths: Sequence[str], ref: str | None) -> GitResult:
    """Restore files from HEAD, or from `ref`."""
    source = context.require_commit(ref) if ref else None
    record = discard_records.for_snapshot(context.repo, source) if source else None
    if source:
        names = _select_differing(context, paths, source, record)
    else:
        names = _select_changed(context, paths)
    named = [path for path in map(context.git_path, paths) if path in names]
    _refuse_reserved(context, named, ("owner", "data"))
    # A note takes effect only once it is merged, so an agent may take one out of its branch.
    notes = list(filter(context.policy.is_note, names))
    others = [name for name in names if name not in notes]
    names = context.without_protected(paths, others, "restored") + notes
    if context.in_progress():
        _refuse_conflicted(context, names)
    if names:
        context.check_no_protected_occupants(names)
        with context.net.changing(Reach(replace=names)):
            context.reset_files(names, source or context.head())
            if record:
                _restore_copies(context, names, record)
    return capped_list("restored", names)


def _markers(data: bytes | None) -> set[str]:
    lines = (data or b"").decode("latin-1").splitlines()
    return {line for line in lines if line.startswith(MARKERS)}


def _check_edited(context: GitContext, name: str, blobs: dict[int, str]) -> None:
    path = context.repo.path(name)
    left = _markers(files.read(path)) if os.path.isfile(path) else set()
    if left and left.difference(*(_markers(context.read_blob(name, b)) for b in blobs.values())):
        advice = "It is protected, so" if context.is_protected(name) else "Edit them out, or"
        raise Refusal(
            f"Nothing was done: {one_line(name)} still has conflict markers. "
            f"{advice} give `keep`: ours, theirs or both."
        )


def _union(context: GitContext, name: str, blobs: dict[int, str]) -> bytes:
    if 2 in blobs and 3 in blobs and not os.path.islink(context.repo.path(name)):
        with context.temp_folder() as folder:
            versions = [os.path.join(folder, str(stage)) for stage in (2, 1, 3)]
            for path, stage in zip(versions, (2, 1, 3), strict=True):
                content = context.read_blob(name, blobs.get(stage))
                files.write_new(path, content or b"", durable=False)
            outcome = context.try_run("merge-file", "--union", "--stdout", *versions)
        if not outcome.returncode:
            return outcome.stdout
    raise Refusal(
        f"Nothing was done: {one_line(name)} is not text on both sides. Keep ours or theirs."
    )


def _validate_union(context: GitContext, name: str, union: bytes) -> None:
    """The lines of two valid files, put together, need not make a valid file."""
    if rule := context.policy.ownership_rule("data", name, context.fold):
        try:
            for validate in features.file_validators():
                validate(context.repo, context.policy, rule, name, union)
        except Refusal as refusal:
            raise Refusal(
                f"Nothing was done. Keep ours or theirs, finish with dev_sync continue, and only "
                f"then add the rest with {rule.tools[0]}. With both sides, {refusal}"
            ) from None


def resolve(context: GitContext, paths: Sequence[str], keep: str | None) -> GitResult:
    """Mark conflicts as resolved: as the files were edited, or by keeping one side or both."""
    with context.write_lock() as writer:
        resolved_memory = memory_stash.resolve_conflicts(context, writer)
    conflicts = context.conflicts()
    names = context.select(paths, conflicts)
    if not names and not resolved_memory:
        others = f"These have: {list_names(conflicts)}." if conflicts else "No file has."
        raise Refusal(f"Nothing was done: these paths have no conflicts. {others}")
    try:
        _refuse_reserved(context, names, ("owner",))
    except Refusal as refusal:
        raise Refusal(f"{refusal} The owner resolves its conflicts too.") from None
    if keep is None:
        for name in names:
            _check_edited(context, name, conflicts[name])
    else:
        context.check_no_protected_occupants(names)
    unions = {name: _union(context, name, conflicts[name]) for name in names if keep == "both"}
    for name, data in unions.items():
        _validate_union(context, name, data)
    with context.net.changing(Reach(replace=names) if keep else Reach(stage=names)):
        for name, data in unions.items():
            files.write(context.repo.path(name), data)
        if side := _STAGES.get(keep or ""):
            present = [name for name in names if side in conflicts[name]]
            for name in set(names).difference(present):  # that side deleted these
                context.remove(name)
            context.run_on(present, "checkout-index", "--force", f"--stage={side}")
        context.stage(names)
    left = [name for name in conflicts if name not in names]
    result = {**capped_list("resolved", names), **capped_list("conflicts", left)}
    if not left and context.in_progress():
        result["next"] = context.format_action("dev_sync", "continue")
    return result
