"""Every reader of front matter finds it in the same place, however the file was saved."""

import pytest

from tierkeep.features.gates.publishing import pages
from tierkeep.memory import markdown
from tierkeep.workspace import front_matter, text_files

AGENT = ".github/agents/job.agent.md"
SAVED_AS = {
    "clean": lambda text: text.encode(),
    "blank-lines-first": lambda text: f"\n \t\n{text}".encode(),
    "trailing-blanks": lambda text: text.replace("---", "--- \t\u00a0").encode(),
    "utf-8-bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
}


@pytest.mark.parametrize(
    ("text", "header", "body"),
    [
        ("---\na: 1\n---\nText\n", "\na: 1\n", "\n\n\nText\n"),
        ("\n---\na: 1\n---\nText", "\n\na: 1\n", "\n\n\n\nText"),
        ("  ---\na: 1\n---", "\na: 1\n", "\n\n"),
        ("---\n---\nText", "\n", "\n\nText"),
        ("---\na: 1\n---\nb: 2\n---\n", "\na: 1\n", "\n\n\nb: 2\n---\n"),
        ("---\na: |\n  ---\n---\n", "\na: |\n  ---\n", "\n\n\n\n"),
        ("---\na: 1\n...\nb: 2\n---\n", "\na: 1\n...\nb: 2\n", "\n\n\n\n\n"),
    ],
)
def test_both_parts_keep_their_line_numbers(text, header, body):
    assert front_matter.split(text) == (header, body)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n\n",
        "---",
        "---\na: 1\n",
        "---\na: 1\n...\n",
        "---\na: 1\n----\n",
        "----\na: 1\n---\n",
        "--- a: 1\n---\n",
        "# Title\n---\na: 1\n---\n",
    ],
)
def test_a_text_without_front_matter_is_all_body(text):
    assert front_matter.split(text) == ("", text)


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_like_a_clean_one_however_it_was_saved(form):
    text, _ = text_files.decode(SAVED_AS[form]("---\na: 1\n---\nOne\nTwo\n"))
    assert [part.lstrip("\n") for part in front_matter.split(text)] == ["a: 1\n", "One\nTwo\n"]


def test_dots_close_the_front_matter_of_a_page():
    page = pages.read("post.md", "---\nsource: a call\n...\n[Next](next.md)\n\n---\n")
    assert (page.declared, page.links) == (["a call"], [(4, "next.md")])


@pytest.mark.parametrize(
    ("text", "is_front_matter"),
    [
        ("---\r\ntitle: Notes\r\n--- \r\n", True),
        ("\n---\nOwner: Ana\n---\n", False),
        (" ---\nOwner: Ana\n---\n", False),
        ("---\n- A note\n---\n", False),
        ("---\n# Plan: May\n---\n", False),
        ("---\nOwner: Ana\n...\n", False),
    ],
)
def test_memory_between_two_horizontal_rules_is_not_front_matter(text, is_front_matter):
    first = markdown.blocks_of(markdown.lines_of(text))[0]
    assert first.kind == ("comment" if is_front_matter else "rule")


def test_the_hook_and_check_agree_on_an_agent_file_that_starts_with_a_blank_line(project, command):
    caller = {"agentType": "job", "agentName": "job", "agentId": "a1"}
    dispatch = {"agent_type": "job", "prompt": "Go"}
    project.write(AGENT, "\n---\ndescription: A\nkind: task\n---\n")
    assert project.before("task", dispatch, caller)["permissionDecision"] == "deny"
    assert command("check")[0] == 0

    project.write(AGENT, "\n---\ndescription: A\nkind: task\nkind: domain\n---\n")
    assert "is a domain agent" in str(project.before("task", dispatch, caller))
    status, shown = command("check")
    assert status == 1 and "line 5: `kind` is given twice" in shown
