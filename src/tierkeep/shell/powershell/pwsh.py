"""`pwsh` and `powershell` started as programs: on a command, a file or standard input."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES, text_of
from tierkeep.shell.powershell.commands import call_script
from tierkeep.shell.powershell.parameters import Argument
from tierkeep.shell.powershell.values import as_texts, forward_slashes, from_base64
from tierkeep.shell.powershell.walker import Walker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import Call

# Each option with its shortest spelling. Any longer beginning of its name will do too.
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


def _source(call: Call) -> tuple[str, list[str]]:
    """Where the script comes from, and the words that go with that."""
    at = 0
    while at < len(call.args):
        option = _option(call.args[at])
        if option is None:
            return "file" if call.name == "pwsh" else "command", call.args[at:]
        rest = call.args[at + 1 : at + 3]
        if option in _SOURCES:
            return option, call.args[at + 1 :]
        if option == "version" and (call.name == "pwsh" or not rest):
            return "command", []
        if option == "workingdirectory" and rest:
            call.enter(forward_slashes(rest[0]))
        at += 2 if option else 1
    return "command", ["-"]


def _launch(call: Call) -> None:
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
        call.opaque()
        return
    call.wrapper = bool(text)
    walker = Walker(call.analysis, call.scope)
    if source == "file":
        folder = os.path.dirname(call.path(forward_slashes(first)))
        walker.state = walker.state.assign("psscriptroot", folder)
    arguments = [Argument.of_word(word) for word in rest]
    printed = call_script(walker, walker.parse(text), arguments, list(stdin.splitlines()))
    call.output = text_of(as_texts(printed))


HANDLERS = dict.fromkeys(("powershell", "pwsh"), _launch)
