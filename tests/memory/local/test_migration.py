"""Moving between tracked and local memory, in the clone that does it and in a teammate's."""

import json

import pytest

from support.project import MEMORY
from support.requirements import require_program
from support.team import NOTES, Team, commit_work

pytestmark = pytest.mark.slow

WORKING = f"{MEMORY}/working.md"
STATE, RULE, DECISION = "The parser is half done", "Never skip the tests", "We chose SQLite"
FACT = "Releases are monthly"


@pytest.fixture
def old(project):
    """A repository with committed memory."""
    project.remember(STATE)
    project.remember(RULE, "Active Rules")
    project.remember("Freeze until Friday", "Active Rules", expires="3d")
    project.remember(DECISION, "Decisions Made")
    project.remember(FACT, "Project Facts")
    project.commit("Memory")
    return project


def migrate(project):
    done = project.tierkeep("init", "--local-memory", "--json")
    assert done.returncode == 0, done.stderr
    project.commit("Migrate")
    return json.loads(done.stdout)


def assert_known_once(project, *texts):
    known = project.known()
    assert {text: known.count(text) for text in texts} == dict.fromkeys(texts, 1)


def test_plain_init_keeps_tracked_memory(old):
    assert old.tierkeep("init").returncode == 0
    assert old.status() == ""
    old.remember("Still tracked")
    assert WORKING in old.status()


def test_team_in_a_new_repository_still_tracks_all_but_the_busiest_files(bare):
    assert bare.tierkeep("init", "--team").returncode == 0
    bare.commit()
    assert bare.git("ls-files", MEMORY).split() == [f"{MEMORY}/core.md", f"{MEMORY}/long-term.md"]


def test_a_dry_run_lists_what_the_migration_then_does_and_changes_nothing(old):
    before = old.files()
    planned = json.loads(old.tierkeep("init", "--local-memory", "--dry-run", "--json").stdout)
    assert old.files() == before
    assert not (old / ".git/tierkeep/local/memory").exists()
    report = migrate(old)
    assert sorted(planned["notes"]) == sorted(report["notes"])
    assert planned["untracked"] == report["untracked"]


def test_the_migration_keeps_every_entry_and_makes_notes_of_the_durable_ones(old):
    old.remember("Not committed yet")
    old.remember("Answer me briefly", "Active Rules", share=False)
    migrate(old)
    assert_known_once(old, STATE, RULE, DECISION, FACT, "Not committed yet", "Freeze until")
    notes = [old.read(path) for path in old.git("ls-files", NOTES).split()]
    assert sorted(
        text for text in (RULE, DECISION, FACT) for note in notes if text in note
    ) == sorted([RULE, DECISION, FACT])
    assert len(notes) == 3
    assert WORKING not in old.git("ls-files")
    assert migrate_again(old) == ""


def migrate_again(project):
    assert project.tierkeep("init", "--local-memory").returncode == 0
    return project.status()


def test_the_migration_takes_in_other_branches_and_worktrees(old):
    old.git("switch", "-qc", "topic")
    old.remember("Stranded on a branch", "Decisions Made")
    old.commit()
    old.git("switch", "-q", "main")
    old.worktree("other").remember("Uncommitted in a worktree")
    migrate(old)
    assert_known_once(old, "Stranded on a branch", "Uncommitted in a worktree", DECISION)


def test_a_squashed_branch_does_not_revive_what_was_removed_since(old):
    old.git("switch", "-qc", "topic")
    entry = old.remember("Later found wrong", "Decisions Made")
    old.commit()
    old.git("switch", "-q", "main")
    old.git("merge", "-q", "--squash", "topic")
    old.tool("memory_save", {"remove": [entry]})
    old.commit()
    migrate(old)
    assert "Later found wrong" not in old.known()


def test_an_old_commits_tracked_tier_is_neither_read_nor_written(old):
    before = old.git("rev-parse", "HEAD")
    migrate(old)
    (state,) = [found["id"] for found in old.recall("parser", tier="working")]
    old.tool("memory_save", {"remove": [state], "summary": "After the migration"})
    old.git("switch", "-q", "--detach", before)
    old.remember("Saved on the old commit")
    assert old.status() == ""
    assert STATE not in old.start()
    old.git("switch", "-q", "main")
    assert_known_once(old, "Saved on the old commit", RULE)
    assert STATE not in old.read(WORKING)


def test_an_old_version_that_git_leaves_in_a_view_is_not_taken_for_an_edit(old):
    before = old.git("rev-parse", "HEAD")
    migrate(old)
    old.remember("Saved after the migration")
    old.git("restore", f"--source={before}", WORKING)
    assert_known_once(old, "Saved after the migration")


def test_the_git_tools_merge_a_branch_that_still_saves_to_tracked_tiers(old):
    team = Team(old)
    behind = team.clone("behind")
    behind.git("switch", "-qc", "topic")
    behind.remember("Saved before the migration", "Decisions Made")
    behind.commit()
    behind.git("push", "-qu", "origin", "topic")
    ours = team.clone("ours")
    migrate(ours)
    result = ours.tool("dev_sync", {"action": "merge", "ref": "origin/topic"})
    assert "error" not in result, result
    assert_known_once(ours, "Saved before the migration")
    assert "long-term.md" not in ours.git("ls-files")


@pytest.fixture
def teammate(old):
    """A clone that has yet to pull the migration."""
    team = Team(old)
    behind, ours = team.clone("teammate"), team.clone("ours")
    behind.start()
    migrate(ours)
    ours.git("push", "-q")
    behind.team = team
    return behind


def test_a_teammate_gets_their_tiers_from_history(teammate):
    teammate.git("pull", "-q")
    assert STATE in teammate.start()
    assert_known_once(teammate, STATE, RULE, DECISION, FACT)
    assert RULE in teammate.read(WORKING)
    assert teammate.status() == ""


def test_a_teammate_whose_saves_block_the_pull_stashes_them_and_loses_nothing(teammate):
    teammate.remember("Only in the teammate's clone")
    assert teammate.run("git", "pull", "-q").returncode != 0
    teammate.git("stash", "push", "-q", "--", "data/agents")
    teammate.git("pull", "-q")
    assert teammate.tierkeep("status").returncode == 0
    teammate.git("stash", "drop", "-q")
    assert_known_once(teammate, "Only in the teammate's clone", STATE)


def test_a_later_clone_does_not_revive_a_note_that_the_team_deleted(teammate):
    team = teammate.team
    team.update_forge()
    (path,) = [p for p in team.forge.git("ls-files", NOTES).split() if "never-skip" in p]
    team.commit_files({path: None})
    assert RULE not in team.clone("later").known()


def test_a_per_clone_tier_is_migrated_with_what_only_it_had(project):
    assert project.tierkeep("init", "--team").returncode == 0
    project.commit()
    team = Team(project)
    teammate, ours = team.clone("teammate"), team.clone("ours")
    teammate.remember("Never in git")
    migrate(ours)
    ours.git("push", "-q")
    teammate.git("pull", "-q")
    assert_known_once(teammate, "Never in git")


def test_init_tracked_goes_back_with_everything(local):
    gone = local.remember("Archived knowledge")
    local.tool("memory_save", {"remove": [gone]})
    local.remember(RULE, "Active Rules")
    assert local.tierkeep("init", "--tracked").returncode == 0
    local.commit()
    assert RULE in local.git("show", f"HEAD:{WORKING}")
    assert local.git("grep", "-l", "Archived knowledge").startswith(f"{MEMORY}/archive/")
    local.remember("Tracked again")
    assert WORKING in local.status()


def test_cron_export_needs_its_agents_tracked_and_one_can_be_tracked_alone(local):
    local.add_agent("nightly")
    local.remember("From its local days", agent="nightly")
    job = {"id": "n", "schedule": "0 3 * * *", "agent": "nightly", "prompt": "Look around"}
    local.write("cron.json", json.dumps({"jobs": [job]}))
    refused = local.tierkeep("cron", "export")
    assert "Set `memory.tracked` to [nightly]" in refused.stderr
    local.set_policy("memory: {tracked: [nightly]}\n")
    assert local.tierkeep("init").returncode == 0
    assert local.tierkeep("cron", "export").returncode == 0
    local.commit()
    assert "From its local days" in local.git("show", "HEAD:data/agents/nightly/working.md")
    local.remember(RULE, "Active Rules", agent="nightly")
    local.remember("Still local")
    changed = {line[3:].split("/")[2] for line in local.status().split("\n")}
    assert changed == {"nightly"}


def test_with_tracked_memory_a_commit_takes_the_project_facts(project):
    project.remember(FACT, "Project Facts")
    assert "data/agents/MEMORY.md" in commit_work(project)["files"]


@pytest.mark.external
@pytest.mark.parametrize("flags", [(), ("--tracked",)], ids=["local", "tracked"])
def test_memory_stays_out_of_a_repositorys_lfs_rules(bare, flags):
    require_program("git-lfs")
    bare.git("lfs", "install")
    bare.write(".gitattributes", "data/** filter=lfs diff=lfs merge=lfs -text\n")
    bare.write("data/big.bin", "large\n")
    assert bare.tierkeep("init", *flags).returncode == 0
    bare.commit()
    bare.remember(DECISION, "Decisions Made")
    commit_work(bare)
    assert bare.git("lfs", "ls-files", "--name-only") == "data/big.bin"
