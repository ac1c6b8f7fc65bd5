"""Conditions on the files that a call changes."""

from __future__ import annotations

import os
import time

from tierkeep.policy.model import matches_patterns
from tierkeep.rules.undecided import Undecided, any_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.policy.compiled import PathsTest, Pattern
    from tierkeep.policy.model import Policy
    from tierkeep.rules.action import Action, Edit
    from tierkeep.workspace.repo import Repo

_SCAN_SECONDS = 1


def _path_matches(patterns: list[Pattern], name: str, ignore_case: bool) -> bool:
    lowered = name.lower()
    candidates = [pattern for pattern in patterns if pattern["needle"].lower() in lowered]
    return bool(candidates) and matches_patterns(candidates, name, ignore_case)


def _files_in(folder_path: str, name: str, deadline: float) -> Iterator[str]:
    for folder, _, names in os.walk(folder_path):
        if time.monotonic() > deadline:
            raise Undecided("the folder holds too many files to look through")
        prefix = f"{name}{folder[len(folder_path) :]}/".replace(os.sep, "/").lstrip("/")
        yield from [prefix + file for file in names]


def _may_match_inside(patterns: list[Pattern], folder: str) -> bool:
    here = f"{folder}/".lower().lstrip("/")
    anchors = [f"{pattern['anchor']}/".lower().lstrip("/") for pattern in patterns]
    return any(here.startswith(anchor) or anchor.startswith(here) for anchor in anchors)


def _edit_matches(patterns: list[Pattern], edit: Edit, action: Action, deadline: float) -> bool:
    # Deleting or committing a folder affects every file in it.
    is_recursive = edit.action == "delete" or action.kind == "ours"
    is_folder = os.path.isdir(edit.absolute_path) and not os.path.islink(edit.absolute_path)
    for name in [name for name in edit.names if not os.path.isabs(name)]:
        if name and _path_matches(patterns, f"{name}/" if is_folder else name, action.ignore_case):
            return True
        if is_folder and is_recursive and _may_match_inside(patterns, name):
            files = _files_in(edit.absolute_path, name, deadline)
            if any(_path_matches(patterns, file, action.ignore_case) for file in files):
                return True
    return False


def matches(test: PathsTest, action: Action, deadline: float) -> bool:
    edits = [edit for edit in action.edits if edit.action in test["actions"]]
    if test["named"]:
        edits += action.named_files
    return any_of(lambda edit: _edit_matches(test["patterns"], edit, action, deadline), edits)


def is_under(paths: list[str], action: Action) -> bool:
    """Whether the action changes a file at or below one of the paths, or deletes a parent."""

    def as_prefix(name: str) -> str:
        return f"{name.lower() if action.ignore_case else name}/" if name else ""

    return any(
        name.startswith(path) or (edit.action == "delete" and path.startswith(name))
        for edit in action.edits
        for name in map(as_prefix, edit.names)
        for path in map(as_prefix, paths)
    )


def matching_files_under(
    repo: Repo, policy: Policy, folder: str, ignore_case: bool
) -> Iterator[str]:
    """The files in a folder that any rule's `paths` match. It stops when its time is up."""
    when = [condition for rule in policy.rules for condition in rule["when"]]
    pattern_lists = [condition[1]["patterns"] for condition in when if condition[0] == "paths"]
    name = repo.relative(folder)
    if name is None or not any(_may_match_inside(patterns, name) for patterns in pattern_lists):
        return
    try:
        for file in _files_in(os.path.realpath(folder), name, time.monotonic() + _SCAN_SECONDS):
            if any(_path_matches(patterns, file, ignore_case) for patterns in pattern_lists):
                yield os.path.join(folder, *file[len(name) :].lstrip("/").split("/"))
    except Undecided:
        return
