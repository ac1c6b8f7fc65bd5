"""Holds a person's messages during the policy's quiet hours, and releases them afterwards."""

from __future__ import annotations

import time

from tierkeep.workspace import files, formats
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

FOLDER = "held-messages"
_POLL_SECONDS = 5
_RETRY_SECONDS = 3600


def are_now(policy: Policy, now: float) -> bool:
    hours = policy.approvals.get("quiet_hours")
    if not hours:
        return False
    from datetime import datetime
    from zoneinfo import ZoneInfo

    try:
        zone = ZoneInfo(hours["timezone"]) if "timezone" in hours else None
    except LookupError:
        zone = None  # Windows has no time zones of its own, so its local time must do.
    at, start, end = f"{datetime.fromtimestamp(now, zone):%H:%M}", hours["from"], hours["to"]
    return bool(start <= at < end if start <= end else at >= start or at < end)


def hold(repo: Repo, values: dict[str, str], now: float) -> None:
    path = repo.state_path(FOLDER, f"{int(now * 1000):014}-{new_id()}.json")
    formats.HELD_MESSAGE.write(path, {"values": values})


def _held(repo: Repo) -> list[str]:
    return [name for name in files.list_dir(repo.state_path(FOLDER)) if name.endswith(".json")]


def wait_and_release(repo: Repo, send: Callable[[Policy, dict[str, str]], bool]) -> None:
    """Send each held message once the quiet hours are over. Only one process waits.

    Their senders count them as delivered, so one that fails is kept for the next such process.
    """
    from tierkeep.policy import current

    try:
        with Lock(repo.state_path(f"{FOLDER}.lock"), wait=0):
            while names := _held(repo):
                if are_now(policy := current.load(repo), time.time()):
                    time.sleep(_POLL_SECONDS)
                    continue
                path = repo.state_path(FOLDER, names[0])
                stored = formats.HELD_MESSAGE.read(path)
                if time.time() < stored.get("failed", 0) + _RETRY_SECONDS:
                    return
                if stored.get("values") and not send(policy, stored["values"]):
                    formats.HELD_MESSAGE.write(path, {**stored, "failed": time.time()})
                    return
                files.remove(path)
    except Refusal:
        return  # Another process is waiting already, or a message is in a newer format.
