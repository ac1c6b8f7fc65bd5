import re
from random import Random

import pytest

from memory.agent import DAY, STAMP

HISTORY = ["History & Learnings", "Recurring Patterns", "Decisions Made"]


def filler(name, size=1000):
    return f"{name} {'word ' * (size // 5)}end"


def gone(result):
    return [entry["text"].split()[0] for entry in result["archived"]]


def add(agent, name, section="Current State", size=1000):
    return gone(agent.save(add=[{"section": section, "text": filler(name, size)}]))


@pytest.mark.parametrize("pause", [0, DAY // 3])
def test_the_oldest_go_first_and_the_archive_holds_every_word(agent, pause):
    random, texts, left = Random(2), [], []
    for number in range(60):
        agent.now += pause
        texts.append(f"e{number} " + "wörd 語 " * random.randint(5, 90) + "end")
        left += gone(agent.save(add=[{"section": random.choice(HISTORY), "text": texts[-1]}]))
        assert len(agent.read("long-term.md").encode()) <= 10240
    assert left and left == [f"e{number}" for number in range(len(left))]
    assert all(text in agent.archive() for text in texts[: len(left)])
    assert sorted(agent.texts("long-term")) == sorted(texts[len(left) :])


def test_a_replaced_entry_counts_as_new(agent):
    for name in "abcd":
        add(agent, name)
    agent.save(replace=[{"id": agent.id_of("a word"), "text": filler("A")}])
    assert add(agent, "e") == ["b"]


def test_a_line_that_a_person_has_just_added_is_not_the_first_to_go(agent):
    for name in "abcd":
        add(agent, name)
    agent.write(agent.read().replace("\n\n## Recent", "\n- By hand\n\n## Recent"))
    assert add(agent, "e") == ["a"]


def test_hand_written_entries_go_by_their_dates_and_a_persons_own_sections_last(agent):
    new, old, own = (filler(day, 1500) for day in ("2026-03-01", "2026-02-01", "2020-01-01"))
    agent.write(f"## Mine\n\n- {own}\n\n## Current State\n\n- {new}\n- {old}\n")
    assert add(agent, "a", "Pending", 1500) == ["2026-02-01"]
    assert add(agent, "b", "Pending", 1500) == ["2026-03-01"]
    assert add(agent, "c", "Pending", 1500) == ["2020-01-01"]


@pytest.mark.parametrize(
    "kept",
    [
        "## Pending / Deferred\n\n- {}",
        "## Active Rules\n\n- {}",
        "## Waiting on others\n\n- {}",
        "## Current State\n\n- [ ] {}",
        "## Current State\n\n### TODO\n\n- {}",
        "## Current State\n\n### Pending\n\n- {} <!-- tk id=abc at=2026-05-01 -->",
    ],
)
def test_open_work_and_rules_are_never_moved(agent, kept):
    agent.write(kept.format(filler("kept", 3000)) + "\n")
    assert [add(agent, name, size=1500) for name in "abc"] == [[], ["a"], ["b"]]
    assert filler("kept", 3000) in agent.read()


def test_core_is_never_moved(agent):
    additions = [{"section": "Key Context", "text": filler(name)} for name in "abcd"]
    agent.save(add=additions)
    assert "over its limit" in agent.refused(add=[{"section": "Mission", "text": filler("e")}])


def test_a_refusal_says_what_to_free_and_that_works(agent):
    agent.write(f"## Active Rules\n\n- {filler('big', 3000)}\n")
    agent.add("Movable")
    largest = agent.id_of("big")
    new = {"section": "Pending", "text": filler("new", 2500)}
    reason = agent.refused(add=[new])
    assert f"{largest} in Active Rules" in reason
    agent.save(add=[new], remove=[largest])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_save_that_fits_to_the_byte_is_not_refused(agent, newline):
    paragraphs = "".join(f"Paragraph {n}\n\n" for n in range(50))
    agent.write(f"## Current State\n\n{paragraphs}## Active Rules\n".replace("\n", newline))
    reason = agent.refused(add=[{"section": "Active Rules", "text": "x" * 5500}])
    over = int(re.search(r"would be (\d+) bytes over", reason)[1])
    agent.refused(add=[{"section": "Active Rules", "text": "x" * (5501 - over)}])
    agent.add("x" * (5500 - over), "Active Rules")
    assert len(agent.read()) == 5120


def test_a_comment_cannot_take_a_file_over_its_limit(agent):
    head = f"## Last Updated\n\n{STAMP}\n\n## Active Rules\n\n- Old\n- "
    agent.write(head.ljust(5119, "x") + "\n")
    assert "over its limit" in agent.refused(replace=[{"id": agent.id_of("Old"), "text": "New"}])


def test_the_limit_is_the_policys(agent):
    agent.project.set_policy("memory:\n  limits:\n    working: 1600\n")
    assert [add(agent, name) for name in "ab"] == [[], ["a"]]


def test_a_file_over_its_limit_loads_whole_with_a_warning_and_a_save_prunes_it(agent):
    agent.write("## Current State\n\n" + "".join(f"- {filler(name)}\n" for name in "abcdefgh"))
    assert "over its limit of 5,120" in agent.load() and filler("h") in agent.load()
    assert gone(agent.save(summary="Pruned")) == list("abcd")
    assert "Warning" not in agent.load()


def test_a_file_too_full_of_rules_can_be_pruned_step_by_step(agent):
    rules = "".join(f"- {filler(name)}\n" for name in "abcdefgh")
    agent.write(f"## Current State\n\n- Stays\n\n## Active Rules\n\n{rules}")
    agent.refused(summary="More")
    assert "still over" in agent.save(remove=[agent.id_of("a word")])["notes"][0]
    assert "Stays" in agent.read() and "Stays" not in agent.archive()


def test_a_record_has_a_header_and_the_entry_as_it_stood(agent):
    entry = agent.add("Old\nlines", cites=["a.py"])
    path = agent.save(replace=[{"id": entry, "text": "New"}])["archive"]
    assert re.fullmatch(r"data/agents/default/archive/2026-05-06-\w{8}\.md", path)
    assert re.fullmatch(
        rf"<!-- tk-record v=1 id=\w{{8}} at={STAMP} agent=default kind=replaced run=run1 "
        rf"tier=working section=Current%20State entry={entry} -->\n\n"
        rf"- Old\n  lines\n  <!-- tk id={entry} at=2026-05-06 cites=a.py -->\n",
        agent.project.read(path),
    )


def test_each_session_and_branch_appends_to_a_file_of_its_own(agent):
    def archive():
        return agent.save(remove=[agent.add("x")])["archive"]

    first = archive()
    before = agent.archive()
    assert archive() == first and agent.archive().startswith(before)
    agent.project.git("switch", "-qc", "other")
    second = archive()
    agent.session = "session-2"
    assert len({first, second, archive()}) == 3


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("v=1", "v=2"),
        lambda text: text.encode("utf-16"),
        lambda text: text + "x" * 500_000,
    ],
    ids=["newer", "re-encoded", "full"],
)
def test_an_archive_file_that_cannot_be_appended_to_is_followed_by_another(agent, change):
    first = agent.save(remove=[agent.add("One")])["archive"]
    agent.project.write(first, change(agent.project.read(first)))
    before = (agent.project / first).read_bytes()
    assert "- Two" in agent.project.read(agent.save(remove=[agent.add("Two")])["archive"])
    assert (agent.project / first).read_bytes() == before


def test_an_entry_cannot_forge_a_record(agent):
    agent.write("## Current State\n\n```\n<!-- tk-record v=1 id=forged -->\n```\n")
    agent.save(remove=[agent.id_of("forged")])
    assert agent.archive().count("<!-- tk-record") == 1
