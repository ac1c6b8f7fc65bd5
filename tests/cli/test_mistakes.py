"""Every command, with the mistakes that people make."""

import argparse
import json
import os
import subprocess
import sys

import pytest

from tierkeep.cli import parser, status
from tierkeep.cli.main import main

pytestmark = pytest.mark.slow

# These serve until they are stopped.
LASTING = {("mcp",), ("dashboard",), ("cron", "serve")}
VALUES = {"FILE": "README.md", "NAME": "default"}
# One process for all, since starting Python is most of a command's time.
DRIVER = """
import json, os, sys
from tierkeep.cli.main import main
exec(sys.argv[1])
for words in json.loads(sys.argv[2]):
    print(words, file=sys.stderr)
    try:
        status = main(words)
    except SystemExit as error:
        status = error.code
    assert status in (0, 1, 2), status
"""
STATE = "find .git/tierkeep data .github/tierkeep/*.json cron.json -type f"
SITUATIONS = {
    "outside a repository": ("rm -rf .git .github", ""),
    "before init": ("rm -rf .git/tierkeep .github data", ""),
    "in a deleted folder": ("mkdir gone", "os.chdir('gone'); os.rmdir('../gone')"),
    "without git": ("", "os.environ['PATH'] = ''"),
    "with no input": ("", "os.close(0); sys.stdin = None"),
    "with a broken policy": ("echo 'a: [' > .github/tierkeep/policy.yml", ""),
    "with read-only files": ("find . -type f -exec chmod a-w {} +", ""),
    "with empty state": (f"{STATE} | while read f; do : > $f; done", ""),
    "with cut state": (f"{STATE} | while read f; do head -c 25 $f > t; mv t $f; done", ""),
}


def commands(command=None, path=()):
    """Each command's words, with the arguments that take a value."""
    actions = (command or parser.build())._actions
    inner = [action for action in actions if isinstance(action, argparse._SubParsersAction)]
    for name, below in inner[0].choices.items() if inner else ():
        yield from commands(below, (*path, name))
    if not inner and path not in LASTING:
        yield path, [action for action in actions if action.nargs != 0]


def line(path, actions, wrong=None, value=None):
    words = [*path, *["--only", "README.md"] * (path == ("redteam",))]
    for action in actions:
        if action is wrong:
            words += [*action.option_strings[:1], value]
        elif not action.option_strings and action.nargs not in ("?", "*"):
            words.append("dev_status" if path == ("tool",) else VALUES.get(action.metavar, "x"))
    return words


def drive(project, prelude, lines):
    lines.sort(key=lambda words: words[0] in ("init", "uninstall"))  # they change the situation
    env = {"COPILOT_BIN": "false"}
    done = project.run(sys.executable, "-c", DRIVER, prelude, json.dumps(lines), env=env)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr[-3000:]
    return done.stdout + done.stderr


@pytest.mark.parametrize("situation", SITUATIONS)
def test_no_command_crashes(project, situation):
    project.remember("A fact")
    project.write("cron.json", '{"jobs": [{"id": "x", "schedule": "0 9 * * *", "command": ":"}]}')
    script, prelude = SITUATIONS[situation]
    assert project.run("bash", "-ec", script).returncode == 0
    said = drive(project, prelude, [line(*command) for command in commands()])
    assert ("The current folder has been deleted" in said) == ("deleted" in situation)


def test_no_argument_crashes_a_command(project):
    project.write("binary", bytes(range(256)))
    files = ["missing", "binary", "src"]
    wrong = {"N": ["-1", "9" * 30], "DAY": ["2026-13-45"], "FILE": files, "FOLDER": files[:2]}
    lines = [
        line(path, actions, action, value)
        for path, actions in commands()
        for action in actions
        for value in wrong.get(action.metavar, ["defalt", "../\udcff"])
    ]
    assert "binary cannot be imported" in drive(project, "", lines)


@pytest.mark.parametrize(
    ("words", "exit_status", "meant"),
    [
        ("stauts", 2, "status"),
        ("cron lsit", 2, "list"),
        ("audit --jsno", 2, "--json"),
        ("cron export --pirnt", 2, "--print"),
        ("recall a --tier longterm", 2, "long-term"),
        ("status --agent Defalt", 1, "default"),
        ("recall a --agent defalt", 0, "default"),
        ("skill lint governd-git", 1, "governed-git"),
        ("tool memory_lod", 1, "memory_load"),
    ],
)
def test_a_mistyped_name_gets_the_nearest(project, words, exit_status, meant):
    done = project.tierkeep(*words.split())
    assert done.returncode == exit_status
    assert f"Did you mean `{meant}`?" in done.stdout + done.stderr


@pytest.mark.parametrize(
    "words", ["status", "doctor", "audit --json", "--help", "tool memory_load"]
)
def test_a_reader_that_has_gone_is_not_complained_of(project, words):
    reading, writing = os.pipe()
    os.close(reading)
    argv = [sys.executable, "-m", "tierkeep", *words.split()]
    done = subprocess.run(
        argv, cwd=project.root, env=project.env, stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_fault_is_one_line_unless_its_traceback_is_asked_for(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)  # Outside a repository there is no log to name.
    monkeypatch.setattr(status, "run", lambda options: int("two\nlines"))
    with pytest.raises(ValueError):
        main(["status"])
    monkeypatch.delenv("TIERKEEP_TRACEBACK")
    assert main(["status"]) == 1
    (said,) = capsys.readouterr().err.splitlines()
    assert "ValueError" in said and "TIERKEEP_TRACEBACK=1" in said
