"""Search on coding text, through the tool and beside SQLite's bm25(). Exits 1 under the target.

The folder has entries.jsonl (`part`, `id`, `at`, `text`) and cues.jsonl (`part`, `text`, and in
`relevant` the ids of the right entries). Each part's entries become one agent's archive.
"""

import argparse
import json
import sqlite3
import sys
import tempfile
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


def rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def by_tierkeep(entries: list[dict[str, Any]], queries: list[str]) -> list[list[str]]:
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
    return [[ids.get(result["id"], "") for result in answer["results"]] for answer in answers]


def by_bm25(entries: list[dict[str, Any]], queries: list[str]) -> list[list[str]]:
    search = f"SELECT id FROM texts WHERE texts MATCH ? ORDER BY bm25(texts) LIMIT {max(DEPTHS)}"
    any_word = [" OR ".join(f'"{word}"' for word in set(content_words(q))) for q in queries]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE texts USING fts5 (id UNINDEXED, text, tokenize = porter)")
        db.executemany("INSERT INTO texts VALUES (:id, :text)", entries)
        return [[found for (found,) in db.execute(search, [query])] for query in any_word]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    entries = rows(folder / "entries.jsonl")
    cues = sorted(
        (c for c in rows(folder / "cues.jsonl") if c["relevant"]), key=lambda c: c["part"]
    )
    print(f"| Search, for {len(cues)} cues | In 3 | In 5 |\n| - | - | - |")
    for name, search in (("FTS5's `bm25()`", by_bm25), ("Tierkeep", by_tierkeep)):
        found = []
        for part in sorted({cue["part"] for cue in cues}):
            own = [entry for entry in entries if entry["part"] == part]
            found += search(own, [cue["text"] for cue in cues if cue["part"] == part])
        pairs = list(zip(cues, found, strict=True))
        shares = [
            mean(100 * any(i in c["relevant"] for i in ids[:k]) for c, ids in pairs) for k in DEPTHS
        ]
        print(f"| {name} | {' | '.join(f'{share:.1f}' for share in shares)} |")
    return int(shares[0] < TARGET)


if __name__ == "__main__":
    sys.exit(main())
