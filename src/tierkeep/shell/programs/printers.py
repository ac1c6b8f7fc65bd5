"""Programs such as echo, cat and pwd, whose output can be predicted for a pipe or `$(...)`."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES, join_lines, parse_count
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.analysis import Analysis
    from tierkeep.shell.programs import ProgramCall


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    from tierkeep.shell.escapes import unescape

    return unescape(text)


def _print_lines(call: ProgramCall, lines: list[str]) -> None:
    call.output = join_lines(lines)
    call.succeeds = True


def _echo(call: ProgramCall) -> None:
    count = 0
    for word in call.args:
        if word[:1] != "-" or not word[1:] or word[1:].strip("neE"):
            break
        count += 1
    flags, text = "".join(call.args[:count]), " ".join(call.args[count:])
    call.output = (_unescape(text) if "e" in flags else text) + ("" if "n" in flags else "\n")
    call.succeeds = True


def format_text(analysis: Analysis, args: list[str]) -> str:
    """What printf prints for these arguments."""
    operands = args[1:] if args[:1] == ["--"] else args
    template, *values = operands or [""]
    head, *directives = template.replace("%%", "\\x25").split("%")
    printed: list[str] = []
    for first in range(0, len(values) or 1, len(directives) or len(values) or 1):
        if first and not analysis.spend(1 + len(template) // 16):
            return "".join(printed) + UNKNOWN_LINES
        printed.append(_unescape(head))
        for pos, directive in enumerate(directives, first):
            value = values[pos] if pos < len(values) else ""
            kind = directive[:1]
            if kind == "q":
                value = "'" + value.replace("'", "'\\''") + "'"
            elif kind not in ("s", "b", "d"):
                value = UNKNOWN
            printed += [_unescape(value) if kind == "b" else value, _unescape(directive[1:])]
    return "".join(printed)


def _printf(call: ProgramCall) -> None:
    call.output = format_text(call.analysis, call.args)


def _cat(call: ProgramCall) -> None:
    options = ParsedArgs(call.args)
    if not options.given:
        call.output = "".join(map(call.content, options.operands or ["-"]))
        if len(options.operands) == 1:
            call.printed_file = call.path(options.operands[0])


def _head_or_tail(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, "-n")
    digits = options.value("-n") or "".join(name[1:] for name, _ in options.given) or "10"
    text = call.content("".join(options.operands) or "-")
    if (count := parse_count(digits, 0)) and UNKNOWN not in text:
        lines = text.splitlines()
        _print_lines(call, lines[:count] if call.name == "head" else lines[-count:])


def _pwd(call: ProgramCall) -> None:
    physical = "-P" in call.args and UNKNOWN not in call.scope.cwd
    _print_lines(call, [os.path.realpath(call.scope.cwd) if physical else call.scope.cwd])


def _dirname(call: ProgramCall) -> None:
    names = ParsedArgs(call.args).operands
    if UNKNOWN not in "".join(names):
        _print_lines(call, [os.path.dirname(name.rstrip("/") or "/") or "." for name in names])


def _basename(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, "-s")
    names, suffix = options.operands, options.value("-s")
    if not options.given:
        names, suffix = names[:1], "".join(names[1:2])
    _print_lines(call, [os.path.basename(name.rstrip("/")).removesuffix(suffix) for name in names])


def _realpath(call: ProgramCall) -> None:
    options = ParsedArgs(call.args)
    paths = [call.path(name) for name in options.operands]
    resolves = call.name == "realpath" or options.has("-f -e -m --canonicalize")
    if resolves and UNKNOWN not in paths and not options.has("--relative-to --relative-base"):
        _print_lines(call, [os.path.realpath(path) for path in paths])


def _which(call: ProgramCall) -> None:
    # The bare name is enough: handlers are chosen by name, not by folder.
    call.output = join_lines(ParsedArgs(call.args).operands)


def _ls(call: ProgramCall) -> None:
    options = ParsedArgs(call.args)
    if not options.has_only("-1 -d -a -A"):
        return
    names = options.operands or ["."]
    if options.has("-d") or all(os.path.isfile(call.path(name)) for name in names):
        call.output = join_lines(names)
    elif len(names) == 1 and UNKNOWN not in call.path(names[0]):
        from tierkeep.shell.patterns import glob

        found = glob(call.analysis, call.path(names[0]), "*", hidden=options.has("-a -A"))
        call.output = join_lines(found)


def _mktemp(call: ProgramCall) -> None:
    """Print a placeholder name in the right folder, since the real name is random."""
    options = ParsedArgs(call.args, "-p --suffix")
    folder = options.value("-p --tmpdir")
    if not folder and (not options.operands or options.has("-t --tmpdir")):
        folder = call.variable("TMPDIR") or "/tmp"
    path = os.path.join(folder, "".join(options.operands[:1]) or "tmp.XXXXXXXXXX")
    if options.has("-d --directory"):
        call.analysis.make_folder(call.path(path))
    _print_lines(call, [path])


def _ripgrep(call: ProgramCall) -> None:
    if any(word.startswith("--pre") for word in call.args):
        call.mark_opaque()


HANDLERS = {
    "basename": _basename,
    "cat": _cat,
    "dirname": _dirname,
    "echo": _echo,
    "head": _head_or_tail,
    "ls": _ls,
    "mktemp": _mktemp,
    "printf": _printf,
    "pwd": _pwd,
    "readlink": _realpath,
    "realpath": _realpath,
    "rg": _ripgrep,
    "tail": _head_or_tail,
    "type": _which,
    "which": _which,
}
