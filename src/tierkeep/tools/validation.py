"""Checks on a tool's arguments: that they fit its schema, and hold no text that must not be stored.

The jsonschema library is not used, because tools must run on a bare Python.
"""

from __future__ import annotations

import math

from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text import credentials, hidden_characters
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.tools.definition import Schema

# The deepest nesting of an argument that may be any JSON.
MAX_DEPTH = 32
_TYPES: dict[str, tuple[type, str]] = {
    "boolean": (bool, "true or false"),
    "integer": (int, "a whole number"),
    "string": (str, "a string"),
    "array": (list, "an array"),
    "object": (dict, "an object"),
}
# An argument of this name is any JSON: its keys are the caller's, and blank text is data.
_FREE_JSON_ARGUMENT = "value"
# This one is a program's input, and is not stored. A patch may well take a credential out.
_INPUT_ARGUMENT = "stdin"


def _type_name(value: object) -> str:
    named = (
        words for kind, words in _TYPES.values() if kind is not int and isinstance(value, kind)
    )
    return next(named, "null" if value is None else "a number")


def _size_problems(size: int, least: int, most: int, unit: str, place: str) -> Iterator[str]:
    if size < least:
        yield f"{place} needs at least {least} {unit}" if size else f"{place} is empty"
    if size > most:
        yield f"{place} has {size:,} {unit}, and the most is {most:,}"


def _object_problems(schema: Schema, value: dict[str, object], path: str) -> Iterator[str]:
    known = schema.get("properties", {})
    prefix = f"{path}." if path else ""
    for name, item in value.items():
        if name in known:
            yield from problems(known[name], item, prefix + name)
        elif schema.get("additionalProperties") is False:
            yield f"`{prefix}{one_line(name, 40)}` is unknown (there are: {', '.join(known)})"
    for name in schema.get("required", ()):
        if name not in value:
            yield f"`{prefix}{name}` is missing"


def _free_json_problems(value: object, place: str) -> Iterator[str]:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if any(isinstance(item, float) and not math.isfinite(item) for item in level):
            yield f"{place} holds NaN or infinity, which JSON does not have"
        listed = [inner for item in level if isinstance(item, list) for inner in item]
        level = listed + [v for item in level if isinstance(item, dict) for v in item.values()]
    if level:
        yield f"{place} is nested more than {MAX_DEPTH} levels deep"


def problems(schema: Schema, value: object, path: str = "") -> Iterator[str]:
    """What is wrong with a value. No problem repeats the value, which may hold a secret."""
    place = f"`{path}`" if path else "the arguments"
    if "type" not in schema:
        yield from _free_json_problems(value, place)
        return
    kind, wanted = _TYPES[schema["type"]]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        yield f"{place} must be {wanted}, not {_type_name(value)}"
    elif "enum" in schema and value not in schema["enum"]:
        yield f"{place} must be one of: {', '.join(schema['enum'])}"
    elif isinstance(value, int) and value < schema.get("minimum", value):
        yield f"{place} must be at least {schema['minimum']}"
    elif isinstance(value, int) and value > schema.get("maximum", value):
        yield f"{place} must be at most {schema['maximum']:,}"
    elif isinstance(value, str):
        least, most = schema.get("minLength", 0), schema.get("maxLength", len(value))
        yield from _size_problems(len(value), least, most, "characters", place)
    elif isinstance(value, list):
        yield from _size_problems(len(value), 0, schema.get("maxItems", len(value)), "items", place)
        for index, item in enumerate(value):
            yield from problems(schema["items"], item, f"{path}[{index}]")
    elif isinstance(value, dict):
        yield from _object_problems(schema, value, path)


def screen(value: object, path: str = "", *, is_data: bool = False) -> None:
    """Refuse credentials, hidden characters and blank text. Check the schema first, for depth."""
    if isinstance(value, dict):
        for name, item in value.items():
            if name == _INPUT_ARGUMENT and not path:
                continue
            if is_data:
                screen(name, f"a key of {path}", is_data=True)
            inner = f"{path}.{name[:60]}" if path else name
            screen(item, inner, is_data=is_data or name == _FREE_JSON_ARGUMENT)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            screen(item, f"{path}[{index}]", is_data=is_data)
    elif not isinstance(value, str):
        return
    elif found := credentials.find(value):
        raise Refusal(
            f"Nothing was written: `{path}` holds {found[0]}, at character {found[1] + 1}. "
            "Say where the credential is kept, such as the name of a variable, and leave it out."
        )
    elif found := hidden_characters.find(value):
        raise Refusal(
            f"Nothing was written: `{path}` holds the hidden character {found[0]}, at character "
            f"{found[1] + 1}. Send the text again without it."
        )
    elif value and not is_data and not value.strip():
        raise Refusal(f"Nothing was written: `{path}` is blank. Give it text, or leave it out.")
