"""The real `gh` against a stand-in for GitHub on loopback, and a whole day's work."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.requirements import require_program

pytestmark = pytest.mark.external

URL = "http://github.localhost/team/app"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.end_headers()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"data": self.server.answer(request["query"], request.get("variables"))})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


class GitHub(ThreadingHTTPServer):
    opened = merged = None

    def answer(self, query, variables):
        if "createPullRequest" in query:
            self.opened = variables["input"]
            return {"createPullRequest": {"pullRequest": {"id": "P", "url": f"{URL}/pull/7"}}}
        if "mergePullRequest" in query:
            self.merged = variables["input"]
            return {"mergePullRequest": {"clientMutationId": ""}}
        request = {
            "id": "P",
            "number": 7,
            "state": "MERGED" if self.merged else "OPEN",
            "mergeStateStatus": "CLEAN",
            "headRefName": self.opened and self.opened["headRefName"],
            "baseRefName": self.opened and self.opened["baseRefName"],
        }
        if "pullRequests(" in query:
            return {"repository": {"pullRequests": {"nodes": [request] * bool(self.opened)}}}
        if "pullRequest(" in query:
            return {"repository": {"pullRequest": request}}
        if "__type" in query:
            return {}
        repository = {"id": "R", "name": "app", "owner": {"login": "team"}}
        return {"repository": {**repository, "defaultBranchRef": {"name": "main"}}}


@pytest.fixture
def github(agent, remote, monkeypatch):
    """Every request of gh goes to this server, as its proxy. Git still pushes to the disk."""
    require_program("gh")
    with GitHub(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, server.url)
        monkeypatch.setenv("GH_HOST", "github.localhost")
        monkeypatch.setenv("GH_TOKEN", "made-up")
        monkeypatch.setenv("GH_TELEMETRY", "false")
        yield server
        server.shutdown()


def host(agent, remote):
    """From here on, gh takes the remote for one on the server."""
    agent.git("remote", "set-url", "origin", f"{URL}.git")
    agent.git("remote", "set-url", "--push", "origin", remote.root)


def test_a_pull_request_is_pushed_and_opened_with_its_text_as_data(agent, remote, github):
    host(agent, remote)
    agent.dev("branch", "start", name="topic")
    commit = agent.work("a")
    title, body = "--web $(touch x)", "--help\n\n`touch y` é"
    result = agent.dev("publish", "pull-request", title=title, body=body, base="next", draft=True)
    assert result["url"] == f"{URL}/pull/7" and remote.git("rev-parse", "topic") == commit
    wanted = {"title": title, "body": body, "baseRefName": "next", "draft": True}
    assert github.opened.items() >= {**wanted, "headRefName": "topic"}.items()
    assert "already exists" in agent.refused("publish", "pull-request", title="Again", base="next")


def test_a_branch_in_a_fork_is_named_with_its_owner(agent, remote, github):
    host(agent, remote)
    agent.git("remote", "set-url", "origin", "http://github.localhost/me/app.git")
    agent.git("remote", "add", "upstream", f"{URL}.git")
    agent.dev("branch", "start", name="topic")
    agent.dev("publish", "pull-request", title="Work")
    assert github.opened["headRefName"] == "me:topic"


def test_no_pull_request_is_opened_from_main_or_merged_against_the_policy(agent, github):
    agent.work("a")
    assert "protected branch" in agent.refused("publish", "pull-request", title="Work")
    assert "to people" in agent.refused("publish", "merge-pull-request", number=7)
    assert github.opened is github.merged is None


def test_a_remote_that_wants_a_password_gets_no_prompt(agent, github, monkeypatch):
    agent.hook("askpass", "touch asked")
    agent.git("config", "core.askPass", agent / ".git/hooks/askpass")
    agent.git("remote", "set-url", "origin", f"{github.url}/app.git")
    assert "prompts disabled" in agent.refused("sync", "pull")


def test_a_whole_days_work_needs_no_raw_git(agent, mate, remote, github):
    mate.git_policy(merge_pull_requests=True, checks=["test -f README.md"])
    mate.git("push", "-q")
    agent.dev("sync", "pull")
    agent.dev("branch", "start", name="feature")
    agent.remember("The feature needs a flag")
    agent.work("src/app.py", "print('feature')\n", "Add the feature")
    agent.write("scratch.txt", "x")
    agent.dev("files", "restore", paths=["scratch.txt"])

    agent.write("src/flag.py", "half\n")
    agent.remember("The flag is half done")
    agent.dev("stash", "save")
    agent.dev("branch", "start", name="hotfix", from_="origin/main")
    agent.dev("sync", "revert", ref=agent.work("README.md", "Wrong.\n", include_memory=False))
    agent.work("README.md", "Right.\n", include_memory=False)
    agent.dev("publish", "push")
    agent.dev("publish", "tag", name="v1.0.1")
    agent.dev("branch", "switch", name="feature")
    agent.dev("branch", "delete", name="hotfix")
    agent.dev("stash", "pop")
    agent.work("src/flag.py", "whole\n", "Add the flag")
    agent.dev("publish", "push")

    mate.remember("Releases are on Tuesdays")
    mate.share("src/app.py", "print('theirs')\n")
    assert agent.dev("sync", "rebase", ref="origin/main")["conflicts"] == ["src/app.py"]
    agent.dev("files", "resolve", paths=["src/app.py"], keep="both")
    agent.dev("sync", "continue")
    agent.dev("publish", "push", force=True)
    host(agent, remote)
    agent.dev("publish", "pull-request", title="Add the feature")
    assert agent.dev("publish", "merge-pull-request", method="squash") == {"state": "merged"}

    assert github.merged["mergeMethod"] == "SQUASH"
    assert remote.git("log", "--format=%s", "main..feature") == "Add the flag\nAdd the feature"
    assert remote.git("show", "v1.0.1:README.md") == "Right."
    for text in ("needs a flag", "half done", "Tuesdays"):
        assert agent.working().count(text) == 1
    assert agent.dev("status").items() >= {"clean": True, "ahead": 0, "behind": 0}.items()
