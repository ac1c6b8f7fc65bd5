"""The denial of raw git, which gives the same command as tool calls that are ready to run."""

from __future__ import annotations

from tierkeep.guard.violation import Violation
from tierkeep.hosts.constants import CLOUD_VARIABLE, COMMIT_TOOL
from tierkeep.workspace import jsontext
from tierkeep.workspace.text.sanitizer import one_line, sanitize

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.paths import PathGuard
    from tierkeep.shell.model import GitChange

    Call = tuple[str, dict[str, object]]

_MAX_STEPS = 10
# Longer calls are not written out, since the model has just typed them.
_MAX_LENGTH = 2000
_SAME_ARGUMENTS = (
    'Call dev_git for each git step, with the same arguments: {"args": ["...", "..."]}.'
)
IN_THE_CLOUD = f"To commit and push here, call {COMMIT_TOOL}. It takes every change."
_ONLY_A_PERSON = "No tool does this. Ask the person, who can also list it under git.allow."
_INNER = (
    "Git may not run it for you either. Call dev_git for each step yourself: in a submodule with "
    "`cwd`, and in a rebase with --signoff or --autosquash, or at a stop."
)


def _for_gh(change: GitChange) -> list[Call]:
    command = change.subcommand.removeprefix("gh ")
    words = [word or "..." for word in change.words if not (word or "").startswith("-")]
    operands = words[1 if words[:1] == ["co"] else 2 :]
    first = "".join(operands[:1])
    number = first.partition("/pull/")[2].partition("/")[0] or first.removeprefix("#")
    steps: list[list[str]] = []
    if command == "pr merge":
        call: dict[str, object] = {"action": "merge-pull-request"}
        call |= {"number": int(number)} if number.isdecimal() and len(number) < 10 else {}
        methods = [name for name in ("merge", "squash", "rebase") if f"--{name}" in change.words]
        return [("dev_publish", call | ({"method": methods[0]} if methods else {}))]
    if command == "pr checkout" and number.isdecimal():
        steps = [
            ["fetch", "origin", f"pull/{number}/head"],
            ["switch", "-C", f"pr-{number}", "FETCH_HEAD"],
        ]
    elif command == "pr checkout" and first:
        steps = [["fetch", "origin"], ["switch", first]]
    elif command == "pr update-branch" and not first:
        steps = [["pull", "--no-rebase", "origin", "HEAD"], ["push"]]
    elif command == "repo sync" and not first:
        steps = [["pull", "--ff-only"]]
    elif command == "repo clone" and "/" in first:
        url = first if ":" in first else f"https://github.com/{first}"
        steps = [["clone", url, *operands[1:2]]]
    return [("dev_git", {"args": step}) for step in steps]


def _calls_for(guard: PathGuard, change: GitChange) -> list[Call]:
    if change.subcommand.startswith("gh "):
        calls = _for_gh(change)
    else:
        words = change.words or [change.subcommand, None]  # Another server's git tool has none.
        arguments: dict[str, object] = {"args": ["..." if word is None else word for word in words]}
        stdin = "..." if change.stdin is None else change.stdin
        calls = [("dev_git", arguments | ({"stdin": stdin} if stdin else {}))]
    folder = guard.repo.relative(change.cwd) if change.cwd else ""
    if folder != "" or change.has_moved:
        cwd = (change.cwd if folder is None else folder or ".") if change.cwd else "..."
        return [(tool, call | ({"cwd": cwd} if tool == "dev_git" else {})) for tool, call in calls]
    return calls


def _advice(guard: PathGuard, changes: list[GitChange]) -> str:
    if any(change.is_inner for change in changes):
        return _INNER
    if CLOUD_VARIABLE in guard.env and any(c.subcommand in ("commit", "push") for c in changes):
        others = [c for c in changes if c.subcommand not in ("add", "commit", "push")]
        return " ".join([*([_advice(guard, others)] if others else []), IN_THE_CLOUD])
    if name := next((name for change in changes for name in change.variables), None):
        return f"dev_git cannot set {name}. Do it with git's options and `cwd`, or ask the person."
    steps = [_calls_for(guard, change) for change in changes[: _MAX_STEPS + 1]]
    if not all(steps):
        return _ONLY_A_PERSON
    calls = [(tool, jsontext.dumps(arguments)) for step in steps for tool, arguments in step]
    text = ", then ".join([f"{tool} {arguments}" for tool, arguments in calls])
    # Sanitising would change a credential or a hidden character, and so the call.
    if len(changes) > _MAX_STEPS or sanitize(text, _MAX_LENGTH) != text:
        return (
            f"{_SAME_ARGUMENTS} Without that tool: {guard.repo.command('tool', 'dev_git', '{...}')}"
        )
    commands = [guard.repo.command("tool", t, "--agent", guard.agent, call) for t, call in calls]
    fill = "Fill in each `...`. " if '"..."' in text else ""
    fill += "Leave out any step that was only for when another fails. " if changes[1:] else ""
    if not guard.repo.has_shell_form:
        return f"{fill}Call {text}"
    joiner = "; " if guard.repo.uses_powershell else " && "  # PowerShell 5.1 has no &&.
    return f"{fill}Call {text}, or run: {joiner.join(commands)}"


def raw_git(guard: PathGuard, changes: list[GitChange]) -> Violation:
    """`changes` are the steps of one command that the guard denies."""
    first = next((change for change in changes if change.is_inner), changes[0]).subcommand
    command = one_line(first if first.startswith("gh ") else f"git {first}", 60)
    opening = f"`{command}` changes the repository, so it cannot be run directly."
    return Violation("deny", "raw-git", command, f"{opening} {_advice(guard, changes)}")
