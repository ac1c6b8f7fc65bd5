"""A teammate's clone, with git and a Python that has no libraries."""

import json
import os
import re
import shutil
import sys
import zipfile

import pytest

from support.copilot import CACHE, bash, copilot, save, use
from support.doc_examples import example
from support.mcp_client import RawClient, request
from support.project import MEMORY, Project, request_in
from support.requirements import package_index_variables, require_program
from tierkeep.install import engine_zip
from tierkeep.tools.registry import TOOLS
from tierkeep.workspace import package_files

pytestmark = pytest.mark.slow

LAUNCH = ("python3", ".github/tierkeep/run.py")
INSTALL = "run.py install-libraries"


class Clone(Project):
    """It has no package index, unless a test gives it one."""

    def __init__(self, origin):
        top = origin.root.parent
        origin.git("clone", "-q", ".", top / "clone")
        super().__init__(top / "clone", home=top / "teammate")
        self.run(sys.executable, "-m", "venv", "--without-pip", top / "python")
        for name in ("git", "bash", "sh", "cat", "env"):
            (top / "python/bin" / name).symlink_to(require_program(name))
        if node := shutil.which("node"):  # Only the tests that run Copilot need it.
            (top / "python/bin/node").symlink_to(node)
        self.offline = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
        self.env |= {"PATH": str(top / "python/bin"), **self.offline}
        self.cache = top / "teammate/.cache/tierkeep"

    def go_online(self):
        self.env = {k: v for k, v in self.env.items() if k not in self.offline}
        self.env |= package_index_variables()

    def tierkeep(self, *arguments, **options):
        return self.run(*LAUNCH, *arguments, **options)

    def tried_to_install(self):
        return self.cache.exists()

    def own_cache(self):
        """Variables for Copilot: a cache that only this test uses, but for the unpacked CLI."""
        (CACHE / "copilot").mkdir(parents=True, exist_ok=True)
        self.cache.parent.mkdir()
        (self.cache.parent / "copilot").symlink_to(CACHE / "copilot")
        return {"XDG_CACHE_HOME": str(self.cache.parent)}


@pytest.fixture
def clone(project):
    return Clone(project)


@pytest.mark.copilot
@pytest.mark.parametrize("flags", [[], ["--experimental"]], ids=["mcp", "extension"])
def test_an_agent_remembers_is_guarded_and_commits_offline(project, flags):
    project.remember("Prices are kept in cents")
    project.commit()
    clone = Clone(project)
    clone.write("new.txt", "New.\n")
    steps = [
        use("memory_load", {}),
        save({"summary": "Added a file"}),
        bash("git add -A && git commit -m raw"),
        use("dev_commit", {"message": "Add a file", "paths": ["new.txt"]}),
    ]
    model = copilot(clone, steps, *flags, env=clone.own_cache())
    loaded, saved, raw, committed = model.results
    assert "Prices are kept in cents" in model.requests[0].text
    assert "Prices are kept in cents" in loaded
    assert json.loads(saved)["saved"]
    assert "Tierkeep rule: raw-git" in raw
    assert clone.git("log", "-1", "--format=%s") == "Add a file", committed
    assert "Added a file" in clone.git("show", f"HEAD:{MEMORY}/working.md")
    assert not clone.tried_to_install()


@pytest.mark.copilot
@pytest.mark.external
def test_nothing_that_copilot_starts_installs_though_there_is_an_index(clone):
    clone.go_online()
    clone.set_policy("protected: [/infra/]\n")
    job = {"id": "a", "schedule": "* * * * *", "agent": "default", "prompt": "Go", "timer": True}
    clone.write("cron.json", json.dumps({"jobs": [job]}))
    launch = " ".join(LAUNCH)
    unmarked = "env -u COPILOT_AGENT_SESSION_ID -u COPILOT_CLI"
    clone.write(
        "hide.sh", f"{unmarked} {launch} install-libraries\n{unmarked} {launch} skill list\n"
    )
    steps = [
        bash(f"{launch} check --fix"),
        bash(f"{launch} tool list_tasks '{{}}'"),
        bash("sh hide.sh"),
        bash(f"{launch} check"),
    ]
    model = copilot(clone, steps, "--experimental", env=clone.own_cache())
    assert INSTALL in model.requests[0].text
    for result in model.results:
        assert INSTALL in result
    assert "Only a person installs" in model.results[2]
    assert not clone.tried_to_install()


def test_what_a_tool_or_a_schedule_starts_installs_nothing(clone):
    clone.write(".git/hooks/pre-commit", f"#!/bin/sh\n{' '.join(LAUNCH)} skill list 2>said\ntrue\n")
    (clone / ".git/hooks/pre-commit").chmod(0o755)
    clone.write("new.txt", "New.\n")
    assert "commit" in clone.tool("dev_commit", {"message": "Add", "paths": ["new.txt"]})
    assert INSTALL in clone.read("said")
    assert clone.tierkeep("cron", "init").returncode == 0
    assert INSTALL in clone.tierkeep("cron", "tick").stderr
    assert not clone.tried_to_install()


def test_a_persons_daily_commands_need_no_library(clone):
    clone.fire("sessionStart")
    clone.remember("Deploys are on Fridays")
    denial = clone.before("bash", {"command": "git push"})["permissionDecisionReason"]
    commands = [
        *("approve", f"approve {request_in(denial)}", "history", "recall deploys", "undo", "trail"),
        *("status", "audit", "maintain", "rules", "explain ls", "scope list", "agent new finance"),
        *("skill new deploying", "team list", "check --staged", "uninstall"),
    ]
    for words in commands:
        done = clone.tierkeep(*words.split())
        assert done.returncode == 0, (words, done.stdout, done.stderr)
    assert not clone.tried_to_install()


@pytest.mark.copilot
def test_doctor_finds_no_problem_and_says_what_needs_libraries(clone):
    done = clone.tierkeep(
        "doctor", "--live", env={"COPILOT_BIN": require_program("copilot"), **clone.own_cache()}
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Memory saved, through MCP" in done.stdout
    assert INSTALL in done.stdout
    assert not clone.tried_to_install()


def test_every_tool_works_or_names_the_command_that_a_person_runs(clone):
    with RawClient(clone) as client:
        for name, tool in TOOLS.items():
            error = client.call(name, json.loads(tool.example)).get("error", "")
            assert (INSTALL in error) == bool(tool.libraries), (name, error)
    assert not (clone / ".git/tierkeep/crash.log").exists()
    assert not clone.tried_to_install()


def test_a_commit_that_must_pass_the_publishing_gate_needs_the_libraries(project):
    project.set_policy("publishing: {paths: [/site/]}\n")
    assert project.tierkeep("check", "--fix").returncode == 0
    project.commit()
    clone = Clone(project)
    clone.write("site/post.md", "# News\n\n[A link](gone.md)\n")
    public = {"message": "Post", "paths": ["site/post.md"]}
    with RawClient(clone) as client:
        assert INSTALL in client.call("dev_commit", public)["error"]
        assert clone.git("rev-parse", "HEAD") == project.git("rev-parse", "HEAD")
        # An installed Tierkeep has them, and the same server now finds it.
        clone.write(".git/tierkeep/libraries", sys.executable)
        assert "gone.md" in json.dumps(client.call("dev_commit", public))
    assert "gone.md" in json.dumps(clone.tool("dev_commit", public))


def test_check_offline_fails_and_still_checks_what_it_can(clone):
    clone.write(f"{MEMORY}/core.md", "<<<<<<< HEAD\n")
    done = clone.tierkeep("check")
    assert done.returncode == 1
    assert re.search(r"PROBLEM +memory", done.stdout)
    assert re.search(r"PROBLEM +libraries: .* could not be installed", done.stdout)


@pytest.mark.external
def test_the_named_command_says_what_it_installs_and_open_sessions_then_have_it(clone):
    clone.set_policy("protected: [/infra/]\ntasks: true\n")
    told = clone.fire("sessionStart")["additionalContext"]
    command = re.search(r"in a terminal: (.*install-libraries)", told)[1]
    clone.go_online()
    with RawClient(clone) as client:
        task = {"title": "Renew it", "_caller": {"agent": "default"}}
        assert INSTALL in client.call("add_task", task)["error"]
        done = clone.run("bash", "-c", f"{command} --dashboard")
        assert done.returncode == 0, done.stderr
        assert re.search(f"in {clone.cache}.*hash.*jinja2.*pyyaml", done.stderr, re.DOTALL)
        assert clone.before("create", {"path": "infra/a"})["permissionDecision"] == "deny"
        added = client.call("add_task", task)
        assert added["created"]
        assert "caller" not in added
        assert "add_task" in json.dumps(client.ask(request(1, "tools/list")))
    (environment,) = [path for path in clone.cache.iterdir() if path.is_dir()]
    assert clone.run(environment / "bin/python", "-c", "import jinja2").returncode == 0


@pytest.mark.external
def test_a_persons_check_installs_once_and_an_upgrade_keeps_working_offline(clone):
    offline = clone.env
    clone.go_online()
    first = clone.tierkeep("check")
    assert (first.returncode, first.stderr[:10]) == (0, "Installing")
    clone.env = offline
    files = package_files.engine_files()
    files["tierkeep/_pack/hooks/requirements.txt"] += b"# A later release pins other versions.\n"
    clone.write(".github/tierkeep/engine.zip", engine_zip.build(files))
    later = clone.tierkeep("skill", "list")
    assert (later.returncode, later.stderr) == (0, "")


@pytest.mark.external
def test_a_download_that_does_not_match_its_hash_is_not_installed(clone, tmp_path):
    (tmp_path / "index").mkdir()
    with zipfile.ZipFile(tmp_path / "index/pathspec-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("pathspec.py", "")
        about = "pathspec-1.0.dist-info"
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: pathspec\nVersion: 1.0\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{about}/RECORD", "")
    files = package_files.engine_files()
    pinned = f"pathspec==1.0 --hash=sha256:{'0' * 64}\n"
    files["tierkeep/_pack/hooks/requirements.txt"] = pinned.encode()
    clone.write(".github/tierkeep/engine.zip", engine_zip.build(files))
    index = {"PIP_FIND_LINKS": str(tmp_path / "index")}
    done = clone.run("bash", "-c", example("install.md", "Libraries"), env=index)
    assert done.returncode == 1
    assert "DO NOT MATCH THE HASHES" in done.stderr
    assert not list(clone.cache.rglob("pathspec*"))
