"""Which folders and files under the memory root are searched, and as what."""

from __future__ import annotations

from tierkeep.memory import shared

EVENTS, ARCHIVE, RUNS, SCOPES = "events", "archive", "runs", "scopes"
PROJECT, USER = "project", "user"
TIERS = ("core", "working", "long-term", EVENTS, ARCHIVE, RUNS, SCOPES, PROJECT, USER)
RECORDS = (ARCHIVE, RUNS, SCOPES)
FOLDER = "folder"

_OF_ROOT = {shared.PROJECT: PROJECT, shared.USER: USER}
_OF_AGENT = {
    "core.md": "core",
    "working.md": "working",
    "long-term.md": "long-term",
    "events.log": EVENTS,
    shared.ARCHIVE: FOLDER,
    shared.RUNS: FOLDER,
}


def place_of(path: str) -> str | None:
    """The tier of a path below the root, FOLDER if it may lead to one, or else None."""
    parts = path.split("/")
    if parts[-1].startswith("."):
        return None
    is_markdown = path.endswith(".md")
    match parts:
        case [name]:
            return _OF_ROOT.get(name, FOLDER)
        case [shared.SCOPES | shared.WORKFLOWS, _] | [shared.WORKFLOWS, _, shared.RUNS]:
            return FOLDER
        case [shared.SCOPES, _, _]:
            return SCOPES if is_markdown else None
        case [shared.WORKFLOWS, _, shared.RUNS, _] | [_, shared.RUNS, _]:
            return FOLDER
        case [shared.WORKFLOWS, _, shared.RUNS, _, _] | [_, shared.RUNS, _, _]:
            return RUNS if is_markdown else None
        case [_, name]:
            return _OF_AGENT.get(name)
        case [_, shared.ARCHIVE, _]:
            return ARCHIVE if is_markdown else None
    return None
