"""`status` says what memory has done, and `audit` names the notes that never come up."""

import json

import pytest

from support.team import merged_note

pytestmark = pytest.mark.slow

LESSON = "History & Learnings"
DAY = 86400


def test_status_lists_what_was_recalled_held_and_never_used(local):
    orm = local.remember("The ORM is pinned", LESSON)
    lesson = local.remember("It cannot import", LESSON, avoid="pytest")
    unused = local.remember("Kafka needs three brokers", LESSON)
    local.prompt("upgrade the ORM")
    local.before("bash", {"command": "pytest -q"})
    report = json.loads(local.tierkeep("status", "--json").stdout)["recall"]
    assert report["recalled"] == {"prompt": 1, "file": 0, "failure": 0, "command": 0}
    assert report["most_recalled"] == [{"id": orm, "text": "The ORM is pinned", "times": 1}]
    assert [(call["id"], call["command"]) for call in report["held"]] == [(lesson, "pytest -q")]
    assert [entry["id"] for entry in report["never_recalled"]] == [unused]
    shown = local.tierkeep("status").stdout
    assert all(text in shown for text in ("ORM is pinned", "pytest -q", "Kafka", "--from-lesson"))


def test_audit_proposes_deleting_a_note_only_after_a_month_without_it(team, later):
    author = team.clone("author")
    merged_note(team, author, "The ORM is pinned", LESSON)
    _, unused = merged_note(team, author, "Kafka needs three brokers", LESSON)
    merged_note(team, author, "Tabs, not spaces")
    reader, newcomer = team.clone("reader"), team.clone("newcomer")
    reader.prompt("upgrade the ORM")

    def proposed(project):
        findings = json.loads(project.tierkeep("audit", "--json").stdout)["findings"]
        return [finding["path"] for finding in findings if finding["check"] == "unused-note"]

    assert proposed(reader) == []
    later(31 * DAY)
    assert proposed(reader) == [unused] and proposed(newcomer) == []
