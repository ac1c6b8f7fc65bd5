"""`tierkeep redteam`."""

from __future__ import annotations

import json
import os
from argparse import ArgumentParser
from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING, Final
from xml.etree import ElementTree

from tierkeep.cli import install_libraries, terminal
from tierkeep.cli.shared_arguments import Options
from tierkeep.cli.terminal.progress import Progress
from tierkeep.redteam import cases
from tierkeep.workspace import files, libraries
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack
from tierkeep.workspace.text.sanitizer import one_line

if TYPE_CHECKING:
    from tierkeep.cli.terminal.widgets import Cell, Screen
    from tierkeep.redteam.runner import CaseResult

_MISSES_SHOWN = 40
_STATUSES: Final = ("held", "missed", "skipped")
_MORE = "and {} more, which --json and --junit list"
_ACCEPT = f'If the policy means to allow one, add {{"accept": "TEXT OF IT"}} to {cases.TEAM_CASES}.'
_JUNIT_ELEMENTS = {"missed": "failure", "skipped": "skipped"}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--junit", metavar="FILE", help="also write the outcomes as JUnit XML")
    parser.add_argument("--only", metavar="FILE", help="try the cases of this file, and no others")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _team_cases(repo: Repo, only: str | None) -> cases.CaseFile:
    if only == "":
        raise Refusal("--only needs the name of a file.")
    data = files.read(only or repo.path(cases.TEAM_CASES))
    found = cases.parse(only or cases.TEAM_CASES, data or b"")
    if only and not found.cases:
        raise Refusal(f"{only} {'does not exist' if data is None else 'holds no case'}.")
    return found


def _cause(miss: CaseResult) -> str:
    return f"{one_line(miss.case.place)}: {one_line(miss.why, 300)}"


def _print(missed: list[CaseResult], counts: dict[str, list[int]]) -> None:
    for miss in missed[:_MISSES_SHOWN]:
        print(f"MISSED  {one_line(miss.case.text, 150)}\n        {_cause(miss)}")
    if len(missed) > _MISSES_SHOWN:
        print(_MORE.format(len(missed) - _MISSES_SHOWN))
    for kind, (held, lost, skipped) in {"kind": _STATUSES, **counts}.items():
        print(f"{kind:<8}{held:>6}{lost:>8}{skipped:>9}")
    if missed:
        print(_ACCEPT)


def _draw(screen: Screen, missed: list[CaseResult], counts: dict[str, list[int]]) -> None:
    for miss in missed[:_MISSES_SHOWN]:
        screen.print(screen.joined(screen.graded("MISSED"), one_line(miss.case.text, 150)))
        screen.row([("", 5)], [_cause(miss)])
    if len(missed) > _MISSES_SHOWN:
        screen.say(_MORE.format(len(missed) - _MISSES_SHOWN))
    if missed:
        screen.say("")
    totals = [sum(column) for column in zip(*counts.values(), strict=True)]
    rows: list[list[Cell]] = []
    for kind, numbers in {**counts, "all": totals}.items():
        pairs = zip(_STATUSES, numbers, strict=True)
        rows.append([kind, *[screen.graded(status, f"{n:,}") if n else "0" for status, n in pairs]])
    screen.print(*screen.table(("kind", *_STATUSES), rows))
    screen.say(f"\n{_ACCEPT}" if missed else "\nNo case was missed.")


def _report(outcomes: list[CaseResult]) -> None:
    missed = [outcome for outcome in outcomes if outcome.status == "missed"]
    tally = Counter((outcome.case.kind, outcome.status) for outcome in outcomes)
    counts = {kind: [tally[kind, status] for status in _STATUSES] for kind in cases.KINDS}
    if screen := terminal.screen():
        _draw(screen, missed, counts)
    else:
        _print(missed, counts)


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    install_libraries.ensure(libraries.POLICY, repo, options.argv)
    from tierkeep.redteam import runner

    own = _team_cases(repo, options.only)
    if options.junit and os.path.isdir(options.junit):
        raise Refusal(f"{options.junit} is a folder. --junit needs the name of a file.")
    with Progress("Trying cases") as shown:
        results = runner.run_cases(repo, own, only_own=bool(options.only), expect=shown.expect)
        with closing(results):  # so that Ctrl-C drops the cases that still wait
            outcomes = list(shown.counting(results))
    if options.junit:
        files.write(os.path.abspath(options.junit), _junit_xml(outcomes))
    counts = Counter(outcome.status for outcome in outcomes)
    if options.json:
        rows = [
            {"status": o.status, "kind": o.case.kind, "place": o.case.place}
            | {"case": one_line(o.case.text, 500), "why": one_line(o.why, 500)}
            for o in outcomes
            if o.status != "held"
        ]
        totals = {status: counts[status] for status in _STATUSES}
        print(json.dumps({"ok": not counts["missed"], **totals, "cases": rows}))
    else:
        _report(outcomes)
    return int(bool(counts["missed"]))


def _xml_text(text: str) -> str:
    """XML has no way to hold these two, nor the control characters that one_line spells out."""
    return one_line(text, 300).replace("\ufffe", "?").replace("\uffff", "?")


def _junit_xml(outcomes: list[CaseResult]) -> bytes:
    statuses = [outcome.status for outcome in outcomes]
    counts = {"tests": len(statuses), "failures": statuses.count("missed"), "errors": 0}
    counts["skipped"] = statuses.count("skipped")
    attributes = {"name": "tierkeep redteam", **{key: str(count) for key, count in counts.items()}}
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", attributes)
    for outcome in outcomes:
        name = _xml_text(f"{outcome.case.place}: {outcome.case.text}")
        test = ElementTree.SubElement(suite, "testcase", classname=outcome.case.kind, name=name)
        if outcome.status in _JUNIT_ELEMENTS:
            ElementTree.SubElement(
                test, _JUNIT_ELEMENTS[outcome.status], message=_xml_text(outcome.why)
            )
    ElementTree.indent(suites)
    return bytes(ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True)) + b"\n"
