"""JSON for the hooks' path, where `import json` would cost as much as starting Python."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

try:
    from _json import encode_basestring_ascii as _quote
    from _json import make_scanner
except ImportError:  # an interpreter other than CPython
    from json.encoder import encode_basestring_ascii as _quote
    from json.scanner import make_scanner


class _Options:
    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_int = int
    parse_float = parse_constant = float


def _parse(text: str) -> Any:
    try:
        value, end = make_scanner(_Options)(text, 0)  # type: ignore[arg-type]
        if end == len(text):
            return value
    except Exception:
        pass  # the library words the error
    import json

    return json.loads(text)


def loads(text: str) -> Any:
    """Parse one JSON value, or raise ValueError."""
    try:
        return _parse(text.lstrip("\ufeff").strip(" \t\r\n"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def dumps(value: object) -> str:
    """One line of ASCII."""
    if isinstance(value, str):
        return _quote(value)
    if isinstance(value, dict):
        return "{" + ", ".join([f"{_quote(k)}: {dumps(v)}" for k, v in value.items()]) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join([dumps(item) for item in value]) + "]"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (int, float)) and value - value == 0:
        return repr(value)
    if value is None or isinstance(value, float):
        return "null"
    raise TypeError(f"{type(value).__name__} has no JSON form")


def read_object(path: str) -> dict[str, Any]:
    """The object in a derived file. One that is missing or damaged reads as empty."""
    try:
        with open(path, "rb") as file:
            value = loads(file.read().decode())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}
