"""Finding where core or a skill already says something."""

from __future__ import annotations

import os
import re

from tierkeep.memory import similarity, tiers
from tierkeep.workspace import files, text_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.memory.plan import SavePlan
    from tierkeep.workspace.repo import Repo

_SKILL_FOLDERS = (".github/skills", ".agents/skills", ".claude/skills")
_MAX_BYTES = 200_000


def _skills(repo: Repo) -> Iterator[tuple[str, str]]:
    for folder in _SKILL_FOLDERS:
        for name in files.list_dir(repo.path(folder)):
            path = f"{folder}/{name}/SKILL.md"
            if repo.relative(repo.path(path)) and os.path.isfile(repo.path(path)):
                try:
                    with open(repo.path(path), "rb") as file:
                        yield (
                            path,
                            text_files.repair_stray_bytes(
                                text_files.decode(file.read(_MAX_BYTES))[0]
                            ),
                        )
                except (OSError, ValueError):
                    continue


def _passages(text: str) -> Iterator[str]:
    """Its paragraphs and list items, and the sentences of each."""
    for block in re.split(r"\n[ \t]*(?:\r?\n|(?:[-*+]|#+|\d+[.)]) )", text):
        yield block
        yield from re.split(r"(?<=[.!?;。])\s+", block)


def find_passage(plan: SavePlan, text: str) -> tuple[str, str] | None:
    """A file's path, and the passage."""
    claim = similarity.terms(text)
    core = plan.drafts.get(tiers.CORE.name)
    sources = [(core.stored.path, entry.text) for entry in core.document.entries] if core else []
    for path, source in [*sources, *_skills(plan.memory.repo)]:
        for passage in _passages(source):
            if similarity.covers(similarity.terms(passage), claim):
                return path, passage.strip()
    return None
