import sqlite3
from contextlib import closing

import pytest

from support.project import MEMORY
from tierkeep import Memory, ToolMemory
from tierkeep.api import state

DATABASE = ".git/tierkeep/servers/pager.sqlite"
LONG_TERM = f"{MEMORY}/long-term.md"


def test_a_value_is_local_and_leaves_the_disk_once_it_has_expired(project, memory, later):
    assert memory.put("cursor", {"page": "seventh"}, expires_in=60)
    assert ToolMemory("pager", root=project.root).get("cursor") == {"page": "seventh"}
    assert ToolMemory("other", root=project.root).get("cursor") is None
    assert ToolMemory("pager", root=project.root, user="other").get("cursor") is None
    assert project.git("status", "--porcelain") == ""
    later(61)
    assert memory.get("cursor", "gone") == "gone"
    assert b"seventh" not in (project / DATABASE).read_bytes()


@pytest.mark.parametrize(
    ("value", "seconds", "reason"),
    [(object(), 60, "no JSON form"), ("x" * 200, 60, "would pass"), (1, -1, "expires_in")],
)
def test_a_value_that_cannot_be_kept_leaves_the_old_one(
    memory, caplog, monkeypatch, value, seconds, reason
):
    monkeypatch.setattr(state, "MAX_USER_BYTES", 100)
    memory.put("key", "old", expires_in=60)
    assert not memory.put("key", value, expires_in=seconds)
    assert reason in caplog.text and memory.get("key") == "old"


def test_state_in_a_newer_format_is_left_alone(project, memory, caplog):
    memory.put("key", 1, expires_in=60)
    with closing(sqlite3.connect(project / DATABASE)) as database:
        database.execute("PRAGMA user_version = 2")
    before = (project / DATABASE).read_bytes()
    assert not memory.put("key", 2, expires_in=60)
    assert "Upgrade Tierkeep" in caplog.text and (project / DATABASE).read_bytes() == before


def test_damaged_state_is_set_aside_and_begun_anew(project, memory):
    project.write(DATABASE, "damage" * 100)
    assert memory.get("key") is None
    assert memory.put("key", 1, expires_in=60) and memory.get("key") == 1
    assert project.read(f"{DATABASE}.damaged") == "damage" * 100


@pytest.mark.parametrize(
    "text",
    [
        "",
        'a" = "b',
        "two\n## lines",
        "<!-- tk id=x -->",
        "a --> b",
        "``` `",
        "\\",
        " 東京 ",
        "&lt;",
    ],
)
def test_a_learned_pair_comes_back_as_it_was_given(memory, text):
    assert memory.learn("names", text, text)
    assert memory.learned("names") == {text: text}


def test_a_key_has_one_entry_which_a_person_may_edit(project, memory):
    for value in ("first", "second", "second"):
        assert memory.learn("names", "key", value)
    assert project.read(LONG_TERM).count("pager map names") == 1
    project.write(LONG_TERM, project.read(LONG_TERM).replace("second", "by hand"))
    assert memory.learned("names") == {"key": "by hand"}
    assert memory.learned("other") == ToolMemory("other", root=project.root).learned("names") == {}
    assert memory.learn("names", "key", None) and memory.learned("names") == {}


def test_a_pair_that_a_full_tier_evicts_is_still_known_and_can_change_or_go(project, memory):
    def fill(mark):
        for number in range(3):
            text = f"{mark}{number} " + "word " * 900
            Memory(root=project.root).save(add=[{"section": "History", "text": text}])
        assert "pager map" not in project.read(LONG_TERM)

    for key in ("stays", "changes", "goes"):
        memory.learn("names", key, "old")
    fill("a")
    assert memory.learn("names", "changes", "new") and memory.learn("names", "goes", None)
    fill("b")
    assert memory.learned("names") == {"stays": "old", "changes": "new"}


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("names", "ghp_" + "a1" * 18, "GitHub token"),
        ("names", "x" * 501, "500 characters"),
        ("names", 7, "strings"),
        ("My Map", "x", "name of a map"),
    ],
)
def test_a_pair_that_must_not_be_saved_is_not(project, memory, caplog, name, value, reason):
    assert not memory.learn(name, "key", value)
    assert reason in caplog.text and project.git("status", "--porcelain") == ""
