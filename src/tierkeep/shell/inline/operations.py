"""The file operations, such as copy and remove, that every language's library calls map to."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

# For each operation: the equivalent shell command, and how many paths it takes.
_COMMANDS = {
    "copy": ("cp", 2),
    "copytree": ("cp -rT", 2),
    "copyinto": ("cp -r", 2),
    "erase": ("rm -r", 1),
    "link": ("ln", 2),
    "mkdir": ("mkdir", 1),
    "move": ("mv", 2),
    "remove": ("rm", 1),
    "rename": ("mv -T", 2),
    "symlink": ("ln -s", 2),
}


def operations(**names: str) -> dict[str, str]:
    """Invert `operation="name name"` arguments into a map from function name to operation."""
    return {name: operation for operation, listed in names.items() for name in listed.split()}


def perform(call: ProgramCall, operation: str, first: str, second: str = UNKNOWN) -> None:
    """Record an operation. `second` is the target of a copy or move, or the mode of `open`."""
    if operation in _COMMANDS:
        command, count = _COMMANDS[operation]
        call.emulate(*command.split(), "--", *(first, second)[:count])
    elif operation == "chdir":
        call.chdir(first)
    elif operation == "write" or (operation == "open" and _is_writing(second)):
        call.write("write", first)


def _is_writing(mode: str) -> bool:
    flags = ("WRONLY", "RDWR", "TRUNC", "APPEND", "CREAT")
    return any(letter in mode.partition(":")[0] for letter in "wax+") or any(
        flag in mode for flag in flags
    )


def expand_glob(call: ProgramCall, pattern: str, hidden: bool = False) -> list[str]:
    """The paths that a library's glob finds. `**` is tried on the watched files only."""
    from tierkeep.shell.patterns import Pattern, glob

    if UNKNOWN in pattern:
        return [UNKNOWN]
    root, deep, rest = pattern.partition("**/")
    if not deep:
        return glob(call.analysis, call.scope.cwd, pattern, hidden=hidden)
    folder = os.path.join(call.path(root), "")
    wanted = Pattern("*/" + rest.replace("**/", ""), extended=False)
    names = [path[len(folder) :].replace(os.sep, "/") for path in call.analysis.watched(folder)]
    return [
        root + name
        for name in names
        if call.analysis.spend()
        and wanted.matches("/" + "/".join(name.split("/")[-1 - rest.count("/") :]))
        and (hidden or rest.startswith(".") or "/." not in "/" + name)
    ]
