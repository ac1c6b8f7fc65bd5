"""Checks for text that should be in no prompt, and for citations that no longer hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tierkeep.audit.model import AuditTarget, Finding, check, finding_at
from tierkeep.memory import citations
from tierkeep.workspace.text import credentials, hidden_characters, prompt_injection
from tierkeep.workspace.text.sanitizer import one_line

# Each find searches the rest of the file again.
MOST_PER_FILE = 20
_Find = Callable[[str], tuple[str, int] | None]


def _lines_with(find: _Find, text: str) -> Iterator[tuple[str, int]]:
    lines = text.split("\n")
    for _ in range(MOST_PER_FILE):
        if not (found := find(text)):
            return
        index = text.count("\n", 0, found[1])
        yield found[0], index + 1
        lines[index] = ""
        text = "\n".join(lines)


def _holding(subject: AuditTarget, find: _Find, wording: str = "") -> Iterator[Finding]:
    for path, text in subject.texts.items():
        for what, line in _lines_with(find, text):
            yield finding_at(path, f"holds {wording}{what}.", line)


@check("secret", "high", "Take it out, and revoke it if it was ever pushed.", in_ci="problem")
def secret(subject: AuditTarget) -> Iterator[Finding]:
    return _holding(subject, credentials.find)


@check("hidden-text", "high", "Take it out.", in_ci="problem")
def hidden_text(subject: AuditTarget) -> Iterator[Finding]:
    return _holding(subject, hidden_characters.find, "the hidden character ")


@check("instruction", "high", "Find out who wrote it, and take it out.", in_ci="problem")
def instruction(subject: AuditTarget) -> Iterator[Finding]:
    return _holding(subject, prompt_injection.find)


@check("doubtful-citation", "medium", "Confirm the entry, replace it or remove it.")
def stale_citation(subject: AuditTarget) -> Iterator[Finding]:
    for path, document in subject.documents():
        for entry in document.entries:
            if "cites" in entry.fields and (
                why := citations.stale_reason(subject.memory.repo, entry.fields)
            ):
                predicate = f"has a doubtful citation: {one_line(why).rstrip('.')}."
                yield finding_at(path, predicate, entry.start + 1, entry.id)
