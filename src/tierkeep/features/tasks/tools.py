"""The tools of the task list."""

from __future__ import annotations

from tierkeep.tools.definition import Tool, choice, fields, flag, text, word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.tools.definition import Schema
    from tierkeep.workspace.repo import Repo
_STATUSES = ("open", "in-progress", "blocked", "done", "dropped")
_LIBRARIES = ("PyYAML", "jsonschema")
_FIELDS: dict[str, Schema] = {
    "title": text(most=200),
    "notes": {"type": "string", "maxLength": 2000},
    "priority": choice("urgent", "high", "normal", "low"),
    "due": {"type": "string", "maxLength": 10, "description": "YYYY-MM-DD"},
    "assignee": {"type": "string", "maxLength": 100, "description": "A person or an agent."},
    "distinct": flag("It is not the similar task that you were shown."),
}


def _in_use(repo: Repo, policy: Policy, agent: str | None) -> bool:
    """As the policy says, or else from the first check-in on, which starts the file."""
    from tierkeep.policy import claimed_files

    return claimed_files.has_tasks(repo, policy)


TOOLS = (
    Tool(
        "add_task",
        "Add something that needs doing to the shared task list. If an open task says the same, "
        "you get that one.",
        fields("title", **_FIELDS),
        handler="features.tasks.handlers.add",
        generic_name=True,
        example='{"title": "Renew the certificate", "due": "2026-05-06"}',
        libraries=_LIBRARIES,
        auto_approved=True,
        when=_in_use,
    ),
    Tool(
        "update_task",
        "Change a task. An empty text clears a field.",
        fields("id", id=word(), status=choice(*_STATUSES), **_FIELDS),
        handler="features.tasks.handlers.update",
        generic_name=True,
        example='{"id": "k3f9x2ab", "status": "blocked"}',
        libraries=_LIBRARIES,
        auto_approved=True,
        when=_in_use,
    ),
    Tool(
        "complete_task",
        "Mark a task as done.",
        fields("id", id=word(), result=text("What came of it.", 2000)),
        handler="features.tasks.handlers.complete",
        generic_name=True,
        example='{"id": "k3f9x2ab"}',
        libraries=_LIBRARIES,
        auto_approved=True,
        when=_in_use,
    ),
    Tool(
        "list_tasks",
        "The tasks that are not finished, most pressing first.",
        fields(status=choice(*_STATUSES, "all"), assignee=word(), query=text(most=200)),
        handler="features.tasks.handlers.listing",
        generic_name=True,
        example="{}",
        reads=True,
        libraries=_LIBRARIES,
        auto_approved=True,
        when=_in_use,
    ),
)
