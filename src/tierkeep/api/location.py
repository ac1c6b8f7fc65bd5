"""Where one server's memory is: its repository, its agent, and the log that all servers share."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

from tierkeep.api import error_isolation, pseudonyms, state
from tierkeep.api.memory import Memory, find_repo
from tierkeep.memory import events
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line


class ServerLocation(NamedTuple):
    """Nothing is looked up until it is used, so that a server also starts outside a repository."""

    server: str
    agent: str
    root: str

    def repo(self) -> Repo:
        return find_repo(self.root)

    def memory(self) -> Memory:
        return Memory(self.agent, root=self.root)

    def state(self, user: str) -> state.ServerState:
        return state.ServerState(self.repo(), self.server, user)

    def log(self, verb: str, masked: Callable[[bytes], str]) -> bool:
        """`masked` makes the text from the hash key. Without that key, nothing is logged."""

        def write() -> None:
            text = masked(pseudonyms.load_key(state.state_folder(self.repo())))
            self.memory().log(verb, one_line(text, events.max_text_length(verb, time.time())))

        return error_isolation.write_or_warn("write to the log", write)
