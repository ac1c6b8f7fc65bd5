"""`tierkeep`: the one entry point, and the one place where an error becomes an exit status."""

from __future__ import annotations

import sys


def _dispatch(argv: list[str], launcher: str | None) -> int:
    # Hooks and tools start often, and so do without argparse.
    if len(argv) == 2 and argv[0] == "hook" and not argv[1].startswith("-"):
        from tierkeep.host import hook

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


def main(argv: list[str] | None = None, *, launcher: str | None = None) -> int:
    """`launcher` is the run.py that started this process, if one did."""
    from tierkeep.workspace.errors import Refusal, explain

    try:
        return _dispatch(sys.argv[1:] if argv is None else argv, launcher)
    except Refusal as refusal:
        print(f"tierkeep: {refusal}", file=sys.stderr)
    except BrokenPipeError:
        sys.stdout = None  # whoever was reading has gone
    except OSError as error:
        print(f"tierkeep: {explain(error)}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1
