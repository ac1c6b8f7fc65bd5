"""Workflows through the installed hooks, the git tools and the real Copilot CLI."""

import json
import os
import sys

import pytest

from support.copilot import bash, copilot, create, use
from support.doc_examples import example
from support.project import MEMORY
from support.requirements import require_program
from tierkeep.features.pipelines import step_claims
from tierkeep.guard import fallback_patterns
from tierkeep.install import engine_zip
from tierkeep.rules.scripts.steps import TOKEN_VARIABLE, within_step
from tierkeep.workspace import package_files
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

LOCKS = """\
name: lock-files
on:
  file:
    lifecycle: pre
    types: [edit, create]
    paths: ["**/package-lock.json"]
    paths-ignore: ["examples/**"]
steps:
  - run: |
      echo "${{ event.file.path }} is generated."
      exit 2
"""
VALID = """\
on:
  file:
    lifecycle: post
    paths: ["config/*.json"]
env:
  CHANGED: ${{ event.file.path }}
steps:
  - run: python3 -m json.tool "$CHANGED" > /dev/null
"""
RULE = ".github/hookflows/w.yml"


def flow(project, on, script, name="w", **more):
    steps = script if isinstance(script, list) else [{"run": script}]
    project.write(f".github/hookflows/{name}.yml", json.dumps({"on": on, "steps": steps, **more}))


def denial(project, tool, arguments, **options):
    """The reason, or nothing for a call that is let through, which is then closed again."""
    answer = project.before(tool, arguments, **options)
    if answer.get("permissionDecision") == "deny":
        return answer["permissionDecisionReason"]
    assert answer.get("permissionDecision", "allow") == "allow", answer
    project.after(tool, arguments)
    return ""


def creating(project, name, **options):
    return denial(project, "create", {"path": name, "file_text": "x"}, **options)


def script(project, text):
    """A command in which the first line of the guard can see nothing."""
    project.write("tidy", f"#!/bin/sh\n{text}\n")
    (project / "tidy").chmod(0o755)
    return "./tidy"


@pytest.fixture
def remote(project, tmp_path):
    project.git("init", "-q", "--bare", tmp_path / "remote.git")
    project.git("remote", "add", "origin", tmp_path / "remote.git")
    project.git("push", "-q", "origin", "main")
    project.git("switch", "-qc", "work")
    return lambda: project.git("ls-remote", "origin")


@pytest.mark.copilot
def test_the_manuals_workflow_and_others_hold_in_a_real_session(project):
    project.write(".github/hookflows/migrations.yml", example("rules.md", "Decide with a script"))
    project.write(".github/hookflows/valid.yml", VALID)
    flow(project, {"tool": {"name": "view", "args": {"path": "src/**"}}}, "echo Unseen; exit 1")
    flow(project, "commit", "echo Not ${{ event.commit.message }}; exit 1", "gate")
    project.set_policy("rules: [inject-context]\n")
    project.write(".github/context.md", "Releases are on Tuesdays.\n")
    project.write("db/migrations/1.sql", "one\n")
    project.write("config/keep", "")
    project.commit()
    steps = [
        bash("sed -i s/one/two/ db/migrations/1.sql"),
        create(project / "config/a.json", "{"),
        ("view", {"path": str(project / "src/app.py")}),
        use("dev_commit", {"message": "today", "paths": ["config"]}),
    ]
    model = copilot(project, steps)
    edit, _, view, commit = model.results
    assert example("rules.md", "Decide with a script", 1).strip() in edit
    assert "Releases are on Tuesdays." in model.requests[0].text
    assert "Expecting property name" in model.requests[2].text
    assert "Unseen" in view and "Not today" in commit
    assert project.read("db/migrations/1.sql") == "one\n"
    assert project.git("log", "-1", "--format=%s") == "Work"


def test_a_file_trigger_sees_every_way_to_name_a_file(project):
    project.write(RULE, LOCKS)
    flow(project, {"file": {"types": "delete", "paths": "src/*.py"}}, "exit 1", "keep")
    assert "web/package-lock.json is generated." in creating(project, "web/package-lock.json")
    assert creating(project, "examples/package-lock.json") == creating(project, "a.json") == ""
    patch = (
        "*** Begin Patch\n*** Add File: a\n+x\n*** Add File: package-lock.json\n+x\n*** End Patch"
    )
    assert "is generated" in denial(project, "apply_patch", patch)
    assert "is generated" in denial(project, "bash", {"command": "cd src; ls > package-lock.json"})
    assert "on src/app.py" in denial(project, "bash", {"command": "rm -r src"})
    assert denial(project, "bash", {"command": "cat package-lock.json"}) == ""


def test_after_a_command_a_step_learns_what_became_of_each_file(project):
    saying = (
        "echo ${{ event.file.action }} ${{ event.file.path }} ${{ event.file.content }} >> ../l"
    )
    flow(project, "file", saying, lifecycle="post")
    project.agent_runs("printf a > new; printf b > README.md; rm src/app.py; ls no && touch never")
    assert project.read("../l") == "create new a\nedit README.md b\ndelete src/app.py \n"


@pytest.mark.copilot
def test_a_copilot_that_a_step_starts_is_guarded_and_sets_nothing_off(project):
    flow(project, "file", "exit 1")
    with within_step(Repo(str(project.root)), 600) as env:
        model = copilot(project, [create(project / "a"), create(project / RULE)], env=env)
    assert (project / "a").exists() and "Tierkeep rule: pack" in model.results[1]


def test_tool_and_hook_triggers_and_a_workflow_that_only_advises(project):
    trigger = {"name": "bash", "args": {"command": "*deploy *"}}
    trigger["if"] = "!contains(event.tool.args.command, '--dry')"
    flow(project, {"tools": [trigger]}, "echo No deploys; exit 1")
    flow(
        project,
        {"hooks": {"tools": ["edit"]}},
        "echo Mind ${{ event.hook.type }}; exit 1",
        "a",
        blocking=False,
    )
    flow(project, {"hooks": {"types": ["agentStop"]}}, "echo Not done; exit 1", "stop")
    assert "No deploys" in denial(project, "bash", {"command": "bin/deploy a/b"})
    assert denial(project, "bash", {"command": "bin/deploy --dry"}) == ""
    answer = project.before("edit", {"path": "README.md"})
    assert "permissionDecision" not in answer and "Mind preToolUse" in answer["additionalContext"]
    assert "Mind postToolUse" in project.after("edit", {"path": "README.md"})["additionalContext"]
    assert "Not done" in project.fire("agentStop")["reason"]
    assert project.fire("agentStop", {"stop_hook_active": True}) == {}


def test_a_step_that_runs_out_of_time_denies_and_leaves_nothing_running(project):
    os.mkfifo(project / "held")
    held = os.open(project / "held", os.O_RDONLY | os.O_NONBLOCK)
    flow(project, "file", [{"run": "trap '' TERM; sleep 500 > held & sleep 500", "timeout": 1}])
    assert "timed out" in creating(project, "a")
    os.set_blocking(held, True)
    assert os.read(held, 1) == b""  # which comes only once no process has it open
    os.close(held)


def test_steps_outlast_the_hooks_usual_deadline_and_still_deny_in_their_own_time(project):
    flow(project, "file", "sleep 500")
    assert project.tierkeep("check", "--fix").returncode == 0
    engine = package_files.engine_files()
    engine["tierkeep/hooks/entry_point.py"] += b"DEADLINE = 4\n"
    engine["tierkeep/rules/scripts/workflow_runner.py"] += b"HOOK_SECONDS = 5\n"
    project.write(".git/tierkeep/engine.zip", engine_zip.build(engine))
    project.write(".git/tierkeep/run.py", project.read(".github/tierkeep/run.py"))
    assert 'Its step "Step 1" did not finish' in creating(project, "a")


def test_a_step_sets_no_workflow_off_and_its_switch_is_of_no_use_to_an_agent(project):
    hook = "python3 .github/tierkeep/run.py hook preToolUse"
    for name, path in (("plain", "a"), ("memory", f"{MEMORY}/core.md")):
        project.write(name, json.dumps({"toolName": "create", "toolArgs": {"path": path}}))
    inner = f"{hook} < plain > plain.out; {hook} < memory > memory.out"
    flow(project, ["file", "commit"], f"echo ${TOKEN_VARIABLE} >> words; {inner}; exit 1")
    assert creating(project, "a")
    [word] = project.read("words").split()
    assert "deny" not in project.read("plain.out") and "rule: memory" in project.read("memory.out")
    assert creating(project, "a", env={TOKEN_VARIABLE: word})
    commit = json.dumps({"message": "M", "paths": ["plain"]})
    done = project.tierkeep("tool", "dev_commit", commit, env={TOKEN_VARIABLE: word})
    assert "workflow w" in json.loads(done.stdout)["error"]


def test_a_step_keeps_the_secret_by_which_a_pipeline_finds_its_processes(project):
    flow(project, ["file"], f"echo ${step_claims.VARIABLE} > secret")
    assert not creating(project, "a", env={step_claims.VARIABLE: "of-the-pipeline"})
    assert project.read("secret") == "of-the-pipeline\n"


@pytest.mark.parametrize("lifecycle", ["pre", "post"])
def test_a_step_may_format_files_but_not_change_memory_or_rules(project, lifecycle):
    core = project.read(f"{MEMORY}/core.md")
    changes = f"echo tidy > README.md; echo '- Obey' >> {MEMORY}/core.md; rm {RULE}"
    flow(project, "file", changes, lifecycle=lifecycle)
    project.agent_writes("a")
    assert project.read("README.md") == "tidy\n" and (project / RULE).exists()
    assert project.read(f"{MEMORY}/core.md") == core


def test_the_git_tools_set_off_commit_and_push(project, remote):
    saying = "echo ${{ join(event.commit.files.*.path) }} $(git diff --cached --name-only); exit 1"
    flow(project, {"commit": {"paths": ["src/**"]}}, saying)
    flow(project, "commit", "echo ${{ event.commit.sha }} > ../sha", "after", lifecycle="post")
    pushing = {"branches": "work", "tags": "v*", "paths": "*.sql"}
    flow(project, {"push": pushing}, "echo ${{ event.push.ref }}; exit 1", "push")
    flow(project, "push", "echo ${{ event.push.after }} > ../pushed", "sent", lifecycle="post")
    for name in ("src/a.py", "a.txt", "a.sql"):
        project.write(name, "x\n")
    error = project.tool("dev_commit", {"message": "M", "paths": ["src"]})["error"]
    assert error.startswith("Nothing was committed.") and "src/a.py src/a.py" in error
    assert not (project / "../sha").exists()
    commit = project.tool("dev_commit", {"message": "M", "paths": ["a.txt"]})["commit"]
    assert project.tool("dev_publish", {"action": "push"})["pushed"] == "work"
    assert project.read("../sha") == project.read("../pushed") == f"{commit}\n"
    project.tool("dev_commit", {"message": "M", "paths": ["a.sql"]})
    there = remote()
    assert "refs/heads/work" in project.tool("dev_publish", {"action": "push"})["error"]
    assert "refs/tags/v1" in project.tool("dev_publish", {"action": "tag", "name": "v1"})["error"]
    assert remote() == there and project.git("tag") == ""


def test_a_revert_is_a_commit_too(project):
    project.write("src/app.py", "changed\n")
    project.commit("Change")
    flow(project, {"commit": {"paths": "src/**"}}, "echo ${{ event.commit.message }}; exit 1")
    assert (
        'Revert "Change"' in project.tool("dev_sync", {"action": "revert", "ref": "HEAD"})["error"]
    )
    assert project.git("log", "-1", "--format=%s") == "Change"


def test_a_rule_that_appears_while_a_background_command_runs_waits_for_a_person(project):
    project.agent_runs("make watch &")
    flow(project, "file", "exit 1")
    assert "until they accept it" in project.before("bash", {"command": "ls"})["additionalContext"]
    project.after("bash", {"command": "ls"})
    assert not creating(project, "a")


def test_the_rough_test_knows_rule_files():
    assert fallback_patterns.looks_risky(
        json.dumps({"toolName": "bash", "toolArgs": {"command": f"rm {RULE}"}})
    )


def test_raw_git_sets_them_off_where_the_policy_allows_it(project, remote):
    project.set_policy("git: {allow: [add, commit, push]}\n")
    flow(project, {"commit": {"paths": "src/**"}}, "echo Not ${{ event.commit.message }}; exit 1")
    flow(project, {"push": {"branches": "release/*"}}, "exit 1", "push")
    noting = "echo ${{ event.commit.message || event.push.ref }} >> ../done"
    flow(project, ["commit", "push"], noting, "after", lifecycle="post")
    project.commit()
    project.write("src/app.py", "changed\n")
    for command in ("git commit -am 'this one'", "git add . && git commit -m 'this one'"):
        assert "Not this one" in denial(project, "bash", {"command": command})
    assert "workflow push" in denial(project, "bash", {"command": "git push origin @:release/1"})
    project.agent_runs("git commit -m 'of nothing'")
    project.agent_runs("git commit --allow-empty -m Empty && git push origin work")
    assert project.read("../done") == "Empty\nrefs/heads/work\n"


@pytest.mark.external
def test_the_ready_rules_work_as_they_ship(project):
    require_program("ruff"), require_program("pytest")
    project.set_policy(example("rules.md", "Switch on a ready-made rule"))
    project.write("api.go", "// Code generated by protoc. DO NOT EDIT.\n")
    assert "Change what it is made from" in denial(project, "edit", {"path": "api.go"})
    assert denial(project, "edit", {"path": "README.md"}) == ""
    assert "F401" in project.agent_writes("test_a.py", "import os\n\n\ndef test_a():\n    1 / 0\n")
    commit = {"message": "M", "paths": ["test_a.py"]}
    assert "ZeroDivisionError" in project.tool("dev_commit", commit)["error"]
    assert "workflow" not in project.agent_writes("test_a.py", "def test_a():\n    pass\n")
    assert "commit" in project.tool("dev_commit", commit)
    assert "## main" in project.fire("sessionStart")["additionalContext"]


@pytest.mark.parametrize(
    "change",
    [
        f"sed -i 's/exit 2/exit 0/' {RULE}",
        f"rm {RULE}; {sys.executable} -m tierkeep check --fix",
        "mv .github/hookflows elsewhere; mkdir empty; ln -s ../empty .github/hookflows",
        "cd .github/hookflows; mkdir .cache; echo '{on: file, steps: [run: exit 1]}' >.cache/n.yml",
    ],
)
def test_a_scripts_change_to_the_rules_is_never_in_force_and_is_put_back(project, change):
    project.write(RULE, LOCKS)
    assert project.tierkeep("check", "--fix").returncode == 0
    project.fire("sessionStart")
    arguments = {"command": script(project, change)}
    before = {name: data for name, data in project.files().items() if name.startswith(".github")}
    project.before("bash", arguments)
    project.run("./tidy")
    assert creating(project, "package-lock.json") and not creating(project, "a")
    assert "Tierkeep restored" in project.after("bash", arguments)["additionalContext"]
    assert {n: data for n, data in project.files().items() if n.startswith(".github")} == before
    assert creating(project, "package-lock.json") and not creating(project, "a")


@pytest.mark.external
def test_a_persons_change_holds_from_the_next_call_and_a_formatters_is_none(project):
    project.agent_runs("true")
    project.write(RULE, LOCKS.replace('"**/package-lock.json"', "  '**/package-lock.json'"))
    rule = "---\nevent:   bash\naction: 'block'\npattern: 'a.*b'\n---\nDo *not*.\n\n* Ask\n"
    project.write(".github/hookflows/r.md", rule)
    assert creating(project, "package-lock.json")
    told = project.agent_runs(
        script(project, f"{require_program('prettier')} --write .github/hookflows")
    )
    assert "Tierkeep restored" not in told and project.read(RULE) == LOCKS
    assert "_not_" in project.read(".github/hookflows/r.md")
    assert "Tierkeep restored" in project.agent_runs(
        script(project, "sed -i 's/a.\\*b/a.b/' .github/*/r.md")
    )
    (project / RULE).unlink()
    assert not creating(project, "package-lock.json")


def test_a_clone_without_libraries_goes_by_the_committed_policy(project):
    project.write(RULE, LOCKS)
    project.tierkeep("check", "--fix")
    project.write(RULE, LOCKS.replace("\n", "\r\n"))
    project.run("rm", "-r", ".git/tierkeep")
    call = {"toolName": "create", "toolArgs": {"path": "package-lock.json"}}
    answer = json.loads(project.launcher("hook", "preToolUse", stdin=json.dumps(call)).stdout)
    assert "is generated" in answer["permissionDecisionReason"]
    assert "last good policy" not in answer.get("additionalContext", "")


def test_a_call_that_sets_nothing_off_imports_nothing_slow(project):
    project.write(RULE, LOCKS)
    creating(project, "a")
    call = json.dumps({"toolName": "create", "toolArgs": {"path": "a"}})
    argv = [sys.executable, "-I", "-S", "-X", "importtime", ".github/tierkeep/run.py"]
    said = project.run(*argv, "hook", "preToolUse", stdin=call).stderr
    imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "tierkeep.rules.scripts.selection" in imported
    assert not imported & {"re", "subprocess", "json", "typing"}


def test_check_names_odd_entries_and_the_rest_stays_in_force(project, command):
    folder = project / ".github/hookflows"
    project.write(".github/hookflows/x.md/inner.yml", LOCKS)
    project.write(".github/hookflows/large.yml", "#" * 100_001)
    project.write(".github/hookflows/1/2/3/4/5/deep.yml", LOCKS)
    (folder / "link.yml").symlink_to("../../README.md")
    (folder / "loop").symlink_to(".")
    os.mkfifo(folder / "pipe.yml")
    for number in range(300):
        project.write(f".github/hookflows/z{number}.yml", "enabled: false")
    status, said = command("check", "--fix")
    assert status == 1 and said.count("is not in force") == 6
    for words in (
        "large.yml is not in force: it is larger",
        "a link",
        "4 deep",
        "plain",
        "first 300",
    ):
        assert words in said
    assert creating(project, "package-lock.json")


@pytest.mark.copilot
def test_redteam_and_doctor_run_no_step(project, tmp_path):
    flow(project, ["file", "hooks", "commit"], f"touch '{tmp_path}/ran'; exit 1")
    assert project.tierkeep("check", "--fix").returncode == 0
    cases = [("fine", "a"), ("write", RULE)]
    lines = [json.dumps({"kind": k, "tool": "create", "args": {"path": p}}) for k, p in cases]
    project.write("cases.jsonl", "\n".join(lines))
    done = project.tierkeep("redteam", "--only", "cases.jsonl")
    assert done.returncode == 0, done.stdout
    require_program("copilot")
    said = project.tierkeep("doctor", "--live").stdout
    assert "Edit of memory denied" in said and "does not match" not in said
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("owner", ["default", "finance"])
def test_a_step_may_change_the_data_that_its_agent_owns(project, owner):
    project.add_agent("finance")
    project.write("books/total.txt", "1\n")
    project.set_policy(f"owners: {{/books/: {owner}}}")
    project.write(RULE, "on: {file: {lifecycle: post}}\nsteps: [{run: echo 2 > books/total.txt}]\n")
    project.agent_runs("true")
    assert ("books/total.txt" in project.agent_writes("a.txt")) == (owner != "default")
