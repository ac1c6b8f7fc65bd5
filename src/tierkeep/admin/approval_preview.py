"""All that a grant would let happen, and a digest by which an answer is tied to it."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from tierkeep.admin import file_requests
from tierkeep.approvals import requests
from tierkeep.approvals.requests import ApprovalRequest
from tierkeep.memory.history import NOT_TEXT
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

MOST_BYTES = 200_000
# A call is cut to this many characters as it is filed, the last of them an ellipsis.
_CUT_AT = 4000


@dataclass
class ApprovalPreview:
    """What the request's own `detail` leaves out. `lacks` says why even this is not the whole."""

    saved: str = ""
    diffs: dict[str, str] = field(default_factory=dict)
    lacks: str = ""
    digest: str = ""


def _was_cut(detail: str) -> bool:
    return detail.endswith("…") or (len(detail) >= _CUT_AT and "…\n" in detail)


def _listed(arguments: dict[str, object]) -> str:
    """A line for each item, in JSON, so that no text can pose as another line."""
    return "\n".join(
        f"{name}: {json.dumps(item, ensure_ascii=False)}"
        for name, value in arguments.items()
        for item in (value if isinstance(value, list) else [value])
    )


def _add_files(found: ApprovalPreview, repo: Repo, request: ApprovalRequest) -> list[str]:
    """Gives the digests of the versions, since a diff hides credentials and blank lines."""
    try:
        changes = file_requests.accepting_would_make(repo, request)
    except (Refusal, OSError) as error:
        found.lacks = str(error)
        return []
    digests, size = [], 0
    for change in changes:
        sides = (change.before, change.after)
        if (size := size + sum(len(data or b"") for data in sides)) > 2 * MOST_BYTES:
            found.lacks = f"Its files hold more than {MOST_BYTES:,} bytes."
            break
        digests += ["" if data is None else digest(data) for data in sides]
        found.diffs[change.path] = change.diff
        if found.diffs[change.path] == NOT_TEXT:
            found.lacks = f"{change.path} is not a text file."
    return digests


def preview(repo: Repo, request: ApprovalRequest) -> ApprovalPreview:
    found, versions = ApprovalPreview(), []
    if request.kind in file_requests.KINDS:
        versions = _add_files(found, repo, request)
    elif request.kind == "core":  # the rest of the save is held with the change, and made with it
        found.saved = _listed(request.payload["arguments"])
    elif request.kind in requests.FOR_A_CALL and _was_cut(request.detail):
        found.lacks = f"Only the first {_CUT_AT:,} characters of the call were kept."
    told = [request.asked, request.serial, request.answer, request.summary, request.detail]
    found.digest = digest(json.dumps([told, request.payload, versions]).encode())
    return found
