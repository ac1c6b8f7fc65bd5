"""Each moment of recall in the real CLI: what the model received, and in which request."""

import json

import pytest

from support.copilot import bash, copilot, create, save, task, use

pytestmark = pytest.mark.copilot

LESSON = "History & Learnings"
CORRECTION = "No, we always use named exports"


def first_with(model, text):
    """The number of the first request that has a text."""
    return next((n for n, request in enumerate(model.requests) if text in request.text), None)


def view(path):
    return "view", {"path": str(path)}


def save_as_offered(request):
    text = request.text[request.text.rindex("memory_save with ") + len("memory_save with ") :]
    return save(json.JSONDecoder().raw_decode(text)[0])(request)


@pytest.fixture
def repo(local):
    local.write(
        "check.sh", 'echo ran >> ../runs\n[ -n "$CI" ] || { echo "ECONNREFUSED 5433"; exit 1; }'
    )
    local.commit()
    return local


def runs(repo):
    log = repo.root.parent / "runs"
    return len(log.read_text().split()) if log.exists() else 0


def test_each_entry_arrives_at_its_moment_and_only_once(repo):
    repo.remember("Tabs, not spaces", "Active Rules")
    repo.remember("The ORM is pinned to 1.4", LESSON)
    repo.remember("It is generated from the schema", LESSON, cites=["src/app.py"])
    repo.remember("Keep it under a page", LESSON, cites=["README.md"])
    repo.remember("New files need a licence line", LESSON, cites=["lib"])
    repo.remember("ECONNREFUSED on 5433 means that the tunnel is down", LESSON)
    repo.remember("Kafka needs three brokers", LESSON)
    (repo / "lib").mkdir()
    steps = [view(repo / "src/app.py"), bash("head README.md"), create(repo / "lib/a.py")]
    steps += [bash("sh check.sh"), view(repo / "src/app.py"), "Done."]
    model = copilot(repo, steps, prompt="upgrade the ORM")
    expected = {
        "Tabs, not spaces": 0,
        "6 long-term entries": 0,
        "pinned to 1.4": 0,
        "generated from the schema": 1,
        "under a page": 2,
        "licence line": 3,
        "tunnel is down": 4,
    }
    assert {text: first_with(model, text) for text in expected} == expected
    last = model.requests[-1].text
    assert all(last.count(text) == 1 for text in expected) and "Kafka" not in last
    assert len(model.requests) == len(steps), "An ordinary edit costs no further turn"
    assert "lib/a.py" in repo.known()


def test_a_command_is_held_until_the_model_has_seen_the_lesson(repo):
    repo.remember("It needs CI set", LESSON, avoid="sh check.sh", instead="CI=1 sh check.sh")
    counts = []

    def again(request):
        counts.append(runs(repo))
        return bash("sh check.sh")

    model = copilot(repo, [[bash("sh check.sh"), bash("sh check.sh")], again, "Done."])
    assert counts == [0] and runs(repo) == 1 and first_with(model, "It needs CI set") == 1
    assert ["repeat the same call" in result for result in model.results] == [True, True, False]


def test_a_correction_and_a_fix_are_asked_for_at_the_stop_and_serve_the_next_session(repo):
    commit = use("dev_commit", {"message": "Add it", "paths": ["a.js"]})
    steps = [bash("sh check.sh"), bash("CI=1 sh check.sh"), create(repo / "a.js"), commit, "Done."]
    model = copilot(repo, [*steps, save_as_offered, ""], prompt=CORRECTION)
    assert first_with(model, f'The person said: "{CORRECTION}"') == len(steps)
    assert first_with(model, "`CI=1 sh check.sh` worked") == len(steps)
    model = copilot(repo, [bash("sh check.sh"), "Done."])
    assert first_with(model, "named exports") == 0 and "held this command" in model.results[0]


def test_with_silent_the_request_comes_first_and_only_the_answer_is_printed(repo):
    model = copilot(repo, [save_as_offered, "The answer"], "-s", prompt=CORRECTION)
    assert model.output.strip() == "The answer" and "named exports" in repo.known()
    model = copilot(repo, [create(repo / "a.js"), "The answer"], "-s", prompt="Never use lodash")
    assert model.output.strip() == "The answer" and len(model.requests) == 2


def test_an_unsaved_correction_and_the_answer_are_found_in_the_next_session(repo):
    copilot(repo, ["I will export the zeppelin by name", "Not saving."], prompt=CORRECTION)
    model = copilot(repo, [use("memory_recall", {"query": "exports"}), "Done."])
    found = {(r["kind"], r["text"]) for r in json.loads(model.results[0])["results"]}
    assert found == {("prompt", CORRECTION), ("answer", "I will export the zeppelin by name")}


@pytest.mark.parametrize(("agent", "can_edit"), [("general-purpose", True), ("explore", False)])
def test_a_built_in_sub_agent_that_can_edit_gets_the_rules_and_facts(repo, agent, can_edit):
    repo.remember("Tabs, not spaces", "Active Rules")
    repo.remember("The API runs on three hosts", "Project Facts")
    repo.remember("Half way through the login page")
    repo.remember("It is generated from the schema", LESSON, cites=["src/app.py"])
    model = copilot(repo, [task(agent), view(repo / "src/app.py"), "Read it.", "Done."])
    start = model.requests[1].text
    assert ("edit" in model.requests[1].tools) == can_edit and "login page" not in start
    assert ("Tabs, not spaces" in start) == ("three hosts" in start) == can_edit
    assert first_with(model, "generated from the schema") == 2
