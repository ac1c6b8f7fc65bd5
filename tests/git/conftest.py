"""An agent that calls the tools in process, a bare remote on disk, and a teammate's clone."""

import json
import os
import re
import time

import pytest

from support.project import MEMORY, Project
from tierkeep.memory.caller import Caller
from tierkeep.tools import dispatch
from tierkeep.workspace.repo import Repo


class Agent(Project):
    """`dev` is a call that must succeed, and `refused` one that must fail and change nothing."""

    def call(self, tool, arguments, agent="default"):
        return dispatch.call(Repo(str(self.root)), tool, arguments, Caller(agent), time.time())

    def attempt(self, tool, action=None, **arguments):
        arguments = {key.rstrip("_"): value for key, value in arguments.items()}
        return self.call(f"dev_{tool}", {"action": action, **arguments} if action else arguments)

    def dev(self, tool, action=None, **arguments):
        result = self.attempt(tool, action, **arguments)
        assert "error" not in result, result["error"]
        return result

    def refused(self, tool, action=None, **arguments):
        before = self.state(), self.git("stash", "list")
        result = self.attempt(tool, action, **arguments)
        assert "error" in result, result
        assert (self.state(), self.git("stash", "list")) == before
        return result["error"]

    def follow(self, text):
        """Make the first call that a refusal or a result offers."""
        found = re.search(r"(dev_\w+) (\{.*)", text)
        result = self.call(found[1], json.JSONDecoder().raw_decode(found[2])[0])
        assert "error" not in result, result["error"]
        return result

    def state(self):
        refs = self.git("for-each-ref", "refs/heads", "refs/tags")
        # The long status says whether a merge or a rebase is in progress.
        return self.git("status"), self.git("ls-files", "-sv"), refs, self.files()

    def work(self, name, content="x\n", message="Work", **more):
        self.write(name, content)
        return self.dev("commit", message=message, paths=[name], **more)["commit"]

    def save(self, agent="default", **arguments):
        result = self.call("memory_save", arguments, agent)
        assert "error" not in result, result["error"]
        return result

    def remember(self, text, section="Current State", agent="default"):
        return self.save(agent, add=[{"section": section, "text": text}])["added"][0]

    def log(self, text):
        assert "error" not in self.call("memory_log", {"verb": "note", "text": text})

    def working(self):
        text = self.read(f"{MEMORY}/working.md")
        assert "<<<<<<<" not in text and "=======" not in text
        return text

    def share(self, name=None, content="theirs\n"):
        """Commit all and push, as a person would."""
        if name:
            self.write(name, content)
        self.commit("Theirs")
        self.git("push", "-q", "origin", "HEAD")

    def prune(self):
        """Have git forget all that no ref holds."""
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("gc", "-q", "--prune=now")

    def has_object_with(self, text):
        return text in self.git("cat-file", "--batch-all-objects", "--batch")

    def sh(self, script):
        done = self.run("sh", "-ec", script, env={"GIT_EDITOR": "true"})
        assert done.returncode == 0, done.stdout + done.stderr

    def git_policy(self, **settings):
        self.compile_policy(json.dumps({"version": 1, "git": settings}))
        self.commit("Set the policy")

    def hook(self, name, script):
        self.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")
        (self / f".git/hooks/{name}").chmod(0o755)


@pytest.fixture
def agent(project, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("GIT_", "GH_", "GITHUB_", "XDG_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    return Agent(project.root)


@pytest.fixture
def remote(agent, tmp_path):
    # A clone links the objects, so the push has nothing to send.
    agent.git("clone", "-q", "--bare", ".", tmp_path / "remote.git")
    agent.git("remote", "add", "origin", tmp_path / "remote.git")
    agent.git("push", "-q", "-u", "origin", "main")
    return Project(tmp_path / "remote.git")


@pytest.fixture
def mate(agent, remote, tmp_path):
    return Agent(remote.clone("mate").root)
