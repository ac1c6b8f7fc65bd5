"""Checks for text that should never reach a prompt, and for stale citations."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tierkeep.audit.model import AuditTarget, Finding, check, finding_at
from tierkeep.memory import citations
from tierkeep.memory.notes import queue
from tierkeep.workspace.text import credentials, hidden_characters, prompt_injection
from tierkeep.workspace.text.sanitizer import one_line

# Each match means another search of the file, so their number is capped.
_MAX_PER_FILE = 20
_Find = Callable[[str], tuple[str, int] | None]


def _lines_with(find: _Find, text: str) -> Iterator[tuple[str, int]]:
    lines = text.split("\n")
    for _ in range(_MAX_PER_FILE):
        if not (found := find(text)):
            return
        index = text.count("\n", 0, found[1])
        yield found[0], index + 1
        lines[index] = ""
        text = "\n".join(lines)


def _findings_for(target: AuditTarget, find: _Find, prefix: str = "") -> Iterator[Finding]:
    for path, text in target.texts.items():
        for what, line in _lines_with(find, text):
            yield finding_at(path, f"holds {prefix}{what}.", line)


@check("secret", "high", "Take it out, and revoke it if it was ever pushed.", in_ci="problem")
def secret(target: AuditTarget) -> Iterator[Finding]:
    return _findings_for(target, credentials.find)


@check("hidden-text", "high", "Take it out.", in_ci="problem")
def hidden_text(target: AuditTarget) -> Iterator[Finding]:
    return _findings_for(target, hidden_characters.find, "the hidden character ")


@check("instruction", "high", "Find out who wrote it, and take it out.", in_ci="problem")
def instruction(target: AuditTarget) -> Iterator[Finding]:
    return _findings_for(target, prompt_injection.find)


@check("doubtful-citation", "medium", "Confirm the entry, replace it or remove it.")
def stale_citation(target: AuditTarget) -> Iterator[Finding]:
    for path, document in target.documents():
        for entry in document.entries:
            if reason := citations.stale_reason(target.memory.repo, entry.fields):
                predicate = f"has a stale citation: {one_line(reason).rstrip('.')}."
                yield finding_at(path, predicate, entry.start + 1, entry.id)
    in_tiers = {entry.id for _, document in target.documents() for entry in document.entries}
    sources = citations.CitedFiles(target.memory.repo)
    for note in queue.with_changes(target.memory.repo, list(target.notes.values())):
        if note.id not in in_tiers and (reason := sources.stale_reason(note.fields)):
            predicate = f"has a stale citation: {one_line(reason).rstrip('.')}."
            yield finding_at(note.path, predicate, entry=note.id)
