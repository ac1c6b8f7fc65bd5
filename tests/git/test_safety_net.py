"""Whatever a step discards is kept, named in its result, and can be got back."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import pytest

from support.doc_examples import example
from support.project import MEMORY
from tierkeep.git import discard_records
from tierkeep.memory.caller import Caller
from tierkeep.tools import dispatch
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

MINE = "my only copy\n"
SYNCS = [
    {"action": "pull"},
    {"action": "pull", "rebase": True},
    {"action": "merge", "ref": "origin/main"},
    {"action": "rebase", "ref": "origin/main"},
    {"action": "cherry-pick", "ref": "origin/main"},
]


def kept_files(result):
    folder = Path(result["kept"][0]["folder"])
    return {
        p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*") if p.is_file()
    }


def ignore(agent, *patterns):
    agent.write(".git/info/exclude", "".join(f"{pattern}\n" for pattern in patterns))


def add_worktree(agent):
    return type(agent)(agent.dev("branch", "worktree", name="side")["worktree"])


@pytest.mark.parametrize("step", SYNCS, ids=lambda step: "-".join(map(str, step.values())))
def test_an_overwritten_secret_is_kept_for_a_person_and_in_no_git_object(agent, mate, step):
    mate.sh("echo shared > .env; git add -f .env; git commit -qm env; git push -q")
    agent.work("ours")
    agent.write(".env", MINE)
    (agent / ".env").chmod(0o600)

    result = agent.dev("sync", **step)

    assert kept_files(result) == {".env": MINE} and not agent.has_object_with(MINE)
    assert Path(result["kept"][0]["folder"], ".env").stat().st_mode & 0o777 == 0o600
    assert "Only a person can bring back .env" in result["notes"][-1]


# What the other branch commits, and what lies here unknown to git.
CLASHES = {
    "same name": ("echo x > cache", "echo $MINE > cache"),
    "folder over a file": ("mkdir cache; echo x > cache/a", "echo $MINE > cache"),
    "file over a folder": ("echo x > cache", "mkdir -p cache/a; echo $MINE > cache/a/b"),
    "inside an ignored folder": (
        "mkdir cache; echo x > cache/a",
        "mkdir cache; echo $MINE > cache/a",
    ),
    "link over a file": ("ln -s README.md cache", "echo $MINE > cache"),
    "file over a link": ("echo x > cache", "ln -s README.md cache"),
    "folder over a link": ("mkdir cache; echo x > cache/app.py", "ln -s src cache"),
}


@pytest.mark.parametrize("action", ["merge", "rebase"])
@pytest.mark.parametrize("clash", CLASHES)
def test_an_ignored_file_in_a_commits_way_comes_back_with_the_undo(agent, clash, action):
    theirs, ours = CLASHES[clash]
    agent.sh(f"git switch -qc other; {theirs}; git add -A; git commit -qm o; git switch -q main")
    agent.work("ours")
    ignore(agent, "cache")
    agent.sh(f"MINE=mine; {ours}")
    before, was_link = agent.files(), (agent / "cache").is_symlink()

    undo = agent.dev("sync", action, ref="other")["kept"][0]["undo"]
    agent.prune()
    agent.follow(undo)

    assert (agent / "cache").is_symlink() == was_link
    mine = {name: data for name, data in before.items() if "cache" in name}
    assert mine.items() <= agent.files().items()


def test_a_nested_repository_in_a_commits_way_is_kept_whole(agent):
    agent.sh(
        "git switch -qc other; echo x > lib; git add lib; git commit -qm o; git switch -q main"
    )
    agent.work("ours")
    ignore(agent, "lib")
    agent.sh("git init -q lib; cd lib; echo 1 > a; git add a; git commit -qm Unpushed")
    folder = agent.dev("sync", "merge", ref="other")["kept"][0]["folder"]
    assert agent.git("-C", f"{folder}/lib", "log", "--format=%s") == "Unpushed"


def test_an_ignored_file_where_git_moves_a_new_one_after_a_rename_is_kept(agent):
    agent.sh("git switch -qc other; echo x > src/new; git add -A; git commit -qm o")
    agent.sh("git switch -q main; git mv src lib; git commit -qm rename")
    ignore(agent, "/lib/new")
    agent.write("lib/new", MINE)
    assert kept_files(agent.dev("sync", "merge", ref="other")) == {"lib/new": MINE}


def test_a_revert_that_tracks_a_file_again_keeps_the_ignored_one(agent):
    agent.work("local.json")
    agent.sh("git rm -q local.json; git commit -qm untrack")
    ignore(agent, "local.json")
    agent.write("local.json", MINE)
    agent.follow(agent.dev("sync", "revert", ref="HEAD")["kept"][0]["undo"])
    assert agent.read("local.json") == MINE


def stop_tracking_env_on_a_branch(agent, between=":"):
    """Only the commits in the middle of `topic` have .env."""
    agent.sh(
        "git switch -qc topic; echo shared > .env; git add -f .env; git commit -qm add;"
        f"{between}; git rm -q .env; git commit -qm remove;"
        "git switch -q main; echo main > README.md; git commit -qam main; git switch -q topic"
    )
    agent.write(".env", MINE)


def test_an_ignored_file_that_a_rebase_only_passes_over_is_left_in_place(agent):
    stop_tracking_env_on_a_branch(agent)
    result = agent.dev("sync", "rebase", ref="main")
    assert agent.read(".env") == MINE and "notes" not in result


@pytest.mark.parametrize("end", ["continue", "abort"])
def test_an_ignored_file_returns_when_a_rebase_that_stopped_is_over(agent, end):
    stop_tracking_env_on_a_branch(agent, "echo topic > README.md; git commit -qam conflict")
    assert kept_files(agent.dev("sync", "rebase", ref="main")) == {".env": MINE}
    agent.dev("files", "resolve", paths=["README.md"], keep="theirs")
    agent.dev("sync", end)
    assert agent.read(".env") == MINE


@pytest.mark.parametrize("begin", ["rebase main", "rebase --apply main", "cherry-pick ..topic"])
def test_continuing_a_persons_operation_keeps_what_its_later_commits_overwrite(agent, begin):
    agent.sh(
        "git switch -qc topic; echo topic > README.md; git commit -qam conflict;"
        "echo shared > .env; git add -f .env; git commit -qm add;"
        "git switch -q main; echo main > README.md; git commit -qam main"
    )
    agent.git("switch", "-q", "topic" if "rebase" in begin else "main")
    assert agent.run("git", *begin.split()).returncode
    agent.write(".env", MINE)
    agent.dev("files", "resolve", paths=["README.md"], keep="theirs")
    assert kept_files(agent.dev("sync", "continue")) == {".env": MINE}


def test_an_abort_keeps_an_ignored_file_that_the_branch_overwrites(agent):
    agent.sh("git switch -qc topic; echo topic > README.md; git commit -qam conflict")
    agent.work("later")
    agent.sh("git switch -q main; echo main > README.md; git commit -qam main; git switch -q topic")
    agent.dev("sync", "rebase", ref="main")
    ignore(agent, "later")
    agent.write("later", MINE)
    agent.follow(agent.dev("sync", "abort")["undo"])
    assert agent.read("later") == MINE


def test_an_abort_keeps_the_resolutions_that_a_rebase_had_already_committed(agent):
    agent.sh(
        "git switch -qc topic; for f in a b; do echo t > $f; git add $f; git commit -qm $f; done;"
        "git switch -q main; echo main | tee a b; git add -A; git commit -qm m; git switch -q topic"
    )
    agent.dev("sync", "rebase", ref="main")
    agent.write("a", MINE)
    agent.dev("files", "resolve", paths=["a"])
    assert "kept" not in agent.dev("sync", "continue")
    result = agent.dev("sync", "abort")
    agent.prune()
    agent.follow(result["kept"][-1]["undo"])
    assert agent.read("a") == MINE


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_kept(agent, flag):
    side = add_worktree(agent)
    side.git("update-index", flag, "README.md")
    side.write("README.md", MINE)
    assert kept_files(agent.dev("branch", "remove-worktree", name="side"))["README.md"] == MINE


def test_an_abort_leaves_an_edit_that_git_was_told_to_overlook(agent):
    agent.sh("git switch -qc other; echo o > README.md; git commit -qam o; git switch -q main")
    agent.work("README.md")
    agent.dev("sync", "rebase", ref="other")
    agent.git("update-index", "--assume-unchanged", "src/app.py")
    agent.write("src/app.py", MINE)
    agent.dev("sync", "abort")
    assert agent.read("src/app.py") == MINE


@pytest.mark.parametrize("tracked", [False, True], ids=["nested", "submodule"])
@pytest.mark.parametrize("step", [("files", "restore"), ("stash", "save")])
def test_work_in_another_repository_inside_this_one_stays(agent, step, tracked):
    agent.sh("git init -q lib; cd lib; echo 1 > a; git add a; git commit -qm one")
    if tracked:
        agent.commit()
    agent.write("lib/a", MINE)
    for paths in (["lib"], ["."]):
        agent.attempt(*step, paths=paths)
        assert agent.read("lib/a") == MINE


def test_a_file_that_git_will_not_store_is_kept_all_the_same(agent):
    agent.sh("git config core.autocrlf input; git config core.safecrlf true")
    agent.write("README.md", b"mixed\r\nends\n")
    agent.follow(agent.dev("files", "restore", paths=["README.md"])["undo"])
    assert (agent / "README.md").read_bytes() == b"mixed\r\nends\n"


def test_a_stash_that_is_applied_over_an_ignored_file_keeps_it(agent):
    agent.sh("echo stashed > cache; git add cache; git stash -q")
    ignore(agent, "cache")
    agent.write("cache", MINE)
    assert kept_files(agent.dev("stash", "apply")) == {"cache": MINE}


@pytest.mark.parametrize("step", [{"from_": "HEAD~"}, {}], ids=["from a commit", "by name"])
def test_restore_keeps_an_ignored_file_out_of_git_objects(agent, step):
    agent.work("local.json")
    agent.sh("git rm -q local.json; git commit -qm untrack")
    ignore(agent, "local.json")
    agent.write("local.json", MINE)
    undo = agent.dev("files", "restore", paths=["local.json"], **step)["undo"]
    assert not agent.has_object_with(MINE)
    agent.follow(undo)
    assert agent.read("local.json") == MINE


def test_restore_does_not_remove_a_protected_file_that_is_in_the_way(agent):
    agent.work(".env.d/a")
    shutil.rmtree(agent / ".env.d")
    agent.write(".env.d", MINE)
    assert "protected" in agent.refused("files", "restore", paths=[".env.d/a"])


def test_the_undo_of_a_restore_from_a_commit_takes_back_clean_files_too(agent):
    agent.work("README.md", "new\n")
    agent.follow(agent.dev("files", "restore", paths=["README.md"], from_="HEAD~")["undo"])
    assert agent.dev("status")["clean"]


@pytest.mark.parametrize(
    "step",
    [
        ("files", {"action": "stage"}),
        ("files", {"action": "unstage"}),
        ("commit", {"message": "M"}),
    ],
    ids=str,
)
def test_a_version_that_was_only_staged_is_kept(agent, step):
    agent.write("README.md", MINE)
    agent.git("add", "README.md")
    agent.write("README.md", "later\n")
    (kept,) = agent.dev(step[0], paths=["README.md"], **step[1])["kept"]
    agent.prune()
    agent.follow(kept["undo"])
    assert agent.read("README.md") == MINE


@pytest.mark.parametrize("how", ["amend", "uncommit", "rebase"])
def test_a_rewritten_commit_is_kept(agent, how):
    agent.sh("git switch -qc other; git commit -q --allow-empty -m other; git switch -q main")
    commit = agent.work("a")
    if how == "amend":
        result = agent.dev("commit", message="Again", paths=[], amend=True)
    else:
        result = agent.dev("sync", how, **({"ref": "other"} if how == "rebase" else {}))
    agent.prune()
    agent.git("clean", "-qf", "a")
    assert agent.follow(result["kept"][0]["undo"])["commit"] == commit


def test_commits_that_a_fetch_drops_are_kept(agent, mate):
    mate.sh("git switch -qc topic; git commit -q --allow-empty -m first; git push -q origin topic")
    agent.git("fetch", "-q")
    first = agent.git("rev-parse", "origin/topic")
    mate.sh("git commit -q --amend --allow-empty -m second; git push -qf origin topic")
    assert first.startswith(agent.dev("sync", "pull")["kept"][0]["id"])


def test_a_stash_outlasts_the_expiry_of_gits_reflog(agent):
    agent.write("a", MINE)
    first = agent.dev("stash", "save")["stash"]
    agent.write("b", "x")
    agent.dev("stash", "save")
    agent.prune()
    agent.dev("stash", "apply", ref=first)
    assert agent.read("a") == MINE


def test_what_a_git_hook_destroys_is_kept(agent):
    agent.write("draft", MINE)
    agent.hook("pre-commit", "git clean -qf draft")
    agent.write("a", "x")
    agent.follow(agent.dev("commit", message="M", paths=["a"])["kept"][0]["undo"])
    assert agent.read("draft") == MINE


def test_ordinary_steps_keep_nothing(agent, mate):
    mate.share("theirs.txt")
    agent.remember("Learned")
    agent.write("draft", "x")
    agent.write("README.md", "edited\n")
    agent.dev("branch", "start", name="topic")
    agent.dev("files", "stage", paths=["README.md"])
    agent.dev("commit", message="M", paths=["README.md"])
    agent.dev("sync", "merge", ref="origin/main")
    agent.dev("publish", "push")
    agent.dev("branch", "switch", name="main")
    assert "discarded" not in agent.dev("status")
    assert not list(agent.root.glob(".git/tierkeep/recording/*"))


IN_A_WORKTREE = [
    ".env",
    "docs/notes.local",
    "build/by hand.txt",
    "node_modules/patched/index.js",
    "data/agents/x.db",
    f"{MEMORY}/local.db",
]


def test_removing_a_worktree_keeps_every_ignored_file(agent):
    ignore(agent, "*.local", "*.db", "build", "node_modules")
    side = add_worktree(agent)
    for name in IN_A_WORKTREE:
        side.write(name, MINE)
    result = agent.dev("branch", "remove-worktree", name="side")
    assert not side.root.exists() and not agent.has_object_with(MINE)
    assert kept_files(result) == dict.fromkeys(IN_A_WORKTREE, MINE)


def test_a_removed_worktrees_files_can_be_restored_in_a_new_one(agent):
    agent.sh("git switch -q --orphan side; echo data > .gitignore; git add .; git commit -qm old")
    agent.git("switch", "-q", "main")
    side = add_worktree(agent)
    side.write("data/results.csv", MINE)
    kept = agent.dev("branch", "remove-worktree", name="side")["kept"][0]["id"]
    add_worktree(agent)
    agent.dev("files", "restore", paths=["."], from_=kept, worktree="side")
    assert side.read("data/results.csv") == MINE


def test_removing_a_worktree_keeps_untracked_files_that_git_was_told_not_to_show(agent):
    agent.git("config", "status.showUntrackedFiles", "no")
    add_worktree(agent).write("draft", MINE)
    assert kept_files(agent.dev("branch", "remove-worktree", name="side")) == {"draft": MINE}


@pytest.mark.parametrize("afterwards", [":", "git switch -q side", 'rm -rf "$PWD"'])
def test_removing_a_worktree_keeps_commits_that_only_it_knew(agent, afterwards):
    side = add_worktree(agent)
    side.git("switch", "-q", "--detach")
    commit = side.work("a")
    side.sh(afterwards)
    result = agent.dev("branch", "remove-worktree", path=str(side.root))
    agent.prune()
    assert agent.follow(result["kept"][0]["undo"])["commit"] == commit


def test_removing_a_worktree_keeps_what_was_set_aside_in_it(agent):
    side = add_worktree(agent)
    Path(Repo(str(side.root)).state_path("aside", "1", "changed")).mkdir(parents=True)
    Path(Repo(str(side.root)).state_path("aside", "1", "changed", "a")).write_text(MINE)
    note = agent.dev("branch", "remove-worktree", name="side")["notes"][0]
    folder = note.partition(" is in ")[2].removesuffix(".")
    assert Path(folder, "aside/1/changed/a").read_text() == MINE


def test_what_was_kept_in_a_worktree_outlives_it(agent):
    side = add_worktree(agent)
    side.write("draft", MINE)
    kept = side.dev("files", "restore", paths=["draft"])["discarded"]
    agent.dev("branch", "remove-worktree", name="side")
    agent.prune()
    agent.dev("files", "restore", paths=["draft"], from_=kept)
    assert agent.read("draft") == MINE


def test_the_next_call_names_what_a_killed_step_discarded(agent, mate):
    mate.sh("echo shared > .env; git add -f .env; git commit -qm env; git push -q")
    agent.work("ours")
    agent.write(".env", MINE)
    agent.hook("post-merge", 'kill -9 "$(cat .git/tool.pid)"')
    call = 'echo $$ > .git/tool.pid; exec "$0" -m tierkeep tool dev_sync \'{"action": "pull"}\''
    assert agent.run("sh", "-c", call, sys.executable).returncode == -9
    assert kept_files({"kept": agent.dev("status")["kept_earlier"]}) == {".env": MINE}


def test_an_ignored_folder_that_a_step_does_not_touch_is_never_read(agent, mate, monkeypatch):
    ignore(agent, "node_modules")
    mate.share("index.js")
    agent.work("ours")
    agent.write("node_modules/package/index.js", "x")
    visited = []
    for name in ("scandir", "lstat", "stat"):
        real = getattr(os, name)
        monkeypatch.setattr(
            os, name, lambda p, *a, real=real, **k: visited.append(p) or real(p, *a, **k)
        )
    agent.dev("sync", "rebase", ref="origin/main")
    assert visited and not [path for path in visited if "node_modules/package" in str(path)]


def huge(project, name):
    """It takes no room on disk."""
    project.write(name, "")
    os.truncate(project / name, discard_records.STEP_BYTES + 1)


def test_a_huge_file_that_a_step_does_not_touch_needs_nobodys_consent(agent, mate):
    mate.share("theirs.txt")
    huge(agent, "dataset")
    assert "kept" not in agent.dev("sync", "pull")


def test_a_step_that_would_lose_too_much_waits_for_a_person(agent):
    ignore(agent, "*.bin")
    side = add_worktree(agent)
    huge(side, "model.bin")
    side.write(".env", MINE)
    asked = agent.attempt("branch", "remove-worktree", name="side")
    assert "model.bin" in asked["error"] and (side / "model.bin").exists()
    assert agent.attempt("branch", "remove-worktree", name="side")["request"] == asked["request"]

    assert agent.tierkeep("approve", "grant", asked["request"]).returncode == 0
    result = agent.dev("branch", "remove-worktree", name="side")

    assert kept_files(result) == {".env": MINE}
    assert "no copy of model.bin" in " ".join(result["notes"])


def test_a_grant_does_not_cover_a_file_that_the_person_was_not_shown(agent):
    ignore(agent, "*.bin")
    side = add_worktree(agent)
    huge(side, "model.bin")
    request = agent.attempt("branch", "remove-worktree", name="side")["request"]
    agent.tierkeep("approve", "grant", request)
    huge(side, "results.bin")
    assert agent.attempt("branch", "remove-worktree", name="side")["request"] != request


def test_after_a_grant_the_same_restore_goes_through(agent):
    huge(agent, "dataset")
    request = agent.attempt("files", "restore", paths=["dataset"])["request"]
    agent.tierkeep("approve", "grant", request)
    assert agent.dev("files", "restore", paths=["dataset"])["restored"] == ["dataset"]


def discard(agent, name, content=MINE, days_on=0):
    agent.write(name, content)
    arguments, now = {"action": "restore", "paths": [name]}, time.time() + days_on * 86400
    return dispatch.call(Repo(str(agent.root)), "dev_files", arguments, Caller("default"), now)


def still_kept(agent):
    return [item["what"].split()[1] for item in agent.dev("status")["discarded"]]


def test_what_is_kept_expires_with_its_commits(agent):
    discard(agent, "old")
    discard(agent, "recent", "x", days_on=29)
    assert still_kept(agent) == ["recent", "old"]
    discard(agent, "new", "x", days_on=31)
    agent.prune()
    assert still_kept(agent) == ["new", "recent"] and not agent.has_object_with(MINE)


def test_the_largest_record_makes_room_first(agent, monkeypatch):
    monkeypatch.setattr(discard_records, "TOTAL_BYTES", 150_000)
    discard(agent, "small")
    discard(agent, "large", "x" * 100_000)
    discard(agent, "newest", "y" * 100_000)
    assert still_kept(agent) == ["newest", "small"]


def test_a_record_in_a_newer_format_is_left_alone(agent):
    folder = Path(discard(agent, "a")["kept"][0]["folder"]).parent
    stored = json.loads((folder / "record.json").read_text())
    (folder / "record.json").write_text(json.dumps({**stored, "v": 99}))
    discard(agent, "b", days_on=99)
    assert still_kept(agent) == ["b"] and (folder / "files/a").read_text() == MINE


def test_what_version_0_1_0_discarded_is_listed_and_restored(agent):
    agent.write("README.md", MINE)
    agent.sh(
        "git add README.md; old=$(git commit-tree -p HEAD -m 'Files that Tierkeep set aside'"
        " $(git write-tree)); git reset -q --hard;"
        "git update-ref --create-reflog -m 'restore README.md' refs/tierkeep/discarded $old"
    )
    discard(agent, "a")
    old = agent.dev("status")["discarded"][1]
    assert agent.dev("files", "restore", paths=["."], from_=old["id"])["restored"] == ["README.md"]
    assert agent.read("README.md") == MINE


@pytest.fixture
def untracked_secret(agent):
    """A file that a person has taken out of git, ignored, and then put a password in."""
    agent.work("conf.yml", "password:\n")
    agent.sh("git rm -q --cached conf.yml; echo conf.yml >> .gitignore; echo hunter2 >> conf.yml")


def test_a_file_that_was_taken_out_of_git_and_ignored_is_committed_as_removed(
    agent, untracked_secret
):
    agent.dev("commit", message="Stop tracking it", paths=["."])
    assert agent.git("ls-files", "conf.yml") == ""
    assert "hunter2" in agent.read("conf.yml")
    assert not agent.has_object_with("hunter2")


def test_a_stash_keeps_such_a_file_as_a_copy_and_in_no_object(agent, untracked_secret):
    (kept,) = agent.dev("stash", "save", paths=[])["kept"]
    assert not agent.has_object_with("hunter2")
    agent.follow(kept["undo"])
    assert "hunter2" in agent.read("conf.yml")


@pytest.mark.parametrize("step", ["merge", "stash"])
def test_what_a_filter_hides_from_git_is_kept(agent, step):
    agent.sh("""
        git config filter.strip.clean 'sed /^output/d'; echo '*.nb filter=strip' > .gitattributes
        echo one > a.nb; git add -A; git commit -qm one
        git switch -qc other; echo two > a.nb; git commit -qam two; git switch -q main
        echo 'output of a long run' >> a.nb; git add a.nb
    """)
    if step == "merge":
        result = agent.dev("sync", "merge", ref="other")
    else:
        agent.sh("echo three >> a.nb")
        result = agent.dev("stash", "save")
    assert "output" not in agent.read("a.nb")
    agent.follow(result["kept"][0]["undo"])
    assert "output of a long run" in agent.read("a.nb")


def test_a_deleted_branchs_earlier_versions_are_kept(agent):
    agent.sh("git switch -qc topic; echo first-draft > a; git add a; git commit -qm a")
    agent.sh("echo second > a; git commit -q --amend -am a; git switch -q main")
    agent.dev("branch", "delete", name="topic")
    agent.prune()
    assert agent.has_object_with("first-draft")


def test_a_removed_worktrees_files_go_back_to_it_and_its_nested_repository_still_works(agent):
    agent.work(".gitignore", "vendor/\n*.db\n")
    agent.write("a.db", "the main worktree's")
    path = agent.dev("branch", "worktree", name="side")["worktree"]
    side = type(agent)(path)
    side.sh("echo side > a.db; git init -q vendor; cd vendor; git commit -q --allow-empty -m Inner")
    side.sh("git -C vendor gc -q")
    (kept,) = agent.dev("branch", "remove-worktree", name="side")["kept"]
    assert agent.git("-C", f"{kept['folder']}/vendor", "log", "--format=%s") == "Inner"
    agent.dev("branch", "worktree", name="side")
    agent.follow(kept["undo"])
    assert (side.read("a.db"), agent.read("a.db")) == ("side\n", "the main worktree's")


def test_per_clone_memory_that_only_the_spare_has_outlives_its_worktree(agent):
    agent.tierkeep("init", "--team")
    agent.commit()
    side = type(agent)(agent.dev("branch", "worktree", name="side")["worktree"])
    side.remember("Learned in the worktree")
    side.git("clean", "-qfdX")
    agent.dev("branch", "remove-worktree", name="side")
    assert "Learned in the worktree" in agent.working()


def test_the_manuals_result_is_what_a_merge_over_an_ignored_file_gives(agent):
    agent.work(".gitignore", "local.json\n")
    agent.sh("git switch -qc other; echo 1 > local.json; git add -f local.json; git commit -qm Add")
    agent.sh("git switch -q main; git commit -q --allow-empty -m Mine; echo 2 > local.json")
    result = agent.dev("sync", "merge", ref="other")
    (kept,), text = result["kept"], example("git.md", "Get back what a step discarded")
    shown = json.loads(text.replace(json.loads(text)["kept"][0]["id"], kept["id"]))
    shown["kept"][0]["folder"] = kept["folder"]
    assert shown == {key: result[key] for key in shown}
