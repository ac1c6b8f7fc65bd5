"""What a script does to protected files is found after the call, and honest work is not undone."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.project import MEMORY, Project, request_in
from support.requirements import require_program
from support.rollback import CORE, MAKE, POLICY, WORKING, append, audit_log, during_call, run_hidden
from tierkeep.workspace import open_calls
from tierkeep.workspace.baseline import Baseline
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "damage",
    [
        f"echo x >> {CORE}",
        f"touch -r {CORE} ../t; printf = | dd of={CORE} conv=notrunc; touch -r ../t {CORE}",
        f"ln {CORE} ../hard; echo x >> ../hard",
        f": > {MEMORY}/events.log",
        f"rm {CORE}; ln -s ../../../README.md {CORE}",
        f"rm {CORE}; mkfifo {CORE}",
        f"rm {CORE}; mkdir {CORE}; echo x > {CORE}/a",
        "rm -r data",
        "rm -r data; echo x > data",
        f"mv {MEMORY} ../moved; echo x >> ../moved/core.md; ln -s ../../../moved {MEMORY}",
        f"mv {MEMORY} ../moved; ln -s ../../src {MEMORY}",
        "cp -r data ../copy; rm -r data; ln -s ../copy data",
        "cd data/agents; mkdir -p new/archive; echo x | tee new/core.md new/archive/a.md",
        "ln -s ../../src data/agents/new",
        "rm -r .github",
        "echo '{}' > .github/hooks/off.json",
        "echo 'import sys; sys.exit()' > .github/tierkeep/run.py",
        f"echo 'exempt: [\"*\"]' > {POLICY}; tierkeep check --fix; echo x >> {CORE}",
        f"echo x >> {CORE}; exit 3",
        f"echo '#' | tee -a {POLICY} .github/tierkeep/run.py .github/skills/tierkeep/SKILL.md",
        f"echo >> {CORE}; echo --- >> {WORKING}",
        f"git status; git log -1; git gc -q; echo junk > {WORKING}",
        "git reset -q --hard",
    ],
)
def test_damage_to_memory_and_the_pack_is_put_back(project, damage):
    project.remember("Not yet committed")
    before, hooks = project.files(), project.read(".github/hooks/tierkeep.json")
    project.write("../job.sh", damage)
    call = {"toolName": "bash", "toolArgs": {"command": "sh ../job.sh"}}
    project.fire("preToolUse", call)
    project.run("sh", "../job.sh")
    told = project.fire("postToolUse", call, hooks=json.loads(hooks))["additionalContext"]
    assert "Tierkeep restored" in told
    assert project.files() == before
    assert [path for path in project.root.glob("data/**/*") if path.is_symlink()] == []
    assert project.agent_runs("ls") == ""
    assert [line["call"] for line in audit_log(project) if line["kind"] == "rollback"]


def test_one_command_accepts_the_rejected_version_and_keeps_what_was_saved_since(project):
    told = run_hidden(
        project,
        f"echo '- From a script' >> {WORKING}; rm {MEMORY}/long-term.md; echo x > cron.json",
    )
    project.remember("Saved since")
    assert project.run("bash", "-c", told.splitlines()[-1]).returncode == 0
    assert "From a script" in project.read(WORKING) and "Saved since" in project.read(WORKING)
    assert (project / "cron.json").exists() and not (project / MEMORY / "long-term.md").exists()
    assert project.agent_runs("ls") == ""


def test_other_protected_files_are_reported_and_never_copied(project):
    project.write("api/.env", "OLD=hunter2\n")
    project.set_policy("protected: [/migrations/]\n")
    project.write("migrations/1.sql", "")
    told = run_hidden(
        project,
        "echo NEW=hunter3 >> api/.env; mkdir -p .github/workflows migrations/next;"
        "touch .env.local .github/workflows/a.yml migrations/next/2.sql; git config a.b c",
    )
    for name in ("api/.env", ".env.local (new)", "workflows/a.yml", "next/2.sql", ".git/config"):
        assert name in told
    assert project.read("api/.env") == "OLD=hunter2\nNEW=hunter3\n"
    stored = [
        path.read_bytes() for path in project.root.glob(".git/tierkeep/**/*") if path.is_file()
    ]
    assert not any(b"hunter" in data for data in stored)
    assert project.agent_runs("ls") == ""


def test_a_new_file_is_found_in_a_named_folder_at_once_and_elsewhere_at_the_stop(project):
    project.agent_runs("ls")
    project.write("src/.env.mine", "")
    project.write("web/.env.mine", "")
    project.write(
        "job.sh", "mkdir -p ../a/b ../node_modules/c; touch .env ../a/b/.env ../node_modules/c/.env"
    )
    told = project.agent_runs("cd src && sh ../job.sh")
    assert "src/.env (new)" in told and "mine" not in told and "a/b" not in told
    told = project.fire("agentStop")["reason"]
    assert "a/b/.env (new)" in told and "mine" not in told and "node_modules" not in told


def test_a_persons_edit_between_calls_is_adopted(project):
    project.agent_runs("ls")
    append(project, CORE)
    project.set_policy("protected: [/README.md]\n")
    shutil.copytree(project / MEMORY, project / "data/agents/new")
    before = project.files()
    assert project.agent_runs("ls") == "" and project.files() == before
    assert (
        "Tierkeep restored" in run_hidden(project, "rm data/agents/new/core.md")
        and project.files() == before
    )
    assert "README.md" in run_hidden(project, "echo x >> README.md")


def test_a_persons_edit_in_the_middle_of_a_call_is_set_aside_and_can_be_returned(project):
    told = during_call(project, lambda: append(project, CORE))
    assert "By hand" not in project.read(CORE)
    project.tierkeep("approve", request_in(told))
    assert "By hand" in project.read(CORE)


def test_a_call_that_was_refused_and_never_ran_costs_no_edit(project):
    project.before("bash", {"command": "make refused"})
    append(project, CORE)
    assert project.agent_runs("ls") == ""
    assert project.fire("agentStop") == {}
    assert project.agent_runs("ls") == "" and "By hand" in project.read(CORE)


def test_the_mark_of_a_session_that_died_expires(project):
    project.before("bash", MAKE, {"sessionId": "killed"})
    project.set_policy("protected: [/a]\n")
    assert "permissionDecision" not in project.before("create", {"path": "a"})
    repo = Repo(str(project.root))
    (mark,) = open_calls.list_open(repo)
    mark.close(repo)
    mark.since -= 601
    mark.store(repo)
    project.set_policy("protected: [/a, /b]\n")
    assert project.before("create", {"path": "b"})["permissionDecision"] == "deny"


def test_governed_writes_during_a_call_stand(project):
    def work():
        project.add_agent("finance")
        project.tool("memory_save", {"remove": [project.remember("Archived")]})
        project.tool("memory_log", {"verb": "fix", "text": "It"}, "finance")
        other = Project(project.root)
        other.agent_writes("a.txt")
        other.fire("agentStop", {"stop_hook_active": True})
        project.tool("dev_commit", {"message": "M", "paths": ["a.txt"]})
        work.files = project.files()

    assert during_call(project, work) == "" and project.files() == work.files


def test_saves_and_commands_in_parallel_lose_nothing(project):
    def session(number):
        own = Project(project.root)
        save = """tierkeep tool memory_save '{"add": [{"section": "Ideas", "text": "№%s."}]}'"""
        return [own.agent_runs(c) for n in range(3) for c in (save % f"{number}{n}", "sleep 0.05")]

    with ThreadPoolExecutor(4) as pool:
        assert {told for session in pool.map(session, range(4)) for told in session} == {""}
    assert project.read(f"{MEMORY}/long-term.md").count("№") == 12


def test_a_save_does_not_make_a_scripts_change_stand(project):
    told = run_hidden(
        project,
        f"""echo '- Smuggled' >> {WORKING}; tierkeep tool memory_save '{{"summary": "Honest"}}'""",
    )
    assert "Tierkeep restored" in told
    assert "Honest" in project.read(WORKING) and "Smuggled" not in project.read(WORKING)


def test_a_running_command_cannot_weaken_the_policy_or_the_engine_for_another_call(project):
    def weaken():
        project.set_policy("git: {guard: false}\n")
        project.write(".github/tierkeep/run.py", "print('tierkeep 9')")
        other = Project(project.root)
        other.fire("sessionStart")
        assert other.before("bash", {"command": "git push"})["permissionDecision"] == "deny"
        assert other.agent_runs("ls") == ""

    assert "Tierkeep restored" in during_call(project, weaken)
    assert "guard: true" in project.read(POLICY)


def test_the_files_of_a_teams_own_hooks_are_not_taken_for_the_pack(project):
    assert (
        run_hidden(project, "mkdir .github/hooks/logs; date >> .github/hooks/logs/audit.jsonl")
        == ""
    )
    told = run_hidden(
        project, "mkdir .github/extensions/a; touch .github/extensions/a/package-lock.json"
    )
    assert (
        "Tierkeep restored" not in told.partition("no copy")[0]
        and "package-lock.json (new)" in told
    )


def test_a_git_hook_that_stashes_memory_costs_no_save_and_no_commit(project):
    project.add_agent("helper")
    project.commit()
    project.remember("First", agent="helper")
    hook = "git diff > ../patch; git checkout -q -- .; touch ../begun; "
    hook += "until [ -e ../end ]; do sleep 0.05; done; git diff --quiet && git apply ../patch"
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\n{hook}\n")
    (project / ".git/hooks/pre-commit").chmod(0o755)
    project.write("a.txt", "")
    other = Project(project.root)
    other.before("bash", MAKE)
    with ThreadPoolExecutor() as pool:
        commit = pool.submit(project.tool, "dev_commit", {"message": "M", "paths": ["a.txt"]})
        while not (project / "../begun").exists() and not commit.done():
            time.sleep(0.02)
        told = other.after("bash", MAKE)
        saved = project.tool("memory_save", {"summary": "Second"}, "helper")
        project.write("../end", "")
    assert told == {} and saved["saved"] and "commit" in commit.result()
    working = project.read("data/agents/helper/working.md")
    assert "First" in working and "Second" in working


def test_what_an_interrupted_command_changed_is_reported_at_the_next_prompt(project):
    project.before("bash", MAKE)
    append(project, CORE)
    told = project.fire("userPromptSubmitted", {"prompt": "Stop that"})["additionalContext"]
    assert "core.md changed during or after a command that was cut short" in told
    assert project.agent_runs("ls") == ""


@pytest.mark.external
def test_a_formatters_pass_stands_whatever_its_settings(project):
    project.write(
        CORE,
        "Core\n====\n## Key Rules\n* Be *very* careful   \n+ And quick\n\n|a|b|\n|-|-|\n|1|22|",
    )
    project.remember("A fact")
    before = project.files()
    options = "--single-quote --no-semi --tab-width 4 --print-width 50 --prose-wrap always"
    told = run_hidden(
        project,
        f"{require_program('prettier')} --write {options} .; "
        "ruff format --line-length 50 --no-cache --isolated .github/tierkeep/run.py",
    )
    changed = {name for name, data in project.files().items() if before[name] != data}
    assert {CORE, POLICY, ".github/tierkeep/run.py", ".github/hooks/tierkeep.json"} <= changed
    assert told == ""


def test_what_a_person_lets_through_stands(project):
    edit = {"path": CORE}
    project.tierkeep(
        "approve", request_in(project.before("edit", edit)["permissionDecisionReason"])
    )
    assert project.before("edit", edit) == {}
    assert during_call(project, lambda: append(project, CORE)) == ""
    project.after("edit", edit)

    ask = {"command": "echo A=1 > .env"}
    assert project.before("bash", ask)["permissionDecision"] == "ask"
    project.write(".env", "A=1\n")
    assert project.after("bash", ask) == {}
    assert project.agent_runs("ls") == "" and "By hand" in project.read(CORE)


def test_a_question_that_got_no_answer_does_not_cover_for_a_script(project):
    assert project.before("create", {"path": ".env"})["permissionDecision"] == "ask"
    assert ".env (new)" in run_hidden(project, "echo A=1 > .env")


def test_while_a_background_command_runs_memory_is_only_reported(project):
    project.agent_runs("make watch", mode="async")
    append(project, CORE)
    told = project.fire("agentStop")["reason"]
    assert "while a background command ran" in told and "By hand" in project.read(CORE)
    assert project.fire("agentStop", {"stop_hook_active": True}) == {}
    project.tierkeep("approve", "--deny", request_in(told))
    assert "By hand" not in project.read(CORE) and project.agent_runs("ls") == ""


def test_a_policy_that_changes_while_a_background_command_runs_waits_for_approval(project):
    project.agent_runs("make watch >/dev/null 2>&1 &")
    project.set_policy("git: {guard: false}\n")
    told = project.before("bash", {"command": "ls"})["additionalContext"]
    shutil.rmtree(project / ".git/tierkeep/calls")
    assert project.before("bash", {"command": "git push"})["permissionDecision"] == "deny"
    project.tierkeep("approve", request_in(told))
    assert project.before("bash", {"command": "git push"}) == {}


def test_a_background_command_does_not_cover_for_a_call(project):
    project.agent_runs("make watch", mode="async")
    assert "Tierkeep restored" in run_hidden(project, f"echo x >> {CORE}")


def test_another_servers_tool_is_checked_too(project):
    project.before("jupyter-run_cell", {"code": "..."})
    append(project, CORE)
    assert (
        "Tierkeep restored"
        in project.after("jupyter-run_cell", {"code": "..."})["additionalContext"]
    )


def test_memory_behind_a_persons_link_is_put_back_there(project):
    (project / "data/agents").rename(project.root.parent / "store")
    (project / "data/agents").symlink_to("../../store")
    before = project.read(CORE)
    for damage in (
        "echo x >> ../store/default/core.md",
        "rm data/agents; mkdir data/agents",
        "ln -sfn .. data/agents",
    ):
        assert "Tierkeep restored" in run_hidden(project, damage)
        assert (
            os.readlink(project / "data/agents") == "../../store" and project.read(CORE) == before
        )
    assert during_call(project, lambda: project.remember("Saved")) == ""


def test_with_years_of_records_the_newest_are_watched_and_the_rest_raise_no_alarm(project):
    days = [
        f"{year}-{month:02}-{day:02}"
        for year in range(2001, 2009)
        for month in range(1, 13)
        for day in range(1, 29)
    ]
    for day in days:
        project.write(f"{MEMORY}/runs/{day[:7]}/{day}-a.md", day)
    project.write(f"{MEMORY}/archive/{days[0]}-a.md", "Old")
    assert (
        during_call(
            project, lambda: project.tool("memory_save", {"remove": [project.remember("A")]})
        )
        == ""
    )
    newest = f"{MEMORY}/runs/2008-12/2008-12-28-a.md"
    told = run_hidden(project, f"rm {newest}; touch {MEMORY}/archive/note.md")
    assert "Tierkeep restored" in told and days[0] not in told and (project / newest).exists()
    assert len(Baseline(Repo(str(project.root))).files) < 1100


def test_each_worktree_has_a_baseline_of_its_own(project, tmp_path):
    project.git("worktree", "add", "-q", "../other")
    other = Project(tmp_path / "other")
    assert during_call(project, lambda: other.remember("There")) == ""
    assert "Tierkeep restored" in run_hidden(other, f"echo x >> {WORKING}")
    assert "There" in other.read(WORKING) and "There" not in project.read(WORKING)
