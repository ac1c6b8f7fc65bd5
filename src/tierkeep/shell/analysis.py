"""The state shared by the bash, PowerShell and inline-code walkers during one analysis."""

from __future__ import annotations

import os

from tierkeep.shell.model import MAX_BYTES, MAX_DEPTH, Effects, Run, TooComplex, Write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.shell.model import Action, Context

    # An array is a tuple. The empty one stands for a variable that is known to be unset.
    Value = str | tuple[str, ...]

# A placeholder inside a string for text that is known only at run time. Keeping the rest means
# that `sh -c "git commit -m $MESSAGE"` can still be read. Unicode never assigns this code point.
UNKNOWN = "\ufdd0"
UNKNOWN_LINES = UNKNOWN + "\n"
# The value of a `declare -n` variable is this prefix followed by the name that it refers to.
REFERENCE = "\ufdd1" + UNKNOWN
TOO_DEEP = f"the command is nested more than {MAX_DEPTH} levels deep"

_BUDGET = 60_000
_MAX_VARIABLES = 500
_MAX_REFERENCES = 8
_MAX_PATH = 4096
_MAX_LISTED = 1000
_MAX_SCRIPT_TEXT = 4 * MAX_BYTES
_SET_BY_BASH = {"0": "bash", "BASH": "/bin/bash", "IFS": " \t\n", "SHELL": "/bin/bash"}
_DEVICES = ("/dev/null", "/dev/std", "/dev/fd/", "/dev/tty", "/dev/zero", "/proc/self/fd/")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooComplex(TOO_DEEP)


def join_lines(lines: Iterable[str]) -> str:
    return "".join([line + "\n" for line in lines])


def parse_count(text: str, default: int) -> int:
    """Parse a count or an index. Over eight digits gives `default`, since `int` would be slow."""
    return int(text) if text.isdecimal() and len(text) < 9 else default


class ShellScope:
    """One possible working folder and set of variables. Immutable, so a subshell needs no copy."""

    __slots__ = ("cwd", "variables")

    def __init__(self, cwd: str, variables: dict[str, Value]) -> None:
        self.cwd = cwd
        self.variables = variables

    def resolve_reference(self, name: str) -> str:
        """Follow `declare -n` references to the variable that `name` really refers to."""
        for _ in range(_MAX_REFERENCES):
            value = self.variables.get(name)
            if not isinstance(value, str) or not value.startswith(REFERENCE):
                break
            name = value[len(REFERENCE) :]
        return name

    def assign(self, name: str, value: Value, follow: bool = True) -> ShellScope:
        variables = {**self.variables, self.resolve_reference(name) if follow else name: value}
        if len(variables) > _MAX_VARIABLES:
            del variables[next(iter(variables))]
        return ShellScope(self.cwd, variables)

    def equals(self, other: ShellScope) -> bool:
        return self is other or (self.cwd == other.cwd and self.variables == other.variables)

    def move(self, cwd: str) -> ShellScope:
        return ShellScope(cwd, {**self.variables, "OLDPWD": self.cwd, "PWD": cwd})


class Analysis:
    """The effects found so far, and what the command has done to the disk by this point."""

    __slots__ = (
        "_script_text", "_written", "archives", "budget", "contents", "context", "copies", "depth",
        "effects",
        "incidental_files", "links", "new_folders",
    )  # fmt: skip

    def __init__(self, context: Context) -> None:
        self.context = context
        self.effects = Effects()
        self.depth = 0
        # Limits work that the text's length does not bound: loops, globs and function calls.
        self.budget = _BUDGET
        self.new_folders: set[str] = set()
        self.links: dict[str, str] = {}
        # Each folder that it has copied, by where the copy is.
        self.copies: dict[str, str] = {}
        self.contents = self.effects.contents
        # The files inside each archive that the command has packed.
        self.archives: dict[str, list[str]] = {}
        # Files that a project-wide `find` matched but that the command did not name.
        self.incidental_files: set[str] = set()
        self._written: set[tuple[str, str]] = set()
        self._script_text = 0

    def spend(self, amount: int = 1) -> bool:
        """Deduct from the work budget. Returns False, and sets `opaque`, once it is exhausted."""
        self.budget -= amount
        if self.budget < 0:
            self.effects.opaque = True
        return self.budget >= 0

    def layout_version(self) -> int:
        """A counter that grows when the command creates a folder or a link. Caches check it."""
        return len(self.new_folders) + len(self.links)

    def count_script(self, script: str) -> None:
        """Add `script` to the total text parsed, which is capped because `eval` multiplies it."""
        self._script_text += len(script)
        if self._script_text > _MAX_SCRIPT_TEXT:
            raise TooComplex(f"the command expands to more than {_MAX_SCRIPT_TEXT:,} bytes")

    def descend(self) -> None:
        check_depth(self.depth)
        self.depth += 1

    def variable(self, scope: ShellScope, name: str) -> Value | None:
        name = scope.resolve_reference(name)
        if name in scope.variables:
            return scope.variables[name]
        if name == "PWD":
            return scope.cwd
        if name in _SET_BY_BASH:
            return _SET_BY_BASH[name]
        # The caller's OLDPWD is not that of the shell that will run the command.
        return None if name == "OLDPWD" else self.context.env.get(name)

    def locate(self, cwd: str, name: str) -> str:
        """The absolute form of a path, or UNKNOWN."""
        if os.name == "nt" and name[:1] == "/" and name[1:2].isalpha() and name[2:3] in ("", "/"):
            name = f"{name[1]}:/{name[3:]}"  # Git Bash spells C:\ as /c/
        path = os.path.join(cwd, name)
        if UNKNOWN in path or len(path) > _MAX_PATH or not _is_valid_path(path):
            return UNKNOWN
        if self.links:
            parent = os.path.dirname(os.path.normpath(path))
            while parent not in self.links and parent != os.path.dirname(parent):
                parent = os.path.dirname(parent)
            if parent in self.links:
                return self.links[parent] + os.path.normpath(path)[len(parent) :]
        return path

    def is_folder(self, path: str) -> bool:
        normal = os.path.normpath(path)
        return normal in self.new_folders or os.path.isdir(self.links.get(normal, path))

    def make_folder(self, path: str) -> None:
        path = os.path.normpath(path)
        while UNKNOWN not in path and path not in self.new_folders:
            self.new_folders.add(path)
            path = os.path.dirname(path)

    def record_folder(self, path: str) -> None:
        folders = self.effects.folders
        if UNKNOWN not in path and len(folders) < 200 and os.path.normpath(path) not in folders:
            folders.append(os.path.normpath(path))

    def write(self, action: Action, cwd: str, name: str) -> None:
        if not name or (name.startswith(_DEVICES) and ".." not in name):
            return
        path = self.locate(cwd, name)
        if path == UNKNOWN:
            self.effects.opaque = True
            if folder := os.path.dirname(name.partition(UNKNOWN)[0]):
                self.record_folder(self.locate(cwd, folder))
            return
        normal = os.path.normpath(path)
        self.contents.pop(normal, None)
        if action == "write":
            path = self.links.get(normal, path)
        else:
            self.links.pop(normal, None)
        if (action, path) not in self._written:
            self._written.add((action, path))
            self.effects.writes.append(Write(action, path))

    def record_content(self, path: str, text: str) -> None:
        """Record what a file will contain, in case a later step copies it or runs it."""
        if UNKNOWN not in path:
            self.contents[os.path.normpath(path)] = text

    def content(self, cwd: str, name: str) -> str:
        """The text that this same command has put in a file. The disk is never read."""
        text = self.contents.get(os.path.normpath(self.locate(cwd, name)), UNKNOWN_LINES)
        return text if self.spend(len(text) // 64) else UNKNOWN_LINES

    def watched(self, folder: str) -> list[str]:
        """The files from `Context.watched` below a folder, each starting with `folder`."""
        if UNKNOWN in folder or not self.spend(20) or not os.path.isdir(folder):
            return []
        for spelling in dict.fromkeys((os.path.normpath(folder), os.path.realpath(folder))):
            prefix = os.path.join(spelling, "")
            files = [path for path in self.context.watched(spelling) if path.startswith(prefix)]
            if files:
                self.spend(len(files) // 8)
                return [os.path.join(folder, path[len(prefix) :]) for path in files]
        return []

    def files_below(self, folder: str) -> list[str]:
        """Relative paths of a folder's watched files, direct children and newly written files."""
        if UNKNOWN in folder or not self.spend(100 + len(self.contents) // 8):
            return []
        prefix = os.path.join(os.path.normpath(folder), "")
        paths = [os.path.normpath(path) for path in self.watched(folder)] + [*self.contents]
        names = [path[len(prefix) :] for path in paths if path.startswith(prefix)]
        try:
            top = os.listdir(folder)[:_MAX_LISTED]
        except OSError:
            top = []
        self.spend(len(top))
        names += [name for name in top if not os.path.isdir(prefix + name)]
        return list(dict.fromkeys(names))

    def record_run(self, argv: list[str], cwd: str, stdin: str = UNKNOWN) -> None:
        words = [None if UNKNOWN in word else word for word in argv]
        known = [None if UNKNOWN in text else text for text in (cwd, stdin)]
        self.effects.runs.append(Run(words, *known))

    def record_unparsed(self, text: str) -> None:
        self.effects.unparsed.append(text.replace(UNKNOWN, "$_"))
        self.effects.opaque = True


def _is_valid_path(path: str) -> bool:
    if path.isascii():
        return "\0" not in path
    try:
        return b"\0" not in os.fsencode(path)
    except UnicodeError:
        return False
