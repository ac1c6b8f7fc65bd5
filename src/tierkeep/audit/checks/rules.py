"""The check for a working rule that negates a core rule. It compares English words, not meaning."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tierkeep.audit.model import AuditTarget, Finding, check, finding_at
from tierkeep.memory import tiers
from tierkeep.memory.document import Entry
from tierkeep.workspace.text.sanitizer import one_line

# Each working clause is compared with each core clause.
_MOST_CLAUSES = 500
_CLAUSE_END = re.compile(r"[.;,:!?](?:\s|\Z)|\n|\s[-–—]\s|\bbut\b|(?=\b(?:instead of|rather than))")
_NEGATION = re.compile(
    r"\b(?:never|not|no(?: longer| need)?|cannot|\w+n['’]t|avoid|skip(?:ping)?|stop|forbidden"
    r"|prohibited|banned|instead of|rather than)\b"
)
_REMINDER = re.compile(r"\b(?:never|do not|don['’]t) (?:forget|fail) to\b")
_FILLER = re.compile(
    r"a|an|the|to|on|in|at|of|for|with|into|and|is|are|be|it|its|we|you|i|do|does|always|must|may"
    r"|should|can|ever|any|all|every|each|now|ok|okay|fine|allowed|please|directly|straight|s"
)
# A clause with one of these narrows a rule or watches over it.
_NARROWING = re.compile(r"\b(?:only|unless|except|ask|warn|alert|report|reject|block|refuse)\b")


@dataclass(frozen=True)
class _Clause:
    entry: Entry
    words: tuple[str, ...]
    without: frozenset[str]
    forbids: bool
    insists: bool


def _stem(word: str) -> str:
    stem = re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)\Z", "", word)
    return re.sub(r"(\D)\1\Z", r"\1", stem)


def _words(text: str) -> tuple[str, ...]:
    words = re.findall(r"\w+", _NEGATION.sub(" ", text))
    return tuple(_stem(word) for word in words if not _FILLER.fullmatch(word))


def _clauses(subject: AuditTarget, tier: tiers.Tier) -> list[_Clause]:
    found = []
    for entry in subject.tiers[tier.name].document.entries:
        if entry.kind == "fence" or {"rules", "heuristics"}.isdisjoint(entry.section.key.split()):
            continue
        for text in _CLAUSE_END.split(_REMINDER.sub("always", entry.text[:1000].lower())):
            head, _, tail = text.partition(" without ")
            forbids = len(_NEGATION.findall(head)) % 2 == 1
            insists = bool(re.search(r"\b(?:always|must)\b", head))
            if len(words := _words(head)) + bool(tail) > 1 and not _NARROWING.search(head):
                found.append(_Clause(entry, words, frozenset(_words(tail)), forbids, insists))
    return found[:_MOST_CLAUSES]


def _covers(whole: _Clause, part: _Clause) -> bool:
    if "befor" in part.words or "after" in part.words:  # then the order is the meaning
        rest = iter(whole.words)
        return all(word in rest for word in part.words)
    return set(part.words) <= set(whole.words)


def _negates(working: _Clause, core: _Clause) -> bool:
    if working.forbids == core.forbids:
        return False
    ban, leave = (working, core) if working.forbids else (core, working)
    if ban.without and not ban.without & leave.without:
        return False  # "never merge without a review" agrees with "merge on Mondays"
    return _covers(leave, ban) or (core.insists and not core.forbids and _covers(working, core))


@check("contradiction", "medium", "Remove the working rule, or change the core rule.")
def contradiction(subject: AuditTarget) -> Iterator[Finding]:
    if not {tiers.CORE.name, tiers.WORKING.name} <= subject.tiers.keys():
        return
    core = _clauses(subject, tiers.CORE)
    pairs = {
        clause.entry: rule.entry
        for clause in _clauses(subject, tiers.WORKING)
        for rule in core
        if _negates(clause, rule)
    }
    for entry, rule in pairs.items():
        said = f'says "{one_line(entry.text, 60)}", which seems to negate the core rule'
        path = subject.tiers[tiers.WORKING.name].path
        yield finding_at(path, f'{said} "{one_line(rule.text, 60)}".', entry.start + 1, entry.id)
