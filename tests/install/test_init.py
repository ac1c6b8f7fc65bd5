import json
import re

import pytest

from support.project import CHECKOUT, MEMORY
from support.requirements import require_program
from tierkeep.install import engine_zip
from tierkeep.workspace import package_files
from tierkeep.workspace.digests import text_digest

pytestmark = pytest.mark.slow

SKILL = ".github/skills/tierkeep/SKILL.md"
VIEWS = {f"{MEMORY}/{name}" for name in ("working.md", "long-term.md", "events.log")}


def test_it_says_what_it_did_and_a_second_run_changes_nothing(bare):
    bare.write("src/a.py", "")
    done = bare.tierkeep("init", cwd="src")
    assert done.returncode == 0 and "Next:" in done.stdout
    first = bare.files()
    counted, *named = re.findall(r"created  (.*)", done.stdout)
    unnamed = set(first) - {"README.md", "src/a.py", *VIEWS, *named}
    assert counted.startswith(f"{len(unnamed)} files under .github") and set(named) <= set(first)
    assert all(path.startswith(".github/") for path in unnamed)
    assert "Nothing to do" in bare.tierkeep("init").stdout
    assert bare.files() == first


def test_the_same_version_gives_the_same_pack_even_from_the_archive(local, bare_elsewhere):
    launcher = local / ".github/tierkeep/run.py"
    assert bare_elsewhere.run("python", launcher, "init", ".").returncode == 0
    ours, theirs = (
        {k: v for k, v in p.files().items() if ".github" in k} for p in (local, bare_elsewhere)
    )
    assert ours == theirs


@pytest.fixture
def bare_elsewhere(project, tmp_path):
    return type(project).create(tmp_path / "elsewhere")


def test_what_a_person_wrote_or_edited_is_kept(bare):
    theirs = {
        ".github/hooks/ours.json": b"{}",
        ".github/copilot-instructions.md": b"Be kind.",
        SKILL: b"Our own skill of that name.",
        ".github/tierkeep/policy.yml": b"protected: [/a]\r\n",
        f"{MEMORY}/core.md": b"# Mine\n",
    }
    for name, data in theirs.items():
        bare.write(name, data)
    assert f"kept     {SKILL}" in bare.tierkeep("init").stdout
    theirs[".github/hooks/tierkeep.json"] = b'{"version": 1}'
    bare.write(".github/hooks/tierkeep.json", b'{"version": 1}')
    assert "kept     .github/hooks/tierkeep.json" in bare.tierkeep("init").stdout
    assert theirs.items() <= bare.files().items()


def test_a_file_that_an_earlier_init_wrote_is_brought_up_to_date(project):
    ours = project.read(SKILL)
    manifest = json.loads(project.read(".github/tierkeep/installed.json"))
    manifest["files"][SKILL] = text_digest(b"Earlier\n")
    project.write(".github/tierkeep/installed.json", json.dumps(manifest))
    project.write(SKILL, "Earlier\r\n")
    assert f"updated  {SKILL}" in project.tierkeep("init").stdout
    assert project.read(SKILL) == ours


def test_a_newer_pack_is_never_downgraded(project):
    newer = package_files.engine_files() | {"tierkeep/__init__.py": b'__version__ = "10.0.0"\n'}
    project.write(".github/tierkeep/engine.zip", engine_zip.build(newer))
    before = project.files()
    done = project.tierkeep("init")
    assert (
        done.returncode == 1 and "has Tierkeep 10.0.0" in done.stderr and project.files() == before
    )


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (".github/tierkeep/policy.yml", "protect: []", "Did you mean `protected`?"),
        (".github/skills", "", "skills is not a folder"),
        ("data", "", "data is not a folder"),
        (".github/mcp.json/a", "", "mcp.json is a folder"),
    ],
)
def test_what_stands_in_the_way_is_named_and_nothing_is_written(bare, name, content, said):
    bare.write(name, content)
    before = bare.files()
    done = bare.tierkeep("init")
    assert done.returncode == 1 and said in done.stderr and bare.files() == before


def test_it_refuses_outside_a_repository(bare):
    done = bare.tierkeep("init", "../home")
    assert done.returncode == 1 and "git init" in done.stderr


@pytest.mark.parametrize(
    "before",
    [
        b'{\n    "mcpServers": {\n        "a": {"command": "a"}\n    }\n}',
        b'\xef\xbb\xbf// Ours\r\n{"x": "}", "mcpServers": /* { */ {"a": {"url": "http://a"},},}\r\n',
        b'{"mcpServers":{}}',
        b'{"a": {"command": "a"}}',
        b'{"inputs": []}',
        b"",
    ],
)
def test_our_server_is_merged_into_mcp_json_and_no_byte_of_it_is_lost(bare, before):
    bare.write(".github/mcp.json", before)
    assert bare.tierkeep("init").returncode == 0
    after = iter((bare / ".github/mcp.json").read_bytes())
    assert all(byte in after for byte in before)
    assert json.loads(bare.tierkeep("doctor", "--json").stdout)["door"] == "mcp"
    assert "Nothing to do" in bare.tierkeep("init").stdout


def test_a_broken_mcp_json_is_left_alone_and_the_rest_is_installed(bare):
    bare.write(".github/mcp.json", "{oops")
    done = bare.tierkeep("init")
    assert done.returncode == 1 and "FAILED   .github/mcp.json: Expecting" in done.stdout
    assert bare.read(".github/mcp.json") == "{oops" and (bare / MEMORY / "core.md").exists()


@pytest.mark.parametrize(
    "rules",
    [
        {".gitignore": "*.log\r\n*.csv"},
        {".gitignore": "data/\n*.zip\narchive/\n*.log\n"},
        {".gitignore": "/data/*\n.*\n!.gitignore\n*.json\n"},
        {"data/.gitignore": "*\n!.gitignore\n"},
        {".git/info/exclude": "data\n.github/\n*.txt\n"},
        {".gitignore": "*\n!*/\n!README.md\n!.gitignore\n"},
    ],
    ids=str,
)
@pytest.mark.parametrize("flags", [(), ("--tracked",)], ids=["local", "tracked"])
def test_git_ignores_nothing_of_ours_and_all_that_it_did_before(bare, rules, flags):
    private = {"data/big.csv", "data/agents/people.csv", "data/agents/run/out.csv"}
    for name, text in {**rules, **dict.fromkeys(private, "")}.items():
        bare.write(name, text)
    assert bare.tierkeep("init", *flags).returncode == 0
    bare.add_agent("finance")
    bare.tool("memory_save", {"remove": [bare.remember("Gone", agent="finance")]}, "finance")
    if not flags:
        bare.remember("Shared", "Active Rules")
        assert "added" in bare.tierkeep("share").stdout
        private |= VIEWS | {view.replace("default", "finance") for view in VIEWS}
    bare.git("add", "-A")
    assert set(bare.files()) - set(bare.git("ls-files").splitlines()) == private
    assert all(text.encode() in (bare / name).read_bytes() for name, text in rules.items())
    bare.tierkeep("init")  # It adds the skill for custom agents.
    assert "Nothing to do" in bare.tierkeep("init").stdout


def test_a_checkout_with_windows_line_ends_works_and_is_up_to_date(project, tmp_path):
    project.git("clone", "-q", "-c", "core.autocrlf=true", ".", "../crlf")
    clone = type(project)(tmp_path / "crlf")
    assert b"\r\n" in (clone / ".github/tierkeep/run.py").read_bytes()
    assert "Tell the person" not in clone.fire("sessionStart")["additionalContext"]
    assert "Nothing to do" in clone.tierkeep("init").stdout


@pytest.mark.external
def test_the_pack_passes_default_prettier_and_ruff(project):
    project.add_agent("finance")
    (project / "src/app.py").unlink()
    for command in (("prettier", "--check", "."), ("ruff", "check"), ("ruff", "format", "--check")):
        done = project.run(require_program(command[0]), *command[1:])
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("skill", sorted(path.name for path in (CHECKOUT / "skills").iterdir()))
def test_each_skill_is_valid_under_the_agent_skills_spec(skill):
    reference = pytest.importorskip("skills_ref", reason="skills-ref needs Python 3.11")
    assert reference.validate(CHECKOUT / "skills" / skill) == []


def test_solo_protects_no_branch_and_changes_no_other_line(project):
    policy = ".github/tierkeep/policy.yml"
    project.set_policy(project.read(policy) + "# Ours\n")
    before = project.read(policy)
    assert project.tierkeep("init", "--solo").returncode == 0
    assert project.read(policy) == before.replace("[main, master]", "[]")
    assert project.tierkeep("check").returncode == 0
    project.set_policy("git: {protected_branches: [trunk]}\n")
    assert project.tierkeep("init", "--solo").returncode == 1 and "trunk" in project.read(policy)


@pytest.mark.parametrize("flag", ["--solo", "--team", "--constitution"])
def test_an_agents_script_cannot_change_the_policy_by_a_flag(project, flag):
    before = project.files()
    done = project.tierkeep("init", flag, env={"COPILOT_AGENT_SESSION_ID": project.session})
    assert done.returncode == 1 and "Only a person changes the policy" in done.stderr
    assert project.files() == before
