"""A call or a hook, as the events that workflows match and read."""

from __future__ import annotations

import os

from tierkeep.workspace import clock, files, formats, jsontext
from tierkeep.workspace.digests import id_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.hooks.context import HookContext
    from tierkeep.rules.action import Action, Edit
    from tierkeep.rules.scripts.selection import Event

_MOST_REMOVED = 2000
_LARGEST_READ = 5_000_000


def common(session: HookContext, agent: str, lifecycle: str) -> Event:
    event = session.event
    who = {"sessionId": event.session, "agent": agent}
    return {"cwd": event.cwd, "timestamp": clock.stamp(session.now), "lifecycle": lifecycle, **who}


def hook(session: HookContext, name: str) -> Event:
    return {"type": name, "cwd": session.event.cwd, "payload": session.event.fields}


def _removed_with(edit: Edit) -> Iterator[str]:
    """The files in a folder that is about to go."""
    count = 0
    for parent, _, names in (
        os.walk(edit.absolute_path) if not os.path.islink(edit.absolute_path) else ()
    ):
        inner = parent[len(edit.absolute_path) :].replace(os.sep, "/")
        yield from [f"{edit.path}{inner}/{name}" for name in names]
        if (count := count + len(names) + 1) > _MOST_REMOVED:
            return


def _files(deed: Action, done: bool) -> Iterator[Event]:
    for edit in deed.edits:
        if done and os.path.lexists(edit.absolute_path) == (edit.action == "delete"):
            continue  # the command never came to it, or took it back
        inner = list(_removed_with(edit)) if edit.action == "delete" else []
        for name in inner or dict.fromkeys(edit.names):
            yield {"path": name, "action": edit.action, "content": edit.new_text}


def for_call(session: HookContext, deed: Action, name: str) -> list[Event]:
    """One for the call, and one for each file that it names."""
    done = name != "preToolUse"
    base = common(session, deed.agent, "post" if done else "pre")
    base["tool"] = {"name": deed.tool, "args": deed.arguments, "hook_type": name}
    base["hook"] = {**hook(session, name), "tool": base["tool"]}
    named = [] if name == "postToolUseFailure" else list(_files(deed, done))
    return [{**base, "file": file} for file in named] or [base]


def _new_files(session: HookContext, deed: Action) -> str:
    return session.repo.state_path(
        "new-files", id_of(session.event.session, deed.command or deed.tool)
    )


def note_new_files(session: HookContext, deed: Action) -> None:
    """Once a command has run, nothing shows whether a file was there before."""
    if new := [edit.path for edit in deed.edits if edit.action == "create"]:
        files.expire(session.repo.state_path("new-files"), session.now - clock.DAY)
        formats.NEW_FILES_NOTE.write(_new_files(session, deed), {"new": new}, durable=False)


def recall_new_files(session: HookContext, deed: Action) -> None:
    new = jsontext.read_object(_new_files(session, deed)).get("new", ())
    files.remove(_new_files(session, deed))
    for edit in deed.edits:
        if edit.action == "edit" and edit.path in new:
            edit.action = "create"


def read_content(session: HookContext, event: Event) -> None:
    """After a call, a file's content is all that it now holds."""
    path = os.path.join(session.repo.root, event["file"]["path"])
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                event["file"]["content"] = file.read(_LARGEST_READ).decode(errors="replace")
    except OSError:
        pass  # the text that the call gave stands in
