"""A call and its effects, as a team's rules see it."""

from __future__ import annotations

import os

from tierkeep.guard import self_commands
from tierkeep.hosts import tool_calls, tool_names
from tierkeep.memory import caller
from tierkeep.rules.action import Action, Edit
from tierkeep.shell.model import Write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.guard.paths import PathGuard
    from tierkeep.hosts.event import ToolCall
    from tierkeep.shell.model import Effects

_MAX_LINES_SEARCHED = 500


def _arguments(given: object) -> dict[str, Any]:
    if isinstance(given, dict):
        return {name: value for name, value in given.items() if name != caller.ARGUMENT}
    return {} if given is None else {"input": given}


def _edit(write: Write, guard: PathGuard, is_new: bool) -> Edit:
    follow = write.action == "write"
    place = guard.resolver.resolve(write.path, follow=follow)
    names = guard.resolver.names(write.path, follow=follow) or [place.replace(os.sep, "/")]
    edit = Edit("delete" if write.action == "remove" else "create" if is_new else "edit", names[0])
    edit.names, edit.absolute_path = names, place
    return edit


def _was_created(call: ToolCall, write: Write, cwd: str) -> bool:
    """Afterwards the file is there either way, and only the call can tell."""
    from tierkeep.hosts import file_tools

    fields = _arguments(call.arguments)
    lines = [line for text in fields.values() if isinstance(text, str) for line in text.split("\n")]
    added = [line.partition(":")[2] for line in lines if line.startswith("*** Add File:")]
    return (
        call.name == "Write"
        or "create" in (*tool_names.own_words(call.name), fields.get("command"))
        or write.path in [file_tools.absolute(name, cwd) for name in added]
    )


def _literal_lines(command: str, content: str) -> str:
    """The lines of a file that the command itself gives, and not those that it keeps or copies."""
    from tierkeep.shell.analysis import UNKNOWN

    whole, pieces = set(command.split("\n")), content.replace(UNKNOWN, "\n").split("\n")
    others = [piece for piece in dict.fromkeys(pieces) if piece not in whole][-_MAX_LINES_SEARCHED:]
    given = whole.union([piece for piece in others if piece in command])
    return "\n".join([piece for piece in pieces if piece in given]).strip("\n")


def _edits(call: ToolCall, effects: Effects, cwd: str, guard: PathGuard, done: bool) -> list[Edit]:
    command = tool_calls.command_of(call)
    by_tool = bool(effects.writes) and command is None
    texts = []
    if by_tool:
        from tierkeep.hosts import file_tools

        texts = file_tools.changed_texts(call, cwd)
    edits = []
    for write in {(write.action, write.path): write for write in effects.writes}.values():
        if done:
            edit = _edit(write, guard, by_tool and _was_created(call, write, cwd))
        else:
            edit = _edit(write, guard, not os.path.lexists(write.path))
        if edit.action != "delete":
            mine = [(new, old) for path, new, old in texts if path in ("", write.path)]
            edit.new_text = "\n".join([new for new, _ in mine])
            edit.old_text = "\n".join([old for _, old in mine])
            if command and (content := effects.contents.get(os.path.normpath(write.path))):
                edit.new_text = _literal_lines(command.text, content)
        edits.append(edit)
    return edits


def _own_tool_action(tool: str, arguments: object, guard: PathGuard) -> Action:
    from tierkeep.rules import own_tools
    from tierkeep.tools.registry import normalize_arguments

    return own_tools.action_for(
        guard.repo, tool, guard.agent, _arguments(normalize_arguments(tool, arguments))
    )


def _with_inner_commands(action: Action, guard: PathGuard) -> list[Action]:
    """A command that git runs for dev_git's caller meets the rules on shell commands."""
    from tierkeep.rules.own_tools import effects_of

    inner = []
    for text in action.effects.inner_commands:
        one = Action("bash", guard.agent, {"command": text}, effects_of(text, guard.repo.root))
        one.kind, one.command, one.is_nested = "shell", text, True
        inner.append(one)
    return [action, *inner]


def _shell_form(command: self_commands.OwnCommand, tool: str, guard: PathGuard) -> Action:
    arguments = command.arguments
    action = _own_tool_action(tool, arguments, guard)
    action.is_nested, action.arguments_unknown = True, arguments is None
    return action


def _aliases(call: ToolCall, action: Action) -> list[str]:
    """A rule names a tool as Copilot CLI does, and holds for its equivalents elsewhere."""
    if call.name in tool_names.SHELLS:
        return ["bash", "powershell"]
    if call.name in tool_names.FILE_TOOLS:
        return list({"create" if edit.action == "create" else "edit" for edit in action.edits})
    return [name for name, others in tool_names.EQUIVALENTS.items() if call.name in others]


def from_call(
    call: ToolCall, effects: Effects, cwd: str, guard: PathGuard, *, done: bool = False
) -> list[Action]:
    """The call itself, and then each of our tools that it runs in the shell form."""
    if tool := tool_names.own_tool(call):
        return _with_inner_commands(_own_tool_action(tool.name, call.arguments, guard), guard)
    action = Action(call.name, guard.agent, _arguments(call.arguments), effects)
    action.ignore_case, action.name_words = (
        guard.resolver.fold,
        set(tool_names.own_words(call.name)),
    )
    action.edits = _edits(call, effects, cwd, guard, done)
    action.tool_names += _aliases(call, action)
    if command := tool_calls.command_of(call):
        action.kind = "shell"
        # Only afterwards can the text begin with the hook's own stamp.
        action.command = command.without_variable() if done else command.text
    elif call.name in tool_names.FILE_TOOLS and action.edits:
        action.kind = "file"
    else:
        from tierkeep.hosts import file_tools

        action.kind = "read" if tool_names.reads(call.name) else "other"
        action.name_implies_delete = (
            not action.name_words.isdisjoint(tool_names.DELETES) and action.kind != "read"
        )
        named = [] if action.edits else file_tools.named(call, cwd)
        action.named_files = [_edit(Write("write", path), guard, False) for path in named]
    ours = filter(None, [self_commands.recognise(run, guard.repo) for run in effects.runs])
    nested = [_shell_form(one, one.tool, guard) for one in ours if one.tool]
    return [action, *[a for one in nested for a in _with_inner_commands(one, guard)]]
