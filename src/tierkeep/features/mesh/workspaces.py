"""Who is on the mesh, and which repository a name belongs to."""

from __future__ import annotations

from tierkeep.workspace import clock
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.suggestions import suggestion
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.features.mesh.settings import MeshSettings
    from tierkeep.features.mesh.store import MeshStore, Row

_NAMES_SHOWN = 50
_PRESENT = "FROM tierkeep_workspaces w WHERE forgotten_at IS NULL"


class MeshMember:
    """A registered workspace, for the length of one transaction."""

    def __init__(self, store: MeshStore, settings: MeshSettings, identifier: str, now: int) -> None:
        self.store = store
        self.settings = settings
        self.id = identifier
        self.now = now
        self.other_agents: list[str] = []  # This workspace's agents, without the one that calls.


def _holder(store: MeshStore, name: str) -> str | None:
    holder: str | None = store.value(f"SELECT id {_PRESENT} AND name = ?", name)
    return holder


def _matching_workspaces(store: MeshStore, name: str, fingerprints: list[str]) -> list[str]:
    """The workspaces of a name, forgotten ones too, that have shown one of the fingerprints."""
    rows = store.rows(
        "SELECT w.id FROM tierkeep_workspaces w JOIN tierkeep_signs s ON s.workspace = w.id "
        f"WHERE name = ? AND sign IN ({', '.join('?' * len(fingerprints))}) ORDER BY seen_at DESC",
        name,
        *fingerprints,
    )
    return [row["id"] for row in rows]


def register(
    store: MeshStore,
    settings: MeshSettings,
    fingerprints: list[str],
    now: int,
    *,
    claim: bool = False,
) -> MeshMember:
    """To `claim` is to say that this repository is the one that holds the name."""
    holder, own = (
        _holder(store, settings.name),
        _matching_workspaces(store, settings.name, fingerprints),
    )
    if holder and holder not in own and not claim:
        raise Refusal(
            f"The name {settings.name} belongs to another repository on this mesh. A person "
            "changes `mesh.name` in the policy, or runs `tierkeep mesh claim` if that repository "
            f"is this one, or `tierkeep mesh forget {settings.name}` if it is gone."
        )
    member = MeshMember(store, settings, holder or (own[0] if own else new_id()), now)
    store.run(
        "INSERT INTO tierkeep_workspaces (id, name, description, seen_at) VALUES (?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET description = excluded.description, "
        "seen_at = excluded.seen_at, forgotten_at = NULL",
        member.id,
        settings.name,
        settings.description,
        now,
    )
    store.run(
        f"INSERT INTO tierkeep_signs VALUES {', '.join(['(?, ?)'] * len(fingerprints))} "
        "ON CONFLICT DO NOTHING",
        *[value for sign in fingerprints for value in (member.id, sign)],
    )
    return member


def id_of(store: MeshStore, name: str) -> str:
    if name.isprintable() and (holder := _holder(store, name.strip().lower())):
        return holder
    names = sorted(one_line(row["name"], 64) for row in store.rows(f"SELECT name {_PRESENT}"))
    rest = ", and more that get_agents lists" if len(names) > _NAMES_SHOWN else ""
    raise Refusal(
        f"There is no workspace '{one_line(name, 64)}' on the mesh. "
        f"There are: {', '.join(names[:_NAMES_SHOWN]) or 'none'}{rest}.{suggestion(name, names)}"
    )


def listing(member: MeshMember) -> Row:
    rows = member.store.rows(
        "SELECT name, description, seen_at, (SELECT COUNT(*) FROM tierkeep_messages "
        f"WHERE recipient = w.id AND read_at IS NULL) AS unread {_PRESENT}"
    )
    workspaces = [
        {
            "name": one_line(row["name"], 64),
            "description": one_line(row["description"], 400),
            "last_seen": clock.stamp(row["seen_at"]),
            "unread": row["unread"],
        }
        for row in sorted(rows, key=lambda row: row["name"])
    ]
    store = "postgresql" if member.settings.url else "sqlite"
    return {"you": member.settings.name, "store": store, "workspaces": workspaces}


def forget(store: MeshStore, name: str, now: int) -> Row:
    """Free a name. Its messages stay with the repository that had it, should that come back."""
    workspace = id_of(store, name)
    store.run("UPDATE tierkeep_workspaces SET forgotten_at = ? WHERE id = ?", now, workspace)
    unread = "SELECT COUNT(*) FROM tierkeep_messages WHERE recipient = ? AND read_at IS NULL"
    return {"forgotten": name.strip().lower(), "unread": store.value(unread, workspace)}
