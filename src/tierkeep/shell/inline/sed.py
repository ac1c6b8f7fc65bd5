"""sed: editing in place, and the commands of a script that write files or run programs."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.inline.in_place_edits import files_changed_by, without_folders
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_VALUED = "-e --expression -f --file -l --line-length"
_BETWEEN_COMMANDS = frozenset(" \t\n;{}!,$~+0123456789IM" + UNKNOWN)
_SUBSTITUTE_FLAGS = frozenset("gpiImMe0123456789")
_WHOLE_LINE = (".*", ".+", "(.*)", "(.+)", "\\(.*\\)")
_MAX_BACKREFERENCES = 8


def _sed(call: ProgramCall) -> None:
    args = call.args
    if "-i" in args[:-1] and _is_suffix(call, args[args.index("-i") + 1]):
        pos = args.index("-i")
        args = [*args[:pos], "-i" + args[pos + 1], *args[pos + 2 :]]
    options = ParsedArgs(args, _VALUED, "-i -I")
    scripts = [*options.values("-e --expression"), *map(call.content, options.values("-f --file"))]
    files = options.operands
    if not scripts:
        scripts, files = files[:1], files[1:]
    suffixes = [v for name, v in options.given if name in ("-i", "-I") or name.startswith("--i")]
    if suffixes:
        files = without_folders(call, files)
        if not suffixes[-1] and not options.has("-n --quiet --silent -z --null-data"):
            files = files_changed_by(call, "\n".join(scripts), files)
        call.write("write" if options.has("--follow-symlinks") else "replace", *files)
        if suffixes[-1]:
            call.write_backups(files, suffixes[-1])
    if not options.has("--sandbox"):
        _script(call, "\n".join(scripts), files)


def _is_suffix(call: ProgramCall, word: str) -> bool:
    """BSD's sed takes the backup suffix as a word of its own."""
    return not word or (word[0] == "." and word[1:].isalpha() and not call.exists(word))


def _script(call: ProgramCall, text: str, files: list[str]) -> None:
    call.analysis.effects.opaque |= text.startswith(UNKNOWN)
    pos = 0
    while pos < len(text):
        command = text[pos]
        pos += 1
        if command in _BETWEEN_COMMANDS:
            continue
        if command == "/":
            pos = _skip_past(text, pos, "/")
        elif command == "\\":
            pos = _skip_past(text, pos + 1, text[pos : pos + 1])
        elif command in "sy":
            delimiter = text[pos : pos + 1]
            start, middle = pos + 1, _skip_past(text, pos + 1, delimiter)
            pos = end = _skip_past(text, middle, delimiter, brackets=False)
            while text[pos : pos + 1] in _SUBSTITUTE_FLAGS:
                pos += 1
            if "e" in text[end:pos]:
                _execute(call, text[start : middle - 1], text[middle : end - 1], files)
        elif command in ":btT":
            while pos < len(text) and text[pos] not in ";\n":
                pos += 1
        elif command in "#aicrRwWe":
            end = _skip_past(text, pos, "\n", brackets=False)
            rest, pos = text[pos:end].strip(), end
            if command in "wW":
                call.write("write", rest)
            elif command == "e" and rest:
                call.run_shell(rest)
            elif command == "e":
                _execute(call, "^", "", files)


def _execute(call: ProgramCall, pattern: str, replacement: str, files: list[str]) -> None:
    """Analyse the command that `s///e` runs. Text outside a partial match is ignored."""
    call.analysis.effects.opaque = True
    is_whole = pattern.removeprefix("^").removesuffix("$") in _WHOLE_LINE
    pieces: list[list[str]] = [[]]
    characters = iter(replacement + "&" if pattern == "^" else replacement)
    for character in characters:
        escaped = next(characters, "") if character == "\\" else ""
        if character == "&" or escaped.isdecimal():
            pieces.append([])
        else:
            pieces[-1].append("\n" if escaped == "n" else escaped or character)
    known = (is_whole or pattern == "^") and len(pieces) <= _MAX_BACKREFERENCES
    lines = call.content("".join(files[:1]) or "-").splitlines() if known else []
    for line in lines or [UNKNOWN]:
        call.run_shell(line.join(map("".join, pieces)))
        if not call.analysis.spend(1 + len(replacement) // 32):
            break


def _skip_past(text: str, pos: int, delimiter: str, brackets: bool = True) -> int:
    """The position after the delimiter that ends a pattern or a piece of text."""
    inside = False
    while pos < len(text) and (inside or text[pos] != delimiter):
        if brackets and text[pos] in "[]":
            inside = text[pos] == "["
        pos += 2 if text[pos] == "\\" and not inside else 1
    return pos + 1


HANDLERS = {"sed": _sed}
