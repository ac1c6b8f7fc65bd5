"""What is particular to VS Code's Local harness, in a stand-in that follows its source."""

import json
import re

import pytest

from support.hosts import Host
from support.project import MEMORY
from support.requirements import require_program
from tierkeep.guard.path_resolver import plain_windows_path

pytestmark = pytest.mark.slow
vscode = Host("vscode")
SAVE = "python3 '{}/.github/tierkeep/run.py' tool memory_save"


def save(repo, summary, flags=""):
    return vscode.shell(f"""{SAVE.format(repo.root)} {flags} '{{"summary": "{summary}"}}'""")


def test_a_save_in_the_terminal_is_stamped_on_its_own_line_and_needs_no_prompt(repo):
    model = vscode.run(repo, [vscode.shell("cd src"), save(repo, "Fixed the line-item total")])
    assert '"saved"' in model.results[1] and "Nothing named" not in model.results[1]
    assert [call["command"] for call in model.prompted] == ["cd src"]


def test_the_main_agent_is_believed_but_a_sub_agent_is_not(repo):
    for name in ("planner", "scribe"):
        repo.add_agent(name)
    sub_steps = [save(repo, "Posing", "--agent planner"), "Tried."]
    steps = [
        save(repo, "Planned", "--agent planner"),
        *vscode.subagent("scribe"),
        save(repo, "Mine"),
    ]
    model = vscode.run(repo, steps, sub_steps=sub_steps)
    planner = repo.read("data/agents/planner/working.md")
    assert (
        "Planned" in planner
        and "Posing" not in planner
        and "Mine" in repo.read(f"{MEMORY}/working.md")
    )
    assert "You are the agent scribe, and cannot" in model.sub_requests[-1].text


@pytest.mark.parametrize(
    ("moves", "is_at_root"),
    [
        (["cd src", "cd .."], True),
        (["cd missing"], True),
        (["(cd src)"], True),
        (["cd src", 'cd "$(python3 -c "print(2 * chr(46))")"'], True),
        (["mkdir a && cd a"], False),
        (["pushd src; ls"], False),
    ],
)
def test_the_terminals_folder_is_followed(repo, moves, is_at_root):
    result = vscode.run(repo, [*map(vscode.shell, moves), vscode.shell("rm -rf data")]).results[-1]
    assert ("Tierkeep rule" in result) == is_at_root and (repo / MEMORY / "core.md").exists()


def test_a_wrong_guess_at_the_folder_loses_nothing(repo):
    def person_goes_back(request):
        repo.write("back", "cd ..\n")
        return vscode.shell('alias x=y; eval "$(cat ../back | rev | rev)"')

    before = repo.read(f"{MEMORY}/core.md")
    steps = [vscode.shell("cd src"), person_goes_back, vscode.shell(f"echo x >> {MEMORY}/core.md")]
    vscode.run(repo, steps)
    assert repo.read(f"{MEMORY}/core.md") == before


@pytest.mark.pwsh
def test_the_shell_form_works_where_powershell_strips_quotes(repo):
    def fire(event, **fields):
        payload = {"hook_event_name": event[0].upper() + event[1:], "session_id": "s", **fields}
        return repo.fire(event, raw=json.dumps(payload), env={"SHELL": "/bin/pwsh"})[
            "hookSpecificOutput"
        ]

    form = re.search(r"run: (.*) \)", fire("sessionStart")["additionalContext"])[1]
    command = form.replace("...", "It''s 5 € in café")
    answer = fire("preToolUse", tool_name="run_in_terminal", tool_input={"command": command})
    assert answer["permissionDecision"] == "allow"
    # These two settings make PowerShell 7 treat a program as 5.1 does.
    as_old = "$PSNativeCommandArgumentPassing = 'Legacy'; $OutputEncoding = [Text.Encoding]::ASCII"
    script = f"{as_old}; {answer['updatedInput']['command']}"
    done = repo.run(require_program("pwsh"), "-NoProfile", "-Command", script)
    assert "Nothing named" not in done.stdout and "It's 5 € in café" in repo.read(
        f"{MEMORY}/working.md"
    )


def test_the_shell_form_names_a_python_that_works(repo, tmp_path):
    repo.write("../old/python3", "#!/bin/sh\necho 'Python 3.9'; exit 9\n")
    (tmp_path / "old/python3").chmod(0o755)
    path = {"PATH": f"{tmp_path / 'old'}:/usr/bin:/bin"}
    form = re.search(r"run: (.*) \)", repo.fire("sessionStart", env=path)["additionalContext"])[1]
    assert repo.before("bash", {"command": form}, env=path)["permissionDecision"] == "allow"
    assert '"saved"' in repo.run("sh", "-c", form, env=path).stdout


@pytest.mark.parametrize(
    "spelling",
    [r"\\?\c:\repo\core.md", r"\\.\c:\repo\core.md", "/c:/repo/core.md", r"D:\c:\repo\core.md",
     "D:/c/repo/core.md",     r"\\localhost\c$\repo\core.md", r"c:\repo\core.md"],
)  # fmt: skip
def test_windows_has_many_spellings_of_one_path(spelling):
    assert plain_windows_path(spelling) == "c:/repo/core.md"
