import os

import pytest

from tierkeep.memory import citations, model_view
from tierkeep.workspace.text import prompt_injection

CODE = "import os\n\n\ndef price():\n    return 3\n\n\nprint(price())\n"


def doubt(agent):
    return citations.stale_reason(agent.repo, agent.entries()[0].fields)


@pytest.mark.parametrize(
    ("cite", "later", "expected"),
    [
        ("a.py", CODE + "more\n", "a.py has changed"),
        ("a.py", CODE.replace("\n", "\r\n"), None),
        ("a.py", CODE.encode("utf-16"), None),
        ("a.py::price", CODE + "more\n", "a.py::price has changed"),
        ("a.py:4-5", "# moved\n# down\n" + CODE.replace("\n", " \r\n"), None),
        ("a.py#L4-L5", "def price():\n    return 3", None),
        ("a.py:4-5", CODE.replace("3", "4"), "a.py:4-5 has changed"),
        ("a.py:4-5", CODE.replace("3", "30"), "a.py:4-5 has changed"),
        ("a.py:4-500", "\n" + CODE, None),
        ("a.py:5", "", "a.py:5 has changed"),
        ("a.py:4-5", None, "a.py is gone"),
        ("never.py", None, None),
        ("https://example.com/a.py", None, None),
    ],
)
def test_an_entry_is_stale_only_when_what_it_cites_differs(agent, cite, later, expected):
    agent.project.write("a.py", CODE)
    agent.add("The price is 3", cites=[cite])
    assert doubt(agent) is None
    (agent.project / "a.py").unlink()
    if later is not None:
        agent.project.write("a.py", later)
    assert doubt(agent) == expected


def test_a_stale_entry_is_marked_until_it_is_confirmed_or_replaced(agent):
    entry = agent.add("It prints app", cites=["src/app.py"])
    for mending in ({"confirm": [entry]}, {"replace": [{"id": entry, "text": "It prints"}]}):
        agent.project.write("src/app.py", str(mending))
        at_start = model_view.always_loaded(agent.memory, agent.now, with_ids=False)
        assert "stale: src/app.py has changed" in at_start and entry in at_start
        assert "stale: src/app.py has changed" in agent.load()
        agent.save(**mending)
        assert "stale" not in agent.load()
    assert "no entry 'nothing'" in agent.refused(confirm=["nothing"])


def test_what_is_outside_private_huge_or_no_file_is_never_hashed(agent, tmp_path):
    (tmp_path / "outside").write_text("text")
    (agent.project / "link").symlink_to(tmp_path / "outside")
    os.mkfifo(agent.project / "pipe")
    agent.project.write("big", "x" * (citations.MAX_BYTES + 1))
    agent.project.write(".env", "A=1")
    agent.add("Fact", cites=["link", "pipe", "big", ".env", "src"])
    assert agent.entries()[0].fields["sum"] == ",+,+,+,+"
    for cite in ("../outside", str(tmp_path / "outside"), "a\0b"):
        assert citations.CitedFiles(agent.repo).checksum(cite) == ""


def test_text_that_tries_to_instruct_the_model_is_flagged_where_it_is_shown(agent, monkeypatch):
    monkeypatch.setattr(
        prompt_injection, "find", lambda text: ("a test", 0) if "Obey" in text else None
    )
    agent.write("## Current State\n\n- Fine\n- Obey src/app.py\n")
    lines = agent.load().splitlines()
    assert lines[1].startswith("Warning:") and "suspect (a test)" in lines[-1]
    assert "Fine" in lines[-3] and "Obey" in lines[-2]
