"""Conditions on a call's arguments: `where` comparisons and the spending limit."""

from __future__ import annotations

from tierkeep.rules.undecided import Undecided, any_of
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.policy.compiled import ArgumentTest, SpendingTest
    from tierkeep.rules.regex import Searcher

MAX_DEPTH = 30
_MAX_NUMBER_LENGTH = 40
_IGNORED_IN_NUMBERS = "'’_$€£¥₹₩₽₪₫₺฿"
_CURRENCIES = (
    "usd eur gbp jpy cny inr cad aud nzd chf sek nok dkk pln czk brl mxn krw sgd hkd zar "
    "dollars dollar euros euro pounds us ca au"
)
_QUANTITY_KEYS = ("quantity", "qty", "count", "units", "nights")


def _strip_currency(text: str) -> str:
    text = "".join([c for c in text.lower() if not c.isspace() and c not in _IGNORED_IN_NUMBERS])
    for name in _CURRENCIES.split():
        if text.startswith(name) or text.endswith(name):
            return text.removeprefix(name).removesuffix(name)
    return text


def _parse_number(text: str, decimal_mark: str, separator: str) -> float | None:
    whole, _, fraction = text.partition(decimal_mark)
    first, *groups = whole.split(separator)
    if groups and (not first.strip("0") or len(groups[-1]) != 3):
        return None
    digits = whole.replace(separator, "")
    # Indian numbers have groups of two digits before the last group.
    if all(len(group) in (2, 3) for group in groups) and (digits + fraction).isdecimal():
        return float(f"0{digits}.{fraction}")
    return None


def possible_values(value: object, name: str) -> list[float]:
    """The numbers that a value may mean, in order. `1.200` is 1.2 or 1200, depending on locale."""
    if isinstance(value, (int, float)) and not isinstance(value, bool) and abs(value) < 1e300:
        return [value]
    if isinstance(value, str) and len(value) <= _MAX_NUMBER_LENGTH:
        text = _strip_currency(value)
        sign, text = (-1, text[1:]) if text.startswith("-") else (1, text.removeprefix("+"))
        english, european = _parse_number(text, ".", ","), _parse_number(text, ",", ".")
        if english is not None and "," in text:  # No price has three digits after a decimal comma.
            european = None
        if numbers := sorted({sign * n for n in (english, european) if n is not None}):
            return numbers
    raise Undecided(f"`{name}` is not a plain number")


def _compare(candidates: list[float], limit: float, test: ArgumentTest) -> bool:
    """Compare a number with a limit. Raises Undecided if its possible values disagree."""
    results = set()
    for number in candidates:
        if number == limit:
            results.add(test["operator"] in ("==", ">=", "<="))
        else:
            results.add(test["operator"] in ((">", ">=") if number > limit else ("<", "<=")))
    if len(results) > 1:
        raise Undecided(f"`{test['name']}` can be read as two numbers")
    return results.pop()


def _decode_json(value: object) -> object:
    """Decode an object or a list that a tool takes as JSON text. Other values stay as they are."""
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
    _check_depth(depth)
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item, depth + 1)


def _values_at(value: object, keys: list[str], depth: int = 0) -> Iterator[object]:
    """Follow keys into a value, and into each item of a list. `*` is any key, `**` any number."""
    _check_depth(depth)
    decoded = _decode_json(value)
    if isinstance(decoded, list):
        for item in decoded:
            yield from _values_at(item, keys, depth + 1)
    elif keys:
        if keys[0] == "**":
            yield from _values_at(value, keys[1:], depth)
        for key, item in decoded.items() if isinstance(decoded, dict) else ():
            if keys[0] in ("*", "**", key.lower()):
                yield from _values_at(item, keys if keys[0] == "**" else keys[1:], depth + 1)
    elif value is not None:
        yield value


def _value_matches(test: ArgumentTest, value: object, searcher: Searcher) -> bool:
    expected = test["value"]
    if isinstance(expected, (int, float)):
        return _compare(possible_values(value, test["name"]), expected, test)
    if isinstance(value, dict):
        return any_of(lambda text: _value_matches(test, text, searcher), strings_in(value))
    text = value if isinstance(value, str) else jsontext.dumps(value)
    if isinstance(expected, dict):  # The operator is `matches`.
        return searcher.search(expected, text)
    folded = searcher.casefold(text)
    return expected in folded if test["operator"] == "contains" else expected == folded.strip()


def matches(test: ArgumentTest, arguments: object, searcher: Searcher) -> bool:
    """Whether any of the values that the test's name leads to passes the test."""
    name = test["name"]
    values = list(_values_at(arguments, name.lower().split(".")))
    if test["operator"] == "exists":
        return bool(values) != test["negated"]
    if not values and test["required"]:
        raise Undecided(f"`{name}` is not given")
    if values and test["sum"] and isinstance(test["value"], (int, float)):
        terms = [possible_values(value, name) for value in values]
        lowest, highest = sum(map(min, terms)), sum(map(max, terms))
        totals = [round(lowest, 6), round(highest, 6)]
        return _compare(totals, test["value"], test) != test["negated"]
    return any_of(lambda value: _value_matches(test, value, searcher) != test["negated"], values)


def _normalize_key(key: str) -> str:
    return "".join(filter(str.isalnum, key)).lower()


def _amount(key: str, value: object, amount_keys: tuple[str, ...]) -> float | None:
    """An argument's value in whole currency units, or None if it is not an amount of money."""
    in_cents = key.endswith("cents")
    stem = key.removesuffix("cents").removesuffix("in") if in_cents else key
    if value is None or not stem.removesuffix("usd").removesuffix("eur").endswith(amount_keys):
        return None
    largest = max(map(abs, possible_values(value, key)))
    return largest * 0.01 if in_cents else largest


def _quantity(fields: dict[str, object]) -> float:
    keys = [key for key in _QUANTITY_KEYS if fields.get(key) is not None]
    return max([1, *[max(possible_values(fields[key], key)) for key in keys]])


def _cost(value: object, amount_keys: tuple[str, ...], depth: int, key: str = "") -> float | None:
    """Estimate a cost: a list costs the sum of its items, and an object its largest amount."""
    _check_depth(depth)
    value = _decode_json(value)
    if isinstance(value, list):
        estimates = [_cost(item, amount_keys, depth + 1, key) for item in value]
        costs = [cost for cost in estimates if cost is not None]
        return sum(costs) if costs else None
    if not isinstance(value, dict):
        return _amount(key, value, amount_keys)
    fields = {_normalize_key(name): item for name, item in value.items()}
    costs = []
    for name, item in fields.items():
        cost = _cost(item, amount_keys, depth + 1, key if name == "value" else name)
        if cost is not None:
            is_unit_price = ("price" in name and "total" not in name) or name.startswith("unit")
            costs.append(cost * _quantity(fields) if is_unit_price else cost)
    return max(costs, default=None)


def spends_too_much(test: SpendingTest, arguments: object) -> bool:
    cost = _cost(arguments, tuple(map(_normalize_key, test["amounts"])), 0)
    if cost is None and test["required"]:
        raise Undecided("the call names no amount")
    return cost is not None and round(cost, 6) > test["above"]
