"""Autonomy, the safety presets and Markdown rules in real sessions."""

import json
import sys

import pytest

from support.copilot import bash, copilot, create, save
from support.doc_examples import example
from support.project import CHECKOUT, MEMORY, request_in
from support.rules import FOLDER, markdown_rule

pytestmark = pytest.mark.copilot


def add_shop(project):
    config = json.loads(project.read(".github/mcp.json"))
    server = {
        "command": sys.executable,
        "args": [str(CHECKOUT / "tests/hosts/copilot/shop_server.py")],
    }
    config["mcpServers"]["shop"] = {"type": "local", **server, "tools": ["*"]}
    project.write(".github/mcp.json", json.dumps(config))


def granting(project, step):
    """A person grants what was last denied, and the model takes a step."""

    def take(request):
        done = project.tierkeep("approve", request_in(request.body["messages"][-1]["content"]))
        assert done.returncode == 0, done.stderr
        return step(request) if callable(step) else step

    return take


def test_the_autonomy_table_holds_a_session(project):
    add_shop(project)
    card = "  card: {action: never, tool: get_card}\n"
    project.set_policy(example("rules.md", "Forbid an action, or be asked first") + card)
    project.write("ledger/may.csv", "1\n")
    large = ("shop-purchase", {"amount": 300})
    steps = [("shop-purchase", {"amount": 20}), large, granting(project, large), large]
    results = copilot(project, [*steps, bash("rm -r ledger"), ("shop-get_card", {})]).results
    assert project.read("done.log") == "bought 20\nbought 300\n"
    assert "large-purchase" in results[1] and "large-purchase" in results[3]
    assert "Mark the rows as void" in results[4] and (project / "ledger/may.csv").exists()
    assert "(Tierkeep rule: card)" in results[5]


def test_the_presets_and_markdown_rules_hold_a_session(project):
    add_shop(project)
    project.set_policy(example("rules-reference.md", "Safety presets"))
    for index in (0, 1):
        project.write(
            f"{FOLDER}/{index}.md", example("rules.md", "Block or warn on a pattern", index)
        )
    after = markdown_rule(
        "Now run the type checker.", event="file", lifecycle="post", pattern=r"\.ts$"
    )
    project.write(f"{FOLDER}/after.md", after)
    steps = [
        ("shop-purchase", {"amount": 201}),
        ("shop-send_mail", {"to": "a@example.com", "body": "Halve the dose"}),
        ("shop-send_mail", {"to": "a@example.com", "body": "Hello"}),
        bash("touch ran; echo npm install --force"),
        create(project / "a.ts", "debugger;\n"),
    ]
    model = copilot(project, steps)
    assert project.read("done.log") == "mailed Hello\n" and not (project / "ran").exists()
    assert "rule: spending" in model.results[0] and "rule: medical" in model.results[1]
    assert "Resolve the conflict" in model.results[3]
    told = model.requests[-1].text
    assert "Take the debugger statement out" in told and "Now run the type checker." in told
    assert project.read("a.ts") == "debugger;\n"


@pytest.mark.parametrize("flags", [(), ("--experimental",)], ids=["mcp", "extension"])
def test_a_granted_save_is_made_as_its_agent(project, flags):
    project.add_agent("finance")
    project.set_policy("autonomy:\n  saving: {action: ask, agent: finance, tool: memory_save}\n")
    step = save({"summary": "The budget is agreed"})
    model = copilot(project, [step, granting(project, step)], "--agent", "finance", *flags)
    assert "(Tierkeep rule: saving)" in model.results[0]
    assert "The budget is agreed" in project.read("data/agents/finance/working.md")
    assert "The budget is agreed" not in project.read(f"{MEMORY}/working.md")
