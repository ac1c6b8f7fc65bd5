"""What a hook must know before it opens the search index, in two small files.

One has an agent's lessons about commands, which every command is checked against. The other has
the keys of all files that entries are about, which the shell checks before it starts Python.
"""

from __future__ import annotations

import marshal

from tierkeep.workspace import files, formats
from tierkeep.workspace.digests import id_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.memory.search.items import Item
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

FILE_KEYS = "recall/files"
_MARSHAL = 4  # Every Python 3 reads this format.


class Triggers:
    """One agent's. `counts` has the number of entries that can be recalled from each tier."""

    def __init__(self, repo: Repo, policy: Policy, agent: str) -> None:
        self._repo = repo
        self._path = repo.state_path("recall", f"triggers-{id_of(agent)}")
        self._layout = [policy.memory_root, policy.local_memory, agent in policy.tracked_agents]
        try:
            stored = marshal.loads(files.read(self._path) or b"")
        except (EOFError, ValueError, TypeError, OSError):
            stored = None
        self._stored: dict[str, Any] = formats.RECALL_TRIGGERS.upgrade_or_none(stored) or {}

    @property
    def counts(self) -> dict[str, int]:
        return dict(self._stored.get("counts", {}))

    @property
    def exist(self) -> bool:
        return bool(self._stored)

    def are_current(self) -> bool:
        """Whether the files that they were made from are unchanged."""
        return self._stored.get("layout") == self._layout and all(
            files.signature(f"{self._repo.root}/{name}") == signature
            for name, signature in self._stored["sources"].items()
        )

    def lessons_for(self, command: str) -> list[Item]:
        """The lessons that may be about a command, because it has their words."""
        command = command.lower()
        return [
            marshal.loads(packed)
            for words, packed in self._stored.get("lessons", ())
            if all(map(command.__contains__, words))
        ]

    def store(
        self,
        sources: dict[str, list[int]],
        lessons: list[tuple[list[str], Item]],
        counts: dict[str, int],
    ) -> None:
        """`sources` has signatures by path from the root. A lesson comes with its plain words."""
        packed = [(words, marshal.dumps(item, _MARSHAL)) for words, item in lessons]
        content = {"layout": self._layout, "sources": sources, "lessons": packed, "counts": counts}
        self._stored = formats.RECALL_TRIGGERS.with_version(content)
        files.write(self._path, marshal.dumps(self._stored, _MARSHAL), durable=False)


def store_file_keys(repo: Repo, keys: list[str]) -> None:
    """They stand in one line, each between slashes, so that one shell pattern finds any of them."""
    line = f"/{'/'.join(keys)}/\n" if keys else ""
    if not line.isascii():  # A Mac may spell a file's accents in the other form.
        from unicodedata import normalize

        line = line[:-2] + normalize("NFD", line)
    files.write(repo.state_path(FILE_KEYS), line.encode(errors="replace"), durable=False)


def files_with_keys(repo: Repo, paths: list[str]) -> list[str]:
    """Those of the files that some entry may be about."""
    if not paths:
        return []
    from tierkeep.memory import file_mentions

    line = (files.read(repo.state_path(FILE_KEYS)) or b"").decode(errors="replace")
    return [p for p in paths if any(f"/{key}/" in line for key in file_mentions.keys_of_file(p))]
