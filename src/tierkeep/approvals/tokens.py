"""Single-use tokens that pass an approval from the hook, which used it up, to Tierkeep's tool."""

from __future__ import annotations

import os

from tierkeep.approvals import signatures
from tierkeep.approvals.model import ApprovalRequest
from tierkeep.workspace import clock, files, formats, jsontext
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.repo import Repo

# A person may be slow to answer the host's own prompt, which comes between hook and tool.
_LIFETIME = 15 * clock.MINUTE


def _name(repo: Repo, agent: str, what: object) -> str:
    return signatures.sign(repo, {"pass": ApprovalRequest("approval", agent, what).asked})


def issue(repo: Repo, agent: str, what: object, now: float) -> None:
    name = _name(repo, agent, what)
    fields = {"name": name, "until": int(now + _LIFETIME), "serial": new_id()}
    stored = formats.APPROVAL_PASS.with_version(fields)
    data = jsontext.dumps({**stored, "seal": signatures.sign(repo, stored)}).encode()
    files.expire(repo.state_path("passes"), now - _LIFETIME)
    files.write(repo.state_path("passes", name), data, durable=False)


def redeem(repo: Repo, agent: str, what: object, now: float) -> bool:
    name = _name(repo, agent, what)
    stored = jsontext.read_object(repo.state_path("passes", name))
    is_genuine = stored.get("name") == name and signatures.is_valid(repo, stored)
    if not is_genuine or stored["until"] <= now:
        return False
    try:
        os.unlink(repo.state_path("passes", name))  # Of racing calls, only one succeeds.
    except FileNotFoundError:
        return False
    signatures.mark_used(repo, stored["seal"])
    return True
