"""Editors and sqlite3: programs that open a file and then run commands on it."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_ADDRESS = "0123456789,;$%.+-: \t"
_SAVES = ("w", "W", "wq", "write", "x", "xit", "exit", "up", "update", "sav", "saveas")
_SAVES_ALL = ("wa", "wall", "wqa", "wqall", "xa", "xall", "wn", "ZZ")
_QUITS = ("q", "Q", "qa", "qall", "quit")
_SQL_CHANGES = ("alter", "create", "delete", "drop", "insert", "replace", "update", "vacuum")
_SQLITE_OUTPUTS = (".backup", ".clone", ".log", ".once", ".output", ".save")


def _line_editor(call: ProgramCall) -> None:
    valued = "-p" if call.name in ("ed", "red") else "-c --cmd -u -U -i -S -T -t -w -W"
    options = ParsedArgs(call.args, valued)
    if options.has("--version --help -h"):
        return
    files = [word for word in options.operands if not word.startswith("+") and word != "-"]
    commands = [word[1:] for word in options.operands if word.startswith("+")]
    commands = [c for line in commands + options.values("-c --cmd") for c in line.split("|")]
    stdin = call.content("-")
    if stdin != UNKNOWN_LINES:
        commands += _drop_inserted_text(stdin.replace("\x1b", "\n").splitlines())
    call.mark_opaque()
    # An editor that is not told to quit is interactive, so assume that it saves its files.
    if not _run_commands(call, commands, files) and UNKNOWN in stdin and not options.has("-R -M"):
        call.write("write", *files)


def _drop_inserted_text(lines: list[str]) -> list[str]:
    commands = []
    typing = False
    for line in lines:
        if not typing:
            commands += line.split("|")
        typing = line != "." if typing else line.lstrip(_ADDRESS) in ("a", "c", "i")
    return commands


def _run_commands(call: ProgramCall, commands: list[str], files: list[str]) -> bool:
    """Record the effects of ed or ex commands, and return whether one of them quits."""
    for command in commands:
        padding = "" if command.startswith("!") else "! "
        command = command.lstrip(_ADDRESS).removeprefix("silent").lstrip(padding)
        verb, _, rest = command.partition(" ")
        verb, rest = verb.rstrip("!"), rest.lstrip("> ").strip()
        if command.startswith("!") or rest.startswith("!"):
            call.run_shell(command.partition("!")[2])
        elif verb in _SAVES and rest:
            call.write("write", rest)
        elif verb in _SAVES or verb in _SAVES_ALL:
            call.write("write", *(files[:100] if verb in _SAVES_ALL else files[:1]))
        elif verb in ("e", "E", "edit", "f") and rest:
            files = [rest]
        if verb in _QUITS or verb.startswith(("wq", "x")):
            return True
    return False


def _screen_editor(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, "--eval -eval -f --funcall -l --load")
    call.mark_opaque()
    if not options.has("-v --view --version --help"):
        call.write("write", *(word for word in options.operands if not word.startswith("+")))


def _sqlite(call: ProgramCall) -> None:
    words = [word[1:] if word.startswith("--") else word for word in call.args]
    options = ParsedArgs(words, "-cmd -init -separator -newline -nullvalue")
    database, *commands = options.operands or [""]
    script = "\n".join(options.values("-cmd") + (commands or [call.content("-")]))
    call.mark_opaque()
    for line in script.splitlines():
        verb, _, rest = line.strip().partition(" ")
        if verb in _SQLITE_OUTPUTS:
            call.write("write", rest.rpartition(" ")[2].strip("'\""))
        elif verb in (".shell", ".system"):
            call.run_shell(rest)
    lowered = script.lower()
    for marker in ("writefile('", "vacuum into '"):
        pos = lowered.find(marker)
        if pos >= 0:
            call.write("write", script[pos + len(marker) :].partition("'")[0])
    statements = lowered.replace("\n", ";").split(";")
    changes = any(s.lstrip().startswith((*_SQL_CHANGES, ".import", ".read")) for s in statements)
    if (changes or UNKNOWN in script) and "-readonly" not in words and database != ":memory:":
        call.write("write", database)


HANDLERS = {
    **dict.fromkeys(("ed", "ex", "nvim", "red", "vi", "vim"), _line_editor),
    **dict.fromkeys(("emacs", "micro", "nano", "pico", "sudoedit"), _screen_editor),
    "sqlite3": _sqlite,
}
