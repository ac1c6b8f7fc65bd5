import time

import pytest

from tierkeep.memory.caller import Caller
from tierkeep.tools.dispatch import call
from tierkeep.workspace.repo import Repo


class Tools:
    """A project's tools, called in this process."""

    def __init__(self, project):
        self.repo = Repo(str(project.root))

    def attempt(self, tool, caller=None, **arguments):
        return call(self.repo, tool, arguments, caller or Caller("default"), time.time())

    def __call__(self, tool, caller=None, **arguments):
        result = self.attempt(tool, caller, **arguments)
        assert "error" not in result, result
        return result

    def remember(self, *texts, section="History & Learnings", **more):
        added = [{"section": section, "text": text, **more} for text in texts]
        return self("memory_save", add=added)["added"]

    def open(self, scope="plan", brief="Choose a queue"):
        return self("scope_open", scope=scope, brief=brief)

    def say(self, text, role="architect", scope="plan", **more):
        return self("scope_record", scope=scope, role=role, text=text, **more)["id"]

    def results(self, query, **filters):
        return self("memory_recall", query=query, **filters)["results"]

    def texts(self, query, **filters):
        return [result["text"] for result in self.results(query, **filters)]

    def ids(self, query, **filters):
        return [result["id"] for result in self.results(query, **filters)]


@pytest.fixture
def tools(project):
    return Tools(project)
