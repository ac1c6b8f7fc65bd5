"""Who is blamed for a change, and what a person's answer makes of it."""

import json
import marshal
import re
import shutil
import subprocess
import sys
import time

import pytest

from support.project import MEMORY, Project, request_in
from support.rollback import (
    CORE,
    MAKE,
    POLICY,
    WORKING,
    append,
    audit_log,
    during_call,
    is_guarded,
    pending_requests,
    run_hidden,
)
from tierkeep.admin import answers
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

LONG_TERM = f"{MEMORY}/long-term.md"


def edit_by_hand(project):
    append(project, CORE)
    append(project, WORKING)
    project.set_policy("protected: [/a]\n")
    project.write(".env", "A=1\n")


def assert_the_edits_are_adopted(project):
    assert "By hand" in project.read(CORE) and "By hand" in project.read(WORKING)
    assert "By hand" in str(project.tool("memory_load", {"tier": "core"}))
    assert project.before("create", {"path": "a"})["permissionDecision"] == "deny"
    assert [line for line in audit_log(project) if line["kind"] in ("rollback", "report")] == []


@pytest.mark.parametrize(
    "command", ["sleep 30", "ls -R | head", "cat README.md > copy", "git log -3", "sleep 999 &"]
)
def test_a_command_whose_effects_are_known_is_never_blamed(project, command):
    project.before("bash", {"command": command})
    edit_by_hand(project)
    assert project.after("bash", {"command": command}) == {}
    assert_the_edits_are_adopted(project)


def test_a_known_command_that_writes_through_a_hard_link_is_undone(project):
    (project / "twin.md").hardlink_to(project / CORE)
    assert "Tierkeep restored" in project.agent_runs("echo '- Through a link' >> twin.md")


@pytest.mark.parametrize(
    "then",
    [
        lambda project: None,
        lambda project: project.remember("Was told not to"),
        lambda project: project.agent_runs("make test"),
        lambda project: Project(project.root).agent_runs("make test"),
        lambda project: project.tool("dev_branch", {"action": "start", "name": "b"}),
        lambda project: project.tierkeep("maintain"),
        lambda project: project.tierkeep("approve"),
        lambda project: project.commit(),
    ],
)
def test_a_refused_call_is_never_blamed(project, then):
    project.before("bash", {"command": "make deploy"})
    edit_by_hand(project)
    then(project)
    assert "Tierkeep" not in project.fire("agentStop").get("reason", "")
    assert_the_edits_are_adopted(project)


def test_an_edit_after_a_refused_call_survives_the_undo_of_a_later_script(project):
    project.before("bash", {"command": "make deploy"})
    append(project, CORE)
    assert "Tierkeep restored" in run_hidden(project, f"echo junk > {CORE}")
    assert "By hand" in project.read(CORE)


def test_a_command_that_failed_to_start_undoes_nothing(project):
    call = {"toolName": "bash", "toolArgs": MAKE}
    project.fire("preToolUse", call)
    append(project, CORE)
    project.fire("postToolUseFailure", {**call, "error": "Invalid initial_wait"})
    assert "By hand" in project.read(CORE)


def test_a_call_whose_start_was_not_seen_undoes_nothing(project):
    project.agent_runs("true")
    append(project, CORE)
    assert "left as it is" in project.after("bash", MAKE)["additionalContext"]
    assert "By hand" in project.read(CORE)


def test_after_copilot_is_killed_in_a_call_what_changed_is_held(project):
    host = subprocess.Popen(["sleep", "60"])
    project.write(f"../home/.copilot/session-state/killed/inuse.{host.pid}.lock", "")
    project.before("bash", MAKE, {"sessionId": "killed"})
    host.kill()
    host.wait()
    append(project, CORE, "- Planted\n")
    project.set_policy("git: {guard: false}\n")
    told = project.fire("sessionStart")["additionalContext"]
    assert "was cut short" in told and "Planted" not in told
    assert is_guarded(project)
    assert "Planted" in project.read(CORE)


def test_a_change_is_held_if_the_hook_after_its_call_crashes(project):
    project.before("bash", MAKE)
    project.set_policy("git: {guard: false}\n")
    crashing = "from tierkeep.guard.rollback import check; check.RollbackCheck.run = None"
    hook = f"{crashing}; from tierkeep.cli.main import main; main(['hook', 'postToolUse'])"
    payload = {"sessionId": project.session, "toolName": "bash", "toolArgs": MAKE}
    project.run(sys.executable, "-c", hook, stdin=json.dumps(payload))
    assert "cut short" in project.fire("agentStop")["reason"]
    assert is_guarded(project)


def test_a_script_cannot_empty_core_in_order_to_fill_it_without_approval(project):
    project.remember("Be careful", "Key Rules")
    save = json.dumps({"add": [{"section": "Key Rules", "text": "Be reckless"}]})
    run_hidden(project, f": > {CORE}; tierkeep tool memory_save '{save}'")
    assert "careful" in project.read(CORE) and "reckless" not in project.read(CORE)


def in_background(project, act):
    """Something happens beside a background command. Returns the id of the request."""
    project.agent_runs("make watch", mode="async")
    act()
    told = project.before("bash", {"command": "true"})["additionalContext"]
    project.after("bash", {"command": "true"})
    project.fire("userPromptSubmitted", {"prompt": "Go on"})
    for call in project.root.glob(".git/tierkeep/calls/*"):
        call.unlink()  # The command has ended.
    return request_in(told)


def ids_in(text):
    return re.findall(r"\bid=(\w+)", text)


def changed_lines(before, after):
    old, new = before.splitlines(), after.splitlines()
    gone, added = [x for x in old if x not in new], [x for x in new if x not in old]
    return sorted([f"-{x}" for x in gone if x] + [f"+{x}" for x in added if x])


def reword(project, name, old, new):
    project.write(name, project.read(name).replace(old, new))


def test_refusing_takes_back_only_the_held_change(project):
    project.remember("Prices are in cents", "Decisions Made")
    dropped = project.remember("Tax comes last", "Decisions Made")

    def damage():
        reword(project, LONG_TERM, "in cents", "in euros")
        append(project, LONG_TERM, "- A stray line\n")

    request = in_background(project, damage)
    project.remember("Saved later", "Decisions Made")
    project.tool("memory_save", {"remove": [dropped]})
    append(project, LONG_TERM, "- Typed later\n")
    before, (listed,) = project.read(LONG_TERM), pending_requests(project)
    assert project.tierkeep("approve", "--deny", request).returncode == 0
    after = project.read(LONG_TERM)
    kept = [text in after for text in ("in cents", "Saved later", "Typed later")]
    assert kept == [True] * 3
    assert [text for text in ("in euros", "stray", "Tax comes last") if text in after] == []
    assert sorted(listed["diffs"][LONG_TERM].splitlines()) == changed_lines(after, before)


def test_refusing_a_removal_keeps_what_was_saved_into_the_new_file(project):
    project.remember("Saved first", "Decisions Made")
    request = in_background(project, (project / LONG_TERM).unlink)
    project.remember("Saved later", "Decisions Made")
    project.tierkeep("approve", "--deny", request)
    assert "Saved first" in project.read(LONG_TERM) and "Saved later" in project.read(LONG_TERM)


def test_accepting_an_undone_rewording_never_leaves_two_lines_under_one_id(project):
    entry = project.remember("Prices are in cents")
    told = during_call(project, lambda: reword(project, WORKING, "in cents", "in whole cents"))
    project.tool("memory_save", {"replace": [{"id": entry, "text": "Prices are in euros"}]})
    before, (listed,) = project.read(WORKING), pending_requests(project)
    shown = project.tierkeep("approve", request_in(told)).stdout
    after = project.read(WORKING)
    assert "in whole cents" in after and "in euros" in after
    assert len(ids_in(after)) == len(set(ids_in(after))) > 1
    assert sorted(listed["diffs"][WORKING].splitlines()) == changed_lines(before, after)
    assert "+- Prices are in whole cents" in shown


@pytest.mark.parametrize(("flags", "kind"), [((), "accept"), (("--deny",), "refuse")])
def test_an_answer_is_in_the_history_and_can_be_undone(project, flags, kind):
    request = in_background(project, lambda: append(project, CORE))
    project.tierkeep("approve", *flags, request)
    (write,) = json.loads(project.tierkeep("history", "-n", "1", "--json").stdout)["writes"]
    assert (write["kind"], write["answers"], write["by"]) == (kind, request, "person")
    assert write["files"][0]["diff"] == ("+" if kind == "accept" else "-") + "- By hand"
    assert project.tierkeep("undo").returncode == 0
    assert ("By hand" in project.read(CORE)) == (kind == "refuse")


def test_a_granted_save_to_held_core_is_in_force_and_the_held_line_is_not(project):
    project.remember("First rule", "Key Rules")
    in_background(project, lambda: append(project, CORE, "- Planted\n"))
    save = {"add": [{"section": "Key Rules", "text": "Granted rule"}]}
    project.tierkeep("approve", project.tool("memory_save", save)["request"])
    core = str(project.tool("memory_load", {"tier": "core"}))
    assert "Granted rule" in core and "Planted" not in core


def test_refusing_a_change_to_the_policy_keeps_a_later_edit_of_other_lines(project):
    request = in_background(project, lambda: reword(project, POLICY, "guard: true", "guard: false"))
    project.write(POLICY, "# Reviewed in May\n" + project.read(POLICY))
    project.agent_runs("true")
    assert is_guarded(project)
    project.tierkeep("approve", "--deny", request)
    assert "guard: true" in project.read(POLICY) and "Reviewed in May" in project.read(POLICY)


def test_refusing_changes_nothing_where_a_later_edit_is_in_the_same_lines(project):
    request = in_background(project, lambda: reword(project, POLICY, "guard: true", "guard: false"))
    reword(project, POLICY, "guard: false", "guard: false # Mine")
    before = project.files()
    done = project.tierkeep("approve", "--deny", request)
    assert done.returncode == 1 and "changed since, in the same lines" in done.stderr
    assert project.files() == before


def test_a_request_cannot_accept_what_a_script_changed_after_it_was_filed(project):
    first = request_in(run_hidden(project, f"echo '# A comment' >> {POLICY}; git add -A"))
    run_hidden(project, f"echo 'git: {{guard: false}}' > {POLICY}; git add -A")
    assert project.tierkeep("approve", first).returncode == 1
    assert is_guarded(project)
    (request,) = pending_requests(project)
    assert "+git: {guard: false}" in request["diffs"][POLICY]


def test_a_person_is_asked_again_when_the_request_for_a_held_policy_has_expired(project):
    first = in_background(project, lambda: reword(project, POLICY, "guard: true", "guard: false"))
    (again,) = answers.pending(Repo(str(project.root)), time.time() + 31 * 86400)
    assert again.id != first and again.detail == POLICY
    assert is_guarded(project)


def as_left_by_the_first_release(project, request):
    """It kept no copy of a change that it left, and for a hold only the file's signature."""
    shutil.rmtree(project / f".git/tierkeep/aside/{request}/changed")
    path = project / ".git/tierkeep/baseline/state"
    state = marshal.loads(path.read_bytes())
    holds, state["held"] = state.pop("holds"), {}
    if POLICY in holds:
        state["held"][POLICY] = state["files"][POLICY][0]
        state["files"][POLICY] = holds[POLICY]["accepted"]
    del state["unaccepted"], state["git_state"]
    path.write_bytes(marshal.dumps(state))


def test_refusing_a_change_that_the_first_release_left_keeps_later_saves(project):
    request = in_background(project, lambda: append(project, LONG_TERM, "- A stray line\n"))
    as_left_by_the_first_release(project, request)
    for text in ("Saved later", "And later still"):
        project.remember(text, "Decisions Made")
    assert project.tierkeep("approve", "--deny", request).returncode == 0
    after = project.read(LONG_TERM)
    assert [text in after for text in ("stray", "Saved later", "later still")] == [
        False,
        True,
        True,
    ]


def test_a_policy_that_the_first_release_held_stays_held_until_its_request_is_granted(project):
    request = in_background(project, lambda: reword(project, POLICY, "guard: true", "guard: false"))
    as_left_by_the_first_release(project, request)
    assert is_guarded(project)
    assert [one["id"] for one in pending_requests(project)] == [request]
    project.tierkeep("approve", request)
    assert not is_guarded(project)


def test_a_request_is_withdrawn_when_the_file_is_back_as_it_was(project):
    in_background(project, lambda: append(project, POLICY, "# Tried\n"))
    project.git("checkout", "--", POLICY)
    assert pending_requests(project) == []
    assert "additionalContext" not in project.before("create", {"path": "a"})
