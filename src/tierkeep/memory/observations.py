"""Observations: a record for each run that saw something, until it has become a pattern.

They are records, and no part of a tier, so that eviction spares them and clones add theirs up.
"""

from __future__ import annotations

from tierkeep.memory import records, similarity
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.store import AgentMemory

FOLDER = "observations"
KIND = "observation"
_MAX_BYTES = 4 * records.FULL_AT


def read(memory: AgentMemory) -> list[records.Record]:
    """Oldest first."""
    found = []
    for name in files.list_dir(memory.resolve(memory.path(FOLDER))):
        try:
            data = memory.read_file(memory.path(f"{FOLDER}/{name}"), _MAX_BYTES)
            found += records.parse(data or b"")
        except (Refusal, ValueError):
            continue  # a stray file holds no confirmation
    whole = [r for r in found if r.facts.get("kind") == KIND and {"entry", "at"} <= set(r.facts)]
    return sorted(whole, key=lambda record: record.facts["at"])


def for_entry(every: list[records.Record], entry_id: str | None, text: str) -> list[records.Record]:
    """Two clones may each have given the same words an id of their own."""
    wording = similarity.normalize(text)
    ids = {entry_id, *[r.facts["entry"] for r in every if similarity.normalize(r.body) == wording]}
    return [record for record in every if record.facts["entry"] in ids]


def runs(seen: list[records.Record]) -> set[str]:
    """Outside a session, each call is a run."""
    return {record.facts.get("run") or record.facts.get("id", "") for record in seen}
