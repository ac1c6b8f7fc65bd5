"""The cloud agent, played by the real CLI with its variable set, and by its hook events."""

import json

import pytest

from support.copilot import copilot
from support.doc_examples import example
from support.project import MEMORY

pytestmark = pytest.mark.slow
CLOUD = {"COPILOT_AGENT_PROMPT": "Fix the bug"}
TOKEN = "ghp_" + "a1" * 18


@pytest.fixture
def cloud(team):
    clone = team.clone("cloud")
    clone.env |= CLOUD
    clone.git("switch", "-qc", "copilot/fix")
    clone.start()
    return clone


def report(clone):
    """Do as report_progress does, and return the reason if the hook denies it."""
    answer = clone.before("report_progress", {"commitMessage": "Fix", "prDescription": "- [x]"})
    if answer.get("permissionDecision") != "deny":
        clone.git("add", "-A")
        clone.git("commit", "-qm", "Fix", "--allow-empty")
        clone.git("push", "-q", "origin", "HEAD")
        assert clone.after("report_progress", {}) == {}
    return answer.get("permissionDecisionReason", "")


def test_it_is_asked_to_save_first_and_the_next_run_knows(cloud, team):
    assert report(cloud) == ""  # Its first report is only a plan.
    cloud.agent_writes("src/app.py")
    assert "First save a `summary`" in report(cloud)
    cloud.remember("Prices are kept in cents", "Project Facts")
    pending = cloud.remember("Migrate the old invoices", "Pending / Deferred")
    cloud.remember("Ask my manager", "Pending / Deferred", share=False)
    cloud.remember("Only CI deploys", "Decisions Made", avoid="make deploy")
    assert report(cloud) == "" and f"{MEMORY}/notes/" in cloud.git("show", "--stat=200")
    assert cloud.status() == "" and cloud.stop() == "" and cloud.tierkeep("check").returncode == 0

    later = team.clone("later")
    later.git("switch", "-q", "copilot/fix")
    assert "cents" not in later.start()  # A pull request plants nothing in a person's session.
    assert later.recall("old invoices")
    later.env |= CLOUD
    start = later.start()
    assert "Prices are kept in cents" in start and "Migrate the old" in start
    assert "Ask my manager" not in start + later.git("log", "-p")
    assert (
        "held this command"
        in later.before("bash", {"command": "make deploy"})["permissionDecisionReason"]
    )
    assert "error" not in later.tool("memory_save", {"remove": [pending]})
    assert "call report_progress once more" in later.stop() and report(later) == ""

    last = team.clone("last")
    last.git("switch", "-q", "copilot/fix")
    last.env |= CLOUD
    start = last.start()
    assert "Prices are kept in cents" in start and "Migrate the old" not in start


def test_a_correction_is_asked_for_once_and_a_late_save_must_travel(cloud):
    cloud.prompt("No, we always use named exports")
    assert "named exports" in report(cloud) and report(cloud) == ""
    cloud.remember("Use named exports", "Active Rules")
    assert "call report_progress once more" in cloud.stop()


@pytest.mark.parametrize(
    ("policy", "name", "content", "said"),
    [
        ({}, "a.py", f"key = '{TOKEN}'\n", "line 1 of a.py"),
        ({}, ".env.live", "A=1\n", "file of secrets"),
        ({"git": {"checks": ["test ! -e a.py"]}}, "a.py", "x\n", "check `test ! -e a.py` failed"),
        ({"git": {"protected_branches": ["copilot/*"]}}, "a.py", "x\n", "protected branch"),
        ({"changes": {}}, "a.py", "x\n", "plan"),
    ],
)
def test_its_commit_passes_the_gates(cloud, policy, name, content, said):
    cloud.compile_policy(json.dumps({"version": 1, **policy}))
    cloud.commit("Policy")
    cloud.remember("Tabs, not spaces", "Active Rules")
    cloud.write(name, content)
    cloud.write("b.py", "y\n")
    assert said in report(cloud) and "notes/" not in cloud.status()


def test_it_is_never_sent_to_a_tool_that_cannot_push(cloud):
    start = cloud.start()
    assert "report_progress" in start and "dev_publish" not in start
    for tool, arguments in [
        ("bash", {"command": "git add . && git commit -m x && git push"}),
        ("tierkeep-dev_publish", {"action": "push"}),
        ("tierkeep-dev_git", {"args": ["push"]}),
    ]:
        reason = cloud.before(tool, arguments)["permissionDecisionReason"]
        assert "call report_progress" in reason and "Call dev_" not in reason


@pytest.mark.copilot
def test_the_mcp_settings_to_paste_give_the_tools(cloud):
    cloud.write(".github/mcp.json", example("hosts.md", "The cloud agent"))
    names = [name for name in copilot(cloud, []).requests[0].tools if name.startswith("tierkeep-")]
    assert "tierkeep-memory_save" in names and "tierkeep-dev_publish" not in names
