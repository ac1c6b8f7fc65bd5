"""The immutable values that PowerShell expressions evaluate to, and their conversions."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.powershell.syntax import ScriptBlock, TypeName

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeAlias

    from tierkeep.shell.analysis import Analysis

    # A table has lower-case keys, and also stands for any object with known properties.
    Value: TypeAlias = (
        "str | int | FileItem | ScriptBlock | TypeName | list[Value] | dict[str, Value] | None"
    )

_FREE_WEIGHT = 1024
_WEIGHT_PER_UNIT = 256
_ELEMENT_WEIGHT = 32


class FileItem:
    """A file or folder, by its absolute path."""

    __slots__ = ("path",)

    def __init__(self, path: str) -> None:
        self.path = path

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileItem) and other.path == self.path


class HashtableKey(str):
    """A table's key, which is compared in lower case but listed as it was written."""

    __slots__ = ("spelling",)
    spelling: str

    def __new__(cls, spelling: str) -> HashtableKey:
        key = super().__new__(cls, spelling.lower())
        key.spelling = spelling
        return key


def as_text(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return " ".join(as_texts(value))
    if isinstance(value, FileItem):
        return value.path
    if isinstance(value, ScriptBlock):
        return value.text[value.span]
    if isinstance(value, (dict, TypeName)):
        return UNKNOWN
    return "" if value is None else str(value)


def as_texts(value: Value) -> list[str]:
    """Flatten nested lists, and convert each element to a string."""
    if isinstance(value, str):
        return [as_text(value)]
    texts = []
    pending: list[Value] = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, list):
            pending += reversed(each)
        elif each is not None:
            texts.append(as_text(each))
    return texts


def as_list(value: Value) -> list[Value]:
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def as_number(value: Value) -> int | None:
    if isinstance(value, int):
        return int(value)
    if isinstance(value, str) and len(value) < 19 and value.removeprefix("-").isdecimal():
        return int(value)
    return None


def as_lines(printed: str) -> list[Value]:
    return [line.rstrip("\r") for line in printed.removesuffix("\n").split("\n") if printed]


def from_base64(text: str, codec: str) -> str:
    import binascii

    try:
        data = binascii.a2b_base64(text.encode("ascii"))
        return data.decode(codec if codec == "utf-16-le" else "utf-8").replace("\0", "")
    except ValueError:
        return UNKNOWN


def collapse(values: list[Value]) -> Value:
    """Convert a pipeline's output to one value: null, the only element, or the list."""
    if len(values) > 1:
        return values
    return values[0] if values else None


def is_known(value: Value) -> bool:
    return not any(UNKNOWN in text for text in as_texts(value))


def truth(value: Value) -> bool | None:
    if not is_known(value):
        return None
    if isinstance(value, list) and len(value) == 1:
        return bool(value[0])
    return bool(value)


def forward_slashes(text: str) -> str:
    return text.replace("\\", "/")


def leaf(path: str) -> str:
    return forward_slashes(path).rstrip("/").rpartition("/")[2]


def parent(path: str) -> str:
    if UNKNOWN in leaf(path):
        return UNKNOWN
    return os.path.dirname(forward_slashes(path).rstrip("/"))


def extension(path: str) -> str:
    _, dot, suffix = leaf(path).rpartition(".")
    if UNKNOWN in suffix:
        return UNKNOWN
    return dot + suffix if dot else ""


def stem(path: str) -> str:
    return leaf(path).removesuffix(extension(path)) if UNKNOWN not in leaf(path) else UNKNOWN


def within_budget(analysis: Analysis, value: Value) -> Value:
    """Charge the budget for a large value, and return UNKNOWN instead if it is exhausted."""
    limit = _FREE_WEIGHT + max(analysis.budget, 0) * _WEIGHT_PER_UNIT
    weight = 0
    pending = [value]
    while pending and weight <= limit:
        each = pending.pop()
        if isinstance(each, str):
            weight += len(each)
        elif isinstance(each, ScriptBlock):
            weight += len(range(len(each.text))[each.span]) // 16
        elif isinstance(each, (list, dict)):
            weight += _ELEMENT_WEIGHT * len(each)
            if weight <= limit:
                pending += each.values() if isinstance(each, dict) else each
    if weight <= _FREE_WEIGHT or analysis.spend(weight // _WEIGHT_PER_UNIT):
        return value
    return UNKNOWN
