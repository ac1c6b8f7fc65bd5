"""`explain`, and the audit trail."""

import json
import re

import pytest

from support.project import MEMORY, request_in
from tierkeep.workspace import journal
from tierkeep.workspace.repo import Repo

TOKEN = "ghp_" + "a1B2" * 9


def test_it_shows_effects_verdict_and_rule_and_runs_nothing(project):
    before = project.files()
    done = project.launcher(
        "explain", f"make && touch a; rm ../{MEMORY}/core.md; git push", cwd="src"
    )
    rows = [re.split(" +", line, maxsplit=1) for line in done.stdout.splitlines()]
    for row in (
        ["runs", "make"],
        ["writes", "src/a"],
        ["removes", f"{MEMORY}/core.md"],
        ["git", "push"],
        ["verdict", "deny"],
    ):
        assert row in rows
    assert [text.partition(":")[0] for label, text in rows if label == "rule"] == [
        "memory",
        "raw-git",
    ]
    assert done.returncode == 1 and project.files() == before
    assert "Nothing has been denied" in project.tierkeep("trail").stdout


@pytest.mark.parametrize(
    ("words", "verdict"),
    [
        (["git log"], "allow"),
        (["touch .env"], "ask"),
        (["--powershell", "ri data -r"], "deny"),
        (["-"], "deny"),
    ],
)
def test_it_reports_as_json(project, words, verdict):
    done = project.tierkeep("explain", "--json", *words, stdin="git push")
    assert json.loads(done.stdout)["verdict"] == verdict and done.returncode == (verdict != "allow")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("cd src && git checkout -b fix", '{"args": ["checkout", "-b", "fix"], "cwd": "src"}'),
        ("git switch $(pick)", 'Fill in each `...`. Call dev_git {"args": ["switch", "..."]}'),
        ("gh pr merge 7 --squash", '"merge-pull-request", "number": 7, "method": "squash"'),
        ("gh repo clone a/b lib", '["clone", "https://github.com/a/b", "lib"]'),
        ("git diff | git apply -R", '"stdin": "..."'),
        ("GIT_INDEX_FILE=../i git add -A", "cannot set GIT_INDEX_FILE"),
        ("gh repo delete", "Ask the person"),
        ("git submodule foreach git pull", "in a submodule with `cwd`"),
        (f"git push https://x:{TOKEN}@example.com", "with the same arguments"),
        ("rm .git/index.lock", "only a person can clear"),
    ],
)
def test_the_remedy_fits_what_the_command_was_to_do(project, command, said):
    reason = project.before("bash", {"command": command})["permissionDecisionReason"]
    assert said in reason and TOKEN not in reason


def test_the_trail_holds_each_denial_and_rollback_without_secrets(project):
    push = {"command": f"git push https://x:{TOKEN}@example.com"}
    for _ in range(2):
        request = request_in(project.before("bash", push)["permissionDecisionReason"])
    project.tierkeep("approve", "--deny", request)
    project.before("create", {"path": ".env", "file_text": "PASSWORD=hunter2"})
    project.write("job.sh", f"echo x >> {MEMORY}/core.md")
    project.agent_runs(f"sh job.sh {TOKEN}")
    events = json.loads(project.tierkeep("trail", "--json").stdout)["events"]
    assert [event["kind"] for event in events] == ["denial", "denial", "answer", "ask", "rollback"]
    shown = project.tierkeep("trail", "-n", "1").stdout
    assert (
        "core.md" in shown
        and "sh job.sh [a GitHub token, redacted]" in shown
        and "push" not in shown
    )
    log = project.read(".git/tierkeep/journal/log.jsonl")
    assert TOKEN not in log and "hunter2" not in log


def test_the_trail_is_rotated(project):
    repo = Repo(str(project.root))
    for number in range(700):
        journal.log_event(repo, "denial", 0, call=f"{number} " + "x" * 10_000)
    assert (
        sum(path.stat().st_size for path in project.root.glob(".git/tierkeep/journal/*.jsonl"))
        < 4_300_000
    )
    assert "699 x" in project.tierkeep("trail", "-n", "1").stdout
