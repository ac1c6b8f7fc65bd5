"""What the policy's schema objects to, in words that lead to the right key or value."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jsonschema

from tierkeep.workspace.suggestions import closest, suggestion

Schema = dict[str, Any]
Place = list[str | int]

_KINDS = {"array": "a list", "object": "a set of keys", "string": "text, in quotes"}
_KINDS |= {"integer": "a whole number", "number": "a number", "boolean": "true or false"}
_ANY_NAME = "NAME"
# So near that it is a slip of the hand, and no chance likeness.
_SLIP = 0.8


def _keys(schema: Schema, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for key, inner in schema.get("properties", {}).items():
        yield (*above, key)
        yield from _keys(inner, (*above, key))
    if isinstance(others := schema.get("additionalProperties"), dict):
        yield from _keys(others, (*above, _ANY_NAME))


def _home(key: str, place: Place, whole: Schema) -> str:
    """Where a key belongs that was found under `place`. Homes in the same section come first."""
    homes = [path[:-1] for path in _keys(whole) if path[-1] == key]
    homes = [home for home in homes if not home or [*home[:1]] == place[:1]] or homes
    if not homes:
        return ""
    if () in homes:
        return f" `{key}` belongs at the top level, with no indent."
    return f" `{key}` belongs under {' or '.join('`' + '.'.join(home) + '`' for home in homes)}."


def _meant(key: str, known: list[str], place: Place, whole: Schema) -> str:
    first_error, dot, rest = key.partition(".")
    if dot and first_error in known:
        return f" Write `{first_error}:`, and `{rest[:40]}` indented on the next line."
    if near := closest(key, known, _SLIP):
        return f" Did you mean `{near}`?{_home(key, place, whole)}"
    if elsewhere := closest(key, [path[-1] for path in _keys(whole)], _SLIP):
        spelling = f" Did you mean `{elsewhere}`?" if elsewhere != key else ""
        return spelling + _home(elsewhere, place, whole)
    return suggestion(key, known) or f" There are: {', '.join(known)}."


def _wrong_type(error: jsonschema.ValidationError, place: Place, whole: Schema) -> str:
    wanted: Any = error.validator_value
    kinds = [wanted] if isinstance(wanted, str) else [kind for kind in wanted if kind != "null"]
    message = f"must be {', or '.join(_KINDS[kind] for kind in kinds)}."
    given = error.instance
    if "boolean" in kinds and isinstance(given, str):
        return message + suggestion(given, ("true", "false"))
    if list(error.absolute_schema_path)[-2:-1] == ["additionalProperties"]:
        return message + _home(str(place[-1]), place[:-1], whole)  # a key, where a name may stand
    if isinstance(given, dict) and given:  # a key that slid under its neighbour
        return message + _home(str(next(iter(given))), place, whole)
    return message


def alternatives(values: list[str]) -> str:
    return " or ".join(filter(None, (", ".join(values[:-1]), values[-1])))


def _worded(error: jsonschema.ValidationError, whole: Schema) -> tuple[Place, str]:
    place: Place = list(error.absolute_path)
    name = f"`{'.'.join(str(step)[:60] for step in place)}`" if place else "the file"
    wanted: Any = error.validator_value
    rule: Any = error.schema
    given: Any = error.instance
    if error.validator == "additionalProperties":
        known = list(rule["properties"])
        key = next(key for key in given if key not in known)
        if isinstance(key, bool):
            return [*place, key], f"{name} has no such key. There are: {', '.join(known)}."
        key = str(key)
        return [*place, key], f"{name} has no key `{key[:40]}`.{_meant(key, known, place, whole)}"
    if error.validator == "type":
        return place, f"{name} {_wrong_type(error, place, whole)}"
    if error.validator == "const":
        return place, f"{name} must be {wanted}, without quotes."
    if error.validator == "enum":
        hint = suggestion(given, wanted) if isinstance(given, str) else ""
        return place, f"{name} must be one of: {', '.join(wanted)}.{hint}"
    if error.validator == "required":
        return place, f"{name} needs `{next(key for key in wanted if key not in given)}`."
    if error.validator == "pattern" and wanted == f"^({'|'.join(rule.get('examples', ()))})$":
        choices = rule["examples"]
        return place, f"{name} must be {alternatives(choices)}.{suggestion(given, choices)}"
    if error.validator == "pattern" and "examples" in rule:
        return place, f"{name} must look like {alternatives(rule['examples'])}."
    if error.validator == "pattern":
        what = "an agent's name" if "memory" in place else "a subcommand alone, such as pull"
        return place, f"{name} must be {what}."
    return place, f"{name}: {error.message[-200:]}."


def first_error(given: object, whole: Schema) -> tuple[Place, str] | None:
    """A mistake and its place. A wrong key comes first, since it may be why another is missing."""
    errors = jsonschema.Draft202012Validator(whole).iter_errors(given)
    error = min(errors, key=lambda one: one.validator != "additionalProperties", default=None)
    return None if error is None else _worded(error, whole)
