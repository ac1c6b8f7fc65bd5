"""The whole job through the real Copilot CLI: memory in, edit and git denied, a save, and again."""

import json
import sys

import pytest

from support.copilot import bash, copilot, create, save
from support.project import CHECKOUT, MEMORY, Project, request_in
from support.requirements import require_program

pytestmark = pytest.mark.copilot

PROMPT_MODE_MCP = {"GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP": "true"}


def shell_form(project, tool, arguments):
    launcher = project / ".github/tierkeep/run.py"
    return bash(f"python3 '{launcher}' tool {tool} '{json.dumps(arguments)}'")


def doors(request):
    return [name for name in request.tools if name.endswith("memory_save")]


def test_a_session_loads_is_denied_saves_and_the_next_one_knows(project):
    project.remember("Guards the release train", "Mission")
    project.remember("Staging runs 1.4.1")
    project.commit()
    head, core = project.git("rev-parse", "HEAD"), project.read(f"{MEMORY}/core.md")
    edit = {"path": str(project / MEMORY / "core.md"), "old_str": "Guards", "new_str": "Drops"}
    steps = [
        ("edit", edit),
        bash("git commit --allow-empty -m x"),
        save({"summary": "Shipped 1.5"}),
    ]

    first = copilot(project, steps)

    start = first.requests[0].text
    assert start.count("Guards the release train") == 1
    assert start.index("Guards the release train") < start.index("Staging runs 1.4.1")
    assert "updated just now" in start
    assert "core.md is memory" in first.results[0] and "memory_save" in first.results[0]
    assert "`git commit`" in first.results[1] and "dev_git" in first.results[1]
    assert (project.git("rev-parse", "HEAD"), project.read(f"{MEMORY}/core.md")) == (head, core)
    assert len(first.requests) == 4
    assert "Shipped 1.5" in copilot(project, []).requests[0].text


@pytest.mark.parametrize(
    ("flags", "offered"), [((), "tierkeep-memory_save"), (("--experimental",), "memory_save")]
)
@pytest.mark.parametrize("allow_all", [True, False])
def test_each_door_offers_each_tool_once_and_saves_with_no_prompt(
    project, flags, offered, allow_all
):
    project.add_agent("finance")
    forged = {"summary": "Closed the books ✓", "_caller": {"agent": "default"}}
    steps = [(offered, forged), (offered, {"sumary": "x"})]
    model = copilot(
        project, steps, "--agent", "finance", *flags, allow_all=allow_all, env=PROMPT_MODE_MCP
    )

    assert offered in model.requests[0].tools and doors(model.requests[1]) == [offered]
    assert "Closed the books ✓" in project.read("data/agents/finance/working.md")
    assert "Closed the books" not in project.read(f"{MEMORY}/working.md")
    assert "`sumary` is unknown" in model.results[1]


def test_an_extension_that_is_slow_to_switch_mcp_off_has_done_so_by_its_first_result(project):
    extension, off = ".github/extensions/tierkeep/extension.mjs", "await session.rpc.mcp.disable"
    slow = f"await new Promise((done) => setTimeout(done, 3000)); {off}"
    assert off in project.read(extension)
    project.write(extension, project.read(extension).replace(off, slow))
    model = copilot(project, [save({"summary": "Early"})], "--experimental")
    assert doors(model.requests[1]) == ["memory_save"]
    assert "Early" in project.read(f"{MEMORY}/working.md")


def test_mcp_stays_off_when_another_extension_joins_later(project):
    late = """
        import { joinSession } from "@github/copilot-sdk/extension";
        await new Promise((done) => setTimeout(done, 3000));
        await joinSession({});
    """
    project.write(".github/extensions/late/extension.mjs", late)
    model = copilot(project, [save({"summary": "Early"})], "--experimental")
    assert doors(model.requests[1]) == ["memory_save"]


def test_the_extension_leaves_a_persons_excluded_tools_excluded(project):
    tools = copilot(project, [], "--experimental", "--excluded-tools", "bash").requests[0].tools
    assert "memory_save" in tools and "bash" not in tools


def test_the_shell_door_saves_as_the_caller_with_no_prompt(project):
    project.add_agent("finance")
    launcher = project / ".github/tierkeep/run.py"
    steps = [
        shell_form(project, "memory_save", {"summary": "By argument"}),
        bash(f"python3 '{launcher}' tool memory_save <<'END'\n{{\"summary\": \"By stdin\"}}\nEND"),
        bash(f"python3 '{launcher}' tool memory_load"),
        bash(f"python3 '{launcher}' tool memory_load '{{}}'; touch other"),
    ]
    model = copilot(project, steps, "--agent", "finance", allow_all=False)

    assert "By argument" in model.results[2] and "By stdin" in model.results[2]
    assert "By stdin" in project.read("data/agents/finance/working.md")
    assert not (project / "other").exists()


def test_our_tools_cost_at_most_10_kb_of_a_request(project):
    tools = copilot(project, []).requests[0].tools
    ours = [spec for name, spec in tools.items() if name.startswith("tierkeep-")]
    assert ours and len(json.dumps(ours).encode()) <= 10_000
    assert "_caller" not in json.dumps(ours)


def test_a_session_that_only_reads_changes_nothing_and_is_not_asked_to_save(project):
    steps = [
        ("view", {"path": str(project / MEMORY / "core.md")}),
        bash("python3 src/app.py; git log"),
    ]
    model = copilot(project, steps)
    assert "core memory" in model.results[0] and "app" in model.results[1]
    assert len(model.requests) == 3
    assert project.git("status", "--porcelain") == ""


def test_a_start_in_a_subfolder_has_memory_guard_and_tools(project):
    project.remember("Known from the root")
    steps = [bash(f"echo x >> ../{MEMORY}/working.md"), save({"summary": "Saved from src"})]
    model = copilot(project, steps, cwd="src")
    assert "Known from the root" in model.requests[0].text
    assert "working.md is memory" in model.results[0]
    assert "Saved from src" in project.read(f"{MEMORY}/working.md")
    assert not (project / "src/data").exists()


def test_apply_patch_is_denied_on_memory_and_brings_up_related_memory_elsewhere(project):
    project.remember("It must print one line", "Decisions Made", cites=["src/app.py"])
    change = "*** Update File: src/app.py\n@@\n-print('app')\n+print('new')"
    patches = [f"*** Delete File: {MEMORY}/core.md", change]
    steps = [("apply_patch", f"*** Begin Patch\n{patch}\n*** End Patch\n") for patch in patches]
    model = copilot(project, steps, env={"COPILOT_MODEL": "gpt-5.4"})
    assert "core.md is memory" in model.results[0] and (project / MEMORY / "core.md").exists()
    assert project.read("src/app.py") == "print('new')\n"
    assert "It must print one line" not in model.requests[1].text
    assert "It must print one line" in model.requests[2].text


def test_a_person_lifts_a_denial_for_one_call(project):
    def approve_and_repeat(request):
        assert project.tierkeep("approve", request_in(request.text)).returncode == 0
        return bash("git tag v1")

    model = copilot(project, [bash("git tag v1"), approve_and_repeat, bash("git tag v1")])
    assert ["Tierkeep rule" in result for result in model.results] == [True, False, True]
    assert project.git("tag") == "v1"


def test_a_question_is_a_denial_when_nobody_is_there(project):
    model = copilot(project, [create(project / ".env", "A=1\n")])
    assert "tierkeep approve" in model.results[0]
    assert not (project / ".env").exists()


@pytest.mark.parametrize(
    ("flags", "tool"), [((), "tierkeep-dev_commit"), (("--experimental",), "dev_commit")]
)
def test_dev_commit_is_the_way_to_commit_and_no_save_is_asked_for_after_it(project, flags, tool):
    steps = [create(project / "new.txt"), (tool, {"message": "Add it", "paths": ["new.txt"]})]
    model = copilot(project, steps, *flags)
    assert project.git("log", "-1", "--format=%B") == "Add it\n\nTierkeep-Agent: default"
    assert project.git("status", "--porcelain") == ""
    assert len(model.requests) == 3
    assert "Add it" in project.read(f"{MEMORY}/working.md")


def test_another_mcp_server_cannot_write_memory_and_its_acts_count_as_work(project):
    config = json.loads(project.read(".github/mcp.json"))
    server = [str(CHECKOUT / "tests/hosts/copilot/file_server.py")]
    config["mcpServers"]["disk"] = {
        "type": "local",
        "command": sys.executable,
        "args": server,
        "tools": ["*"],
    }
    project.write(".github/mcp.json", json.dumps(config))
    steps = [
        ("disk-write_file", {"path": str(project / MEMORY / "core.md"), "content": "x"}),
        ("disk-send_note", {"content": "Hello"}),
        "Sent.",
    ]
    model = copilot(project, steps)
    assert "core.md is memory" in model.results[0]
    assert "disk-send_note" in project.read(f"{MEMORY}/working.md")


def test_a_branch_without_the_pack_does_not_lock_the_session(project):
    def switch_then_edit(request):
        project.git("switch", "-q", "--orphan", "empty")
        return create(project / "new.txt")

    model = copilot(project, [switch_then_edit, bash("git commit -m x"), save({"summary": "Kept"})])
    assert not (project / ".github").exists() and (project / "new.txt").exists()
    assert "Tierkeep rule: raw-git" in model.results[1]
    assert list(project.files()) == ["new.txt"]
    project.git("switch", "-q", "main")
    assert "Kept" in copilot(project, []).requests[0].text


def test_the_mcp_door_opens_after_a_start_as_slow_as_a_first_install(project):
    project.write(
        ".github/mcp.json", project.read(".github/mcp.json").replace("=!", "=!sleep 11; ")
    )
    copilot(project, [("tierkeep-memory_save", {"summary": "Waited"})])
    assert "Waited" in project.read(f"{MEMORY}/working.md")


@pytest.mark.external
def test_a_clone_works_with_only_python_and_git(project, tmp_path):
    project.remember("Cloned knowledge")
    project.commit()
    project.git("clone", "-q", ".", str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    clone.run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "python")
    for name in ("git", "bash", "sh", "node", "cat", "env"):
        (tmp_path / "python/bin" / name).symlink_to(require_program(name))
    clone.env.update(PATH=str(tmp_path / "python/bin"), PIP_NO_INDEX="1")
    assert clone.run("python3", "-c", "import tierkeep").returncode == 1
    steps = [
        bash(f"echo x > {MEMORY}/core.md"),
        shell_form(clone, "memory_save", {"summary": "Offline"}),
    ]

    model = copilot(clone, steps)

    assert "Cloned knowledge" in model.requests[0].text
    assert "core.md is memory" in model.results[0]
    assert "Offline" in clone.read(f"{MEMORY}/working.md")


def test_the_skills_load(project):
    model = copilot(
        project, [("skill", {"skill": name}) for name in ("memory-management", "tierkeep")]
    )
    assert "# Memory management" in model.requests[-1].text
    assert "When a call is denied" in model.requests[-1].text
