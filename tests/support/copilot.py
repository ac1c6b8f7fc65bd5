"""Run sessions of the real Copilot CLI, offline, against a scripted model."""

import json
import os
import select
import signal
import struct
import subprocess
import time
from contextlib import contextmanager

import pytest

from support.project import CHECKOUT
from support.requirements import require_program
from tierkeep.hosts import scripted_model as scripted
from tierkeep.hosts.copilot import offline

# The CLI unpacks itself into a cache, which takes seconds, so all tests share one.
CACHE = CHECKOUT / ".tools" / "cache"
SHARED_CACHES = {"XDG_CACHE_HOME": str(CACHE), "NODE_COMPILE_CACHE": str(CACHE / "node")}


def copilot(project, steps, *flags, cwd="", allow_all=True, env=None, prompt="Go"):
    """Run one session to its end. Returns the model, which has recorded every request."""
    home = project.root.parent / "copilot home"
    home.mkdir(exist_ok=True)
    settings = {**SHARED_CACHES, "GITHUB_COPILOT_PROMPT_MODE_EXTENSIONS": "true"}
    if allow_all:
        settings["COPILOT_ALLOW_ALL"] = "true"
    else:
        (home / "config.json").write_text(json.dumps({"trustedFolders": [str(project.root)]}))
    model = scripted.ScriptedModel(list(steps))
    argv = [require_program("copilot"), "-p", prompt, *flags]
    env = {**project.env, **settings, **(env or {})}
    done = offline.run(argv, str(project / cwd), str(home), model, env)
    assert done.returncode == 0 and model.requests, done.stderr.decode()
    assert not model.steps, model.results
    model.output = done.stdout.decode()
    return model


@contextmanager
def scripted_model(project, steps=(), otherwise="Done."):
    """A model for the sessions that Tierkeep starts itself, and the variables that lead to it.

    Where sessions run side by side, give no steps, and answer each request from `otherwise`.
    """
    require_program("copilot")
    home = project.root.parent / "copilot home"
    home.mkdir(exist_ok=True)
    model = scripted.ScriptedModel(list(steps), otherwise)
    with offline.serving(model, str(home)) as settings:
        yield model, {**settings, **SHARED_CACHES}


class Screen:
    """The terminal of an interactive session."""

    def __init__(self, terminal, home):
        self.terminal, self.home, self.shown = terminal, home, b""

    def has_seen(self, text):
        """Look on the screen and in the transcript, since a redraw can split words."""
        transcripts = [path.read_bytes() for path in self.home.glob("session-state/*/events.jsonl")]
        return any(text.encode() in seen for seen in (self.shown, *transcripts))

    def wait_until(self, condition, pressing=b""):
        give_up = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < give_up, self.shown[-3000:]
            self.press(pressing)
            time.sleep(0.3)
            while select.select([self.terminal], [], [], 0)[0]:
                self.shown += os.read(self.terminal, 65536)

    def wait_for(self, text):
        self.wait_until(lambda: self.has_seen(text))

    def prompt_again(self):
        """Send another prompt, and wait for the end of its turn."""
        self.press("§".encode())  # Any prompt will do, and one character is never split.
        self.wait_for("§")
        self.press(b"\r")
        self.wait_for('"hookType":"agentStop"')

    def press(self, keys):
        os.write(self.terminal, keys)


@contextmanager
def interactive_session(project, steps):
    """Run a session on a pseudo-terminal, in which Copilot asks before it runs a command."""
    with scripted_model(project, steps) as (_, settings):
        trust = json.dumps({"trustedFolders": [str(project.root)]})
        home = project.root.parent / "copilot home"
        (home / "config.json").write_text(trust)
        with in_a_terminal(
            [require_program("copilot"), "-i", "Go"], project, settings, home
        ) as screen:
            yield screen


@contextmanager
def in_a_terminal(argv, project, settings, home):
    termios, fcntl = pytest.importorskip("termios"), pytest.importorskip("fcntl")
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 120, 0, 0))
    process = subprocess.Popen(
        argv,
        cwd=project.root,
        env={**project.env, **settings, "TERM": "xterm-256color"},
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        start_new_session=True,
    )
    os.close(theirs)
    try:
        yield Screen(ours, home)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        os.close(ours)


def bash(command, **more):
    return "bash", {"command": command, "description": "Run it", **more}


def create(path, text="new\n"):
    return "create", {"path": str(path), "file_text": text}


def task(agent, prompt="Do your part"):
    return "task", {"agent_type": agent, "name": "part", "description": "Part", "prompt": prompt}


def use(tool, arguments):
    """A step that calls a Tierkeep tool, through the extension if it is loaded, else by MCP."""
    return lambda request: (tool if tool in request.tools else f"tierkeep-{tool}", arguments)


def save(arguments):
    return use("memory_save", arguments)
