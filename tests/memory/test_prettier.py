import shutil
from random import Random

import pytest

from memory.agent import SAMPLES
from support.requirements import require_program

pytestmark = pytest.mark.external

RESTYLED = """\
Notes
=====
Current State
-------------
* an *odd*   item, 2 * 3, __init__.py
    + child
1) one
1) two

| a | long heading |
|:-|-|
| x | y |

```json
{"a":1}
```
### A block ###
1. a
3. b
"""


def prettier(agent, texts, *options):
    folder = agent.project / "formatted"
    folder.mkdir(exist_ok=True)
    for number, text in enumerate(texts):
        (folder / f"{number}.md").write_bytes(text.encode())
    done = agent.project.run(require_program("prettier"), "--write", *options, folder)
    assert done.returncode == 0, done.stderr
    return [(folder / f"{number}.md").read_bytes().decode() for number in range(len(texts))]


def saves(agent, texts):
    """The working tier after each of many saves."""
    random = Random(4)
    for step in range(30):
        ids = [entry.id for entry in agent.entries()]
        named = random.sample(ids, min(len(ids), random.randint(0, 2)))
        section = random.choice(["Current State", "Pending", "Active Rules", "Recent Actions"])
        agent.save(
            add=[{"section": section, "text": random.choice(texts).format(step)}],
            replace=[
                {"id": entry, "text": random.choice(texts).format("x")} for entry in named[:1]
            ],
            remove=named[1:],
        )
        yield agent.read()


def test_prettier_leaves_the_tiers_that_tools_made_as_they_are_whatever_they_say(agent):
    texts = ["{} in __init__.py", "*{}*  or *.py", "{}\n* a\n\n```js\nx=1\n```", "# {}\n|a|\n|-|"]
    written = [*saves(agent, texts), agent.read("core.md"), agent.read("long-term.md")]
    assert prettier(agent, written) == written


def test_plain_saves_keep_a_hand_kept_tier_as_prettier_likes_it(agent):
    agent.write("# Notes\n\n## Current State\n\nProse.\n\n- a\n- b\n\n## Mine\n\nMore prose.\n")
    texts = ["Fact {}", "Use `a_{}` in **all**", "{}:\n- a\n- b", "{}\nlines", "{}\n\nparagraphs"]
    written = list(saves(agent, texts))
    assert prettier(agent, written) == written


def test_a_prettier_pass_keeps_the_entries_and_their_ids(agent):
    def entries(text):
        agent.write(text)
        return [(entry.section.name, entry.id, entry.fields) for entry in agent.entries()]

    shutil.copytree(SAMPLES / "release-captain", agent.folder, dirs_exist_ok=True)
    tiers = [RESTYLED, *[agent.read(f"{name}.md") for name in ("core", "working", "long-term")]]
    for text in tiers[:]:
        agent.write(text)
        for new in ("a *b* " * 20, "a\n```\nb\n```", "a\n\n|b|\n|-|", "# a\n* b"):
            agent.add(new, cites=["src/__init__.py", "a--b_c_.py"])
        tiers.append(agent.read())
    for options in ((), ("--prose-wrap", "always")):
        formatted = prettier(agent, tiers, *options)
        assert list(map(entries, formatted)) == list(map(entries, tiers))
