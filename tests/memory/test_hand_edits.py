import shutil
from datetime import datetime, timedelta, timezone
from random import Random
from unicodedata import normalize

import pytest

from memory.agent import SAMPLES, STAMP, difference
from tierkeep.workspace import clock

PLAIN = (
    "# Café\n\n## Last Updated\n\n2026-01-01\n\n## Current State\n\n- Crème\n\n## Mine\n\nText\n"
)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_save_keeps_the_encoding_and_the_line_ends(agent, encoding, newline):
    agent.write(PLAIN.replace("\n", newline).encode(encoding))
    line = f"- Brûlée <!-- tk id={agent.add('Brûlée')} at=2026-05-06 -->\n"
    text = PLAIN.replace("2026-01-01", STAMP).replace("Crème\n", f"Crème\n{line}")
    assert (agent.folder / "working.md").read_bytes() == text.replace("\n", newline).encode(
        encoding
    )
    assert agent.texts() == ["Crème", "Brûlée", "Text"]


@pytest.mark.parametrize("text", ["完成", "The page shows Ã©"])
def test_a_file_whose_encoding_cannot_keep_the_text_becomes_utf_8_with_a_note(agent, text):
    agent.write(PLAIN.encode("cp1252"))
    assert "UTF-8" in agent.save(add=[{"section": "Current State", "text": text}])["notes"][0]
    assert f"- Crème\n- {text} " in agent.read()


def test_stray_bytes_and_mixed_line_ends_stay_as_they_are(agent):
    odd = b"- caf\xe9 \xe2\x9c\x85\r\n- form\x0cfeed\n"
    agent.write(b"## Current State\n\n" + odd)
    agent.add("New")
    assert odd + b"- New" in (agent.folder / "working.md").read_bytes()
    assert "café ✅" in agent.load()


def test_a_hand_kept_tier_is_read_entry_by_entry(agent):
    shutil.copytree(SAMPLES / "release-captain", agent.folder, dirs_exist_ok=True)
    sections = [entry.section.name for entry in agent.entries("core")]
    assert sections == ["Identity", "Own", "Do not own", "Freeze Calendar", "Key Rules"]
    assert agent.texts()[0].endswith("canary ✅\n* error rate 0.02%, limit 0.1%")
    assert agent.texts()[-1].startswith("```json\n")
    assert [text.count("\n") for text in agent.texts("long-term")] == [2, 0]


@pytest.mark.parametrize(
    "sample", ["release-captain/working.md", "support-triage/working.md", "docs-writer-memory.md"]
)
def test_a_save_to_a_sample_keeps_every_entry_and_its_id(agent, sample):
    agent.write((SAMPLES / sample).read_bytes())
    before = {(entry.id, entry.text) for entry in agent.entries()}
    agent.save(
        summary="Did", add=[{"section": s, "text": "New"} for s in ("Pending", "Active Rules")]
    )
    assert before < {(entry.id, entry.text) for entry in agent.entries()}
    assert len(agent.entries()) == len(before) + 3
    assert "updated just now" in agent.load()


def test_an_entry_follows_the_style_of_its_list(agent):
    agent.write("## Active Context\n* a\n## Pending\n1. a\n2. b\n## Active Rules\n1) a\n1) b\n")
    agent.save(
        add=[{"section": s, "text": "c"} for s in ("Current State", "Pending", "Active Rules")]
    )
    assert all(lines in agent.read() for lines in ("* a\n* c ", "2. b\n3. c ", "1) b\n1) c "))


def test_a_section_of_a_persons_own_can_be_saved_to(agent):
    agent.write(PLAIN)
    agent.add("More", "mine")
    assert "## Mine\n\nText\n\n- More " in agent.read()


def test_a_hand_written_id_holds_until_the_text_changes_and_is_written_down_by_a_replace(agent):
    agent.write(PLAIN)
    entry = agent.id_of("Crème")
    agent.write(PLAIN.replace("- Crème", "* Other\n* Crème"))
    assert f"* Crème <!-- tk id={entry} -->" in agent.load()
    agent.save(replace=[{"id": entry, "text": "Milk"}])
    assert f"* Other\n* Milk <!-- tk id={entry} at=2026-05-06 -->\n" in agent.read()


@pytest.mark.parametrize("which", range(3))
def test_twins_keep_their_own_ids_when_one_is_replaced(agent, which):
    agent.write("## Current State\n\n- Same\n- Same\n- Same\n")
    ids = [entry.id for entry in agent.entries()]
    agent.save(replace=[{"id": ids[which], "text": "Other"}])
    assert [entry.id for entry in agent.entries()] == ids and len(set(ids)) == 3


def test_unknown_comment_keys_survive_a_replace(agent):
    agent.write("## Current State\n\n- Old <!-- tk id=abc at=2026-01-01 by=ops pinned -->\n")
    agent.save(replace=[{"id": "abc", "text": "New"}])
    assert "- New <!-- tk id=abc at=2026-05-06 by=ops pinned -->\n" in agent.read()


@pytest.mark.parametrize("more", [" and more", " and more <!-- ask Ops -->", "\n  - and more"])
def test_words_typed_after_the_comment_belong_to_the_entry(agent, more):
    agent.write(f"## Current State\n\n- Old <!-- tk id=abc at=2026-01-01 -->{more}\n")
    assert "and more" in agent.load()
    agent.save(remove=["abc"])
    assert f"- Old{more}" in agent.archive()


def test_an_id_copied_to_another_tier_means_the_one_in_working(agent):
    for name in ("core.md", "working.md", "long-term.md"):
        agent.write("## Notes\n\n- Copied <!-- tk id=abc -->\n", name)
    agent.save(remove=["abc"])
    assert [agent.texts(t) for t in ("core", "working", "long-term")] == [
        ["Copied"],
        [],
        ["Copied"],
    ]


def test_removing_an_entry_does_not_join_its_neighbours(agent):
    agent.write("## Current State\nOne\n```\ncode\n```\nTwo\n- item\n---\n")
    agent.save(remove=[agent.id_of("code"), agent.id_of("item")])
    assert agent.texts() == ["One", "Two"]


@pytest.mark.parametrize(
    ("written", "remark"),
    [
        ("## Last Updated\n2026-05-03T07:30:00.123456-05:00", ""),
        ("## Last Updated\n`2026-05-03 07:30`", ""),
        ("## Last Updated\n2026-05-03 <!-- by Ops -->", " <!-- by Ops -->"),
        ("## Last Updated\n- 3 May 2026 by **Ops**", " by **Ops**"),
        ("## Last Updated: 2026-05-03", ""),
        ("**Last updated:** May 3, 2026 7:15 AM", ""),
        ("_Last updated: 2026/05/03 by Ops_", " by Ops"),
    ],
)
def test_a_hand_written_time_gives_the_age_and_is_stamped_over(agent, written, remark):
    agent.write(f"# Notes\n\n{written}\n\n## Current State\n\n- Old\n")
    assert "updated 3 days ago" in agent.load()
    agent.add("One")
    agent.add("Two")
    assert (
        agent.read()
        .replace("\n\n", "\n")
        .startswith(f"# Notes\n## Last Updated\n{STAMP}{remark}\n## Current State\n")
    )


def test_the_section_is_stamped_even_where_a_line_above_has_its_label(agent):
    before = "# Notes\n\nLast updated by Ops\n\n## Last Updated\n\n2026-01-01\n\n## Active Rules\n"
    agent.write(before)
    agent.add("One", "Active Rules")
    assert difference(before, agent.read())[0] == ["2026-01-01\n"]


def test_times_are_read_as_the_standard_library_reads_them():
    random = Random(1)
    for _ in range(2000):
        zone = timezone(timedelta(minutes=15 * random.randint(-48, 56)))
        when = datetime.fromtimestamp(random.randrange(5 * 10**9), zone)
        assert clock.find_date(when.isoformat())[0] == when.timestamp()


def test_a_hand_written_list_of_actions_loses_its_oldest_whichever_way_it_runs(agent):
    for days in ("123", "321"):
        agent.write("## Recent Actions\n" + "".join(f"- 2026-05-0{day}: x\n" for day in days))
        (gone,) = agent.save(summary="New")["archived"]
        assert gone["text"] == "2026-05-01: x"


def test_an_action_that_a_person_puts_on_top_is_the_newest(agent):
    for agent.run in "abc":
        agent.save(summary=agent.run)
    agent.write(agent.read().replace("## Recent Actions\n\n", "## Recent Actions\n\n- By hand\n"))
    agent.run = "d"
    agent.save(summary="d")
    assert [text.split()[-1] for text in agent.texts()] == ["d", "hand", "c"]


def test_an_entrys_comment_does_not_close_one_that_a_person_left_open(agent):
    agent.write("## Current State\n\n<!-- to do\n\n## Active Rules\n\n- Old\n")
    agent.add("New", "Active Rules")
    assert agent.texts()[-2:] == ["Old", "New"]


def test_a_save_that_would_close_an_open_fence_is_refused(agent):
    agent.write("## Current State\n\n```\n\n## Active Rules\n\n- Old\n")
    assert "not closed" in agent.refused(
        add=[{"section": "Active Rules", "text": "a\n```\nb\n```"}]
    )


def test_a_merge_conflict_loads_with_a_warning_and_is_not_saved_to(agent):
    agent.write("## Current State\n<<<<<<< HEAD\n- Ours\n=======\n- Theirs\n>>>>>>> main\n")
    assert all(words in agent.load() for words in ("merge conflict", "Ours", "Theirs"))
    assert "merge conflict" in agent.refused(summary="x")


@pytest.mark.parametrize("above", ["# Notes\n\n", "Words right above\n", ""])
def test_a_newer_format_is_read_but_not_written(agent, above):
    agent.write(f"{above}<!-- tk format=2 -->\n\n## Current State\n\n- Old\n")
    assert "newer format" in agent.load() and "- Old" in agent.load()
    assert "Upgrade Tierkeep" in agent.refused(summary="x")


@pytest.mark.parametrize(
    "respell", [lambda text: text.replace(" ", "\u00a0"), lambda text: normalize("NFD", text)]
)
def test_no_break_spaces_and_split_accents_change_no_section_and_no_id(agent, respell):
    agent.write(PLAIN.replace("Text", "- Two words\n  - more"))
    agent.add("Déjà vu", "Active Rules")
    before = [(entry.section.name, entry.id) for entry in agent.entries()]
    agent.write(respell(agent.read()))
    assert [(entry.section.name, entry.id) for entry in agent.entries()] == before


BLOCKS = [
    *[
        "- {}",
        "* {}\n  - child",
        "1. {}",
        " - {}",
        "- {}\n\n  more",
        "{}",
        "{}\nsecond line",
        "> {}",
    ],
    *["```\n{}\n\n## no\n```", "| {} |\n| - |", "### {}\n\ntext", "---", "<!-- note -->"],
    *["## Current State", "## Pending", "## Mine"],
]


@pytest.mark.slow
def test_no_save_disturbs_a_hand_written_entry_that_it_does_not_name(agent):
    random = Random(3)
    for _ in range(120):
        blocks = ["## Current State", *random.choices(BLOCKS, k=8)]
        text = "".join(
            b.format(f"w{n}") + random.choice(["\n", "\n\n"]) for n, b in enumerate(blocks)
        )
        agent.write(text)
        before = {entry.id: entry.text for entry in agent.entries()}
        named = random.sample(list(before), min(3, len(before)))
        added = agent.save(
            remove=named[:2],
            replace=[{"id": entry, "text": "Replaced"} for entry in named[2:]],
            add=[{"section": random.choice(["Current State", "Pending"]), "text": "Added"}],
        )["added"]
        expected = {entry: words for entry, words in before.items() if entry not in named}
        expected |= dict.fromkeys(named[2:], "Replaced") | dict.fromkeys(added, "Added")
        assert {entry.id: entry.text for entry in agent.entries()} == expected, text
