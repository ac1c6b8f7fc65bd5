"""Before a call: deny it, ask a person, or tell our own tools who is calling."""

from __future__ import annotations

import os

from tierkeep.guard import own
from tierkeep.guard.judge import judge
from tierkeep.guard.paths import PathGuard
from tierkeep.guard.reading import DISPATCH_TOOLS
from tierkeep.host.calls import toolcalls, toolnames
from tierkeep.memory import caller
from tierkeep.shell.model import Effects, TooComplex
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.guard.objection import Violation
    from tierkeep.host.calls.payload import ToolCall
    from tierkeep.host.hooks.session import HookContext
    from tierkeep.workspace.marks import SessionState
    from tierkeep.workspace.repo import Repo


def before_call(session: HookContext) -> None:
    calls = session.event.calls
    if session.policy().is_held:
        from tierkeep.host.hooks import watching

        session.output.context += watching.catch_up(session)
    with session.session_state() as mark:
        session.identify(mark)
        if any(map(_depends_on_the_agent, calls)):
            mark.due |= session.follow_transcript(mark, session.transcript(mark))
        if mark.due:
            from tierkeep.host.hooks import briefing

            briefing.give_memory(session, mark)
        session.pass_on_notices(mark)
        session.warn_once(mark, session.policy().problem)
    guard = PathGuard(session.repo, session.policy(), mark.agent, os.environ)
    cwd, batch = session.event.cwd, session.event.batch
    examined = [(call, *examine(call, cwd, guard, batch=batch)) for call in calls]
    objections = [objection for _, _, found in examined for objection in found]
    if not objections and (session.policy().checks_reads or any(map(_dispatches, calls))):
        from tierkeep.host.hooks import reads

        if reads.is_read(session.event):
            return
    policy = session.policy()
    if policy.rules or policy.approvals or policy.workflows:
        from tierkeep.host.hooks import governing

        governing.before(session, mark, guard, [pair[:2] for pair in examined], objections)
    elif objections:
        from tierkeep.host.hooks import objecting

        objecting.object_unless_granted(session, mark, objections)
    if session.output.decision == "deny":
        return
    session.excepted = bool(objections)
    if objections or any(map(toolcalls.could_run_code, calls)):
        from tierkeep.host.hooks import watching

        watching.open_call(session, mark, [effects for _, effects, _ in examined], guard)
    posing = any(objection.rule == "caller" for objection in objections)
    if len(calls) == 1 and not (batch or posing or session.output.decision):
        _stamp(session, mark, calls[0], examined[0][1])
    if running := [call for call, effects, _ in examined if _may_change_files(call, effects)]:
        from tierkeep.host.hooks import work

        work.begin(session, mark, running)


def _dispatches(call: ToolCall) -> bool:
    return call.name in DISPATCH_TOOLS


def _depends_on_the_agent(call: ToolCall) -> bool:
    return _dispatches(call) or bool(toolnames.ours(call.name))


def _may_change_files(call: ToolCall, effects: Effects) -> bool:
    return bool(effects.opaque or effects.writes) and toolcalls.command_of(call) is not None


def _watched(guard: PathGuard, folder: str) -> Iterator[str]:
    """For a sweep such as `find -delete`: the protected files, and those that rules speak of."""
    yield from guard.watched(folder)
    if guard.policy.rules:
        from tierkeep.governance import touching

        yield from touching.matching_files_under(
            guard.repo, guard.policy, folder, guard.places.fold
        )


def examine(
    call: ToolCall, cwd: str, guard: PathGuard, *, batch: bool = False
) -> tuple[Effects, list[Violation]]:
    guard.tool = call.name
    if toolnames.ours(call.name):
        # The arguments of a batch cannot be changed, so a caller in one could not be overwritten.
        named = caller.ARGUMENT in call.fields
        return Effects(), [own.impersonation(guard.agent)] * (named and batch)
    try:
        effects = toolcalls.effects_of(call, cwd, lambda folder: _watched(guard, folder))
    except TooComplex as error:
        from tierkeep.guard import reasons

        unknown = Effects()
        unknown.opaque = True
        return unknown, [reasons.too_complex(str(error))]
    objections = judge(effects, guard)
    if _dispatches(call) or any(own.may_start_agents(run, guard.repo) for run in effects.runs):
        from tierkeep.host.hooks import dispatching

        objections += dispatching.against(call, effects, guard)
    command = toolcalls.command_of(call)
    if command and caller.VARIABLE in command.text and _own_tools(guard.repo, effects):
        objections.insert(0, own.impersonation(guard.agent))
    return effects, objections


def _own_tools(repo: Repo, effects: Effects) -> list[own.OwnCommand]:
    commands = [own.recognise(run, repo) for run in effects.runs]
    return [command for command in commands if command and command.name == "tool"]


def _stamp(session: HookContext, mark: SessionState, call: ToolCall, effects: Effects) -> None:
    stamp = session.caller(mark).as_stamp()
    tool = toolnames.ours(call.name)
    if tool and (call.arguments is None or isinstance(call.arguments, dict)):
        session.output.arguments = {**(call.arguments or {}), caller.ARGUMENT: stamp}
    elif (commands := _own_tools(session.repo, effects)) and (
        command := toolcalls.command_of(call)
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
        from tierkeep.tools.catalogue import TOOLS

        if tool in TOOLS and TOOLS[tool].needs_no_approval and not session.excepted:
            session.output.decision = "allow"
