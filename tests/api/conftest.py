import time

import pytest

from tierkeep import ToolMemory


@pytest.fixture
def memory(project):
    return ToolMemory("pager", root=project.root)


@pytest.fixture
def later(monkeypatch):
    """`later(seconds)` moves the clock on."""

    def move(seconds):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + seconds)

    return move
