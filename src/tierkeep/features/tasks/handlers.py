"""The handlers of add_task, update_task, complete_task and list_tasks."""

from __future__ import annotations

from typing import Any

from tierkeep.features.tasks import task_list
from tierkeep.tools.dispatch import ToolContext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import sanitize

_MAX_LISTED = 50


def _sanitized(task: task_list.Task) -> task_list.Task:
    """A person may have typed anything into the file."""
    return {key: sanitize(value, 2000) for key, value in task.items() if isinstance(value, str)}


def _fields(arguments: dict[str, Any]) -> dict[str, str]:
    return {key: value for key, value in arguments.items() if key not in ("id", "distinct")}


def add(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    fields, distinct = _fields(arguments), arguments.get("distinct", False)
    task, is_new = task_list.add(
        call.repo, call.policy, call.caller.agent, fields, call.now, distinct=distinct
    )
    result: dict[str, object] = {"id": task["id"], "created": is_new, "task": _sanitized(task)}
    if not is_new:
        result["next"] = (
            "Nothing was added, since this open task says much the same. Put anything new in it "
            "with update_task. If yours is another matter, word it so, and set `distinct`."
        )
    return result


def update(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    if not (fields := _fields(arguments)):
        raise Refusal("Nothing was written. Give a field to change, such as `status` or `due`.")
    agent, distinct = call.caller.agent, arguments.get("distinct", False)
    task = task_list.update(
        call.repo, call.policy, agent, arguments["id"], fields, call.now, distinct=distinct
    )
    return {"id": task["id"], "task": _sanitized(task)}


def complete(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    return update(call, {**arguments, "status": "done"})


def listing(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    status, who = arguments.get("status"), arguments.get("assignee", "").casefold()
    words = arguments.get("query", "").casefold().split()
    found = [
        task
        for task in task_list.list_all(call.repo, call.policy)
        if (status in ("all", task["status"]) if status else task["status"] not in task_list.CLOSED)
        and who in ("", task.get("assignee", "").casefold())
        and all(word in f"{task['title']} {task.get('notes', '')}".casefold() for word in words)
    ]
    return {"tasks": [*map(_sanitized, found[:_MAX_LISTED])], "total": len(found)}
