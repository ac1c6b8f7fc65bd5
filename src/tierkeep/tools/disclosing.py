"""All that a grant would let happen, and a digest by which an answer is tied to it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field

from tierkeep.approvals import requests
from tierkeep.approvals.requests import Request
from tierkeep.guard.second import aside
from tierkeep.memory.history import NOT_TEXT, Versions
from tierkeep.workspace import files
from tierkeep.workspace.digests import digest
from tierkeep.workspace.repo import Repo

MOST_BYTES = 200_000
# A call is cut to this many characters as it is filed, the last of them an ellipsis.
_CUT_AT = 4000


@dataclass
class Disclosure:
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


def _version(path: str) -> bytes | None:
    """Raises ValueError for what a diff cannot show."""
    if os.path.islink(path):
        return b"(a link to " + os.fsencode(os.readlink(path)) + b")"
    if not os.path.exists(path):
        return None
    if not os.path.isfile(path):
        raise ValueError("is not a file")
    if os.path.getsize(path) > MOST_BYTES:
        raise ValueError(f"is larger than {MOST_BYTES:,} bytes")
    return files.read(path)


def _add_files(found: Disclosure, repo: Repo, request: Request) -> list[str]:
    """Gives the digests of the versions, since a diff hides credentials and blank lines."""
    digests, size = [], 0
    for name in request.payload["files"]:
        changed = aside.place(repo, request.id, aside.CHANGED, name)
        try:
            before = _version(aside.place(repo, request.id, aside.BEFORE, name))
            after = _version(changed if request.kind == "rollback" else repo.path(name))
        except (ValueError, OSError) as error:
            found.lacks = f"{name} {error if isinstance(error, ValueError) else 'cannot be read'}."
            continue
        if (size := size + len(before or b"") + len(after or b"")) > 2 * MOST_BYTES:
            found.lacks = f"Its files hold more than {MOST_BYTES:,} bytes."
            break
        digests += ["" if data is None else digest(data) for data in (before, after)]
        found.diffs[name] = Versions(name, before, after).diff
        if found.diffs[name] == NOT_TEXT:
            found.lacks = f"{name} is not text."
    return digests


def of(repo: Repo, request: Request) -> Disclosure:
    found, versions = Disclosure(), []
    if request.kind in ("rollback", "change"):
        versions = _add_files(found, repo, request)
    elif request.kind == "core":  # the rest of the save is held with the change, and made with it
        found.saved = _listed(request.payload["arguments"])
    elif request.kind in requests.FOR_A_CALL and _was_cut(request.detail):
        found.lacks = f"Only the first {_CUT_AT:,} characters of the call were kept."
    told = [request.asked, request.serial, request.answer, request.summary, request.detail]
    found.digest = digest(json.dumps([told, request.payload, versions]).encode())
    return found
