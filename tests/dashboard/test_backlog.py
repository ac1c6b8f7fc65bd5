"""The audit and the index, of which a page does a little and the background does the rest."""

import threading

import pytest

from support.dashboard import running_dashboard
from support.project import MEMORY
from tierkeep.dashboard.background_work import Backlog
from tierkeep.dashboard.status_cache import AT_ONCE, StatusCache
from tierkeep.memory.search import searcher
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import current
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo

MANY = 3 * AT_ONCE


@pytest.fixture
def repo(project):
    return Repo(str(project.root))


def write_agents(project, word, padding=0):
    for number in range(MANY):
        project.write(f".github/agents/a{number}.agent.md", "---\ndescription: x\n---\n")
        text = f"## Current State\n- The {word} queue\n- {'filler ' * padding}\n"
        project.write(f"data/agents/a{number}/working.md", text)


def finish(backlog):
    while backlog.step():
        pass


def test_the_link_and_the_pages_do_not_wait_for_the_index(project, repo):
    write_agents(project, "blue")
    with Lock(repo.state_path("recall", "lock")), running_dashboard(project) as server:
        page = server.visitor().get().text
        assert f"{MANY + 1} agents" in page and "a9" in page


def test_pages_catch_up_at_the_start_and_after_every_agent_has_changed(project):
    write_agents(project, "blue", padding=2000)
    with running_dashboard(project) as server:
        person = server.visitor()
        assert f"{MANY} tiers over budget" in person.caught_up().text
        assert "The blue queue" in person.caught_up("search?q=blue&agent=a9").text
        write_agents(project, "green", padding=2000)
        assert "The green queue" in person.caught_up("search?q=green&agent=a9").text


def test_the_survey_names_those_that_it_has_not_read(project, repo):
    write_agents(project, "blue")
    status_cache, policy = StatusCache(repo, backlog := Backlog()), current.load(repo)
    first = status_cache.snapshot(policy)
    assert first.reports == [] and first.behind == len(first.unread) == MANY + 1
    finish(backlog)
    whole = status_cache.snapshot(policy, 0)
    assert (len(whole.reports), whole.unread, whole.behind) == (MANY + 2, [], 0)


def test_the_survey_reads_again_only_what_has_changed(project, repo):
    project.write("src/auth.py", "DAY = 1\n")
    project.remember("Sessions last a day", cites=["src/auth.py"])
    status_cache, policy = StatusCache(repo, backlog := Backlog()), current.load(repo)
    assert status_cache.snapshot(policy).reports[1].findings == []
    assert status_cache.snapshot(policy, 0).behind == 0
    project.write("src/auth.py", "WEEK = 17\n")
    assert status_cache.snapshot(policy, 0).behind == 1
    finish(backlog)
    (finding,) = status_cache.snapshot(policy, 0).reports[1].findings
    assert finding.check.name == "doubtful-citation"


def test_a_search_that_cannot_wait_says_so_and_gives_nothing_stale(project, repo):
    memory = AgentMemory(repo, current.load(repo), "default")

    def found(word, **limit):
        answer = searcher.search(memory, word, {"tier": "working"}, 100, **limit)
        return len(answer["results"]), answer.get("behind", False)

    write_agents(project, "blue")
    count, is_behind = found("blue", max_bytes=12_000)
    assert count < MANY and is_behind
    assert found("blue") == (MANY, False)
    write_agents(project, "green")
    assert found("blue", max_bytes=3000) == (0, True)
    assert found("green") == (MANY, False)


def test_indexing_in_steps_leaves_nothing_out(project, repo):
    write_agents(project, "blue")
    project.write(f"{MEMORY}/core.md", "## Mission\n- Keep the blue queue short\n")
    memory = AgentMemory(repo, current.load(repo), "default")
    steps = next(n for n in range(10_000) if not searcher.catch_up(memory, 3000))
    assert steps > 5
    assert len(searcher.search(memory, "blue", {}, 100, max_bytes=1)["results"]) == MANY + 1


def test_the_backlog_waits_for_a_request_and_outlives_a_job_that_fails():
    def failing():
        yield
        raise OSError

    def noting(word="job"):
        done.append(word)
        yield

    backlog, done = Backlog(), []
    worker = threading.Thread(target=finish, args=[backlog], daemon=True)
    with backlog.paused():
        for name, job in (("a", failing), ("b", noting), ("b", noting)):
            backlog.add(name, job())
        backlog.add("c", noting("urgent"), first=True)
        worker.start()
        worker.join(0.05)
        done.append("request")
    worker.join(120)
    assert done == ["request", "urgent", "job"]
