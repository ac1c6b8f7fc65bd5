"""The builtins that change the shell's working folder, variables, options or control flow."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES, parse_count
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.analysis import ShellScope
    from tierkeep.shell.bash.walker import BashWalker, Outcome

DECLARATIONS = ("declare", "export", "local", "readonly", "typeset")
_SET_LETTERS = {"e": "errexit", "f": "noglob"}


def _variable_text(walker: BashWalker, scope: ShellScope, name: str) -> str:
    value = walker.analysis.variable(scope, name)
    return value if isinstance(value, str) else UNKNOWN


def _change_folder(
    walker: BashWalker, scope: ShellScope, name: str, physical: bool = False
) -> Outcome:
    analysis = walker.analysis
    path = analysis.locate(scope.cwd, name)
    if path == UNKNOWN:
        return [scope.move(UNKNOWN)], []
    path = os.path.realpath(path) if physical else os.path.normpath(path)
    analysis.record_folder(path)
    # A folder that is missing now may have been made by a program whose writes are not known.
    sure = analysis.is_folder(path) or analysis.effects.opaque or scope.variables.get("set errexit")
    return [scope.move(path)], [] if sure else [scope]


def _cd(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    options = ParsedArgs(argv[1:])
    name = options.operands[0] if options.operands else _variable_text(walker, scope, "HOME")
    if name == "-":
        if "OLDPWD" not in scope.variables:
            return [scope.move(UNKNOWN)], [scope]
        name = _variable_text(walker, scope, "OLDPWD")
        walker.output.append(name + "\n")
    return _change_folder(walker, scope, name, options.has("-P"))


def _stack(scope: ShellScope) -> tuple[str, ...]:
    return tuple(scope.variables.get("folder stack", ()))[:100]


def _pushd(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    stack = _stack(scope)
    names = [word for word in argv[1:] if word != "--"]
    if not names:
        names, stack = list(stack[:1]) or ["."], stack[1:]
    target = UNKNOWN if names[0].startswith(("+", "-")) else names[0]
    success, failure = _change_folder(walker, scope, target)
    walker.output.append(UNKNOWN_LINES)
    return [each.assign("folder stack", (scope.cwd, *stack)) for each in success], failure


def _popd(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    stack = _stack(scope)
    if not stack:
        return [scope], [scope]
    return [scope.move(UNKNOWN if argv[1:] else stack[0]).assign("folder stack", stack[1:])], []


def _declare(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    for word in argv[1:]:
        name, equals, value = word.partition("=")
        if equals:
            scope = scope.assign(name, value)
    return [scope], []


def _unset(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    for name in argv[1:]:
        if "-f" in argv[1:2]:
            walker.functions.pop(name, None)
            walker.outcome_cache.clear()
        else:
            scope = scope.assign(name, (), follow=argv[1] != "-n")
    return [scope], []


def _set(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    words = iter(argv[1:])
    for word in words:
        if word == "--" or not word.startswith(("-", "+")):
            return [scope.assign("@", tuple(words) if word == "--" else (word, *words))], []
        for letter in dict.fromkeys(word[1:]):
            name = next(words, "") if letter == "o" else _SET_LETTERS.get(letter)
            if name:
                scope = scope.assign(f"set {name}", "on" if word[0] == "-" else "")
    return [scope], []


def _shopt(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    options = ParsedArgs(argv[1:])
    for name in options.operands if options.has("-s -u") else ():
        scope = scope.assign(f"shopt {name}", "on" if options.has("-s") else "")
    return [scope], []


def _shift(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    count = parse_count(argv[1], -1) if argv[1:] else 1
    arguments = scope.variables.get("@", (UNKNOWN,))
    known = count >= 0 and UNKNOWN not in arguments[:1]
    return [scope.assign("@", arguments[count:] if known else (UNKNOWN,))], [scope]


def _read(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    options = ParsedArgs(argv[1:], "-a -d -i -n -N -p -t -u")
    names = options.operands or ["REPLY"]
    stdin = walker.input
    delimiter = (options.value("-d")[:1] or "\0") if options.has("-d") else "\n"
    line = UNKNOWN
    if stdin.text != UNKNOWN_LINES and not options.has("-u -n -N"):
        if stdin.pos >= len(stdin.text):
            return [], [scope]
        end = stdin.text.find(delimiter, stdin.pos)
        end = len(stdin.text) if end < 0 else end
        line, stdin.pos = stdin.text[stdin.pos : end], end + 1
    separator = str(scope.variables.get("IFS", " "))[:1]
    values = [line]
    if separator:
        limit = -1 if options.has("-a") else len(names) - 1
        values = line.strip().split(None if separator == " " else separator, limit)
    if options.has("-a"):
        scope = scope.assign(options.value("-a"), tuple(values))
    values += [UNKNOWN if UNKNOWN in line else ""] * len(names)
    for name, value in zip(names, values, strict=False):
        scope = scope.assign(name, value)
    return [scope], [scope] if UNKNOWN in line else []


def _mapfile(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    names = ParsedArgs(argv[1:], "-d -n -O -s -u -C -c").operands or ["MAPFILE"]
    text = walker.input.text if walker.analysis.spend(len(walker.input.text) // 32) else UNKNOWN
    return [scope.assign(names[0], tuple(text.replace("\0", "\n").splitlines()))], []


def _printf(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    from tierkeep.shell.programs.printers import format_text

    if len(argv) > 2 and argv[1] == "-v":
        return [scope.assign(argv[2], format_text(walker.analysis, argv[3:]))], []
    walker.analysis.record_run(argv, scope.cwd)
    walker.output.append(format_text(walker.analysis, argv[1:]))
    return [scope], []


def _let(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    for word in argv[1:]:
        scope = scope.assign(word.partition("=")[0].strip("+-*/ "), UNKNOWN)
    return [scope], [scope]


def _test(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    from tierkeep.shell.bash.conditions import evaluate

    words = argv[1:-1] if argv[0] == "[" else argv[1:]
    return walker.decide(evaluate(walker.analysis, scope.cwd, words, patterns=False), scope)


def _eval(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    words = argv[2:] if argv[1:2] == ["--"] else argv[1:]
    return walker.walk(walker.parse(" ".join(words)), [scope])


def _source(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    name = "".join(argv[1:2])
    piped = name in ("/dev/stdin", "/dev/fd/0")
    text = walker.input.text if piped else walker.analysis.content(scope.cwd, name)
    if text == UNKNOWN_LINES:
        walker.analysis.record_run(argv, scope.cwd)
        walker.analysis.effects.opaque = True
        return [scope], [scope]
    return walker.walk(walker.parse(text), [scope])


def _trap(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    operands = ParsedArgs(argv[1:], stop_at_operand=True).operands
    if len(operands) > 1 and operands[0] != "-":
        # A trap may fire at any time, so it is analysed now and again at the script's end.
        walker.traps.append(walker.parse(operands[0]))
        walker.walk(walker.traps[-1], [scope])
    return [scope], []


def _alias(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    for word in argv[1:]:
        name, equals, text = word.partition("=")
        if equals:
            walker.aliases[name] = text
            walker.outcome_cache.clear()
    return [scope], []


def _command(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    options = ParsedArgs(argv[1:], "-a", stop_at_operand=True)
    if options.has("-v -V"):
        walker.output += [name + "\n" for name in options.operands]
    elif options.operands:
        walker.analysis.descend()
        outcome = walker.command(options.operands, scope, functions=False)
        walker.analysis.depth -= 1
        return outcome
    return [scope], [scope]


def _jump(walker: BashWalker, argv: list[str], scope: ShellScope) -> Outcome:
    if argv[0] != "exit":
        walker.jumps.append(scope)
    return [], []


BUILTINS: dict[str, Callable[[BashWalker, list[str], ShellScope], Outcome]] = {
    **dict.fromkeys(DECLARATIONS, _declare),
    **dict.fromkeys(("break", "continue", "exit", "return"), _jump),
    **dict.fromkeys(("builtin", "command", "exec"), _command),
    ".": _source,
    "[": _test,
    "alias": _alias,
    "cd": _cd,
    "eval": _eval,
    "let": _let,
    "mapfile": _mapfile,
    "popd": _popd,
    "printf": _printf,
    "pushd": _pushd,
    "read": _read,
    "readarray": _mapfile,
    "set": _set,
    "shift": _shift,
    "shopt": _shopt,
    "source": _source,
    "test": _test,
    "trap": _trap,
    "unset": _unset,
}
