import shutil

from memory.agent import DAY, Agent
from support.project import Project

SEEN = "The cache test fails on Mondays"


def promote(agent, run="run1", **arguments):
    agent.run = run
    result = agent.call("memory_promote", **arguments)
    assert "error" not in result, result
    return result


def test_an_observation_becomes_a_pattern_in_its_third_run_and_keeps_its_id(agent):
    entry = agent.add(SEEN, cites=["src/app.py"])
    assert [promote(agent, run, id=entry)["confirmed"] for run in "aabb"] == [1, 1, 2, 2]
    assert agent.texts("long-term") == []
    agent.now += DAY
    assert promote(agent, "c", text=SEEN.lower() + ".")["promoted"]
    promote(agent, "d", id=entry)
    promote(agent, "d", id=entry)
    (pattern,) = agent.entries("long-term")
    assert pattern.text.endswith("(first seen 2026-05-06, confirmed 4 times)")
    assert (pattern.id, pattern.section.name) == (entry, "Recurring Patterns")
    assert pattern.cites == ["src/app.py"] and agent.texts() == []


def test_confirmations_outlive_the_entry_and_add_up_across_clones(agent, tmp_path):
    other = Agent(Project(shutil.copytree(agent.project.root, tmp_path / "clone")))
    other.session, other.now = "session-2", agent.now + 1
    entry = agent.add(SEEN)
    promote(agent, "a", id=entry)
    agent.save(remove=[entry])
    promote(other, "b", text=SEEN)
    shutil.copytree(*(a.folder / "observations" for a in (other, agent)), dirs_exist_ok=True)
    assert promote(agent, "c", id=entry)["confirmed"] == 3
    assert [pattern.id for pattern in agent.entries("long-term")] == [entry]


def test_other_words_for_an_observation_are_offered_and_not_counted(agent):
    first = promote(agent, "a", text=SEEN)
    second = promote(agent, "b", text="On Mondays the cache test often fails")
    assert second["confirmed"] == 1 and second["similar"] == [{"id": first["id"], "text": SEEN}]


def test_what_core_or_a_skill_says_is_refused_but_its_opposite_is_not(agent):
    agent.write("## Key Rules\n- Always run the linter before a commit\n", "core.md")
    agent.project.write(
        ".github/skills/db/SKILL.md", "# DB\nBe careful. Seeds need a\nmigration.\n"
    )
    assert "core.md" in agent.refused("memory_promote", text="Run the linter before commits")
    assert "db/SKILL.md" in agent.refused("memory_promote", text="Seeds need a migration")
    assert promote(agent, text="Seeds never need a migration")["confirmed"] == 1


def test_milestones_lessons_and_reasoned_decisions_go_straight_in_once(agent):
    entry = agent.add("Use Postgres", expires="1d")
    assert "`reason`" in agent.refused("memory_promote", kind="decision", id=entry)
    assert promote(agent, kind="decision", id=entry, reason="We need locks")["id"] == entry
    for kind, text in [("milestone", "Shipped 1.0"), *[("lesson", "# Seed last")] * 2]:
        promote(agent, kind=kind, text=text)
    assert agent.texts("long-term") == [
        "Shipped 1.0",
        "\\# Seed last",
        "Use Postgres. Reason: We need locks",
    ]
    assert agent.texts() == [] and "expires" not in agent.read("long-term.md")


def test_a_near_duplicate_is_saved_and_offered_for_merging(agent):
    first = promote(agent, kind="lesson", text="Run migrations before seeding the database")
    second = promote(
        agent, kind="lesson", text="Always run the migration before seeding a database"
    )
    assert second["similar"][0]["id"] == first["id"]
    assert agent.call("memory_maintain")["attention"][0]["to"] == first["id"]


def test_raw_data_is_refused_and_prose_about_data_is_not(agent):
    for dump in (
        '{"id": 1, "name": "a"}',
        '[{"id": 1}, {"id": 2}]',
        "a,b,c\n1,2,3\n4,5,6\n7,8,9",
        'Traceback (most recent call last):\n  File "a.py"',
        "2026-05-06 07:30:00 INFO up\n" * 3,
        "12.5 " * 30,
        "word " * 300,
    ):
        assert "raw data" in agent.refused("memory_promote", kind="lesson", text=dump)
    promote(agent, kind="lesson", text='The API answers {"ok": false} at 07:30, 08:30 and 09:30')
    assert "nothing to promote" in agent.refused("memory_promote")
    assert "no observation" in agent.refused("memory_promote", id="nothing")
