"""Which files a project-wide `sed -i` or `perl -pi` really changes, judging by their contents."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_MAX_SCRIPT = 1000
_MAX_FILE = 8_000_000
# An escaped dot is replaced by NUL, which no command contains, to tell it from a wildcard.
_ESCAPES = {"\\.": "\0", "\\r": "\r", "\\t": "\t"}
_BLANKS = (" ", "[ \\t]", "[\\t ]", "[[:blank:]]", "[[:space:]]", "\\s")
_REPEATS = ("*", "+", "\\+", "\\{1,\\}", "{1,}")
_TRAILING_BLANKS = frozenset(blank + repeat + "$" for blank in _BLANKS for repeat in _REPEATS)
_BLANK_ENDS = tuple(blank + "\n" for blank in " \t\r\f\v")


def without_folders(call: ProgramCall, names: list[str]) -> list[str]:
    """Drop the folders, which an edit in place skips."""
    return [name for name in names if not os.path.isdir(call.path(name))]


def files_changed_by(call: ProgramCall, script: str, names: list[str]) -> list[str]:
    """Drop the files that a project-wide `find` matched but that lack the text to replace."""
    if not call.analysis.incidental_files or len(script) > _MAX_SCRIPT:
        return names
    call.analysis.effects.opaque = True
    commands = [part.strip() for part in script.replace("\n", ";").split(";") if part]
    needles = [needle for command in commands for needle in _needles(command, call.name)]

    def may_change(name: str) -> bool:
        data = _read_bytes(call, name) if call.is_incidental(name) else None
        return data is None or any(needle.encode(errors="replace") in data for needle in needles)

    return [name for name in names if may_change(name)]


def _read_bytes(call: ProgramCall, name: str) -> bytes | None:
    """A file's bytes with a newline added at each end, so that `^` and `$` match as newlines."""
    path = call.path(name)
    if os.path.normpath(path) in call.analysis.contents:
        return None
    if not os.path.isfile(path):
        return b""
    try:
        size = os.path.getsize(path)
        if size > _MAX_FILE or not call.analysis.spend(4 + size // 2048):
            return None
        with open(path, "rb") as file:
            return b"\n" + file.read() + b"\n"
    except OSError:
        return None


def _needles(command: str, program: str) -> tuple[str, ...]:
    """Strings of which a file must contain one to be changed. The empty one matches any file."""
    pieces = command.split(command[1]) if command[:1] == "s" and command[1:] else []
    if len(pieces) != 4 or pieces[3].strip("g"):
        return ("",)
    _, old, new, _ = pieces
    # Perl sees the line break too, and would remove it.
    takes_breaks = program != "sed" and old.startswith(("\\s", "[[:space:]]"))
    if old in _TRAILING_BLANKS and not new and not takes_breaks:
        return _BLANK_ENDS
    if "\\\\" in old:
        return ("",)
    for escape, character in _ESCAPES.items():
        old = old.replace(escape, character)
    for anchor in ("\\b", "\\<", "\\>"):
        old = old.replace(anchor, ".")
    old = ("\n" + old[1:] if old[:1] == "^" else old).removesuffix("$")
    if any(character in old for character in "\\|*?+{[($@" + UNKNOWN):
        return ("",)
    return (max(old.split("."), key=len).replace("\0", "."),)
