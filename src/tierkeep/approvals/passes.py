"""Handing a grant that the hook has spent on to the tool of ours that it was for."""

from __future__ import annotations

import os

from tierkeep.approvals import seals
from tierkeep.approvals.model import Request
from tierkeep.workspace import clock, files, formats, jsontext
from tierkeep.workspace.digests import new_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

# A person may take a while over the host's own prompt, between the hook and the tool.
_LASTS = 15 * clock.MINUTE


def _name(repo: Repo, agent: str, what: object) -> str:
    return seals.of(repo, {"pass": Request("approval", agent, what).asked})


def leave(repo: Repo, agent: str, what: object, now: float) -> None:
    name = _name(repo, agent, what)
    fields = {"name": name, "until": int(now + _LASTS), "serial": new_id()}
    stored = formats.APPROVAL_PASS.with_version(fields)
    data = jsontext.dumps({**stored, "seal": seals.of(repo, stored)}).encode()
    files.expire(repo.local("passes"), now - _LASTS)
    files.write(repo.local("passes", name), data, durable=False)


def take(repo: Repo, agent: str, what: object, now: float) -> bool:
    name = _name(repo, agent, what)
    stored = jsontext.read_object(repo.local("passes", name))
    if stored.get("name") != name or not seals.holds(repo, stored) or stored["until"] <= now:
        return False
    try:
        os.unlink(repo.local("passes", name))  # of calls that race for it, one succeeds
    except FileNotFoundError:
        return False
    seals.spend(repo, stored["seal"])
    return True
