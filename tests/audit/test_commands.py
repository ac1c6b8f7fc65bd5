import time

import pytest

from support.project import MEMORY

TOKEN = "ghp_" + "a1B2" * 9
SKILL = ".github/skills/ours/SKILL.md"
AGENT = ".github/agents/ours.agent.md"


def test_a_fresh_init_passes_everything_and_is_not_changed(project, command):
    before = project.files()
    assert command("audit", "--fix") == (0, "No findings.\n")
    assert {finding["status"] for finding in command("check", "--json")[1]["findings"]} == {"ok"}
    assert command("status", "--json")[1]["fleet"]["template_compliance"] == 100
    assert project.files() == before


def test_audit_puts_the_worst_first_and_repeats_no_secret_or_control_character(project, command):
    text = f"Last updated: 2020-01-01\n## Pending\n- \x1b[2J {TOKEN}\n"
    project.write(f"{MEMORY}/working.md", text)
    status, report = command("audit", "--json")
    assert status == 1
    assert [f["severity"] for f in report["findings"]] == ["high", "high", "low", "low"]
    shown = command("audit")[1] + command("check")[1] + str(report)
    assert TOKEN not in shown and "\x1b" not in shown and "[U+001B]" in shown


def test_an_unknown_agent_is_refused(command):
    for name in ("audit", "status"):
        status, said = command(name, "--agent", "../nobody")
        assert status == 1 and "There is no agent" in said


def test_status_is_an_aligned_table_that_marks_a_tier_over_its_limit(project, command):
    project.write("data/agents/a-rather-long-name/core.md", "x" * 6000)
    status, shown = command("status")
    table = shown.partition("\n\n")[0].splitlines()
    assert status == 0 and len({len(line) for line in table}) == 1
    assert table[1].split()[:3] == ["a-rather-long-name", "!6000", "-"]


def test_check_does_not_fail_because_time_has_passed(project, command, monkeypatch):
    project.remember("Ship tomorrow, by 2030-01-01", "Pending / Deferred")
    project.write(
        "cron.json", '{"jobs": [{"id": "a", "schedule": "0 6 * * *", "agent": "default"}]}'
    )
    later = time.time() + 20 * 365 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert (command("audit")[0], command("check")[0]) == (1, 0)


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        (SKILL, "# Ours", "does not start with front matter"),
        (SKILL, "---\nname: ours\n", "no `---` line closes"),
        (SKILL, "---\nname: ours\n---\n", "has no `description`"),
        (SKILL, "---\nname: other\ndescription: A\n---\n", "not its folder's"),
        (SKILL, "---\nname: Our--s\ndescription: A\n---\n", "single hyphens"),
        (SKILL, f"---\nname: ours\ndescription: {'a' * 1025}\n---\n", "more than 1,024"),
        (SKILL, "---\nname: ours\ndescription: Use when: asked\n---\n", "line 3"),
        (SKILL, "---\n- a\n---\n", "not a set of keys"),
        (AGENT, "---\ndescription: [\n---\n", "ours.agent.md, line"),
        (AGENT, "---\ndescription: A\ntools: {a: b}\n---\n", "not a list of names"),
        (AGENT, b"\0\1\2", "cannot be read"),
    ],
    ids=lambda value: ascii(value)[-25:],
)
def test_check_names_the_fault_of_a_skill_or_an_agent_file(project, command, path, text, said):
    project.write(path, text)
    status, shown = command("check")
    assert status == 1 and said in shown


def test_check_accepts_sound_files_however_they_were_saved(project, command):
    skill = "---\r\nname: ours\r\ndescription: >\r\n  Café\r\nmetadata: {a: b}\r\n---\r\n"
    project.write(SKILL, skill.encode("utf-8-sig"))
    project.write(AGENT, "---\ndescription: A\ntools: [read]\n---\n")
    status, shown = command("check")
    assert status == 0 and "hides our tools" in shown


def test_check_finds_two_agents_of_one_name(project, command):
    for name in "ab":
        project.write(f".github/agents/{name}.agent.md", "---\nname: Twin\ndescription: A\n---\n")
    assert "the same `name`" in command("check")[1]
