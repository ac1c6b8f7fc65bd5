"""What `doctor` and `check` find, and how they report it."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from tierkeep.cli import terminal
from tierkeep.workspace.text.sanitizer import printable

if TYPE_CHECKING:
    from tierkeep.cli.terminal.widgets import Screen

# Rows are shown as they are found, so their columns are fixed.
_STATUS_WIDTH, _CHECK_WIDTH = 7, 12
# Scripts rely on the names in JSON, so a clearer one is used only on the screen.
_TITLES = {"door": "tools"}


@dataclasses.dataclass(frozen=True)
class Diagnostic:
    """A `problem` makes the exit status 1. A `note` does not."""

    check: str
    status: Literal["ok", "note", "problem"]
    message: str
    fix: str = ""


def _print(finding: Diagnostic, screen: Screen | None) -> None:
    label = finding.status.upper() if finding.status == "problem" else finding.status
    title = _TITLES.get(finding.check, finding.check)
    if screen:
        labels = [
            (screen.graded(label), _STATUS_WIDTH),
            (screen.text(title, "bold"), _CHECK_WIDTH),
        ]
        screen.row(labels, [finding.message], finding.fix)
        return
    print(f"{label:<8} {title}: {printable(finding.message)}", flush=True)
    if finding.fix:
        print(f"{'':<8} Fix: {printable(finding.fix)}")


def report(findings: Iterable[Diagnostic], as_json: bool, **more: object) -> int:
    found, screen = [], None if as_json else terminal.screen()
    for finding in findings:
        found.append(finding)
        if not as_json:
            _print(finding, screen)
    problems = sum(finding.status == "problem" for finding in found)
    if as_json:
        rows = [*map(dataclasses.asdict, found)]
        print(json.dumps({"ok": not problems, **more, "findings": rows}))
    elif screen:
        verdict = f"{problems or 'No'} problem{'' if problems == 1 else 's'}."
        screen.print(screen.text(""), screen.graded("problem" if problems else "ok", verdict))
    return int(bool(problems))
