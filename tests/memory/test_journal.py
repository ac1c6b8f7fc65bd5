import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from memory.agent import Agent
from tierkeep.memory import save
from tierkeep.workspace import files, journal
from tierkeep.workspace.errors import Refusal

pytestmark = pytest.mark.slow

SAVER = Path(__file__).with_name("saver.py")
OLD = "## Current State\n\n- Old <!-- tk id=old -->\n"
# It writes three files: the archive, working.md and long-term.md.
SAVE = {"remove": ["old"], "summary": "New", "add": [{"section": "Decisions", "text": "New"}]}
NONE, ALL = [False] * 3, [True] * 3


@pytest.fixture
def agent(in_each_layout):
    return Agent(in_each_layout)


def journal_path(agent, *parts):
    is_local = agent.memory.is_local
    return os.path.join(
        (agent.repo.local_path if is_local else agent.repo.state_path)("journal"), *parts
    )


def start(agent, calls, *fault):
    command = [sys.executable, SAVER, agent.repo.root, json.dumps(calls), *map(str, fault)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def adding(text):
    return {"add": [{"section": "Current State", "text": text}]}


def written(agent):
    return ["Old" in agent.archive(), "New" in agent.read(), "New" in agent.read("long-term.md")]


def staged(agent):
    return files.list_dir(journal_path(agent, "staged"))


def each_step(agent, fault):
    """Run the save with a fault at one step after another, and give what it printed."""
    for step in itertools.count(1):
        assert step < 80
        for name in ("archive", journal_path(agent)):
            shutil.rmtree(agent.folder / name, ignore_errors=True)
        agent.write(OLD)
        agent.write("## Decisions Made\n", "long-term.md")
        output = start(agent, [["memory_save", SAVE]], fault, step).communicate(timeout=60)[0]
        if '"saved"' in output:
            return
        yield output


def fail_to_place(agent, monkeypatch, name):
    """Leave the save unfinished, from the file of that name on."""

    def rename(source, target):
        if "staged" in source and name in target:
            raise OSError(errno.EIO, os.strerror(errno.EIO), target)
        os.replace(source, target)

    agent.write(OLD)
    monkeypatch.setattr(files, "rename", rename)
    assert "cut short" in agent.call("memory_save", **SAVE)["error"]


def test_many_processes_saving_at_once_lose_nothing(agent):
    facts = [[f"<{writer}.{n}>" for n in range(8)] for writer in range(6)]
    processes = [
        start(
            agent,
            [["memory_save", {"add": [{"section": "History", "text": f * 60}]}] for f in own]
            + [["memory_log", {"verb": "did", "text": fact}] for fact in own],
        )
        for own in facts
    ]
    assert not any('"error"' in process.communicate(timeout=120)[0] for process in processes)
    kept, log = agent.read("long-term.md") + agent.archive(), agent.read("events.log")
    assert all(kept.count(f * 60) == log.count(f) == 1 for own in facts for f in own)
    assert agent.archive() and len(agent.read("long-term.md")) <= 10240


def test_a_save_killed_at_any_step_is_completed_or_dropped_by_the_next_call(agent):
    seen = []
    for _ in each_step(agent, "kill"):
        at_death = written(agent)
        assert "Old" in agent.read() + agent.archive()
        assert "Warning" not in agent.load()
        assert written(agent) in (NONE, ALL) and not staged(agent)
        assert {path.suffix for path in agent.files()} == {".md", ".log"}
        seen.append((sum(at_death), written(agent) == ALL))
    assert set(seen) >= {(0, False), (0, True), (1, True), (2, True)}


def test_a_full_disk_at_any_step_changes_nothing_or_says_that_the_save_is_kept(agent):
    for output in each_step(agent, "full"):
        agent.load()
        assert "No space left" in output and not staged(agent)
        assert written(agent) == (ALL if "cut short" in output else NONE)


def test_an_edit_after_a_crash_stays_and_the_save_that_had_not_begun_is_dropped(agent, monkeypatch):
    with monkeypatch.context() as patch:
        fail_to_place(agent, patch, "archive")
    agent.write(OLD + "- By hand\n")
    assert "By hand" in agent.load()
    assert written(agent) == NONE and not staged(agent)


def test_an_edit_after_a_crash_stays_and_the_rest_of_a_begun_save_is_made(agent, monkeypatch):
    with monkeypatch.context() as patch:
        fail_to_place(agent, patch, "working.md")
    agent.write(OLD + "- By hand\n")
    assert "By hand" in agent.load()
    assert written(agent) == [True, False, True]


def test_a_write_that_cannot_be_completed_stops_other_writes_but_no_read(agent, monkeypatch):
    fail_to_place(agent, monkeypatch, "working.md")
    assert "Old" in agent.load()
    assert "earlier write" in agent.refused(summary="More")


def test_an_unfinished_write_in_a_newer_format_is_left_alone(agent, monkeypatch):
    with monkeypatch.context() as patch:
        fail_to_place(agent, patch, "working.md")
    log = Path(journal_path(agent, "log.jsonl"))
    log.write_text(log.read_text().replace('"v": 1', '"v": 2'))
    assert "Upgrade Tierkeep" in agent.refused(summary="More")
    assert staged(agent)


def test_a_file_edited_since_it_was_read_is_not_overwritten(agent):
    change = journal.FileWrite(agent.memory.path("working.md"), b"as it was read", b"ours")
    with journal.Writer(agent.repo) as writer, pytest.raises(Refusal, match="edited during"):
        writer.commit("save", [change], agent.now)
    assert "ours" not in agent.read() and not staged(agent)


def test_the_journal_says_who_saved_and_keeps_both_versions_even_after_a_torn_line(agent):
    journal.log_event(agent.repo, "test", agent.now)
    with open(journal_path(agent, "log.jsonl"), "ab") as log:
        log.write(b'{"v": 1, "id')
    before = agent.read()
    agent.add("A fact")
    line = journal.lines(agent.repo)[-1]
    assert (line["kind"], line["agent"], line["session"]) == ("save", "default", "session-1")
    blobs = [journal.read_blob(agent.repo, line["files"][0][when]) for when in ("before", "after")]
    assert blobs == [before.encode(), agent.read().encode()]
    assert agent.repo.root not in json.dumps(line)


def test_the_journal_keeps_two_logs_and_just_the_blobs_that_they_name(agent, monkeypatch):
    monkeypatch.setattr(journal, "ROTATE_AT", 1200)
    for number in range(20):
        save.save(agent.memory, agent.caller, adding(f"Fact {number}"), agent.now)
    changed = [file for line in journal.lines(agent.repo) for file in line["files"]]
    named = {file[when] for file in changed for when in ("before", "after")}
    assert 3 < len(changed) < 10
    assert set(files.list_dir(journal_path(agent, "blobs"))) == named


def test_a_save_works_where_the_git_directory_is_on_another_disk(agent, monkeypatch):
    def rename(source, target):
        if "staged" in source:
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        os.replace(source, target)

    monkeypatch.setattr(files, "rename", rename)
    agent.write(OLD)
    agent.save(**SAVE)
    assert written(agent) == ALL and not staged(agent)
