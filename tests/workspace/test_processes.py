"""Running and ending real child processes, which only workspace/processes.py does."""

import ast
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import pytest

import tierkeep
from tierkeep.workspace import invoker, process_table, processes
from tierkeep.workspace.errors import Refusal

unix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and process groups")

STARTS_OR_SIGNALS = re.compile(
    r"(subprocess|multiprocessing|pty)(\..+)?|asyncio\.create_subprocess_.+|webbrowser\.open.*"
    r"|os\.(kill|killpg|system|popen|startfile|fork.*|exec[lv].*|spawn.+|posix_spawnp?)"
)
# What other modules may use all the same.
EXCEPTIONS = {
    # This opens the person's browser, which is not a child to wait for.
    "dashboard/server.py": {"webbrowser.open"},
    # This only quotes a command line for a Windows script.
    "features/unattended/shim.py": {"subprocess", "subprocess.list2cmdline"},
    # Signal 0 only asks whether a process exists, and every hook would pay for another import.
    "workspace/open_calls.py": {"os.kill"},
    # This runs `ps`. It cannot import `processes`, which imports it.
    "workspace/process_table.py": {"subprocess", "subprocess.run", "subprocess.TimeoutExpired"},
}


def source_trees():
    package = Path(tierkeep.__file__).parent
    for path in package.rglob("*.py"):
        yield path.relative_to(package).as_posix(), ast.parse(path.read_bytes())


def dotted_names(tree):
    """Each name that a module imports, and each `name.attribute` that it uses."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            yield f"{node.value.id}.{node.attr}"


def test_no_other_module_starts_or_signals_a_process():
    found = {
        path: names
        for path, tree in source_trees()
        if (names := set(filter(STARTS_OR_SIGNALS.fullmatch, dotted_names(tree))))
    }
    assert found.pop("workspace/processes.py")
    assert found == EXCEPTIONS


def python(code):
    return [sys.executable, "-I", "-S", "-c", code]


def with_grandchild(*, own_session=False, then="time.sleep(60)"):
    """A program that starts a child which ignores SIGTERM, and writes that child's id to `pid`."""
    return python(
        "import os, signal, subprocess, time\n"
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        f"child = subprocess.Popen(['sleep', '60'], start_new_session={own_session})\n"
        "signal.signal(signal.SIGTERM, signal.SIG_DFL)\n"
        "with open('pid.new', 'w') as file: file.write(str(child.pid))\n"
        "os.rename('pid.new', 'pid')\n" + then
    )


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def grandchild(folder):
    assert eventually((folder / "pid").exists)
    return int((folder / "pid").read_text())


def has_ended(pid):
    """A zombie counts, because a container's first process may never collect it."""
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return not process_table.ancestors(pid)


@pytest.fixture
def person(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("COPILOT_", "TIERKEEP_")):
            monkeypatch.delenv(name)
    with invoker.CommandInvocation("check"):
        yield


@pytest.mark.parametrize("mode", [{}, {"no_prompts": True}, {"contained": True}])
def test_run_returns_the_status_and_both_outputs(mode):
    code = "import os, sys; print(os.environ['WORD']); print('err', file=sys.stderr); sys.exit(3)"
    done = processes.run(python(code), extra_env={"WORD": "out"}, **mode)
    assert (done.returncode, done.stdout.strip(), done.stderr.strip()) == (3, b"out", b"err")
    assert done.text == "out\nerr"


def test_a_missing_program_is_a_refusal(tmp_path):
    with pytest.raises(Refusal, match="missing could not be started"):
        processes.run([str(tmp_path / "missing")])


@pytest.mark.parametrize(
    ("mode", "message"),
    [
        ({}, "The nap did not finish in 0.2 seconds"),
        ({"no_prompts": True}, "The nap was stopped after 0.2 seconds"),
        ({"contained": True}, "The nap timed out, and was stopped after 0.2 seconds"),
    ],
)
def test_a_slow_program_is_stopped_at_the_time_limit(mode, message):
    began = time.monotonic()
    with pytest.raises(Refusal, match=message):
        processes.run(python("import time; time.sleep(60)"), name="The nap", timeout=0.2, **mode)
    assert time.monotonic() - began < 30


def test_the_time_limit_is_lifted_for_a_person_unless_it_is_for_everyone(person):
    nap = python("import time; time.sleep(0.3)")
    assert processes.run(nap, timeout=0.01).returncode == 0
    with pytest.raises(Refusal):
        processes.run(nap, timeout=0.01, limit_everyone=True)


@unix_only
def test_no_prompts_takes_the_terminal_away_and_tells_git():
    code = "import os; print(os.getsid(0) == os.getpid(), os.environ['GIT_TERMINAL_PROMPT'])"
    assert processes.run(python(code), no_prompts=True).text == "True 0"


@unix_only
@pytest.mark.slow
def test_the_time_limit_ends_a_grandchild(tmp_path):
    command = shlex.join(with_grandchild())
    with pytest.raises(Refusal):
        processes.run(command, cwd=str(tmp_path), timeout=3, no_prompts=True)
    assert eventually(lambda: has_ended(grandchild(tmp_path)))


@unix_only
def test_a_contained_program_leaves_no_grandchild_behind(tmp_path):
    assert not processes.run(with_grandchild(then=""), cwd=str(tmp_path), contained=True).returncode
    assert eventually(lambda: has_ended(grandchild(tmp_path)))


def test_only_the_ends_of_a_contained_programs_long_output_are_kept():
    done = processes.run(python("for n in range(50_000): print(n)"), contained=True)
    lines = done.text.split("\n")
    assert (lines[0], lines[-1]) == ("0", "49999") and "..." in lines and len(lines) < 10_000


@unix_only
@pytest.mark.parametrize("gently", [True, False])
@pytest.mark.slow
def test_ending_a_tree_reaches_a_grandchild_in_another_session(tmp_path, gently):
    argv = with_grandchild(own_session=True)
    with processes.Supervised(argv, cwd=str(tmp_path), env=os.environ) as child:
        pid = grandchild(tmp_path)
        assert not child.wait(0.05, threading.Event()) and not has_ended(pid)
        processes.end_tree(child.process, gently=gently)
    with child.process:  # This closes its pipes.
        assert child.process.returncode == -(signal.SIGTERM if gently else signal.SIGKILL)
    assert eventually(lambda: has_ended(pid))


@unix_only
@pytest.mark.slow
def test_a_supervised_program_ends_when_its_supervisor_is_killed(tmp_path):
    code = (
        f"import os, sys, time; sys.path[:] = {sys.path!r}\n"
        "from tierkeep.workspace.processes import Supervised\n"
        f"with Supervised({with_grandchild()!r}, cwd='.', env=os.environ):\n"
        "    print(flush=True); time.sleep(60)"
    )
    with subprocess.Popen(python(code), cwd=tmp_path, stdout=subprocess.PIPE) as supervisor:
        supervisor.stdout.readline()
        pid = grandchild(tmp_path)
        supervisor.kill()
    assert eventually(lambda: has_ended(pid))


@unix_only
@pytest.mark.slow
def test_end_all_ends_a_detached_process_that_is_found_by_its_environment(tmp_path):
    token = uuid.uuid4().hex

    def find():
        return [pid for pid, text in process_table.environments().items() if token.encode() in text]

    processes.start_detached(with_grandchild(), cwd=str(tmp_path), extra_env={"TOKEN": token})
    pid = grandchild(tmp_path)
    assert pid in find()
    assert processes.end_all(find, timeout=30)
    assert eventually(lambda: has_ended(pid))


@unix_only
def test_ancestors_start_with_this_process_and_its_parent():
    assert [process.id for process in process_table.ancestors()[:2]] == [os.getpid(), os.getppid()]


def test_importing_the_modules_loads_nothing_slow():
    code = (
        f"import sys; sys.path[:] = {sys.path!r}\n"
        "from tierkeep.workspace import process_table, processes; print(*sys.modules)"
    )
    imported = set(processes.run(python(code)).text.split())
    assert "tierkeep.workspace.processes" in imported
    assert not imported & {"contextlib", "enum", "re", "signal", "subprocess", "typing"}
