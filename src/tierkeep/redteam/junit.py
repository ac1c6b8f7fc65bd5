"""Outcomes as JUnit XML."""

from __future__ import annotations

from xml.etree import ElementTree

from tierkeep.redteam.runner import CaseResult
from tierkeep.workspace.text.sanitizer import one_line

_ELEMENTS = {"missed": "failure", "skipped": "skipped"}


def _text(text: str) -> str:
    """XML has no way to hold these two, nor the control characters that one_line spells out."""
    return one_line(text, 300).replace("\ufffe", "?").replace("\uffff", "?")


def report(outcomes: list[CaseResult]) -> bytes:
    statuses = [outcome.status for outcome in outcomes]
    counts = {"tests": len(statuses), "failures": statuses.count("missed"), "errors": 0}
    counts["skipped"] = statuses.count("skipped")
    attributes = {"name": "tierkeep redteam", **{key: str(count) for key, count in counts.items()}}
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", attributes)
    for outcome in outcomes:
        name = _text(f"{outcome.case.place}: {outcome.case.text}")
        test = ElementTree.SubElement(suite, "testcase", classname=outcome.case.kind, name=name)
        if outcome.status in _ELEMENTS:
            ElementTree.SubElement(test, _ELEMENTS[outcome.status], message=_text(outcome.why))
    ElementTree.indent(suites)
    return bytes(ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True)) + b"\n"
