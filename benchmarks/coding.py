"""Search on coding text beside SQLite's bm25(), and recall on a prompt. Exits 1 on a miss.

The folder has entries.jsonl (`part`, `id`, `at`, `text`) and cues.jsonl (`part`, `kind`, `text`,
and in `relevant` the ids of the right entries). Each part becomes one agent's archive.
"""

import argparse
import json
import re
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import mean
from typing import Any

from locomo import calls
from rig import Installed

from tierkeep.memory import records
from tierkeep.memory.caller import Caller
from tierkeep.memory.search.tokenizer import content_words
from tierkeep.workspace import clock

TARGET = 45
DEPTHS = (3, 5)
PROMPT_TARGETS = {
    "relevant": ("The right entry is recalled", 31, 100),
    "foreign": ("A prompt from another project gets any entry", 0, 2),
    "unlinked": ("A cue with no labelled entry gets any", 0, 45),
}
# The ids of the entries that each query found.
Found = list[list[str]]


def rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def by_tierkeep(entries: list[dict[str, Any]], queries: list[str]) -> tuple[Found, Found]:
    """What a search for each query finds, and what it gets as a prompt in a new session."""
    made = [
        records.new(
            "evicted", f"- {entry['text']}", Caller("default"), clock.parse(entry["at"]) or 0
        )
        for entry in entries
    ]
    ids = {record.facts["id"]: entry["id"] for record, entry in zip(made, entries, strict=True)}
    with tempfile.TemporaryDirectory() as folder:
        repo = Installed(Path(folder) / "repo")
        archive = repo.root / "data/agents/default/archive/2026-01-01-all.md"
        archive.parent.mkdir()
        archive.write_text("\n".join(record.text for record in made), encoding="utf-8")
        answers = calls(
            repo, "memory_recall", [{"query": q, "limit": max(DEPTHS)} for q in queries]
        )
        said = [repo.fire("userPromptSubmitted", prompt=query) for query in queries]
    return (
        [[ids.get(result["id"], "") for result in answer["results"]] for answer in answers],
        [[ids[word] for word in re.findall(r"\w+", text) if word in ids] for text in said],
    )


def by_bm25(entries: list[dict[str, Any]], queries: list[str]) -> Found:
    search = f"SELECT id FROM texts WHERE texts MATCH ? ORDER BY bm25(texts) LIMIT {max(DEPTHS)}"
    any_word = [
        " OR ".join(f'"{word}"' for word in set(content_words(q))) or "none" for q in queries
    ]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE texts USING fts5 (id UNINDEXED, text, tokenize = porter)")
        db.executemany("INSERT INTO texts VALUES (:id, :text)", entries)
        return [[found for (found,) in db.execute(search, [query])] for query in any_word]


def share(cues: list[dict[str, Any]], found: Found, kind: str, depth: int | None = None) -> float:
    """The percentage of one kind's cues that get the right entry or, if they have none, any."""
    return mean(
        100 * any(name in cue["relevant"] or not cue["relevant"] for name in ids[:depth])
        for cue, ids in zip(cues, found, strict=True)
        if cue["kind"] == kind
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    entries = rows(folder / "entries.jsonl")
    cues = sorted(rows(folder / "cues.jsonl"), key=lambda cue: cue["part"])
    baseline: Found = []
    searched: Found = []
    recalled: Found = []
    for part in sorted({cue["part"] for cue in cues}):
        own = [entry for entry in entries if entry["part"] == part]
        queries = [cue["text"] for cue in cues if cue["part"] == part]
        baseline += by_bm25(own, queries)
        by_search, by_prompt = by_tierkeep(own, queries)
        searched += by_search
        recalled += by_prompt
    counts = Counter(cue["kind"] for cue in cues)
    print(f"| Search, for {counts['relevant']} cues | In 3 | In 5 |\n| - | - | - |")
    for name, found in (("FTS5's `bm25()`", baseline), ("Tierkeep", searched)):
        shares = [f"{share(cues, found, 'relevant', depth):.1f}" for depth in DEPTHS]
        print(f"| {name} | {' | '.join(shares)} |")
    met = share(cues, searched, "relevant", DEPTHS[0]) >= TARGET
    print("\n| As a prompt | Cues | Share | Target |\n| - | - | - | - |")
    for kind, (label, least, most) in PROMPT_TARGETS.items():
        value = share(cues, recalled, kind)
        met &= least <= value <= most
        target = f"at least {least}" if least else f"at most {most}"
        print(f"| {label} | {counts[kind]} | {value:.1f} | {target} |")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
