"""Replies to one text: urgent first, and each thing once."""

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
_MOST_NAMED = 8
_ROOM_FOR_THE_REST = 100


@dataclass(frozen=True)
class DigestItem:
    kind: str
    text: str
    agents: list[str]
    # Whether an agent has told a person of it already.
    alerted: bool = False
    # When it was reported, if it is left over from an earlier digest.
    since: str = ""

    @property
    def line(self) -> str:
        who = ", ".join(self.agents[:_MOST_NAMED])
        if len(self.agents) > _MOST_NAMED:
            who += f" and {len(self.agents) - _MOST_NAMED} more"
        notes = " (alert already sent)" * self.alerted + f" (from {self.since})" * bool(self.since)
        return f"- {who}: {self.text}{notes}"


def items_of(reply: Reply) -> list[DigestItem]:
    who, sent = [reply.agent], reply.urgent_sent
    tasks = [DigestItem("task", title, who) for title in reply.tasks_created]
    if reply.status == "urgent":
        texts = reply.report or ["It has something urgent, and gave no report."]
        trouble = [DigestItem("problem", reply.problem, who)] * bool(reply.problem)
        return [*(DigestItem("urgent", text, who, sent) for text in texts), *trouble, *tasks]
    if reply.problem:
        said = f" It said: {' '.join(reply.report)[:600]}" * bool(reply.report)
        return [DigestItem("problem", f"[{reply.status}] {reply.problem}{said}", who, sent), *tasks]
    return [*(DigestItem("update", text, who) for text in reply.report), *tasks]


@lru_cache(maxsize=8192)
def _terms(text: str) -> tuple[set[str], list[str]]:
    """Its words, and its figures in order, since 3 of 5 is not 5 of 3."""
    figures = [word for word in similarity.normalize(text).split() if any(map(str.isdigit, word))]
    return similarity.terms(text), figures


def _says(one: DigestItem, other: DigestItem) -> bool:
    """Whether `other` adds nothing to `one`. A repeat costs less than news that is lost."""
    if one.kind != other.kind and (one.kind, other.kind) != ("urgent", "update"):
        return False
    if one.text == other.text or one.kind == "problem":
        return one.text == other.text
    (whole, figures), (part, others) = _terms(one.text), _terms(other.text)
    alike = part <= whole and similarity.are_similar(whole, part) and similarity.covers(whole, part)
    return figures == others and (alike or (bool(part) and part == whole))


def merged(items: list[DigestItem]) -> list[DigestItem]:
    """In the digest's order, with the fullest wording of each and all who said it."""
    kept: list[DigestItem] = []
    for item in sorted(items, key=lambda item: list(_HEADINGS).index(item.kind)):
        for index, known in enumerate(kept):
            if fuller := known if _says(known, item) else _says(item, known) and item:
                who = list(dict.fromkeys(known.agents + item.agents))
                since = known.since and item.since
                alerted = known.alerted or item.alerted
                kept[index] = replace(fuller, agents=who, alerted=alerted, since=since)
                break
        else:
            kept.append(item)
    return kept


def is_repeat(item: DigestItem, said: list[DigestItem]) -> bool:
    """A run that went wrong is news each time."""
    return item.kind != "problem" and any(_says(old, item) for old in said)


def render(opening: str, items: list[DigestItem], most: int) -> tuple[str, list[DigestItem]]:
    """The text, within `most` characters, and the items that did not fit."""
    text, kind = opening, ""
    for index, item in enumerate(items):
        more = f"\n\n{_HEADINGS[item.kind]}" * (item.kind != kind) + f"\n{item.line}"
        if len(text) + len(more) > most - _ROOM_FOR_THE_REST:
            rest = items[index:]
            return f"{text}\n\n{len(rest)} more did not fit, and will be in the next digest.", rest
        text, kind = text + more, item.kind
    return text, []
