"""Keeps what a person has told Tierkeep to forget out of search results.

Forgetting leaves a record in the archive, so that `tierkeep undo` can take it back. That record
hides the entry's other versions, and the earlier prompts, logs and summaries that say the same.
"""

from __future__ import annotations

from tierkeep.memory import records, similarity, tiers
from tierkeep.memory.recall.common_words import key_terms
from tierkeep.memory.search import index, paths, tokenizer
from tierkeep.workspace import clock, jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from tierkeep.memory.search.items import Item

_RETELLINGS = (paths.SESSIONS, paths.RUNS, paths.EVENTS, paths.COMMITS)
# The share of a fact's words that a text must have in order to repeat it.
_MOST_WORDS = 0.7


def repeats(text: str, fact: str) -> bool:
    wanted = similarity.terms(" ".join(tokenizer.content_words(fact)))
    found = similarity.terms(" ".join(tokenizer.content_words(text)))
    return bool(wanted) and len(wanted & found) >= _MOST_WORDS * len(wanted)


def _may_have_taught(prompt: str, fact: str) -> bool:
    """A model rewords what it is told, so half of a sentence's key words are enough here."""
    wanted = key_terms(fact)
    for sentence in prompt.replace(". ", "\n").splitlines():
        said = key_terms(sentence)
        if len(wanted & said) >= max(2, min(len(wanted), len(said)) / 2):
            return True
    return False


def load(db: Connection) -> list[Item]:
    """The records of what has been forgotten."""
    query = "SELECT item FROM items WHERE row IN (SELECT rowid FROM words WHERE words MATCH ?)"
    found = db.execute(query, [f'"{index.facet("kind", records.FORGOTTEN)}"'])
    return [jsontext.loads(item) for (item,) in found]


def hides(record: Item, item: Item) -> bool:
    is_summary = item.get("section") == tiers.RECENT
    if item.get("kind") in ("entry", "note") and not is_summary:
        return False  # It is in force, so it has been saved again or was never the same entry.
    if record.get("entry") in (item["id"], item.get("entry")):
        return True
    if not (is_summary or item["tier"] in _RETELLINGS):
        return False
    if (clock.parse(item.get("at", "")) or 0) > (clock.parse(record.get("archived", "")) or 0):
        return False
    text, fact = item["text"], record["text"]
    return repeats(text, fact) or (item["tier"] == paths.SESSIONS and _may_have_taught(text, fact))
