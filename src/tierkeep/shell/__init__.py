"""Static analysis of a shell command: what it would write, run and do to git."""

from __future__ import annotations

import sys

from tierkeep.shell.analysis import TOO_DEEP, Analysis, ShellScope
from tierkeep.shell.model import (
    MAX_BYTES,
    MAX_DEPTH,
    Context,
    Effects,
    GitChange,
    Run,
    TooComplex,
    Write,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.model import Dialect

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "Context",
    "Effects",
    "GitChange",
    "Run",
    "TooComplex",
    "Write",
    "effects",
]

# One level of nesting uses up to twenty stack frames, and the caller needs some too.
_RECURSION_LIMIT = 1000 + 20 * MAX_DEPTH


def effects(text: str, context: Context, dialect: Dialect = "bash") -> Effects:
    """Work out what `text` would do. Raises only TooComplex."""
    if len(text) > MAX_BYTES or len(text.encode("utf-8", "replace")) > MAX_BYTES:
        raise TooComplex(f"the command is longer than {MAX_BYTES:,} bytes")
    # The limit is never restored, because another thread may be relying on it.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    if dialect == "powershell":
        from tierkeep.shell.powershell.walker import analyse
    else:
        from tierkeep.shell.bash.walker import analyse

    analysis = Analysis(context)
    try:
        plain = analyse(text.replace("\0", ""), analysis, ShellScope(context.cwd, {}))
    except RecursionError:
        raise TooComplex(TOO_DEEP) from None
    found = analysis.effects
    found.plain = plain and not found.unparsed and "\0" not in text
    return found
