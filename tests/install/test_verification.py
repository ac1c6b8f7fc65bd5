import json
import shutil
import sys

import pytest

from support.doc_examples import example
from support.project import CHECKOUT, MEMORY, Project
from tierkeep.install import engine_zip
from tierkeep.workspace.locks import write_lock
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

ENGINE = ".github/tierkeep/engine.zip"
MANIFEST = ".github/tierkeep/installed.json"
LAUNCHER = ".github/tierkeep/run.py"
POLICY = ".github/tierkeep/policy.yml"
HOOK = ".git/hooks/pre-commit"
CONFLICT = "<<<<<<< ours\n- a\n=======\n- b\n>>>>>>> theirs\n"


def found(project, check, *, launcher=False):
    start = (project / LAUNCHER,) if launcher else ("-m", "tierkeep")
    done = project.run(sys.executable, *start, "check", "--json")
    findings = json.loads(done.stdout)["findings"]
    assert done.returncode == any(finding["status"] == "problem" for finding in findings)
    return [f"{f['status']} {f['message']}" for f in findings if f["check"] == check]


def alter(project, name="tierkeep/guard/call_check.py", added=b"# Altered\n", *, manifest=False):
    held = engine_zip.unpack((project / ENGINE).read_bytes())
    held[name] = added + held[name]
    project.write(ENGINE, engine_zip.build(held))
    if manifest:
        listed = json.loads(project.read(MANIFEST))
        project.write(MANIFEST, json.dumps({**listed, "engine": engine_zip.content_hash(held)}))


def test_damage_is_found_even_where_the_launcher_has_its_byte_code(project):
    assert found(project, "engine", launcher=True)[0].startswith("ok")
    whole = (project / ENGINE).read_bytes()
    project.write(ENGINE, whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:])
    assert "is damaged" in found(project, "engine", launcher=True)[0]
    for data in (whole[:1000], b""):
        project.write(ENGINE, data)
        assert "is damaged" in found(project, "engine")[0]
    assert project.tierkeep("init").returncode == 0 and (project / ENGINE).read_bytes() == whole


def test_an_engine_with_a_new_hash_is_found_by_the_manifest_or_else_from_outside(project):
    alter(project)
    assert "is not the engine that" in found(project, "engine", launcher=True)[0]
    alter(project, manifest=True)
    assert found(project, "engine", launcher=True)[0].startswith("ok")
    assert "differ in tierkeep/guard/call_check.py." in found(project, "engine")[0]


def test_another_version_is_not_vouched_for_and_a_newer_one_is_not_changed(project):
    alter(project, "tierkeep/__init__.py", b'__version__ = "10.0.0"\n', manifest=True)
    assert found(project, "engine")[0].startswith("note")
    before = project.files()
    for words in (("check", "--fix"), ("uninstall",)):
        assert "has Tierkeep 10.0.0" in project.tierkeep(*words).stderr
    assert project.files() == before


def test_edited_code_is_a_problem_until_a_person_keeps_it_and_layout_is_none(project):
    project.write(LAUNCHER, project.read(LAUNCHER).replace("\n\n\n", "\n\n").replace("\n", "\r\n"))
    assert found(project, "pack")[0].startswith("ok")
    project.write(LAUNCHER, project.read(LAUNCHER) + "x = 1\n")
    (project / ".github/skills/governed-git/SKILL.md").unlink()
    (project / ".github/hooks/tierkeep.json").unlink()
    assert found(project, "pack") == [
        "problem .github/hooks/tierkeep.json is missing.",
        "note .github/skills/governed-git/SKILL.md is missing.",
        f"problem {LAUNCHER} is not as `init` left it.",
    ]
    assert project.tierkeep("init").returncode == 0
    assert [line[:28] for line in found(project, "pack")] == [f"note {LAUNCHER}"]


def commit(project, *paths, **options):
    project.git("add", *paths)
    done = project.run("git", "commit", "-qm", "Work", **options)
    return done.returncode, done.stdout + done.stderr


def spoil(project):
    project.write(f"{MEMORY}/working.md", project.read(f"{MEMORY}/working.md") + CONFLICT)


@pytest.fixture
def hooked(project):
    assert (
        project.run("bash", "-ec", example("install.md", "Check before each commit")).returncode
        == 0
    )
    return project


def test_the_hook_stops_what_the_commit_spoils_and_nothing_else(hooked):
    spoil(hooked)
    hooked.set_policy("protected: [/a]\n")
    hooked.write(".github/notes.txt", "")
    assert commit(hooked, ".github/notes.txt") == (0, "")
    assert hooked.tierkeep("check", "--fix").returncode == 1
    status, said = commit(hooked, POLICY)
    assert status == 1 and "stage .github/tierkeep/policy.json too" in said
    assert commit(hooked, ".github") == (0, "")
    status, said = commit(hooked, MEMORY)
    assert status == 1 and "working.md" in said


def test_the_hook_works_under_dev_commit_and_the_write_lock(hooked):
    hooked.remember("Staging runs 1.4.1")
    hooked.write("src/app.py", "x = 1\n")
    assert "error" not in hooked.tool("dev_commit", {"message": "One", "paths": ["src/app.py"]})
    hooked.remember("Staging runs 1.4.2")
    with write_lock(Repo(str(hooked.root))):
        assert commit(hooked, MEMORY) == (0, "")
    spoil(hooked)
    assert "working.md" in hooked.tool("dev_commit", {"message": "Two", "paths": [MEMORY]})["error"]


def test_the_hook_serves_a_worktree_and_lets_a_branch_without_the_pack_be(hooked):
    hooked.git("worktree", "add", "-q", "../other")
    other = Project(hooked.root.parent / "other")
    assert json.loads(other.tierkeep("init", "--pre-commit", "--json").stdout)["pre_commit"] == HOOK
    alter(other)
    assert commit(other, ENGINE)[0] == 1
    hooked.git("switch", "-q", "--orphan", "plain")
    hooked.write(f"{MEMORY}/working.md", CONFLICT)
    assert commit(hooked, ".") == (0, "")


def test_the_hook_installs_nothing_where_there_are_no_libraries(hooked, tmp_path):
    assert hooked.run(sys.executable, "-m", "venv", "--without-pip", "../plain").returncode == 0
    for name in ("git", "sh", "cat"):
        (tmp_path / "plain/bin" / name).symlink_to(shutil.which(name))
    for name in ("python", "libraries"):
        (hooked / ".git/tierkeep" / name).unlink()
    env = {"PATH": str(tmp_path / "plain/bin")}
    hooked.write(f"{MEMORY}/working.md", hooked.read(f"{MEMORY}/working.md") + "\n- A fact\n")
    assert commit(hooked, MEMORY, env=env) == (0, "")
    spoil(hooked)
    hooked.set_policy("protected: [/a]\n")
    status, said = commit(hooked, ".", env=env)
    assert status == 1 and "working.md" in said and "does not match" in said
    assert not (tmp_path / "home/.cache").exists()


def test_a_persons_hook_stays_and_the_hooks_path_is_honoured(project, tmp_path):
    project.write(HOOK, "#!/bin/sh\n")
    assert "check --staged" in project.tierkeep("init", "--pre-commit").stdout
    assert project.read(HOOK) == "#!/bin/sh\n"
    project.git("config", "--global", "core.hooksPath", str(tmp_path / "shared"))
    assert project.tierkeep("init", "--pre-commit").returncode == 1
    assert not (tmp_path / "shared").exists()
    project.git("config", "core.hooksPath", "our hooks")
    assert (
        "git add 'our hooks/pre-commit'"
        in project.tierkeep("init", "--pre-commit", cwd="src").stdout
    )
    spoil(project)
    assert commit(project, MEMORY)[0] == 1
    assert project.tierkeep("uninstall").returncode == 0 and not (project / "our hooks").exists()


@pytest.mark.external
def test_the_pre_commit_framework_runs_the_check(project, tmp_path):
    source = Project.create(tmp_path / "source")
    shutil.copytree(CHECKOUT / "hooks", source / "hooks")
    shutil.copy(CHECKOUT / ".pre-commit-hooks.yaml", source.root)
    source.commit()
    config = example("install.md", "Check before each commit", 1).replace("URL", str(source.root))
    config = config.replace("REVISION", source.git("rev-parse", "HEAD"))
    project.write(".pre-commit-config.yaml", config)
    assert project.run(sys.executable, "-m", "pre_commit", "install").returncode == 0
    status, said = commit(project, ".")
    assert status == 0 and "Passed" in said
    project.remember("Staging runs 1.4.1")
    assert "error" not in project.tool("dev_commit", {"message": "One", "paths": [MEMORY]})
    spoil(project)
    status, said = commit(project, ".")
    assert status == 1 and "working.md" in said
    project.git("commit", "-qnm", "All the same")
    assert project.run(sys.executable, "-m", "pre_commit", "run", "--all-files").returncode == 1
