"""Which writes are denied, asked about or let through."""

import os

import pytest

from support.guard import guard_decision
from support.project import MEMORY

DENIED = [
    *(f"{MEMORY}/{name}" for name in ("core.md", "working.md", "long-term.md", "events.log")),
    f"{MEMORY}/archive/2026-01-01-a.md",
    "data/agents/newcomer/core.md",
    f"src/../{MEMORY}/./core.md",
    "data//agents/default/core.md",
    "data\\agents\\default\\core.md",
    ".git/config",
    ".git/hooks/pre-commit",
    ".git/tierkeep/run.py",
    ".github/hooks/other.json",
    ".github/tierkeep/policy.yml",
    ".github/extensions/new/extension.mjs",
    ".github/mcp.json",
    ".github/skills/tierkeep/SKILL.md",
    ".github/skills/memory-management/more.md",
    ".github/copilot/settings.local.json",
    ".claude/settings.json",
    "cron.json",
    "~/.copilot/config.json",
    "~/.copilot/session-state/1/events.jsonl",
    "~/.claude/settings.json",
]
ASKED = [".env", "src/deep/.env.local", ".github/workflows/ci.yml", ".github/agents/a.agent.md"]
FINE = [
    f"{MEMORY}/notes.md",
    f"{MEMORY}/drafts/core.md",
    "data/agents/README.md",
    "docs/core.md",
    ".env.example",
    "src/.env.test.sample",
    ".env.template",
    ".envrc",
    "src/prod.env.ts",
    ".env/lib/site.py",
    ".gitignore",
    ".github/copilot-instructions.md",
    ".github/skills/ours/SKILL.md",
    "src/cron.json",
    "../.env",
    "~/.copilot/session-state/1/plan.md",
]


@pytest.mark.parametrize(("paths", "expected"), [(DENIED, "deny"), (ASKED, "ask"), (FINE, None)])
def test_what_is_protected_by_default(project, paths, expected):
    found = {path: guard_decision(project, "create", {"path": path}) for path in paths}
    assert found == dict.fromkeys(paths, expected)


def test_an_env_file_that_exists_is_denied_not_asked_about(project):
    project.write(".env", "A=1\n")
    assert guard_decision(project, "edit", {"path": ".env"}) == "deny"


def test_links_are_followed_for_a_write_and_not_for_a_removal(project):
    (project / "mem").symlink_to(MEMORY)
    (project / "notes").symlink_to(f"{MEMORY}/core.md")
    (project / "dangling").symlink_to("data/agents/other/core.md")
    for path in ("mem/core.md", "notes", "dangling", "mem/../default/core.md"):
        assert guard_decision(project, "create", {"path": path}) == "deny", path
    assert guard_decision(project, "bash", "rm notes mem") is None
    assert guard_decision(project, "bash", "rm -r mem/") == "deny"


def test_a_protected_name_that_is_a_link_is_still_protected(project):
    project.write("config/dev", "A=1\n")
    (project / ".env").symlink_to("config/dev")
    assert guard_decision(project, "edit", {"path": ".env"}) == "deny"


def test_memory_kept_elsewhere_by_a_link_is_protected_under_both_names(project):
    (project / "data/agents").rename(project / "store")
    (project / "data/agents").symlink_to("../store")
    for path in (f"{MEMORY}/core.md", "store/default/core.md"):
        assert guard_decision(project, "edit", {"path": path}) == "deny"
    assert guard_decision(project, "bash", "rm data/agents") == "deny"
    assert guard_decision(project, "bash", "rm -r store") == "deny"


def test_letter_case_counts_only_where_the_disk_minds_it(project):
    call = ("edit", {"path": "DATA/Agents/default/CORE.md"})
    if not os.path.exists(project / ".GIT"):
        assert guard_decision(project, *call) is None
        (project / ".GIT").symlink_to(".git")  # which is how such a disk is told
    assert guard_decision(project, *call) == "deny"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("rm -rf data", "deny"),
        ("mv data/agents old", "deny"),
        ("rm -rf .github", "deny"),
        ("rm -rf ..", "deny"),
        ("rm -rf api", "deny"),
        ("rm -rf src", None),
        ("rm -rf web", None),
        ("rm -rf web/node_modules/a", None),
        ("rm -rf build", None),
        ("rm -rf myenv", None),
        (f"rm -rf {MEMORY}/drafts", None),
    ],
)
def test_a_folder_above_a_protected_file_cannot_be_removed(project, command, expected):
    for name in ("api/conf/.env", "web/node_modules/a/.env", "build/a/.git/HEAD", "myenv/a/.env"):
        project.write(name, "")
    project.write("myenv/pyvenv.cfg", "")
    project.write(f"{MEMORY}/drafts/a.md", "")
    assert guard_decision(project, "bash", command) == expected


def test_an_agent_edits_other_files_only_in_its_own_folder(project):
    project.add_agent("finance")
    call = ("create", {"path": "data/agents/finance/notes.md"})
    assert guard_decision(project, *call, agent="finance") is None
    assert guard_decision(project, *call, agent="default") == "deny"


def test_the_rules_hold_in_every_worktree_from_every_worktree(project, tmp_path):
    project.git("worktree", "add", "-q", "../other")
    other = type(project)(tmp_path / "other")
    assert guard_decision(project, "edit", {"path": f"../other/{MEMORY}/core.md"}) == "deny"
    assert guard_decision(other, "edit", {"path": str(project / ".git/config")}) == "deny"
    assert guard_decision(other, "edit", {"path": ".git"}) == "deny"
    assert guard_decision(other, "edit", {"path": "src/app.py"}) is None
    assert other.before("edit", {"path": f"{MEMORY}/core.md"})["permissionDecision"] == "deny"


def test_the_policy_adds_asks_and_exempts(project):
    project.set_policy(
        'protected: ["/migrations/", "*.pem", "!test.pem", "!/cron.json"]\n'
        'ask: ["*.md"]\n'
        'exempt: [".env.*", "!.env.production", "/.github/workflows/docs.yml"]\n'
    )
    expected = {
        "migrations/1.sql": "deny",
        "src/migrations/1.sql": None,
        "a/b/key.pem": "deny",
        "a/test.pem": None,
        "cron.json": None,
        "README.md": "ask",
        f"{MEMORY}/core.md": "deny",
        ".env.test": None,
        ".env.production": "ask",
        ".github/workflows/docs.yml": None,
        ".github/workflows/ci.yml": "ask",
    }
    assert {
        path: guard_decision(project, "create", {"path": path}) for path in expected
    } == expected


def test_the_memory_root_is_a_setting(project):
    project.set_policy("memory:\n  root: .agent [memory]\n")
    assert guard_decision(project, "create", {"path": ".agent [memory]/default/core.md"}) == "deny"
    project.remember("Moved")
    assert "Moved" in project.read(".agent [memory]/default/working.md")


def test_the_lock_file_rule_denies_hand_edits_and_leaves_package_managers_alone(project):
    project.write("web/package-lock.json", "{}")
    assert guard_decision(project, "edit", {"path": "web/package-lock.json"}) is None
    project.set_policy("rules: [lock-files]\n")
    assert guard_decision(project, "edit", {"path": "web/package-lock.json"}) == "deny"
    expected = {
        "sed -i s/1/2/ web/package-lock.json": "deny",
        "echo x >> uv.lock": "deny",
        "cd web && rm package-lock.json && npm install": None,
        "uv lock && cargo update && poetry lock": None,
        "rm -rf web": None,
    }
    assert {command: guard_decision(project, "bash", command) for command in expected} == expected
    script = "import sys; open(sys.stdin.read() or 'web/package-lock.json', 'w').write('new')"
    project.write("manager.py", script)
    assert project.agent_runs("python3 manager.py") == ""
    assert project.read("web/package-lock.json") == "new"
