"""The hook before a call: deny it, ask a person, or let it run and prepare to check it."""

from __future__ import annotations

import os

from tierkeep import features
from tierkeep.guard import self_commands
from tierkeep.guard.call_check import find_violations
from tierkeep.guard.paths import PathGuard
from tierkeep.hosts import tool_calls, tool_names
from tierkeep.hosts.constants import COMMIT_TOOL
from tierkeep.hosts.hook_output import Decision, HookOutput
from tierkeep.hosts.tool_calls import AnalyzedCall
from tierkeep.memory import caller
from tierkeep.memory.recall import triggers
from tierkeep.policy import agents
from tierkeep.shell.model import Effects, TooComplex
from tierkeep.workspace import files, jsontext
from tierkeep.workspace.repo import find_root, work_trees

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.guard.violation import Violation
    from tierkeep.hooks.context import HookContext
    from tierkeep.hosts.event import ToolCall
    from tierkeep.workspace.repo import Repo
    from tierkeep.workspace.session_state import SessionState


_MAX_MARKED = 2000
_ASKING_TOOLS = ("dev_git", "dev_publish")


def pre_tool_use(context: HookContext) -> HookOutput:
    event = context.event
    messages = context.keep(_recheck_held_policy(context))
    with context.session_state() as state:
        _identify_agent(context, state)
        messages += context.keep(_pending_messages(context, state))

    if not (event.names_main_agent or event.is_subagent):
        state.agent = _claimed_agent(context) or state.agent  # This is not stored.
    guard = PathGuard(context.repo, context.policy(), state.agent, os.environ)
    calls = [analyze(call, event.cwd, guard, in_batch=event.is_batch) for call in event.calls]
    if _is_left_to_pre_read(context, calls):
        return HookOutput(messages)
    decision, warnings = _decide(context, state, calls, guard)
    output = HookOutput(context.without_update(messages, decision.request_id) + warnings, decision)
    if not decision.denied:
        context.checkpoint(output)
        output.decision, hints = _apply_memory(context, state, calls, decision)
        output.messages += hints
    if output.decision.denied:
        return output

    if any(call.name.endswith(COMMIT_TOOL) for call in event.calls):
        from tierkeep.hooks import host_commit

        prepared = host_commit.prepare(context, state)
        output.messages += prepared.messages
        if prepared.decision.denied:
            return HookOutput(output.messages, prepared.decision)
    context.checkpoint(output)
    _issue_git_tokens(context, state.agent, calls)
    output.messages += _prepare_rollback(context, state, calls, guard, decision)
    _track_commands(context, state, calls)
    if not decision.verdict and _can_stamp(context, calls):
        output.arguments = _stamp_caller(context, state, calls[0])
        if _is_auto_approved(context.repo, calls[0]):
            output.decision = Decision("allow")
    return output


def _recheck_held_policy(context: HookContext) -> list[str]:
    if not context.policy().is_held:
        return []
    from tierkeep.hooks import rollback

    return rollback.check_outside_call(context).messages


def _identify_agent(context: HookContext, state: SessionState) -> None:
    """Before a call that acts as the agent, also see whether a person has selected another."""
    context.identify_agent(state)
    calls = context.event.calls
    if any(tool_names.dispatches(call.name) or tool_names.own_tool(call) for call in calls):
        state.needs_memory_reload |= context.follow_agent(state, context.selected_agent(state))


def _claimed_agent(context: HookContext) -> str | None:
    """The custom agent that a call of one of our tools says it is from."""
    claims: list[str | None] = []
    for call in context.event.calls:
        command = tool_calls.command_of(call)
        if tool_names.own_tool(call) and caller.ARGUMENT in call.fields:
            claims.append(caller.from_stamp(call.fields[caller.ARGUMENT]).agent)
        elif command and "--agent" in command.text:
            try:
                effects = tool_calls.effects_of(call, context.event.cwd, lambda folder: ())
            except TooComplex:
                continue  # It is denied for that.
            claims += [
                a for one in _tool_commands(context.repo, effects) for a in one.option("--agent")
            ]
    return next((name for name in claims if name and agents.find_by_name(context.repo, name)), None)


def _pending_messages(context: HookContext, state: SessionState) -> Iterator[str]:
    if state.needs_memory_reload:
        from tierkeep.hooks import memory_injection

        yield from memory_injection.memory_messages(context, state)
    yield from state.pop_notices()
    yield from context.request_updates(state)
    yield from state.warn_once(context.policy().problem)


def analyze(call: ToolCall, cwd: str, guard: PathGuard, *, in_batch: bool = False) -> AnalyzedCall:
    """Work out what a call would do, and which of the guard's rules that breaks."""
    guard.tool = call.name
    if tool_names.own_tool(call):
        # A batch's arguments cannot be changed, so a caller named in one could not be overwritten.
        if in_batch and caller.ARGUMENT in call.fields:
            return AnalyzedCall(call, Effects(), [self_commands.impersonation(guard.agent)])
        return AnalyzedCall(call, Effects(), _git_objections(call, Effects(), cwd, guard))
    try:
        effects = tool_calls.effects_of(call, cwd, lambda folder: _watched_files(guard, folder))
    except TooComplex as error:
        from tierkeep.guard import denial_messages

        unknown = Effects()
        unknown.opaque = True
        return AnalyzedCall(call, unknown, [denial_messages.too_complex(str(error))])
    violations = find_violations(effects, guard) + _git_objections(call, effects, cwd, guard)
    starts_agents = any(self_commands.may_start_agents(run, guard.repo) for run in effects.runs)
    if starts_agents or tool_names.dispatches(call.name):
        for feature in features.hooks("check_dispatch", guard.repo, guard.policy, guard.agent):
            violations += feature.check_dispatch(tool_calls.dispatch_targets(call), effects, guard)
    command = tool_calls.command_of(call)
    if command and caller.VARIABLE in command.text and _tool_commands(guard.repo, effects):
        violations.insert(0, self_commands.impersonation(guard.agent))
    return AnalyzedCall(call, effects, violations)


def _with_folder(call: ToolCall, cwd: str, repo: Repo) -> dict[str, object]:
    """Our tools start in the root, but the session may be in a subfolder or another worktree."""
    fields = {name: value for name, value in call.fields.items() if name != caller.ARGUMENT}
    tool = tool_names.own_tool(call)
    if fields.get("cwd") or fields.get("worktree") or not (tool and tool.runs_git):
        return fields
    root = find_root(cwd) or repo.root
    is_elsewhere = root != repo.root and root in map(os.path.realpath, work_trees(repo).values())
    if tool.name == "dev_git" and (folder := cwd if is_elsewhere else repo.relative(cwd)):
        fields["cwd"] = folder
    elif is_elsewhere and "worktree" in tool.schema["properties"]:
        fields["worktree"] = root
    return fields


def _git_tool_calls(
    call: ToolCall, effects: Effects, cwd: str, repo: Repo
) -> list[tuple[str, object]]:
    """Each call of a git tool that may need a person, with its arguments, in either form."""
    found: list[tuple[str | None, object]]
    if tool := tool_names.own_tool(call):
        found = [(tool.name, _with_folder(call, cwd, repo))]
    else:
        found = [(command.tool, command.arguments) for command in _tool_commands(repo, effects)]
    if not (asking := [(name, given) for name, given in found if name and name in _ASKING_TOOLS]):
        return []
    from tierkeep.tools.registry import normalize_arguments

    return [(name, normalize_arguments(name, given)) for name, given in asking]


def _git_objections(
    call: ToolCall, effects: Effects, cwd: str, guard: PathGuard
) -> list[Violation]:
    found: list[Violation] = []
    for tool, arguments in _git_tool_calls(call, effects, cwd, guard.repo):
        from tierkeep.tools import git_calls

        start = next((run.cwd for run in reversed(effects.runs) if run.cwd), cwd)
        found += git_calls.find_objections(guard, tool, arguments, start)
    return found[:3]


def _issue_git_tokens(context: HookContext, agent: str, calls: list[AnalyzedCall]) -> None:
    """A git tool objects again. A token tells it that the person has been asked."""
    for one in [one for one in calls if one.violations]:
        for tool, arguments in _git_tool_calls(
            one.call, one.effects, context.event.cwd, context.repo
        ):
            from tierkeep.approvals import tokens
            from tierkeep.tools import git_calls

            tokens.issue(context.repo, agent, git_calls.identity(tool, arguments), context.now)


def _watched_files(guard: PathGuard, folder: str) -> Iterator[str]:
    """The files that matter to a sweep such as `find -delete`: protected, or named by a rule."""
    yield from guard.protected_files_under(folder)
    if guard.policy.rules:
        from tierkeep.rules import path_conditions

        yield from path_conditions.matching_files_under(
            guard.repo, guard.policy, folder, guard.resolver.fold
        )


def _tool_commands(repo: Repo, effects: Effects) -> list[self_commands.OwnCommand]:
    """Each `tierkeep tool ...` that a shell command runs."""
    commands = [self_commands.recognise(run, repo) for run in effects.runs]
    return [command for command in commands if command and command.name == "tool"]


def _is_left_to_pre_read(context: HookContext, calls: list[AnalyzedCall]) -> bool:
    """The host may run both hooks for one read, and only one of them may use up its approval."""
    if not tool_names.is_single_read(context.event) or calls[0].violations:
        return False
    return context.policy().checks_reads or tool_names.dispatches(calls[0].call.name)


def _decide(
    context: HookContext, state: SessionState, calls: list[AnalyzedCall], guard: PathGuard
) -> tuple[Decision, list[str]]:
    """Return the decision, and the warnings that go with it."""
    policy = guard.policy
    has_checks = features.hooks("check_actions", context.repo, policy, state.agent)
    if policy.rules or policy.workflows or has_checks:
        from tierkeep.hooks import team_rules

        return team_rules.decide(context, state, calls, guard)
    if violations := [violation for call in calls for violation in call.violations]:
        from tierkeep.hooks import denial

        return denial.decide(context, state, violations), []
    return Decision(), []


def _apply_memory(
    context: HookContext, state: SessionState, calls: list[AnalyzedCall], decision: Decision
) -> tuple[Decision, list[str]]:
    """Hold a command that a lesson warns against, or recall the files that it shows."""
    commands = [command.text for one in calls if (command := tool_calls.command_of(one.call))]
    if not (commands or context.event.is_batch):
        return decision, []
    from tierkeep.hooks import recall

    lessons = recall.current_triggers(context, state).lessons_for("\n".join(commands))
    shown = [name for one in calls for name in recall.files_shown_by(context, one)]
    if not (lessons or triggers.files_with_keys(context.repo, shown)):
        return decision, []
    hints: list[str] = []
    with context.session_state() as state:
        if lessons:
            from tierkeep.hooks import holds

            # A person is asked about this call, or has approved it.
            may_hold = not (decision.verdict or decision.request_id)
            denial, hints = holds.check(context, state, calls, lessons, may_hold=may_hold)
            if denial:
                return denial, []
        return decision, hints + recall.on_files(context, state, shown)


def _prepare_rollback(
    context: HookContext,
    state: SessionState,
    calls: list[AnalyzedCall],
    guard: PathGuard,
    decision: Decision,
) -> list[str]:
    harmless = (
        None
        if decision.verdict or context.event.follows_folder
        else _harmless_command(context, calls)
    )
    _mark_harmless(context.repo, harmless)
    if not any(one.violations or tool_calls.could_run_code(one.call) for one in calls):
        return []
    from tierkeep.hooks import rollback

    asked = decision.verdict == "ask"
    return rollback.open_call(context, state, calls, guard, asked=asked, stays_open=not harmless)


def _harmless_command(context: HookContext, calls: list[AnalyzedCall]) -> str | None:
    """The text of a command that only reads, if the hook after it would have nothing to do."""
    one, policy = calls[0], context.policy()
    effects, command = one.effects, tool_calls.command_of(one.call)
    if len(calls) > 1 or not command or effects.opaque or effects.writes or effects.background:
        return None
    from tierkeep.shell import outcome

    has_later_rules = policy.workflows or any(rule["lifecycle"] == "post" for rule in policy.rules)
    # While another call is open, the check after this one may find what that has changed.
    is_alone = not files.list_dir(context.repo.state_path("calls"))
    is_quiet = outcome.only_reads(effects) and not (one.violations or has_later_rules)
    return command.text if is_quiet and is_alone and len(command.text) < _MAX_MARKED else None


def _mark_harmless(repo: Repo, command: str | None) -> None:
    """The hook's script starts no Python after the command in this file."""
    try:
        if command is None:
            files.remove(repo.state_path("harmless"))
        else:
            # As the host spells it in JSON. If it spells it otherwise, Python starts after all.
            escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": "\\r"}
            data = f'"{command.translate(str.maketrans(escapes))}"\n'.encode(errors="replace")
            files.write(repo.state_path("harmless"), data, durable=False)
    except OSError:
        pass  # It only saves time.


def _track_commands(context: HookContext, state: SessionState, calls: list[AnalyzedCall]) -> None:
    writing = [one.call for one in calls if one.effects.opaque or one.effects.writes]
    if commands := [call for call in writing if tool_calls.command_of(call)]:
        from tierkeep.hooks import unsaved_work

        unsaved_work.start_commands(context, state, commands)


def _can_stamp(context: HookContext, calls: list[AnalyzedCall]) -> bool:
    if len(calls) != 1 or context.event.is_batch:
        return False
    return not any(violation.rule == "caller" for violation in calls[0].violations)


def _stamp_caller(
    context: HookContext, state: SessionState, analyzed: AnalyzedCall
) -> dict[str, object] | None:
    """For a call of one of our tools, return new arguments that tell it who is calling."""
    call, stamp = analyzed.call, context.caller(state).as_stamp()
    if tool_names.own_tool(call) and (call.arguments is None or isinstance(call.arguments, dict)):
        return {**_with_folder(call, context.event.cwd, context.repo), caller.ARGUMENT: stamp}
    command = tool_calls.command_of(call)
    if command and command.key and _tool_commands(context.repo, analyzed.effects):
        text = command.with_variable(caller.VARIABLE, jsontext.dumps(stamp))
        return {**call.fields, command.key: text}
    return None


def _is_auto_approved(repo: Repo, analyzed: AnalyzedCall) -> bool:
    """`allow` skips the person's own prompt, so a command must be ours and nothing else."""
    tool, effects = tool_names.own_tool(analyzed.call), analyzed.effects
    command = tool_calls.command_of(analyzed.call)
    if command and command.key and (ours := _tool_commands(repo, effects)):
        alone = effects.plain and len(effects.runs) == 1 and not effects.writes
        comes_first = command.text.lstrip().startswith(f"{effects.runs[0].argv[0] or '?'} ")
        # In PowerShell our own form is more than one plain command, since it pipes the arguments.
        piped = [ours[0].stdin.strip()] if ours[0].stdin else []
        is_our_form = command.text.strip() == repo.command(*map(str, ours[0].words), *piped)
        if (is_our_form or (alone and comes_first)) and ours[0].genuine and ours[0].tool:
            tool = tool_names.find_tool(ours[0].tool)
    return tool is not None and tool.auto_approved and not analyzed.violations
