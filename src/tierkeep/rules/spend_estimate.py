"""What a call would spend, as far as its arguments tell."""

from __future__ import annotations

from tierkeep.rules import amounts
from tierkeep.rules.argument_conditions import _check_depth, _decode_json
from tierkeep.rules.undecided import Undecided

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.policy.compiled import SpendingTest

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
                amounts.possible_values(fields[n], n)[-1]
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
        return max(map(abs, amounts.possible_values(value, key))) * share if share else None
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
