"""Indexes what is not read from the memory root: team notes, past sessions and commit messages.

Their paths in the index start with a slash, so that they cannot be taken for files there.
"""

from __future__ import annotations

import os
import time

from tierkeep.memory import past_sessions
from tierkeep.memory.search import paths
from tierkeep.workspace import files
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from tierkeep.memory.notes.note import Note
    from tierkeep.memory.search.items import Item
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.repo import Repo

MAX_COMMITS = 5000
_MAX_MESSAGE = 4000
_ID_LENGTH = 12
_COMMITS_PATH = f"/{paths.COMMITS}"


def _signature(value: object) -> int:
    return int(digest(repr(value).encode())[:15], 16)


def _stored(db: Connection, place: str) -> dict[str, int]:
    return dict(db.execute("SELECT path, signature FROM paths WHERE place = ?", [place]))


def changed_notes(db: Connection, memory: AgentMemory) -> dict[str, Note | None]:
    """By path, the notes that the index lacks or has wrong. None stands for one that is gone."""
    if not memory.policy.local_memory:
        return {}
    from tierkeep.memory.notes import selection

    root, stored = len(memory.policy.memory_root), _stored(db, paths.NOTES)
    notes = {note.path[root:]: note for note in selection.beside_local(memory)}
    changed = {path: n for path, n in notes.items() if stored.get(path) != _signature(n.row())}
    return {**dict.fromkeys(stored.keys() - notes.keys()), **changed}


def store_notes(db: Connection, changed: dict[str, Note | None]) -> None:
    with db:
        for path, note in changed.items():
            from tierkeep.memory.search import items, rows

            if note is None:
                rows.remove_path(db, path)
            else:
                number = rows.upsert_path(db, path, paths.NOTES, _signature(note.row()), None)
                rows.replace_items(db, number, [items.from_note(note)])


def update_sessions(db: Connection, memory: AgentMemory) -> None:
    repo, stored = memory.repo, _stored(db, paths.SESSIONS)
    kept = past_sessions.unexpired(repo, time.time()) if memory.policy.keeps_sessions else {}
    current = {f"/{name}": hash(tuple(signature)) for name, signature in kept.items()}
    with db:
        for path in {path for path, _ in stored.items() ^ current.items()}:
            from tierkeep.memory.search import items, rows

            if path not in current:
                rows.remove_path(db, path)
                continue
            try:
                data = files.read(repo.shared_state_path(path[1:])) or b""
                found, problem = items.parse_file(path, paths.SESSIONS, data), None
            except (OSError, ValueError) as error:
                found, problem = [], f"The past session {path[1:]} cannot be read: {error}."
            number = rows.upsert_path(db, path, paths.SESSIONS, current[path], problem)
            rows.replace_items(db, number, found)


def _log(repo: Repo, *arguments: str, stdin: str = "") -> str:
    from tierkeep.workspace import git_objects

    plain = ("--no-show-signature", "--no-notes", "--encoding=UTF-8", "--ignore-missing")
    output = git_objects.output(repo, "log", *plain, *arguments, "--", stdin=stdin.encode())
    return (output or b"").decode(errors="replace")


def _read_commits(repo: Repo, ids: list[str]) -> list[Item]:
    from tierkeep.workspace.text import credentials

    listing = ("--no-walk=unsorted", "--stdin", "-z", "--format=%H %aI %B")
    found = []
    for text in filter(None, _log(repo, *listing, stdin="\n".join([*ids, ""])).split("\0")):
        commit, day, message = text.split(" ", 2)
        item = {"tier": paths.COMMITS, "kind": "commit", "id": commit[:_ID_LENGTH], "at": day}
        found.append({**item, "text": credentials.redact(message[:_MAX_MESSAGE]).strip()})
    return found


def _history_signature(repo: Repo, default_commit: str) -> int:
    """This changes whenever HEAD's history does, and takes no process to find out."""
    common = os.path.dirname(repo.shared_state_path())
    shared = ("packed-refs", "reftable", "shallow", repo.head().removeprefix("ref: "))
    places = [f"{repo.git_dir}/HEAD", f"{repo.git_dir}/reftable"]
    places += [os.path.join(common, name) for name in shared]
    return _signature([default_commit, *map(files.signature, places)])


def update_commits(db: Connection, memory: AgentMemory) -> None:
    """Index the newest commits of HEAD and the default branch. Only new messages are read."""
    from tierkeep.memory.notes import default_branch

    repo = memory.repo
    default_commit = default_branch.load(repo, memory.policy).commit
    signature = _history_signature(repo, default_commit)
    if not repo.git_dir or _stored(db, paths.COMMITS) == {_COMMITS_PATH: signature}:
        return
    from tierkeep.memory.search import rows

    with db:
        number = rows.upsert_path(db, _COMMITS_PATH, paths.COMMITS, signature, None)
        first, last = rows.row_range(number)
        query = "SELECT id, row FROM items WHERE row BETWEEN ? AND ?"
        stored: dict[str, int] = dict(db.execute(query, (first, last)))
        try:
            tips = filter(None, ["HEAD", default_commit])
            newest = _log(repo, f"--max-count={MAX_COMMITS}", "--format=%H", *tips).split()
            missing = [commit for commit in newest[::-1] if commit[:_ID_LENGTH] not in stored]
            found = _read_commits(repo, missing) if missing else []
        except Refusal as refusal:
            problem = f"The commit messages cannot be read: {refusal}"
            rows.upsert_path(db, _COMMITS_PATH, paths.COMMITS, 0, problem)
            return
        for commit in stored.keys() - {commit[:_ID_LENGTH] for commit in newest}:
            rows.delete_rows(db, stored[commit], stored[commit])
        rows.insert_items(db, max(stored.values(), default=first) + 1, found)
        db.execute("UPDATE paths SET items = ? WHERE number = ?", (len(newest), number))
