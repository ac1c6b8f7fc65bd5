"""The commands of cmd.exe and of Windows that list, remove, copy or move files."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES, text_of
from tierkeep.shell.powershell import paths
from tierkeep.shell.powershell.values import extension, leaf, parent, stem
from tierkeep.shell.programs import Call
from tierkeep.shell.programs.cmd_syntax import split_arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.analysis import Analysis, Scope
    from tierkeep.shell.model import Action

_LONG_SWITCHES = ("mir", "mov", "move", "purge", "xd", "xf", "xo", "nfl", "ndl", "njh", "njs", "np")


def _switches(word: str) -> list[str]:
    """The switches in a word such as `/s/q`. An absolute path of another system has none."""
    names = [piece.partition(":")[0].lstrip("-") for piece in word.lower().split("/") if piece]
    is_switch = word[:1] == "/" and all(len(n) <= 2 or n in _LONG_SWITCHES for n in names)
    return names if is_switch or (word[:1] == "/" and word.partition(":")[0][1:].isalpha()) else []


class Operands:
    """A command's arguments. Each name is listed under the last switch before it too."""

    __slots__ = ("after", "analysis", "names", "scope", "switches")

    def __init__(self, analysis: Analysis, scope: Scope, words: list[str]) -> None:
        self.analysis = analysis
        self.scope = scope
        self.names: list[str] = []
        self.switches: set[str] = set()
        self.after: dict[str, list[str]] = {}
        last = ""
        for word in words:
            if switches := _switches(word):
                self.switches.update(switches)
                last = switches[-1]
            else:
                self.names.append(word)
                self.after.setdefault(last, []).append(word)

    @staticmethod
    def of_line(analysis: Analysis, scope: Scope, line: str) -> Operands:
        """To a built-in a backslash never escapes, and commas and semicolons are blanks."""
        pieces = line.replace('\\"', '/"').split('"')
        pieces[::2] = [piece.replace(",", " ").replace(";", " ") for piece in pieces[::2]]
        return Operands(analysis, scope, split_arguments('"'.join(pieces)))

    def locate(self, name: str) -> str:
        return paths.locate(self.analysis, self.scope, name)

    def expand(self, name: str) -> list[str]:
        if "*" in name or "?" in name:
            return paths.expand(self.analysis, self.scope, name.replace("[", "`["))
        return [path for path in [self.locate(name)] if path]

    def matches(self, name: str, deep: bool) -> list[str]:
        """What `del` and `dir` take a name for: a folder stands for all that is in it."""
        if os.path.isdir(self.locate(name)):
            name += "/*"
        if not deep or UNKNOWN in name:
            return self.expand(name)
        selection = paths.Selection([leaf(name)], [], [])
        below = paths.descendants(self.analysis, self.locate(parent(name) or "."), hidden=False)
        return [*filter(selection.admits, below), UNKNOWN]

    def write(self, action: Action, *located: str) -> None:
        for path in located:
            self.analysis.write(action, self.scope.cwd, path)

    def act_as(self, *argv: str) -> None:
        Call(self.analysis, ["cmd"], self.scope, "").act_as(*argv)

    def pairs(self, sources: list[str], target: str) -> list[tuple[str, str]]:
        """Each source with the path that it will have."""
        path = self.locate(target)
        into = target.endswith(("/", "\\")) or self.analysis.is_folder(path)
        found = [each for source in sources for each in self.expand(source)] if path else []
        if into:
            return [(source, os.path.join(path, leaf(source))) for source in found]
        return [(s, os.path.join(os.path.dirname(path), _renamed(s, leaf(path)))) for s in found]


def _renamed(source: str, pattern: str) -> str:
    if not paths.has_wildcard(pattern.replace("[", "")):
        return pattern
    name, _, suffix = pattern.rpartition(".")
    name = stem(source) if name == "*" else name
    renamed = name + (extension(source) if suffix == "*" else "." + suffix)
    return UNKNOWN if "*" in renamed or "?" in renamed else renamed


def _delete(given: Operands) -> str:
    for name in given.names:
        found = given.matches(name, deep="s" in given.switches)
        given.write("remove", *(path for path in found if not os.path.isdir(path)))
    return ""


def _remove_folder(given: Operands) -> str:
    """Without `/s` it removes only an empty folder, or a link."""
    for path in map(given.locate, given.names):
        if "s" in given.switches or os.path.islink(path):
            given.write("remove", path)
    return ""


def _make_folder(given: Operands) -> str:
    for path in map(given.locate, given.names):
        given.analysis.make_folder(path or UNKNOWN)
    return ""


def _copy(given: Operands) -> str:
    *sources, target = [*given.names, "."] if len(given.names) < 2 else given.names
    sources = [piece for source in sources for piece in source.split("+") if piece]
    if len(given.names) == 1 and "+" in given.names[0] and sources:
        target = sources[0]  # the files are joined into the first
    sources = [name + "/*" if os.path.isdir(given.locate(name)) else name for name in sources]
    # A device is no file, but it still fills the target.
    sources = [name if given.locate(name) else UNKNOWN for name in sources]
    for source, path in given.pairs(sources, target):
        if not os.path.isdir(source):
            given.write("write", path)
    return UNKNOWN_LINES


def _move(given: Operands) -> str:
    *sources, target = [*given.names, "."] if len(given.names) < 2 else given.names
    for source, path in given.pairs(sources, target):
        given.act_as("mv", "-T", "--", source, path)
    return UNKNOWN_LINES


def _rename(given: Operands) -> str:
    for source in given.expand(given.names[0]) if len(given.names) == 2 else []:
        path = os.path.join(os.path.dirname(source), _renamed(source, leaf(given.names[1])))
        given.act_as("mv", "-T", "--", source, path)
    return ""


def _link(given: Operands) -> str:
    if len(given.names) == 2:
        path, target = map(given.locate, given.names)
        given.act_as("ln", "-T" if "h" in given.switches else "-sT", "--", target, path)
    return UNKNOWN_LINES


def _list(given: Operands) -> str:
    if "b" not in given.switches or given.switches - {"b", "s"}:
        return UNKNOWN_LINES
    deep = "s" in given.switches
    found = [path for name in given.names or ["."] for path in given.matches(name, deep)]
    return text_of(found if deep else map(leaf, found))


def _type(given: Operands) -> str:
    found = [path for name in given.names for path in given.expand(name)]
    return "".join(given.analysis.content(path, path) for path in found)


def _attributes(given: Operands) -> str:
    names = [name for name in given.names if not (len(name) == 2 and name[0] in "+-")]
    if len(names) < len(given.names):
        for name in names or ["*"]:
            deep = "s" in given.switches
            given.write("write", *(given.matches(name, deep) if deep else given.expand(name)))
    return UNKNOWN_LINES


def _copy_folder(given: Operands, source: str, target: str, selection: paths.Selection) -> None:
    analysis = given.analysis
    analysis.effects.opaque = True
    analysis.name_folder(target or UNKNOWN)
    deep = not given.switches.isdisjoint(("s", "e", "mir"))
    purges = not given.switches.isdisjoint(("mir", "purge"))
    moves = not given.switches.isdisjoint(("mov", "move"))
    skipped = paths.Selection([], [], [leaf(name) for name in given.after.get("xd", [])])
    for root in (source, target):
        for path in (paths.descendants if deep else paths.children)(analysis, root, True):
            name = os.path.relpath(path, root)
            if os.path.isdir(path) or not selection.admits(name):
                continue
            if any(map(skipped.bars, name.split(os.sep)[:-1])):
                continue
            if os.path.isfile(os.path.join(source, name)):
                given.write("write", os.path.join(target, name))
                if moves:
                    given.write("remove", os.path.join(source, name))
            elif purges:
                given.write("remove", path)


def _xcopy(given: Operands) -> str:
    if given.names and "l" not in given.switches:
        source, target = [*given.names, "."][:2]
        if os.path.isdir(given.locate(source)):
            source += "/*"
        if "*" in leaf(source):
            folder, selection = parent(source) or ".", paths.Selection([leaf(source)], [], [])
            _copy_folder(given, given.locate(folder), given.locate(target), selection)
        else:
            given.write("write", *(path for _, path in given.pairs([source], target)))
    return UNKNOWN_LINES


def _robocopy(given: Operands) -> str:
    names = given.after.get("", [])
    if len(names) >= 2 and "l" not in given.switches:
        included = ["*" if name == "*.*" else name for name in names[2:]]
        selection = paths.Selection([], included, given.after.get("xf", []))
        _copy_folder(given, given.locate(names[0]), given.locate(names[1]), selection)
    return UNKNOWN_LINES


def _start(call: Call) -> None:
    call.output = _PROGRAMS[call.name](Operands(call.analysis, call.scope, call.args))


# These are programs, so any shell can start them.
_PROGRAMS: dict[str, Callable[[Operands], str]] = {
    "attrib": _attributes,
    "robocopy": _robocopy,
    "xcopy": _xcopy,
}
HANDLERS = dict.fromkeys(_PROGRAMS, _start)
FILE_COMMANDS: dict[str, Callable[[Operands], str]] = {
    **dict.fromkeys(("del", "erase"), _delete),
    **dict.fromkeys(("md", "mkdir"), _make_folder),
    **dict.fromkeys(("rd", "rmdir"), _remove_folder),
    **dict.fromkeys(("ren", "rename"), _rename),
    "copy": _copy,
    "dir": _list,
    "mklink": _link,
    "move": _move,
    "type": _type,
}
