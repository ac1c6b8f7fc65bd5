"""Turns replies into one digest, with urgent items first and duplicates merged."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

from tierkeep.features.checkin.replies import Reply
from tierkeep.memory import similarity

_HEADINGS = {
    "urgent": "Urgent",
    "problem": "No usable reply",
    "update": "Updates",
    "task": "Tasks created",
}
_MAX_NAMES = 8
_FOOTER_ROOM = 100


@dataclass(frozen=True)
class DigestItem:
    kind: str
    text: str
    agents: list[str]
    alerted: bool = False  # An agent has already told a person of it.
    since: str = ""  # When it was reported, if it is left over from an earlier digest.

    @property
    def line(self) -> str:
        names = ", ".join(self.agents[:_MAX_NAMES])
        if len(self.agents) > _MAX_NAMES:
            names += f" and {len(self.agents) - _MAX_NAMES} more"
        alerted = " (alert already sent)" if self.alerted else ""
        since = f" (from {self.since})" if self.since else ""
        return f"- {names}: {self.text}{alerted}{since}"


def items_of(reply: Reply) -> list[DigestItem]:
    agents, alerted = [reply.agent], reply.urgent_sent
    if reply.status == "urgent":
        texts = reply.report or ["It has something urgent, and gave no report."]
        items = [DigestItem("urgent", text, agents, alerted) for text in texts]
        if reply.problem:
            items.append(DigestItem("problem", reply.problem, agents))
    elif reply.problem:
        quote = f" It said: {' '.join(reply.report)[:600]}" if reply.report else ""
        items = [DigestItem("problem", f"[{reply.status}] {reply.problem}{quote}", agents, alerted)]
    else:
        items = [DigestItem("update", text, agents) for text in reply.report]
    return items + [DigestItem("task", title, agents) for title in reply.tasks_created]


@lru_cache(maxsize=8192)
def _terms(text: str) -> tuple[set[str], list[str]]:
    """The words of a text, and its numbers in order, since "3 of 5" is not "5 of 3"."""
    figures = [word for word in similarity.normalize(text).split() if any(map(str.isdigit, word))]
    return similarity.terms(text), figures


def _covers(one: DigestItem, other: DigestItem) -> bool:
    """Whether `other` adds nothing to `one`. When in doubt, it keeps both."""
    if one.kind != other.kind and (one.kind, other.kind) != ("urgent", "update"):
        return False
    if one.text == other.text or one.kind == "problem":
        return one.text == other.text
    (whole, figures), (part, others) = _terms(one.text), _terms(other.text)
    alike = part <= whole and similarity.are_similar(whole, part) and similarity.covers(whole, part)
    return figures == others and (alike or (bool(part) and part == whole))


def merge_duplicates(items: list[DigestItem]) -> list[DigestItem]:
    """Sort the items by heading. Duplicates keep the fullest wording, and all their agents."""
    kept: list[DigestItem] = []
    for item in sorted(items, key=lambda item: list(_HEADINGS).index(item.kind)):
        for index, known in enumerate(kept):
            if _covers(known, item) or _covers(item, known):
                fuller = known if _covers(known, item) else item
                names = list(dict.fromkeys(known.agents + item.agents))
                since = known.since and item.since
                alerted = known.alerted or item.alerted
                kept[index] = replace(fuller, agents=names, alerted=alerted, since=since)
                break
        else:
            kept.append(item)
    return kept


def is_repeat(item: DigestItem, delivered: list[DigestItem]) -> bool:
    """A failed run is never a repeat, so it is reported each time."""
    return item.kind != "problem" and any(_covers(old, item) for old in delivered)


def render(opening: str, items: list[DigestItem], max_length: int) -> tuple[str, list[DigestItem]]:
    """The text, within `max_length` characters, and the items that did not fit."""
    text, kind = opening, ""
    for index, item in enumerate(items):
        heading = "" if item.kind == kind else f"\n\n{_HEADINGS[item.kind]}"
        more = f"{heading}\n{item.line}"
        if len(text) + len(more) > max_length - _FOOTER_ROOM:
            rest = items[index:]
            return f"{text}\n\n{len(rest)} more did not fit, and will be in the next digest.", rest
        text, kind = text + more, item.kind
    return text, []
