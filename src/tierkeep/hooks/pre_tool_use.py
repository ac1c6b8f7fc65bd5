"""Before a call: deny it, ask a person, or tell our own tools who is calling."""

from __future__ import annotations

import os

from tierkeep.guard import self_commands
from tierkeep.guard.call_check import find_violations
from tierkeep.guard.paths import PathGuard
from tierkeep.hosts.copilot import tool_calls, tool_names
from tierkeep.hosts.copilot.constants import DISPATCH_TOOLS
from tierkeep.memory import caller
from tierkeep.shell.model import Effects, TooComplex
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.guard.violation import Violation
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.copilot.payload import ToolCall
    from tierkeep.workspace.repo import Repo
    from tierkeep.workspace.session_state import SessionState


def before_call(session: HookContext) -> None:
    calls = session.event.calls
    if session.policy().is_held:
        from tierkeep.hooks import rollback

        session.output.context += rollback.catch_up(session)
    with session.session_state() as mark:
        session.identify(mark)
        if any(map(_depends_on_the_agent, calls)):
            mark.needs_memory_reload |= session.follow_transcript(mark, session.transcript(mark))
        if mark.needs_memory_reload:
            from tierkeep.hooks import memory_injection

            memory_injection.give_memory(session, mark)
        session.pass_on_notices(mark)
        session.warn_once(mark, session.policy().problem)
    guard = PathGuard(session.repo, session.policy(), mark.agent, os.environ)
    cwd, batch = session.event.cwd, session.event.batch
    examined = [(call, *examine(call, cwd, guard, batch=batch)) for call in calls]
    objections = [objection for _, _, found in examined for objection in found]
    if not objections and (session.policy().checks_reads or any(map(_dispatches, calls))):
        from tierkeep.hooks import pre_read

        if pre_read.is_read(session.event):
            return
    policy = session.policy()
    if policy.rules or policy.approvals or policy.workflows:
        from tierkeep.hooks import team_rules

        team_rules.before(session, mark, guard, [pair[:2] for pair in examined], objections)
    elif objections:
        from tierkeep.hooks import decision

        decision.object_unless_granted(session, mark, objections)
    if session.output.decision == "deny":
        return
    session.excepted = bool(objections)
    if objections or any(map(tool_calls.could_run_code, calls)):
        from tierkeep.hooks import rollback

        rollback.open_call(session, mark, [effects for _, effects, _ in examined], guard)
    posing = any(objection.rule == "caller" for objection in objections)
    if len(calls) == 1 and not (batch or posing or session.output.decision):
        _stamp(session, mark, calls[0], examined[0][1])
    if running := [call for call, effects, _ in examined if _may_change_files(call, effects)]:
        from tierkeep.hooks import unsaved_work

        unsaved_work.begin(session, mark, running)


def _dispatches(call: ToolCall) -> bool:
    return call.name in DISPATCH_TOOLS


def _depends_on_the_agent(call: ToolCall) -> bool:
    return _dispatches(call) or bool(tool_names.ours(call.name))


def _may_change_files(call: ToolCall, effects: Effects) -> bool:
    return bool(effects.opaque or effects.writes) and tool_calls.command_of(call) is not None


def _watched(guard: PathGuard, folder: str) -> Iterator[str]:
    """For a sweep such as `find -delete`: the protected files, and those that rules speak of."""
    yield from guard.protected_files_under(folder)
    if guard.policy.rules:
        from tierkeep.rules import path_conditions

        yield from path_conditions.matching_files_under(
            guard.repo, guard.policy, folder, guard.resolver.fold
        )


def examine(
    call: ToolCall, cwd: str, guard: PathGuard, *, batch: bool = False
) -> tuple[Effects, list[Violation]]:
    guard.tool = call.name
    if tool_names.ours(call.name):
        # The arguments of a batch cannot be changed, so a caller in one could not be overwritten.
        named = caller.ARGUMENT in call.fields
        return Effects(), [self_commands.impersonation(guard.agent)] * (named and batch)
    try:
        effects = tool_calls.effects_of(call, cwd, lambda folder: _watched(guard, folder))
    except TooComplex as error:
        from tierkeep.guard import denial_messages

        unknown = Effects()
        unknown.opaque = True
        return unknown, [denial_messages.too_complex(str(error))]
    objections = find_violations(effects, guard)
    if _dispatches(call) or any(
        self_commands.may_start_agents(run, guard.repo) for run in effects.runs
    ):
        from tierkeep.features.kinds import hooks

        objections += hooks.against(call, effects, guard)
    command = tool_calls.command_of(call)
    if command and caller.VARIABLE in command.text and _own_tools(guard.repo, effects):
        objections.insert(0, self_commands.impersonation(guard.agent))
    return effects, objections


def _own_tools(repo: Repo, effects: Effects) -> list[self_commands.OwnCommand]:
    commands = [self_commands.recognise(run, repo) for run in effects.runs]
    return [command for command in commands if command and command.name == "tool"]


def _stamp(session: HookContext, mark: SessionState, call: ToolCall, effects: Effects) -> None:
    stamp = session.caller(mark).as_stamp()
    tool = tool_names.ours(call.name)
    if tool and (call.arguments is None or isinstance(call.arguments, dict)):
        session.output.arguments = {**(call.arguments or {}), caller.ARGUMENT: stamp}
    elif (commands := _own_tools(session.repo, effects)) and (
        command := tool_calls.command_of(call)
    ):
        if command.key is None:
            return
        text = command.with_variable(caller.VARIABLE, jsontext.dumps(stamp))
        session.output.arguments = {**call.arguments, command.key: text}
        # `allow` skips the person's own prompt, so the command must be ours and nothing else.
        program = effects.runs[0].argv[0] or "?"
        alone = effects.plain and len(effects.runs) == 1 and not effects.writes
        if alone and commands[0].genuine and command.text.lstrip().startswith(f"{program} "):
            tool = commands[0].tool
    if tool:
        from tierkeep.tools.registry import TOOLS

        if tool in TOOLS and TOOLS[tool].auto_approved and not session.excepted:
            session.output.decision = "allow"
