"""The mesh in one file, which all of a user's workspaces share."""

from __future__ import annotations

import os
import sqlite3

from tierkeep.features.mesh.store import MeshStore
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.features.mesh.store import Row


def location() -> str:
    data = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_DATA_HOME", "")
    base = data if os.path.isabs(data) else os.path.expanduser("~/.local/share")
    return os.path.join(base, "tierkeep", "mesh", "mesh.sqlite3")


def _transact(path: str, work: Callable[[MeshStore], Row], wait: float) -> Row:
    # Made first, since SQLite would let others read it. Its journal takes the same permissions.
    os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    connection = sqlite3.connect(path, timeout=wait, isolation_level=None)
    try:
        store = MeshStore(connection.execute)
        store.run("BEGIN IMMEDIATE")
        store.prepare("SELECT 1 FROM sqlite_master WHERE name = 'tierkeep_mesh'")
        result = work(store)
        store.run("COMMIT")
        return result
    finally:
        connection.close()


def transact(work: Callable[[MeshStore], Row], wait: float) -> Row:
    path = location()
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    try:
        # SQLite's own waiting backs off, and so starves whoever has waited longest.
        with Lock(f"{path}.lock", wait):
            return _transact(path, work, wait)
    except sqlite3.Error as error:
        is_damage = type(error) is sqlite3.DatabaseError
        advice = "A person can move it aside, to start an empty one." if is_damage else "Try again."
        raise Refusal(f"The mesh's file {path} cannot be used: {error}. {advice}") from None
