"""Memory never blocks git, and git never loses memory."""

import sys

import pytest

from support.project import MEMORY

pytestmark = pytest.mark.slow

LOG = f"{MEMORY}/events.log"
KILL = 'kill -9 "$(cat .git/tool.pid)"'


@pytest.mark.parametrize(
    "step",
    [
        {"action": "pull"},
        {"action": "pull", "rebase": True},
        {"action": "merge", "ref": "origin/main"},
        {"action": "rebase", "ref": "origin/main"},
        {"action": "cherry-pick", "ref": "origin/main"},
    ],
    ids=lambda step: "-".join(map(str, step.values())),
)
def test_a_sync_merges_committed_and_uncommitted_memory_with_the_other_sides(agent, mate, step):
    mate.remember("From the teammate")
    mate.log("theirs")
    mate.share("theirs.txt")
    for number in (1, 2):
        agent.remember(f"Committed {number}")
        agent.log(f"committed {number}")
        agent.work(f"ours{number}.txt")
    agent.remember("Uncommitted")
    agent.log("uncommitted")
    agent.write("data/agents/other/working.md", "## Current State\n\n- Untracked\n")

    assert agent.dev("sync", **step)["moved"]

    for text in ("From the teammate", "Committed 1", "Committed 2", "Uncommitted"):
        assert agent.working().count(text) == 1
    notes = [line.partition("note: ")[2] for line in agent.read(LOG).splitlines()[1:]]
    assert sorted(notes) == ["committed 1", "committed 2", "theirs", "uncommitted"]
    assert "Untracked" in agent.read("data/agents/other/working.md")
    committed = agent.git("show", f"HEAD:{MEMORY}/working.md")
    assert "From the teammate" in committed and "Uncommitted" not in committed
    assert "under_way" not in agent.dev("status") and (agent / "theirs.txt").exists()


@pytest.mark.parametrize("ignored", [False, True])
def test_untracked_memory_merges_with_a_tracked_file_of_its_name(agent, mate, ignored):
    name = "data/agents/other/working.md"
    mate.share(name, "## Current State\n\n- Theirs\n")
    agent.write(".git/info/exclude", "data/\n" * ignored)
    agent.write(name, "## Current State\n\n- Ours\n")
    agent.dev("sync", "pull")
    assert agent.read(name) == "## Current State\n\n- Theirs\n- Ours\n"


def test_staged_memory_does_not_block_a_merge(agent, mate):
    mate.share("theirs.txt")
    agent.work("ours.txt")
    agent.remember("Staged")
    agent.git("add", MEMORY)
    agent.dev("sync", "pull")
    assert "Staged" in agent.working()


def test_a_round_trip_through_a_branch_that_lacks_an_entry_revives_nothing(agent):
    agent.dev("branch", "start", name="topic")
    done, stale = agent.remember("Done"), agent.remember("Stale")
    agent.work("a")
    agent.save(remove=[done], replace=[{"id": stale, "text": "Fresh"}])
    before = agent.files()
    agent.dev("branch", "switch", name="main")
    assert "Fresh" in agent.working()
    agent.dev("branch", "switch", name="topic")
    assert agent.files() == before


def test_a_round_trip_through_a_branch_without_the_pack(agent):
    agent.git("branch", "bare", agent.git("commit-tree", "-m", "Bare", "HEAD:src"))
    agent.remember("Kept")
    before = agent.files()
    agent.dev("branch", "switch", name="bare")
    assert "Kept" in agent.working()
    agent.dev("branch", "switch", name="main")
    assert agent.files() == before


def test_a_checkout_with_crlf_keeps_its_line_ends(agent, mate):
    agent.git("config", "core.autocrlf", "true")
    (agent / MEMORY / "working.md").unlink()
    agent.git("checkout", "--", MEMORY)
    mate.remember("Theirs")
    mate.share()
    agent.remember("Ours")
    agent.dev("sync", "pull")
    data = (agent / MEMORY / "working.md").read_bytes()
    assert b"Theirs" in data and b"Ours" in data and data.count(b"\n") == data.count(b"\r\n")


@pytest.mark.parametrize("action", ["merge", "rebase"])
@pytest.mark.parametrize("end", ["continue", "abort"])
def test_memory_is_there_during_a_conflict_and_what_is_saved_then_is_kept(agent, mate, action, end):
    mate.remember("Theirs")
    mate.share("README.md")
    agent.remember("Committed")
    agent.work("README.md", "ours\n")
    agent.remember("Before")
    assert agent.dev("sync", action, ref="origin/main")["conflicts"] == ["README.md"]
    assert "Before" in agent.working()
    agent.remember("During")
    agent.dev("files", "resolve", paths=["README.md"], keep="both")
    agent.dev("sync", end)
    counts = [agent.working().count(text) for text in ("Committed", "Before", "During", "Theirs")]
    assert counts == [1, 1, 1, end == "continue"]
    assert agent.git("status", "-s", ":!*/runs/*") == f" M {MEMORY}/working.md"


def test_a_conflict_in_memory_that_a_persons_merge_left_is_settled(agent, mate):
    mate.remember("Theirs")
    mate.share()
    agent.remember("Ours")
    agent.commit()
    agent.git("config", "--remove-section", "merge.tierkeep")
    assert agent.run("git", "pull", "--no-rebase").returncode
    agent.dev("sync", "continue")
    assert "Theirs" in agent.working() and "Ours" in agent.working()
    assert agent.git("status", "-s") == ""


def test_a_revert_undoes_the_code_and_leaves_what_was_learned(agent):
    agent.remember("Learned")
    commit = agent.work("a")
    agent.remember("Later")
    memory = agent.working()
    assert agent.dev("sync", "revert", ref=commit)["files"] == ["a"]
    assert agent.working() == memory and not (agent / "a").exists()


def test_memory_is_back_when_git_refuses(agent, mate):
    mate.remember("Theirs")
    mate.share("README.md")
    agent.remember("Ours")
    agent.write("README.md", "uncommitted\n")
    agent.git("fetch")
    agent.follow(agent.refused("sync", "pull"))
    agent.dev("sync", "pull")
    assert "Theirs" in agent.working() and "Ours" in agent.working()


def test_the_next_call_completes_a_step_that_was_killed(agent, mate):
    mate.remember("Theirs")
    mate.share()
    agent.remember("Carried")
    agent.hook("post-merge", KILL)
    call = 'echo $$ > .git/tool.pid; exec "$0" -m tierkeep tool dev_sync \'{"action": "pull"}\''
    assert agent.run("sh", "-c", call, sys.executable).returncode == -9
    assert "Carried" not in agent.working()
    agent.remember("Meanwhile")
    agent.dev("status")
    assert [agent.working().count(text) for text in ("Theirs", "Carried", "Meanwhile")] == [1, 1, 1]


def test_memory_behind_a_link_is_carried_and_protected(agent, mate):
    mate.git("mv", "data/agents", "kept")
    (mate / "data").mkdir(exist_ok=True)
    (mate / "data/agents").symlink_to("../kept")
    mate.share()
    agent.git("pull", "-q")
    mate.remember("Theirs")
    mate.share()
    agent.remember("Ours")
    agent.dev("sync", "pull")
    agent.dev("files", "restore", paths=["."])
    assert "Theirs" in agent.working() and "Ours" in agent.working()


def test_an_earlier_wording_on_another_branch_is_not_revived(agent):
    entry = agent.remember("First")
    agent.work("a")
    agent.dev("branch", "start", name="topic")
    agent.save(replace=[{"id": entry, "text": "Second"}])
    agent.work("b")
    agent.save(replace=[{"id": entry, "text": "Third"}])
    memory = agent.working()
    for name in ("main", "topic"):
        agent.dev("branch", "switch", name=name)
        assert agent.working() == memory


def test_an_entry_that_was_removed_stays_out_when_a_stopped_rebase_replays_it(agent, mate):
    agent.work("README.md", "ours\n")
    entry = agent.remember("Done")
    agent.work("a")
    agent.save(remove=[entry])
    mate.write(f"{MEMORY}/working.md", mate.working().replace("Updated\n\n20", "Updated\n\n29"))
    mate.share("README.md")
    agent.dev("sync", "rebase", ref="origin/main")
    agent.dev("files", "resolve", paths=["README.md"], keep="both")
    agent.dev("sync", "continue")
    assert "Done" not in agent.working()
