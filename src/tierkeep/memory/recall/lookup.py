"""Finds an agent's entries in the search index, in the little time that a hook has.

An entry counts if it is in a tier or a note, or was evicted. One that was removed or replaced does
not. The index is first brought up to date. If that would take long, it is done in the background
and nothing is found meanwhile.
"""

from __future__ import annotations

import os

from tierkeep.memory import command_lessons, file_mentions, file_names, metadata, tiers
from tierkeep.memory.recall import triggers
from tierkeep.memory.search import index, paths
from tierkeep.memory.store import LOCAL_FOLDER, AgentMemory
from tierkeep.workspace import files, jsontext
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from sqlite3 import Connection

    from tierkeep.memory.document import Entry
    from tierkeep.memory.search.items import Item

# A hook indexes this much itself. It is enough for 500 long entries, each in a file of its own.
_MAX_BYTES_IN_A_HOOK = 1_200_000
# Another hook holds the index for a few hundredths of a second, or while it indexes that much.
_WAIT_SECONDS = 1
_MAX_ABOUT_FILES = 300


def fields_of(item: Item) -> dict[str, str]:
    return metadata.split(item.get("comment", ""))[1] or {}


def entry_id(item: Item) -> str:
    """An evicted entry keeps its id, although its record in the archive has another."""
    return item.get("entry", item["id"])


def select(
    db: Connection, agent: str, condition: str, values: Sequence[object] = ()
) -> dict[int, Item]:
    """By row, the agent's entries and the shared ones that meet an SQL condition."""
    found = db.execute(
        "SELECT row, item FROM entries JOIN items USING (row) "
        f"WHERE owner IN (?, ?) AND {condition}",
        [agent, index.SHARED, *values],
    )
    return {row: jsontext.loads(item) for row, item in found}


def _archive_folders(memory: AgentMemory) -> list[str]:
    name = f"{memory.agent}/{file_names.ARCHIVE}"
    folder = memory.repo.path(f"{memory.policy.memory_root}/{name}")
    return [folder, memory.repo.local_path(f"{LOCAL_FOLDER}/{name}")]


def _sources(memory: AgentMemory) -> dict[str, list[int]]:
    """The signatures of all that a tool or git changes when it changes the agent's entries."""
    repo, root = memory.repo, memory.policy.memory_root
    names = [f"{memory.agent}/{tier.file}" for tier in tiers.TIERS.values()]
    places = _archive_folders(memory)
    for name in [*names, file_names.PROJECT, file_names.USER]:
        is_view = memory.policy.is_view(f"{root}/{name}")
        places.append(memory.resolve(f"{root}/{name}") if is_view else repo.path(f"{root}/{name}"))
    if memory.policy.local_memory:
        places += [repo.local_path("queue"), repo.local_path("notes.cache")]
    return {os.path.relpath(place, repo.root): files.signature(place) for place in places}


def _plain_words(item: Item) -> list[str] | None:
    """Words that any command which a lesson is about must have. None if it names no command."""
    try:
        program, *words = command_lessons.parse_avoid(command_lessons.of(fields_of(item))[0])[1]
    except ValueError:
        return None
    name = os.path.basename(program).partition(".")[0].partition("@")[0]
    return [
        word.lower()
        for word in [name, *words]
        if word.replace("-", "", 1).isalnum() and word[0] != "-"
    ]


def _store_triggers(db: Connection, memory: AgentMemory, sources: dict[str, list[int]]) -> None:
    keys = db.execute("SELECT DISTINCT key FROM entries JOIN file_keys USING (row)")
    triggers.store_file_keys(memory.repo, [key for (key,) in keys])
    lessons = [
        (_plain_words(item), item) for item in select(db, memory.agent, "is_lesson").values()
    ]
    counting = "SELECT tier, count(*) FROM entries WHERE owner IN (?, ?) GROUP BY tier"
    triggers.Triggers(memory.repo, memory.policy, memory.agent).store(
        sources,
        [(words, item) for words, item in lessons if words is not None],
        dict(db.execute(counting, [memory.agent, index.SHARED])),
    )


def _update(db: Connection, memory: AgentMemory, max_bytes: int | None) -> bool:
    """Bring the index and the triggers up to date, and return whether they are."""
    if memory.policy.local_memory:
        from tierkeep.memory.notes import default_branch

        default_branch.load(memory.repo, memory.policy)  # Its cache is one of the sources.
    sources = _sources(memory)
    # A person's editor may change an archive's file without changing its folder.
    records = [
        files.signature(f"{folder}/{name}")
        for folder in _archive_folders(memory)
        for name in files.list_dir(folder)
    ]
    version = (memory.agent, digest(repr([sources, records]).encode()))
    is_indexed = db.execute(
        "SELECT 1 FROM agents WHERE (name, digest) = (?, ?)", version
    ).fetchall()
    if is_indexed and triggers.Triggers(memory.repo, memory.policy, memory.agent).are_current():
        return True
    from tierkeep.memory.search.indexer import Indexer

    indexer = Indexer(db, memory, max_bytes)
    indexer.update_entries()
    if indexer.is_behind:
        return False
    _store_triggers(db, memory, sources)
    with db:
        db.execute("REPLACE INTO agents VALUES (?, ?)", version)
    return True


def _builders_lock(memory: AgentMemory, wait: float = 0) -> Lock:
    return Lock(memory.repo.state_path("recall", "builder.lock"), wait)


def build(memory: AgentMemory) -> None:
    """Index all of an agent's entries, however long that takes. This is the background process."""
    with _builders_lock(memory, wait=1):
        index.with_database(memory, lambda db: _update(db, memory, None))


def find(
    memory: AgentMemory, query: Callable[[Connection], list[Item]], wait: float = _WAIT_SECONDS
) -> list[Item] | None:
    """Run a query on the updated index. None means that the index is not ready."""

    def work(db: Connection) -> list[Item] | None:
        return query(db) if _update(db, memory, _MAX_BYTES_IN_A_HOOK) else None

    try:
        with _builders_lock(memory, wait=0.02):  # A hook does not wait for the background process.
            pass
        found = index.with_database(memory, work, wait=wait)
        if found is None:
            from tierkeep.workspace import processes

            argv = memory.repo.engine_argv("_index", memory.agent)
            processes.start_detached(argv, cwd=memory.repo.root, extra_env={})
    except (Refusal, OSError):
        return None  # It is busy, or cannot be used at all. memory_recall says why.
    return found


def current_triggers(memory: AgentMemory) -> triggers.Triggers:
    """The agent's triggers, made anew if they are out of date and that can be done at once."""
    found = triggers.Triggers(memory.repo, memory.policy, memory.agent)
    if found.are_current() or find(memory, lambda db: []) is None:
        return found
    return triggers.Triggers(memory.repo, memory.policy, memory.agent)


def for_prompt(memory: AgentMemory, prompt: str) -> list[Item]:
    from tierkeep.memory.recall import relevance

    return find(memory, lambda db: relevance.for_prompt(db, memory.agent, prompt)) or []


def not_loaded_at_start(memory: AgentMemory, items: list[Item], now: float) -> list[Item]:
    sources = (tiers.LONG_TERM.name, paths.ARCHIVE, paths.NOTES)
    items = [item for item in items if item["tier"] in sources]
    if not any(item["tier"] == paths.NOTES for item in items):
        return items
    from tierkeep.memory.notes import selection

    loaded = {note.id for note in selection.for_start(memory, now)[0]}
    return [item for item in items if item["id"] not in loaded]


def about_files(memory: AgentMemory, names: list[str]) -> list[Item] | None:
    """The entries that cite or name any of these files: closest first, and then newest."""
    keys = list({key for path in names for key in file_mentions.keys_of_file(path)})
    with_key = f"SELECT row FROM file_keys WHERE key IN ({', '.join('?' * len(keys))})"
    by_name = f"row IN ({with_key} AND key NOT LIKE '%{file_mentions.FOLDER_MARK}')"
    order = f"ORDER BY {by_name} DESC, day DESC, row LIMIT {_MAX_ABOUT_FILES}"
    condition = f"row IN ({with_key}) {order}"
    found = find(memory, lambda db: [*select(db, memory.agent, condition, keys * 2).values()])
    if found is None:
        return None
    ranks = [
        file_mentions.closeness(item["text"], metadata.cites_of(fields_of(item)), names)
        for item in found
    ]
    order_found = sorted([(rank, at) for at, rank in enumerate(ranks) if rank is not None])
    return [found[at] for _, at in order_found]


def by_id(memory: AgentMemory, ids: list[str]) -> list[Item]:
    """Unlike the other lookups, this waits for the index. It is for tools and commands."""

    def work(db: Connection) -> list[Item]:
        _update(db, memory, None)
        found = [select(db, memory.agent, "entries.id = ?", [name]) for name in dict.fromkeys(ids)]
        return [item for rows in found for item in rows.values()]

    return index.with_database(memory, work)


def evicted(memory: AgentMemory, ids: list[str]) -> list[Entry]:
    """Those of the named entries that are now only in the archive, as they were in their tiers."""
    from tierkeep.memory import entry_text
    from tierkeep.memory.document import Document

    if not (ids and any(map(os.path.isdir, _archive_folders(memory)))):
        return []
    try:
        found = by_id(AgentMemory(memory.repo, memory.policy, memory.agent), ids)
    except (Refusal, OSError):
        return []  # A save must work without the index.
    entries = []
    for item in found:
        if item["tier"] == file_names.ARCHIVE:
            fields = {"at": item.get("at", "")[:10], **fields_of(item), "id": entry_id(item)}
            lines = entry_text.item_lines(entry_text.clean(item["text"]), "-", fields)
            heading = f"## {item.get('section', tiers.HISTORY)}"
            entries += Document(tiers.LONG_TERM, "\n".join([heading, "", *lines, ""])).entries[:1]
    return entries
