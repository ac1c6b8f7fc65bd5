import errno
import json
import os

import pytest

from memory.agent import DAY
from support.project import MEMORY
from tierkeep.cli.main import main
from tierkeep.memory import history
from tierkeep.workspace import files, journal

WORKING = f"{MEMORY}/working.md"


@pytest.fixture
def person(agent, monkeypatch, capsys):
    """Runs a command, and gives what it printed."""
    monkeypatch.chdir(agent.project.root)
    monkeypatch.delenv("COPILOT_AGENT_SESSION_ID", raising=False)

    def run(*words, status=0):
        got, printed = main(list(words)), capsys.readouterr()
        assert got == status, printed
        return printed.err if status else printed.out

    return run


def latest(agent):
    return history.writes(agent.repo)[0].id


def test_history_says_who_changed_what(agent, person):
    entry = agent.add("Old")
    agent.save(replace=[{"id": entry, "text": "New"}])
    shown = person("history", "-n", "1")
    assert "save  default  run run1" in shown and "-- Old" in shown and "+- New" in shown
    (write,) = json.loads(person("history", latest(agent), "--json"))["writes"]
    assert write["session"] == "session-1" and f"{MEMORY}/working.md" in str(write["files"])
    assert "no agent" in person("history", "--agent", "nobody", status=1)
    assert "no write" in person("history", "nothing", status=1)


def test_undo_steps_back_byte_for_byte_and_can_be_undone(agent, person):
    versions = [agent.read()]
    for text in ("One", "Two"):
        agent.now += DAY
        agent.add(text)
        versions.append(agent.read())
    for version in versions[-2::-1]:
        person("undo")
        assert agent.read() == version
    assert "One" in agent.archive() and not list(agent.folder.glob("runs/*/*.md"))
    assert "nothing to undo" in person("undo", status=1)
    person("undo", latest(agent))
    assert agent.read() == versions[1]
    person("undo")
    assert agent.read() == versions[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_older_write_is_taken_back_and_later_ones_stay(agent, person, encoding):
    text = "## Current State\n\n* A\n* B\n  * child\n* C\n\n| a |\n| - |\n\n### Notes\n\nText\n"
    agent.write(text.replace("\n", "\r\n").encode(encoding))
    before = agent.texts()
    agent.save(
        remove=[agent.id_of(words) for words in ("B", "| a", "Notes")],
        replace=[{"id": agent.id_of("C"), "text": "Changed"}],
        add=[{"section": "Current State", "text": "Added"}],
    )
    older = latest(agent)
    agent.add("Later", "Pending")
    person("undo", older)
    assert agent.texts() == [*before, "Later"]
    assert "* B\r\n  * child\r\n* C\r\n" in (agent.folder / "working.md").read_bytes().decode(
        encoding
    )
    assert "undone already" in person("undo", older, status=1)


def test_a_write_whose_entry_was_changed_since_is_refused(agent, person):
    entry = agent.add("One")
    older = latest(agent)
    agent.save(replace=[{"id": entry, "text": "Two"}])
    before = agent.files()
    assert "changed since" in person("undo", older, status=1) and agent.files() == before


def test_lines_of_the_log_and_upkeep_are_taken_back_in_place(agent, person):
    def log(text):
        agent.call("memory_log", verb="did", text=text)
        return latest(agent)

    first, _ = log("one"), log("two")
    agent.now += 40 * DAY
    log("three")
    agent.call("memory_maintain")
    upkeep, _ = latest(agent), log("four")
    person("undo", upkeep)
    person("undo", first)
    lines = agent.read("events.log").splitlines()[1:]
    assert [line.split()[-1] for line in lines] == ["two", "three", "four"]


def test_undo_returns_what_the_second_line_set_aside(agent, person):
    agent.project.write("edit.sh", f"echo '- By hand' >> {MEMORY}/working.md\n")
    assert "Tierkeep restored" in agent.project.agent_runs("sh edit.sh")
    assert "-- By hand" in person("history", "-n", "1")
    person("undo")
    assert "Tierkeep restored" not in agent.project.agent_runs("make -v")
    assert "By hand" in agent.read() and "Nothing waits" in person("approve")
    person("undo", latest(agent))
    assert "By hand" not in agent.read()


def test_undo_returns_entries_that_git_overwrote_and_keeps_those_it_brought(agent, person):
    agent.add("Not committed")
    kept = journal.store_blob(agent.repo, agent.read().encode())
    agent.write("## Current State\n\n- From git\n")
    journal.log_event(agent.repo, "checkout", agent.now, files=[{"path": WORKING, "before": kept}])
    person("undo", latest(agent))
    assert agent.texts() == ["From git", "Not committed"]


def test_a_save_that_is_taken_back_is_no_longer_told_as_the_last_run(agent, person):
    for agent.run in ("first", "second"):
        agent.save(summary=f"The {agent.run} run", next=[f"After the {agent.run}"])
    person("undo")
    told = agent.call("memory_load")["text"] + agent.read("last-session.md")
    assert "After the first" in told and "second" not in told


def test_an_undo_that_is_cut_short_is_completed_with_its_removals(agent, person, monkeypatch):
    (agent.folder / "working.md").unlink()
    agent.add("One")

    def remove(path):
        raise OSError(errno.EIO, os.strerror(errno.EIO), path)

    with monkeypatch.context() as patch:
        patch.setattr(files, "remove", remove)
        assert "cut short" in person("undo", status=1)
    journal.recover(agent.repo)
    assert not (agent.folder / "working.md").exists() and "One" in agent.archive()


def test_undo_is_refused_to_an_agent_and_without_the_versions(agent, person, monkeypatch):
    agent.add("One")
    files.expire(agent.repo.state_path("journal", "blobs"), float("inf"))
    assert "no longer has" in person("undo", status=1) and "no longer has" in person("history")
    monkeypatch.setenv("COPILOT_AGENT_SESSION_ID", "1")
    assert "Only a person" in person("undo", status=1)
    assert "memory_maintain" in person("maintain", status=1)
