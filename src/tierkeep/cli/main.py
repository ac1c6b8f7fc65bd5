"""`tierkeep`: the one entry point, and the one place where an error becomes an exit status."""

from __future__ import annotations

import os
import sys


def _dispatch(argv: list[str], launcher: str | None) -> int:
    # Hooks, tools and the MCP server start often, and so do without argparse.
    if len(argv) == 2 and argv[0] == "hook" and not argv[1].startswith("-"):
        from tierkeep.hooks import entry_point

        if argv[1] in entry_point.HANDLERS:
            entry_point.run(argv[1], launcher)
        return 0  # an event that a later version handles
    if argv == ["--version"]:
        from tierkeep import __version__

        print(f"tierkeep {__version__}")
        return 0
    if argv == ["mcp"]:
        from tierkeep.cli import mcp

        return mcp.serve(launcher)
    if argv[:1] == ["tool"] and "--help" not in argv and "-h" not in argv:
        from tierkeep.cli import tool

        return tool.run(argv[1:], launcher)
    from tierkeep.cli import parser

    return parser.run(argv, launcher)


def _print_error(message: str) -> None:
    from tierkeep.workspace.text.hidden_characters import reveal

    print(f"tierkeep: {reveal(message)}", file=sys.stderr)


def _drop_output() -> None:
    """Discard output that cannot be written, or Python would report the error again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _unexpected(error: Exception, command: str, launcher: str | None) -> str:
    from tierkeep.workspace import crash_log, libraries
    from tierkeep.workspace.errors import Refusal
    from tierkeep.workspace.repo import locate_pack

    try:
        repo = locate_pack(launcher)
    except (Refusal, OSError):
        repo = None
    if repo and (refusal := libraries.refusal_for(error, repo)):
        return str(refusal)
    return crash_log.report(repo, f"`tierkeep {command}`", error)


def main(argv: list[str] | None = None, *, launcher: str | None = None) -> int:
    """`launcher` is the run.py that started this process, if one did."""
    from tierkeep.workspace.errors import Refusal, describe_os_error
    from tierkeep.workspace.invoker import CommandInvocation

    argv = sys.argv[1:] if argv is None else argv
    command = argv[0] if argv else ""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # it was closed
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    try:
        try:
            with CommandInvocation(command):
                return _dispatch(argv, launcher)
        finally:
            sys.stdout.flush()
    except Refusal as refusal:
        _print_error(str(refusal))
    except BrokenPipeError:
        _drop_output()  # The reader has closed the pipe.
    except OSError as error:
        _drop_output()
        _print_error(describe_os_error(error))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        _print_error(_unexpected(error, command, launcher))
    return 1
