"""What each release stored opens in this one. `scripts/keep_release.py` makes the archives."""

import hashlib
import json
import re
import sqlite3
import sys
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from support.project import Project
from tierkeep import __version__

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
RELEASES = sorted(path.name.removesuffix(".tar.xz") for path in HERE.glob("*.tar.xz"))
# Requests and plans expire by design, so each command runs at a set time.
AT_A_TIME = """
import sys, time
began, moment = time.monotonic(), float(sys.argv.pop(1))
time.time = lambda: moment + time.monotonic() - began
if sys.argv[1] == "python":  # a program that uses the library
    exec(sys.argv[2])
else:
    from tierkeep.cli.main import main
    sys.exit(main())
"""


class Release(Project):
    def __init__(self, version, folder, zone, name="repo"):
        with tarfile.open(HERE / f"{version}.tar.xz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
        super().__init__(folder / name)
        self.expected = json.loads((HERE / f"{version}.json").read_bytes())
        self.now, self.env["TZ"] = self.expected["made_at"], zone

    def command(self, words, stdin=None):
        self.now += 60
        stdin = json.dumps(stdin) if stdin else ""
        return self.run(sys.executable, "-c", AT_A_TIME, self.now, *words, stdin=stdin)

    def says(self, words, stdin=None):
        done = self.command(words, stdin)
        assert done.returncode == 0, (words, done.stdout, done.stderr)
        return done.stdout

    def holds(self, facts):
        for fact in facts:
            said = self.says(fact["run"], fact["stdin"])
            assert [text for text in fact["prints"] if text not in said] == [], (fact, said)

    def has_taken(self, step):
        said = self.says(step["then"])
        return step["has"] in said if "has" in step else step["lacks"] not in said


def test_this_version_has_its_archive():
    assert __version__ in RELEASES


@pytest.mark.parametrize("version", RELEASES)
def test_a_release_opens_is_upgraded_and_has_its_open_work_finished(version, tmp_path):
    release = Release(version, tmp_path, "WEST+12")
    facts, steps = release.expected["facts"], release.expected["steps"]
    release.holds(facts)

    release.env["TZ"] = "EAST-14"
    report = json.loads(release.says(["init", "--json"]))
    assert report["kept"] == report["failed"] == {}
    release.says(["check"])
    release.holds(facts)

    for step in steps:
        assert not release.has_taken(step), step
        release.says(step["run"])
        assert release.has_taken(step), step
    release.holds(fact for fact in facts if fact["run"][0] not in ("approve", "pipeline"))
    release.says(["check"])


@pytest.mark.parametrize("version", [version for version in RELEASES if version != "0.1.0"])
def test_a_releases_local_memory_and_notes_open_before_and_after_an_upgrade(version, tmp_path):
    release = Release(version, tmp_path, "UTC", "local")
    release.holds(release.expected["local_facts"])
    release.says(["init"])
    release.holds(release.expected["local_facts"])


def test_an_upgrade_of_0_1_0_offers_local_memory_and_the_migration_keeps_all_of_it(tmp_path):
    release = Release("0.1.0", tmp_path, "UTC")
    assert "init --local-memory" in release.says(["init"])
    assert "data/agents/default/working.md" in release.git("ls-files")
    release.says(["init", "--local-memory"])
    assert "data/agents/default/working.md" not in release.git("ls-files")
    release.holds(release.expected["facts"])


@pytest.mark.parametrize("has_default_policy", [False, True])
def test_an_upgrade_of_0_1_0_does_not_start_to_keep_sessions(tmp_path, has_default_policy):
    release = Release("0.1.0", tmp_path, "UTC")
    if has_default_policy:
        with zipfile.ZipFile(release / ".github/tierkeep/engine.zip") as engine:
            release.set_policy(engine.read("tierkeep/_pack/safety/policy.yml"))
    for _ in range(2):
        release.says(["init"])
    assert ("sessions: false" in release.read(".github/tierkeep/policy.yml")) == has_default_policy
    release.says(["hook", "userPromptSubmitted"], {"sessionId": "s", "prompt": "The zeppelin"})
    assert not (release / ".git/tierkeep/past-sessions").exists()


@pytest.mark.parametrize("version", RELEASES)
def test_an_upgrade_ten_years_on_and_an_uninstall_change_no_memory(version, tmp_path):
    release = Release(version, tmp_path, "UTC")
    release.now += 10 * 366 * 86400
    release.says(["init"])
    release.says(["uninstall"])
    for name, digest in release.expected["memory"].items():
        if not name.endswith((".gitignore", ".gitattributes")):
            assert hashlib.sha256((release / name).read_bytes()).hexdigest() == digest, name


def tool(name, agent="default", /, **arguments):
    return ["tool", name, "--agent", agent, json.dumps(arguments)]


def adding(section):
    return tool("memory_save", add=[{"section": section, "text": "A new fact"}])


# A stored file, and a command that would change it.
WRITERS = {
    "data/agents/default/working.md": adding("Current State"),
    "data/agents/default/events.log": tool("memory_log", verb="deploy", text="1.5"),
    "data/agents/MEMORY.md": adding("Project Facts"),
    "data/agents/tasks.json": tool("add_task", title="Another"),
    "data/agents/launch/progress.md": tool("team_progress", "launch", milestone="Another"),
    "data/agents/launch/team-manifest.md": tool("team_update", "launch", goal="Another"),
    "data/agents/_scopes/v2/baton/*": ["pipeline", "pause", "v2"],
    ".github/tierkeep/pipelines/ship.yml": ["pipeline", "start", "ship", "v3", "--brief", "Again"],
    ".github/tierkeep/policy.yml": ["init", "--solo"],
    ".github/tierkeep/installed.json": ["init"],
    "cron.json": ["cron", "init"],
    ".git/tierkeep/journal/log.jsonl": ["undo"],
    ".git/tierkeep/requests/*": ["approve"],
    ".git/tierkeep/reviews/*": tool("review_record", kind="plan", paths=["src"], text="Again"),
    ".git/tierkeep/cron/state.json": ["cron", "tick"],
    ".git/tierkeep/cron/jobs/*/history.json": ["cron", "history", "sweep"],
    ".git/tierkeep/checkin/digest.json": ["checkin"],
    ".git/tierkeep/mesh.json": ["mesh"],
}


def as_newer(text):
    text = text.replace('{"jobs"', '{"tierkeep_version": 99, "jobs"')
    return re.sub(r'(format[= ]|"v": |"version": |^version: )\d+', r"\g<1>99", text, flags=re.M)


@pytest.mark.parametrize("stored", WRITERS)
def test_what_is_in_a_newer_format_is_refused_and_left_as_it_is(stored, tmp_path):
    release = Release(__version__, tmp_path, "UTC")
    for waiting in release.root.glob(".git/tierkeep/waiting/*"):
        waiting.unlink()
    newer = {path: as_newer(path.read_text()) for path in release.root.glob(stored)}
    for path, text in newer.items():
        assert text != path.read_text()
        path.write_text(text)
    done = release.command(WRITERS[stored])
    assert done.returncode == 1 and "newer" in done.stdout + done.stderr, done.stdout + done.stderr
    assert newer and {path: path.read_text() for path in newer} == newer


def test_a_newer_mesh_is_refused(tmp_path):
    release = Release(__version__, tmp_path, "UTC")
    with closing(sqlite3.connect(next(tmp_path.rglob("mesh.sqlite3")))) as mesh, mesh:
        mesh.execute("UPDATE tierkeep_mesh SET version = 99")
    assert "newer" in release.command(["mesh"]).stderr
