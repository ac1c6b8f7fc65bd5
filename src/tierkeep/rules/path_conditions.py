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

_SWEEP_SECONDS = 1


def _matches(patterns: list[Pattern], name: str, fold: bool) -> bool:
    lowered = name.lower()
    likely = [pattern for pattern in patterns if pattern["needle"].lower() in lowered]
    return bool(likely) and matches_patterns(likely, name, fold)


def _contents(place: str, name: str, deadline: float) -> Iterator[str]:
    for folder, _, names in os.walk(place):
        if time.monotonic() > deadline:
            raise Undecided("the folder holds too many files to look through")
        inside = f"{name}{folder[len(place) :]}/".replace(os.sep, "/").lstrip("/")
        yield from [inside + one for one in names]


def _may_hold(patterns: list[Pattern], folder: str) -> bool:
    here = f"{folder}/".lower().lstrip("/")
    anchors = [f"{pattern['anchor']}/".lower().lstrip("/") for pattern in patterns]
    return any(here.startswith(anchor) or anchor.startswith(here) for anchor in anchors)


def _touches(patterns: list[Pattern], edit: Edit, action: Action, deadline: float) -> bool:
    # Removing or committing a folder takes its files along.
    whole, fold = edit.action == "delete" or action.kind == "ours", action.ignore_case
    is_folder = os.path.isdir(edit.absolute_path) and not os.path.islink(edit.absolute_path)
    for name in [name for name in edit.names if not os.path.isabs(name)]:
        if name and _matches(patterns, name + "/" * is_folder, fold):
            return True
        worth_a_look = is_folder and whole and _may_hold(patterns, name)
        inside = _contents(edit.absolute_path, name, deadline) if worth_a_look else ()
        if any(_matches(patterns, one, fold) for one in inside):
            return True
    return False


def matches(terms: PathsTest, action: Action, deadline: float) -> bool:
    patterns, edits = terms["patterns"], [e for e in action.edits if e.action in terms["actions"]]
    edits += action.named_files if terms["named"] else []
    return any_of(lambda edit: _touches(patterns, edit, action, deadline), edits)


def is_under(paths: list[str], action: Action) -> bool:
    def spelled(name: str) -> str:
        return f"{name.lower() if action.ignore_case else name}/" * bool(name)

    return any(
        name.startswith(path) or (edit.action == "delete" and path.startswith(name))
        for edit in action.edits
        for name in map(spelled, edit.names)
        for path in map(spelled, paths)
    )


def matching_files_under(repo: Repo, policy: Policy, folder: str, fold: bool) -> Iterator[str]:
    """The files that the rules' `paths` match, spelled from a folder, as far as time allows."""
    when = [condition for rule in policy.rules for condition in rule["when"]]
    lists = [condition[1]["patterns"] for condition in when if condition[0] == "paths"]
    name = repo.relative(folder)
    if name is None or not any(_may_hold(patterns, name) for patterns in lists):
        return
    try:
        for one in _contents(os.path.realpath(folder), name, time.monotonic() + _SWEEP_SECONDS):
            if any(_matches(patterns, one, fold) for patterns in lists):
                yield os.path.join(folder, *one[len(name) :].lstrip("/").split("/"))
    except Undecided:
        return
