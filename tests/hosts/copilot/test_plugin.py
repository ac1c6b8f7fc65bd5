"""The project's root as a plugin, in the real Copilot CLI."""

import json
import re
import shlex
import shutil
import time
from collections import Counter

import pytest

from support.copilot import CACHE, bash, copilot, create, save
from support.project import CHECKOUT, MEMORY, Project
from support.requirements import require_program

pytestmark = pytest.mark.slow

FLAGS = pytest.mark.parametrize("flags", [(), ("--experimental",)])
SKILLS = [path.name for path in (CHECKOUT / "skills").iterdir()]


def plugin_in(folder):
    """The root as a clone has it, but for the tests and what git ignores."""
    plugin = folder / 'it\'s a "plugin"'
    left_out = shutil.ignore_patterns(".*", "__pycache__", "tests", "build", "dist")
    shutil.copytree(CHECKOUT, plugin, ignore=left_out)
    return plugin


def every_file(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def skills_listed(request):
    listed = Counter(re.findall(r"<name>(?:[\w-]+:)?([\w-]+)</name>", request.text))
    return {listed[name] for name in SKILLS}


def advised(text):
    return re.search(r"start Copilot again: (.*)", text)[1]


@pytest.mark.copilot
@FLAGS
def test_beside_a_pack_nothing_fires_or_is_listed_twice(project, flags):
    plugin = plugin_in(project.root)
    project.add_agent("finance")
    job = {"id": "rare", "schedule": "0 0 29 2 *", "agent": "finance"}
    project.write("cron.json", json.dumps({"timer": True, "jobs": [job]}))
    schedulers, timers = project / ".git/tierkeep/cron/schedulers", []

    def count_timers(request):
        give_up = time.monotonic() + 120
        while flags and not any(schedulers.glob("*")) and time.monotonic() < give_up:
            time.sleep(0.1)
        timers.extend(schedulers.glob("*"))
        return "Done."

    steps = [create(project / MEMORY / "core.md"), save({"summary": "Only once"}), count_timers]
    model = copilot(project, steps, "--plugin-dir", str(plugin), *flags, cwd="src")

    first, last = model.requests[0], model.requests[-1]
    assert first.text.count("<tierkeep-memory") == 1 and "not set up here" not in first.text
    assert skills_listed(first) == {1} and len(timers) == len(flags)
    names = [(tool.get("function") or tool["custom"])["name"] for tool in last.body["tools"]]
    assert len([name for name in names if name.endswith("memory_save")]) == 1
    kinds = Counter(re.findall(r'"kind": "(\w+)"', project.read(".git/tierkeep/journal/log.jsonl")))
    assert kinds["denial"] == 1 and project.read(f"{MEMORY}/working.md").count("Only once") == 1


@pytest.mark.copilot
@FLAGS
@pytest.mark.parametrize("in_git", [True, False])
def test_with_no_pack_it_writes_nothing_and_names_the_command(tmp_path, flags, in_git):
    plugin, root = plugin_in(tmp_path), tmp_path / "my repo"
    place = Project.create(root) if in_git else Project(root)
    place.write("src/a.py", "")
    before = every_file(root), every_file(plugin)

    model = copilot(place, [bash("ls")], "--plugin-dir", str(plugin), *flags, cwd="src" * in_git)

    assert (every_file(root), every_file(plugin)) == before
    start = [] if in_git else ["git", "init", str(root), "&&"]
    command = [*start, "python3", str(plugin / "scripts/install.py"), str(root)]
    assert shlex.split(advised(model.requests[0].text)) == command
    assert not [name for name in model.requests[-1].tools if "memory_save" in name]


@pytest.mark.copilot
def test_it_offers_no_tools_of_a_repository_that_it_lies_in(project, tmp_path):
    flags = ("--plugin-dir", str(plugin_in(project.root)), "--experimental")
    model = copilot(Project.create(tmp_path / "plain"), [bash("ls")], *flags)
    assert not [name for name in model.requests[-1].tools if "memory_save" in name]


@pytest.mark.copilot
def test_an_installed_plugin_does_the_same(project, tmp_path):
    env = {"COPILOT_HOME": str(tmp_path / "copilot home"), "COPILOT_OFFLINE": "true"}
    start = (require_program("copilot"), "plugin", "install")
    done = project.run(*start, plugin_in(tmp_path), env={**env, "XDG_CACHE_HOME": str(CACHE)})
    assert done.returncode == 0, done.stderr
    first = copilot(project, [], "--experimental").requests[0]
    assert first.text.count("<tierkeep-memory") == 1 and skills_listed(first) == {1}
    plain = Project.create(tmp_path / "plain")
    script = shlex.split(advised(copilot(plain, []).requests[0].text))[1]
    assert (
        script.startswith(env["COPILOT_HOME"]) and plain.run("python", script, "-h").returncode == 0
    )


@pytest.mark.pwsh
def test_the_powershell_entry_says_the_same(project, tmp_path):
    hooks = json.loads((CHECKOUT / "hooks.json").read_bytes())
    options = {"hooks": hooks, "shell": "powershell", "env": {"PLUGIN_ROOT": "/it's"}}
    assert project.fire("sessionStart", **options) == {}
    plain = Project.create(tmp_path / "plain")
    said = plain.fire("sessionStart", **options)["additionalContext"]
    assert advised(said) == f"python '/it''s/scripts/install.py' '{plain.root}'"
