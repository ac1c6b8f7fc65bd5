"""The hooks' part in the second line: opening and closing calls, and passing on what it finds."""

from __future__ import annotations

from tierkeep.guard.governed import watch_for
from tierkeep.host.calls import toolcalls, toolnames
from tierkeep.host.hooks import transcript
from tierkeep.workspace import calls
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import Writer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.guard.paths import Protection
    from tierkeep.guard.second.watch import Watch
    from tierkeep.host.hooks.session import Session
    from tierkeep.shell.model import Effects
    from tierkeep.workspace.marks import Mark

_LOCK_SECONDS = 4
_MOST_FOLDERS = _MOST_FILES = 200
# These rewrite files from git's own data, and may leave HEAD where it is.
_CHECKING_OUT = (
    "am apply checkout cherry-pick clean merge pull rebase reset restore revert stash switch"
)


def _key(session: Session) -> str:
    commands = [toolcalls.command_of(call) for call in session.event.calls]
    texts = [command.without_variable() for command in commands if command]
    return f"{' '.join([call.name for call in session.event.calls])} {id_of(*texts)}"


def _new_call(session: Session, agent: str) -> calls.OpenCall:
    call = calls.OpenCall(session.event.session, agent, _key(session), session.now)
    call.is_command = any(map(toolcalls.command_of, session.event.calls))
    return call


def _check(session: Session, call: calls.OpenCall, act: Callable[[Watch], None]) -> list[str]:
    """A check that cannot be made is said, and never stands in a call's way."""
    try:
        with Writer(session.repo, _LOCK_SECONDS):
            watch = watch_for(session.repo, session.policy(), call, session.now)
            act(watch)
            notices = watch.finish()
            elsewhere = [other for other in watch.open if other.session != call.session]
            calls.pass_on(session.repo, notices, elsewhere)
            return notices
    except (OSError, Refusal) as error:
        with session.mark() as mark:
            if mark.kept:
                session.tell_once(mark, f"The protected files could not be checked. {error}")
        return []


def open_call(session: Session, mark: Mark, examined: list[Effects], guard: Protection) -> None:
    """For a call that is let through, or put to a person."""
    from tierkeep.guard import own

    call = _new_call(session, mark.agent)
    call.host = transcript.host_of(session.event.parent or session.event.session)
    call.asked = session.answer.decision == "ask"
    writes = [write for effects in examined for write in effects.writes] if session.excepted else []
    for write in filter(guard.against, writes):
        call.may_write += guard.places.names(write.path, follow=write.action == "write")
    runs = [run for effects in examined for run in effects.runs]
    changes = [change.subcommand for effects in examined for change in effects.git]
    tools = [command.tool for run in runs if (command := own.recognise(run, session.repo))]
    tools += [toolnames.ours(one.name) for one in session.event.calls]
    call.may_move_git = bool(changes) or any((tool or "").startswith("dev_") for tool in tools)
    call.may_write += [".git/config"] * call.may_move_git
    if not set(changes).isdisjoint(_CHECKING_OUT.split()):
        programs = {own.program(run.argv[0]) for run in runs if run.argv}
        call.may_check_out = programs <= {"git", "cd", "echo", "head", "tail", "true"}

    def look(watch: Watch) -> None:
        watch.between_calls()
        if not mark.walked:
            watch.walk([])

    session.answer.context += _check(session, call, look)
    try:
        call.store(session.repo)
    except OSError:
        return  # the check after it then answers for all that it finds
    if not mark.walked:
        with session.mark() as stored:
            stored.walked = True


def _shell_left_running(session: Session) -> str | None:
    """The host's id for the command, if the last line of its result says that it goes on."""
    last = session.event.result.rstrip()[-600:].rpartition("\n")[2]
    if last.startswith("<command ") and ("background" in last or "still running" in last):
        return "".join(last.partition("shellId:")[2].split()[:1]).rstrip(">.,")
    modes = [call.fields.get("mode") for call in session.event.calls]
    return "" if "async" in modes and " completed " not in last else None


def _credit(session: Session, mark: Mark, examined: list[Effects]) -> None:
    """Put the files that a call spelled out down to its agent, where the policy cares who wrote."""
    writes = [write for effects in examined for write in effects.writes][:_MOST_FILES]
    if not writes or session.event.failed:
        return
    repo, policy = session.repo, session.policy()
    if "review_record" in policy.tools:
        from tierkeep.governance import authors

        authors.note(repo, mark.agent, [write.path for write in writes])
    if not policy.part("data"):
        return
    from tierkeep.guard.entitled import EntitledWatch

    names, fold = filter(None, [repo.relative(w.path) for w in writes]), repo.ignores_case()
    tool = session.event.calls[0].name
    if own := [name for name in names if policy.entitles(name, mark.agent, tool, fold)]:

        def take(watch: Watch) -> None:
            assert isinstance(watch, EntitledWatch)
            watch.take_own(own)

        _check(session, _new_call(session, mark.agent), take)


def close_call(session: Session, mark: Mark, examined: list[Effects]) -> bool:
    """Returns whether the call left something running."""
    _credit(session, mark, examined)
    every = calls.every(session.repo, session.now)
    mine = [c for c in every if c.session == session.event.session and not c.background]
    key, watched = _key(session), any(map(toolcalls.could_run_code, session.event.calls))
    # Another hook may have changed the command since ours saw it.
    alike = (c for c in mine if watched and c.key.rpartition(" ")[0] == key.rpartition(" ")[0])
    call = next((c for c in mine if c.key == key), None) or next(alike, None)
    if call is None and not watched:
        return False
    call = call or _new_call(session, mark.agent)
    call.shown = lambda: toolcalls.describe(session.event.calls, 300)
    places = [session.event.cwd, *[folder for effects in examined for folder in effects.folders]]
    names = [session.repo.relative(place) for place in list(dict.fromkeys(places))[:_MOST_FOLDERS]]
    named = [f"{name}/" for name in names if name]
    notices = _check(session, call, lambda watch: watch.after_call(named))
    session.answer.context += dict.fromkeys([*calls.notices_of(session.repo, call), *notices])
    shell = _shell_left_running(session)
    detached = any(effects.background for effects in examined)
    if call.is_command and (detached or shell is not None):
        call.background, call.notices = True, []
        call.shell, call.host = ("", "") if detached else (shell or "", call.host)
        call.store(session.repo)
    elif call.interrupted:
        call.store(session.repo)
    else:
        call.close(session.repo)
    return call.background


def end_of_turn(session: Session, windows: list[list[float]]) -> list[str]:
    """At a stop, a call that is still open was refused. At a prompt, it was interrupted."""
    every = calls.every(session.repo, session.now)
    mine = [call for call in every if call.session == session.event.session]
    for call in mine:
        call.interrupted |= (
            call.is_command and not call.background and "prompt" in session.event.fields
        )
        if call.interrupted:
            call.store(session.repo)
        elif not call.background:
            call.close(session.repo)
    background = [call for call in mine if call.background and call.is_live(session.now)]
    if not (windows or background or any(call.was_cut_short() for call in mine)):
        return []

    def look(watch: Watch) -> None:
        watch.between_calls()
        if windows:
            watch.walk(windows)

    with session.mark() as mark:
        agent = mark.agent
    notices = _check(session, calls.OpenCall(session.event.session, agent, "", session.now), look)
    prompt = session.event.text("prompt")
    for call in background if session.event.is_notification else ():
        if call.shell and f"(shellId: {call.shell}) has " in prompt:
            call.close(session.repo)
    return notices
