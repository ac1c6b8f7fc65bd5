"""Nothing fills up or ages out unseen, in either layout."""

from random import Random

import pytest

from memory.agent import DAY, Agent

pytestmark = pytest.mark.slow

PENDING, RULES = "Pending / Deferred", "Active Rules"


@pytest.fixture
def agent(in_each_layout):
    return Agent(in_each_layout)


def words(label, size=110):
    return f"{label} {'and so on ' * (size // 10)}end"


def recall(agent, query, **filters):
    return agent.call("memory_recall", query=query, **filters)["results"]


def at_start(agent):
    return agent.call("memory_load")["text"]


def fill_long_term(agent, each_time=lambda: None):
    for number in range(40):
        agent.now += DAY
        agent.add(words(f"filler{number}", 500), "History & Learnings")
        each_time()


def test_a_year_of_saves_has_no_refusal_and_loses_nothing(agent):
    chance, saved, told = Random(12), {}, ""
    sections = [PENDING, RULES, "Current State", "Decisions Made", "History & Learnings"]
    for number in range(730):  # Nobody ever removes anything.
        agent.now += DAY // 2
        agent.session = agent.run = f"run{number}"
        section, label = chance.choice(sections), f"item{number}z"
        result = agent.save(summary=words("Did"), add=[{"section": section, "text": words(label)}])
        saved[label] = section, result["added"][0]
        told += " ".join(result.get("notes", []))
    loaded = agent.load() + agent.load("long-term")
    kept = loaded + agent.archive()
    for label, (section, entry) in saved.items():
        assert label in kept
        if section in (PENDING, RULES) and label not in loaded:
            assert f'{entry}, "{label}' in told


def test_an_ignored_pending_item_is_raised_and_a_month_later_archived_with_a_notice(agent):
    item = agent.add("Ask about the walrus", PENDING)
    agent.now += 300 * DAY  # However long nobody was here, it is raised first.
    agent.save(summary="Back")
    agent.now += 29 * DAY
    agent.save(summary="Still ignoring it")
    assert "Ask about the walrus" in agent.load()
    agent.now += DAY
    assert f"The Pending item {item}" in agent.save(summary="And again")["notes"][0]
    assert "Some Pending items were archived" in at_start(agent)
    assert recall(agent, "walrus", kind="abandoned")[0]["entry"] == item
    agent.now += 8 * DAY
    assert "Pending items" not in at_start(agent)


def test_confirming_a_raised_pending_item_keeps_it(agent):
    item = agent.add("Ask about the walrus", PENDING)
    for _ in range(5):
        agent.now += 20 * DAY
        agent.save(summary="Work")
        agent.save(confirm=[item])
    assert "Ask about the walrus" in agent.load()


def test_rules_that_overflow_are_recalled_and_the_start_says_so(agent):
    assert "older rules" not in at_start(agent)
    rules = [agent.add(words(f"rule{number}z", 80), RULES) for number in range(60)]
    loaded = at_start(agent)
    assert "rule59z" in loaded
    assert "Some older rules did not fit" in loaded
    assert recall(agent, "rule0z", kind="overflow")[0]["entry"] == rules[0]


@pytest.mark.parametrize(
    ("use", "is_kept"),
    [
        (lambda agent, entry: None, False),
        (lambda agent, entry: agent.save(confirm=[entry]), True),
        (lambda agent, entry: agent.save(summary=f"Followed {entry}"), True),
        (lambda agent, entry: recall(agent, "walrus"), True),
    ],
    ids=["unused", "confirmed", "cited", "recalled"],
)
def test_using_an_old_decision_keeps_it(agent, use, is_kept):
    entry = agent.add("We chose the walrus", "Decisions Made")
    use(agent, entry)
    fill_long_term(agent)
    assert ("We chose the walrus" in agent.texts("long-term")) == is_kept


def test_entries_in_use_cannot_keep_new_ones_out(agent):
    fill_long_term(agent, lambda: agent.save(confirm=[e.id for e in agent.entries("long-term")]))
    assert any(text.startswith("filler38") for text in agent.texts("long-term"))
