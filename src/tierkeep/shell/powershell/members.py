"""Properties, elements and methods of the values that can be known."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.model import MAX_BYTES
from tierkeep.shell.powershell import values
from tierkeep.shell.powershell.syntax import ScriptBlock
from tierkeep.shell.powershell.values import (
    FileItem,
    HashtableKey,
    as_list,
    as_number,
    as_text,
    as_texts,
    collapse,
    forward_slashes,
    is_known,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.powershell.values import Value
    from tierkeep.shell.powershell.walker import PwshWalker

MUTATORS = frozenset(
    ("add", "addrange", "clear", "enqueue", "insert", "push", "remove", "removeat")
)
# Methods of a file or folder, each with the static method that does the same.
_ITEM_METHODS = {
    "appendtext": "appendtext",
    "copyto": "copy",
    "create": "create",
    "createtext": "createtext",
    "delete": "delete",
    "moveto": "move",
    "open": "open",
    "openwrite": "openwrite",
}
# Methods of other objects that write a file, each with the argument that names it.
_SAVE_METHODS = {"save": 0, "saveas": 0, "savetofile": 0, "writexml": 0, "downloadfile": 1}
_HARMLESS = ("get", "read", "to", "add", "trim", "pad", "index", "lastindex", "select", "write")
_HARMLESS_NAMES = ("close", "dispose", "flush", "substring", "openread", "opentext", "stop")


def _size(path: str) -> Value:
    return os.path.getsize(path) if os.path.isfile(path) else UNKNOWN


_ITEM_PROPERTIES: dict[str, Callable[[str], Value]] = {
    **dict.fromkeys(("fullname", "path", "providerpath", "pspath"), str),
    **dict.fromkeys(("name", "pschildname"), values.leaf),
    **dict.fromkeys(("directoryname", "psparentpath"), os.path.dirname),
    **dict.fromkeys(("directory", "parent"), lambda path: FileItem(os.path.dirname(path))),
    "basename": lambda path: values.leaf(path) if os.path.isdir(path) else values.stem(path),
    "extension": values.extension,
    "length": _size,
    "psiscontainer": os.path.isdir,
}


def _spelling(key: str) -> Value:
    return key.spelling if isinstance(key, HashtableKey) else key


def attribute(walker: PwshWalker, value: Value, name: str) -> Value:
    if isinstance(value, dict):
        if name in ("keys", "values") and name not in value:
            return list(value.values()) if name == "values" else list(map(_spelling, value))
        return value.get(name, UNKNOWN)
    if name == "count" or (name == "length" and isinstance(value, list)):
        return len(as_list(value)) if is_known(value) else UNKNOWN
    if isinstance(value, list):
        flat = [each for each in value if not isinstance(each, list)]
        return collapse([attribute(walker, each, name) for each in flat])
    if isinstance(value, FileItem) and name in _ITEM_PROPERTIES and is_known(value):
        return _ITEM_PROPERTIES[name](value.path)
    if name == "length" and isinstance(value, str) and is_known(value):
        return len(value)
    return UNKNOWN


def element(value: Value, key: Value) -> Value:
    if isinstance(value, dict):
        return value.get(as_text(key).lower(), UNKNOWN)
    if not is_known(value):
        # The order of an incomplete listing is unknown, so the index may select any file.
        return [*(each for each in as_list(value) if isinstance(each, FileItem)), UNKNOWN]
    elements: list[Value] = list(value) if isinstance(value, str) else as_list(value)
    indexes = [as_number(each) for each in as_list(key)]
    if None in indexes:
        return UNKNOWN
    size = len(elements)
    return collapse([elements[pos] for pos in indexes if pos is not None and -size <= pos < size])


def mutated(value: Value, name: str, arguments: list[Value]) -> Value:
    """A list or table after one of the MUTATORS."""
    if isinstance(value, dict) and name == "add" and len(arguments) == 2:
        return {**value, HashtableKey(as_text(arguments[0])): arguments[1]}
    if isinstance(value, list) and name in ("add", "addrange", "enqueue", "push"):
        return value + [each for argument in arguments for each in as_list(argument)]
    return UNKNOWN


def member(walker: PwshWalker, value: Value, name: str, arguments: list[Value]) -> Value:
    """Evaluate `ForEach-Object Name`, where the name may be a property or a method."""
    if arguments or name in _ITEM_METHODS or name in _TEXT_METHODS:
        return call(walker, value, name, arguments)
    return collapse([attribute(walker, each, name) for each in as_list(value)])


def call(walker: PwshWalker, value: Value, name: str, arguments: list[Value]) -> Value:
    first = arguments[0] if arguments else None
    if name in ("foreach", "where") and isinstance(first, ScriptBlock):
        from tierkeep.shell.powershell.cmdlets.objects import filter_by, invoke_for_each

        results = invoke_for_each(walker, first, as_list(value))
        if name == "where":
            return filter_by(as_list(value), list(results))
        return [each for result in results for each in result]
    if name == "foreach" and arguments:
        return member(walker, value, as_text(first).lower(), arguments[1:])
    if isinstance(value, list):
        if name == "contains":
            from tierkeep.shell.powershell.evaluator import binary

            return binary(walker, "-ccontains", value, first)
        if not walker.analysis.spend(len(value) * (1 + len(as_text(arguments)) // 256)):
            return UNKNOWN
        flat = [each for each in value if not isinstance(each, list)]
        return collapse([call(walker, each, name, arguments) for each in flat])
    if isinstance(value, ScriptBlock) and name == "getnewclosure":
        return value
    if isinstance(value, ScriptBlock) and name.startswith("invoke"):
        from tierkeep.shell.powershell.commands import call_script
        from tierkeep.shell.powershell.parameters import Argument

        return collapse(call_script(walker, value, [Argument(each) for each in arguments]))
    if name == "getenumerator" and isinstance(value, dict):
        return [{"key": _spelling(k), "name": _spelling(k), "value": v} for k, v in value.items()]
    if name == "getstring" and isinstance(value, dict) and isinstance(first, dict):
        codec = as_text(value.get("codec"))
        return values.from_base64(as_text(first.get("base64", UNKNOWN)), codec)
    if name in _TEXT_METHODS and not isinstance(value, dict):
        text, texts = as_text(value), as_texts(arguments)
        certain = is_known([text, *texts]) or (name.startswith(("trim", "tos")) and not texts)
        return _TEXT_METHODS[name](text, texts) if certain else UNKNOWN
    return _call_with_effects(walker, value, name, arguments)


def _call_with_effects(
    walker: PwshWalker, value: Value, name: str, arguments: list[Value]
) -> Value:
    from tierkeep.shell.powershell import dotnet

    if isinstance(value, FileItem) and name in _ITEM_METHODS:
        owner = "io.directory" if os.path.isdir(value.path) else "io.file"
        return dotnet.static(walker, owner, _ITEM_METHODS[name], [value, *arguments])
    if isinstance(value, FileItem) and name.startswith(("getfiles", "enumeratefiles")):
        found = dotnet.static(walker, "io.directory", "getfiles", [value, *arguments])
        return [UNKNOWN if path == UNKNOWN else FileItem(path) for path in as_texts(found)]
    if name == "start" and isinstance(value, dict) and "startinfo" in value:
        return dotnet.static(walker, "diagnostics.process", name, [value["startinfo"]])
    if name in _SAVE_METHODS and len(arguments) > _SAVE_METHODS[name]:
        walker.write("write", *dotnet.locate(walker, arguments[_SAVE_METHODS[name]]))
    elif name == "invokescript" and arguments:
        return collapse(walker.invoke(walker.parse(as_text(arguments[0])), {}))
    elif not name.startswith(_HARMLESS) and name not in _HARMLESS_NAMES:
        walker.analysis.effects.opaque = True
    return UNKNOWN


def _replace(text: str, arguments: list[str]) -> Value:
    old, new = [*arguments, "", ""][:2]
    return text.replace(old, new) if old and text.count(old) * len(new) <= MAX_BYTES else UNKNOWN


def _substring(text: str, arguments: list[str]) -> Value:
    numbers = [as_number(each) for each in arguments]
    if not numbers or None in numbers:
        return UNKNOWN
    return text[numbers[0] :][: numbers[1] if len(numbers) > 1 else None]


def _split(text: str, arguments: list[str]) -> Value:
    if len(arguments) > 1 or arguments == [""]:
        return UNKNOWN
    return list(text.split(arguments[0] if arguments else " "))


def _test(function: Callable[[str, str], bool]) -> Callable[[str, list[str]], Value]:
    def test(text: str, arguments: list[str]) -> Value:
        if len(arguments) != 1:
            return UNKNOWN
        return function(forward_slashes(text), forward_slashes(arguments[0]))

    return test


_TEXT_METHODS: dict[str, Callable[[str, list[str]], Value]] = {
    **dict.fromkeys(("tolower", "tolowerinvariant"), lambda text, _: text.lower()),
    **dict.fromkeys(("toupper", "toupperinvariant"), lambda text, _: text.upper()),
    "contains": _test(str.__contains__),
    "endswith": _test(str.endswith),
    "equals": _test(str.__eq__),
    "replace": _replace,
    "split": _split,
    "startswith": _test(str.startswith),
    "substring": _substring,
    "tostring": lambda text, arguments: UNKNOWN if arguments else text,
    "trim": lambda text, arguments: text.strip("".join(set("".join(arguments))) or None),
    "trimend": lambda text, arguments: text.rstrip("".join(set("".join(arguments))) or None),
    "trimstart": lambda text, arguments: text.lstrip("".join(set("".join(arguments))) or None),
}
