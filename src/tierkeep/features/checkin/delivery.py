"""Delivers a digest to a person, and remembers what has been delivered."""

from __future__ import annotations

import json
import sys
import threading
import time
from dataclasses import asdict, dataclass, replace

from tierkeep.approvals import notifications
from tierkeep.features.checkin import digest
from tierkeep.features.checkin.digest import DigestItem
from tierkeep.features.checkin.replies import Reply
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock, files, formats, journal
from tierkeep.workspace.repo import Repo

_MAX_PENDING = 1000


@dataclass(frozen=True)
class Delivery:
    """`how` is sent, failed, printed (by the caller, as no notify command is set) or nothing."""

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
            self.pending = digest.merge_duplicates([DigestItem(**item) for item in stored["owed"]])
        except (ValueError, KeyError, TypeError, AttributeError):  # At worst, news is repeated.
            self.delivered, self.pending = [], []

    def add(self, reply: Reply, now: float) -> None:
        """Save a reply's news as pending at once, in case the run stops before its digest."""
        news = [item for item in digest.items_of(reply) if item.kind != "problem"]
        with self._lock:
            if fresh := [item for item in news if not digest.is_repeat(item, self.delivered)]:
                self._received += fresh
                self.save(self.delivered, self.pending + self._received, now)

    def save(self, delivered: list[DigestItem], pending: list[DigestItem], now: float) -> None:
        since = clock.stamp(now)[:16].replace("T", " ")
        dated = [
            asdict(replace(item, since=item.since or since)) for item in pending[:_MAX_PENDING]
        ]
        formats.LAST_DIGEST.write(self._path, {"said": [*map(asdict, delivered)], "owed": dated})


def _notify(repo: Repo, policy: Policy, subject: str, text: str, now: float) -> str:
    """Run the notify command, and wait for its outcome in the journal. Returns its error, or ''."""
    earlier = {line.get("id") for line in journal.lines(repo)}
    notifications.send(repo, policy, subject, text, now, kind="digest")
    deadline = time.monotonic() + 2 * notifications.TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        for line in journal.lines(repo):
            if line.get("id") not in earlier and line.get("subject") == subject:
                return "" if line["kind"] == "notified" else str(line.get("cause") or "It failed.")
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
    reported = digest.merge_duplicates(
        [item for reply in replies for item in digest.items_of(reply)]
    )
    fresh = [item for item in reported if not digest.is_repeat(item, log.delivered)]
    repeats, items = len(reported) - len(fresh), digest.merge_duplicates([*log.pending, *fresh])
    # What an agent has stopped reporting is news again when it comes back.
    answered = {reply.agent for reply in replies if not reply.problem}
    delivered = [item for item in log.delivered if not answered.issuperset(item.agents)]
    delivered = digest.merge_duplicates(
        delivered + [item for item in reported if item not in fresh]
    )
    log.save(delivered, items, now)  # A crash after this loses nothing.
    if not items and not opening:
        return Delivery("nothing", repeats=repeats)
    has_command = bool(policy.approvals.get("notify"))
    max_length = notifications.MAX_TEXT_LENGTH if has_command else sys.maxsize
    text, rest = digest.render(f"{subject}\n{opening}".strip(), items, max_length)
    if any(item.kind == "urgent" for item in items):
        subject += " (urgent)"
    if has_command and (cause := _notify(repo, policy, subject, text, now)):
        return Delivery("failed", text, cause, repeats, len(items))
    sent = [item for item in items[: len(items) - len(rest)] if item.kind != "problem"]
    log.save(delivered + sent, rest, now)
    return Delivery("sent" if has_command else "printed", text, "", repeats, len(rest))
