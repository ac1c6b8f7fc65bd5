"""Seeing, adding, correcting, confirming, sharing and removing entries on the page."""

import html
import json
import re

import pytest

from support.dashboard import running_dashboard
from support.project import MEMORY
from support.team import merged_note

pytestmark = pytest.mark.slow


def follow(person, page, words):
    """Open the first link to an entry whose text has these words."""
    link = re.search(rf'href="{person.home}(entries/[^"]*)">[^<]*{words}', page.html)[1]
    return person.get(html.unescape(link))


def test_an_entry_shows_its_id_its_file_and_the_write_that_made_it(in_each_layout):
    project = in_each_layout
    entry = project.remember("Use the blue queue", "Active Rules")
    write = json.loads(project.tierkeep("history", "--json").stdout)["writes"][0]["id"]
    project.remember("Something later")
    with running_dashboard(project) as server:
        page = server.visitor().get("agents/default")
    row = re.search(rf'(?s)id="entry-{entry}".*?</li>', page.html)[0]
    for part in (f">{entry}<", f"{MEMORY}/working.md", f"history/{write}", "saved by default"):
        assert part in row
    assert all(f">{control}<" in row for control in ("Edit", "Confirm", "Remove"))
    has_notes = project.store != project / "data/agents"
    assert (">Share<" in row) == ("Keep it to myself" in page.text) == has_notes


@pytest.mark.parametrize(
    ("kind", "place"), [("", "agents/default"), ("lesson", "agents/default"), ("fact", "shared")]
)
def test_an_entry_is_added_corrected_shared_and_removed(local, kind, place):
    with running_dashboard(local) as server:
        person = server.visitor()
        form = {"text": "Use the blue queue", "kind": kind, "private": "1", "back": place}
        page = person.post(f"{place}/remember", form)
        entry = re.search(r"Saved as (\w+)", page.text)[1]
        assert "saved by you" in page.text and "queued for the team" not in page.text
        person.post(f"entries/{entry}/correct", {"text": "Use the green queue"})
        assert "green queue" in local.known() and "blue queue" not in local.known()
        page = person.post(f"entries/{entry}/share", {"back": place})
        (note,) = local.root.glob("data/agents/*/notes/*.md")
        assert "green queue" in note.read_text() and note.name in page.text
        assert "note not merged yet" in page.text
        assert "Removed" in person.post(f"entries/{entry}/forget").text
        assert "green queue" not in local.known() and local.recall("green queue") == []


def test_a_team_note_is_corrected_and_removed(team):
    entry, path = merged_note(team, team.clone("author"), "Use the blue queue")
    reader = team.clone("reader")
    with running_dashboard(reader) as server:
        person = server.visitor()
        assert re.search(f"Team notes.*blue queue.*{path}", person.get("agents/default").text)
        person.post(f"entries/{entry}/correct", {"text": "Use the green queue"})
        assert "green queue" in reader.start()
        person.post(f"entries/{entry}/share")
        assert "green queue" in reader.read(path)
        assert "The team has it too" in person.post(f"entries/{entry}/forget").text
        assert "queue" not in reader.start()


def test_a_correction_does_not_overwrite_what_was_saved_since(project, person):
    entry = project.remember("Use the blue queue")
    seen = re.search(r'name="seen@[^"]*" value="(\w+)"', person.get(f"entries/{entry}").html)[1]
    project.tool("memory_save", {"replace": [{"id": entry, "text": "Use the red queue"}]})
    form = {"text": "Use the green queue", "seen": seen, "back": f"entries/{entry}"}
    page = person.post(f"entries/{entry}/correct", form)
    assert "has changed" in page.text and ">Use the green queue</textarea>" in page.html
    assert "red queue" in project.known()
    assert "text is empty" in person.post(f"entries/{entry}/correct", {"text": " "}).text


def test_a_finding_leads_to_its_entry_and_its_fix(project, person):
    project.write("src/auth.py", "DAY = 1\n")
    entry = project.remember("Sessions last a day", cites=["src/auth.py"])
    project.write("src/auth.py", "WEEK = 17\n")
    project.write("data/agents/MEMORY.md", "# Facts\n\n- Fine\n- A soft\u00adhyphen\n- Fine too\n")
    page = follow(person, person.get("audit"), "stale citation")
    assert "Sessions last a day" in page.text and "Confirm the entry" in page.text
    person.post(f"entries/{entry}/confirm")
    page = follow(person, person.get("audit"), "hidden character")
    assert "Take it out" in page.text and ">A softhyphen</textarea>" in page.html
    person.post(re.search(r'name="text@([^"]*)"', page.html)[1], {"text": "A softhyphen"})
    assert "No findings" in person.get("audit").text


def test_every_result_of_a_search_opens_and_an_archived_one_can_be_brought_back(project, person):
    project.compile_policy("memory: {limits: {long-term: 1024}}\n")
    entry = project.remember("The zebra printer jams", "History & Learnings")
    for number in range(8):
        project.remember(f"Lesson {number} " + f"word{number} " * 25, "History & Learnings")
    assert "zebra" not in project.known()
    page = follow(person, person.get("search?q=zebra"), "Open")
    assert "zebra printer jams" in page.text and "archived to make room" in page.text
    action = re.search(r'name="text@([^"]*)"', page.html)[1]
    person.post(action, {"text": "The zebra printer is fixed"})
    assert "zebra printer is fixed" in project.known()
    project.tool("memory_log", {"verb": "fix", "text": "Oiled the zebra"})
    project.tool("scope_open", {"scope": "zoo", "brief": "Buy a zebra"})
    project.write("data/agents/USER.md", "- I like a zebra\n")
    links = re.findall(r'href="/\w+/(entries/[^"]*)"', person.get("search?q=zebra").html)
    pages = [person.get(html.unescape(link)) for link in links]
    assert len(pages) >= 5 and all(p.status == 200 and "zebra" in p.text for p in pages)
    earlier = [p for p in pages if "printer jams" in p.text]
    assert earlier and all(f"entries/{entry}" in p.html and "Remove" not in p.text for p in earlier)


def test_recall_shows_what_it_did_and_what_a_session_would_be_told(project, person):
    project.remember("Use the blue queue", "Active Rules")
    lesson = {"cites": ["src/app.py"], "avoid": "pytest", "instead": "make test"}
    project.remember("The app needs its fixtures", "History & Learnings", **lesson)
    project.remember("The zebra printer jams on glossy paper", "History & Learnings")
    project.start()
    assert project.before("bash", {"command": "pytest"})["permissionDecision"] == "deny"
    project.start()
    assert "fixtures" in project.agent_reads("src/app.py")
    page = person.get("recall")
    assert re.search(r"1 for a file.*Calls held 30 days\s*1.*Latest calls held pytest", page.text)
    assert re.search("start of a session.*blue queue.*Never recalled.*zebra", page.text)
    assert "Holds pytest" in follow(person, page, "The app needs").text
    assert "And 1 call held" in person.get().text
    for query, words in (("file=src/app.py", "fixtures"), ("prompt=zebra+printer+jams", "glossy")):
        assert words in re.search("(?s)<pre>.*</pre>", person.get(f"recall?{query}").html)[0]
    assert "not a file in this" in person.get("recall?file=../x").text
