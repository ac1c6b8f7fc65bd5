"""Static .NET methods and constructors: those that change files, and those that give paths."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES
from tierkeep.shell.powershell import paths, values
from tierkeep.shell.powershell.commands import run_native
from tierkeep.shell.powershell.evaluator import binary, set_variable
from tierkeep.shell.powershell.values import FileItem, as_text, as_texts, forward_slashes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.model import Action
    from tierkeep.shell.powershell.values import Value
    from tierkeep.shell.powershell.walker import PwshWalker

    Method = Callable[[PwshWalker, list[Value]], Value]

_VISUAL_BASIC = "microsoft.visualbasic.fileio.filesystem"
_WRITE_METHODS = """
    appendallbytes appendalllines appendalltext appendtext create createtext decrypt encrypt
    openwrite setattributes setcreationtime setlastwritetime setlastwritetimeutc setunixfilemode
    writeallbytes writealllines writealltext
"""
_HARMLESS_TYPES = """
    array bitconverter char console convert datetime datetimeoffset diagnostics.stopwatch double
    enum environment guid int io.path io.streamreader math net.dns net.webclient object psobject
    regex string text.encoding text.regularexpressions.regex text.stringbuilder text.utf8encoding
    timespan uri version xml xml.xmldocument
"""
# Type names as they are written after `using namespace`.
_SHORT_NAMES = {
    "management.automation.scriptblock": "scriptblock",
    "process": "diagnostics.process",
    **{name: "io." + name for name in ("directory", "file", "fileinfo", "path", "streamwriter")},
}
_READING = ("exists", "get", "read", "enumerate", "openread", "opentext")
_ENCODINGS = {"ascii": "utf-8", "default": "utf-8", "unicode": "utf-16-le", "utf8": "utf-8"}


def static(walker: PwshWalker, owner: str, name: str, arguments: list[Value] | None) -> Value:
    """The value of `[owner]::name`, which is called unless `arguments` is None."""
    owner = _SHORT_NAMES.get(owner, owner)
    key = f"{owner}::{name.removesuffix('async')}"
    if arguments is None:
        return _property(walker, key)
    if key in _METHODS:
        return _METHODS[key](walker, [*arguments, None, None, None][: max(len(arguments), 3)])
    if name == "new" and owner.startswith("collections."):
        return {} if "dictionary" in owner or "hashtable" in owner else []
    if owner not in _HARMLESS_TYPES.split() and not name.startswith(_READING):
        walker.analysis.effects.opaque = True
    return UNKNOWN


def _property(walker: PwshWalker, key: str) -> Value:
    owner, _, name = key.partition("::")
    if owner in ("io.filemode", "io.fileaccess", "io.searchoption"):
        return name
    if owner == "text.encoding" and name in _ENCODINGS:
        return {"codec": _ENCODINGS[name]}
    constants = {
        "environment::currentdirectory": walker.process_folder,
        "environment::newline": "\n",
        "io.path::altdirectoryseparatorchar": "/",
        "io.path::directoryseparatorchar": "/",
        "string::empty": "",
    }
    return constants.get(key, UNKNOWN)


def locate(walker: PwshWalker, value: Value) -> list[str]:
    """Resolve a path from both the current location and the process's folder, which .NET uses."""
    name, scope = as_text(value), walker.state.scope
    scopes = scope, scope.move(walker.process_folder)
    return list(dict.fromkeys(paths.locate(walker.analysis, each, name) for each in scopes))


def _temporary_folder(walker: PwshWalker) -> str:
    for name in ("TMPDIR", "TEMP", "TMP"):
        folder = paths.environment(walker.analysis, walker.state.scope, name)
        if folder != UNKNOWN:
            return os.path.join(folder, "")
    return "/tmp/"


def temporary_file(walker: PwshWalker) -> str:
    """A placeholder name in the temporary folder, since the real name is random."""
    return _temporary_folder(walker) + "tmpXXXXXX.tmp"


def _changes(*actions: Action | None) -> Method:
    """Build a method that applies the first action to its first argument, and so on."""

    def method(walker: PwshWalker, arguments: list[Value]) -> Value:
        for action, argument in zip(actions, arguments, strict=False):
            if action:
                walker.write(action, *locate(walker, argument))
        return UNKNOWN

    return method


def _write_text(walker: PwshWalker, arguments: list[Value]) -> Value:
    for path in locate(walker, arguments[0]):
        walker.write_text(path, arguments[1])
    return None


def _open(walker: PwshWalker, arguments: list[Value]) -> Value:
    if as_text(arguments[2]).lower() != "read":
        walker.write("write", *locate(walker, arguments[0]))
    return UNKNOWN


def _make_folder(walker: PwshWalker, arguments: list[Value]) -> Value:
    path = locate(walker, arguments[0])[0]
    walker.analysis.make_folder(path or UNKNOWN)
    return FileItem(path or UNKNOWN)


def _extract(walker: PwshWalker, arguments: list[Value]) -> Value:
    archive, folder = (locate(walker, argument)[0] for argument in arguments[:2])
    walker.emulate("unzip", "-o", archive, "-d", folder)
    return None


def _list_files(walker: PwshWalker, arguments: list[Value]) -> Value:
    folder = locate(walker, arguments[0])[0]
    selection = paths.PathFilter(as_texts(arguments[1]), [], [])
    deep = as_text(arguments[2]).lower() in ("alldirectories", "1")
    found = (paths.descendants if deep else paths.children)(walker.analysis, folder, True)
    files: list[Value] = [p for p in found if selection.allows(p) and os.path.isfile(p)]
    return [*files, UNKNOWN] if deep or selection.unknown or UNKNOWN in folder else files


def _combine(walker: PwshWalker, arguments: list[Value]) -> Value:
    names = [forward_slashes(name) for name in as_texts(arguments)]
    return os.path.join("", *names) if len(names) < 100 else UNKNOWN


def _start(walker: PwshWalker, arguments: list[Value]) -> Value:
    from tierkeep.shell.programs.cmd_syntax import split_arguments

    program, line = arguments[:2]
    if isinstance(program, dict):
        line = program.get("arguments")
        program = program.get("filename", UNKNOWN)
    walker.analysis.effects.background = True
    argv = [as_text(program), *split_arguments(as_text(line))]
    run_native(walker.analysis, walker.state.scope, argv, UNKNOWN_LINES)
    return UNKNOWN


def _set_environment(walker: PwshWalker, arguments: list[Value]) -> Value:
    set_variable(walker, "env:" + as_text(arguments[0]).replace(":", ""), arguments[1])
    return None


def _path_method(function: Callable[[str], str]) -> Method:
    return lambda walker, arguments: function(as_text(arguments[0]))


def _item(walker: PwshWalker, arguments: list[Value]) -> Value:
    return FileItem(locate(walker, arguments[0])[0] or UNKNOWN)


_METHODS: dict[str, Method] = {
    **{f"io.file::{name}": _changes("write") for name in _WRITE_METHODS.split()},
    **dict.fromkeys(("io.file::writealltext", "io.file::writealllines"), _write_text),
    **dict.fromkeys(("io.file::open", "io.filestream::new"), _open),
    **dict.fromkeys(("io.fileinfo::new", "io.directoryinfo::new"), _item),
    **dict.fromkeys(("io.path::combine", "io.path::join"), _combine),
    **dict.fromkeys(("io.directory::getfiles", "io.directory::enumeratefiles"), _list_files),
    **dict.fromkeys(("io.file::copy", f"{_VISUAL_BASIC}::copyfile"), _changes(None, "write")),
    **dict.fromkeys(
        (
            "io.file::delete",
            "io.directory::delete",
            f"{_VISUAL_BASIC}::deletefile",
            f"{_VISUAL_BASIC}::deletedirectory",
        ),
        _changes("remove"),
    ),
    **dict.fromkeys(
        ("io.file::move", "io.directory::move", f"{_VISUAL_BASIC}::movefile"),
        _changes("remove", "replace"),
    ),
    "convert::frombase64string": lambda _, a: {"base64": a[0]},
    "diagnostics.process::new": lambda walker, _: {"startinfo": {}},
    "diagnostics.process::start": _start,
    "diagnostics.processstartinfo::new": lambda _, a: {"filename": a[0], "arguments": a[1]},
    "environment::getenvironmentvariable": lambda walker, a: paths.environment(
        walker.analysis, walker.state.scope, as_text(a[0])
    ),
    "environment::setenvironmentvariable": _set_environment,
    "io.compression.zipfile::createfromdirectory": _changes(None, "write"),
    "io.compression.zipfile::extracttodirectory": _extract,
    "io.directory::createdirectory": _make_folder,
    "io.directory::getcurrentdirectory": lambda walker, _: walker.process_folder,
    "io.file::createsymboliclink": _changes("replace"),
    "io.file::replace": _changes("remove", "replace", "replace"),
    "io.path::getdirectoryname": _path_method(values.parent),
    "io.path::getextension": _path_method(values.extension),
    "io.path::getfilename": _path_method(values.leaf),
    "io.path::getfilenamewithoutextension": _path_method(values.stem),
    "io.path::getfullpath": lambda walker, a: locate(walker, a[0])[0],
    "io.path::gettempfilename": lambda walker, _: temporary_file(walker),
    "io.path::gettemppath": lambda walker, _: _temporary_folder(walker),
    "io.streamwriter::new": _changes("write"),
    "scriptblock::create": lambda walker, a: walker.parse(as_text(a[0])),
    "string::concat": lambda _, a: "".join(as_texts(a)),
    "string::format": lambda walker, a: binary(walker, "-f", a[0], [*as_texts(a[1:])]),
    "string::join": lambda walker, a: binary(walker, "-join", a[1:], a[0]),
}
