"""A fault, a broken policy or a missing Python blocks no reading and is never silent."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.project import MEMORY
from support.requirements import HOOK_SHELLS, require_program
from tierkeep.install import engine_zip
from tierkeep.workspace import package_files

pytestmark = pytest.mark.slow

CORE = f"{MEMORY}/core.md"
SUSPECT = [
    ("edit", {"path": CORE}),
    ("create", {"path": "migrations/1.sql"}),
    ("apply_patch", "*** Begin Patch\n*** Add File: .env\n+A=1\n"),
    ("bash", {"command": "ls\ngit -C . commit -m x"}),
    ("bash", {"command": "echo x > .github/hooks/tierkeep.json"}),
    ("bash", {"command": "rm -rf .github"}),
    ("bash", {"command": "git branch -D old"}),
    ("powershell", {"command": "Remove-Item data\\agents -Recurse"}),
]
HARMLESS = [
    ("bash", {"command": f"cat {CORE} 2>/dev/null; git status"}),
    ("bash", {"command": "grep -rn 'write <div>' data/agents --exclude-dir=.git; git stash list"}),
    ("edit", {"path": "src/app.py"}),
]


@pytest.fixture
def guarded(project):
    project.set_policy('protected: ["/migrations/"]\n')
    assert project.tierkeep("check", "--fix").returncode == 0
    return project


def assert_falls_back(project, **options):
    for call in SUSPECT:
        answer = project.before(*call, **options)
        assert answer["permissionDecision"] == "ask", call
        assert "Tierkeep cannot check" in answer["permissionDecisionReason"]
    for call in HARMLESS:
        answer = project.before(*call, **options)
        assert "permissionDecision" not in answer and "cannot check" in answer["additionalContext"]
    assert project.before("view", {"path": CORE}, **options) == {}


def engine_with(project, module, code):
    files = package_files.engine_files()
    files[f"tierkeep/{module}"] += code.encode()
    project.write(".github/tierkeep/engine.zip", engine_zip.build(files))


@pytest.mark.parametrize("shell", HOOK_SHELLS)
def test_with_no_python_a_rough_test_stands_in(guarded, tmp_path, shell):
    (guarded / ".git/tierkeep/python").unlink()
    (tmp_path / "dirname").symlink_to(require_program("dirname"))  # which conda's pwsh starts with
    options = {"env": {"PATH": str(tmp_path)}, "shell": shell}
    assert_falls_back(guarded, **options)
    assert "could not load" in guarded.fire("sessionStart", **options)["additionalContext"]
    assert guarded.fire("agentStop", **options) == {}


def test_a_python3_that_is_a_stub_is_passed_over(project, tmp_path):
    (tmp_path / "python").symlink_to(project.read(".git/tierkeep/python").strip())
    (tmp_path / "python3").symlink_to(require_program("false"))
    project.write(".git/tierkeep/python", "/gone/python\n")
    answer = project.before("edit", {"path": CORE}, env={"PATH": str(tmp_path)})
    assert answer["permissionDecision"] == "deny"


def test_after_a_crash_in_our_code_the_fallback_patterns_decide(guarded):
    engine_with(guarded, "guard/call_check.py", "find_violations = None\n")
    guarded.fire("sessionStart")
    assert_falls_back(guarded)
    assert "TypeError" in guarded.read(".git/tierkeep/journal/log.jsonl")


def test_a_hook_that_hangs_answers_by_its_own_deadline(project):
    files = package_files.engine_files()
    files["tierkeep/hooks/entry_point.py"] += b"DEADLINE = 1\n"
    files["tierkeep/guard/call_check.py"] += (
        b"find_violations = lambda *_: __import__('time').sleep(500)\n"
    )
    project.write(".git/tierkeep/engine.zip", engine_zip.build(files))
    answer = project.before("edit", {"path": CORE})
    assert (
        answer["permissionDecision"] == "ask"
        and "longer than 1 s" in answer["permissionDecisionReason"]
    )


@pytest.mark.parametrize("raw", ["", "[]", "{", '{"toolCalls": 3}', "[" * 15_000], ids=len)
def test_a_payload_that_cannot_be_read_gets_a_warning(project, raw):
    assert "cannot check" in project.fire("preToolUse", raw=raw)["additionalContext"]
    assert project.fire("agentStop", raw=raw) == {}


def test_a_broken_policy_leaves_the_last_good_one_in_force_and_the_agent_is_told_once(project):
    project.set_policy('protected: ["/migrations/"]\n')
    call = ("create", {"path": "migrations/1.sql"})
    assert project.before(*call)["permissionDecision"] == "deny"
    assert "migrations" not in project.read(".github/tierkeep/policy.json")
    project.set_policy("protected: [\n")
    answer = project.before(*call)
    assert (
        answer["permissionDecision"] == "deny"
        and "policy.yml, line 2" in answer["additionalContext"]
    )
    assert project.before("bash", {"command": "ls"}) == {}


def test_with_both_policy_files_broken_the_default_is_in_force(project):
    shutil.rmtree(project / ".git/tierkeep")
    project.set_policy("\0")
    project.write(".github/tierkeep/policy.json", "<<<<<<<")
    assert project.before("edit", {"path": CORE})["permissionDecision"] == "deny"


def test_a_damaged_pack_is_not_adopted(project):
    project.write(".github/tierkeep/engine.zip", b"version https://git-lfs")
    assert "does not start" in project.fire("sessionStart")["additionalContext"]
    assert project.before("edit", {"path": CORE})["permissionDecision"] == "deny"


def test_a_damaged_local_copy_gives_way_to_the_committed_pack(project):
    project.write(".git/tierkeep/engine.zip", b"")
    assert project.before("edit", {"path": CORE})["permissionDecision"] == "deny"


def test_stashing_the_pack_does_not_lock_the_session(bare):
    bare.commit()
    bare.tierkeep("init")
    hooks = json.loads(bare.read(".github/hooks/tierkeep.json"))
    bare.git("stash", "-uq")
    assert bare.before("bash", {"command": "ls > a"}, hooks=hooks) == {}
    assert bare.before("bash", {"command": "git push"}, hooks=hooks)["permissionDecision"] == "deny"


def test_first_calls_in_a_fresh_clone_may_race(project):
    shutil.rmtree(project / ".git/tierkeep")
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: project.before("edit", {"path": CORE}), range(6)))
    assert [answer["permissionDecision"] for answer in answers] == ["deny"] * 6


def test_with_no_room_for_local_state_memory_and_guard_still_work(project):
    shutil.rmtree(project / ".git/tierkeep")
    project.write(".git/tierkeep", "in the way")
    assert "<tierkeep-memory" in project.fire("sessionStart")["additionalContext"]
    assert project.before("edit", {"path": CORE})["permissionDecision"] == "deny"
    assert project.before("edit", {"path": "a"}) == {}


def test_local_state_holds_no_path_of_the_repository(project):
    project.fire("sessionStart")
    project.agent_writes("a.txt")
    project.remember("A fact")
    project.before("bash", {"command": "git push"})
    stored = [path for path in (project / ".git/tierkeep").rglob("*") if path.is_file()]
    assert [path for path in stored if os.fsencode(project.root) in path.read_bytes()] == []
