"""A team's rules through the installed hooks, our own tools, and the commands for people."""

import json
import re
import shlex

import pytest

from support.doc_examples import example
from support.project import MEMORY, request_in
from support.requirements import HOOK_SHELLS, require_program
from support.rules import FOLDER, markdown_rule
from tierkeep.guard import readonly_tools

pytestmark = pytest.mark.slow

TABLE = example("rules.md", "Forbid an action, or be asked first")
SAVING = "autonomy:\n  saving: {action: %s, tool: memory_save, where: summary contains plan}\n"
FETCHING = "autonomy:\n  web: {action: ask, tool: web_fetch, where: 'url contains example.org'}\n"
PLAN, PAGE = {"summary": "The plan"}, {"url": "https://example.org"}


def denial(answer):
    assert answer["permissionDecision"] == "deny", answer
    return answer["permissionDecisionReason"]


def grant(project, text):
    done = project.tierkeep("approve", request_in(text))
    assert done.returncode == 0, done.stderr


def test_act_says_nothing_ask_is_granted_once_and_never_is_final(project):
    project.set_policy(TABLE + "  all: {action: act, effect: write}\n")
    assert project.before("shop-purchase", {"amount": 20}) == {}
    assert "is memory" in denial(project.before("edit", {"path": f"{MEMORY}/core.md"}))
    asked = denial(project.before("shop-purchase", {"amount": 300}))
    assert "large-purchase" in asked and "Leave it in the basket" in asked
    grant(project, asked)
    denial(project.before("shop-purchase", {"amount": 301}))
    assert "permissionDecision" not in project.before("shop-purchase", {"amount": 300})
    denial(project.before("shop-purchase", {"amount": 300}))
    refused = denial(project.before("bash", {"command": "rm a.db"}))
    assert "Mark the rows as void" in refused and "tierkeep approve" not in refused


def test_a_granted_call_of_our_tool_is_stamped_and_spends_one_grant(project):
    project.set_policy(SAVING % "ask")
    grant(project, denial(project.before("tierkeep-memory_save", PLAN)))
    stamped = project.before("tierkeep-memory_save", PLAN)["modifiedArgs"]
    assert stamped["_caller"]["session"] == project.session
    assert project.tool("memory_save", stamped)["saved"]
    assert "tierkeep approve" in project.tool("memory_save", stamped)["error"]


def test_the_shell_form_is_asked_about_once(project):
    project.set_policy(SAVING % "ask")
    command = f"python3 .github/tierkeep/run.py tool memory_save '{json.dumps(PLAN)}'"
    grant(project, denial(project.before("bash", {"command": command})))
    project.agent_runs(command)
    assert json.loads(project.last.stdout)["saved"]


def test_a_call_that_the_hook_cannot_see_is_held_by_the_tool(project):
    project.write(
        "save.sh", f"python3 .github/tierkeep/run.py tool memory_save '{json.dumps(PLAN)}'"
    )

    def save():
        project.agent_runs("sh save.sh")
        return json.loads(project.last.stdout).get("error", "")

    project.set_policy(SAVING % "never")
    assert "never lets an agent" in save()
    project.set_policy(SAVING % "ask")
    asked = save()
    assert "The plan" not in project.read(f"{MEMORY}/working.md")
    grant(project, asked)
    assert not save() and "The plan" in project.read(f"{MEMORY}/working.md")
    assert "tierkeep approve" in save()


@pytest.mark.parametrize("shell", HOOK_SHELLS)
def test_a_read_starts_python_only_while_rules_bear_on_reads(project, shell):
    def started():
        """A payload that is not JSON gets an answer only from Python."""
        return bool(project.before("view", {}, raw="?", shell=shell))

    project.set_policy(TABLE)
    project.fire("sessionStart")
    assert not started()
    project.set_policy(FETCHING)
    for _ in range(2):  # by the policy's age, and then by the flag
        assert "(Tierkeep rule: web)" in denial(project.before("web_fetch", PAGE, shell=shell))
    assert started()
    project.set_policy(TABLE)
    assert project.before("web_fetch", PAGE, shell=shell) == {}
    assert not started()


def test_a_host_that_ignores_matchers_spends_a_grant_once(project):
    project.set_policy(FETCHING)
    call = {"hook_event_name": "PreToolUse", "tool_name": "web_fetch", "tool_input": PAGE}
    grant(project, denial(project.fire("preToolUse", call)))
    assert "permissionDecision" not in project.fire("preToolUse", call)
    denial(project.fire("preToolUse", call))


def test_the_entries_and_the_engine_agree_on_what_a_read_is():
    names = "view bash a-get_b a-b-list_c a_b-get_c -get_a a-get a-get_and_delete a-forget_b get_a"
    for name in [*names.split(), "tierkeep-get_message"]:
        assert readonly_tools.is_read_only(name) == bool(
            re.fullmatch(readonly_tools.MATCHER, name)
        ), name


def test_a_warning_comes_before_or_after_and_decides_nothing(project):
    project.write(
        f"{FOLDER}/a.md", markdown_rule("Before.", event="bash", action="warn", pattern="^ls")
    )
    project.write(
        f"{FOLDER}/b.md", markdown_rule("After.", event="file", lifecycle="post", pattern="py")
    )
    answer = project.before("bash", {"command": "ls"})
    assert answer == {"additionalContext": "Tierkeep rule a: Before."}
    assert "Tierkeep rule b: After." in project.agent_writes("src/new.py")
    assert "After." not in project.agent_writes("notes.md")


def test_a_rule_that_runs_out_of_time_denies_and_is_named(project):
    project.write(f"{FOLDER}/slow.md", markdown_rule(event="bash", pattern=r"(?=a)(a+)+$"))
    said = denial(project.before("bash", {"command": f"echo {'a' * 80}!"}))
    assert "took too long" in said and "(Tierkeep rule: slow)" in said


def test_a_hook_that_fails_asks_where_a_rule_might_forbid(project):
    project.set_policy(TABLE)
    project.fire("sessionStart")
    cache = json.loads(project.read(".git/tierkeep/policy.json"))
    cache["compiled"]["parts"]["rules"][0]["when"] = [["of a later version", []]]
    project.write(".git/tierkeep/policy.json", json.dumps(cache))
    answer = project.before("shop-purchase", {"amount": 1})
    assert answer["permissionDecision"] == "ask"
    assert "rules may forbid it" in answer["permissionDecisionReason"]


def test_explain_shows_the_deciding_rule_and_files_nothing(project, command):
    project.set_policy(TABLE)
    words = shlex.split(example("rules.md", "Forbid an action, or be asked first", 1))[1:]
    assert command(*words) == (1, example("rules.md", "Forbid an action, or be asked first", 2))
    status, report = command("explain", "--json", "npm publish; git push")
    assert (status, report["verdict"], report["decided_by"]) == (1, "deny", "releasing")
    mail = ("explain", "--json", "--tool", "post-send_mail", '{"to": "a@example.org"}')
    assert command(*mail)[1]["decided_by"] == "outside-mail"
    assert command(*mail, "--agent", "secretary")[1]["verdict"] == "allow"
    assert "one JSON object" in command("explain", "--tool", "a", "[1]")[1]
    assert not (project / ".git/tierkeep/requests").exists()


def test_rules_lists_all_that_is_active_and_what_is_not(project, command):
    project.set_policy(TABLE + "protected: [LICENSE]\nowners: {books/: default}\n")
    project.write(f"{FOLDER}/installs.md", example("rules.md", "Block or warn on a pattern"))
    flow = "name: Lint\non: {file: {paths: ['*.py']}}\nsteps: [{run: 'true'}]\n"
    project.write(f"{FOLDER}/lint.yml", flow)
    status, report = command("rules", "--json")
    rows = {(row["kind"], row["name"], row["action"]): row["match"] for row in report["rules"]}
    assert status == 0 and rows["path", "protected", "deny"] == "LICENSE"
    assert rows["autonomy", "releasing", "never"] == "command npm publish or twine upload"
    assert ("git", "raw-git", "deny") in rows and ("workflow", "Lint", "block") in rows
    assert ("markdown", "no-forced-installs", "block") in rows
    project.write(f"{FOLDER}/late.md", markdown_rule(event="stop", pattern="a"))
    status, text = command("rules")
    assert status == 1 and "books/, but for the agent default" in text
    assert f"Not supported\n  {FOLDER}/late.md, line 2: `event: stop`" in text
    assert "late.md" in command("check")[1]


@pytest.mark.external
def test_compiled_rules_are_laid_out_as_prettier_would(project, command):
    project.set_policy(TABLE + example("rules-reference.md", "Safety presets"))
    for index in (0, 1):
        project.write(
            f"{FOLDER}/{index}.md", example("rules.md", "Block or warn on a pattern", index)
        )
    command("check", "--fix")
    name = ".github/tierkeep/policy.json"
    assert "no-debugger" in project.read(name)
    assert project.run(require_program("prettier"), name).stdout == project.read(name)
