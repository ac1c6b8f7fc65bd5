"""sed: editing in place, and the commands of a script that write files or run programs."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.inline.sweeps import changed_by
from tierkeep.shell.programs.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import Call

_VALUED = "-e --expression -f --file -l --line-length"
_BETWEEN_COMMANDS = frozenset(" \t\n;{}!,$~+0123456789IM" + UNKNOWN)
_SUBSTITUTE_FLAGS = frozenset("gpiImMe0123456789")


def _sed(call: Call) -> None:
    args = call.args
    if "-i" in args[:-1] and _is_suffix(call, args[args.index("-i") + 1]):
        at = args.index("-i")
        args = [*args[:at], "-i" + args[at + 1], *args[at + 2 :]]
    options = Options(args, _VALUED, "-i -I")
    scripts = [*options.values("-e --expression"), *map(call.content, options.values("-f --file"))]
    files = options.operands
    if not scripts:
        scripts, files = files[:1], files[1:]
    suffixes = [v for name, v in options.given if name in ("-i", "-I") or name.startswith("--i")]
    if suffixes:
        if not suffixes[-1] and not options.has("-n --quiet --silent"):
            files = changed_by(call, "\n".join(scripts), files)
        call.write("write" if options.has("--follow-symlinks") else "replace", *files)
        if suffixes[-1]:
            call.side_files(files, suffixes[-1])
    if not options.has("--sandbox"):
        _script(call, "\n".join(scripts))


def _is_suffix(call: Call, word: str) -> bool:
    """BSD's sed takes the backup suffix as a word of its own."""
    return not word or (word[0] == "." and word[1:].isalpha() and not call.exists(word))


def _script(call: Call, text: str) -> None:
    call.analysis.effects.opaque |= text.startswith(UNKNOWN)
    at = 0
    while at < len(text):
        command = text[at]
        at += 1
        if command in _BETWEEN_COMMANDS:
            continue
        if command == "/":
            at = _past(text, at, "/")
        elif command == "\\":
            at = _past(text, at + 1, text[at : at + 1])
        elif command in "sy":
            delimiter = text[at : at + 1]
            at = _past(text, _past(text, at + 1, delimiter), delimiter, brackets=False)
            while text[at : at + 1] in _SUBSTITUTE_FLAGS:
                call.analysis.effects.opaque |= text[at] == "e"
                at += 1
        elif command in ":btT":
            while at < len(text) and text[at] not in ";\n":
                at += 1
        elif command in "#aicrRwWe":
            end = _past(text, at, "\n", brackets=False)
            rest, at = text[at:end].strip(), end
            if command in "wW":
                call.write("write", rest)
            elif command == "e":
                call.shell(rest or UNKNOWN)


def _past(text: str, at: int, delimiter: str, brackets: bool = True) -> int:
    """The position after the delimiter that ends a pattern or a piece of text."""
    inside = False
    while at < len(text) and (inside or text[at] != delimiter):
        if brackets and text[at] in "[]":
            inside = text[at] == "["
        at += 2 if text[at] == "\\" and not inside else 1
    return at + 1


HANDLERS = {"sed": _sed}
