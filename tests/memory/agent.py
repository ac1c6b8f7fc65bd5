"""An agent that calls the memory tools in this process, on a clock that the test sets."""

import difflib
from pathlib import Path

from tierkeep.memory import store, tiers
from tierkeep.memory.caller import Caller
from tierkeep.policy import current
from tierkeep.tools.dispatch import call
from tierkeep.workspace.repo import Repo

SAMPLES = Path(__file__).parent / "samples"
START = 1778070600
STAMP = "2026-05-06T07:30:00-05:00"
DAY = 86400


class Agent:
    def __init__(self, project):
        self.project = project
        self.repo = Repo(str(project.root))
        self.folder = project.store / "default"
        self.now = START
        self.session = "session-1"
        self.run = "run1"

    @property
    def caller(self):
        return Caller("default", self.session, self.run)

    @property
    def memory(self):
        return store.for_agent(self.repo, current.load(self.repo), "default")

    def call(self, name, **arguments):
        return call(self.repo, name, arguments, self.caller, self.now)

    def save(self, **arguments):
        result = self.call("memory_save", **arguments)
        assert "error" not in result, result
        return result

    def add(self, text, section="Current State", **more):
        return self.save(add=[{"section": section, "text": text, **more}])["added"][0]

    def refused(self, name="memory_save", **arguments):
        """The reason for a refusal, which must have changed no file."""
        before = self.files()
        result = self.call(name, **arguments)
        assert "error" in result, result
        assert self.files() == before
        return result["error"]

    def load(self, tier="working"):
        return self.call("memory_load", tier=tier)["text"]

    def entries(self, tier="working"):
        return self.memory.read(tiers.TIERS[tier]).document.entries

    def texts(self, tier="working"):
        return [entry.text for entry in self.entries(tier)]

    def id_of(self, words, tier="working"):
        return next(entry.id for entry in self.entries(tier) if words in entry.text)

    def read(self, name="working.md"):
        return (self.folder / name).read_bytes().decode()

    def write(self, content, name="working.md"):
        self.project.write(self.folder / name, content)

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def without_runs(self):
        """Its files but for those that every save writes."""
        left_out = {"runs", "last-session.md"}
        held = self.files().items()
        return {p: data for p, data in held if p.relative_to(self.folder).parts[0] not in left_out}

    def archive(self):
        return "".join(p.read_bytes().decode() for p in sorted(self.folder.glob("archive/*.md")))


def difference(before, after):
    """The lines that went, and those that came."""
    lines = list(difflib.ndiff(before.splitlines(True), after.splitlines(True)))
    return tuple([line[2:] for line in lines if line[0] == sign] for sign in "-+")
