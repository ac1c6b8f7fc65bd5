"""Merges replies into one digest, delivers it to a person, and remembers what was delivered."""

from __future__ import annotations

import json
import sys
import threading
import time
from dataclasses import asdict, dataclass, replace
from functools import lru_cache

from tierkeep.approvals import notifications, quiet_hours
from tierkeep.features.checkin.replies import Reply
from tierkeep.memory import similarity
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock, files, formats, journal
from tierkeep.workspace.repo import Repo

_MAX_PENDING = 1000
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


@dataclass(frozen=True)
class Delivery:
    """`how` is sent, held (quiet hours), failed, printed (with no notify command) or nothing."""

    how: str
    text: str = ""
    cause: str = ""
    repeats: int = 0
    waiting: int = 0


class DeliveryLog:
    """The items that were `delivered` and are still being reported, and those still `pending`."""

    def __init__(self, repo: Repo, folder: str) -> None:
        self._path = repo.state_path(folder, "digest.json")
        self._lock = threading.Lock()
        self._received: list[DigestItem] = []
        try:
            stored = json.loads(files.read(self._path) or b"")
            stored = formats.LAST_DIGEST.upgrade(stored, "The record of the last digest")
            self.delivered = [DigestItem(**item) for item in stored["said"]]
            self.pending = merge_duplicates([DigestItem(**item) for item in stored["owed"]])
        except (ValueError, KeyError, TypeError, AttributeError):  # At worst, news is repeated.
            self.delivered, self.pending = [], []

    def add(self, reply: Reply, now: float) -> None:
        """Save a reply's news as pending at once, in case the run stops before its digest."""
        news = [item for item in items_of(reply) if item.kind != "problem"]
        with self._lock:
            if fresh := [item for item in news if not is_repeat(item, self.delivered)]:
                self._received += fresh
                self.save(self.delivered, self.pending + self._received, now)

    def save(self, delivered: list[DigestItem], pending: list[DigestItem], now: float) -> None:
        since = clock.stamp(now)[:16].replace("T", " ")
        dated = [
            asdict(replace(item, since=item.since or since)) for item in pending[:_MAX_PENDING]
        ]
        formats.LAST_DIGEST.write(self._path, {"said": [*map(asdict, delivered)], "owed": dated})


def _notify(
    repo: Repo, policy: Policy, subject: str, text: str, now: float, is_urgent: bool
) -> str:
    """Run the notify command, and wait for its outcome in the journal. Returns its error, or ''."""
    earlier = {line.get("id") for line in journal.lines(repo)}
    notifications.send(repo, policy, subject, text, now, is_urgent, kind="digest")
    deadline = time.monotonic() + 2 * notifications.TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        for line in journal.lines(repo):
            if line.get("id") not in earlier and line.get("subject") == subject:
                return (
                    str(line.get("cause") or "It failed.")
                    if line["kind"] == "notify-failed"
                    else ""
                )
        time.sleep(0.1)
    return "It did not say how it went."


def deliver(
    repo: Repo,
    policy: Policy,
    log: DeliveryLog,
    replies: list[Reply],
    now: float,
    *,
    subject: str,
    opening: str = "",
) -> Delivery:
    """The caller holds the log's lock. An `opening` is sent even where nobody has news."""
    reported = merge_duplicates([item for reply in replies for item in items_of(reply)])
    fresh = [item for item in reported if not is_repeat(item, log.delivered)]
    repeats, items = len(reported) - len(fresh), merge_duplicates([*log.pending, *fresh])
    # What an agent has stopped reporting is news again when it comes back.
    answered = {reply.agent for reply in replies if not reply.problem}
    delivered = [item for item in log.delivered if not answered.issuperset(item.agents)]
    delivered = merge_duplicates(delivered + [item for item in reported if item not in fresh])
    log.save(delivered, items, now)  # A crash after this loses nothing.
    if not items and not opening:
        return Delivery("nothing", repeats=repeats)
    has_command = bool(policy.approvals.get("notify"))
    max_length = notifications.MAX_TEXT_LENGTH if has_command else sys.maxsize
    text, rest = render(f"{subject}\n{opening}".strip(), items, max_length)
    if is_urgent := any(item.kind == "urgent" for item in items):
        subject += " (urgent)"
    if has_command and (cause := _notify(repo, policy, subject, text, now, is_urgent)):
        return Delivery("failed", text, cause, repeats, len(items))
    sent = [item for item in items[: len(items) - len(rest)] if item.kind != "problem"]
    log.save(delivered + sent, rest, now)
    how = "held" if quiet_hours.are_now(policy, now) and not is_urgent else "sent"
    return Delivery(how if has_command else "printed", text, "", repeats, len(rest))
