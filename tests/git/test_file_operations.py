"""dev_files and dev_stash."""

import pytest

from support.project import MEMORY

pytestmark = pytest.mark.slow

POLICY = ".github/tierkeep/policy.yml"


def edit_protected_files(agent):
    agent.remember("Mine")
    agent.write(POLICY, agent.read(POLICY) + "# A person's edit\n")
    agent.write(".github/workflows/ci.yml", "on: push\n")
    agent.git("add", POLICY)


def test_stage_and_unstage_take_names_literally(agent):
    for name in ("--all", "*", "my dir/a b", "other"):
        agent.write(name, "x")
    (agent / "README.md").unlink()
    agent.dev("files", "stage", paths=["--all", "*", "my dir", "README.md"])
    assert agent.dev("files", "unstage", paths=["*"])["unstaged"] == ["*"]
    assert agent.dev("files", "unstage", paths=[])["unstaged"] == []
    status = agent.dev("status")
    assert status["staged"] == ["--all", "README.md", "my dir/a b"]
    assert status["untracked"] == ["*", "other"]


def test_what_restore_discards_can_be_got_back(agent):
    clean = agent.files()
    agent.write("src/app.py", "staged\n")
    agent.write("added", "x")
    agent.git("add", ".")
    agent.write("src/app.py", "edited\n")
    agent.write("new dir/run.sh", b"\0binary")
    (agent / "new dir/run.sh").chmod(0o755)
    (agent / "README.md").unlink()
    dirty = agent.files()

    result = agent.dev("files", "restore", paths=[".", "new dir"])

    assert agent.files() == clean and agent.dev("status")["clean"]
    assert agent.dev("status")["discarded"][0]["id"] == result["discarded"]
    agent.work("later")
    agent.follow(result["undo"])
    assert agent.files() == {**dirty, "later": b"x\n"}
    assert (agent / "new dir/run.sh").stat().st_mode & 0o100
    agent.dev("files", "restore", paths=["src/app.py"], from_=result["discarded"] + "^2")
    assert agent.read("src/app.py") == "staged\n"


def test_an_untracked_file_is_discarded_only_if_it_is_named(agent):
    agent.write("src/new.py", "x")
    assert "src/new.py" in agent.dev("files", "restore", paths=["src"])["notes"][0]
    assert agent.dev("files", "restore", paths=["src/new.py"])["restored"] == ["src/new.py"]
    assert not (agent / "src/new.py").exists()


def test_restore_brings_files_from_another_commit(agent):
    agent.work("src/app.py", "new\n")
    agent.git("rm", "-q", "README.md")
    agent.commit()
    agent.dev("files", "restore", paths=["src", "README.md"], from_="HEAD~2")
    assert agent.git("status", "-s") == " M src/app.py\n?? README.md"
    assert "there is no missing" in agent.refused(
        "files", "restore", paths=["missing"], from_="HEAD"
    )


def test_restore_keeps_a_folder_that_stood_where_a_file_was(agent):
    (agent / "README.md").unlink()
    agent.write("README.md/notes", "x")
    before = agent.files()
    undo = agent.dev("files", "restore", paths=["README.md"])["undo"]
    assert agent.dev("status")["clean"]
    agent.follow(undo)
    assert agent.files() == before


def test_restore_does_not_write_through_a_link_that_took_a_folders_place(agent):
    (agent / "src/app.py").unlink()
    (agent / "src").rmdir()
    (agent / "src").symlink_to(MEMORY)
    agent.dev("files", "restore", paths=["."])
    assert not (agent / MEMORY / "app.py").exists()
    assert agent.dev("status")["clean"]


@pytest.mark.parametrize("step", [("files", "restore"), ("stash", "save")])
def test_protected_files_are_refused_by_name_and_left_alone_in_a_folder(agent, step):
    edit_protected_files(agent)
    (agent / "link").symlink_to(MEMORY)
    for name in (POLICY, f"{MEMORY}/working.md", "link/working.md", ".github/workflows/ci.yml"):
        assert "is protected" in agent.refused(*step, paths=[name])
    (agent / "link").unlink()
    before = agent.state()
    agent.write("README.md", "edited\n")
    result = agent.dev(*step, paths=[".", ".github/workflows"])
    assert agent.state() == before and POLICY in result["notes"][-1]


def test_restore_from_a_commit_leaves_protected_files(agent):
    agent.remember("Mine")
    agent.work("a")
    assert agent.dev("files", "restore", paths=["."], from_="HEAD~")["restored"] == ["a"]
    assert "Mine" in agent.working()


def test_a_stash_holds_staged_changed_deleted_and_untracked_files(agent):
    edit_protected_files(agent)
    clean = agent.files()
    agent.git("rm", "-q", "README.md")
    agent.write("src/app.py", "edited\n")
    agent.write("my dir/new", "x")
    dirty = agent.files()
    agent.dev("stash", "save", message="--all of it")
    assert agent.files() == clean
    assert agent.git("stash", "list") == "stash@{0}: On main: --all of it"
    agent.remember("Meanwhile")
    memory = {f"{MEMORY}/working.md": agent.working().encode()}
    assert agent.dev("stash", "pop")["dropped"]
    memory |= {name: data for name, data in agent.files().items() if "/runs/" in name}
    assert agent.files() == dirty | memory and agent.git("stash", "list") == ""


def test_a_dropped_stash_can_be_got_back(agent):
    agent.write("a", "1")
    first = agent.dev("stash", "save")["stash"]
    agent.write("b", "2")
    second = agent.dev("stash", "save")["stash"]
    undo = agent.dev("stash", "drop", ref=first)["undo"]
    assert [stash["id"] for stash in agent.dev("status")["stashes"]] == [second]
    agent.follow(undo)
    assert agent.read("a") == "1"
    assert "not a stash" in agent.refused("stash", "apply", ref="HEAD")


def test_a_stash_that_conflicts_is_kept(agent):
    agent.write("README.md", "stashed\n")
    agent.dev("stash", "save")
    agent.work("README.md", "committed\n")
    assert agent.dev("stash", "pop")["conflicts"] == ["README.md"]
    assert "conflicts in README.md" in agent.refused("commit", message="M", paths=["README.md"])
    agent.dev("files", "resolve", paths=["README.md"], keep="theirs")
    assert agent.read("README.md") == "stashed\n" and agent.dev("status")["stashes"]


@pytest.mark.parametrize("action", ["pop", "apply", "drop"])
def test_a_persons_stash_of_a_protected_file_is_left_to_them(agent, action):
    agent.write(POLICY, "version: 1\n")
    agent.git("stash")
    assert POLICY in agent.refused("stash", action) and agent.git("stash", "list")


def test_before_the_first_commit(agent):
    agent.git("checkout", "-q", "--orphan", "fresh")
    agent.write("a", "1")
    assert agent.dev("status")["commit"] is None
    agent.dev("files", "stage", paths=["a"])
    agent.dev("files", "unstage", paths=["a"])
    agent.follow(agent.dev("files", "restore", paths=["a"])["undo"])
    assert "first commit" in agent.refused("stash", "save")
    agent.dev("branch", "start", name="other")
    assert agent.dev("commit", message="First", paths=["a"])["branch"] == "other"


def test_status_is_bounded(agent):
    for number in range(300):
        agent.write(f"many/{number}", "")
    status = agent.dev("status")
    assert (len(status["untracked"]), status["more_untracked"]) == (40, 260)
