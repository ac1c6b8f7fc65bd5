import re
import time

import pytest

from support.copilot import copilot, save, use
from support.doc_examples import example
from support.project import MEMORY
from tierkeep.install.policy_compiler import compile_policy
from tierkeep.memory import fast_ageing
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock

pytestmark = pytest.mark.slow

POLICY = example("memory-reference.md", "Fast-ageing facts")
WORKING = f"{MEMORY}/working.md"
FACT = "The user is at the dentist"


@pytest.fixture
def project(project):
    project.set_policy(POLICY)
    return project


def backdate(project, seconds):
    stamp = clock.stamp(time.time() - seconds)
    project.write(WORKING, re.sub(r"noted=\S+", f"noted={stamp}", project.read(WORKING)))


def recalled(project, query):
    return project.tool("memory_recall", {"query": query})["results"][0]


@pytest.mark.parametrize(
    ("text", "covered"),
    [
        (FACT, True),
        ("Somebody is at the dentist", True),
        ("She's currently in Lisbon.", True),
        ("The kids are at school", True),
        ("**Location:** home", True),
        ("Whereabouts: the lake", True),
        ("Account BALANCES: 40", True),
        ("The load is unbalanced", False),
        ("The parser is in src/parse.py", False),
        ("Config is in settings.yml", False),
        ("Release is in progress", False),
        ("It is in the cache", False),
        ("Memory allocation is slow", False),
    ],
)
def test_words_tell_what_ages_fast(text, covered):
    assert fast_ageing.applies_to(Policy(compile_policy(POLICY.encode())), text) is covered


def test_the_age_is_given_wherever_the_fact_is_shown(project):
    project.remember(FACT, cites=["src/app.py"])
    project.remember("Tests use pytest")
    backdate(project, 5 * 3600 + 60)
    caveat = "fast-ageing, noted 5 hours ago: it may well be out of date"
    start = project.fire("sessionStart")["additionalContext"]
    assert f"{FACT}\n  [{caveat}" in start and start.count("fast-ageing") == 1
    assert caveat in project.tool("memory_load")["text"]
    assert caveat in project.agent_writes("src/app.py")
    assert caveat in recalled(project, "dentist")["caveat"]
    assert caveat in project.tierkeep("recall", "dentist").stdout
    assert "caveat" not in recalled(project, "pytest")


def test_saying_it_again_renews_it_and_archiving_does_not(project):
    entry = project.remember(FACT)
    backdate(project, 3 * 86400 + 60)
    project.remember(FACT)
    assert "it may have changed" in recalled(project, "dentist")["caveat"]
    backdate(project, 3 * 86400 + 60)
    project.tool("memory_save", {"remove": [entry]})
    found = project.tool("memory_recall", {"query": "dentist", "tier": "archive"})["results"]
    assert found and all("noted 3 days ago" in one["caveat"] for one in found)


def test_a_hand_written_fact_has_no_age_whatever_date_it_names(project):
    project.write(WORKING, f"## Whereabouts\n- Lisbon until {clock.day(time.time())}\n")
    assert "age unknown" in project.tool("memory_load")["text"]
    assert "age unknown" in recalled(project, "Lisbon")["caveat"]


def test_while_it_is_off_nothing_is_stored_or_said_and_later_the_day_serves(project):
    project.set_policy("safety: {fast_ageing: false}\n")
    project.remember(FACT)
    assert "noted" not in project.read(WORKING) + project.tool("memory_load")["text"]
    project.write(WORKING, re.sub(r"at=\S+", "at=2020-01-01", project.read(WORKING)))
    project.set_policy("safety: {fast_ageing: true}\n")
    assert re.search(r"noted \d{4,} days ago", project.tool("memory_load")["text"])


@pytest.mark.copilot
def test_a_later_session_of_copilot_gets_the_caveat(project):
    copilot(project, [save({"add": [{"section": "Current State", "text": FACT}]})])
    model = copilot(project, [use("memory_recall", {"query": "dentist"})])
    before, after = example("memory-reference.md", "Fast-ageing facts", 1).strip().split("just now")
    assert before in model.requests[0].text and after in model.requests[0].text
    assert "fast-ageing" in model.results[0]
