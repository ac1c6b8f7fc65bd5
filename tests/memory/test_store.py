"""Files that are not what a tier should be, and what reading one costs."""

import errno
import os
import sys

import pytest

from support.project import CHECKOUT
from tierkeep.memory.recall import lookup
from tierkeep.workspace import files

DAMAGE = {
    "not a file": lambda path: path.mkdir(),
    "is not a file": os.mkfifo,
    "symbolic links": lambda path: path.symlink_to(path.name),
    "leads out of data/agents": lambda path: path.symlink_to("../../../README.md"),
    "NUL bytes": lambda path: path.write_bytes(b"\x89PNG\0\0\1"),
    "not valid utf-16": lambda path: path.write_bytes("cut".encode("utf-16")[:-1]),
    "larger than": lambda path: (path.touch(), os.truncate(path, 30_000_000)),
}
LOAD = """
import sys
sys.path.insert(0, sys.argv[1])
from tierkeep.memory import model_view, store
from tierkeep.memory.recall import lookup
from tierkeep.policy import current
from tierkeep.workspace.repo import Repo
repo = Repo(".")
memory = store.for_agent(repo, current.load(repo), "default")
assert "updated" in model_view.always_loaded(memory, 2e9, with_ids=True)
assert lookup.about_files(memory, ["src/app.py"])
print(*sys.modules)
"""


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_file_that_cannot_be_read_is_named_with_the_cause_and_blocks_no_other(agent, cause):
    for name in ("working.md", "events.log"):
        (agent.folder / name).unlink()
        DAMAGE[cause](agent.folder / name)
    text = agent.call("memory_load")["text"]
    assert "## Identity" in text and "working.md cannot be read" in text and cause in text
    assert cause in agent.refused(summary="x")
    assert cause in agent.refused("memory_log", verb="fix", text="x")
    agent.add("Still works", "Decisions Made")


def test_a_file_that_is_closed_to_us_is_not_taken_for_an_empty_one(agent, monkeypatch):
    def read(path, real=files.read):  # a mode would not stop root, as whom CI may run
        if path.endswith("working.md"):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        return real(path)

    monkeypatch.setattr(files, "read", read)
    assert "Permission denied" in agent.load()
    assert "Permission denied" in agent.refused(summary="x")


def test_the_archive_is_not_written_through_a_link_that_leads_out(agent):
    (agent.folder / "archive").symlink_to(agent.project / "src")
    assert "leads out" in agent.refused(remove=[agent.add("x")])
    assert os.listdir(agent.project / "src") == ["app.py"]


def test_a_link_within_the_agents_folder_and_a_files_mode_are_kept(agent):
    (agent.folder / "working.md").rename(agent.folder / "notes.md")
    (agent.folder / "working.md").symlink_to("notes.md")
    (agent.folder / "notes.md").chmod(0o600)
    agent.add("A fact")
    assert "A fact" in agent.read("notes.md")
    assert (agent.folder / "working.md").stat().st_mode & 0o777 == 0o600


def test_a_link_does_not_let_a_save_reach_core_or_another_agents_memory(agent):
    agent.project.write("data/agents/other/working.md", "## Current State\n")
    for target in ("../other/working.md", "core.md"):
        (agent.folder / "working.md").unlink()
        (agent.folder / "working.md").symlink_to(target)
        assert "link" in agent.refused(summary="x")


def test_a_tier_of_too_many_lines_is_neither_read_nor_written(agent):
    agent.project.set_policy("memory:\n  limits:\n    working: 1000000\n")
    additions = [{"section": "Pending", "text": name + "\n" * 19_000 + name} for name in "abc"]
    assert "more than 50,000 lines" in agent.refused(add=additions)
    agent.write("- a\n" * 50_001)
    assert "more than 50,000 lines" in agent.load()


def test_a_very_long_tier_is_cut_with_a_warning(agent):
    agent.write("## Current State\n\n" + f"- {'word ' * 20}\n" * 1000)
    text = agent.load()
    assert "Read the file for the rest" in text and len(text) < 70_000


def work_done(action):
    """Lines of Python run, which unlike time are the same on every machine."""
    lines, tracer = 0, sys.gettrace()

    def count(*_):
        nonlocal lines
        lines += 1
        return count

    sys.settrace(count)
    try:
        action()
    finally:
        sys.settrace(tracer)
    return lines


@pytest.mark.parametrize(
    "piece",
    [
        "- a\n",
        "a\n\n",
        "```a\n",
        "<!--\n",
        "## a\n- b\n",
        "### a\n",
        "a.py/",
        "## Last updated 1 x\n",
    ],
)
def test_work_grows_in_step_with_the_size_of_a_tier(agent, piece):
    def load_and_save():
        agent.load()
        lookup.about_files(agent.memory, ["a.py"])
        agent.call("memory_save", summary="x")

    work = []
    for count in (100, 400):
        agent.write("## Current State\n" + piece * count)
        work.append(work_done(load_and_save))
    assert work[1] < 5 * work[0]


def test_a_save_of_many_entries_does_not_read_the_tier_for_each(agent):
    work = []
    for count in (1, 30):
        agent.write("## Current State\n" + "- a\n" * 300)
        additions = [{"section": "Current State", "text": str(n)} for n in range(count)]
        work.append(work_done(lambda add=additions: agent.save(add=add)))
    assert work[1] < 2 * work[0]


def test_loading_what_tools_wrote_imports_nothing_slow(agent):
    agent.save(summary="A clearer task-list, basic checks: https://example.com/a, ops@example.com")
    agent.add("Café ✅ in src/app.py", cites=["src/app.py"])
    done = agent.project.run(sys.executable, "-I", "-S", "-c", LOAD, CHECKOUT / "src")
    assert done.returncode == 0, done.stderr
    assert not {"re", "json", "typing", "dataclasses", "pathlib", "datetime"} & {
        *done.stdout.split()
    }
