import re

import pytest

from memory.agent import DAY, STAMP, difference
from tierkeep.memory import save, tiers

SECTIONS = [(tier.name, section) for tier in tiers.TIERS.values() for section in tier.sections]


@pytest.mark.parametrize(("tier", "section"), SECTIONS)
def test_an_entry_lands_under_its_heading_in_its_tier(agent, tier, section):
    entry = agent.add("A fact", section)
    assert f"# {section}\n\n- A fact <!-- tk id={entry} at=2026-05-06" in agent.read(f"{tier}.md")
    assert f"- A fact <!-- tk id={entry} at=2026-05-06 -->" in agent.load(tier)


@pytest.mark.parametrize("name", ["pending", "Pending/Deferred", "## PENDING / DEFERRED:"])
def test_a_section_may_be_named_loosely(agent, name):
    agent.add("Later", name)
    assert "## Pending / Deferred\n\n- Later" in agent.read()


@pytest.mark.parametrize("name", ["Gossip", "Last Updated"])
def test_an_unknown_section_is_refused_with_the_known_ones(agent, name):
    assert "Decisions Made" in agent.refused(add=[{"section": name, "text": "x"}])


def test_a_save_changes_the_time_and_its_own_line_and_no_other_file(agent):
    agent.add("First")
    before, files = agent.read(), agent.without_runs()
    agent.now += DAY
    entry = agent.add("Second")
    assert difference(before, agent.read()) == (
        [f"{STAMP}\n"],
        ["2026-05-07T07:30:00-05:00\n", f"- Second <!-- tk id={entry} at=2026-05-07 -->\n"],
    )
    changed = [p.name for p, data in agent.without_runs().items() if files.get(p) != data]
    assert changed == ["working.md"]


def test_a_save_reports_the_bytes_that_are_free_on_disk(agent):
    free = agent.save(summary="Déjà vu")["bytes_free"]
    limits = {"core": 5120, "working": 5120, "long-term": 10240}
    assert free == {t: n - len(agent.read(f"{t}.md").encode()) for t, n in limits.items()}


def test_a_load_shows_the_age_and_changes_nothing(agent):
    agent.add("A fact")
    before = agent.files()
    agent.now += 3 * DAY
    text = agent.call("memory_load")["text"]
    assert text.index("[core: ") < text.index("working.md, updated 3 days ago]")
    assert "long-term" not in text
    assert agent.files() == before


def test_recent_actions_keeps_the_last_three_runs_newest_first(agent):
    for run in range(1, 6):
        agent.run = f"run{run}"
        agent.save(summary=f"Began {run}")
        agent.save(summary=f"Ended {run}")
    kept = [f"2026-05-06 07:30: {did} {run}" for run in (5, 4, 3) for did in ("Ended", "Began")]
    assert agent.texts() == kept
    assert all(f"{did} {run}" in agent.archive() for run in (1, 2) for did in ("Began", "Ended"))


def test_one_long_run_does_not_push_out_the_runs_before_it(agent):
    agent.save(summary="Earlier")
    agent.run = "run2"
    for step in range(5):
        agent.save(summary=f"Step {step}")
    assert [text[18:] for text in agent.texts()] == ["Step 4", "Step 3", "Step 2", "Earlier"]


def test_outside_a_session_each_save_is_a_run(agent):
    agent.session = agent.run = ""
    caller = agent.caller
    for step in range(4):
        save.save(agent.memory, caller, {"summary": f"Step {step}"}, agent.now)
    assert len({entry.fields["run"] for entry in agent.entries()}) == len(agent.entries()) == 3


def test_unsaved_work_is_one_recent_action_for_a_run_and_a_log_line_for_each_turn(agent):
    many = [f"src/module_{n}.py" for n in range(200)]
    save.record_unsaved_work(agent.memory, agent.caller, ["a.py"], ["a.py"], agent.now)
    save.record_unsaved_work(agent.memory, agent.caller, ["a.py", *many], many, agent.now)
    (text,) = agent.texts()
    assert "a.py, src/module_0.py" in text and text.endswith(" more")
    _, first, second = agent.read("events.log").splitlines()
    assert first == f"[{STAMP}] changed: a.py"
    assert len(second) < 120 and second.endswith(" more")


def test_ids_are_random_and_survive_a_replacement(agent):
    first = agent.add("Port 80")
    agent.save(remove=[first])
    second = agent.add("Port 80")
    assert first != second and re.fullmatch("[0-9a-z]{8}", second)
    agent.save(replace=[{"id": second, "text": "Port 443"}])
    assert [(entry.id, entry.text) for entry in agent.entries()] == [(second, "Port 443")]


def test_text_that_a_section_holds_is_not_added_again(agent):
    twice = agent.save(add=[{"section": "Current State", "text": "Green"}] * 2)["added"]
    before = agent.without_runs()
    agent.now += DAY
    assert twice == [agent.add("- Green")] * 2
    assert agent.without_runs() == before


def test_citations_are_kept_added_to_and_replaced(agent):
    odd = "docs/a, b --> 100%\u3000`c`.md"
    entry = agent.add("Slow", cites=[str(agent.project / "src/app.py"), ".\\lib\\a.py:10-20"])
    agent.add("Slow", cites=[odd, "https://example.com/a"])
    agent.save(replace=[{"id": entry, "text": "Fast"}])
    assert agent.entries()[0].cites == [
        "src/app.py",
        "lib/a.py:10-20",
        odd,
        "https://example.com/a",
    ]
    agent.save(replace=[{"id": entry, "text": "Fast", "cites": []}])
    assert "cites" not in agent.read()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"replace": [{"id": "nosuchid", "text": "x"}]}, "no entry 'nosuchid'"),
        ({"add": [{"section": "Nowhere", "text": "x"}]}, "no section"),
        ({"add": [{"section": "Decisions Made", "text": "x" * 11000}]}, "over its limit"),
        ({"add": [{"section": "Decisions Made", "text": "x", "cites": ["../x"]}]}, "not a file"),
    ],
)
def test_one_bad_part_stops_the_whole_save(agent, fault, reason):
    assert reason in agent.refused(summary="Fine", remove=[agent.add("Old")], **fault)


def test_an_entry_cannot_be_both_removed_and_replaced(agent):
    entry = agent.add("Old")
    assert "twice" in agent.refused(remove=[entry], replace=[{"id": entry, "text": "New"}])


def test_a_change_to_a_filled_core_holds_back_the_whole_save(agent):
    agent.add("A reviewer", "Identity")
    assert "approve" in agent.refused(summary="x", add=[{"section": "Key Rules", "text": "None"}])


def test_a_save_creates_the_tier_that_it_needs(agent):
    for path in agent.files():
        path.unlink()
    assert "does not exist yet" in agent.load()
    agent.add("A fact")
    assert [path.name for path in agent.without_runs()] == ["working.md"]
    assert f"## Last Updated\n\n{STAMP}\n" in agent.read()
