"""The command line of `pwsh` and `powershell`: finds the script to analyse."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES, join_lines
from tierkeep.shell.powershell.commands import call_script
from tierkeep.shell.powershell.parameters import Argument
from tierkeep.shell.powershell.values import as_texts, forward_slashes, from_base64
from tierkeep.shell.powershell.walker import PwshWalker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

# Each option that takes a value, with its shortest allowed abbreviation.
_VALUED = {
    "command": "c",
    "commandwithargs": "commandw",
    "configurationfile": "configurationf",
    "configurationname": "config",
    "custompipename": "cus",
    "encodedarguments": "encodeda",
    "encodedcommand": "e",
    "executionpolicy": "ex",
    "file": "f",
    "inputformat": "inp",
    "outputformat": "o",
    "psconsolefile": "psc",
    "settingsfile": "settings",
    "version": "v",
    "windowstyle": "w",
    "workingdirectory": "wo",
}
_ALIASES = {
    "cwa": "commandwithargs",
    "ea": "encodedarguments",
    "ec": "encodedcommand",
    "ep": "executionpolicy",
    "if": "inputformat",
    "of": "outputformat",
    "wd": "workingdirectory",
}
_SOURCES = ("command", "commandwithargs", "encodedcommand", "file")


def _option(word: str) -> str | None:
    """The name of an option that takes a value, empty for a switch, or None for an operand."""
    spelling = word.lstrip("-/–—").lower()
    if word == "-" or spelling == word.lower() or not spelling.replace("?", "h").isalpha():
        return None
    for name, shortest in _VALUED.items():
        if name.startswith(spelling) and spelling.startswith(shortest):
            return name
    return _ALIASES.get(spelling, "")


def _source(call: ProgramCall) -> tuple[str, list[str]]:
    """The option that supplies the script, such as `command` or `file`, and the words after it."""
    pos = 0
    while pos < len(call.args):
        option = _option(call.args[pos])
        if option is None:
            return "file" if call.name == "pwsh" else "command", call.args[pos:]
        rest = call.args[pos + 1 : pos + 3]
        if option in _SOURCES:
            return option, call.args[pos + 1 :]
        if option == "version" and (call.name == "pwsh" or not rest):
            return "command", []
        if option == "workingdirectory" and rest:
            call.chdir(forward_slashes(rest[0]))
        pos += 2 if option else 1
    return "command", ["-"]


def _launch(call: ProgramCall) -> None:
    source, words = _source(call)
    first, *rest = words or [""]
    stdin = call.stdin
    if first == "-":
        text, rest, stdin = call.content("-"), [], UNKNOWN_LINES
    elif source == "command":
        text, rest = " ".join(words), []
    elif source == "file":
        text = call.content(forward_slashes(first))
    else:
        text = from_base64(first, "utf-16-le") if source == "encodedcommand" else first
    if text.strip() == UNKNOWN:
        call.mark_opaque()
        return
    call.wrapper = bool(text)
    walker = PwshWalker(call.analysis, call.scope)
    if source == "file":
        folder = os.path.dirname(call.path(forward_slashes(first)))
        walker.state = walker.state.assign("psscriptroot", folder)
    arguments = [Argument.from_word(word) for word in rest]
    printed = call_script(walker, walker.parse(text), arguments, list(stdin.splitlines()))
    call.output = join_lines(as_texts(printed))


HANDLERS = dict.fromkeys(("powershell", "pwsh"), _launch)
