"""Checks for a working rule that negates a core rule. It compares English words, not meaning."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tierkeep.audit.model import AuditTarget, Finding, check, finding_at
from tierkeep.memory import tiers
from tierkeep.memory.document import Entry
from tierkeep.workspace.text.sanitizer import one_line

# Each working clause is compared with each core clause.
_MAX_CLAUSES = 500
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
# A clause with one of these words narrows or enforces a rule, and does not contradict it.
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


def _clauses(target: AuditTarget, tier: tiers.Tier) -> list[_Clause]:
    found = []
    for entry in target.tiers[tier.name].document.entries:
        if entry.kind == "fence" or {"rules", "heuristics"}.isdisjoint(entry.section.key.split()):
            continue
        for text in _CLAUSE_END.split(_REMINDER.sub("always", entry.text[:1000].lower())):
            head, _, tail = text.partition(" without ")
            forbids = len(_NEGATION.findall(head)) % 2 == 1
            insists = bool(re.search(r"\b(?:always|must)\b", head))
            words = _words(head)
            if (len(words) > 1 or (words and tail)) and not _NARROWING.search(head):
                found.append(_Clause(entry, words, frozenset(_words(tail)), forbids, insists))
    return found[:_MAX_CLAUSES]


def _covers(whole: _Clause, part: _Clause) -> bool:
    if "befor" in part.words or "after" in part.words:  # Word order matters then.
        rest = iter(whole.words)
        return all(word in rest for word in part.words)
    return set(part.words) <= set(whole.words)


def _negates(working: _Clause, core: _Clause) -> bool:
    if working.forbids == core.forbids:
        return False
    ban, permission = (working, core) if working.forbids else (core, working)
    if ban.without and not ban.without & permission.without:
        return False  # "Never merge without a review" agrees with "merge on Mondays".
    return _covers(permission, ban) or (
        core.insists and not core.forbids and _covers(working, core)
    )


@check("contradiction", "medium", "Remove the working rule, or change the core rule.")
def contradiction(target: AuditTarget) -> Iterator[Finding]:
    if not {tiers.CORE.name, tiers.WORKING.name} <= target.tiers.keys():
        return
    core = _clauses(target, tiers.CORE)
    pairs = {
        clause.entry: rule.entry
        for clause in _clauses(target, tiers.WORKING)
        for rule in core
        if _negates(clause, rule)
    }
    for entry, rule in pairs.items():
        prefix = f'says "{one_line(entry.text, 60)}", which seems to negate the core rule'
        path = target.tiers[tiers.WORKING.name].path
        yield finding_at(path, f'{prefix} "{one_line(rule.text, 60)}".', entry.start + 1, entry.id)
