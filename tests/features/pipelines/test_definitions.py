import pytest

from support.doc_examples import example
from support.requirements import require_program

PATH = ".github/tierkeep/pipelines/release.yml"
GOOD = example("pipelines.md", "Write your own pipeline")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            "on_success: check",
            "on_success: chek",
            "10: there is no state `chek`. Did you mean `check`?",
        ),
        (
            "agent: default",
            "agent: defualt",
            "6: there is no agent `defualt`. Did you mean `default`?",
        ),
        ("on_failure:", "on_fail:", "15: a state has no `on_fail`. Did you mean `on_failure`?"),
        ("[version]", "[verison]", "9: there is no field `verison`. Did you mean `version`?"),
        ("on_success: check", "on_success: done", "11: nothing leads from `notes` to `check`"),
        ("done\n    on_failure: notes", "notes\n    on_failure: done", "14: successes go round"),
        (
            "end: success\n    report: reports/{scope}.md",
            "{command: x, on_success: done}",
            "4: no state is an end",
        ),
        ("    on_success: check\n", "", "5: `notes` needs `on_success`"),
        ("timeout_minutes: 1", "agent: default", "11: `check` needs exactly one of"),
        ("timeout_minutes: 1", "model: big", "13: a state with `command` has no `model`"),
        ("timeout_minutes: 1", "timeout_minutes: 241", "13: `timeout_minutes` must be a number"),
        ("allow: [write]", "allow: write", "8: `permissions.allow` must be a list"),
        ("reports/", "../", "18: `report` must be a path in the repository"),
        ("version: fixed", "version: [fixed]", "3: `version` must be `fixed`"),
        ("sets: [version]", "splits: true", "9: a state with `splits` must come before"),
        ("  done:", "  yes:", "YAML reads a key here as True"),
        ("version: 1", "version: 2", "newer than this Tierkeep knows"),
        (GOOD, "", "1: the file must hold keys"),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_is_named_with_its_file_and_line(project, command, old, new, said):
    project.write(PATH, GOOD.replace(old, new))
    status, out = command("pipeline", "start", "release", "one", "--brief", "Ship")
    assert status == 1 and PATH in out and said in out
    assert said in command("pipeline", "list", "--json")[1]["problems"][0]
    assert not (project / "data/agents/_scopes").exists()


def test_a_file_saved_on_windows_is_read(project, command):
    project.write(PATH, GOOD.replace("\n", "\r\n").encode("utf-16"))
    status, found = command("pipeline", "list", "--json")
    assert (status, found["pipelines"][0]["states"]) == (0, ["notes", "check", "done"])


def test_add_writes_only_what_is_missing(project, command):
    mine = ".github/agents/use-case-coder.agent.md"
    project.write(mine, "---\ndescription: Mine\n---\nWork.\n")
    written = command("pipeline", "add", "use-case", "--json")[1]["written"]
    assert mine not in written and "Mine" in project.read(mine)
    assert "data/agents/use-case-reviewer/core.md" in written
    assert command("pipeline", "list")[0] == 0
    before = project.files()
    assert "Nothing was missing" in command("pipeline", "add", "use-case")[1]
    assert project.files() == before
    assert "Did you mean `use-case`?" in command("pipeline", "add", "usecase")[1]


@pytest.mark.external
def test_what_add_writes_passes_prettier(project, command):
    written = command("pipeline", "add", "use-case", "--json")[1]["written"]
    done = project.run(require_program("prettier"), "--check", "--ignore-unknown", *written)
    assert done.returncode == 0, done.stderr
