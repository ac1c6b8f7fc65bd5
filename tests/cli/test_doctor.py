import json
import os

import pytest

from support.copilot import CACHE
from support.project import MEMORY
from support.requirements import require_program
from tierkeep.cli.parser import COMMANDS

pytestmark = pytest.mark.slow

HOOKS = ".github/hooks/tierkeep.json"


@pytest.fixture
def trusted(project):
    config = json.dumps({"trustedFolders": [str(project.root.parent)]})
    project.write("../home/.copilot/config.json", f"// Managed by Copilot\n{config}")
    return project


def examine(project, *flags, **options):
    done = project.tierkeep("doctor", "--json", *flags, **options)
    report = json.loads(done.stdout)
    problems = [f for f in report["findings"] if f["status"] == "problem"]
    assert done.returncode == bool(problems) and all(problem["fix"] for problem in problems)
    return report, {problem["check"]: problem for problem in problems}


def live(project):
    require_program("copilot")
    report, _ = examine(project, "--live", env={"XDG_CACHE_HOME": str(CACHE)})
    return [(f["status"], f["message"]) for f in report["findings"] if f["check"] == "live"]


def test_a_sound_install_has_no_problem_and_its_door_is_named(trusted):
    done = trusted.launcher("doctor")
    assert done.returncode == 0 and "The tools come through MCP" in done.stdout
    trusted.write("../home/.copilot/settings.json", '{"experimental": true}')
    assert examine(trusted)[0]["door"] == "extension"


@pytest.mark.parametrize(
    ("name", "content", "check", "said"),
    [
        ("../home/.copilot/config.json", "{}", "trust", "does not trust"),
        (
            ".github/copilot/settings.local.json",
            '{"disableAllHooks": true,}',
            "hooks",
            "settings.local.json",
        ),
        (".claude/settings.json", '{"disableAllHooks": true}', "hooks", ".claude/settings.json"),
        (".gitignore", "*.log\n", "ignored", f"{MEMORY}/events.log"),
        (".github/agents/a.agent.md", "---\ntools:\n  - read\n---\n", "agents", "cannot save"),
        (
            ".github/agents/a.agent.md",
            "---\ntools: read, shell\n---\n",
            "agents",
            "through the shell",
        ),
        (".github/tierkeep/engine.zip", "oops", "install", "does not start"),
        (HOOKS, '{"hooks": {}}', "install", "lacks our entries for preToolUse"),
        (".github/tierkeep/policy.yml", "oops", "policy", "policy.yml, line 1"),
        (".github/mcp.json", "{}", "door", "shell alone"),
    ],
)
def test_each_problem_is_found(trusted, name, content, check, said):
    trusted.write(name, content)
    problems = examine(trusted)[1]
    assert list(problems) == [check] and said in problems[check]["message"]


def test_a_missing_python_is_found(trusted, tmp_path):
    (tmp_path / "git").symlink_to(require_program("git"))
    assert list(examine(trusted, env={"PATH": str(tmp_path)})[1]) == ["python"]


def test_the_printed_fix_mends_missing_and_ignored_files(trusted):
    (trusted / HOOKS).unlink()
    trusted.write(".gitignore", "*.log\n")
    for finding in json.loads(trusted.launcher("doctor", "--json").stdout)["findings"]:
        trusted.run("bash", "-c", finding["fix"])
    assert examine(trusted)[1] == {}


def test_a_repository_without_the_pack_is_told_to_init_and_left_alone(bare):
    assert "tierkeep init" in examine(bare, "--live")[1]["install"]["fix"]
    assert not (bare / ".git/tierkeep").exists()


@pytest.mark.copilot
def test_live_shows_the_four_things_and_leaves_the_repository_alone(project):
    before = project.files()
    shown = [
        "Memory loaded.",
        "Edit of memory denied.",
        "Raw git denied.",
        "Memory saved, through MCP.",
    ]
    assert live(project) == [("ok", message) for message in shown]
    assert project.files() == before


@pytest.mark.copilot
def test_live_fails_when_the_hooks_are_off(project):
    project.write(".github/copilot/settings.json", '{"disableAllHooks": true}')
    assert [status for status, _ in live(project)] == ["problem", "problem", "problem", "ok"]


def test_live_says_so_when_there_is_no_copilot(project):
    problems = examine(project, "--live", env={"COPILOT_BIN": os.devnull})[1]
    assert "was not found" in problems["live"]["message"]


def test_check_finds_a_credential_that_was_typed_into_memory(project):
    token = "ghp_" + "a1B2" * 9
    project.write(f"{MEMORY}/working.md", f"# Notes\n- {token}\n")
    done = project.tierkeep("check")
    assert done.returncode == 1 and "working.md, line 2, holds a GitHub token" in done.stdout
    assert (
        token not in done.stdout and token not in project.fire("sessionStart")["additionalContext"]
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_exits_with_2_on_wrong_usage(project, command):
    done = project.launcher(command, "--help")
    assert done.returncode == 0 and f"usage: tierkeep {command}" in done.stdout
    assert project.launcher(command, "--nonsense").returncode == 2
