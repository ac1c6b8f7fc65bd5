"""A person adds, corrects, confirms and forgets entries, from the command line or the dashboard."""

from __future__ import annotations

from dataclasses import dataclass
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from tierkeep.approvals.human_check import require_human
from tierkeep.guard.rollback import trusted_writes
from tierkeep.memory import file_names, records, refresh, store, tiers
from tierkeep.memory.arguments import EntryChange, SaveArguments
from tierkeep.memory.caller import person
from tierkeep.memory.notes import note, selection
from tierkeep.memory.recall import lookup, relevance
from tierkeep.memory.search import forgotten, index, paths
from tierkeep.memory.search.indexer import Indexer
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import agents, current
from tierkeep.tools import deferred_saves, dispatch
from tierkeep.workspace import jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import list_names, one_line

if TYPE_CHECKING:
    from tierkeep.memory.search.items import Item


@dataclass(frozen=True)
class Found:
    """An entry or a note or, if `is_entry` is false, any other result of a search."""

    agent: str
    id: str
    text: str
    is_entry: bool = True


@dataclass(frozen=True)
class Forgotten:
    """`similar` are entries that were kept. `is_note` means that it has a note's file too."""

    removed: list[Found]
    similar: list[Found]
    is_note: bool
    is_in_instructions: bool = False  # A file such as AGENTS.md still says it.


def _open(repo: Repo, agent: str | None, now: float) -> AgentMemory:
    require_human("changes memory with this command", "An agent calls memory_save.", repo=repo)
    policy = current.load(repo)
    trusted_writes.check_before_write(repo, now)
    refresh.refresh_all(repo, policy, now)
    return store.for_agent(repo, policy, agent or agents.DEFAULT)


def _save(repo: Repo, agent: str, arguments: SaveArguments, now: float) -> dict[str, Any]:
    if deferred_saves.must_wait(AgentMemory(repo, current.load(repo), agent)):
        raise Refusal("Nothing was changed: memory is on another branch, or a commit is using it.")
    result = dispatch.call_without_rules(repo, "memory_save", arguments, person(agent), now)
    if "error" in result:
        raise Refusal(str(result["error"]))
    return result


def _in_tiers_and_notes(memory: AgentMemory) -> list[Found]:
    """Project facts belong to no agent, so the default one stands in."""
    found = [
        Found(owner or agents.DEFAULT, entry.id, entry.text)
        for owner in ("", *[one.agent for one in refresh.all_memories(memory.repo, memory.policy)])
        for entry in selection.local_entries(
            AgentMemory(memory.repo, memory.policy, owner or agents.DEFAULT),
            owner,
            tiers.TIERS.values(),
        )
    ]
    notes = selection.beside_local(memory) if memory.policy.local_memory else []
    return found + [Found(one.owner or agents.DEFAULT, one.id, one.text) for one in notes]


def _as_found(db: Connection, memory: AgentMemory, item: Item, name: str) -> Found:
    if item["tier"] == paths.USER:
        raise Refusal(f"{name} is in {file_names.USER}, which you edit by hand.")
    if item["tier"] == paths.SCOPES:
        raise Refusal(f"{name} is in a scope, whose records never change.")
    agent, entry_id = item.get("agent", ""), lookup.entry_id(item)
    if agent not in store.agents_with_memory(memory.repo, memory.policy):
        agent = agents.DEFAULT
    for in_force in lookup.select(db, agent, "entries.id = ?", [entry_id]).values():
        if name in (entry_id, in_force["id"]):
            return Found(agent, entry_id, in_force["text"])
        entry_id = item["id"]  # Only an earlier version was named, so the entry itself stays.
    return Found(agent, entry_id, item["text"], is_entry=False)


def _in_index(memory: AgentMemory, name: str) -> list[Found]:
    """What `tierkeep recall` shows under this id: an archived entry, a prompt or a record."""

    def work(db: Connection) -> list[Found]:
        Indexer(db, memory).update_all()
        query = "SELECT item FROM items WHERE id = ? OR row IN "
        query += "(SELECT row FROM versions WHERE id = ?)"
        items = [jsontext.loads(item) for (item,) in db.execute(query, [one_line(name)] * 2)]
        gone = forgotten.load(db)
        items = [item for item in items if forgotten.text_left(gone, item)]
        return [_as_found(db, memory, item, name) for item in items[-1:]]

    return index.with_database(memory, work)


def _find(memory: AgentMemory, name: str, agent: str | None) -> Found:
    found = [one for one in _in_tiers_and_notes(memory) if one.id == name]
    owners = {one.agent: one for one in found or _in_index(memory, name)}
    if len(owners) > 1 and agent not in owners:
        raise Refusal(
            f"{list_names(list(owners))} each have an entry {name}. Name one with --agent."
        )
    if not owners:
        raise Refusal(
            f"There is no entry '{one_line(name, 40)}'. Nothing was changed. "
            "`tierkeep show` and `tierkeep recall WORDS` list entries with their ids."
        )
    return owners.get(agent or "") or next(iter(owners.values()))


def remember(
    repo: Repo, entry: EntryChange, now: float, agent: str | None = None
) -> dict[str, Any]:
    """Add an entry, as a rule unless it names a section. Returns the result of the save."""
    memory = _open(repo, agent, now)
    return _save(repo, memory.agent, {"add": [{"section": tiers.RULES, **entry}]}, now)


def correct(
    repo: Repo, change: EntryChange, now: float, agent: str | None = None
) -> dict[str, Any]:
    """Replace the text of the entry or note that `change` names by its `id`."""
    found = _find(_open(repo, agent, now), change["id"], agent)
    return _save(repo, found.agent, {"replace": [{**change, "id": found.id}]}, now)


def confirm(repo: Repo, name: str, now: float, agent: str | None = None) -> dict[str, Any]:
    """Say that an entry is still true, although a file that it cites has changed."""
    found = _find(_open(repo, agent, now), name, agent)
    return _save(repo, found.agent, {"confirm": [found.id]}, now)


def _repeating(memory: AgentMemory, fact: Found) -> tuple[list[Found], list[Found]]:
    """The entries that must go with a fact, and those that only resemble it."""
    summaries = [
        Found(fact.agent, entry.id, entry.text)
        for entry in selection.local_entries(memory, fact.agent, [tiers.WORKING])
        if entry.section.name == tiers.RECENT and forgotten.repeats(entry.text, fact.text)
    ]
    others = [one for one in _in_tiers_and_notes(memory) if one.agent == fact.agent]
    matches = lookup.find(memory, lambda db: relevance.best_matches(db, fact.agent, fact.text))
    others += [Found(fact.agent, lookup.entry_id(item), item["text"]) for item in matches or []]
    others = [one for one in dict.fromkeys(others) if one.id != fact.id and one not in summaries]
    copies = [one for one in others if note.wording(one.text) == note.wording(fact.text)]
    similar = [one for one in others if forgotten.repeats(one.text, fact.text)]
    return [*copies, *summaries], [one for one in similar if one not in copies]


def forget(repo: Repo, name: str, now: float, agent: str | None = None) -> Forgotten:
    """Remove an entry or a note with its copies, or hide another result of a search."""
    fact = _find(_open(repo, agent, now), name, agent)
    memory = AgentMemory(repo, current.load(repo), fact.agent)
    if not fact.is_entry:
        caller = person(fact.agent)
        record = records.new(records.FORGOTTEN, fact.text, caller, now, entry=fact.id)
        with refresh.MemoryWriter(memory, now) as writer:
            write = records.append_to_archive(
                memory, caller, [], now, [record], records.FORGOTTEN_SUFFIX
            )
            memory.commit(writer, "save", [write], caller, now)
        return Forgotten([fact], [], is_note=False)
    copies, similar = _repeating(memory, fact)
    removed = list({one.id: one for one in [fact, *copies]}.values())
    result = _save(repo, fact.agent, {"remove": [one.id for one in removed]}, now)
    is_note = any("queued_notes" in part for part in (result, result.get("project_facts", {})))
    return Forgotten(removed, similar, is_note, memory.instruction_files().say(fact.text))
