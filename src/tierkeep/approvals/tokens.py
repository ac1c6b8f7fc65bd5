"""Handing a grant that the hook has spent on to the tool of ours that it was for."""

from __future__ import annotations

import os

from tierkeep.approvals import signatures
from tierkeep.approvals.model import ApprovalRequest
from tierkeep.workspace import clock, files, formats, jsontext
from tierkeep.workspace.digests import new_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

# A person may take a while over the host's own prompt, between the hook and the tool.
_LASTS = 15 * clock.MINUTE


def _name(repo: Repo, agent: str, what: object) -> str:
    return signatures.sign(repo, {"pass": ApprovalRequest("approval", agent, what).asked})


def issue(repo: Repo, agent: str, what: object, now: float) -> None:
    name = _name(repo, agent, what)
    fields = {"name": name, "until": int(now + _LASTS), "serial": new_id()}
    stored = formats.APPROVAL_PASS.with_version(fields)
    data = jsontext.dumps({**stored, "seal": signatures.sign(repo, stored)}).encode()
    files.expire(repo.state_path("passes"), now - _LASTS)
    files.write(repo.state_path("passes", name), data, durable=False)


def redeem(repo: Repo, agent: str, what: object, now: float) -> bool:
    name = _name(repo, agent, what)
    stored = jsontext.read_object(repo.state_path("passes", name))
    if (
        stored.get("name") != name
        or not signatures.is_valid(repo, stored)
        or stored["until"] <= now
    ):
        return False
    try:
        os.unlink(repo.state_path("passes", name))  # of calls that race for it, one succeeds
    except FileNotFoundError:
        return False
    signatures.spend(repo, stored["seal"])
    return True
