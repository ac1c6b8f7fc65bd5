"""Conditions on the values of a call's arguments."""

from __future__ import annotations

from tierkeep.rules.undecided import Undecided, any_of
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from tierkeep.policy.compiled import ArgumentTest, SpendingTest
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
        pass

        return _compare_readings(possible_values(value, name), operator, wanted, name)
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
        pass

        each = [possible_values(value, name) for value in values]
        totals = [round(sum([one[end] for one in each]), 6) for end in (0, -1)]
        met = _compare_readings(totals, test["operator"], test["value"], name)
        return met != test["negated"]
    return any_of(lambda value: _value_matches(test, value, searcher) != test["negated"], values)


_MAX_NUMBER_LENGTH = 40
_CURRENCY_SIGNS = "$€£¥₹₩₽₪₫₺฿"
_CURRENCY_NAMES = (
    "usd eur gbp jpy cny inr cad aud nzd chf sek nok dkk pln czk brl mxn krw sgd hkd zar "
    "dollars dollar euros euro pounds us ca au"
)


def _strip_currency(text: str) -> str:
    text = "".join([char for char in text.lower() if not char.isspace() and char not in "'’_"])
    text = "".join([char for char in text if char not in _CURRENCY_SIGNS])
    for name in _CURRENCY_NAMES.split():
        if text.startswith(name) or text.endswith(name):
            return text.removeprefix(name).removesuffix(name)
    return text


def _parse_number(text: str, point: str, comma: str) -> float | None:
    whole, _, fraction = text.partition(point)
    first, *groups = whole.split(comma)
    # Groups of two before the last are India's.
    grouped = first.strip("0") and len(groups[-1]) == 3 if groups else True
    digits = whole.replace(comma, "")
    if grouped and all(len(g) in (2, 3) for g in groups) and (digits + fraction).isdecimal():
        return float(f"0{digits}.{fraction}")
    return None


def possible_values(value: object, name: str) -> list[float]:
    """What a value may stand for, least first. `1.200` is 1.2 here and 1200 there."""
    if isinstance(value, (int, float)) and not isinstance(value, bool) and abs(value) < 1e300:
        return [value]
    if isinstance(value, str) and len(value) <= _MAX_NUMBER_LENGTH:
        text = _strip_currency(value)
        sign, text = (-1, text[1:]) if text.startswith("-") else (1, text.removeprefix("+"))
        english, other = _parse_number(text, ".", ","), _parse_number(text, ",", ".")
        if english is not None and "," in text:  # no price has three places after its comma
            other = None
        if found := sorted({sign * number for number in (english, other) if number is not None}):
            return found
    raise Undecided(f"`{name}` is not a plain number")


def _compare_number(value: float, operator: str, limit: float) -> bool:
    if value == limit:
        return operator in ("==", ">=", "<=")
    return operator in ((">", ">=") if value > limit else ("<", "<="))


def _compare_readings(values: list[float], operator: str, limit: float, name: str) -> bool:
    answers = {_compare_number(value, operator, limit) for value in values}
    if len(answers) > 1:
        raise Undecided(f"`{name}` can be read as two numbers")
    return answers.pop()


_QUANTITY_KEYS = ("quantity", "qty", "count", "units", "nights")


def _normalize_key(key: str) -> str:
    return "".join(filter(str.isalnum, key)).lower()


def _unit_value(key: str, names: list[str]) -> float:
    """What one of an argument's units is worth, or 0 if it is no amount."""
    bare = key.removesuffix("cents").removesuffix("in") if key.endswith("cents") else key
    if not bare.removesuffix("usd").removesuffix("eur").endswith(tuple(names)):
        return 0
    return 0.01 if key.endswith("cents") else 1


def _quantity(fields: dict[str, Any]) -> float:
    return max(
        [
            1,
            *[
                possible_values(fields[n], n)[-1]
                for n in _QUANTITY_KEYS
                if fields.get(n) is not None
            ],
        ]
    )


def _cost(value: object, names: list[str], depth: int, key: str = "") -> float | None:
    """The items of a list add up. Of one object's figures, the largest is taken for its total."""
    _check_depth(depth)
    value = _decode_json(value)
    if isinstance(value, list):
        items = [cost for v in value if (cost := _cost(v, names, depth + 1, key)) is not None]
        return sum(items) if items else None
    if not isinstance(value, dict):
        share = _unit_value(key, names) if value is not None else 0
        return max(map(abs, possible_values(value, key))) * share if share else None
    fields = {_normalize_key(name): item for name, item in value.items()}
    costs = []
    for name, item in fields.items():
        cost = _cost(item, names, depth + 1, key if name == "value" else name)
        if cost is not None:
            is_each = ("price" in name and "total" not in name) or name.startswith("unit")
            costs.append(cost * _quantity(fields) if is_each else cost)
    return max(costs, default=None)


def spends_too_much(terms: SpendingTest, arguments: dict[str, Any]) -> bool:
    cost = _cost(arguments, [_normalize_key(name) for name in terms["amounts"]], 0)
    if cost is None and terms["required"]:
        raise Undecided("the call names no amount")
    return cost is not None and round(cost, 6) > terms["above"]
