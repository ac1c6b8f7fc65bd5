import json
import time

import pytest

from memory.agent import DAY
from tierkeep.approvals import requests
from tierkeep.memory import records

BY_HAND = """\
## Last Updated
2026-04-30

## Recent Actions
- 2026-04-20: Shipped 1.1
- 2026-04-10: Shipped 1.0

## Pending / Deferred
- [x] 2026-04-28 Rotate the keys
- [x] 2026-04-29 Renew the domain
- [x] Undated
- [ ] Ask ops (since 1 April 2026)
- Not done: the audit
"""


def maintain(agent, **arguments):
    result = agent.call("memory_maintain", **arguments)
    assert "error" not in result, result
    return result


def kinds(items):
    return [(item["action"], item.get("text")) for item in items]


def test_what_was_completed_over_a_week_ago_is_archived_and_the_stamp_stays(agent):
    agent.write(BY_HAND)
    before = agent.files()
    planned = maintain(agent, dry_run=True)
    assert agent.files() == before
    result = maintain(agent)
    assert result["actions"] == planned["actions"]
    assert [text for kind, text in kinds(result["actions"]) if kind == "completed"] == [
        "[x] 2026-04-28 Rotate the keys",
        "2026-04-10: Shipped 1.0",
    ]
    assert "Rotate" in agent.archive() and "Rotate" not in agent.read()
    assert agent.read().startswith("## Last Updated\n2026-04-30\n")
    assert maintain(agent)["actions"] == []
    agent.now += 8 * DAY
    maintain(agent)
    assert "[x]" not in agent.read() and "Not done" in agent.read() and "1.1" in agent.read()


def test_a_save_tidies_what_tools_wrote_says_so_and_spares_what_a_person_wrote(agent):
    agent.write(BY_HAND)
    agent.add("Done: the migration")
    agent.now += 7 * DAY
    assert "upkeep" not in agent.save(add=[{"section": "Decisions", "text": "One"}])
    agent.now += DAY
    result = agent.save(add=[{"section": "Decisions", "text": "Two"}])
    assert kinds(result["upkeep"]) == [("completed", "Done: the migration")]
    assert "Rotate" in agent.read() and "the migration" in agent.archive()


def test_three_repeats_become_one_entry_that_counts_them(agent):
    for number in range(4):
        agent.run, agent.now = f"run{number}", agent.now + 3600
        agent.save(summary="Checked the queue")
        assert len(agent.entries()) == (2 if number == 1 else 1)
    assert "repeated 4 times" in agent.load() and agent.archive().count("kind=collapsed") == 3


def test_entries_that_differ_in_a_number_a_sign_or_a_due_date_are_no_repeats(agent):
    state = "".join(f"- x {sign} 1\n" for sign in "<>=")
    pending = "".join(f"- 2026-06-0{day} Pay the rent\n" for day in "123")
    agent.write(f"## Current State\n{state}\n## Pending\n{pending}")
    maintain(agent)
    assert len(agent.entries()) == 6


def test_what_has_been_deferred_for_two_weeks_is_raised(agent):
    agent.write(BY_HAND)
    agent.add("Call QA", "Pending")
    agent.now += 13 * DAY
    assert kinds(maintain(agent)["attention"]) == [("deferred", "[ ] Ask ops (since 1 April 2026)")]
    agent.now += DAY
    assert "deferred for 14 days" in agent.load() and "deferred for 49 days" in agent.load()


@pytest.mark.parametrize(("expires", "lasts"), [("2h", 7199), ("2026-05-07", DAY + 16 * 3600)])
def test_an_entry_is_marked_once_it_has_expired_and_goes_with_the_next_save(agent, expires, lasts):
    agent.add("No deploys", "Active Rules", expires=expires)
    agent.now += lasts
    assert "[expired" not in agent.load()
    agent.now += 3600
    assert "[expired" in agent.load()
    assert kinds(agent.save(summary="Work")["upkeep"]) == [("expired", "No deploys")]
    assert "No deploys" in agent.archive()


def test_saying_an_entry_again_moves_its_expiry(agent):
    entry = agent.add("No deploys", expires="1d")
    agent.now += 2 * DAY
    assert agent.add("No deploys", expires="2026-06-01") == entry
    assert agent.entries()[0].fields["expires"] == "2026-06-01"


def test_an_expiry_that_is_unclear_past_or_in_core_is_refused(agent):
    for expires in ("soon", "2026-13-01", "2026-05-05", "0d", "-1d", "9999-12-31", "²d"):
        assert "`expires`" in agent.refused(
            add=[{"section": "Ideas", "text": "x", "expires": expires}]
        )
    assert "core" in agent.refused(add=[{"section": "Mission", "text": "x", "expires": "1d"}])


def test_an_old_rule_is_proposed_once_and_approval_moves_it_with_its_id(agent):
    agent.now = time.time() - 15 * DAY - 3600
    rule, other = (agent.add(text, "Active Rules") for text in ("Squash merges", "Sign tags"))
    agent.now += 13 * DAY
    assert maintain(agent)["attention"] == []
    agent.now = time.time()
    maintain(agent, dry_run=True)
    assert requests.pending(agent.repo, agent.now) == []
    first, second = (item["request"] for item in maintain(agent)["attention"])
    assert [item["request"] for item in maintain(agent)["attention"]] == [first, second]
    assert agent.project.tierkeep("approve", first).returncode == 0
    assert [(e.id, e.section.name) for e in agent.entries("core")][-1] == (rule, "Key Rules")
    assert agent.texts() == ["Sign tags"]
    agent.save(replace=[{"id": other, "text": "Sign nothing"}])
    assert "changed since" in agent.project.tierkeep("approve", second).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_old_events_become_records_but_milestones_and_the_format_stay(agent, encoding):
    kept = [
        "[2025-01-01T09:00:00-05:00] create: memory began, log format 1",
        "[2025-01-02T09:00:00-05:00] milestone: first release",
        "a line with no date",
        "[2026-04-07T09:00:00-05:00] fix: recent",
    ]
    old = ["[2026-04-05T09:00:00-05:00] fix: café", "  and more"]
    agent.write("\r\n".join([*kept[:3], *old, kept[3], ""]).encode(encoding), "events.log")
    assert maintain(agent)["actions"] == [{"action": "events", "lines": 2}]
    assert (agent.folder / "events.log").read_bytes() == "\r\n".join([*kept, ""]).encode(encoding)
    (record,) = records.parse(agent.archive().encode())
    assert (record.facts["kind"], record.body) == ("events", "\n".join(old))


def test_a_save_prunes_a_large_log(agent):
    agent.write("[2026-01-05T09:00:00-05:00] fix: something\n" * 3000, "events.log")
    assert agent.save(summary="Work")["upkeep"] == [{"action": "events", "lines": 3000}]
    assert agent.archive().count("fix: something") == 3000 and agent.read("events.log") == ""


def test_maintain_brings_a_tier_within_its_limit(agent):
    agent.write("## Current State\n" + "".join(f"- Fact {n} {'x' * 90}\n" for n in range(60)))
    assert {item["action"] for item in maintain(agent)["actions"]} == {"evicted"}
    assert len(agent.read()) <= 5120 and "Fact 0 " in agent.archive()


def test_the_command_keeps_up_every_agent_and_reports_a_file_that_it_cannot_use(agent):
    conflict = "<<<<<<< a\n- [x] 2020-01-01 Old\n>>>>>>> b\n"
    agent.write(conflict)
    agent.project.write("data/agents/other/working.md", "## Pending\n- [x] 2020-01-01 Old\n")
    assert "archived" in agent.project.tierkeep("maintain", "other", "--dry-run").stdout
    done = agent.project.tierkeep("maintain", "--json")
    default, other = json.loads(done.stdout)["agents"]
    assert done.returncode == 1 and "conflict" in default["problems"][0]
    assert agent.read() == conflict and kinds(other["actions"])[0][0] == "completed"
    assert "no agent 'nobody'" in agent.project.tierkeep("maintain", "nobody").stderr


def test_an_overdue_item_becomes_a_task_once(agent):
    agent.project.compile_policy("tasks: true")
    agent.add("Ask ops for the keys", "Pending / Deferred")
    agent.now += 13 * DAY
    assert maintain(agent)["actions"] == []
    agent.now += DAY
    assert maintain(agent, dry_run=True)["actions"] == []
    assert kinds(maintain(agent)["actions"]) == [("made-task", "Ask ops for the keys")]
    assert maintain(agent)["actions"] == []
    assert [task["title"] for task in agent.call("list_tasks")["tasks"]] == ["Ask ops for the keys"]


def test_an_item_is_not_marked_as_told_where_the_task_cannot_be_made(agent):
    agent.project.compile_policy("tasks: true")
    agent.write("## Pending / Deferred\n- Ask ops <!-- tk id=k3f9x2bc at=2020-01-01 -->\n")
    assert agent.project.launcher("tool", "memory_save", '{"summary": "One"}').returncode == 0
    assert kinds(maintain(agent)["actions"]) == [("made-task", "Ask ops")]


def test_a_save_makes_that_task_too(agent):
    agent.project.compile_policy("tasks: true")
    agent.add("Ask ops for the keys", "Pending / Deferred")
    agent.now += 14 * DAY
    agent.save(summary="One")
    agent.save(summary="Two")
    assert len(agent.call("list_tasks")["tasks"]) == 1


def test_without_a_task_list_an_overdue_item_is_sent_once_there_is_a_notify_command(agent):
    agent.add("Ask ops for the keys", "Pending / Deferred")
    agent.now += 14 * DAY
    assert maintain(agent)["actions"] == []
    agent.project.compile_policy("approvals: {notify: 'cat > /dev/null'}")
    assert kinds(maintain(agent)["actions"]) == [("notified", "Ask ops for the keys")]
    assert maintain(agent)["actions"] == []


def test_a_long_term_entry_that_core_or_a_skill_already_says_is_offered_for_removal(agent):
    rule, step = "Always squash commits before merging", "Put breaking changes first in the notes"
    agent.write(f"## Rules\n- {rule}\n", "core.md")
    skill = f"---\nname: release\ndescription: Releases\n---\n- Tag it.\n- {step}.\n"
    agent.project.write(".github/skills/release/SKILL.md", skill)
    agent.write(f"## Patterns\n- {rule}\n- {step}\n- Notes go out on Fridays\n", "long-term.md")
    found = maintain(agent)["attention"]
    assert kinds(found) == [("in-core", rule), ("in-skill", step)]
    assert found[1]["skill"] == "release" and len(agent.texts("long-term")) == 3
