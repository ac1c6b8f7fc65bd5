"""Learned maps of strings, stored as one entry of long-term memory for each key."""

from __future__ import annotations

import json
import os
import re

from tierkeep.api import state
from tierkeep.api.memory import Memory
from tierkeep.memory import file_names, records, store, tiers
from tierkeep.policy import current
from tierkeep.workspace import clock, journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo

MAX_CHARACTERS = 500
_SECTION = "History & Learnings"
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_STRING = r'"(?:[^"\\\n]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'


def check_name(what: str, name: object) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise Refusal(f"The name of a {what} is up to 40 lower-case letters, digits, - and _.")


def _quoted(text: str) -> str:
    """`<` is escaped because a save may rewrite it, and the text must come back unchanged."""
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise Refusal(f"A map's keys and values are strings of up to {MAX_CHARACTERS} characters.")
    return json.dumps(text, ensure_ascii=False).replace("<", "\\u003c")


class _UnrecordedMemory(Memory):
    """Its saves leave no run record, which would displace the agent's own last run."""

    def __init__(self, agent: str, *, root: str, run: str) -> None:
        super().__init__(agent, root=root, run=run)
        self._caller.leaves_record = False


class LearnedMap:
    def __init__(self, repo: Repo, agent: str, server: str, name: str) -> None:
        check_name("map", name)
        self._repo = repo
        self._memory = store.for_agent(repo, current.load(repo), agent)
        self._run = f"{server}-maps"  # one run, or these saves would crowd out the agent's own
        self._label = f"{server} map {name}: "
        self._pair = re.compile(rf"(?:[-*+] )?{re.escape(self._label)}({_STRING}) = ({_STRING})")

    def _parse(self, text: str) -> tuple[str, str] | None:
        if not (found := self._pair.match(text)):
            return None
        return json.loads(found[1], strict=False), json.loads(found[2], strict=False)

    def _in_tier(self) -> list[tuple[str, str, str]]:
        """Each entry's id, key and value."""
        journal.recover(self._repo)
        entries = self._memory.read(tiers.LONG_TERM).document.entries
        return [(entry.id, *pair) for entry in entries if (pair := self._parse(entry.text))]

    def _in_archive(self) -> dict[str, str]:
        """Return the pairs that were evicted from the tier only because it was full."""
        folder, found = self._memory.path(file_names.ARCHIVE), []
        for name in self._memory.list_folder(folder):
            data = self._memory.read_file(f"{folder}/{name}") if name.endswith(".md") else None
            if data and self._label.encode() in data:
                found += records.parse(data)
        pairs: dict[str, str] = {}
        for record in sorted(found, key=lambda one: clock.parse(one.facts.get("at", "")) or 0):
            if pair := self._parse(record.body):
                pairs.pop(pair[0], None)
                if record.facts.get("kind") == "evicted":
                    pairs[pair[0]] = pair[1]
        return pairs

    def read(self) -> dict[str, str]:
        # Read the tier first, so that a pair which is evicted meanwhile is seen in the archive.
        current = {key: value for _, key, value in self._in_tier()}
        return {**self._in_archive(), **current}

    def write(self, key: str, value: str | None) -> None:
        memory = _UnrecordedMemory(self._memory.agent, root=self._repo.root, run=self._run)
        text = f"{self._label}{_quoted(key)} = {_quoted('' if value is None else value)}"
        addition = [{"section": _SECTION, "text": text, "share": False}]
        with Lock(os.path.join(state.state_folder(self._repo), "maps.lock")):
            current = {entry: old for entry, entry_key, old in self._in_tier() if entry_key == key}
            ids = list(current)
            if value is None:
                if not ids and key in self._in_archive():
                    # The archive never changes, so only a later removal can cancel its pair.
                    ids = memory.save(add=addition)["added"]
                if ids:
                    memory.save(remove=ids)
            elif not ids:
                memory.save(add=addition)
            elif list(current.values()) != [value]:
                memory.save(replace=[{"id": ids[0], "text": text}], remove=ids[1:])
