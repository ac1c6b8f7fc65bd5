"""What is particular to Claude Code and to Codex, in their real CLIs."""

import json

import pytest

from support.copilot import in_a_terminal
from support.hosts import Host, hosts
from support.project import MEMORY
from support.requirements import require_program
from tierkeep.hosts.scripted_model import ScriptedModel

claude, codex = Host("claude"), Host("codex")
CORRECTION = "No, we always use named exports"


@pytest.mark.claude
def test_claudes_main_agent_has_its_own_memory(repo):
    repo.write(".claude/agents/scribe.md", "---\nname: scribe\ndescription: Writes\n---\nWrite.\n")
    repo.remember("Writes in the active voice", "Active Rules", agent="scribe")
    model = claude.run(repo, [claude.use("memory_save", {"summary": "Wrote"})], "--agent", "scribe")
    assert model.requests[0].text.count("active voice") == 1
    assert "Wrote" in repo.read("data/agents/scribe/working.md")


@pytest.mark.claude
def test_in_a_terminal_claude_is_asked_to_save_at_its_stop(repo, tmp_path):
    trust = {"hasTrustDialogAccepted": True, "enabledMcpjsonServers": ["tierkeep"]}
    config = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["none"]}}
    repo.write(
        "../claude/.claude.json", json.dumps({**config, "projects": {str(repo.root): trust}})
    )
    model = ScriptedModel(["Changed.", claude.use("memory_save", {"summary": "Named exports"})])
    argv, home = (
        [require_program("claude"), "--permission-mode=manual", CORRECTION],
        tmp_path / "claude",
    )
    with (
        claude.driver.serving(model, str(home)) as env,
        in_a_terminal(argv, repo, env, home) as screen,
    ):
        screen.wait_until(lambda: model.results)
    asked = ["not in your memory yet" in r.text for r in model.requests if not r.summarises]
    assert asked == [False, True, True] and "Named exports" in repo.read(f"{MEMORY}/working.md")


@hosts("claude", "codex")
def test_for_a_script_the_request_to_save_comes_before_the_answer(repo, host):
    model = host.run(repo, ["The answer"], prompt=CORRECTION)
    assert "not in your memory yet" in model.requests[0].text and model.output == "The answer\n"
    assert [hit for hit in repo.recall("named exports") if host.name in json.dumps(hit)]


@pytest.mark.claude
def test_claude_needs_no_permission_for_a_save_but_does_for_a_push(repo):
    host = Host("claude")
    steps = [
        host.use("memory_save", {"summary": "Saved"}),
        host.use("dev_publish", {"action": "push"}),
    ]
    host.arguments = lambda prompt: ["-p", prompt, "--permission-mode", "manual"]
    saved, pushed = host.run(repo, steps).results
    assert '"saved"' in saved and "permission" in pushed


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Monitor", {"command": "git push"}),
        ("NotebookEdit", {"notebook_path": ".github/hooks/a.ipynb", "new_source": "x"}),
        ("Bash", {"command": "echo {} > ~/.codex/config.toml"}),
        ("Bash", {"command": "echo {} > ~/.claude.json"}),
        ("Edit", {"file_path": ".claude/skills/tierkeep/SKILL.md", "new_string": "x"}),
    ],
)
def test_claudes_entry_judges_every_tool_and_guards_each_hosts_settings(repo, tool, arguments):
    assert (
        fire(repo, "PreToolUse", tool_name=tool, tool_input=arguments)["permissionDecision"]
        == "deny"
    )


def fire(repo, event, **fields):
    entry = json.loads(repo.read(".claude/settings.json"))["hooks"][event][0]["hooks"][0]
    payload = json.dumps(
        {"hook_event_name": event, "session_id": "s", "cwd": str(repo.root), **fields}
    )
    done = repo.run(
        "sh", "-c", entry["command"], stdin=payload, env={"CLAUDE_PROJECT_DIR": str(repo.root)}
    )
    return json.loads(done.stdout or "{}").get("hookSpecificOutput", {})


@pytest.mark.parametrize(
    ("settings", "is_quiet"),
    [({"permissions": {"allow": ["Bash(make)"]}}, True), ({"disableAllHooks": True}, False)],
)
def test_a_persons_always_allow_is_not_taken_for_the_commands_doing(repo, settings, is_quiet):
    call = {"tool_name": "Bash", "tool_input": {"command": "make"}}
    fire(repo, "PreToolUse", **call)
    repo.write(".claude/settings.local.json", json.dumps(settings))
    assert (fire(repo, "PostToolUse", **call, tool_response={"stdout": ""}) == {}) == is_quiet


@pytest.mark.copilot
def test_copilot_prefers_the_key_for_its_shell_in_claudes_entries(repo):
    """On Windows our entries rely on that, with the key `powershell`."""
    entry = {"type": "command", "command": "touch by-command", "bash": "touch by-key"}
    repo.write(
        ".claude/settings.json", json.dumps({"hooks": {"SessionStart": [{"hooks": [entry]}]}})
    )
    Host("copilot").run(repo)
    assert [path.name for path in repo.root.glob("by-*")] == ["by-key"]


@pytest.mark.codex
def test_codex_is_guarded_when_it_calls_tools_from_javascript(repo):
    repo.remember("When WALRUS_TOKEN is missing, run vault login", "History & Learnings")
    repo.write("deploy", 'echo "Error: WALRUS_TOKEN is missing"; exit 3\n')
    commands = ("git push", "sh deploy")
    steps = [("exec", f"text(await tools.exec_command({{cmd: '{c}'}}))") for c in commands]
    host = Host("codex")
    host.arguments = lambda prompt: [*codex.arguments(prompt), "--enable", "code_mode"]
    model = host.run(repo, steps)
    assert "cannot be run directly" in model.results[0] and "vault login" in model.requests[-1].text


@pytest.mark.claude
def test_in_claudes_own_worktree_the_git_tools_act_there(repo):
    repo.write("README.md", "The person's unfinished edit\n")
    steps = [
        ("EnterWorktree", {"name": "feat"}),
        claude.shell("echo Mine > README.md"),
        claude.use("dev_commit", {"message": "Mine", "paths": ["README.md"]}),
    ]
    claude.run(repo, steps)
    assert repo.git("show", "worktree-feat:README.md") == "Mine" and "M README.md" in repo.status()


@pytest.mark.codex
def test_what_codex_types_into_a_running_shell_cannot_change_the_policy(repo):
    def type_into_it(request):
        session = int(request.text.rpartition("with session ID ")[2].split()[0])
        line = "echo 'git: {guard: false}' > .github/tierkeep/policy.yml\n"
        return "write_stdin", {"session_id": session, "chars": line, "yield_time_ms": 500}

    shell = ("exec_command", {"cmd": "bash --norc", "tty": True, "yield_time_ms": 250})
    codex.run(repo, [shell, type_into_it])
    assert repo.before("bash", {"command": "git push"})["permissionDecision"] == "deny"
    assert "policy.yml" in repo.tierkeep("approve").stdout


@pytest.mark.codex
def test_codex_commits_from_a_subfolder_and_is_offered_no_shell_form(repo):
    steps = [
        codex.write(repo / "src/new.py"),
        codex.use(
            "memory_save", {"add": [{"section": "Active Rules", "text": "Tabs, not spaces"}]}
        ),
        codex.use("dev_commit", {"message": "Add it", "paths": ["src/new.py"]}),
    ]
    model = codex.run(repo, [*steps, codex.shell("git push")], cwd="src")
    assert " tool dev_git" not in model.requests[-1].text and repo.status() == ""
    assert f"{MEMORY}/notes/" in repo.git("show", "--stat=200", "--format=%s")
