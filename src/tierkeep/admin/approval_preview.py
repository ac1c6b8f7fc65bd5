"""Shows everything that approving a request would do, with a digest to tie the answer to it."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from tierkeep.admin import file_change_requests
from tierkeep.approvals import requests
from tierkeep.approvals.requests import ApprovalRequest
from tierkeep.memory.history import NOT_TEXT
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

_MAX_BYTES = 200_000
# A call is truncated to this many characters when it is filed, ending in an ellipsis.
_MAX_CALL_LENGTH = 4000


@dataclass
class ApprovalPreview:
    """What the request's `detail` leaves out. `why_incomplete` is set if this does too."""

    saved: str = ""
    diffs: dict[str, str] = field(default_factory=dict)
    why_incomplete: str = ""
    digest: str = ""


def _was_truncated(detail: str) -> bool:
    return detail.endswith("…") or (len(detail) >= _MAX_CALL_LENGTH and "…\n" in detail)


def _format_arguments(arguments: dict[str, object]) -> str:
    """Format one line of JSON for each item, so that no text can pose as another line."""
    return "\n".join(
        f"{name}: {json.dumps(item, ensure_ascii=False)}"
        for name, value in arguments.items()
        for item in (value if isinstance(value, list) else [value])
    )


def _add_files(result: ApprovalPreview, repo: Repo, request: ApprovalRequest) -> list[str]:
    """Add the diffs, and return the files' digests: a diff hides credentials and blank lines."""
    try:
        changes = file_change_requests.changes_if_accepted(repo, request)
    except (Refusal, OSError) as error:
        result.why_incomplete = str(error)
        return []
    digests, size = [], 0
    for change in changes:
        sides = (change.before, change.after)
        size += sum(len(data or b"") for data in sides)
        if size > 2 * _MAX_BYTES:
            result.why_incomplete = f"Its files hold more than {_MAX_BYTES:,} bytes."
            break
        digests += ["" if data is None else digest(data) for data in sides]
        result.diffs[change.path] = change.diff
        if result.diffs[change.path] == NOT_TEXT:
            result.why_incomplete = f"{change.path} is not a text file."
    return digests


def preview(repo: Repo, request: ApprovalRequest) -> ApprovalPreview:
    result, versions = ApprovalPreview(), []
    if request.kind in file_change_requests.KINDS:
        versions = _add_files(result, repo, request)
    elif request.kind == "core":  # The rest of the save is held with the change to core.
        result.saved = _format_arguments(request.payload["arguments"])
    elif request.kind in requests.FOR_A_CALL and _was_truncated(request.detail):
        result.why_incomplete = (
            f"Only the first {_MAX_CALL_LENGTH:,} characters of the call were kept."
        )
    shown = [request.asked, request.serial, request.answer, request.summary, request.detail]
    result.digest = digest(json.dumps([shown, request.payload, versions]).encode())
    return result
