"""Getting a digest to a person, and remembering what they have been told."""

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

_MOST_OWED = 1000


@dataclass(frozen=True)
class Delivery:
    """`how` is sent, failed, printed (by the caller, as no notify command is set) or nothing."""

    how: str
    text: str = ""
    cause: str = ""
    repeats: int = 0
    waiting: int = 0


class DeliveryLog:
    """What was `said` and is still being reported, and what a person is `owed`."""

    def __init__(self, repo: Repo, folder: str) -> None:
        self._path = repo.state_path(folder, "digest.json")
        self._lock = threading.Lock()
        self._held: list[DigestItem] = []
        try:
            stored = json.loads(files.read(self._path) or b"")
            name = "The record of the last digest"
            stored = formats.LAST_DIGEST.migrate(stored, stored["version"], name)
            self.said = [DigestItem(**item) for item in stored["said"]]
            self.owed = digest.merged([DigestItem(**item) for item in stored["owed"]])
        except (ValueError, KeyError, TypeError):  # at worst, something is said twice
            self.said, self.owed = [], []

    def hold(self, reply: Reply, now: float) -> None:
        """Owe a reply's news at once, in case the run is stopped before its digest."""
        news = [item for item in digest.items_of(reply) if item.kind != "problem"]
        with self._lock:
            if fresh := [item for item in news if not digest.is_repeat(item, self.said)]:
                self._held += fresh
                self.save(self.said, self.owed + self._held, now)

    def save(self, said: list[DigestItem], owed: list[DigestItem], now: float) -> None:
        since = clock.stamp(now)[:16].replace("T", " ")
        dated = [asdict(replace(item, since=item.since or since)) for item in owed[:_MOST_OWED]]
        stored = {
            "version": formats.LAST_DIGEST.version,
            "said": [*map(asdict, said)],
            "owed": dated,
        }
        files.write(self._path, json.dumps(stored).encode())


def _notify(repo: Repo, policy: Policy, subject: str, text: str, now: float) -> str:
    """Why the notify command failed, if it did. Its own process writes that in the journal."""
    earlier = {line.get("id") for line in journal.lines(repo)}
    notifications.send(repo, policy, subject, text, now, kind="digest")
    until = time.monotonic() + 2 * notifications.TIMEOUT_SECONDS
    while time.monotonic() < until:
        for line in journal.lines(repo):
            if line.get("id") not in earlier and line.get("subject") == subject:
                return "" if line["kind"] == "notified" else str(line.get("cause") or "It failed.")
        time.sleep(0.1)
    return "It did not say how it went."


def deliver(
    repo: Repo,
    policy: Policy,
    ledger: DeliveryLog,
    replies: list[Reply],
    now: float,
    *,
    subject: str,
    opening: str = "",
) -> Delivery:
    """The caller holds the ledger's lock. An `opening` is sent even where nobody has news."""
    reported = digest.merged([item for reply in replies for item in digest.items_of(reply)])
    fresh = [item for item in reported if not digest.is_repeat(item, ledger.said)]
    repeats, items = len(reported) - len(fresh), digest.merged([*ledger.owed, *fresh])
    # What an agent has stopped reporting is news again when it comes back.
    heard = {reply.agent for reply in replies if not reply.problem}
    said = [item for item in ledger.said if not heard.issuperset(item.agents)]
    said = digest.merged(said + [item for item in reported if item not in fresh])
    ledger.save(said, items, now)  # so that a crash from here on loses nothing
    if not items and not opening:
        return Delivery("nothing", repeats=repeats)
    notifies = bool(policy.approvals.get("notify"))
    most = notifications.MAX_TEXT_LENGTH if notifies else sys.maxsize
    text, rest = digest.render(f"{subject}\n{opening}".strip(), items, most)
    subject += " (urgent)" * any(item.kind == "urgent" for item in items)
    if notifies and (cause := _notify(repo, policy, subject, text, now)):
        return Delivery("failed", text, cause, repeats, len(items))
    told = [item for item in items[: len(items) - len(rest)] if item.kind != "problem"]
    ledger.save(said + told, rest, now)
    return Delivery("sent" if notifies else "printed", text, "", repeats, len(rest))
