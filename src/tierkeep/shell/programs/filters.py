"""Line filters such as grep and sort, so that `find | grep -v x | xargs rm` can be analysed."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES, join_lines, parse_count
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_SORT_VALUED = "-o --output -k --key -t --field-separator -S -T --compress-program"
_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_CHARACTER_SETS = {
    **dict.fromkeys(("a-z", "[:lower:]"), _LETTERS),
    **dict.fromkeys(("A-Z", "[:upper:]"), _LETTERS.upper()),
    **dict.fromkeys(("0-9", "[:digit:]"), "0123456789"),
    "[:blank:]": "\t ",
    "[:space:]": "\t\n\v\f\r ",
}


def _sort(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, _SORT_VALUED)
    call.write("write", *options.values("-o --output"))
    if options.has("--compress-program"):
        call.mark_opaque()
    text = call.content("".join(options.operands) or "-")
    if options.has("-z") and UNKNOWN in text:
        call.output = text
    elif UNKNOWN in text or options.has_only("-r -u"):
        lines = set(text.splitlines()) if options.has("-u") else text.splitlines()
        call.output = join_lines(sorted(lines, reverse=options.has("-r")))


def _grep(call: ProgramCall) -> None:
    if not call.output_used or call.stdin == UNKNOWN_LINES:
        return
    from tierkeep.shell.regexes import search, whole_match

    options = ParsedArgs(call.args, "-e")
    sources = options.values("-e") or options.operands[:1]
    has_files = len(options.operands) > (0 if options.has("-e") else 1)
    if has_files or not options.has_only("-e -v -E -F -i -x"):
        return
    fold = str.lower if options.has("-i") else str
    fixed = options.has("-F") or call.name == "fgrep"
    extended = options.has("-E") or call.name == "egrep"
    inverted = options.has("-v")
    match = whole_match if options.has("-x") else search
    kept = []
    for line in call.content("-").splitlines():
        if not call.analysis.spend(len(sources)):
            return
        results = [
            fold(source) in ([fold(line)] if match is whole_match else fold(line))
            if fixed
            else match(call.analysis, fold(source), fold(line), extended)
            for source in sources
        ]
        if None in results or UNKNOWN in line + "".join(sources):
            kept.append(UNKNOWN_LINES)
        elif any(results) != inverted:
            kept.append(line + "\n")
    call.output = "".join(kept)


def _cut(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, "-d -f")
    field, delimiter = parse_count(options.value("-f"), 0), options.value("-d") or "\t"
    if field and not options.operands:
        call.output = join_lines(
            "".join(line.split(delimiter)[field - 1 : field]) if delimiter in line else line
            for line in call.content("-").splitlines()
        )


def _translate(call: ProgramCall) -> None:
    from tierkeep.shell.escapes import unescape

    if len(call.args) != 2 or not all(0 < len(word) < 100 for word in call.args):
        return
    old, new = (_expand_ranges(unescape(word)) for word in call.args)
    if not (old and new and (old + new).isascii()) or "[:" in old + new or "*]" in new:
        return
    if old == "-d":
        call.output = call.content("-").translate(str.maketrans("", "", new))
    elif old == "-" or old[0] != "-":
        table = str.maketrans(old, new.ljust(len(old), new[-1])[: len(old)])
        call.output = call.content("-").translate(table)


def _expand_ranges(characters: str) -> str:
    for short, full in _CHARACTER_SETS.items():
        characters = characters.replace(short, full)
    return UNKNOWN if "-" in characters[1:-1] else characters


def _base64(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, "-o --output -w")
    call.write("write", *options.values("-o --output"))
    text = call.content("".join(options.operands) or "-")
    if options.has("-d -D --decode") and text.isascii():
        import binascii

        try:
            call.output = binascii.a2b_base64(text).decode("utf-8", "replace")
        except binascii.Error:
            pass


HANDLERS = {
    **dict.fromkeys(("egrep", "fgrep", "grep"), _grep),
    "base64": _base64,
    "cut": _cut,
    "sort": _sort,
    "tr": _translate,
}
