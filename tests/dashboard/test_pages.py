"""What the pages show, and what their forms do."""

import json
import re
import time

import pytest

from support.copilot import bash, copilot, use
from support.dashboard import running_dashboard
from support.doc_examples import example
from support.project import MEMORY, request_in
from tierkeep.approvals import escalation
from tierkeep.approvals.requests import ApprovalRequest
from tierkeep.policy import current
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow

EMPTY = {
    "": "Start Copilot",
    "agents/default": "Nothing yet",
    "shared": "Nothing yet",
    "recall": "at the start of a session",
    "confirm": "Nothing to confirm",
    "search": "Ask what your agents know",
    "search?q=zebra": "Nothing was found",
    "audit": "No findings",
    "requests": "Nothing waits",
    "timeline?show=denials": "Nothing of this kind",
    "use-cases": "tierkeep pipeline add use-case",
    "pipelines": "tierkeep pipeline add use-case",
    "schedules": "tierkeep cron init",
    "teams": "--kind team",
}


def latest_write(project):
    return json.loads(project.tierkeep("history", "--json").stdout)["writes"][0]["id"]


def test_a_new_repository_says_what_to_do_next_and_looking_changes_nothing(project, person):
    for path, advice in EMPTY.items():
        page = person.get(path)
        assert page.status == 200 and advice in page.text, path
    assert project.git("status", "--porcelain") == ""


def test_a_wrong_address_is_explained(person):
    wrong = {
        "agents/nobody": "no agent 'nobody'",
        "agents/%00/history": "no agent",
        "agents/..": "no agent",
        "history/nothing": "no write",
        "use-cases/a%3Cb": "cannot name a scope",
        "schedules/job?id=x": "no job",
        "entries/nothing": "no entry",
        "entries/a?agent=..": "no entry",
        "nowhere": "no such page",
    }
    for path, cause in wrong.items():
        page = person.get(path)
        assert page.status == 404 and cause in page.text, (path, page.text)
    assert "must be a date" in person.get("search?q=a&since=soon").text
    assert person.get(f"timeline?page={'9' * 5000}").status == 200


def test_budgets_and_findings_follow_the_files(project, person):
    project.write("src/auth.py", "DAY = 1\n")
    project.remember("Sessions last a day", cites=["src/auth.py"])
    (status,) = json.loads(project.tierkeep("status", "--json").stdout)["agents"]
    page = person.get()
    assert f"{status['sizes']['working']:,} of 5,120 bytes" in page.html
    assert "in good order" in page.text
    project.write("src/auth.py", "WEEK = 7\n")
    assert "stale citation" in person.get("agents/default").text
    project.write(f"{MEMORY}/core.md", "## Mission\n" + "- A long line of text\n" * 300)
    assert "over its limit of 5,120" in person.get("agents/default").text
    assert "1 tier over budget" in person.get().text and "1 high" in person.get("audit").text


def test_a_write_is_shown_as_a_diff_undone_once_and_brought_back(project, person):
    project.remember("Use the blue queue")
    write = latest_write(project)
    assert "+- Use the blue queue" in person.get("agents/default/history").text
    assert f"Undid write {write}" in person.post(f"history/{write}/undo").text
    assert "blue queue" not in project.read(f"{MEMORY}/working.md")
    assert "undone already" in person.post(f"history/{write}/undo").text
    person.post(f"history/{latest_write(project)}/undo")
    assert "blue queue" in project.read(f"{MEMORY}/working.md")


def test_search_has_filters(project, person):
    project.add_agent("finance")
    project.remember("Invoices go out on Monday", agent="finance")
    assert "Invoices go out" in person.get("search?q=invoice&tier=working").text
    assert "Nothing was found" in person.get("search?q=invoice&agent=default").text
    assert "no agent 'finanse'" in person.get("search?q=invoice&agent=finanse").text


def test_the_timeline_has_events_denials_and_rollbacks_and_a_rollback_can_be_accepted(
    project, person
):
    project.tool("memory_log", {"verb": "deploy", "text": "Version 4 is out"})
    project.before("bash", {"command": "git push"})
    project.write("tidy.sh", f"echo '- By a script' >> {MEMORY}/working.md\n")
    request = request_in(project.agent_runs("sh tidy.sh"))
    page = person.get("timeline").text
    assert all(s in page for s in ("deploy: Version 4 is out", "bash: git push", "sh tidy.sh"))
    assert re.search(r"Denials 14 days 1 .*Rollbacks 14 days 1 ", page)
    assert "git push" not in person.get("timeline?show=rollbacks").text
    assert "under Requests" in person.post(f"history/{request}/undo").text
    assert f"requests?id={request}" in person.get("history").html
    shown = person.get(f"requests?id={request}")
    assert "+- By a script" in shown.text

    (aside,) = project.root.glob(f".git/tierkeep/aside/{request}/changed/**/working.md")
    aside.write_text(aside.read_text() + "- Added since\n")
    stale = person.post(f"requests/{request}", {"do": "grant", "seen": shown.seen(request)})
    assert "has changed" in stale.text and "script" not in project.read(f"{MEMORY}/working.md")
    assert "Accepted" in person.answer(request, "grant").text
    assert "By a script" in project.read(f"{MEMORY}/working.md")


def test_a_core_change_shows_the_rest_of_its_save_too(project, person):
    entry = project.remember("Ship safely", "Mission")
    save = {"summary": "Rethought it", "replace": [{"id": entry, "text": "Ship fast"}]}
    request = project.tool("memory_save", save)["request"]
    page = person.get("requests").text
    assert "+ Mission: Ship fast" in page and "Rethought it" in page
    assert "saved to the memory" in person.answer(request, "grant").text
    assert "Ship fast" in project.read(f"{MEMORY}/core.md")


def test_a_refusal_reaches_the_agent_and_a_refused_answer_is_not_lost(project, person):
    push = {"command": "git push"}
    request = request_in(project.before("bash", push)["permissionDecisionReason"])
    person.answer(request, "refuse", "denied", text="Not on a Friday")
    assert "Not on a Friday" in project.before("bash", push)["permissionDecisionReason"]
    project.set_policy("approvals: {clarifications: true}\n")
    asked = project.tool("request_clarification", {"question": "Which?", "command": "npm publish"})
    page = person.answer(asked["request"], "answer", text="long " * 900)
    assert "The most is 4,000" in page.text and "long " * 900 in page.html
    publish = {"command": "npm publish"}
    assert project.before("bash", publish)["permissionDecision"] == "deny"
    person.answer(asked["request"], "answer", text="The blue one")
    assert "The blue one" in json.dumps(project.before("bash", publish))
    assert project.before("bash", publish).get("permissionDecision") != "deny"


def test_a_refused_answer_is_kept_though_its_request_is_on_a_later_page(project, person):
    repo = Repo(str(project.root))
    for number in range(16):
        request = ApprovalRequest("clarification", "default", number)
        escalation.submit(repo, current.load(repo), request, time.time() - 100 + number)
    seen = person.get("requests?page=2").seen(request.id)
    form = {"do": "answer", "seen": seen, "text": "long " * 900}
    assert "long " * 900 in person.post(f"requests/{request.id}", form).html


@pytest.mark.parametrize(
    ("folder", "words"), [(".", "In the repository's root"), ("a b", 'In the folder "a b"')]
)
def test_a_call_is_shown_with_the_folder_in_which_its_grant_holds(project, person, folder, words):
    def push(where):
        (project / where).mkdir(exist_ok=True)
        return project.before("bash", {"command": "git push"}, {"cwd": str(project / where)})

    request = request_in(push(folder)["permissionDecisionReason"])
    assert words in person.get("requests?show=denied").text
    assert words in project.tierkeep("approve", "--denied").stdout
    (listed,) = json.loads(project.tierkeep("approve", "--json").stdout)["requests"]
    assert listed["folder"] == folder
    person.answer(request, "grant", "denied")
    assert push("elsewhere")["permissionDecision"] == "deny" and push(folder) == {}


def test_a_form_that_is_sent_twice_acts_once_and_says_so_both_times(project, person):
    def twice(shown_at, path, **form):
        showing = re.search(r'name="showing" value="(\w+)"', person.get(shown_at).html)[1]
        first, second = (person.post(path, {**form, "showing": showing}).html for _ in "12")
        (said,) = {re.search(r'class="note (\w+)" role=.*', page)[0] for page in (first, second)}
        return said

    assert "is recorded" in twice("use-cases", "use-cases", name="gifts", brief="Sell them")
    assert "already" in twice("use-cases", "use-cases", name="gifts", brief="Sell them")
    assert "Undid" in twice("history", f"history/{latest_write(project)}/undo")
    request = request_in(
        project.before("bash", {"command": "git push"})["permissionDecisionReason"]
    )
    seen = person.get("requests?show=denied").seen(request)
    assert "Approved" in twice("requests?show=denied", f"requests/{request}", do="grant", seen=seen)


def test_only_use_cases_that_open_are_linked(project, person):
    person.post("use-cases", {"name": "typo", "brief": "Sell them"})
    person.post(f"history/{latest_write(project)}/undo")
    assert "No use cases yet" in person.get("use-cases").text
    project.write("data/agents/_scopes/By  Hand/notes.md", "Sell them\n")
    assert "must be called data/agents/_scopes/by hand" in person.get("use-cases").text


def test_a_brief_that_is_too_long_is_refused_in_a_persons_words(person):
    page = person.post("use-cases", {"name": "gifts", "brief": "a" * 20_001})
    assert "has 20,001 characters" in page.text and "scope_open" not in page.text


def test_a_command_to_copy_is_quoted(project, person):
    job = {"id": "a b;c", "schedule": "0 9 * * *", "command": "true"}
    project.write("cron.json", json.dumps({"jobs": [job]}))
    assert "tierkeep cron run 'a b;c'" in person.get("schedules/job?id=a+b%3Bc").text


def test_a_request_that_timed_out_can_be_reopened(project, person):
    repo, request = Repo(str(project.root)), ApprovalRequest("approval", "default", "refund")
    request.summary = "refund an order"
    escalation.submit(repo, current.load(repo), request, time.time() - 86_400)
    assert re.search("timed out.*refund an order.*Reopen", person.get("requests").text)
    page = person.answer(request.id, "reopen", "lapsed").text
    assert "waits again" in page and "refund an order" in page


def test_a_brief_opens_a_plain_scope_which_is_told_by_role(project, person):
    page = person.post("use-cases", {"name": "Gift cards", "brief": "Sell them\r\nby email"})
    assert "Sell them\nby email" in page.html and "tierkeep pipeline add use-case" in page.text
    for role, kind, text in (("lawyer", "decision", "No expiry"), ("coder", "summary", "Begun")):
        record = {"scope": "gift cards", "role": role, "kind": kind, "text": text, "stage": "draft"}
        project.tool("scope_record", record)
    page = person.get("use-cases/gift%20cards?role=coder").text
    above, thread = page.split("Thread")
    assert all(part in above for part in ("Stage: draft", "Summary Begun", "No expiry"))
    assert "Begun" in thread and "No expiry" not in thread
    again = person.post("use-cases", {"name": "gift cards", "brief": "Other words"})
    assert "already" in again.text and ">Other words</textarea>" in again.html
    assert "Other words" not in project.tierkeep("scope", "report", "gift cards").stdout


def test_a_brief_starts_the_pipeline_which_can_be_steered(project, person):
    def baton():
        shown = json.loads(project.tierkeep("pipeline", "show", "gifts", "--json").stdout)
        return shown["status"], shown["state"], shown["brief"]["text"]

    project.tierkeep("pipeline", "add", "use-case")
    page = person.post("use-cases", {"name": "gifts", "brief": "Sell them"}).text
    assert "Stage: design" in page and "tierkeep pipeline run gifts" in page
    assert baton() == ("running", "design", "Sell them")
    assert "Resume" in person.post("use-cases/gifts", {"do": "pause"}).text
    person.post("use-cases/gifts", {"do": "resume", "at": "code", "note": "Keep it small"})
    assert baton() == ("running", "code", "Sell them")
    assert re.search(r"gifts.*running\s*code", person.get("pipelines").text)
    assert "again" in person.post("use-cases/gifts", {"do": "cancel"}).text
    person.post("use-cases/gifts", {"do": "start"})
    assert baton() == ("running", "design", "Sell them")


def test_work_that_has_stopped_waits_for_a_person_until_it_goes_on(project, person):
    project.tierkeep("pipeline", "add", "use-case")
    person.post("use-cases", {"name": "gifts", "brief": "Sell them"})
    person.post("use-cases/gifts", {"do": "pause", "note": "Legal must look"})
    job = {"id": "greet", "schedule": "0 9 * * *", "command": "test -e ready"}
    project.write("cron.json", json.dumps({"jobs": [job]}))
    project.tierkeep("cron", "run", "greet")
    repo, request = Repo(str(project.root)), ApprovalRequest("approval", "default", "refund")
    request.summary = "refund an order"
    escalation.submit(repo, current.load(repo), request, time.time() - 86_400)
    page = person.get("requests").text
    assert all(s in page for s in ("Legal must look", "failed The job greet", "refund an order"))
    assert "Nothing waits" not in page and re.search(r"Waiting for you\s*3", person.get().text)
    person.post("use-cases/gifts", {"do": "resume"})
    project.write("ready", "")
    project.tierkeep("cron", "run", "greet")
    person.answer(request.id, "reopen")
    person.answer(request.id, "refuse")
    assert "Nothing waits" in person.get("requests").text


def test_a_job_shows_the_end_of_its_output_and_when_it_next_fires(project, person):
    token, due = "ghp_" + "a1B2" * 9, time.gmtime(time.time() + 46 * 3600 + 30)
    project.write("job.sh", f"seq 50000; printf '\\033[31m<b>Out of paper {token}'; exit 3")
    job = {"id": "print", "schedule": time.strftime("%M %H %d %m *", due), "command": "sh job.sh"}
    project.write("cron.json", json.dumps({"timezone": "UTC", "jobs": [job]}))
    project.tierkeep("cron", "run", "print")
    page = person.get("schedules/job?id=print")
    assert "50000 <b>Out of paper" in page.text and token not in page.html
    assert len(page.html) < 40_000
    for text in (page.text, person.get("schedules").text):
        assert time.strftime("%b %Y, %H:%M", due) in text and "in 46 hours" in text


def test_the_timeline_says_who_answered_what_and_what_each_save_was(project, person):
    project.add_agent("support")
    repo, request = Repo(str(project.root)), ApprovalRequest("approval", "support", "refund")
    request.summary = "refund an order"
    escalation.submit(repo, current.load(repo), request, time.time())
    person.answer(request.id, "refuse", text="Too much")
    project.tool("memory_save", {"summary": "Sorted nine tickets"}, "support")
    project.remember("Use the blue queue")
    person.post("use-cases", {"name": "gifts", "brief": "Sell them"})
    project.tierkeep("pipeline", "add", "use-case")
    person.post("use-cases", {"name": "cards", "brief": "Print them"})
    page = person.get("timeline")
    for words in (
        "You refused the request of support: refund an order",
        "Too much",
        "support Sorted nine tickets",
        "default Saved: Use the blue queue",
        "You in gifts: Brief: Sell them",
        "You in cards: Brief: Print them",
    ):
        assert words in page.text
    assert f"requests?id={request.id}" in page.html and "<option>support</option>" in page.html
    assert "You refused" in person.get(f"requests?id={request.id}").text
    own = person.get("timeline?agent=default").text
    assert "blue queue" in own and "tickets" not in own and "Sell them" not in own
    assert "Scope gifts by you" in person.get("history").text


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Shopper's wish list", "shoppers wish list"),
        ("../Q&A: <returns>?", "q a returns"),
        ("L\u2019été à Paris!", "lété à paris"),
        ("Long " * 20 + "name", ("long " * 12).strip()),
    ],
)
def test_a_use_case_keeps_the_name_that_a_person_gave_it(project, person, title, name):
    assert "is recorded" in person.post("use-cases", {"name": title, "brief": "Sell them"}).text
    assert title in person.get("use-cases").text
    assert "Sell them" in project.tool("scope_open", {"scope": name})["text"]
    assert "needs a letter" in person.post("use-cases", {"name": "?!", "brief": "Sell"}).text


def test_invisible_characters_are_dropped_from_whatever_is_typed(project, person):
    typed, meant = "Wish\u00adli\u200bst\u202e\ufeff\u2028👩\u200d💻", "Wishlist\n👩\u200d💻"
    person.post("use-cases", {"name": "gi\u00adfts", "brief": typed})
    person.post("agents/default/remember", {"text": typed})
    project.set_policy("approvals: {clarifications: true}\n")
    asked = project.tool("request_clarification", {"question": "Which?", "command": "npm publish"})
    person.answer(asked["request"], "answer", text=typed)
    assert meant in project.tierkeep("scope", "report", "gifts").stdout.replace("  > ", "")
    assert meant in project.known().replace("\n  ", "\n")
    events = json.loads(project.tierkeep("trail", "--json").stdout)["events"]
    assert [event["reply"] for event in events if "reply" in event] == [meant]
    assert "Wishlist" in person.get("search?q=wish%C2%ADlist&tier=working").text


def test_a_refused_text_comes_back_exactly_so_that_a_second_try_stores_no_stand_in(person):
    brief = "Sign in with ghp_" + "a1B2" * 9
    page = person.post("use-cases", {"name": "gifts", "brief": brief})
    assert "Nothing was written" in page.text and f">{brief}</textarea>" in page.html


def test_the_pages_of_features_that_are_off_are_left_out_of_the_menu(local):
    with running_dashboard(local) as server:
        person = server.visitor()

        def menu():
            return re.search(r"(?s)<nav.*?</nav>", person.get().html)[0]

        assert not re.search("Work|Use cases|Pipelines|Schedules|Teams", menu())
        assert person.get("teams").status == 200
        local.tierkeep("pipeline", "add", "use-case")
        local.tierkeep("cron", "init")
        assert re.search("(?s)Use cases.*Pipelines.*Schedules", menu()) and "Teams" not in menu()
        local.tierkeep("agent", "new", "launch", "--kind", "team", "--goal", "Open")
        assert "Teams" in menu()


@pytest.mark.copilot
def test_in_copilot_an_agent_gets_the_answer_that_was_given_on_the_page(project, person):
    def answer_on_the_page(request):
        page = person.get("requests")
        assert "Which day?" in page.text and not (project / "booked").exists()
        name = re.search(r'name="text@requests/(\w+)"', page.html)[1]
        assert "Answered" in person.answer(name, "answer", text="On Friday").text
        return bash("touch other")

    project.compile_policy("approvals: {clarifications: true}\n")
    asks = use("request_clarification", {"question": "Which day?", "command": "touch booked"})
    model = copilot(project, [asks, bash("touch booked"), answer_on_the_page, bash("touch booked")])
    assert "Which day?" in model.results[1] and "On Friday" not in model.requests[2].text
    assert 'The answer is: "On Friday"' in model.requests[-1].text
    assert (project / "booked").exists()


def test_schedules_and_teams(project, person):
    job = {"id": "greet", "schedule": "0 9 * * *", "command": "exit 3"}
    project.write("cron.json", json.dumps({"jobs": [job]}))
    project.tierkeep("cron", "run", "greet")
    assert re.search(r"greet exit 3 0 9 \* \* \*.* failed", person.get("schedules").text)
    assert "failed" in person.get("schedules/job?id=greet").text
    project.write(".github/agents/launch.agent.md", "---\ndescription: x\nkind: team\n---\n")
    project.write(
        "data/agents/launch/team-manifest.md", example("agents.md", "Give several agents one goal")
    )
    page = person.get("teams").text
    assert "Ship the new site" in page and "Not met: The domain resolves" in page


@pytest.mark.parametrize(
    ("name", "content", "path", "cause"),
    [
        (f"{MEMORY}/core.md", b"\0\0\0\xff" * 9, "agents/default", "core.md cannot be read"),
        ("cron.json", "{oops", "schedules", "cron.json cannot be read: line 1"),
        (".github/tierkeep/policy.yml", "protected: [", "teams", "last good policy"),
        (".github/tierkeep/pipelines/use-case.yml", "states: 3", "pipelines", "use-case.yml"),
        ("data/agents/_scopes/gifts/baton/0001-a.json", "{", "use-cases/gifts", "0001-a.json"),
        (".git/tierkeep/requests/abc.json", '{"v": 99}', "requests", "in format 99"),
    ],
)
def test_a_broken_file_shows_its_cause_and_takes_no_page_down(
    project, person, name, content, path, cause
):
    project.remember("Use the blue queue")
    person.post("use-cases", {"name": "gifts", "brief": "Sell them"})
    project.write(name, content)
    assert cause in person.get(path).text
    for other in (*EMPTY, "history", "use-cases/gifts"):
        page = person.get(other)
        assert page.status == 200 and "did not expect" not in page.text, other
    assert "blue queue" in person.get("agents/default").text
    assert "Sell them" in person.get("use-cases/gifts").text
