import json
import zlib

import pytest

from support.doc_examples import example
from support.project import MEMORY, Project
from support.requirements import HOOK_SHELLS
from tierkeep.hosts import hook_entries, mcp_config
from tierkeep.workspace.digests import digest, text_digest
from tierkeep.workspace.text import jsonc

pytestmark = pytest.mark.slow

HOOKS = ".github/hooks/tierkeep.json"
MANIFEST = ".github/tierkeep/installed.json"
SKILL = ".github/skills/tierkeep/SKILL.md"
EDIT = {"path": f"{MEMORY}/core.md", "file_text": "x"}


def uninstall(project, *flags):
    done = project.tierkeep("uninstall", "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def outside_memory(project):
    return {k: v for k, v in project.files().items() if not k.startswith("data/agents/")}


def open_session(project):
    """The entries that a session keeps to its end."""
    hooks = json.loads(project.read(HOOKS))
    project.fire("sessionStart")
    assert project.before("create", EDIT)["permissionDecision"] == "deny"
    return hooks


def teammate_of(project):
    return project.clone("mate")


def test_all_that_init_added_goes_and_every_other_byte_stays(bare):
    bare.write(".gitignore", "data/\r\n*.zip\r\n")
    bare.write(".github/mcp.json", '// Ours\n{"mcpServers": {"a": {"command": "a"},}}')
    bare.write(".github/copilot-instructions.md", "Be kind.")
    bare.write("data/agents/.gitattributes", "*.csv binary\n")
    before, config = outside_memory(bare), bare.read(".git/config")
    flags = ("--ci", "--team", "--constitution", "--pre-commit")
    assert bare.tierkeep("init", *flags).returncode == 0
    bare.remember("Staging runs 1.4.1")
    bare.commit()
    installed = bare.files()

    planned = uninstall(bare, "--dry-run")
    assert bare.files() == installed and (bare / ".git/hooks/pre-commit").exists()
    report = uninstall(bare)

    assert report == {**planned, "dry_run": False}
    policy = ".github/tierkeep/policy.yml"
    assert outside_memory(bare) == {**before, policy: installed[policy]}
    assert list(report["kept"]) == [policy] and report["broken"] == {}
    assert all(bare.files()[k] == v for k, v in installed.items() if k.startswith(MEMORY))
    assert bare.read("data/agents/.gitattributes") == "*.csv binary\n"
    assert bare.read(".git/config") == config and not (bare / ".git/hooks/pre-commit").exists()
    assert [p.name for p in (bare / ".github").iterdir() if p.is_dir()] == ["tierkeep"]
    assert not {"engine.zip", "engines"} & {p.name for p in (bare / ".git/tierkeep").iterdir()}
    assert "Nothing to do" in bare.tierkeep("uninstall").stdout
    assert "was uninstalled" in bare.tierkeep("check").stderr


def test_private_memory_stays_out_of_git_and_init_finds_all_of_it_again(project):
    assert project.tierkeep("init", "--team").returncode == 0
    project.write("data/agents/USER.md", "# User\n\n- Likes tea\n")
    project.remember("Staging runs 1.4.1")
    project.commit()
    installed = project.files()
    project.write(".git/tierkeep/aside/abc/changed/a.md", "Set aside")

    said = project.run("bash", "-ec", example("install.md", "Uninstall")).stdout
    project.commit()

    tracked = project.git("ls-files")
    assert "USER.md" not in tracked and "working.md" not in tracked and "core.md" in tracked
    for name in ("journal", "per-clone", "aside"):
        assert f"memory   .git/tierkeep/{name}" in said
    assert project.tierkeep("init").returncode == 0
    assert project.files() == installed
    assert "Staging runs 1.4.1" in project.fire("sessionStart")["additionalContext"]
    assert project.before("create", EDIT)["permissionDecision"] == "deny"
    assert "Staging runs 1.4.1" in project.tierkeep("history", "--json").stdout


def test_a_save_that_waits_is_written_once_tierkeep_is_back(project):
    project.git("switch", "-q", "--orphan", "away")
    spare = ("python", ".git/tierkeep/run.py", "tool", "memory_save", '{"summary": "Waited"}')
    assert project.run(*spare).returncode == 0
    project.git("switch", "-q", "main")
    assert ".git/tierkeep/waiting" in uninstall(project)["memory"]
    assert project.tierkeep("init").returncode == 0
    assert "Waited" in project.fire("sessionStart")["additionalContext"]


def test_what_people_edited_or_wrote_stays_and_what_breaks_is_named(project):
    theirs = {
        HOOKS: project.read(HOOKS).replace('"timeoutSec": 30', '"timeoutSec": 31'),
        SKILL: "Ours now.\n",
        ".github/mcp.json": project.read(".github/mcp.json").replace('"*"', '"memory_save"'),
        ".github/hookflows/a.md": "---\nevent: bash\npattern: x\naction: block\n---\nNo.\n",
        ".github/agents/a.agent.md": "---\ndescription: A\n---\nCall memory_save.\n",
        ".git/hooks/pre-commit": "#!/bin/sh\ntierkeep check\n",
    }
    for name, text in theirs.items():
        project.write(name, text)
    for action in ("init", "export"):
        assert project.tierkeep("cron", action).returncode == 0
    report = uninstall(project)
    assert all(project.read(name) == text for name, text in theirs.items())
    assert set(report["kept"]) == {*theirs, "cron.json"} - {".github/agents/a.agent.md"}
    exported = ".github/workflows/tierkeep-cron.yml"
    assert set(report["broken"]) == {*theirs, "cron.json", exported} - {SKILL}


def test_a_manifest_that_names_other_paths_deletes_none_of_them(project, tmp_path):
    (tmp_path / "outside").write_text("Mine")
    project.write(SKILL, "Mine")
    project.write(".github/skills/own/SKILL.md", "Mine")
    names = ["README.md", f"{MEMORY}/core.md", ".git/HEAD", "../outside", str(tmp_path / "outside")]
    names += [SKILL, ".github/skills/own/SKILL.md", ".github/skills/../../src/app.py"]
    for command in ("init", "uninstall"):
        manifest = json.loads(project.read(MANIFEST))
        listed = [name for name in names if name != SKILL or command == "uninstall"]
        manifest["files"] |= {name: text_digest((project / name).read_bytes()) for name in listed}
        project.write(MANIFEST, json.dumps({**manifest, "files": {**manifest["files"], "\0": 1}}))
        done = project.tierkeep(command)
        assert done.returncode == 0, done.stderr
        assert all((project / name).exists() for name in names)


def test_lines_that_now_hide_a_private_file_stay(bare):
    bare.write(".gitignore", "data/\n")
    bare.write("data/private.csv", "")
    assert bare.tierkeep("init").returncode == 0
    bare.write(".gitignore", bare.read(".gitignore").removeprefix("data/\n"))
    assert "data/private.csv" in uninstall(bare)["kept"][".gitignore"]
    assert "private.csv" not in bare.git("status", "--short", "-uall")


@pytest.mark.parametrize(
    "before",
    [
        None,
        b"",
        b"// Nothing yet\n",
        b"{}",
        b'{"inputs": []}',
        b'{"mcpServers":{}}',
        b'{\r\n  "mcpServers": { }\r\n}\r\n',
        b'{"mcpServers": { /* none */ }}',
        b'{"a": {"command": "a"}}',
        b'\xef\xbb\xbf// Ours\r\n{"x": "}", "mcpServers": /* { */ {"a": {"url": "a"},},}\r\n',
        '{"mcpServers": {"a": {"command": "\xe9"}}}'.encode("utf-16"),
    ],
)
def test_mcp_json_gets_its_very_bytes_back(before):
    noted = "" if before is None or mcp_config.servers(before) else digest(before)
    added = mcp_config.with_server(before, hook_entries.mcp_server())
    assert mcp_config.without_server(added, noted) == before


@pytest.mark.parametrize(
    "servers",
    [
        '"a": {}, // A\n "tierkeep": {"x": ","} /* B */',
        '// A\n "tierkeep": {}, "a": {} /* B */',
        '"a": {} /* A */,\n "tierkeep" /* "c" */ : {} /* B */ ,\n',
    ],
)
def test_our_server_goes_from_wherever_it_was_moved_to(servers):
    after = mcp_config.without_server(f'{{"mcpServers": {{{servers}}}}}'.encode())
    assert jsonc.load(after) == {"mcpServers": {"a": {}}} and b"A" in after and b"B" in after


def test_an_agent_cannot_uninstall_by_a_command_or_a_script(project):
    before = project.files()
    for command in ("tierkeep uninstall", "python3 .github/tierkeep/run.py uninstall"):
        assert project.before("bash", {"command": command})["permissionDecision"] == "deny"
    done = project.tierkeep("uninstall", env={"COPILOT_AGENT_SESSION_ID": project.session})
    assert done.returncode == 1 and "Only a person" in done.stderr and project.files() == before


@pytest.mark.parametrize("shell", HOOK_SHELLS)
def test_an_open_session_goes_on_in_silence_and_puts_nothing_back(project, shell):
    hooks, call = open_session(project), {"toolName": "bash", "toolArgs": {"command": "make"}}
    project.fire("preToolUse", call)
    assert project.launcher("uninstall").returncode == 0  # with no library
    left = project.files()
    assert project.fire("postToolUse", call, hooks=hooks, shell=shell) == {}
    assert project.before("create", EDIT, hooks=hooks, shell=shell) == {}
    assert project.files() == left and not (project / ".github").exists()
    project.git("restore", ".")
    assert project.before("create", EDIT, shell=shell)["permissionDecision"] == "deny"


def test_a_teammate_who_pulls_the_removal_is_let_go_and_can_merge(project):
    mate = teammate_of(project)
    hooks = open_session(mate)
    mate.remember("From the teammate")
    mate.commit()
    project.remember("From here")
    project.commit()
    advice = project.tierkeep("uninstall").stdout.partition("Commit it: ")[2]
    assert project.run("bash", "-ec", advice).returncode == 0
    assert project.git("status", "--short") == ""

    mate.git("pull", "-q", "--no-rebase", "--no-edit")

    assert mate.before("create", EDIT, hooks=hooks) == {}
    assert mate.fire("agentStop", hooks=hooks) == {} and mate.git("status", "--short") == ""
    assert all(text in mate.read(f"{MEMORY}/working.md") for text in ("the teammate", "From here"))
    assert "tierkeep" not in mate.read(".git/config")
    assert not (mate / ".git/tierkeep/engine.zip").exists()


def test_a_teammate_with_no_session_clears_their_clone_by_its_own_copy(project):
    mate = teammate_of(project)
    mate.fire("sessionStart")
    uninstall(project)
    project.commit()
    mate.git("pull", "-q")
    assert mate.run("python", "-I", "-S", ".git/tierkeep/run.py", "uninstall").returncode == 0
    assert mate.git("status", "--short") == "" and "tierkeep" not in mate.read(".git/config")
    assert not (mate / ".git/tierkeep/engine.zip").exists()


def test_a_removal_that_no_person_made_or_a_branch_without_the_pack_stays_guarded(project):
    mate = teammate_of(project)
    hooks = open_session(mate)
    mate.git("rm", "-rq", ".github")
    mate.git("commit", "-qm", "As a script might")
    assert mate.before("create", EDIT, hooks=hooks)["permissionDecision"] == "deny"
    mate.git("switch", "-q", "--orphan", "other")
    mate.git("commit", "-qm", "No pack", "--allow-empty")
    assert mate.before("create", EDIT, hooks=hooks)["permissionDecision"] == "deny"


def is_guarded(project, hooks):
    return project.before("create", EDIT, hooks=hooks).get("permissionDecision") == "deny"


@pytest.mark.parametrize(
    "script",
    [
        "git rm -rq .github; git commit -qm Tidy; git push -q origin main",
        "git switch -qc pages; git rm -rq .github; git commit -qm Site; git push -q origin pages",
        "git switch -qc b; git rm -rq .github; git commit -qm B; git fetch -q . b",
        "git switch -q proposal",
        "git switch -q --detach origin/main~",
    ],
)
def test_a_script_that_pushes_a_removal_or_visits_one_stays_guarded(project, script):
    for words in ("rm -rq .github", "commit -qm Gone", "branch proposal", "revert --no-edit @"):
        project.git(*words.split())
    project.git("config", "receive.denyCurrentBranch", "ignore")
    mate = teammate_of(project)
    hooks = open_session(mate)
    assert mate.run("bash", "-ec", script).returncode == 0
    assert not (mate / HOOKS).exists() and is_guarded(mate, hooks)


def test_a_removal_on_a_branch_of_a_remote_counts_once_the_default_branch_has_it(project):
    mate = teammate_of(project)
    hooks = open_session(mate)
    project.git("switch", "-qc", "leave")
    uninstall(project)
    project.commit()
    mate.git("pull", "-q", "origin", "leave")
    assert is_guarded(mate, hooks)
    project.git("branch", "-f", "main")
    mate.git("fetch", "-q")
    assert not is_guarded(mate, hooks)


@pytest.mark.parametrize("how", ["uninstalled", "lost its engine"])
def test_another_worktree_vouches_only_for_the_removal_that_it_has(project, how):
    project.git("worktree", "add", "-q", "../other")
    other = Project(project.root.parent / "other")
    hooks = open_session(other)
    if how == "uninstalled":
        uninstall(project)
        project.commit("Leave")
    other.git("rm", "-rq", ".github")
    other.git("commit", "-qm", "As a script might")
    if how == "lost its engine":
        project.git("merge", "-q", "other")
        (project / ".git/tierkeep/engine.zip").unlink()
    assert is_guarded(other, hooks)


def test_a_pack_that_comes_back_by_git_cannot_be_deleted_to_get_the_stand_in(project):
    hooks = open_session(project)
    uninstall(project)
    project.git("restore", ".")
    assert project.before("bash", {"command": "make"}) == {}
    project.run("rm", "-r", ".github")
    assert is_guarded(project, hooks)


def test_afterwards_every_command_says_so_and_memory_is_read_but_no_job_runs(project):
    project.remember("Staging runs 1.4.1")
    project.set_policy("protected: [/a]\n")
    job = {"id": "a", "schedule": "* * * * *", "command": "touch ran"}
    project.write("cron.json", json.dumps({"jobs": [job]}))
    project.commit()
    mate = teammate_of(project)  # which has no local state yet
    uninstall(mate)
    left = mate.files()
    reading = ("status --json", "audit", "recall staging", "history", "cron list")
    for words in (*reading, "doctor", "check", "redteam", "rules", "cron run a", "agent new b"):
        done = mate.tierkeep(*words.split())
        assert "was uninstalled from" in (done.stdout if words == "doctor" else done.stderr), words
        assert done.returncode == (words not in reading), words
    assert "Staging runs 1.4.1" in mate.tierkeep("recall", "staging").stdout
    assert mate.files() == left


@pytest.mark.parametrize(
    "ignore", ["data/", "data/\n\n", "a\r\ndata/", "\ufeffdata/\r\n", "*.json\n.github/", "", "\n"]
)
def test_a_gitignore_gets_its_very_bytes_back(bare, ignore):
    bare.write(".gitignore", ignore)
    bare.write(".git/info/exclude", "*.zip\n")
    before = bare.files()
    assert bare.tierkeep("init").returncode == 0 and bare.files() != before
    uninstall(bare)
    assert outside_memory(bare) == before


def test_a_link_and_the_empty_file_that_it_leads_to_both_stay(bare):
    bare.write("AGENTS.md", "")
    bare.write("ignored", "a\n")
    (bare / ".github").mkdir()
    (bare / ".github/copilot-instructions.md").symlink_to("../AGENTS.md")
    (bare / ".gitignore").symlink_to("ignored")
    bare.write(".git/info/exclude", "*.zip\n")
    assert bare.tierkeep("init", "--constitution").returncode == 0
    assert "Tierkeep" in bare.read("AGENTS.md") and (bare / ".gitignore").is_symlink()
    uninstall(bare)
    assert bare.read(".github/copilot-instructions.md") == ""
    assert "engine.zip" not in bare.read(".git/info/exclude")


def test_the_commands_to_commit_take_what_lies_behind_links(bare):
    bare.write(".mcp.json", "{}")
    bare.write("skills/own/SKILL.md", "Mine")
    (bare / ".github").mkdir()
    for name, target in (("mcp.json", "../.mcp.json"), ("skills", "../skills")):
        (bare / ".github" / name).symlink_to(target)
    bare.commit()
    before = bare.files()
    for command in ("init", "uninstall"):
        advice = bare.tierkeep(command).stdout.partition("Commit it: ")[2].partition("\n")[0]
        assert bare.run("bash", "-ec", advice).returncode == 0 and bare.git("status", "-s") == ""
    assert outside_memory(bare) == before


def test_a_byte_order_mark_stays_where_git_skips_it(bare):
    bare.write("data/agents/.gitignore", "\ufeffprivate.md\n")
    bare.write("data/agents/private.md", "")
    for command in ("init", "init", "uninstall"):
        assert bare.tierkeep(command).returncode == 0
        assert "private.md" not in bare.git("status", "--short", "-uall")


@pytest.mark.parametrize("commands", [("init", "init", "uninstall"), ("uninstall",)])
def test_lines_that_people_put_among_ours_are_not_lost(project, commands):
    assert project.tierkeep("init", "--constitution").returncode == 0
    theirs = {"data/agents/.gitignore": "a.md\n", "data/agents/.gitattributes": "*.csv binary\n"}
    for name, line in theirs.items():
        project.write(name, project.read(name).replace("# End of", f"{line}# End of"))
    name = ".github/copilot-instructions.md"
    project.write(name, project.read(name).replace("## Tierkeep", "## Tierkeep\n\nBe brief."))
    for command in commands:
        assert project.tierkeep(command).returncode == 0
        assert all(project.read(name).count(line) == 1 for name, line in theirs.items())
    assert project.read("data/agents/.gitattributes") == "*.csv binary\n"
    blobs = (project / ".git/tierkeep/journal/blobs").iterdir()
    assert any(b"Be brief." in zlib.decompress(blob.read_bytes()) for blob in blobs)


def test_what_worktrees_share_stays_until_the_last_has_left(project):
    assert project.tierkeep("init", "--pre-commit").returncode == 0
    project.git("worktree", "add", "-q", "../other")
    other = Project(project.root.parent / "other")
    hooks = open_session(other)
    assert "still has the pack" in uninstall(project)["kept"][".git/hooks/pre-commit"]
    assert "tierkeep" in project.read(".git/config")
    project.commit()
    other.git("merge", "-q", "main")
    assert other.before("create", EDIT, hooks=hooks) == {}
    assert uninstall(other)["removed"] == [".git/hooks/pre-commit"]
    assert "tierkeep" not in project.read(".git/config")


def test_where_it_was_never_set_up_it_writes_nothing(bare):
    assert "Nothing to do" in bare.tierkeep("uninstall").stdout
    assert not (bare / ".git/tierkeep").exists()
