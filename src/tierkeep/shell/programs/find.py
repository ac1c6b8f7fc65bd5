"""find and fd, which are evaluated on the watched files only, never on the whole tree."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES, parse_count
from tierkeep.shell.patterns import Pattern
from tierkeep.shell.programs import READER_NAMES
from tierkeep.shell.programs.find_expression import EXEC_ACTIONS, FindExpression, FoundPath
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_FD_VALUED = """
    -e --extension -t --type -E --exclude -d --max-depth --min-depth --exact-depth -S --size -j
    --threads --changed-within --changed-before -o --owner -c --color --search-path --base-directory
"""
_FD_UNKNOWN = "-S --size --changed-within --changed-before --min-depth --exact-depth"
_FD_RUNNERS = ("-x", "--exec", "-X", "--exec-batch")


def _paths_below(call: ProgramCall, root: str) -> list[tuple[str, ...]]:
    """The watched files under a root and the folders that lead to them, parents first."""
    folder = call.path(root)
    start = len(os.path.join(folder, ""))
    files = [tuple(path[start:].split(os.sep)) for path in call.analysis.watched(folder)]
    return sorted({parts[:end] for parts in files for end in range(1, len(parts) + 1)})


def _entries(
    call: ProgramCall, root: str, expression: FindExpression, follow: bool
) -> list[FoundPath]:
    path = call.path(root)
    if path == UNKNOWN or not os.path.lexists(path):
        return []
    least = parse_count(expression.settings.get("-mindepth", ""), 0)
    most = parse_count(expression.settings.get("-maxdepth", ""), 1000)
    below = _paths_below(call, root) if follow or not os.path.islink(path) else []
    found = []
    pruned: tuple[str, ...] | None = None
    for parts in [(), *below]:
        if not least <= len(parts) <= most or parts[: len(pruned or ())] == pruned:
            continue
        if not call.analysis.spend(1 + len(call.args) // 8):
            break
        entry = FoundPath(os.path.join(root, *parts), os.path.join(path, *parts))
        expression.test(entry)
        pruned = parts if entry.pruned else pruned
        found.append(entry)
        if parts and _searches_whole_project(call, path) and parts[-1] not in call.args:
            call.analysis.incidental_files.add(os.path.normpath(entry.path))
    return found


def _searches_whole_project(call: ProgramCall, root: str) -> bool:
    return os.path.normpath(root) == call.scope.cwd == os.path.normpath(call.analysis.context.cwd)


def _find(call: ProgramCall) -> None:
    args = call.args
    first = 0
    while first < len(args) and args[first].startswith(("-H", "-L", "-P", "-O", "-E", "--")):
        first += 1
    end = first
    while end < len(args) and not args[end].startswith(("-", "(", "!")):
        end += 1
    roots = args[first:end] or ["."]
    expression = FindExpression(call, args[end:])
    if expression.invalid:
        call.mark_opaque()  # a shell that quotes otherwise may yet pass the `;` on
        return
    kinds = {action[0] for action in expression.actions}
    if not call.output_used and kinds <= {"-print", "-print0", "-printf", "-ls"}:
        return
    follow = "-L" in args[:first] or "-H" in args[:first] or "-follow" in expression.settings
    reached: list[list[str]] = [[] for _ in expression.actions]
    for root in roots:
        for entry in _entries(call, root, expression, follow):
            for action in entry.actions:
                reached[action].append(entry.name)
    call.output = "".join(
        _run_action(call, expression.actions[n], names) for n, names in enumerate(reached)
    )
    if "-delete" in kinds and not (expression.selective or expression.settings):
        call.write("remove", *roots)


def _run_action(call: ProgramCall, action: list[str], names: list[str]) -> str:
    """Record the effects of one find action on the paths that reach it, and return its output."""
    kind, *words = action
    if kind == "-printf":
        kind = {"%p\\n": "-print", "%p\\0": "-print0"}.get(words[0], kind)
    if kind in ("-print", "-print0"):
        return "".join(name + ("\n" if kind == "-print" else "\0") for name in (*names, UNKNOWN))
    if kind == "-delete":
        call.mark_opaque()
        # `-delete` removes a folder only if it is empty.
        call.write("remove", *(name for name in names if not os.path.isdir(call.path(name))))
    elif kind in EXEC_ACTIONS:
        _run_on_each(call, words, names, beside=kind.endswith("dir"))
    elif kind.startswith("-f"):
        call.write("write", *words)
    return UNKNOWN_LINES


def _run_on_each(
    call: ProgramCall, command: list[str], names: list[str], beside: bool = False
) -> None:
    from tierkeep.shell.programs.xargs import replace_marker

    call.run([word.replace("{}", UNKNOWN) for word in command], folder=UNKNOWN if beside else "")
    if not command or command[0] in READER_NAMES or command[0] == "grep":
        return
    for name in names:
        if not call.analysis.spend(1 + sum(map(len, command)) // 32):
            break
        folder, base = os.path.split(name)
        argv = replace_marker(call, command, "{}", "./" + base if beside else name)
        call.run(argv, folder=folder if beside else "")


def _fd(call: ProgramCall) -> None:
    split = next((pos for pos, word in enumerate(call.args) if word in _FD_RUNNERS), len(call.args))
    options = ParsedArgs(call.args[:split], _FD_VALUED)
    command = [word for word in call.args[split + 1 :] if word != ";"]
    if not (command or call.output_used):
        return
    call.chdir(options.value("--base-directory"))
    roots = options.operands[1:] + options.values("--search-path") or ["."]
    names = [
        os.path.join(root, *parts)
        for root in ([] if options.has(_FD_UNKNOWN) else roots)
        for parts in _paths_below(call, root)
        if call.analysis.spend(1 + split // 2) and _fd_matches(call, options, root, parts)
    ]
    if command:
        has_marker = any("{" in word for word in command)
        _run_on_each(call, command if has_marker else [*command, "{}"], names)
    else:
        action = "-print0" if options.has("-0 --print0") else "-print"
        call.output = _run_action(call, [action], names)


def _fd_matches(call: ProgramCall, options: ParsedArgs, root: str, parts: tuple[str, ...]) -> bool:
    from tierkeep.shell.regexes import search

    if not options.has("-H --hidden -u") and any(part.startswith(".") for part in parts):
        return False
    if len(parts) > parse_count(options.value("-d --max-depth"), 1000):
        return False
    for excluded in options.values("-E --exclude"):
        if any(map(Pattern(excluded.strip("/")).matches, (*parts, "/".join(parts)))):
            return False
    path = call.path(os.path.join(root, *parts))
    kinds = [kind[:1] for kind in options.values("-t --type")]
    if kinds and ("e" in kinds or ("d" if os.path.isdir(path) else "f") not in kinds):
        return False
    endings = tuple("." + ending.lstrip(".") for ending in options.values("-e --extension"))
    if endings and not path.endswith(endings):
        return False
    wanted = "".join(options.operands[:1])
    name = path if options.has("-p --full-path") else parts[-1]
    if options.has("-g --glob"):
        return Pattern(wanted).matches(name)
    return not wanted or bool(search(call.analysis, wanted, name, extended=True))


HANDLERS = {"fd": _fd, "fdfind": _fd, "find": _find}
