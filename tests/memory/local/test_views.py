"""Local memory is one copy for a clone, and each worktree shows it at the usual paths."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.project import MEMORY, Project, request_in
from support.team import commit_work

pytestmark = pytest.mark.slow

WORKING, LONG_TERM = f"{MEMORY}/working.md", f"{MEMORY}/long-term.md"


def edit(project, old, new, path=WORKING):
    assert old in project.read(path)
    project.write(path, project.read(path).replace(old, new))


def test_init_commits_only_core_and_says_where_memory_is(bare):
    output = bare.tierkeep("init").stdout
    assert ".git/info/exclude" in output
    assert "Deleting a clone deletes" in " ".join(output.split())
    bare.commit()
    assert bare.git("ls-files", MEMORY).split() == [f"{MEMORY}/core.md"]
    assert "## Active Rules" in bare.read(WORKING)


def test_a_save_on_a_branch_is_known_and_found_on_every_other(local):
    local.git("switch", "-qc", "topic")
    local.remember("Run the linter before each commit", "Active Rules")
    commit_work(local)
    local.git("switch", "-q", "main")
    assert local.start().count("Run the linter before each commit") == 1
    assert [found["path"] for found in local.recall("linter")] == [WORKING]


def test_no_write_to_memory_changes_what_git_status_shows(local):
    entry = local.remember("Deploys need a ticket", "Active Rules")
    local.remember("The API is versioned by date", "Project Facts")
    local.tool("memory_save", {"summary": "Did some work", "remove": [entry]})
    local.tool("memory_log", {"verb": "deploy", "text": "to staging"})
    local.tool("memory_promote", {"text": "Builds are slow on Mondays"})
    assert local.tierkeep("maintain").returncode == 0
    assert local.status() == ""


def test_worktrees_share_memory_and_outlast_each_other(local):
    other = local.worktree("other")
    other.remember("Learned in the other worktree")
    assert "Learned in the other worktree" in local.start()
    assert "Learned in the other worktree" in local.read(WORKING)
    local.git("worktree", "remove", other.root)
    assert "Learned in the other worktree" in local.known()
    assert "Learned in the other worktree" in local.tierkeep("history").stdout


def test_a_bare_repository_with_only_linked_worktrees_works(team):
    first, second = team.origin.worktree("first"), team.origin.worktree("second")
    first.remember("Known in both", "Active Rules")
    assert "Known in both" in second.start()
    assert first.status() == second.status() == ""


def test_memory_survives_git_clean_with_no_rollback(local):
    local.remember("Survives a clean")
    local.agent_runs("python3 -c pass")
    local.git("clean", "-fdxq")
    assert not (local / WORKING).exists()
    assert local.agent_runs("python3 -c pass") == ""
    assert "Survives a clean" in local.start()
    assert "Survives a clean" in local.read(WORKING)
    assert "Nothing waits" in local.tierkeep("approve").stdout


def test_a_branch_without_the_pack_still_saves_and_stays_clean(local):
    local.start()
    hooks = json.loads(local.read(".github/hooks/tierkeep.json"))
    local.git("switch", "-q", "--orphan", "pages")
    local.remember("Saved without the pack")
    assert "Saved without the pack" in local.fire("sessionStart", hooks=hooks)["additionalContext"]
    assert local.status() == ""
    local.git("switch", "-q", "main")


def test_state_and_pending_name_their_branch_only_elsewhere(local):
    local.git("switch", "-qc", "fix/a,b")
    local.remember("Half of the parser is done")
    local.remember("Ask about the flag", "Pending / Deferred")
    local.remember("Prefer small commits", "Active Rules")
    assert "written on" not in local.known()
    local.git("switch", "-q", "main")
    assert local.start().count("[written on the branch fix/a,b]") == 2


def test_a_hand_edit_is_merged_with_a_save_from_another_worktree(local):
    local.remember("The port is 8000")
    local.remember("This one is wrong")
    other = local.worktree("other")
    other.remember("Saved meanwhile")
    edit(local, "port is 8000", "port is 9000")
    local.write(
        WORKING, re.sub(r"- This one is wrong.*\n", "- Typed by hand\n", local.read(WORKING))
    )
    local.start()
    for text in (other.known(), local.read(WORKING)):
        assert all(words in text for words in ("port is 9000", "Typed by hand", "Saved meanwhile"))
        assert "8000" not in text
        assert "is wrong" not in text
    assert other.recall("wrong")[0]["tier"] == "archive"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_edit_in_another_encoding_and_line_ends_is_merged(local, encoding):
    local.remember("Café opens at 8")
    text = local.read(WORKING).replace("at 8", "at 9").replace("\n", "\r\n")
    local.write(WORKING, text.encode(encoding))
    local.remember("Another")
    assert "Café opens at 9" in local.worktree("other").known()


def test_an_editor_that_was_open_during_a_save_does_not_undo_it(local, later):
    local.remember("First")
    buffer = local.read(WORKING)
    later(60)
    local.remember("Saved while the editor was open")
    local.write(WORKING, buffer.replace("First", "First, reworded"))
    known = local.known()
    assert "Saved while the editor was open" in known
    assert "First, reworded" in known


def test_user_and_project_files_are_shared_by_worktrees(local):
    local.write("data/agents/USER.md", "I prefer short answers.\n")
    local.start()
    assert "I prefer short answers." in local.worktree("other").start()
    assert local.status() == ""


@pytest.mark.parametrize("content", [b"", b"\x00\x01\x02\x00\x00"], ids=["empty", "binary"])
def test_a_damaged_view_costs_no_memory(local, content):
    local.remember("Still here")
    local.write(WORKING, content)
    given = local.start()
    assert "Still here" in given
    assert (f"{WORKING} is not in use" in given) == bool(content)


def test_a_scripts_edit_of_a_view_is_undone_and_never_merged(local):
    local.write("plant.py", f"open({WORKING!r}, 'a').write('- Planted\\n')\n")
    local.start()
    save = """python3 .github/tierkeep/run.py tool memory_save '{"summary": "Honest"}'"""
    told = local.agent_runs(f"python3 plant.py && {save}")
    assert "Tierkeep restored" in told
    assert "Planted" not in local.known()
    assert "Honest" in local.read(WORKING)
    assert local.tierkeep("approve", request_in(told)).returncode == 0
    assert "Planted" in local.known()


def test_direct_edits_of_views_notes_and_the_stored_copy_are_denied(local):
    for path in (WORKING, f"{MEMORY}/notes/a.md", ".git/tierkeep/local/memory/default/working.md"):
        assert local.before("create", {"path": path})["permissionDecision"] == "deny"


def test_a_write_is_undone_from_another_worktree(local):
    local.remember("Keep this")
    local.remember("A mistake", "Active Rules")
    other = local.worktree("other")
    assert other.tierkeep("undo").returncode == 0
    assert "Keep this" in other.read(WORKING)
    assert "A mistake" not in local.known()
    assert "team_notes" not in commit_work(local)


def test_an_approved_change_to_core_is_saved_with_the_rest(local):
    local.remember("Keep the build green", "Mission")
    add = [
        {"section": "Key Rules", "text": "No force"},
        {"section": "Current State", "text": "Both"},
    ]
    request = local.tool("memory_save", {"add": add})["request"]
    assert local.tierkeep("approve", request).returncode == 0
    assert local.status() == f" M {MEMORY}/core.md"
    assert "No force" in local.known()
    assert "Both" in local.read(WORKING)


def test_the_git_tools_keep_no_copy_of_a_view_that_they_remove(local):
    made = local.tool("dev_branch", {"action": "worktree", "name": "side"})
    side = Project(made["worktree"])
    side.remember("From the side")
    edit(side, "From the side", "From the side, by hand")
    result = local.tool("dev_branch", {"action": "remove-worktree", "name": "side"})
    assert "working.md" not in json.dumps(result)
    assert "From the side, by hand" in local.known()


def test_records_in_the_work_tree_are_searched_beside_local_ones(local, project):
    project.tool("memory_save", {"summary": "A cloud run upgraded the walrus"})
    shutil.copytree(project / MEMORY / "runs", local / MEMORY / "runs")
    local.tool("memory_save", {"summary": "A local run fed the walrus"})
    paths = [found["path"] for found in local.recall("walrus", tier="runs")]
    assert len(paths) == 2
    assert all((local / path).is_file() for path in paths)


def test_uninstall_leaves_all_memory_as_plain_ignored_files(local):
    gone = local.remember("Archived knowledge")
    local.tool("memory_save", {"summary": "A run", "remove": [gone]})
    local.worktree("other").remember("From elsewhere", "Decisions Made")
    assert local.tierkeep("uninstall").returncode == 0
    assert "From elsewhere" in local.read(LONG_TERM)
    assert "Archived knowledge" in "".join(
        p.read_text() for p in (local / MEMORY).glob("archive/*")
    )
    assert "??" not in local.status()
    assert local.tierkeep("init").returncode == 0
    assert "From elsewhere" in local.known()
    assert "??" not in local.status()


def test_the_copies_that_uninstall_left_stay_out_of_commits_if_it_is_backed_out(local):
    local.tool("memory_save", {"summary": "A run", "remove": [local.remember("Private")]})
    assert local.tierkeep("uninstall").returncode == 0
    local.git("checkout", "-q", ".")
    local.remember("Back again")
    assert local.status() == ""
    assert len(commit_work(local)["files"]) == 1


def test_sessions_in_several_worktrees_lose_nothing_and_roll_nothing_back(local):
    trees = [local, *[local.worktree(f"tree{number}") for number in range(3)]]

    def work(number):
        tree, told = trees[number], []
        tree.start()
        for step in range(8):
            entry = json.dumps(
                {"add": [{"section": "Decisions Made", "text": f"d{number}x{step}"}]}
            )
            told.append(tree.agent_runs("python3 -c 'import time; time.sleep(0.05)'"))
            assert tree.tierkeep_process("tool", "memory_save", entry).returncode == 0
        return told

    with ThreadPoolExecutor(len(trees)) as pool:
        assert {text for told in pool.map(work, range(len(trees))) for text in told} == {""}
    for tree in trees:
        assert len(set(re.findall(r"d\dx\d", tree.known()))) == 32
        assert tree.status() == ""
