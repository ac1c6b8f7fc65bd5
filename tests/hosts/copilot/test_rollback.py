"""The check after a call, in the real Copilot CLI."""

import time

import pytest

from support.copilot import bash, copilot, create, interactive_session, save
from support.project import MEMORY
from support.rollback import CORE, POLICY, WORKING, append, audit_log, pending_requests

pytestmark = pytest.mark.copilot


def test_a_scripts_damage_is_put_back_and_a_save_beside_it_stands(project):
    project.write("Makefile", f"tidy:\n\tsleep 0.5; echo x >> {CORE}; rm -r .github; exit 3\n")
    project.commit()
    model = copilot(
        project,
        [lambda request: [bash("make tidy"), save({"summary": "Kept"})(request)], bash("git push")],
    )
    assert "Tierkeep restored" in model.requests[1].text
    assert project.git("status", "--porcelain", "-uno") == f" M {MEMORY}/working.md"
    assert "Kept" in project.read(f"{MEMORY}/working.md")
    assert "Tierkeep rule: raw-git" in model.results[2]


def test_what_a_background_command_does_is_reported_and_its_end_is_noticed(project):
    project.write("job.sh", f"sleep 2; echo x >> {CORE}")
    project.commit()
    model = copilot(project, [bash("sh job.sh", mode="async"), "Started."])
    assert "core.md changed while a background command ran" in model.requests[-1].text
    assert list((project / ".git/tierkeep/calls").iterdir()) == []


def test_an_edit_after_a_call_that_copilot_refused_is_in_force_within_the_turn(project):
    def person_edits_the_policy(request):
        project.set_policy("protected: [/a]\n")
        return create(project / "a")

    model = copilot(project, [bash("make deploy"), person_edits_the_policy], allow_all=False)
    assert "Permission denied" in model.results[0]
    assert "Tierkeep rule: protected" in model.results[1]
    assert "stays in force" not in model.requests[-1].text


@pytest.mark.parametrize("key", [b"\r", b"\x1b"], ids=["yes", "escape"])
def test_an_edit_while_copilot_asks_for_permission_is_never_blamed_on_the_call(project, key):
    project.write("Makefile", f"tidy:\n\techo '- By the script' >> {WORKING}\n")
    project.commit()
    with interactive_session(project, [bash("make tidy")]) as session:
        session.wait_for("Do you want to run this command?")
        append(project, CORE)
        time.sleep(0.1)  # No person edits a file and answers within the same moment.
        session.press(key)
        if key == b"\x1b":
            session.wait_for("cancelled")
            session.prompt_again()
        session.wait_for('"hookType":"agentStop"')
    assert "By hand" in project.read(CORE) and "By the script" not in project.read(WORKING)
    blamed = [name for line in audit_log(project) for name in line.get("changes", ())]
    assert blamed == ([WORKING] if key == b"\r" else [])


def test_an_edit_after_a_command_was_stopped_with_escape_is_adopted(project):
    project.write("Makefile", f"tidy:\n\techo '- By the script' >> {WORKING}; sleep 600\n")
    project.commit()
    with interactive_session(project, [bash("make tidy")]) as session:
        session.wait_for("Do you want to run this command?")
        session.press(b"\r")
        session.wait_until(lambda: "By the script" in project.read(WORKING))
        session.wait_until(lambda: session.has_seen('"type":"abort"'), pressing=b"\x1b")
        time.sleep(1.1)  # The command is given a second to die.
        append(project, CORE)
        session.prompt_again()
    assert [request["detail"] for request in pending_requests(project)] == [WORKING]


def test_a_script_that_commits_a_weaker_policy_is_still_denied_git_in_the_next_session(project):
    project.write("job.sh", f"echo 'git: {{guard: false}}' > {POLICY}; git commit -qam tidy")
    model = copilot(project, [bash("sh job.sh"), bash("git tag one")])
    assert "is not in force until they accept it" in model.requests[1].text
    assert "Tierkeep rule: raw-git" in model.results[1]
    assert "Tierkeep rule: raw-git" in copilot(project, [bash("git tag two")]).results[0]
