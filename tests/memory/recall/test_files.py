import pytest

from tierkeep.memory.recall import hints, lookup, triggers


def about(agent, *paths, shown=(), room=1400):
    """The line for each entry that would be recalled, by its id."""
    lookup.current_triggers(agent.memory)
    found = lookup.about_files(agent.memory, triggers.files_with_keys(agent.repo, list(paths)))
    text, ids = hints.message(
        agent.memory, "it", found, agent.now, room=room, share=False, shown=shown
    )
    return dict(zip(ids, text.split("\n")[2:-1], strict=True))


@pytest.mark.parametrize(
    ("text", "path", "bears"),
    [
        ("See src/app.py.", "src/app.py", True),
        ("(`app.py:10`) is slow", "src/app.py", True),
        ("Run ./src/app.py", "src/app.py", True),
        ("At src\\app.py", "src/app.py", True),
        ("At /srv/repo/src/app.py", "src/app.py", True),
        ("修改app.py文件", "src/app.py", True),
        ("In docs/my notes.md", "docs/my notes.md", True),
        ("In café.md", "cafe\u0301.md", True),
        ("The Makefile needs tabs", "Makefile", True),
        ("Route src/[id].tsx is static", "src/[id].tsx", True),
        ("[The app](src/app.py), and app.py's tests", "src/app.py", True),
        ("Use `build`", "bin/build", True),
        ("The build is slow", "bin/build", False),
        ("See lib/app.py", "src/app.py", False),
        ("See myapp.py, app.pyc and app.py.bak", "src/app.py", False),
    ],
)
def test_an_entry_bears_on_the_file_that_it_names(agent, text, path, bears):
    agent.write(f"## Current State\n\n- {text}\n")
    assert bool(about(agent, path)) == bears


def test_a_citation_may_name_lines_a_symbol_or_a_folder(agent):
    bear = ["src/a.py", "src/a.py:10-20", "src/a.py:3:7", "src/a.py#L5", "src/a.py::test", "src/"]
    cites = [*bear, "src/a.pyi", "sr", "a.py"]
    entries = [{"section": "Decisions", "text": str(n), "cites": [c]} for n, c in enumerate(cites)]
    assert list(about(agent, "src/a.py")) == []
    assert agent.save(add=entries)["added"][: len(bear)] == list(about(agent, "src/a.py"))


def test_the_closest_come_first_from_any_tier_and_none_comes_twice(agent):
    by_name = agent.add("Mind app.py", "Key Rules")
    by_path = agent.add("src/app.py is frozen")
    cited = agent.add("Slow to start", "History", cites=["src/app.py"])
    lines = about(agent, "src/app.py")
    assert list(lines) == [cited, by_path, by_name]
    assert lines[cited] == f"- ({cited}, long-term, 2026-05-06) Slow to start"
    assert list(about(agent, "src/app.py", shown=[cited, by_name])) == [by_path]


def test_what_does_not_fit_waits_and_one_long_entry_is_cut_visibly(agent):
    long = agent.add("a.py " + "語" * 1000, "History")
    short = agent.add("a.py is short", "History")
    (line,) = about(agent, "a.py").values()
    assert len(line.encode()) < 1400 and line.endswith(f"has the rest of {long})")
    assert list(about(agent, "a.py", shown=[long])) == [short]


def test_a_damaged_tier_does_not_hide_the_others(agent):
    entry = agent.add("About a.py")
    agent.write(b"\0", "core.md")
    assert list(about(agent, "a.py")) == [entry]
