"""Python's command line: finds the code in `-c`, `-m`, standard input or a file just written."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN_LINES
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

# Modules that are also programs of the same name.
_PROGRAMS = ("autoflake", "autopep8", "black", "isort", "mdformat", "ruff", "sqlite3", "yapf")


def _python(call: ProgramCall) -> None:
    call.mark_opaque()
    args = call.args
    pos = 0
    while pos < len(args) and args[pos].startswith("-") and args[pos] != "-":
        word = args[pos]
        pos += 2 if word in ("-W", "-X") else 1
        rest = word.lstrip("-bBdEiIOPqsSuvx") if not word.startswith("--") else ""
        if rest[:1] in ("c", "m"):
            words = [rest[1:], *args[pos:]] if rest[1:] else args[pos:]
            value, *arguments = words or [""]
            if rest[0] == "c":
                _walk_code(call, value, ["-c", *arguments])
            else:
                _module(call, value, arguments)
            return
    argv = args[pos:] or ["-"]
    _walk_code(call, call.content(argv[0]), argv)


def _walk_code(call: ProgramCall, code: str, argv: list[str]) -> None:
    if code != UNKNOWN_LINES:
        from tierkeep.shell.inline.python_walker import walk_python

        walk_python(call, code, argv)


def _module(call: ProgramCall, name: str, args: list[str]) -> None:
    if name in _PROGRAMS:
        call.emulate(name, *args)
    elif name == "json.tool":
        call.write("write", *ParsedArgs(args, "--indent").operands[1:2])
    elif name in ("tarfile", "zipfile") and args[:1] in (["-c"], ["--create"]):
        call.write("write", *args[1:2])
    elif name in ("tarfile", "zipfile") and args[:1] in (["-e"], ["--extract"]) and args[1:]:
        call.emulate("unzip", args[1], "-d", "".join(args[2:3]) or ".")


HANDLERS = dict.fromkeys(("ipython", "py", "pypy", "python", "pythonw"), _python)
