import json
import sys

import pytest

from support.copilot import bash, copilot, create, save
from support.project import MEMORY
from tierkeep import __version__
from tierkeep.install import engine_zip, plan
from tierkeep.workspace import package_files

pytestmark = pytest.mark.slow

PACK = "tierkeep/_pack/"
SKILL = ".github/skills/tierkeep/SKILL.md"
POLICY = ".github/tierkeep/policy.yml"


@pytest.fixture
def older(bare, tmp_path):
    """Set up by an earlier engine, with other skills, another launcher and another policy."""
    engine = package_files.engine_files()
    start = engine["tierkeep/__init__.py"]
    engine["tierkeep/__init__.py"] = start.replace(f'"{__version__}"'.encode(), b'"0.0.9"')
    for name in (
        "hooks/run.py",
        "hooks/pre-commit",
        "safety/policy.yml",
        "skills/governance/SKILL.md",
    ):
        engine[PACK + name] += b"# Earlier\n"
    for name in ("gone", "changed"):
        engine[f"{PACK}skills/{name}/SKILL.md"] = (
            f"---\nname: {name}\ndescription: A\n---\n".encode()
        )
    (tmp_path / "engine.zip").write_bytes(engine_zip.build(engine))
    (tmp_path / "run.py").write_bytes(engine[f"{PACK}hooks/run.py"])
    done = bare.run(sys.executable, tmp_path / "run.py", "init", ".", "--pre-commit")
    assert "Tierkeep 0.0.9 in" in done.stdout, done.stderr
    bare.commit()
    return bare


def test_it_names_both_versions_keeps_edits_and_drops_what_is_no_longer_shipped(older):
    older.write(SKILL, older.read(SKILL) + "Ask Finance first.\x1b[2J\n")
    older.write(".github/skills/changed/SKILL.md", "---\nname: changed\ndescription: B\n---\n")
    said = older.tierkeep("init").stdout
    assert said.startswith("Upgraded Tierkeep from 0.0.9 (build ") and f"to {__version__} (" in said
    assert "\n-Ask Finance first." in said and "\x1b" not in said
    assert "Ask Finance first." in older.read(SKILL)
    assert "kept     .github/skills/changed/SKILL.md" in said
    assert not (older / ".github/skills/gone").exists()
    for name in (POLICY, ".github/tierkeep/run.py", ".git/hooks/pre-commit"):
        assert "# Earlier" not in older.read(name)
    advice = said.partition("Commit it: ")[2].partition("\n")[0]
    assert older.run("bash", "-ec", advice).returncode == 0 and older.git("status", "-s") == ""
    assert older.git("log", "-1", "--format=%s") == f"Upgrade Tierkeep from 0.0.9 to {__version__}"
    assert "Nothing to do" in older.tierkeep("init").stdout


def test_a_long_diff_is_cut_until_all_is_asked_for(older):
    older.write(SKILL, "".join(f"{'x' * 300} {n}\n" for n in range(100)))
    older.write(".github/mcp.json", older.read(".github/mcp.json").replace('"*"', '"one"'))
    older.set_policy("protected: [/a]\n")
    report = json.loads(older.tierkeep("init", "--json").stdout)
    assert report["upgraded_from"]["version"] == "0.0.9" and report["diffs_cut"]
    lines = report["diffs"][SKILL].splitlines()
    assert len(lines) == plan.MAX_DIFF_LINES + 1 and max(map(len, lines)) < 210
    assert '-  "tools": ["one"]' in report["diffs"][".github/mcp.json"]
    assert older.read(POLICY) == "protected: [/a]\n"
    assert "--diff" in older.tierkeep("init").stdout
    assert f"{'x' * 300} 99" in older.tierkeep("init", "--diff").stdout


def test_an_upgrade_in_the_middle_of_a_call_is_not_put_back(older):
    older.fire("sessionStart")
    older.before("bash", {"command": "make"})
    assert older.tierkeep("init").returncode == 0
    upgraded = older.files()
    assert older.after("bash", {"command": "make"}) == {} and older.files() == upgraded
    assert (older / ".git/tierkeep/engine.zip").read_bytes() == upgraded[
        ".github/tierkeep/engine.zip"
    ]


@pytest.mark.copilot
@pytest.mark.parametrize("flags", [(), ("--experimental",)])
def test_a_real_session_outlives_an_upgrade_and_an_uninstall(older, flags):
    def after(command, step):
        def run(request):
            assert older.tierkeep(command).returncode == 0
            return step

        return run

    steps = [
        bash("echo one"),
        after("init", create(older / MEMORY / "core.md")),
        save({"summary": "Saved after the upgrade"}),
        after("uninstall", bash("git add -A && git commit -qm Gone && echo committed")),
        save({"summary": "Saved after the uninstall"}),
    ]
    results = copilot(older, steps, *flags).results
    assert "is memory" in results[1] and "committed" in results[3] and "Tierkeep" not in results[3]
    assert "Saved after the upgrade" in older.read(f"{MEMORY}/working.md")
    saved = "Saved after the uninstall" in older.read(f"{MEMORY}/working.md")
    assert "has been uninstalled" in results[4] if flags else saved
    assert "tierkeep" not in older.read(".git/config") and not (older / ".github").exists()
