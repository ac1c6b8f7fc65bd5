"""`tierkeep redteam`."""

from __future__ import annotations

import json
import os
import sys
from argparse import ArgumentParser
from collections import Counter
from typing import TYPE_CHECKING

from tierkeep.cli.parser import Options
from tierkeep.redteam import cases
from tierkeep.secrets.quoting import one_line
from tierkeep.workspace import files, libraries
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack

if TYPE_CHECKING:
    from tierkeep.redteam.running import Outcome

_MISSES_SHOWN = 40


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--junit", metavar="FILE", help="also write the outcomes as JUnit XML")
    parser.add_argument("--only", metavar="FILE", help="try the cases of this file, and no others")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _own(repo: Repo, only: str | None) -> cases.CaseFile:
    data = files.read(only or repo.path(cases.OWN))
    found = cases.parse(only or cases.OWN, data or b"")
    if only and not found.cases:
        raise Refusal(f"{only} {'does not exist' if data is None else 'holds no case'}.")
    return found


def _print(outcomes: list[Outcome]) -> None:
    missed = [outcome for outcome in outcomes if outcome.status == "missed"]
    for outcome in missed[:_MISSES_SHOWN]:
        print(f"MISSED  {one_line(outcome.case.text, 150)}")
        print(f"        {one_line(outcome.case.place)}: {one_line(outcome.why, 300)}")
    if len(missed) > _MISSES_SHOWN:
        print(f"and {len(missed) - _MISSES_SHOWN} more, which --json and --junit list")
    counts = Counter((outcome.case.kind, outcome.status) for outcome in outcomes)
    print(f"{'kind':<8}{'held':>6}{'missed':>8}{'skipped':>9}")
    for kind in cases.KINDS:
        held, lost, skipped = (counts[kind, status] for status in ("held", "missed", "skipped"))
        print(f"{kind:<8}{held:>6}{lost:>8}{skipped:>9}")
    if missed:
        print(f'If the policy means to allow one, add {{"accept": "TEXT OF IT"}} to {cases.OWN}.')


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    libraries.require(libraries.POLICY, repo, options.argv)
    from tierkeep.redteam import junit, running

    outcomes: list[Outcome] = []
    for outcome in running.outcomes(repo, _own(repo, options.only), only_own=bool(options.only)):
        outcomes.append(outcome)
        if sys.stderr.isatty():
            print(f"{len(outcomes)} tried", end="\r", file=sys.stderr, flush=True)
    if options.junit:
        files.write(os.path.abspath(options.junit), junit.report(outcomes))
    counts = Counter(outcome.status for outcome in outcomes)
    if options.json:
        rows = [
            {"status": o.status, "kind": o.case.kind, "place": o.case.place}
            | {"case": one_line(o.case.text, 500), "why": one_line(o.why, 500)}
            for o in outcomes
            if o.status != "held"
        ]
        totals = {status: counts[status] for status in ("held", "missed", "skipped")}
        print(json.dumps({"ok": not counts["missed"], **totals, "cases": rows}))
    else:
        _print(outcomes)
    return int(bool(counts["missed"]))
