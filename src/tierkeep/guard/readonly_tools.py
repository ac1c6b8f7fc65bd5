"""The tools that change nothing, and so need no guard."""

from __future__ import annotations

# `task` and its like only start a sub-agent, whose own calls are checked.
READ_ONLY_TOOLS = (
    *("view", "grep", "rg", "glob", "show_file", "skill", "task", "tool_search_tool"),
    *("read_bash", "list_bash", "stop_bash", "read_powershell", "list_powershell"),
    *("stop_powershell", "read_agent", "list_agents", "write_agent"),
    *("web_fetch", "web_search", "fetch_copilot_cli_documentation"),
    *("ask_user", "report_intent", "update_todo", "task_complete", "exit_plan_mode"),
    *("sql", "session_store_sql", "Read", "Grep", "Glob", "Task", "Agent", "runSubagent"),
)
# These reach the guard all the same, since an agent's kind limits whom it may start.
DISPATCH_TOOLS = ("task", "Task", "Agent", "runSubagent")
# A server's tools such as github-get_issue, unless the name also speaks of a change.
CHANGES = ("write", "replace", "edit", "delete", "create", "update", "move")
_READS = ("get", "list", "search", "read")
_OF_A_SERVER = f"(?!.*(?:{'|'.join(CHANGES)}))[^_]+-(?:{'|'.join(_READS)})_.*"
MATCHER = "|".join((*READ_ONLY_TOOLS, _OF_A_SERVER))


def is_matched(name: str) -> bool:
    """What MATCHER says of a tool, without the cost of importing `re`."""
    head, underscore, _ = name.partition("_")
    server, _, verb = head.rpartition("-")
    of_a_server = bool(server and underscore) and verb in _READS
    return name in READ_ONLY_TOOLS or (of_a_server and not any(word in name for word in CHANGES))
