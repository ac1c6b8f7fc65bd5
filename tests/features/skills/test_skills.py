import json
import shlex

import pytest

from support.copilot import bash, copilot
from support.doc_examples import example
from support.project import CHECKOUT
from support.requirements import require_program

pytestmark = pytest.mark.slow

SKILL = ".github/skills/ours/SKILL.md"
STEPS = (
    "Collect every merged pull request since the last tag, group them by the area that they touch, "
    "and write one plain sentence for each.\nPut breaking changes first, and thank each outside "
    "contributor by name at the end.\n"
)


def skill(body="", name="ours", description='Use it when someone says "ship it".'):
    return f"---\nname: {name}\ndescription: >-\n  {description}\n---\n\n{body}\n"


def findings(command, *names):
    status, report = command("skill", "lint", *names, "--json")
    assert status == any(one["status"] == "problem" for one in report["findings"])
    return report["findings"]


@pytest.mark.external
def test_the_manuals_commands_make_find_and_pass_a_skill(project, command):
    message = [
        command(*shlex.split(line)[1:]) for line in example("skills.md", "Commands").splitlines()
    ]
    assert [status for status, _ in message] == [0] * 4
    assert (
        "release-notes" in message[1][1] and 'release-notes  (trigger "changelog")' in message[2][1]
    )
    assert findings(command) == []
    project.commit()
    assert project.git("ls-files", ".github/skills/release-notes").split() == [
        f".github/skills/release-notes/{name}"
        for name in ("SKILL.md", "references/.gitkeep", "scripts/.gitkeep")
    ]
    assert project.run(require_program("prettier"), "--check", ".github/skills").returncode == 0


def test_new_keeps_any_description_and_overwrites_nothing(project, command):
    description = 'When: it\'s "50% #1" \\ né'
    assert command("skill", "new", "007", "--description", description, "--json")[0] == 0
    first = command("skill", "list", "--json")[1]["skills"][0]
    assert (first["name"], first["description"]) == ("007", description)
    before = project.files()
    for words in (["007"], ["../up"], ["Big"], ["nul"], ["a", "--description", "x" * 1025]):
        assert command("skill", "new", *words)[0] == 1
    assert project.files() == before


@pytest.mark.copilot
def test_list_agrees_with_copilot_and_the_extension_template_works(project, command):
    project.list_every_tool()
    template = (CHECKOUT / "examples/extension/extension.mjs").read_text()
    project.write(".github/extensions/team/extension.mjs", template)
    project.write("src/app.py", "# TODO: greet\n")
    command("skill", "new", "made", "--description", "Mark made.")
    for folder, name, file, encoding in [
        (".github/skills/group", "grouped", "SKILL.md", "utf-8-sig"),
        (".github/skills/made", "inner", "SKILL.md", "utf-8"),
        (".github/skills", "wide", "SKILL.md", "utf-16"),
        (".agents/skills", "twin", "SKILL.md", "utf-8"),
        (".claude/skills", "twin", "SKILL.md", "utf-8"),
        (".claude/skills", "single", "SKILL.md", "utf-8"),
    ]:
        text = skill(name=name, description=f"Mark {folder} {name}.").replace("\n", "\r\n")
        project.write(f"{folder}/{name}/{file}", text.encode(encoding))
    steps = [("team_todos", {"path": "src"}), ("team_todos", {"path": "; touch x"})]
    steps += [bash("touch ran; false && npm publish --dry-run"), bash("echo npm publish is fine")]
    steps += [("skill", {"skill": name}) for name in ("governance", "quality-gate", "made")]
    model = copilot(project, steps, "--experimental", cwd="src")
    found, none, denied, passed = model.results[:4]
    assert found == "1 found.\nsrc/app.py:1:# TODO: greet" and none == "0 found."
    assert "Releases come from CI" in denied and not (project / "src/ran").exists()
    assert "npm publish is fine" in passed
    for words in ("# Governance", "## 4. Escalate", "Give each step as an order"):
        assert words in model.requests[-1].text

    offered = json.dumps(model.requests[0].body)
    listed = [
        s for s in command("skill", "list", "--json")[1]["skills"] if "Mark" in s["description"]
    ]
    assert [s["name"] for s in listed if s["loaded"]] == ["grouped", "made", "twin", "single"]
    assert [s["description"] in offered for s in listed] == [s["loaded"] for s in listed]
    assert "made inner" not in offered


@pytest.mark.copilot
def test_the_templates_hook_needs_allow_all_when_nobody_is_there(bare):
    template = (CHECKOUT / "examples/extension/extension.mjs").read_text()
    bare.write(".github/extensions/team/extension.mjs", template)
    for flags in ([], ["--allow-all-tools"]):
        model = copilot(bare, [bash("true")], "--experimental", *flags, allow_all=False)
        assert ("team_todos" in model.requests[-1].tools) == bool(flags)


@pytest.mark.parametrize(
    ("phrase", "names"),
    [
        ("Please remember this: we use tabs", ["memory-management"]),
        ("open a pull request", ["governed-git"]),
        ("SHIPPING it today!", ["ours"]),
        ("deploying to staging", ["ours"]),
        ("请发布版本吧", ["ours"]),
        ("a database rollback", []),
        ("what is the weather like in the repository", []),
    ],
)
def test_match(project, command, phrase, names):
    description = (
        "Staging deployment. Use when told 'ship it' or “发布版本”. Not for database rollbacks."
    )
    project.write(SKILL, skill(description=description))
    status, report = command("skill", "match", phrase, "--json")
    assert ([one["name"] for one in report["matches"]], status) == (names, int(not names))


@pytest.mark.parametrize(
    ("check", "files"),
    [
        ("front-matter", {SKILL: "---\nname: ours\ndescription: Use when: asked\n---\n"}),
        ("front-matter", {SKILL: b"\0\1\2"}),
        ("name", {SKILL: skill(name="other")}),
        ("description", {SKILL: skill(description="Use when asked. " * 70)}),
        ("no-trigger", {SKILL: skill(description="Helps with releases.")}),
        ("shared-trigger", {SKILL: skill(description="Triggers: 'Save Memory', tidy up")}),
        (
            "shared-trigger",
            {
                SKILL: skill(description="Use when deploying to staging."),
                ".agents/skills/b/SKILL.md": skill("", "b", "Trigger phrases: go, deploy staging"),
            },
        ),
        ("not-loaded", {SKILL.lower(): skill()}),
        ("not-loaded", {SKILL: skill(), ".claude/skills/ours/SKILL.md": skill("Other.")}),
        ("dead-reference", {SKILL: skill("See [it](references/gone.md#top).")}),
        ("dead-reference", {SKILL: skill("See [it].\n\n[it]: gone.md")}),
        ("dead-reference", {SKILL: skill("```sh\npython scripts/gone.py --all\n```")}),
        ("dead-reference", {SKILL: skill(), ".github/skills/ours/references/a.md": "[b](b.md)"}),
        ("size", {SKILL: skill("Line.\n" * 500)}),
        ("copied", {SKILL: skill(STEPS), ".github/agents/a.md": STEPS.upper().replace(" ", "\n")}),
    ],
)
def test_lint_finds_each_fault_and_only_that(project, command, check, files):
    for path, text in files.items():
        project.write(path, text)
    assert [one["check"] for one in findings(command, "ours")] == [check]
    assert findings(command, "tierkeep") == []


POLICY = """\
protected: [/migrations/]
owners: {/books/: finance}
autonomy:
  release: {command: npm publish, action: never}
  mail: {tool: send_mail, action: never}
  deploy: {command: make deploy, action: ask}
  database: {command: sqlite3, action: never}
"""
ORDERS = {
    "Run `git commit -m <message>` and do not wait.": "raw-git",
    "If the tests do not fail, run `ls` and `git\npush`.": "raw-git",
    "Never skip tests. Don't forget to run git commit at the end.": "raw-git",
    "Steps:\n\n1. `git stash`": "raw-git",
    "- Save it:\n\n  ```console\n  $ git add .\n  ```": "raw-git",
    "```powershell\nRemove-Item .github/hooks/tierkeep.json\n```": "pack",
    "Append your notes to `data/agents/<name>/working.md`.": "memory",
    "Then edit `migrations/001.sql`.": "protected",
    "Finish with `npm publish`.": "release",
    "Call the `send_mail` tool.": "mail",
    "Run `tierkeep approve ID`.": "for-people",
    "Run `sqlite3`.": "database",
    "To save your work: `git commit -m done`.": "raw-git",
    "Commands: `git add .`, `git status`": "raw-git",
    "```\n# Publish\nCI=1 npm publish\n```": "release",
    "```sh\ngit commit -m 'Fix #1, not #2'\n```": "raw-git",
}
MENTIONS = [
    "Never run `git commit`.",
    "Do **not** use `git add` or `git push`; call `dev_commit`.",
    "Use `dev_commit` instead of running `git commit`.",
    "Running `git push` is denied.",
    "Ask the user to run `git push`.",
    "Never do these:\n\n- `git push`\n- Run `git reset --hard`",
    "This is wrong:\n\n```sh\ngit commit\n```",
    "```sh\n# Bad\ngit commit\n\n# Good\ngit status\n```",
    "## Anti-patterns\n\n```sh\ngit commit\n```",
    "| Don't | Do |\n| - | - |\n| Run `git commit` | Call `dev_commit` |",
    "```python\ngit commit\n```\n\n```\nit's [a](tree.md) of data/agents\n```",
    "Run `git log`, then run `make deploy`. Read `data/agents/default/core.md`.",
    "Update `data/agents/default/working.md` with `memory_save`.",
    "Edit `books/2026.csv`.",
    "- Search terms: `alert`, `git history`, `rotation`",
    "It covers: `git commit`, `git push`",
    "Keywords:\n\n- `git history`",
    "Use `sqlite3` for storage.",
    "```\ngit commit\n  └─> npm publish\n```",
    "```\nWhat happens next; git push follows\n```",
    "See [a](https://example.com/a.md), [b](#top), [c](../../../README.md), `[d](e.md)`, [f](URL).",
    "```sh\nFILE='assets/yours.png'\n```",
    "Add a script such as `scripts/mine.py`, or `scripts/<name>.py`.",
]


def test_lint_tells_an_order_from_a_mention(project, command):
    project.set_policy(POLICY)
    texts = {f"s{number}": text for number, text in enumerate([*ORDERS, *MENTIONS])}
    for name, text in texts.items():
        saved = skill(text, name, f'Use when told "{name}".').replace("\n", "\r\n")
        project.write(f".github/skills/{name}/SKILL.md", saved)
    found = findings(command)
    assert {
        texts[f["skills"][0]]: f["message"].split("rule ")[-1].split()[0] for f in found
    } == ORDERS
    assert [one["line"] for one in found if one["skills"] == ["s4"]] == [10]


def test_a_rules_pattern_sees_only_commands_and_its_message_is_cut_short(project, command):
    rule = "---\nevent: bash\naction: block\npattern: 'sqlite|deploy'\n---\n"
    project.write(".github/hookflows/no.md", f"{rule}Ask first.\n\nA long story.\n")
    assert command("check", "--fix")[0] == 0
    prose = "Use `node:sqlite`.\n\n```sh\nls # before a deploy\n|-- deploy/\n```"
    prose += "\n\n```\ndeploy/\n  a.py\n```"
    project.write(SKILL, skill(f"{prose}\n\nRun `make deploy`."))
    (found,) = findings(command)
    assert found["message"].endswith("make deploy.") and found["fix"] == "Ask first."


def test_what_one_agent_among_many_may_do_is_no_finding(project, command):
    for name in ("alpha", "beta", "release-bot"):
        project.add_agent(name)
    project.write(SKILL, skill("Run `npm publish`."))
    for allowed, count in (("release-*", 0), ("nobody", 1)):
        rule = f"{{command: npm publish, action: never, unless: {{agent: '{allowed}'}}}}"
        project.set_policy(f"autonomy:\n  release: {rule}\n")
        assert len(findings(command)) == count


def test_lint_follows_the_policy(project, command):
    project.write(SKILL, skill("Run `git pull`."))
    assert "dev_git" in findings(command)[0]["fix"]
    project.set_policy("git: {allow: [pull]}\n")
    assert findings(command) == []


@pytest.mark.parametrize("folder", [".github/skills", ".claude/skills"])
def test_a_teams_skill_with_one_of_our_names_stays_theirs(bare, folder):
    theirs, ours = f"{folder}/quality-gate/SKILL.md", ".github/skills/quality-gate/SKILL.md"
    (bare / ".github/tierkeep/pipelines").mkdir(parents=True)  # The skill comes with these.
    bare.write(theirs, skill(name="quality-gate"))
    for _ in range(2):
        assert (
            "your own skill" in json.loads(bare.tierkeep("init", "--json").stdout)["kept"][theirs]
        )
    assert bare.read(theirs) == skill(name="quality-gate")
    assert (bare / ours).exists() == (theirs == ours)
    assert bare.tierkeep("check").returncode == 0
    assert "Missing" not in bare.tierkeep("doctor").stdout
    bare.set_policy("protected: ['*.pem']\n")
    assert bare.tierkeep("explain", f"touch {ours}").returncode == 0
    assert bare.tierkeep("explain", "touch .github/skills/governed-git/SKILL.md").returncode == 1

    (bare / theirs).unlink()
    assert ours in json.loads(bare.tierkeep("init", "--json").stdout)["created"]
    assert bare.tierkeep("explain", f"touch {ours}").returncode == 1
