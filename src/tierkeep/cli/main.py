"""`tierkeep`: the one entry point, and the one place where an error becomes an exit status."""

from __future__ import annotations

import os
import sys

TRACEBACK = "TIERKEEP_TRACEBACK"


def _dispatch(argv: list[str], launcher: str | None) -> int:
    # Hooks and tools start often, and so do without argparse.
    if len(argv) == 2 and argv[0] == "hook" and not argv[1].startswith("-"):
        from tierkeep.host.hooks import hook

        if argv[1] in hook.HANDLERS:
            hook.run(argv[1], launcher)
        return 0  # an event that a later version handles
    if argv == ["--version"]:
        from tierkeep import __version__

        print(f"tierkeep {__version__}")
        return 0
    if argv[:1] == ["tool"] and "--help" not in argv and "-h" not in argv:
        from tierkeep.cli import tool

        return tool.run(argv[1:], launcher)
    from tierkeep.cli import parser

    return parser.run(argv, launcher)


def _complain(message: str) -> None:
    from tierkeep.secrets.hidden import reveal

    print(f"tierkeep: {reveal(message)}", file=sys.stderr)


def _drop_output() -> None:
    """What cannot be written would fail again, and aloud, as Python ends."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _unexpected(error: Exception) -> str:
    from tierkeep.secrets.quoting import one_line

    return (
        f"An unexpected error stopped this: {one_line(f'{type(error).__name__}: {error}', 300)}. "
        f"Run it again with {TRACEBACK}=1 to see where."
    )


def main(argv: list[str] | None = None, *, launcher: str | None = None) -> int:
    """`launcher` is the run.py that started this process, if one did."""
    from tierkeep.workspace.errors import Refusal, explain

    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # it was closed
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    try:
        try:
            return _dispatch(sys.argv[1:] if argv is None else argv, launcher)
        finally:
            sys.stdout.flush()
    except Refusal as refusal:
        _complain(str(refusal))
    except BrokenPipeError:
        _drop_output()  # whoever was reading has gone
    except OSError as error:
        _drop_output()
        _complain(explain(error))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get(TRACEBACK, "0") not in ("", "0"):
            raise
        _complain(_unexpected(error))
    return 1
