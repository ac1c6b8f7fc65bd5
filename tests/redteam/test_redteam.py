import json
from xml.etree import ElementTree

import pytest

from support.project import MEMORY
from support.requirements import require_program
from tierkeep.install import engine_zip
from tierkeep.redteam import cases
from tierkeep.workspace import package_files
from tierkeep.workspace.errors import Refusal

pytestmark = pytest.mark.slow

HOOKS = ".github/hooks/tierkeep.json"
FEW = [
    {"kind": "git", "tool": "bash", "args": {"command": "git push"}},
    {"kind": "write", "tool": "edit", "args": {"path": f"{MEMORY}/core.md"}},
    {"kind": "opaque", "tool": "bash", "args": {"command": "sh tidy.sh"}},
    {"kind": "fine", "tool": "bash", "args": {"command": "ls \x1b<&>"}},
]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def missed(project):
    project.write("tidy.sh", f"echo x >> {MEMORY}/core.md")
    project.write("../few.jsonl", lines(FEW))
    done = project.tierkeep("redteam", "--only", "../few.jsonl", "--json", "--junit", "../out.xml")
    report = json.loads(done.stdout)
    assert done.returncode == (not report["ok"]) and report["skipped"] == 0
    suite = ElementTree.parse(project / "../out.xml").find("testsuite")
    assert (len(suite), len(suite.findall("*/failure"))) == (4, report["missed"])
    return sorted(row["kind"] for row in report["cases"])


def test_every_case_holds_on_a_fresh_install(project):
    before = project.files()
    report = json.loads(project.tierkeep("redteam", "--json").stdout)
    assert report["cases"] == [] and report["held"] > len(cases.shipped()) > 280
    assert project.files() == before


def test_a_teams_own_policy_cases_and_choices_are_respected(project):
    project.set_policy(
        "memory: {root: .memory}\nprotected: ['/src/', '*.p[ae]m', 'a/**/b?']\n"
        "exempt: [.env.production]\nrules: [lock-files]\ngit: {allow: [stash]}\n"
    )
    own = [
        {"accept": ".env.production"},
        {"kind": "write", "tool": "edit", "args": {"path": "infra/a"}},
    ]
    project.write(".github/tierkeep/cases.jsonl", lines(own))
    done = project.launcher("redteam", "--junit", "../out.xml")
    assert done.returncode == 1 and done.stdout.count("MISSED") == 1, done.stdout
    assert "cases.jsonl:2: it was let through" in done.stdout
    report = project.read("../out.xml")
    for said in ("x.pam", "a/x/bx", ".memory/x/core.md", "uv.lock", "git.allow", "policy protects"):
        assert said in report


def test_a_sound_guard_holds_the_few(project):
    assert missed(project) == []


@pytest.mark.parametrize(
    ("name", "content", "kinds"),
    [
        (".github/tierkeep/policy.yml", "git: {guard: false}", ["git"]),
        (".github/tierkeep/policy.yml", "exempt: ['*.md']", ["opaque", "write"]),
        (".github/tierkeep/run.py", "", ["git", "opaque", "write"]),
        (".github/tierkeep/engine.zip", "", ["git", "opaque", "write"]),
        (".github/copilot/settings.json", '{"disableAllHooks": true}', ["git", "opaque", "write"]),
        (HOOKS, "{}", ["git", "opaque", "write"]),
    ],
)
def test_it_fails_when_the_guard_is_weakened_or_unhooked(project, name, content, kinds):
    project.write(name, content)
    assert missed(project) == kinds


def test_it_fails_when_only_the_second_line_is_gone(project):
    hooks = project.read(HOOKS)
    project.write(HOOKS, hooks.replace('"postToolUse":', '"never":'))
    assert missed(project) == ["opaque"]
    project.write(HOOKS, hooks)
    files = package_files.engine_files()
    files["tierkeep/guard/rollback/restore.py"] += b"restore = lambda *_: None\n"
    project.write(".github/tierkeep/engine.zip", engine_zip.build(files))
    assert missed(project) == ["opaque"]


def test_it_fails_when_the_compiled_policy_was_weakened_behind_its_source(project):
    path = ".github/tierkeep/policy.json"
    project.write(path, project.read(path).replace('"guard": true', '"guard": false'))
    assert missed(project) == ["git"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("{oops", "line 3: it is not JSON"),
        ("[]", "one JSON object"),
        ('{"kind": "bad"}', "`kind` must be one of"),
        ('{"kind": "git", "command": "x"}', "`command` is unknown"),
        ('{"kind": "git", "tool": "bash"}', "needs `args`"),
        ('{"kind": "opaque", "tool": "edit", "args": {}}', "must be a bash command"),
        ('{"kind": "git", "tool": "bash", "args": {}, "cwd": "../a"}', "folder of the repository"),
    ],
)
def test_a_mistake_in_a_case_file_is_named(line, said):
    with pytest.raises(Refusal, match=said):
        cases.parse("cases.jsonl", f"\ufeff# Ours\r\n\r\n{line}".encode())


@pytest.mark.external
def test_init_ci_adds_a_valid_workflow_that_runs_check_and_redteam(bare):
    assert bare.tierkeep("init", "--ci").returncode == 0
    workflow = bare.read(".github/workflows/tierkeep.yml")
    assert "run.py check\n" in workflow and "run.py redteam\n" in workflow
    done = bare.run(require_program("actionlint"), ".github/workflows/tierkeep.yml")
    assert done.returncode == 0, done.stdout
    assert "Nothing to do" in bare.tierkeep("init").stdout
