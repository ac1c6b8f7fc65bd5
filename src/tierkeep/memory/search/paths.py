"""Decides which files and folders under the memory root are searched, and as which tier."""

from __future__ import annotations

from tierkeep.memory import file_names

EVENTS, ARCHIVE, RUNS, SCOPES = "events", "archive", "runs", "scopes"
PROJECT, USER, NOTES = "project", "user", "notes"
SESSIONS, COMMITS = "sessions", "commits"
# These are searched too, but are not read from the memory root.
NOT_FILES = (NOTES, SESSIONS, COMMITS)
TIERS = ("core", "working", "long-term", EVENTS, ARCHIVE, RUNS, SCOPES, PROJECT, USER, *NOT_FILES)
RECORDS = (ARCHIVE, RUNS, SCOPES)
FOLDER = "folder"

_IN_ROOT = {file_names.PROJECT: PROJECT, file_names.USER: USER}
_IN_AGENT_FOLDER = {
    "core.md": "core",
    "working.md": "working",
    "long-term.md": "long-term",
    "events.log": EVENTS,
    file_names.ARCHIVE: FOLDER,
    file_names.RUNS: FOLDER,
}


def is_file_or_folder(path: str) -> bool:
    """Whether a path in the index is read from the memory root."""
    return not path.startswith("/")


def classify(path: str) -> str | None:
    """Return a file's tier, FOLDER for a folder worth searching, or else None."""
    parts = path.split("/")
    if parts[-1].startswith("."):
        return None
    is_markdown = path.endswith(".md")
    match parts:
        case [name]:
            return _IN_ROOT.get(name, FOLDER)
        case [file_names.SCOPES | file_names.WORKFLOWS, _]:
            return FOLDER
        case [file_names.WORKFLOWS, _, file_names.RUNS]:
            return FOLDER
        case [file_names.SCOPES, _, _]:
            return SCOPES if is_markdown else None
        case [file_names.WORKFLOWS, _, file_names.RUNS, _] | [_, file_names.RUNS, _]:
            return FOLDER
        case [file_names.WORKFLOWS, _, file_names.RUNS, _, _] | [_, file_names.RUNS, _, _]:
            return RUNS if is_markdown else None
        case [_, name]:
            return _IN_AGENT_FOLDER.get(name)
        case [_, file_names.ARCHIVE, _]:
            return ARCHIVE if is_markdown else None
    return None
