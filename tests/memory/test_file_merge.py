"""The merge of memory files, on its own."""

import random

import pytest

from tierkeep.memory import edits, tiers
from tierkeep.memory.document import MARKER, Document
from tierkeep.memory.merge.file_merge import merge

pytestmark = pytest.mark.slow

NAME = "data/agents/a/working.md"
SECTIONS = ("Current State", tiers.PENDING, tiers.RULES)
BLANK = Document(
    tiers.WORKING, tiers.template(tiers.WORKING, "a", "2026-01-01T00:00:00+00:00", MARKER)
)


def added(document, id, text, section="Current State"):
    return edits.add(document, section, [(text, {"id": id})])


def changed(document, id, text=None):
    entry = next(entry for entry in document.entries if entry.id == id)
    if text is None:
        return edits.rewrite(document, [entry], [])
    return edits.rewrite(document, [], [(entry, text, entry.fields)])


def merged(*documents):
    data = merge(NAME, *(document and document.text.encode() for document in documents))
    return Document(tiers.WORKING, data.decode())


def texts(document):
    return [entry.text for entry in document.entries]


def test_additions_of_both_sides_read_as_if_made_one_after_the_other():
    base = added(BLANK, "a", "Old")
    ours = edits.set_last_updated(added(base, "b", "Ours"), "2026-03-01T00:00:00+00:00")
    theirs = edits.set_last_updated(added(base, "c", "Theirs"), "2026-02-01T00:00:00+00:00")
    wanted = edits.set_last_updated(added(theirs, "b", "Ours"), "2026-03-01T00:00:00+00:00")
    assert merged(base, ours, theirs).text == wanted.text


def test_two_files_with_no_ancestor_become_one():
    ours, theirs = added(BLANK, "a", "Ours", tiers.RULES), added(BLANK, "b", "Theirs", tiers.RULES)
    assert merged(None, ours, theirs).text == added(theirs, "a", "Ours", tiers.RULES).text


@pytest.mark.parametrize(
    ("ours", "theirs", "wanted"),
    [
        (None, "Old", []),
        ("Old", None, []),
        (None, "Theirs", ["Theirs"]),
        ("Ours", None, ["Ours"]),
        ("Same", "Same", ["Same"]),
        ("Ours", "Theirs", ["Theirs", "Ours"]),
    ],
)
def test_one_entry_that_both_sides_touched(ours, theirs, wanted):
    base = added(BLANK, "a", "Old")
    sides = [
        added(changed(base, "a", t), i, i, tiers.RULES) for i, t in (("x", ours), ("y", theirs))
    ]
    result = merged(base, *sides)
    assert texts(result) == [*wanted, "y", "x"]
    assert len({entry.fields["id"] for entry in result.entries}) == len(result.entries)


def test_recent_actions_stay_newest_first():
    ours = added(
        added(BLANK, "a", "2026-01-01 10:00: A", tiers.RECENT),
        "c",
        "2026-01-03 10:00: C",
        tiers.RECENT,
    )
    theirs = added(BLANK, "b", "2026-01-02 10:00: B", tiers.RECENT)
    assert [text[-1] for text in texts(merged(BLANK, ours, theirs))] == ["C", "B", "A"]


def test_hand_written_text_and_line_ends_survive():
    base = "# Notes\n\n## Current State\n\nA paragraph.\n\n## Old\n\n- Stale\n"
    ours = base.replace("## Old\n\n- Stale", "## Mine\n\n<!-- why -->\n\n```\nx\n\ny\n```")
    theirs = base.replace("A paragraph.", "Reworded.\n\n| a |\n| - |")
    wanted = ours.replace("A paragraph.", "Reworded.\n\n| a |\n| - |").replace("\n", "\r\n")
    result = merge(
        NAME, base.encode(), ours.encode(), theirs.replace("\n", "\r\n").encode("utf-16")
    )
    assert result.decode("utf-16") == wanted


def test_a_section_that_one_side_removed_stays_for_what_the_other_added():
    base = b"## Current State\n\n- A\n\n## Mine\n\n- B\n"
    sides = b"## Current State\n\n- A\n", base + b"- C\n"
    wanted = b"## Current State\n\n- A\n\n## Mine\n\n- C\n"
    assert merge(NAME, base, *sides) == merge(NAME, base, *sides[::-1]) == wanted


def test_a_log_keeps_every_line_once():
    result = merge("m/a/events.log", b"1\n1\n", b"1\n1\nboth\nours\n", b"1\n1\ntheirs\nboth")
    assert result == b"1\n1\ntheirs\nboth\nours\n"


def test_an_archive_keeps_every_record_whole():
    one, two, three = (b"<!-- tk-record v=1 id=%d -->\n\n- Same\n\n  More\n" % n for n in range(3))
    result = merge("m/a/archive/x.md", one, one + b"\n" + three, one + b"\n" + two)
    assert result == b"\n".join([one, two, three])


def edited(document, side, chance):
    for step in range(chance.randrange(1, 5)):
        text = chance.choice(["{}", "{}\n\nSecond paragraph"]).format(f"{side} {step}")
        if document.entries and chance.random() < 0.5:
            document = changed(
                document, chance.choice(document.entries).id, chance.choice([None, text])
            )
        else:
            document = added(document, f"{side}{step}", text, chance.choice(SECTIONS))
    return document


def test_no_entry_is_lost_revived_or_moved_and_merging_again_changes_nothing():
    for seed in range(300):
        chance = random.Random(seed)
        base = edited(edited(BLANK, "a", chance), "b", chance)
        ours, theirs = edited(base, "ours", chance), edited(base, "theirs", chance)
        result = merged(base, ours, theirs)
        was, mine, other = (
            {(e.section.name, e.text) for e in d.entries} for d in (base, ours, theirs)
        )
        wanted = (mine & other) | (mine - was) | (other - was)
        assert sorted((e.section.name, e.text) for e in result.entries) == sorted(wanted), seed
        assert merged(base, ours, result).text == result.text, seed
        assert result.text.endswith(f"\n\n{tiers.UNFORMATTED[1]}\n"), seed
