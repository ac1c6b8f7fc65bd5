"""The task list: one JSON file, held to its schema and free of duplicates."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jsonschema

from tierkeep.memory import similarity
from tierkeep.policy import claimed_files
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock, formats, package_files
from tierkeep.workspace.digests import id_of, new_id
from tierkeep.workspace.documents.document import DataDocument, read_data_file
from tierkeep.workspace.documents.pointers import format_pointer
from tierkeep.workspace.errors import Refusal, newer_format
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

CLOSED = ("done", "dropped")
_PRIORITIES = ("urgent", "high", "normal", "low")
_EMPTY = b'{\n  "format": "tierkeep-tasks",\n  "version": 1,\n  "tasks": []\n}\n'
Task = dict[str, Any]
_Result = TypeVar("_Result")


def path(policy: Policy) -> str:
    return f"{policy.memory_root}/{claimed_files.TASKS}"


def _schema_error(value: Any) -> str | None:
    schema = json.loads(package_files.pack_files()["safety/tasks.schema.json"])
    validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
    error = next(iter(validator.iter_errors(value)), None)
    if error is None:
        return None
    hint = " such as 2026-05-06" if error.validator == "format" else ""
    return one_line(
        f"{format_pointer(error.absolute_path) or 'its top'}: {error.message[-200:]}{hint}", 400
    )


def is_foreign_file(repo: Repo, policy: Policy) -> bool:
    """Whether the repository has a file of its own under that name."""
    return os.path.lexists(repo.path(path(policy))) and not claimed_files.has_tasks(repo, policy)


def _read(repo: Repo, policy: Policy) -> tuple[bytes | None, DataDocument]:
    name = path(policy)
    if policy.tasks is False:
        raise Refusal("The policy has `tasks: false`. Say in your answer what needs doing.")
    if is_foreign_file(repo, policy):
        raise Refusal(
            f"{name} is not Tierkeep's task list, and is left as it is. A person can move it, or "
            "hand it over with `tasks: true` in the policy. Say in your answer what needs doing."
        )
    data = read_data_file(repo, name)
    document = DataDocument(name, data if data and data.strip() else _EMPTY)
    version = document.value.get("version") if isinstance(document.value, dict) else None
    if isinstance(version, int) and formats.TASK_LIST.is_newer(version):
        raise newer_format(name, version)
    if problem := _schema_error(document.value):
        raise Refusal(f"{name} is not a task list, at {problem}. A person must fix it.")
    return data, document


def _with_defaults(task: Task) -> Task:
    """A task that a person wrote may have only a title."""
    return {"id": id_of(task["title"]), "status": "open", "priority": "normal", **task}


def _change(
    repo: Repo, policy: Policy, agent: str, now: float, step: Callable[[list[Task]], _Result]
) -> _Result:
    with Writer(repo) as writer:
        before, document = _read(repo, policy)
        value = copy.deepcopy(document.value)
        result = step(value["tasks"])
        if value != document.value:
            value.setdefault("format", claimed_files.TASKS_FORMAT)
            if problem := _schema_error(value):
                raise Refusal(f"Nothing was written: {problem}.")
            change = FileWrite(path(policy), before, document.with_value(value))
            writer.commit("task", [change], now, agent=agent)
    return result


def create_if_missing(repo: Repo, policy: Policy, now: float) -> None:
    with Writer(repo) as writer:
        if read_data_file(repo, path(policy)) is None:
            writer.commit("task", [FileWrite(path(policy), None, _EMPTY)], now, agent="default")


def list_all(repo: Repo, policy: Policy) -> list[Task]:
    """The most pressing first."""
    found = map(_with_defaults, _read(repo, policy)[1].value["tasks"])
    return sorted(found, key=lambda t: (_PRIORITIES.index(t["priority"]), t.get("due", "never")))


def _are_similar(one: str, other: str) -> bool:
    """Titles that differ in a figure or a negation are about different things."""
    ours, theirs = similarity.terms(one), similarity.terms(other)
    if any(word == "not" or any(map(str.isdigit, word)) for word in ours - theirs) and (
        theirs - ours or "not" in ours
    ):
        return False
    if "not" in theirs - ours:
        return False
    return (bool(ours) and ours == theirs) or similarity.are_similar(ours, theirs)


def _find_duplicate(tasks: list[Task], title: str, distinct: bool) -> Task | None:
    current = [task for task in tasks if task.get("status") not in CLOSED]
    same = (t for t in current if similarity.normalize(t["title"]) == similarity.normalize(title))
    near = (t for t in current if not distinct and _are_similar(t["title"], title))
    return next(same, None) or next(near, None)


def _trimmed(fields: Mapping[str, str]) -> dict[str, str]:
    return {k: " ".join(v.split()) if k == "title" else v.strip() for k, v in fields.items()}


def add(
    repo: Repo,
    policy: Policy,
    agent: str,
    fields: Mapping[str, str],
    now: float,
    *,
    distinct: bool = False,
) -> tuple[Task, bool]:
    """The new task and True, or the open one that says the same and False."""
    given = _trimmed(fields)

    def step(tasks: list[Task]) -> tuple[Task, bool]:
        if duplicate := _find_duplicate(tasks, given["title"], distinct):
            return _with_defaults(duplicate), False
        head = {"id": new_id(), "title": given["title"], "status": "open", "priority": "normal"}
        tasks.append({**head, **given, "by": agent, "created": clock.stamp(now)})
        return tasks[-1], True

    return _change(repo, policy, agent, now, step)


def update(
    repo: Repo,
    policy: Policy,
    agent: str,
    task_id: str,
    fields: Mapping[str, str],
    now: float,
    *,
    distinct: bool = False,
) -> Task:
    """An empty text takes a field away."""
    given = _trimmed(fields)

    def step(tasks: list[Task]) -> Task:
        task = next((task for task in tasks if _with_defaults(task)["id"] == task_id), None)
        if task is None:
            raise Refusal(f"There is no task '{one_line(task_id, 60)}'. list_tasks shows the ids.")
        new = {k: v for k, v in {**task, **given}.items() if v != "" or k not in given}
        if new == task:
            return _with_defaults(task)
        may_clash = new["title"] != task["title"] or task.get("status") in CLOSED
        others = [other for other in tasks if other is not task]
        duplicate = _find_duplicate(others, new["title"], distinct) if may_clash else None
        if duplicate and new.get("status") not in CLOSED:
            other_id, title = _with_defaults(duplicate)["id"], one_line(duplicate["title"])
            raise Refusal(
                f"Nothing was written: the open task {other_id} says the same: {title}. "
                "Update that one, or if they differ, set `distinct`."
            )
        task.clear()
        task.update({"id": task_id, **new, "updated": clock.stamp(now)})
        return _with_defaults(task)

    return _change(repo, policy, agent, now, step)


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    """For `tierkeep check`."""
    try:
        tasks = list_all(repo, policy) if claimed_files.has_tasks(repo, policy) else []
    except Refusal as refusal:
        return [str(refusal)]
    ids = [task["id"] for task in tasks]
    twice = sorted({one_line(name, 60) for name in ids if ids.count(name) > 1})
    return [f"{path(policy)} has more than one task with the id {name}." for name in twice]
