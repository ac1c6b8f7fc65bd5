"""What a save withstands, through the shell door and with real processes."""

import json
import random
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.project import CHECKOUT

pytestmark = pytest.mark.slow

resource = pytest.importorskip("resource")

HERE = Path(__file__).parent
TIERS = {"core.md": 5120, "working.md": 5120, "long-term.md": 10240}


@pytest.fixture
def project(in_each_layout):
    return in_each_layout


def fact(name, size=400):
    return f"[{name}] {'x' * size} [end]"


def save_of(name):
    """It writes two tiers, the archive once they are full, and the run's record."""
    sections = {"Current State": "state", "History & Learnings": "history"}
    add = [{"section": s, "text": fact(f"{name} {word}")} for s, word in sections.items()]
    return {"summary": "Saved", "add": add}


def lines(*saves):
    return "".join(json.dumps(save) + "\n" for save in saves)


def kept(project):
    """How often each whole fact stands in a tier or the archive."""
    folder = project.store / "default"
    paths = [folder / "working.md", folder / "long-term.md", *folder.glob("archive/*")]
    text = "".join(path.read_text() for path in paths)
    return Counter(re.findall(r"\[([\w ]+)\] x+ \[end\]", text))


def fill(project):
    done = project.tierkeep("tool", "memory_save", stdin=lines(*map(save_of, range(24))))
    assert done.returncode == 0, done.stdout + done.stderr


def memory_files(project):
    paths = [*(project / "data").rglob("*"), *project.store.rglob("*")]
    return {path: path.read_bytes() for path in paths if path.is_file()}


def assert_whole(project, before):
    for path, data in memory_files(project).items():
        if data == before.get(path):
            continue
        assert path.suffix in (".md", ".log") and data.endswith(b"\n"), path
        assert data.count(b"] x") == data.count(b"x [end]") or "archive" not in path.parts
        if path.name in TIERS:
            assert data.startswith(b"# default") and data.endswith(b"prettier-ignore-end -->\n")
            assert len(data) <= TIERS[path.name]
        elif path.name != "last-session.md":
            assert data.startswith(before.get(path, b"")), path


def test_8_processes_making_200_saves_each_lose_none(project):
    names = [[f"{writer} {number}" for number in range(200)] for writer in range(8)]

    def write(own):
        sections = ("Current State", "History & Learnings")
        saves = [
            {"add": [{"section": sections[number % 2], "text": fact(name)}]}
            for number, name in enumerate(own)
        ]
        return project.tierkeep("tool", "memory_save", stdin=lines(*saves))

    before = memory_files(project)
    with ThreadPoolExecutor(8) as pool:
        for done in pool.map(write, names):
            assert done.returncode == 0 and done.stdout.count('"saved": true') == 200, done.stderr
    assert kept(project) == Counter(name for own in names for name in own)
    assert_whole(project, before)


def test_200_kills_inside_a_write_leave_every_file_whole_and_the_next_call_working(project):
    def save_twice(name, point):
        door = (sys.executable, "-S", HERE / "killed_door.py", point, "tool", "memory_save")
        saves = lines(save_of(f"{name} answered"), save_of(f"{name} killed"))
        return project.run(*door, stdin=saves, env={"PYTHONPATH": str(CHECKOUT / "src")})

    fill(project)
    points = int(save_twice("count", 0).stderr.split()[-1])
    chance, killed, torn = random.Random(4), [], 0
    known, before = set(kept(project)), memory_files(project)
    for name in range(250):
        done = save_twice(name, chance.randint(1, points))
        assert json.loads(done.stdout.splitlines()[0])["saved"], done.stdout
        assert_whole(project, before)
        facts, before = set(kept(project)), memory_files(project)
        assert facts >= known | {f"{name} answered state", f"{name} answered history"}
        known = facts
        torn += (f"{name} killed state" in facts) != (f"{name} killed history" in facts)
        if done.returncode == -signal.SIGKILL:  # a write with fewer points may outlive its turn
            killed.append(name)
        if len(killed) == 200:
            break
    assert len(killed) == 200

    assert "Warning" not in project.tool("memory_load")["text"]
    facts = kept(project)
    assert set(facts.values()) == {1}
    outcomes = {(facts[f"{name} killed state"], facts[f"{name} killed history"]) for name in killed}
    assert outcomes == {(0, 0), (1, 1)}
    assert torn, "no kill fell between the renames of one write"


def test_a_full_disk_gives_a_clear_error_and_changes_nothing(project, tmp_path):
    (mount := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"'
    inside = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, mount)
    if not shutil.which("unshare") or project.run(*inside, "true").returncode:
        pytest.skip("mounting a tmpfs is not permitted here")
    fill(project)
    driver = (sys.executable, HERE / "small_disk.py", project.root, mount, lines(save_of("new")))
    done = project.run(*inside, *driver, env={"PYTHONPATH": str(CHECKOUT / "tests")})
    assert done.returncode == 0, done.stderr
    *refused, last = map(json.loads, done.stdout.splitlines())
    assert refused and last["result"]["saved"] and last["changed"]
    for one in refused:
        assert "No space left on device" in one["result"]["error"]
        assert "23 state" in one["loaded"]["text"] and not one["changed"], one["result"]


@pytest.mark.parametrize("most", [0, 100, 5200, 11_000])
def test_a_limit_on_file_size_gives_a_clear_error_and_changes_nothing(project, most):
    fill(project)
    before = project.files()
    done = subprocess.run(
        [sys.executable, "-B", "-m", "tierkeep", "tool", "memory_save", lines(save_of("new"))],
        cwd=project.root,
        env=project.env,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)),
    )
    assert done.returncode == 1 and not done.stderr
    assert "File too large" in json.loads(done.stdout)["error"]
    assert "23 state" in project.tool("memory_load")["text"]
    assert project.files() == before
    assert project.tool("memory_save", save_of("new"))["saved"]
