"""`init --host` merges into a team's settings, `uninstall` takes out only ours, and `doctor`."""

import json
import re
import subprocess

import pytest

from support.doc_examples import example
from support.hosts import ALL_HOSTS
from support.project import Project
from support.requirements import require_program
from tierkeep.hosts import setup

pytestmark = pytest.mark.slow

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint é"}]}
SETTINGS = {"permissions": {"allow": ["Bash(ls)"]}, "hooks": {"PreToolUse": [THEIR_HOOK]}}
THEIRS = {
    ".claude/settings.json": json.dumps(SETTINGS, indent=4, ensure_ascii=False) + "\n",
    ".codex/hooks.json": json.dumps({"hooks": {"Stop": [THEIR_HOOK]}}),
    ".codex/config.toml": 'model = "x" # why\n\n[mcp_servers.docs]\ncommand = "docs"',
    ".mcp.json": '{\n\t"mcpServers": {\n\t\t"docs": {"command": "docs"}\n\t}\n}\n',
}


def with_files(tmp_path, files):
    project = Project.create(tmp_path / "repo", {"a.txt": "a\n", **files})
    project.commit()
    return project


@pytest.mark.parametrize(
    "saved_as",
    [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")],
    ids=["plain", "BOM and CRLF"],
)
def test_a_teams_settings_are_kept_through_init_and_uninstall(tmp_path, saved_as):
    project = with_files(tmp_path, {name: saved_as(text) for name, text in THEIRS.items()})
    before = project.files()
    assert project.tierkeep("init", *ALL_HOSTS).returncode == 0
    settings = json.loads((project / ".claude/settings.json").read_bytes())
    assert settings["permissions"] == SETTINGS["permissions"]
    assert settings["hooks"]["PreToolUse"][0] == THEIR_HOOK and "SessionStart" in settings["hooks"]
    assert (
        json.loads((project / ".codex/hooks.json").read_bytes())["hooks"]["Stop"][0] == THEIR_HOOK
    )
    assert "Nothing to do" in project.tierkeep("init").stdout
    assert project.tierkeep("check").returncode == 0
    assert project.tierkeep("uninstall").returncode == 0
    assert {n: data for n, data in project.files().items() if not n.startswith("data/")} == before


def test_the_documented_command_sets_up_every_host(local):
    assert local.run("sh", "-c", example("hosts.md", "Hosts")).returncode == 0
    assert json.loads(local.read(".github/tierkeep/installed.json"))["hosts"] == sorted(setup.NAMES)


def test_uninstall_removes_the_files_that_only_we_wrote(repo):
    for name in (".claude/settings.json", ".codex/hooks.json"):
        groups = [g for listed in json.loads(repo.read(name))["hooks"].values() for g in listed]
        assert max(len(group["hooks"][0]["command"]) for group in groups) <= 400
    repo.tierkeep("uninstall")
    assert not [name for name in repo.files() if name.startswith((".c", ".agents", ".mcp"))]


def test_init_suggests_a_host_whose_files_it_sees(tmp_path):
    project = with_files(tmp_path, {"CLAUDE.md": "Be brief.\n", ".gitignore": ".claude/\n"})
    said = project.tierkeep("init").stdout
    assert "--host claude" in said and "codex" not in said and not (project / ".claude").exists()
    assert "--host" not in project.tierkeep("init", "--host", "claude").stdout
    project.write(".claude/settings.local.json", "{}")
    new = project.status()
    assert ".claude/settings.json" in new and "settings.local" not in new


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".claude/settings.json", '{"hooks": '),
        (".codex/hooks.json", '{"hooks": []}'),
        (".codex/config.toml", '[mcp_servers.tierkeep]\ncommand = "mine"\n'),
    ],
)
def test_a_file_that_cannot_take_our_part_is_named_and_left_alone(tmp_path, name, text):
    project = with_files(tmp_path, {name: text})
    done = project.tierkeep("init", *ALL_HOSTS)
    assert done.returncode == 1 and f"FAILED   {name}" in done.stdout and project.read(name) == text


def test_what_a_person_adds_beside_our_part_is_kept(repo):
    docs, tuning = (
        '[mcp_servers.docs]\ncommand = "docs"\n',
        '[mcp_servers.tierkeep.tools.dev_git]\napproval_mode = "prompt"\n',
    )
    repo.write(".codex/config.toml", f"{repo.read('.codex/config.toml')}\n# Ours\n{docs}{tuning}")
    settings = json.loads(repo.read(".claude/settings.json"))
    settings["hooks"]["Stop"][0]["hooks"] += THEIR_HOOK["hooks"]
    repo.write(".claude/settings.json", json.dumps(settings))
    assert "Nothing to do" in repo.tierkeep("init").stdout
    assert repo.tierkeep("skill", "lint").returncode == 0
    repo.tierkeep("uninstall")
    assert repo.read(".codex/config.toml") == f"\n# Ours\n{docs}"
    assert json.loads(repo.read(".claude/settings.json")) == {
        "hooks": {"Stop": [{"hooks": THEIR_HOOK["hooks"]}]}
    }


def test_an_ignored_file_with_a_persons_settings_stays_ignored(tmp_path):
    project = with_files(tmp_path, {**THEIRS, ".gitignore": ".mcp.json\n.claude/\n"})
    said = project.tierkeep("init", "--host", "claude").stdout
    assert "goes on ignoring it" in said and "hook.sh" in project.read(".claude/settings.json")
    assert not re.search(
        r"\.mcp\.json|settings\.json", project.status() + said.partition("Next:")[2]
    )


def test_a_private_install_uses_claudes_local_settings(tmp_path):
    project = with_files(tmp_path, {".claude/settings.json": "{}\n"})
    assert project.tierkeep("init", "--private", "--host", "claude").returncode == 0
    assert project.status() == "" and "hook.sh" in project.read(".claude/settings.local.json")
    project.tierkeep("init")
    assert "hook.sh" in project.read(".claude/settings.json") and "tierkeep" in project.read(
        ".mcp.json"
    )
    assert not (project / ".claude/settings.local.json").exists()


def test_skills_that_a_team_has_linked_are_not_copied(tmp_path):
    project = with_files(tmp_path, {".github/skills/ours/SKILL.md": "", ".claude/x": ""})
    (project / ".claude/skills").symlink_to("../.github/skills")
    report = json.loads(project.tierkeep("init", "--host", "claude", "--json").stdout)
    assert not [path for path in report["created"] if path.startswith(".claude/skills")]


def doctor(project, *flags, **options):
    checks = json.loads(project.tierkeep("doctor", "--json", *flags, **options).stdout)["findings"]
    return "\n".join(f"{one['status']} {one['message']}" for one in checks)


def test_doctor_finds_what_keeps_a_host_from_running_our_hooks(repo):
    assert "ok VS Code has" in doctor(repo) and "Claude Code: It does not trust" in doctor(repo)
    repo.write(
        "../home/.claude.json",
        json.dumps({"projects": {str(repo.root): {"hasTrustDialogAccepted": True}}}),
    )
    assert "ok Claude Code has" in doctor(repo)
    repo.write(".vscode/settings.json", '{"chat.useHooks": false, // why\n}')
    repo.write(".codex/hooks.json", "{}")
    said = doctor(repo)
    assert "problem VS Code: .vscode/settings.json" in said and "problem Codex: our part of" in said


@pytest.mark.codex
def test_doctor_agrees_with_codex_on_which_hooks_it_trusts(repo):
    project = f'[projects.{json.dumps(str(repo.root))}]\ntrust_level = "trusted"\n'
    config = f"analytics.enabled = false\n[features]\nplugins = false\napps = false\n{project}"
    repo.write("../home/.codex/config.toml", config)
    assert "problem Codex: It skips our hooks" in doctor(repo)
    argv, pipes = (
        [require_program("codex"), "app-server"],
        dict.fromkeys(("stdin", "stdout"), subprocess.PIPE),
    )
    with subprocess.Popen(argv, cwd=repo.root, env=repo.env, text=True, **pipes) as server:

        def ask(method, **params):
            print(
                json.dumps({"id": method, "method": method, "params": params}),
                file=server.stdin,
                flush=True,
            )
            return next(a for a in map(json.loads, server.stdout) if a.get("id") == method)[
                "result"
            ]

        ask("initialize", clientInfo={"name": "test", "version": "1"})
        hooks = ask("hooks/list", cwds=[str(repo.root)])["data"][0]["hooks"]
        trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
        ask(
            "config/batchWrite",
            edits=[{"keyPath": "hooks.state", "value": trust, "mergeStrategy": "upsert"}],
        )
        server.stdin.close()
    assert "ok Codex has" in doctor(repo)


@pytest.mark.copilot
@pytest.mark.claude
@pytest.mark.codex
def test_doctor_live_proves_each_host_that_is_present(repo):
    said = doctor(repo, "--live")
    proved = re.findall(r"^ok (.*)Memory saved, through MCP", said, re.MULTILINE)
    assert proved == ["", "Claude Code: ", "Codex: "] and "problem" not in said, said
