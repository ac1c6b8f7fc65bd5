"""xargs and parallel, which turn their input into arguments."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, parse_count
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall


def _items(text: str, delimiter: str) -> list[str]:
    if delimiter:
        return [item for item in text.split(delimiter) if item]
    if len(text) < 100_000 and any(quote in text for quote in "'\"\\"):
        import shlex

        try:
            return shlex.split(text)
        except ValueError:
            pass
    return text.split()


def _xargs(call: ProgramCall) -> None:
    valued = "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s --max-chars"
    options = ParsedArgs(call.args, valued, "-i -l -e", stop_at_operand=True)
    command = options.operands or ["echo"]
    marker = options.value("-I -J -i --replace") or ("{}" if options.has("-i --replace") else "")
    delimiter = options.value("-d --delimiter").replace("\\n", "\n").replace("\\0", "\0")
    if options.has("-0 --null"):
        delimiter = "\0"
    elif marker and not delimiter:
        delimiter = "\n"
    items = _items(call.content(options.value("-a --arg-file") or "-"), delimiter) or [UNKNOWN]
    size = 1 if marker else parse_count(options.value("-n --max-args"), 0) or len(items)
    call.wrapper = True
    printed = []
    for first in range(0, len(items), size):
        argv = command + items[first : first + size]
        if marker:
            argv = replace_marker(call, command, marker, items[first].strip())
        printed.append(call.run(argv))
        if not call.analysis.spend(1 + sum(map(len, argv)) // 32):
            break
    call.output = "".join(printed)


def replace_marker(call: ProgramCall, command: list[str], marker: str, item: str) -> list[str]:
    """Put an item wherever the marker stands in a command."""
    growth = len(item) * sum(word.count(marker) for word in command)
    item = item if growth < 1000 or call.analysis.spend(growth // 32) else UNKNOWN
    return [word.replace(marker, item) for word in command]


def _parallel(call: ProgramCall) -> None:
    valued = "-j --jobs -n -N -I -S -a --colsep --delay --timeout --joblog --results --halt"
    words = ParsedArgs(call.args, valued, stop_at_operand=True).operands
    split = words.index(":::") if ":::" in words else len(words)
    items = words[split + 1 :] or _items(call.content("-").replace("\0", "\n"), "\n")
    template = " ".join(words[:split])
    call.wrapper = True
    for item in items or [UNKNOWN]:
        text = template.replace("{}", '"$1"') if "{}" in template else template + ' "$1"'
        call.run_shell(text if template else item, ["sh", item])
        if not call.analysis.spend(1 + len(template) // 32):
            break


HANDLERS = {"parallel": _parallel, "xargs": _xargs}
