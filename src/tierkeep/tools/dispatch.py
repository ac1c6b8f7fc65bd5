"""Runs one call of a tool. MCP, the extension, the command line and the library all come here."""

from __future__ import annotations

from itertools import islice

from tierkeep.guard.rollback import trusted_writes
from tierkeep.memory import refresh, store
from tierkeep.policy import agents, current
from tierkeep.tools import deferred_saves, validation
from tierkeep.tools.definition import Tool
from tierkeep.tools.registry import TOOLS, is_forbidden, normalize_arguments
from tierkeep.workspace import journal, session_state
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.imports import import_by_name
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.caller import Caller
    from tierkeep.workspace.repo import Repo

_PROBLEMS_SHOWN = 5


class ToolContext:
    """What a handler is given, beside its arguments. `memory` is the caller's own."""

    __slots__ = ("caller", "memory", "now", "policy", "repo")

    def __init__(self, repo: Repo, caller: Caller, now: float) -> None:
        self.repo = repo
        self.caller = caller
        self.now = now
        self.policy = current.load(repo)
        self.memory = store.for_agent(repo, self.policy, caller.agent)
        if caller.session:
            self.memory.is_own_edit = self._is_own_edit

    def _is_own_edit(self, name: str) -> bool:
        return session_state.snapshot(self.repo, self.caller.session).has_edited(self.repo, name)


def find(name: str) -> Tool:
    if name not in TOOLS:
        from tierkeep.workspace.suggestions import suggestion

        known = f"There are: {', '.join(TOOLS)}.{suggestion(name, TOOLS)}"
        raise Refusal(f"There is no tool '{one_line(name, 60)}'. {known}")
    return TOOLS[name]


def call(repo: Repo, name: str, arguments: object, caller: Caller, now: float) -> dict[str, object]:
    """Return the tool's result, or `{"error": ...}` if the call was refused."""
    refused_earlier = _run_deferred_saves(repo)
    arguments = normalize_arguments(name, arguments)
    try:
        _enforce_rules(repo, name, arguments, caller, now)
    except (Refusal, OSError) as error:
        result = _error_result(name, error)
    else:
        result = call_without_rules(repo, name, arguments, caller, now)
    # This call may be what they waited for, such as a switch back to the memory's branch.
    refused_earlier += _run_deferred_saves(repo)
    return {**result, "refused_earlier": refused_earlier} if refused_earlier else result


def call_for_client(
    repo: Repo, name: str, arguments: object, caller: Caller, now: float
) -> dict[str, object]:
    """Like `call`, but a crash also becomes an error result, which a client can show."""
    try:
        return call(repo, name, arguments, caller, now)
    except (Refusal, OSError) as error:
        return _error_result(name, error)
    except Exception as error:
        from tierkeep.workspace import crash_log, libraries

        if refusal := libraries.refusal_for(error, repo):
            return _error_result(name, refusal)
        return {"error": crash_log.report(repo, f"the tool {name}", error)}


def call_without_rules(
    repo: Repo, name: str, arguments: object, caller: Caller, now: float
) -> dict[str, object]:
    """Skip the team's rules: for Tierkeep's own calls, and deferred ones that have passed them."""
    try:
        tool = find(name)
        _check_arguments(tool, arguments)
        _check_agent_has_memory(repo, tool, arguments, caller.agent)
        return _run_handler(repo, tool, arguments, caller, now)
    except (Refusal, OSError) as error:
        return _error_result(name, error)


def _run_deferred_saves(repo: Repo) -> list[str]:
    try:
        return deferred_saves.run_deferred(repo)
    except (Refusal, OSError):
        return []  # The next call tries again.


def _enforce_rules(repo: Repo, name: str, arguments: object, caller: Caller, now: float) -> None:
    policy = current.load(repo)
    if policy.rules and name in TOOLS and isinstance(arguments, dict):
        from tierkeep.rules import own_tools

        _check_arguments(TOOLS[name], arguments)  # Nobody should be asked about an invalid call.
        action = own_tools.action_for(repo, name, caller.agent, arguments)
        own_tools.enforce(repo, policy, action, now)


def _check_arguments(tool: Tool, arguments: object) -> None:
    if problems := list(islice(validation.problems(tool.schema, arguments), _PROBLEMS_SHOWN)):
        raise Refusal(
            f"{tool.name} did nothing: {'; '.join(problems)}. A call looks like: {tool.example}"
        )
    if not tool.reads:
        validation.screen(arguments)


def _check_agent_has_memory(repo: Repo, tool: Tool, arguments: object, agent: str) -> None:
    if is_forbidden(repo, tool, agent):
        raise store.no_memory_error(repo, agent)
    if tool.name == "memory_load" and isinstance(arguments, dict):
        owner = arguments.get("agent", agent)
        if not agents.has_memory(repo, owner):
            raise store.no_memory_error(repo, owner)


def _run_handler(
    repo: Repo, tool: Tool, arguments: object, caller: Caller, now: float
) -> dict[str, object]:
    journal.recover(repo)
    handler = import_by_name(tool.handler)
    context = ToolContext(repo, caller, now)
    notices = [] if tool.reads else trusted_writes.check_before_write(repo, now)
    notices += refresh.refresh(context.memory, now)
    try:
        result: dict[str, object] = handler(context, arguments)
    finally:
        if tool.uses_memory:
            refresh.refresh(context.memory, now)
        if tool.runs_git and not tool.reads:
            trusted_writes.record_git_state(repo, now)
            if context.policy.local_memory:  # The policy may now be another branch's.
                refresh.refresh(store.AgentMemory(repo, current.load(repo), caller.agent), now)
    notices += refresh.pop_notices(context.memory)
    if (tool.uses_memory or tool.runs_git) and not tool.reads:
        from tierkeep.memory.recall import lookup

        lookup.current_triggers(context.memory)  # A read is checked against them without Python.
    if tool.name == "memory_save" and caller.session:
        with session_state.SessionState(repo, caller.session) as state:
            state.called_memory_save = True
    if notices:
        result["notices"] = notices
    if context.policy.problem and not context.policy.is_held:  # The hooks report a held policy.
        result["warning"] = one_line(context.policy.problem, 1000)
    if not caller.stamped and not tool.reads:
        result["caller"] = "Nothing named the caller, so this was done as the agent default."
    return result


def _error_result(name: str, error: Refusal | OSError) -> dict[str, object]:
    if isinstance(error, Refusal):
        return {"error": str(error), **error.details}
    return {"error": f"{name} failed. {describe_os_error(error)}"}


def command_with_libraries(repo: Repo, name: str, argv: list[str]) -> list[str] | None:
    """How to run `tierkeep ARGV` in another Python, if this one lacks what a tool imports.

    Raises Refusal if no Python has the libraries without which the tool can do nothing.
    """
    tool = find(name)
    wanted = list(tool.libraries)
    if tool.runs_git and not tool.reads:
        # A git tool needs libraries only to check the files that these policy sections govern.
        policy = current.load(repo)
        if policy.publishing:
            wanted += ["PyYAML", "markdown-it-py"]
        if policy.governs_data:
            wanted += ["PyYAML", "jsonschema"]
    if not wanted:
        return None
    from tierkeep.workspace import libraries

    if not libraries.missing(wanted):
        return None
    if python := libraries.find(wanted, repo):
        return libraries.command_in(python, repo, argv)
    if libraries.missing(tool.libraries):
        raise libraries.refusal(tool.libraries, repo)
    return None
