"""The pack is readable and small, runs under any `sh`, and leaves a repository's checks passing."""

import json
import shutil

import pytest

from support.project import Project
from support.requirements import require_program

pytestmark = pytest.mark.slow

PACK = ".github/tierkeep"


def entries(project):
    return json.loads(project.read(".github/hooks/tierkeep.json"))["hooks"]


def run_entry(project, event, command, folder=".", **options):
    payload = {"sessionId": "s", "cwd": str(project / folder), "toolName": "bash"}
    payload = json.dumps({**payload, "toolArgs": {"command": command}}, separators=(",", ":"))
    script = f"cd {folder}; {entries(project)[event][0]['bash']}"
    return project.run("/bin/sh", "-c", script, stdin=payload, **options).stdout


def installed(tmp_path, files, *flags):
    project = Project.create(tmp_path / "repo", {"a.txt": "a\n", **files})
    project.commit()
    project.said = project.tierkeep("init", *flags)
    assert project.said.returncode == 0, project.said.stderr
    return project


def test_the_entries_are_short_and_the_readme_names_the_engine(local):
    every = [entry for listed in entries(local).values() for entry in listed]
    assert max(len(entry[shell]) for entry in every for shell in ("bash", "powershell")) <= 400
    engine = (local / f"{PACK}/engine.zip").read_bytes()
    assert len(engine) < 1_200_000 and engine[-64:].decode() in local.read(f"{PACK}/README.md")


@pytest.mark.parametrize(
    "damage",
    ["true", "rm -r .github", f"rm -r .git/tierkeep; sed -i 's/$/\\r/' {PACK}/hook.sh"],
    ids=["whole", "a branch without the pack", "a fresh clone with CRLF"],
)
def test_a_posix_shell_denies_from_any_folder(local, damage):
    listed = entries(local)["preToolUse"][0]["bash"]
    assert local.run("sh", "-c", damage).returncode == 0
    payload = json.dumps(
        {"sessionId": "s", "toolName": "bash", "toolArgs": {"command": "git push"}}
    )
    assert '"deny"' in local.run("/bin/sh", "-c", f"cd src; {listed}", stdin=payload).stdout


def test_with_no_python_a_posix_shell_asks_about_what_looks_risky(local):
    (local / ".git/tierkeep/python").unlink()
    answers = [run_entry(local, "preToolUse", c, env={"PATH": "/none"}) for c in ("git push", "ls")]
    assert [json.loads(answer).get("permissionDecision") for answer in answers] == ["ask", None]


@pytest.mark.parametrize(("command", "starts"), [('echo "é"', False), ("make", True)])
def test_no_python_starts_after_a_harmless_command(local, command, starts):
    local.before("bash", {"command": 'echo "é"'})
    local.before("bash", {"command": command})
    local.write(".git/tierkeep/run.py", "open('../started', 'w')")
    payload = {"toolName": "bash", "toolArgs": {"command": command}}
    local.fire("postToolUse", payload, raw=json.dumps(payload, ensure_ascii=False, separators=",:"))
    assert (local.root.parent / "started").exists() == starts


def test_a_skill_and_a_tool_come_with_their_feature(local):
    def listed():
        tools = {tool["name"] for tool in json.loads(local.tierkeep("_tools", "").stdout)["tools"]}
        return tools | {path.name for path in (local / ".github/skills").iterdir()}

    assert listed().isdisjoint({"scope_open", "memory_log", "cron-dispatch", "governance"})
    local.tool("scope_open", {"scope": "billing", "brief": "Choose how to bill"})
    local.write("cron.json", '{"jobs": []}')
    local.tierkeep("init")
    assert {"scope_open", "cron-dispatch"} <= listed()
    (local / "cron.json").unlink()
    local.tierkeep("init")
    assert "cron-dispatch" in listed() and local.tierkeep("check").returncode == 0


@pytest.mark.parametrize("files", [{}, {".github/mcp.json": '{"mcpServers": {}}\n'}])
def test_a_private_install_shows_nothing_to_git_until_it_is_the_teams(tmp_path, files):
    project = installed(tmp_path, {".prettierrc": "{}\n", **files}, "--private")
    project.start()
    project.remember("Never mock the database", "Active Rules")
    project.write("a.txt", "b\n")
    assert project.tool("dev_commit", {"message": "B", "paths": ["."]})["files"] == ["a.txt"]
    assert project.before("bash", {"command": "git push"})["permissionDecision"] == "deny"
    project.git("switch", "-qc", "old", "HEAD~1")
    assert project.status() == "" and "through MCP" in project.tierkeep("doctor").stdout
    assert "git add" in project.tierkeep("init").stdout and not (project / ".mcp.json").exists()
    project.commit()
    tracked = project.git("ls-files")
    assert f"{PACK}/engine.zip" in tracked and "core.md" in tracked and "mock" in project.start()
    assert "tierkeep" in project.read(".github/mcp.json")
    assert "tracked file" in project.tierkeep("init", "--private").stderr


def test_a_new_agents_memory_stays_private(tmp_path):
    project = installed(tmp_path, {}, "--private")
    project.add_agent("reviewer")
    assert project.status() == "?? .github/agents/reviewer.agent.md"


def test_a_pull_of_the_teams_install_ends_a_private_one_and_keeps_its_core(tmp_path):
    theirs = Project.create(tmp_path / "theirs", {"a.txt": "a\n"})
    theirs.commit()
    mine = theirs.clone("mine")
    mine.tierkeep("init", "--private")
    mine.remember("Ship the billing service", "Mission")
    mine.start()
    theirs.tierkeep("init")
    theirs.commit()
    mine.git("pull", "-q")
    assert "has replaced this clone's private one" in mine.start()
    assert "billing" in mine.read(".git/tierkeep/local/private-core/default.md")
    mine.git("switch", "-qc", "work")
    mine.remember("Never mock the database", "Active Rules")
    mine.write("a.txt", "b\n")
    mine.tool("dev_commit", {"message": "B", "paths": ["a.txt"]})
    assert "/notes/" in mine.git("show", "--stat=200") and mine.status() == ""


def test_a_dry_run_names_what_init_writes_and_changes_nothing(tmp_path):
    project = installed(tmp_path, {".gitignore": "*.zip\n"}, "--dry-run", "--json", "--pre-commit")
    assert project.git("status", "--short", "--ignored") == ""
    planned = json.loads(project.said.stdout)
    done = json.loads(project.tierkeep("init", "--json", "--pre-commit").stdout)
    assert all(sorted(planned[key]) == sorted(done[key]) for key in ("created", "updated"))


def test_check_notices_an_edit_of_the_servers_command(local):
    local.write(".github/mcp.json", local.read(".github/mcp.json").replace("set --", "id; set --"))
    assert "is not as `init` left it" in local.tierkeep("check").stdout
    local.tierkeep("init")
    assert local.tierkeep("check").returncode == 0


@pytest.mark.external
def test_prettier_and_ruff_still_pass_under_their_own_settings(tmp_path):
    settings = '{ "singleQuote": true, "useTabs": true, "proseWrap": "always" }\n'
    ruff = 'line-length = 60\n[lint]\nselect = ["ALL"]\n[format]\nquote-style = "single"\n'
    project = installed(tmp_path, {".prettierrc": settings, "ruff.toml": ruff})
    project.start()
    for argv in (
        [require_program("prettier"), "--check", "."],
        [shutil.which("ruff", path=project.env["PATH"]), "check", "-n"],
        [shutil.which("ruff", path=project.env["PATH"]), "format", "-n", "--check"],
    ):
        done = project.run(*argv)
        assert done.returncode == 0, done.stdout + done.stderr
    project.tierkeep("uninstall")
    assert not (project / ".prettierignore").exists()


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("hugo.toml", "", "Hugo would read data/"),
        ("_config.yml", "", "Jekyll would read data/"),
        (".pre-commit-config.yaml", "- id: check-added-large-files\n", "add: exclude:"),
    ],
)
def test_init_says_what_it_does_about_a_neighbour(tmp_path, name, content, said):
    project = installed(tmp_path, {name: content})
    assert said in project.said.stdout and len(project.said.stdout.splitlines()) < 20
    assert (project / "data").exists() == ("data/" not in said)
    project.remember("Tabs, not spaces", "Active Rules")
    assert "Tabs" in project.start()


def test_a_persons_global_ignore_rule_stays_their_own(tmp_path):
    project = Project.create(tmp_path / "repo", {"data/mine.csv": ""})
    project.write("../ignore", "data/\n")
    project.git("config", "--global", "core.excludesFile", tmp_path / "ignore")
    assert project.tierkeep("init").returncode == 0 and not (project / ".gitignore").exists()
    new = project.git("ls-files", "--others", "--exclude-standard")
    assert "core.md" in new and "mine.csv" not in new


@pytest.mark.parametrize(
    "tools",
    ["[read, 'search']", "[]", "[\n    'read',\n  ]", "\n  - read # why\n  - edit", "\n- read",
     "read, edit", "'read, edit'", "\n  ['read']", "\n  read, edit"],
)  # fmt: skip
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_doctor_adds_our_tools_to_an_agents_list(local, tools, newline):
    import yaml

    path = local / ".github/agents/docs.agent.md"
    path.parent.mkdir()
    text = f"---\ndescription: Docs\ntools: {tools}\n---\nWrite.\n"
    path.write_bytes(text.replace("\n", newline).encode())
    assert "hides our tools, so" not in local.tierkeep("doctor", "--fix").stdout
    listed = str(yaml.safe_load(path.read_text().split("---")[1])["tools"])
    assert "tierkeep/memory_save" in listed and "*" not in listed and "dev_" not in listed
    assert newline == "\n" or b"\n" not in path.read_bytes().replace(b"\r\n", b"")


@pytest.mark.parametrize("tools", [">-\n  read,\n  search", "&mine [read]"])
def test_doctor_leaves_a_list_that_it_cannot_edit_safely(local, tools):
    text = f"---\ndescription: Docs\ntools: {tools}\n---\nWrite.\n"
    local.write(".github/agents/docs.agent.md", text)
    said = local.tierkeep("doctor", "--fix").stdout
    assert local.read(".github/agents/docs.agent.md") == text
    assert "hides our tools, so" in said and "doctor --fix" not in said


def test_doctor_names_what_would_surprise(local):
    steps = "steps:\n  - {run: 'Write-Host 1', shell: pwsh}\n"
    local.write(".github/hookflows/a.yml", f"name: A\non: {{file: {{paths: [a]}}}}\n{steps}")
    body = "Never edit data/agents/a/core.md.\nUpdate data/agents/{name}/working.md, then dev_push."
    local.write(".github/agents/a.agent.md", f"---\ndescription: A\n---\n{body}\n")
    local.tierkeep("check", "--fix")
    said = local.tierkeep("doctor", env={"PATH": str(local / "none")}).stdout
    assert all(text in said for text in ("needs pwsh", "line 5, tells", "do not exist: dev_push"))
    assert (
        local.before("bash", {"command": "tierkeep doctor --fix"})["permissionDecision"] == "deny"
    )
