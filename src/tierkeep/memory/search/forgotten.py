"""Keeps what a person has told Tierkeep to forget out of search results.

Forgetting leaves a record in the archive, so that `tierkeep undo` can take it back. That record
hides the entry's other versions, and the earlier prompts, logs and summaries that say the same.
"""

from __future__ import annotations

from tierkeep.memory import file_names, metadata, records, similarity, tiers
from tierkeep.memory.recall.common_words import key_terms
from tierkeep.memory.search import index, paths, tokenizer
from tierkeep.workspace import clock, jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from tierkeep.memory.search.items import Item
    from tierkeep.memory.store import AgentMemory

_RETELLINGS = (paths.SESSIONS, paths.RUNS, paths.EVENTS, paths.COMMITS)
# The share of a fact's words that a text must have in order to repeat it.
_MOST_WORDS = 0.7


def repeats(text: str, fact: str) -> bool:
    wanted = similarity.terms(" ".join(tokenizer.content_words(fact)))
    found = similarity.terms(" ".join(tokenizer.content_words(text)))
    return bool(wanted) and len(wanted & found) >= _MOST_WORDS * len(wanted)


def _without_fact(prompt: str, fact: str) -> str:
    """A model rewords what it is told, so half of a sentence's key words are enough here."""
    wanted, kept = key_terms(fact), []
    for sentence in prompt.replace(". ", ". \0").replace("\n", "\n\0").split("\0"):
        said = key_terms(sentence)
        has_taught = len(wanted & said) >= max(2, min(len(wanted), len(said)) / 2)
        kept += [] if has_taught or repeats(sentence, fact) else [sentence]
    return "".join(kept)


def load(db: Connection) -> list[Item]:
    """The records of what has been forgotten."""
    query = "SELECT item FROM items WHERE row IN (SELECT rowid FROM words WHERE words MATCH ?)"
    found = db.execute(query, [f'"{index.facet("kind", records.FORGOTTEN)}"'])
    return [jsontext.loads(item) for (item,) in found]


def _left_by(record: Item, item: Item) -> str:
    is_summary, text = item.get("section") == tiers.RECENT, item["text"]
    if item.get("kind") in ("entry", "note") and not is_summary:
        return text  # It is in force, so it has been saved again or was never the same entry.
    if record.get("entry") in (item["id"], item.get("entry")):
        return ""
    if not (is_summary or item["tier"] in _RETELLINGS):
        return text
    if (clock.parse(item.get("at", "")) or 0) > (clock.parse(record.get("archived", "")) or 0):
        return text
    if item["tier"] == paths.SESSIONS:
        text = _without_fact(text, record["text"])
    return "" if repeats(text, record["text"]) else text


def text_left(gone: list[Item], item: Item) -> str:
    """An item's text without what is forgotten. Of a prompt, only some sentences may go."""
    for record in gone:
        item = {**item, "text": _left_by(record, item)}
    return item["text"].strip()


def facts_since(memory: AgentMemory, names: list[str], since: float) -> list[str]:
    """What was forgotten after a time, without the index. `names` are files of the archive."""
    return [
        metadata.split(record.body)[0]
        for name in names
        for record in records.parse(
            memory.read_file(memory.path(f"{file_names.ARCHIVE}/{name}")) or b""
        )
        if (clock.parse(record.facts.get("at", "")) or 0) >= since
    ]
