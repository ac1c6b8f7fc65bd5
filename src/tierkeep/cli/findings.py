"""What `doctor` and `check` find, and how they report it."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable
from typing import Literal

from tierkeep.secrets import credentials, hidden


@dataclasses.dataclass(frozen=True)
class Finding:
    """A `problem` makes the exit status 1. A `note` does not."""

    check: str
    status: Literal["ok", "note", "problem"]
    message: str
    fix: str = ""


def printable(text: str) -> str:
    """A message may quote a file's name or content, which must not drive the terminal."""
    return hidden.reveal(credentials.redact(text))


def report(findings: Iterable[Finding], as_json: bool, **more: object) -> int:
    found = []
    for finding in findings:
        found.append(finding)
        if not as_json:
            label = finding.status.upper() if finding.status == "problem" else finding.status
            print(f"{label:<8} {finding.check}: {printable(finding.message)}", flush=True)
            if finding.fix:
                print(f"{'':<8} Fix: {printable(finding.fix)}")
    fine = all(finding.status != "problem" for finding in found)
    if as_json:
        print(json.dumps({"ok": fine, **more, "findings": [*map(dataclasses.asdict, found)]}))
    return int(not fine)
