"""How Python is given code: by `-c`, on standard input, as a module, or in a file just written."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN_LINES
from tierkeep.shell.programs.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import Call

# Modules that are also programs of the same name.
_PROGRAMS = ("autoflake", "autopep8", "black", "isort", "mdformat", "ruff", "sqlite3", "yapf")


def _python(call: Call) -> None:
    call.opaque()
    args = call.args
    at = 0
    while at < len(args) and args[at].startswith("-") and args[at] != "-":
        word = args[at]
        at += 2 if word in ("-W", "-X") else 1
        rest = word.lstrip("-bBdEiIOPqsSuvx") if not word.startswith("--") else ""
        if rest[:1] in ("c", "m"):
            words = [rest[1:], *args[at:]] if rest[1:] else args[at:]
            value, *arguments = words or [""]
            if rest[0] == "c":
                _follow(call, value, ["-c", *arguments])
            else:
                _module(call, value, arguments)
            return
    argv = args[at:] or ["-"]
    _follow(call, call.content(argv[0]), argv)


def _follow(call: Call, code: str, argv: list[str]) -> None:
    if code != UNKNOWN_LINES:
        from tierkeep.shell.inline.python_walker import follow

        follow(call, code, argv)


def _module(call: Call, name: str, args: list[str]) -> None:
    if name in _PROGRAMS:
        call.act_as(name, *args)
    elif name == "json.tool":
        call.write("write", *Options(args, "--indent").operands[1:2])
    elif name in ("tarfile", "zipfile") and args[:1] in (["-c"], ["--create"]):
        call.write("write", *args[1:2])
    elif name in ("tarfile", "zipfile") and args[:1] in (["-e"], ["--extract"]) and args[1:]:
        call.act_as("unzip", args[1], "-d", "".join(args[2:3]) or ".")


HANDLERS = dict.fromkeys(("ipython", "py", "pypy", "python", "pythonw"), _python)
