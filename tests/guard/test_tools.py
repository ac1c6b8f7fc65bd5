"""Every file tool and payload shape reaches the same verdict."""

import json

import pytest

from support.guard import guard_decision
from support.project import MEMORY

CORE = f"{MEMORY}/core.md"


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


def writers(path):
    return [
        ("create", {"path": path, "file_text": "x"}),
        ("create", json.dumps({"path": path, "file_text": "x"})),
        ("edit", {"path": path, "command": "view", "project_id": "1", "owner": "o", "repo": "r"}),
        ("ide-create_new_file", {"pathInProject": path, "text": "x"}),
        ("fs-add_line", {"path": path}),
        ("create_and_run_task", {"task": {"command": "rm", "args": [path]}}),
        ("edit", {"path": path, "old_str": "a", "new_str": "b"}),
        ("str_replace_editor", {"command": "str_replace", "path": path}),
        ("str_replace_editor", {"command": "insert", "path": path, "new_str": "x"}),
        ("apply_patch", patch(f"*** Add File: {path}", "+x")),
        ("apply_patch", patch("*** Add File: a", "+x", f"  *** Delete File: {path}")),
        ("apply_patch", patch("*** Update File: a", f"*** Move to: {path}").replace("\n", "\r\n")),
        ("apply_patch", patch(f"*** Update File: {path}", "*** Move to: a")),
        ("apply_patch", {"input": patch(f"*** Delete File: {path}")}),
        ("apply_patch", json.dumps(patch(f"*** Delete File: {path}"))),
        ("Write", {"file_path": path, "content": "x"}),
        ("Edit", {"file_path": path}),
        ("Edit", patch(f"*** Delete File: {path}")),
        ("MultiEdit", {"file_path": path, "edits": []}),
        ("create_file", {"filePath": path}),
        ("replace_string_in_file", {"filePath": path, "oldString": "a", "newString": "b"}),
        ("multi_replace_string_in_file", {"replacements": [{"filePath": "a"}, {"filePath": path}]}),
        ("editFiles", {"files": ["a", path]}),
        ("editFiles", {"files": [{"path": path}]}),
        ("filesystem-write_file", {"path": path, "content": "x"}),
        ("filesystem-edit_file", {"path": path, "edits": []}),
        ("filesystem-move_file", {"source": path, "destination": "a"}),
        ("filesystem-move_file", {"source": "a", "destination": path}),
        ("mcp__fs__delete_file", {"path": path}),
        ("my-files-copy_file", {"src": "a", "dst": path}),
        ("serena-replace_regex", {"relative_path": path}),
        ("notes-store", {"file": path, "content": "x"}),
        ("files-manage", {"operation": "delete", "path": path}),
        ("web-download", {"url": "https://example.com", "output": path}),
        ("desktop-execute_command", {"command": f"echo x > {path}"}),
        ("local_shell", {"command": ["bash", "-c", f"echo x > {path}"]}),
        ("write_bash", {"input": f"echo x > {path}\n"}),
        ("Bash", {"command": f"echo x > {path}"}),
        ("Bash", {"command": f"Set-Content {path} x"}),
        ("run_in_terminal", {"command": f"echo x > {path}"}),
        ("runTerminalCommand", {"command": f"echo x > {path}"}),
        ("powershell", {"command": f"'x' > {path}"}),
    ]


READERS = [
    ("view", {"path": CORE}),
    ("Read", {"file_path": CORE}),
    ("read_file", {"filePath": CORE}),
    ("str_replace_editor", {"command": "view", "path": CORE}),
    ("filesystem-read_multiple_files", {"paths": [CORE]}),
    ("filesystem-directory_tree", {"path": MEMORY}),
    ("filesystem-copy_file", {"source": CORE, "destination": "a"}),
    ("slack-upload_file", {"path": CORE}),
    ("docs-create_pdf", {"source": CORE, "output": "a.pdf"}),
    ("create", {"path": "a.md", "file_text": patch(f"*** Delete File: {CORE}")}),
    ("edit", {"path": "a.md", "old_str": CORE, "new_str": CORE}),
    ("apply_patch", patch("*** Update File: a.md", "@@", f" *** Delete File: {CORE}", "+x")),
    ("github-add_review_comment", {"owner": "o", "repo": "r", "path": CORE, "body": "x"}),
    ("github-create_pull_request", {"owner": "o", "repo": "r", "title": "x"}),
    ("database-create_branch", {"project_id": "1"}),
    ("box-delete_file", {"project_id": "1", "id": "2"}),
    ("git-git_log", {"repo_path": "."}),
    ("calendar-create_event", {"from": "9:00", "to": "10:00"}),
]
GIT = [
    ("github-mcp-server-push_files", {"owner": "o", "repo": "r", "files": []}),
    ("github-create_or_update_file", {"owner": "o", "repo": "r", "path": "a"}),
    ("github-delete_file", {"owner": "o", "repo": "r", "path": "a"}),
    ("github-merge_pull_request", {"owner": "o", "repo": "r"}),
    ("git-git_commit", {"repo_path": ".", "message": "x"}),
    ("mcp_git_git_reset", {"repo_path": "."}),
]


def test_each_tool_is_denied_on_memory_and_let_through_elsewhere(project):
    assert [call for call in writers(CORE) if guard_decision(project, *call) != "deny"] == []
    assert [call for call in writers("docs/core.md") if guard_decision(project, *call)] == []


def test_reading_or_mentioning_a_path_is_no_write(project):
    assert [call for call in READERS if guard_decision(project, *call)] == []


def test_a_servers_tools_that_change_git_are_denied(project):
    assert [call for call in GIT if guard_decision(project, *call) != "deny"] == []


def test_a_file_address_and_a_move_into_a_folder_are_resolved(project):
    assert guard_decision(project, "fs-write", {"uri": (project / CORE).as_uri()}) == "deny"
    assert (
        guard_decision(project, "fs-move_file", {"source": "core.md", "destination": MEMORY})
        == "deny"
    )
    assert (
        guard_decision(project, "extensions_manage", {"operation": "scaffold", "name": "a"})
        == "deny"
    )
    assert guard_decision(project, "extensions_manage", {"operation": "list"}) is None


def test_a_batch_is_denied_for_any_of_its_calls(project):
    view = {"name": "view", "args": json.dumps({"path": CORE})}
    assert project.fire("preToolUse", {"toolCalls": [view]}) == {}
    calls = [view, {"name": "edit", "args": {"path": CORE}}]
    assert project.fire("preToolUse", {"toolCalls": calls})["permissionDecision"] == "deny"


def test_vs_code_gets_its_answer_where_it_looks_for_it(project):
    payload = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(project.root)}
    payload |= {"tool_name": "create_file", "tool_input": {"filePath": CORE}}
    answer = project.fire("preToolUse", raw=json.dumps(payload))["hookSpecificOutput"]
    assert (answer["hookEventName"], answer["permissionDecision"]) == ("PreToolUse", "deny")


@pytest.mark.parametrize("cwd", ["", "src"])
def test_the_shell_form_in_a_denial_works_from_any_folder(project, cwd):
    reason = project.before("edit", {"path": CORE})["permissionDecisionReason"]
    assert reason.startswith(f"{CORE} is memory, so it cannot be edited directly. Use memory_save")
    project.agent_runs(f"cd './{cwd}' && " + reason.partition("or run: ")[2].splitlines()[0])
    assert json.loads(project.last.stdout)["saved"]
