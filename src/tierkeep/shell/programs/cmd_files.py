"""The commands of cmd.exe and of Windows that list, remove, copy or move files."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES, join_lines
from tierkeep.shell.powershell import paths
from tierkeep.shell.powershell.values import extension, leaf, parent, stem
from tierkeep.shell.programs import ProgramCall
from tierkeep.shell.programs.cmd_syntax import split_arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.analysis import Analysis, ShellScope
    from tierkeep.shell.model import Action

_LONG_SWITCHES = ("mir", "mov", "move", "purge", "xd", "xf", "xo", "nfl", "ndl", "njh", "njs", "np")


def _switches(word: str) -> list[str]:
    """The switches in a word such as `/s/q`. A Unix path such as `/tmp/a` has none."""
    names = [piece.partition(":")[0].lstrip("-") for piece in word.lower().split("/") if piece]
    is_switch = word[:1] == "/" and all(len(n) <= 2 or n in _LONG_SWITCHES for n in names)
    return names if is_switch or (word[:1] == "/" and word.partition(":")[0][1:].isalpha()) else []


class CmdArguments:
    """A command's switches and operands. `after` groups operands by the switch before them."""

    __slots__ = ("after", "analysis", "names", "scope", "switches")

    def __init__(self, analysis: Analysis, scope: ShellScope, words: list[str]) -> None:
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
    def from_line(analysis: Analysis, scope: ShellScope, line: str) -> CmdArguments:
        """Split a built-in's arguments: `,` and `;` separate, and backslashes do not escape."""
        pieces = line.replace('\\"', '/"').split('"')
        pieces[::2] = [piece.replace(",", " ").replace(";", " ") for piece in pieces[::2]]
        return CmdArguments(analysis, scope, split_arguments('"'.join(pieces)))

    def locate(self, name: str) -> str:
        return paths.locate(self.analysis, self.scope, name)

    def expand(self, name: str) -> list[str]:
        if "*" in name or "?" in name:
            return paths.expand(self.analysis, self.scope, name.replace("[", "`["))
        return [path for path in [self.locate(name)] if path]

    def matches(self, name: str, deep: bool) -> list[str]:
        """The paths that `del` or `dir` act on for `name`. A folder means its contents."""
        if os.path.isdir(self.locate(name)):
            name += "/*"
        if not deep or UNKNOWN in name:
            return self.expand(name)
        selection = paths.PathFilter([leaf(name)], [], [])
        below = paths.descendants(self.analysis, self.locate(parent(name) or "."), hidden=False)
        return [*filter(selection.allows, below), UNKNOWN]

    def write(self, action: Action, *located: str) -> None:
        for path in located:
            self.analysis.write(action, self.scope.cwd, path)

    def emulate(self, *argv: str) -> None:
        ProgramCall(self.analysis, ["cmd"], self.scope, "").emulate(*argv)

    def pairs(self, sources: list[str], target: str) -> list[tuple[str, str]]:
        """Pair each source path with its destination path."""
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


def _delete(args: CmdArguments) -> str:
    for name in args.names:
        found = args.matches(name, deep="s" in args.switches)
        args.write("remove", *(path for path in found if not os.path.isdir(path)))
    return ""


def _remove_folder(args: CmdArguments) -> str:
    """Without `/s` it removes only an empty folder, or a link."""
    for path in map(args.locate, args.names):
        if "s" in args.switches or os.path.islink(path):
            args.write("remove", path)
    return ""


def _make_folder(args: CmdArguments) -> str:
    for path in map(args.locate, args.names):
        args.analysis.make_folder(path or UNKNOWN)
    return ""


def _copy(args: CmdArguments) -> str:
    *sources, target = [*args.names, "."] if len(args.names) < 2 else args.names
    sources = [piece for source in sources for piece in source.split("+") if piece]
    if len(args.names) == 1 and "+" in args.names[0] and sources:
        target = sources[0]  # the files are joined into the first
    sources = [name + "/*" if os.path.isdir(args.locate(name)) else name for name in sources]
    # Copying from a device such as NUL still overwrites the target.
    sources = [name if args.locate(name) else UNKNOWN for name in sources]
    for source, path in args.pairs(sources, target):
        if not os.path.isdir(source):
            args.write("write", path)
    return UNKNOWN_LINES


def _move(args: CmdArguments) -> str:
    *sources, target = [*args.names, "."] if len(args.names) < 2 else args.names
    for source, path in args.pairs(sources, target):
        args.emulate("mv", "-T", "--", source, path)
    return UNKNOWN_LINES


def _rename(args: CmdArguments) -> str:
    for source in args.expand(args.names[0]) if len(args.names) == 2 else []:
        path = os.path.join(os.path.dirname(source), _renamed(source, leaf(args.names[1])))
        args.emulate("mv", "-T", "--", source, path)
    return ""


def _link(args: CmdArguments) -> str:
    if len(args.names) == 2:
        path, target = map(args.locate, args.names)
        args.emulate("ln", "-T" if "h" in args.switches else "-sT", "--", target, path)
    return UNKNOWN_LINES


def _list(args: CmdArguments) -> str:
    if "b" not in args.switches or args.switches - {"b", "s"}:
        return UNKNOWN_LINES
    deep = "s" in args.switches
    found = [path for name in args.names or ["."] for path in args.matches(name, deep)]
    return join_lines(found if deep else map(leaf, found))


def _type(args: CmdArguments) -> str:
    found = [path for name in args.names for path in args.expand(name)]
    return "".join(args.analysis.content(path, path) for path in found)


def _attributes(args: CmdArguments) -> str:
    names = [name for name in args.names if not (len(name) == 2 and name[0] in "+-")]
    if len(names) < len(args.names):
        for name in names or ["*"]:
            deep = "s" in args.switches
            args.write("write", *(args.matches(name, deep) if deep else args.expand(name)))
    return UNKNOWN_LINES


def _copy_folder(args: CmdArguments, source: str, target: str, selection: paths.PathFilter) -> None:
    analysis = args.analysis
    analysis.effects.opaque = True
    analysis.record_folder(target or UNKNOWN)
    deep = not args.switches.isdisjoint(("s", "e", "mir"))
    purges = not args.switches.isdisjoint(("mir", "purge"))
    moves = not args.switches.isdisjoint(("mov", "move"))
    skipped = paths.PathFilter([], [], [leaf(name) for name in args.after.get("xd", [])])
    for root in (source, target):
        for path in (paths.descendants if deep else paths.children)(analysis, root, True):
            name = os.path.relpath(path, root)
            if os.path.isdir(path) or not selection.allows(name):
                continue
            if any(map(skipped.excludes, name.split(os.sep)[:-1])):
                continue
            if os.path.isfile(os.path.join(source, name)):
                args.write("write", os.path.join(target, name))
                if moves:
                    args.write("remove", os.path.join(source, name))
            elif purges:
                args.write("remove", path)


def _xcopy(args: CmdArguments) -> str:
    if args.names and "l" not in args.switches:
        source, target = [*args.names, "."][:2]
        if os.path.isdir(args.locate(source)):
            source += "/*"
        if "*" in leaf(source):
            folder, selection = parent(source) or ".", paths.PathFilter([leaf(source)], [], [])
            _copy_folder(args, args.locate(folder), args.locate(target), selection)
        else:
            args.write("write", *(path for _, path in args.pairs([source], target)))
    return UNKNOWN_LINES


def _robocopy(args: CmdArguments) -> str:
    names = args.after.get("", [])
    if len(names) >= 2 and "l" not in args.switches:
        included = ["*" if name == "*.*" else name for name in names[2:]]
        selection = paths.PathFilter([], included, args.after.get("xf", []))
        _copy_folder(args, args.locate(names[0]), args.locate(names[1]), selection)
    return UNKNOWN_LINES


def _start(call: ProgramCall) -> None:
    call.output = _PROGRAMS[call.name](CmdArguments(call.analysis, call.scope, call.args))


# These are programs, so any shell can start them.
_PROGRAMS: dict[str, Callable[[CmdArguments], str]] = {
    "attrib": _attributes,
    "robocopy": _robocopy,
    "xcopy": _xcopy,
}
HANDLERS = dict.fromkeys(_PROGRAMS, _start)
FILE_COMMANDS: dict[str, Callable[[CmdArguments], str]] = {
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
