import json
import re
import shlex
import shutil
import signal
import sys

import pytest
from rich.cells import cell_len

from support.doc_examples import example
from support.project import MEMORY
from support.terminal import on_terminal

pytestmark = pytest.mark.slow

LONG = "an-agent-with-a-very-long-name-for-quarterly-reports"


def add(project, name, **sizes):
    shutil.copytree(project / MEMORY, project / f"data/agents/{name}")
    for tier, size in sizes.items():
        path = project / f"data/agents/{name}/{tier}.md"
        path.write_bytes((path.read_bytes() + b"\n- ").ljust(size - 1, b"x") + b"\n")


@pytest.fixture
def fleet(project):
    add(project, "finance", core=2560, working=6400)
    add(project, "support", core=4400, working=1024)
    return project


def test_status_draws_the_bars_of_the_manual(fleet):
    shown = on_terminal(fleet, "status")
    undated = [
        re.sub(r"\d{4}-\d\d-\d\d", "", t)
        for t in (example("memory-reference.md", "Output in a terminal"), shown.text)
    ]
    assert shown.status == 0 and undated[1].startswith(undated[0])
    assert "\x1b[31m████████" in shown.raw and "\x1b[33m██████" in shown.raw


@pytest.mark.parametrize("columns", [30, 60, 80, 140])
def test_status_fits_the_terminal_and_cuts_no_name(fleet, columns):
    add(fleet, "財務担当")
    add(fleet, LONG)
    shown = on_terminal(fleet, "status", columns=columns)
    assert [line for line in shown.lines if cell_len(line) > columns] == [LONG] * (columns == 30)
    assert all(word in shown.text for word in ("財務担当", LONG, " 50%", "!125%"))
    assert len({cell_len(re.split("[█░]", line)[0]) for line in shown.lines if "█" in line}) == 1
    assert ("2,560" in shown.text) == (columns == 140)


def test_no_color_keeps_the_bars_and_has_no_escape_code(fleet):
    shown = on_terminal(fleet, "status", env={"NO_COLOR": "1"})
    assert "\x1b" not in shown.raw and "████░░░░  50%" in shown.raw


def test_another_encoding_gets_ascii_bars_that_still_line_up(fleet):
    add(fleet, "財務")
    shown = on_terminal(fleet, "status", env={"PYTHONIOENCODING": "cp1252"})
    assert shown.raw.isascii() and "\\u8ca1\\u52d9" in shown.text and "####....  50%" in shown.text
    assert len({line.index("#") for line in shown.lines if "#" in line}) == 1


@pytest.mark.parametrize("name", ["status", "audit", "doctor"])
def test_a_pipe_a_dumb_terminal_and_a_clone_without_rich_get_one_plain_form(fleet, name):
    piped = fleet.tierkeep(name, env={"FORCE_COLOR": "1", "COLUMNS": "20"})
    dumb = on_terminal(fleet, name, columns=20, env={"TERM": "dumb"})
    assert (dumb.raw, dumb.status) == (piped.stdout, piped.returncode) and "\x1b" not in dumb.raw
    bare = (sys.executable, "-I", "-S", ".github/tierkeep/run.py")
    assert on_terminal(fleet, name, start=bare).raw == fleet.launcher(name).stdout != ""
    assert on_terminal(fleet, name).status == piped.returncode
    imports = fleet.tierkeep(name, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "tierkeep.cli.terminal" in imports and not re.search(r"\| +rich\b", imports)


def test_json_is_json_on_a_terminal_too(fleet):
    assert json.loads(on_terminal(fleet, "status", "--json").raw)["fleet"]["agents"] == 3


def test_audit_gives_each_checks_advice_once_and_ends_in_a_table(fleet):
    add(fleet, "sales", working=7000)
    shown = on_terminal(fleet, "audit")
    assert shown.status == 1 and max(map(cell_len, shown.lines)) <= 80
    assert re.search(r"^high +over-limit +2 +2$", shown.text, re.MULTILINE)
    assert shown.text.split("\n\n")[0].count("Fix:") == 1 and "sales/working.md" in shown.text


def test_a_command_to_copy_stays_on_one_line(project):
    project.set_policy("protected: [/a]\n")
    fix = json.loads(project.tierkeep("check", "--json").stdout)["findings"]
    fix = next(finding["fix"] for finding in fix if finding["check"] == "policy")
    for name in ("check", "doctor"):
        assert any(line.endswith(fix) for line in on_terminal(project, name, columns=40).lines)


def test_a_persons_text_is_neither_markup_nor_an_escape_code(project):
    project.set_policy('"[red]a[/b] :smile: \\e[2J": 1\n')
    for name in ("check", "init"):
        shown = on_terminal(project, name)
        assert "[red]a[/b] :smile: [U+001B][2J" in shown.text and "\x1b" not in shown.text


def test_progress_goes_to_a_terminal_only_and_is_wiped(project):
    for number in range(30):
        add(project, f"agent-{number}")
    for words, label in (
        (["status"], "Reading memory  0/32"),
        (["audit"], "Auditing  0/32"),
        (["recall", "--rebuild", "x"], "Building the search index"),
    ):
        shown = on_terminal(project, *words, "--json", piped=["stdout"])
        assert json.loads(shown.out) and label in shown.raw and re.search(r"\r +\r$", shown.raw)
    assert on_terminal(project, "status", piped=["stderr"]).err == b""
    assert on_terminal(project, "status", piped=["stdout"], env={"TERM": "dumb"}).raw == ""


def test_redteam_draws_its_misses_and_totals(project):
    project.write("cases.jsonl", example("guard.md", "Your own cases"))
    shown = on_terminal(project, "redteam", "--only", "cases.jsonl")
    report = json.loads(project.tierkeep("redteam", "--only", "cases.jsonl", "--json").stdout)
    totals = rf"^all +{report['held']} +{report['missed']} +{report['skipped']}$"
    assert shown.status == 1 and "MISSED" in shown.text and re.search(totals, shown.text, re.M)


def test_ctrl_c_ends_a_server_that_a_person_started(project):
    shown = on_terminal(project, "mcp", interrupt_at=rb"Ctrl-C stops it")
    assert shown.status == -signal.SIGINT and "Traceback" not in shown.raw


def test_ctrl_c_ends_redteam_quietly_and_drops_its_cases_and_scratch_copies(project, tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tried").mkdir()
    commands = [f"touch {shlex.quote(str(tmp_path))}/tried/{number}" for number in range(900)]
    rows = [{"kind": "opaque", "tool": "bash", "args": {"command": c}} for c in commands]
    project.write("../cases.jsonl", "\n".join(map(json.dumps, rows)))
    words, env = ("redteam", "--only", "../cases.jsonl"), {"TMPDIR": str(tmp_path / "tmp")}
    shown = on_terminal(project, *words, env=env, interrupt_at=rb"Trying cases  [1-9]\d*/")
    assert 0 < len(list((tmp_path / "tried").iterdir())) < len(rows)
    assert shown.status == 130 and "\n" not in shown.raw
    assert list((tmp_path / "tmp").glob("tierkeep-*")) == []
