"""A call of any tool, as effects."""

from __future__ import annotations

import os

from tierkeep.hosts import tool_names
from tierkeep.hosts.constants import PATH_ARGUMENTS
from tierkeep.shell.model import Context, Effects, GitChange
from tierkeep.workspace.digests import id_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tierkeep.guard.violation import Violation
    from tierkeep.hosts.event import ToolCall
    from tierkeep.shell.model import Dialect

_COMMAND_KEYS = ("command", "input", "cmd", "script", "commandLine")
_FOLDER_KEYS = ("cwd", "workdir", "working_directory", "workingDirectory", "directory")
_REPOSITORY_KEYS = ("repo_path", "repoPath", "repository_path", "directory", "cwd")
_AGENT_KEYS = ("agent_type", "agentName", "subagent_type", "agentType", "agent_name", "agent")
_INCIDENTAL = ("description", "explanation", "goal", "initial_wait", "shellId", "timeout")
_FORGES = ("github", "gitlab", "gitea", "bitbucket", "forgejo")
_POWERSHELL_SIGNS = ("-content", "-item", "out-file", "-location", "-process", "$env:", "]::")


class AnalyzedCall:
    """A call, what it would do, and which of the guard's rules that breaks."""

    def __init__(
        self, call: ToolCall, effects: Effects, violations: Iterable[Violation] = ()
    ) -> None:
        self.call = call
        self.effects = effects
        self.violations = list(violations)


class ShellCommand:
    """The text that a shell tool would run. `key` is the argument that holds it, if one does."""

    __slots__ = ("dialects", "key", "text")

    def __init__(self, text: str, key: str | None, dialect: str | None) -> None:
        self.text = text
        self.key = key
        self.dialects: list[Dialect] = ["powershell" if dialect == "powershell" else "bash"]
        if dialect is None and os.name == "nt":
            self.dialects.insert(0, "powershell")
        elif dialect is None and any(sign in text.lower() for sign in _POWERSHELL_SIGNS):
            self.dialects.append("powershell")

    def with_variable(self, name: str, value: str) -> str:
        from tierkeep.workspace.repo import quote

        # It stays on the command's line, since VS Code takes the first line's end for the result.
        if self.dialects[0] == "powershell":
            return f"$env:{name}={quote(value, powershell=True)}; {self.text}"
        return f"export {name}={quote(value, powershell=False)}; {self.text}"

    def without_variable(self) -> str:
        """The variable's value is a JSON object of texts, in single quotes."""
        first, end, rest = self.text.partition("\"}'; ")
        is_stamped = end and first.startswith(("export TIERKEEP_", "$env:TIERKEEP_"))
        return rest if is_stamped else self.text


def _text_at(call: ToolCall, keys: tuple[str, ...]) -> str:
    return next((text for key in keys if isinstance(text := call.fields.get(key), str)), "")


def command_of(call: ToolCall) -> ShellCommand | None:
    is_shell = call.name in tool_names.SHELLS
    if not is_shell and tool_names.RUNS.isdisjoint(tool_names.own_words(call.name)):
        return None
    dialect = call.dialect or tool_names.SHELLS.get(call.name)
    if is_shell and isinstance(call.arguments, str):
        return ShellCommand(call.arguments, None, dialect)
    for key in _COMMAND_KEYS:
        value = call.fields.get(key)
        if isinstance(value, str):
            return ShellCommand(value, key, dialect)
        if isinstance(value, list):
            from tierkeep.workspace.repo import quote

            words = [quote(str(word), powershell=False) for word in value]
            return ShellCommand(" ".join(words), None, "bash")
    task = call.fields.get("task")  # VS Code's create_and_run_task
    if isinstance(task, dict) and isinstance(task.get("command"), str):
        return ShellCommand(
            " ".join([task["command"], *map(str, task.get("args") or ())]), None, None
        )
    return None


def _command_effects(command: ShellCommand, context: Context) -> Effects:
    from tierkeep.shell import effects

    found, *others = [effects(command.text, context, dialect) for dialect in command.dialects]
    for other in others:
        found.writes += other.writes
        found.git += other.git
        found.contents = other.contents | found.contents
        found.unparsed = other.unparsed and found.unparsed
        found.opaque |= other.opaque
        found.plain &= other.plain
    return found


def _is_hosted(call: ToolCall) -> bool:
    """Whether its paths are those of a repository on a server."""
    is_forge_tool = any(forge in call.name.lower() for forge in _FORGES)
    named = "owner" in call.fields and "repo" in call.fields
    return call.name not in tool_names.FILE_TOOLS and (is_forge_tool or named)


def effects_of(call: ToolCall, cwd: str, watched: Callable[[str], Iterable[str]]) -> Effects:
    """Raises TooComplex."""
    if command := command_of(call):
        folder = os.path.normpath(os.path.join(cwd, _text_at(call, _FOLDER_KEYS)))
        found = _command_effects(command, Context(folder, os.environ, watched))
        found.background |= bool(call.fields.get("detach") or call.fields.get("isBackground"))
        return found
    found = Effects()
    if tool_names.reads(call.name):
        return found
    if subcommand := tool_names.git_subcommand(call.name, _is_hosted(call)):
        folder = _text_at(call, _REPOSITORY_KEYS)
        found.git.append(GitChange(subcommand, [os.path.join(cwd, folder)] if folder else []))
    elif not _is_hosted(call):
        from tierkeep.hosts import file_tools

        found.writes = file_tools.writes(call, cwd)
    elif tool_names.own_words(call.name)[-1:] == ["file"]:
        found.git.append(GitChange("push", []))
    return found


def dispatch_targets(call: ToolCall) -> list[str]:
    """The titles of the agents that a call of a tool such as `task` would start."""
    titles = map(call.fields.get, _AGENT_KEYS) if tool_names.dispatches(call.name) else ()
    return [title for title in titles if isinstance(title, str) and title]


def files_read(call: ToolCall, cwd: str) -> list[str]:
    """The file that a tool such as `view` reads, as an absolute path."""
    name = _text_at(call, PATH_ARGUMENTS) if tool_names.reads(call.name) else ""
    return [os.path.join(cwd, name)] if name else []


def key_of(calls: list[ToolCall]) -> str:
    """No payload has an id for a call, so it is known by its tools and its command."""
    texts = [command.without_variable() for command in map(command_of, calls) if command]
    return f"{' '.join([call.name for call in calls])} {id_of(*texts)}"


def stable_arguments(call: ToolCall) -> object:
    """A call's arguments, without those that a model words anew when it tries again."""
    if not isinstance(call.arguments, dict):
        return call.arguments
    return {name: value for name, value in call.arguments.items() if name not in _INCIDENTAL}


def describe(calls: list[ToolCall], limit: int) -> str:
    """Tools and commands, for people. Other arguments may hold a secret of no known shape."""
    from tierkeep.workspace.text.sanitizer import one_line, sanitize

    lines = []
    for call in calls:
        name, command = one_line(call.name, 80), command_of(call)
        text = command.without_variable() if command else ""
        lines.append(f"{name}: {sanitize(text, limit)}" if text else name)
    return "\n".join(lines)


def could_run_code(call: ToolCall) -> bool:
    """Whether the protected files are checked around a call."""
    if tool := tool_names.own_tool(call):
        return tool.runs_git
    return command_of(call) is not None or tool_names.may_be_a_program(call.name)
