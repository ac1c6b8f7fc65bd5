"""The index follows the files, and repairs itself."""

import _sqlite3
import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.project import MEMORY
from tierkeep.memory.search import index, indexer, items

pytestmark = pytest.mark.slow

INDEX = ".git/tierkeep/recall/index.sqlite"


def test_a_search_changes_no_file_of_the_work_tree(project, tools):
    before = project.files()
    assert tools.results("walrus") == [] and project.files() == before


def test_edits_new_folders_and_deletions_show_at_once(project, tools):
    for word in ("walrus", "beluga", "marlin"):  # of one size, and within a moment
        project.write("data/agents/ops/long-term.md", f"- One\n- A {word}\n")
        assert tools.texts("walrus beluga marlin") == [f"A {word}"]
    shutil.rmtree(project / "data/agents")
    assert tools.texts("marlin") == []
    project.write("data/agents/ops/core.md", "- A marlin again\n")
    assert tools.texts("marlin") == ["A marlin again"]


def test_only_a_file_that_changed_is_read_again(project, tools, monkeypatch):
    monkeypatch.setattr(indexer, "_is_unsettled", lambda path: False)
    tools.remember("A walrus")
    tools.results("walrus")
    read, parse_file = [], items.parse_file
    monkeypatch.setattr(
        items, "parse_file", lambda *given: read.append(given[0]) or parse_file(*given)
    )
    project.write(f"{MEMORY}/working.md", "- A narwhal\n")
    assert tools.texts("narwhal") == ["A narwhal"] and read == ["default/working.md"]


def test_among_many_files_a_record_edited_in_place_is_never_shown_as_it_was(
    project, tools, monkeypatch
):
    tools.open()
    tools.say("A walrus")
    tools.results("walrus")
    monkeypatch.setattr(indexer.Indexer, "update_all", lambda self: None)
    (path,) = (project / "data/agents/_scopes/plan").iterdir()
    path.write_text(path.read_text().replace("A walrus", "A walrus, corrected"))
    assert tools.texts("walrus") == ["A walrus, corrected"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        lambda data: data[:60] + b"\0\0\0\x07" + data[64:],
        lambda data: data.replace(b'{"tier"', b'["tier"'),
    ],
    ids=["empty", "other bytes", "cut", "overwritten", "another version", "one value"],
)
def test_a_damaged_index_is_made_again(project, tools, damage):
    (entry,) = tools.remember("A walrus")
    tools.results("walrus")
    project.write(INDEX, damage((project / INDEX).read_bytes()))
    assert tools.ids("walrus", kind="entry") == [entry]


def test_a_python_without_fts5_is_told_so(tools, monkeypatch):
    class Without(sqlite3.Connection):
        def executescript(self, script):
            raise sqlite3.OperationalError("no such module: fts5")

    connect = sqlite3.connect
    monkeypatch.setattr(_sqlite3, "connect", lambda path: connect(path, factory=Without))
    assert "needs FTS5" in tools.attempt("memory_recall", query="walrus")["error"]


def test_an_index_of_another_version_is_not_used(project, tools, monkeypatch):
    tools.remember("A walrus")
    tools.results("walrus")
    with sqlite3.connect(project / INDEX) as db:
        db.execute("DELETE FROM items")
    db.close()
    monkeypatch.setattr(index, "VERSION", index.VERSION + 1)
    assert tools.texts("walrus", kind="entry") == ["A walrus"]


def test_writers_and_searchers_at_once_lose_nothing_and_need_no_library(project, tools):
    tools.open()

    def work(number):
        said = {"scope": "plan", "role": "a", "text": f"walrus {number}"}
        tool, line = (
            ("scope_record", said) if number % 2 else ("memory_recall", {"query": "walrus"})
        )
        done = project.launcher("tool", tool, stdin=f"{json.dumps(line)}\n" * 15)
        assert done.returncode == 0, done.stdout + done.stderr
        return [json.loads(line).get("id") for line in done.stdout.splitlines()]

    with ThreadPoolExecutor(6) as pool:
        written = {one for ids in pool.map(work, range(6)) for one in ids if one}
    assert len(written) == 45 and set(tools.ids("walrus", limit=100)) == written
