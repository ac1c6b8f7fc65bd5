"""Conditions on the values of a call's arguments."""

from __future__ import annotations

from tierkeep.rules.undecided import Undecided, any_of
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from tierkeep.policy.compiled import ArgumentTest
    from tierkeep.rules.regex import Searcher

MAX_DEPTH = 30


def _decode_json(value: object) -> object:
    """Some tools take an object as JSON text."""
    if isinstance(value, str) and value[:1] in ("{", "["):
        try:
            return jsontext.loads(value)
        except ValueError:
            pass
    return value


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Undecided(f"the arguments are nested more than {MAX_DEPTH} levels deep")


def strings_in(value: object, depth: int = 0) -> Iterator[str]:
    """All the text in a value."""
    _check_depth(depth)
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item, depth + 1)


def _values_at(value: object, steps: list[str], depth: int = 0) -> Iterator[object]:
    """A list stands for each of its items, `*` for any key, and `**` for any number of keys."""
    _check_depth(depth)
    if isinstance(inside := _decode_json(value), list):
        for item in inside:
            yield from _values_at(item, steps, depth + 1)
    elif not steps:
        yield from [value] * (value is not None)
    else:
        if steps[0] == "**":
            yield from _values_at(value, steps[1:], depth)
        for key, item in inside.items() if isinstance(inside, dict) else ():
            if steps[0] in ("*", "**", key.lower()):
                yield from _values_at(item, steps[steps[0] != "**" :], depth + 1)


def _value_matches(test: ArgumentTest, value: object, searcher: Searcher) -> bool:
    operator, wanted, name = test["operator"], test["value"], test["name"]
    if isinstance(wanted, (int, float)):
        from tierkeep.rules import amounts

        return amounts._compare_readings(amounts.possible_values(value, name), operator, wanted, name)
    if isinstance(value, dict):
        return any_of(lambda text: _value_matches(test, text, searcher), strings_in(value))
    text = value if isinstance(value, str) else jsontext.dumps(value)
    if isinstance(wanted, dict):  # The operator is `matches`.
        return searcher.finds(wanted, text)
    folded = searcher.folded(text)
    return wanted in folded if operator == "contains" else wanted == folded.strip()


def matches(test: ArgumentTest, arguments: dict[str, Any], searcher: Searcher) -> bool:
    """Whether any of the values that a name leads to meets the test."""
    name = test["name"]
    values = list(_values_at(arguments, name.lower().split(".")))
    if test["operator"] == "exists":
        return bool(values) != test["negated"]
    if not values and test["required"]:
        raise Undecided(f"`{name}` is not given")
    if values and test["sum"] and isinstance(test["value"], (int, float)):
        from tierkeep.rules import amounts

        each = [amounts.possible_values(value, name) for value in values]
        totals = [round(sum([one[end] for one in each]), 6) for end in (0, -1)]
        met = amounts._compare_readings(totals, test["operator"], test["value"], name)
        return met != test["negated"]
    return any_of(lambda value: _value_matches(test, value, searcher) != test["negated"], values)
