"""A repository with several agents, for tests of the reviews and approvals that commits need."""

import json
import time

from tierkeep.memory import caller
from tierkeep.tools import dispatch
from tierkeep.workspace.repo import Repo


class GatedRepo:
    """Commits a policy and agents to `project`, and calls tools as any of those agents."""

    def __init__(self, project, monkeypatch, policy, *agents):
        self.project, self._stamps = project, {}
        for name, value in project.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("COPILOT_AGENT_SESSION_ID", raising=False)
        for name in agents:
            text = f"---\nname: {name}\ndescription: Does its part.\n---\nWork.\n"
            project.write(f".github/agents/{name}.agent.md", text)
        project.set_policy(policy)
        self.check = project.tierkeep("check", "--fix")
        assert "Compiled" in self.check.stdout, self.check.stdout + self.check.stderr
        project.commit("Govern")

    def of(self, agent):
        """The fields that Copilot adds to the hook payloads of an agent's calls."""
        names = {"sessionId": f"of-{agent}", "agentId": f"of-{agent}", "agentType": agent}
        return {} if agent == "default" else names

    def stamp(self, agent):
        """The caller's identity, as the installed hook adds it to an agent's tool calls."""
        if agent not in self._stamps:
            answer = self.project.before("tierkeep-memory_load", {}, self.of(agent))
            self._stamps[agent] = answer["modifiedArgs"]["_caller"]
        return self._stamps[agent]

    def call(self, tool, arguments, agent="default"):
        who, repo = caller.from_stamp(self.stamp(agent)), Repo(str(self.project.root))
        return dispatch.call(repo, tool, arguments, who, time.time())

    def commit(self, *paths, agent="default", **more):
        return self.call("dev_commit", {"message": "Work", "paths": list(paths), **more}, agent)

    def review(self, *paths, agent="editor", verdict="approve", kind="review"):
        arguments = {"kind": kind, "paths": list(paths), "verdict": verdict, "text": "Read it all."}
        return self.call("review_record", arguments, agent)

    def denial(self, command, agent="default"):
        """Assert that a shell command is denied, and return the reason."""
        answer = self.project.before("bash", {"command": command}, self.of(agent))
        assert answer["permissionDecision"] == "deny"
        return answer["permissionDecisionReason"]


def suggested_reviews(text):
    """The arguments of each review_record call that a refusal suggests."""
    pieces = text.split("review_record {")[1:]
    return [json.JSONDecoder().raw_decode("{" + piece)[0] for piece in pieces]
