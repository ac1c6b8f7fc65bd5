"""Memory under plain git: branches, clones and the merge driver."""

import pytest

from support.copilot import copilot, save
from support.project import MEMORY

pytestmark = pytest.mark.slow

WORKING = f"{MEMORY}/working.md"


def pull(project, *flags):
    return project.run("git", "pull", "-q", *(flags or ["--no-rebase"]), "../mate", "main")


@pytest.mark.parametrize("how", ["--no-rebase", "--rebase"])
def test_two_clones_that_both_saved_merge_with_no_entry_lost_or_revived(project, how):
    gone, kept = project.remember("Obsolete"), project.remember("To be reworded")
    project.commit()
    mate, mine = project.clone("mate"), project.clone("mine")
    mate.tool("memory_save", {"summary": "Their run", "remove": [gone]})
    mine.tool("memory_save", {"summary": "My run", "replace": [{"id": kept, "text": "Reworded"}]})
    for clone, word in ((mate, "Theirs"), (mine, "Mine")):
        clone.remember(word)
        clone.remember(word, "Decisions Made")
        clone.tool("memory_save", {"add": [{"section": "Project Facts", "text": word}]})
        clone.tool("memory_log", {"verb": "fix", "text": word})
        clone.commit()

    done = pull(mine, how)

    assert done.returncode == 0, done.stdout + done.stderr
    for name in (
        WORKING,
        f"{MEMORY}/long-term.md",
        f"{MEMORY}/events.log",
        "data/agents/MEMORY.md",
    ):
        assert (mine.read(name).count("Theirs"), mine.read(name).count("Mine")) == (1, 1), name
    working = mine.read(WORKING)
    assert "Obsolete" not in working and "To be" not in working and "Reworded" in working
    assert "Their run" in working and "My run" in working and working.count("Last Updated") == 1


@pytest.mark.parametrize("by_hand", [False, True])
def test_two_edits_of_one_entry_conflict_visibly_and_nothing_else_does(project, by_hand):
    if by_hand:
        project.write(
            WORKING, project.read(WORKING).replace("State\n", "State\n\n- Staging runs build 1\n")
        )
    else:
        entry = project.remember("Staging runs build 1")
    project.commit()
    mate = project.clone("mate")
    for clone, number in ((mate, 2), (project, 3)):
        if by_hand:
            clone.write(WORKING, clone.read(WORKING).replace("build 1", f"build {number}"))
        else:
            clone.tool(
                "memory_save", {"replace": [{"id": entry, "text": f"Staging runs build {number}"}]}
            )
        clone.remember(f"Rule {number}", "Active Rules")
        clone.commit()

    assert pull(project).returncode == 1

    _, inside = project.read(WORKING).split("<<<<<<< ours\n")
    conflict, after = inside.split(">>>>>>> theirs\n")
    assert [line[:22] for line in conflict.splitlines()] == [
        "- Staging runs build 3",
        "=======",
        "- Staging runs build 2",
    ]
    assert "Rule 2" in after and "Rule 3" in after


def test_a_session_registers_the_driver_in_a_fresh_clone(project):
    clone = project.clone("clone")
    assert clone.run("git", "config", "merge.tierkeep.driver").returncode == 1
    clone.fire("sessionStart")
    assert "_merge" in clone.git("config", "merge.tierkeep.driver")


def test_with_no_working_launcher_git_merges_by_lines_as_before(project):
    mate = project.clone("mate")
    for clone, heading in ((mate, "Current State"), (project, "Active Rules")):
        clone.write(
            WORKING, clone.read(WORKING).replace(f"{heading}\n", f"{heading}\n\n- {heading}!\n")
        )
        clone.write(".github/tierkeep/engine.zip", "")
        clone.commit()
    project.write(".git/tierkeep/engine.zip", "")
    assert pull(project).returncode == 0 and project.read(WORKING).count("!\n") == 2


@pytest.mark.copilot
def test_a_team_shares_runs_and_merges_with_no_driver_at_all(project):
    project.remember("Only in this clone")
    project.commit()
    done = project.tierkeep("init", "--team")
    assert done.returncode == 0 and "each clone now keeps its own" in done.stdout
    project.commit()
    assert WORKING not in project.git("ls-files") and "Only in this clone" in project.read(WORKING)
    assert "Nothing to do" in project.tierkeep("init").stdout
    mate = project.clone("mate")
    assert mate.tierkeep("check").returncode == 0
    copilot(mate, [save({"summary": "Fixed it in the cloud"})])
    project.tool("memory_save", {"summary": "Worked here later"})
    mate.commit()
    project.commit()
    project.git("config", "--remove-section", "merge.tierkeep")  # as on GitHub

    assert pull(project).returncode == 0

    context = project.fire("sessionStart")["additionalContext"]
    assert "Fixed it in the cloud" in context and context.count("Worked here later") == 1


def test_on_a_team_work_that_was_not_saved_still_reaches_git(project):
    project.tierkeep("init", "--team")
    project.commit()
    project.agent_writes("a.txt")
    project.fire("agentStop", {"stop_hook_active": True})
    project.commit()
    assert "Files touched: a.txt" in project.clone("next").fire("sessionStart")["additionalContext"]


def test_init_suggests_team_where_several_people_commit(project):
    assert "--team" not in project.tierkeep("init").stdout
    project.git("commit", "--allow-empty", "-m", "x", "--author", "Other <other@example.com>")
    assert "init --team" in project.tierkeep("init").stdout


def test_a_teams_own_lines_in_the_roots_git_files_are_kept(project):
    path = "data/agents/.gitignore"
    project.write(path, project.read(path) + "!/USER.md\n")
    project.tierkeep("init", "--team")
    assert project.read(path).endswith(
        "lines.\n!/USER.md\n"
    ) and "/default/working.md" in project.read(path)


def test_per_clone_memory_outlasts_a_visit_to_a_commit_that_tracks_it(project):
    project.git("branch", "older")
    project.tierkeep("init", "--team")
    project.commit()
    project.remember("Only here")
    project.git("checkout", "-q", "older")
    project.fire("sessionStart")
    project.git("checkout", "-q", "main")
    assert "Only here" in project.fire("sessionStart")["additionalContext"]


def test_a_removal_outweighs_upkeep_and_confirmations_do_not_conflict(project):
    entry = project.remember("Cited", cites=["README.md"])
    for _ in range(3):
        project.tool("memory_promote", {"text": "The cache test fails on Mondays"})
    project.commit()
    mate = project.clone("mate")
    mate.tool("memory_save", {"remove": [entry]})
    project.write("README.md", "Changed")
    project.tool("memory_save", {"confirm": [entry]})
    for clone in (mate, project, project):
        clone.tool("memory_promote", {"text": "The cache test fails on Mondays"})
    mate.commit()
    project.commit()
    assert pull(project).returncode == 0 and "Cited" not in project.read(WORKING)
    assert (
        project.tool("memory_promote", {"text": "The cache test fails on Mondays"})["confirmed"]
        == 7
    )


def test_a_merge_of_two_full_tiers_passes_check(project):
    mate = project.clone("mate")
    for clone in (mate, project):
        texts = [f"{clone.root.name} fact {n} " + "word " * 30 for n in range(18)]
        clone.tool("memory_save", {"add": [{"section": "Current State", "text": t} for t in texts]})
        clone.commit()
    assert pull(project).returncode == 0 and len(project.read(WORKING)) > 5120
    assert project.tierkeep("check").returncode == 0
    assert "over its limit" in project.tierkeep("audit").stdout


def test_a_record_file_is_not_appended_to_once_committed(project):
    project.tool("memory_save", {"summary": "One"})
    project.commit()
    project.tool("memory_save", {"summary": "Two"})
    assert project.git("status", "--porcelain", "-uno") == f" M {WORKING}"


def test_undo_refuses_a_write_that_is_on_another_branch(project):
    project.git("switch", "-qc", "side")
    project.remember("There")
    project.commit()
    project.git("switch", "-q", "main")
    done = project.tierkeep("undo")
    assert done.returncode == 1 and "was made on side" in done.stderr
