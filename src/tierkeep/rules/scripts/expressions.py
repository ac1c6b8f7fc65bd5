"""The value of an expression, by the rules of GitHub Actions. Every fault is a ValueError."""

from __future__ import annotations

from tierkeep.rules.scripts import expression_parser
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tierkeep.rules.scripts.expression_parser import Node

    # `event`, `env` and `steps`, and under `failed` whether a step has.
    Scope = dict[str, Any]


def to_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return str(int(value)) if isinstance(value, float) and value % 1 == 0 else jsontext.dumps(value)


def _number(value: Any) -> float:
    try:
        return float(0 if value in (None, "") else value)
    except (TypeError, ValueError, OverflowError):
        return float("nan")


def _compare(sign: str, left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        left, right = left.lower(), right.lower()
    else:
        left, right = _number(left), _number(right)
    if sign in ("==", "!="):
        return bool(left == right) == (sign == "==")
    return bool((left < right if "<" in sign else left > right) or ("=" in sign and left == right))


def _contains(whole: Any, item: Any) -> bool:
    if isinstance(whole, list) and not any(isinstance(one, dict) for one in whole):
        return any(_compare("==", one, item) for one in whole)
    return to_text(item).lower() in to_text(whole).lower()


def _format(form: Any, *values: Any) -> str:
    try:
        return to_text(form).format(*map(to_text, values))
    except (LookupError, AttributeError, TypeError):
        raise ValueError("format() has no value for one of its fields") from None


def _join(items: Any, between: Any = ",") -> str:
    return to_text(between).join(map(to_text, items)) if isinstance(items, list) else to_text(items)


# Each with the least and the most arguments that it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int, int]] = {
    "contains": (_contains, 2, 2),
    "startswith": (lambda a, b: to_text(a).lower().startswith(to_text(b).lower()), 2, 2),
    "endswith": (lambda a, b: to_text(a).lower().endswith(to_text(b).lower()), 2, 2),
    "format": (_format, 1, 50),
    "join": (_join, 1, 2),
    "tojson": (jsontext.dumps, 1, 1),
    "fromjson": (lambda value: jsontext.loads(to_text(value)), 1, 1),
}
# Whether each holds while all is well, and once a step has failed.
STATUS = {
    "success": (True, False),
    "failure": (False, True),
    "always": (True, True),
    "cancelled": (False, False),
}


def _get(whole: Any, key: Any) -> Any:
    if isinstance(whole, dict):
        return whole.get(to_text(key))
    if isinstance(whole, list) and isinstance(key, str):  # what a `*` has picked
        return [item[key] for item in whole if isinstance(item, dict) and key in item]
    in_range = isinstance(whole, list) and isinstance(key, int) and 0 <= key < len(whole)
    return whole[key] if in_range else None


def _is_true(value: Any) -> bool:
    return isinstance(value, (list, dict)) or bool(value)


def _value(node: Node, scope: Scope) -> Any:
    kind, first, *rest = node
    if kind in ("value", "name"):
        return first if kind == "value" else scope[first]
    if kind == "call":
        if first.lower() in STATUS:
            return STATUS[first.lower()][scope["failed"]]
        return FUNCTIONS[first.lower()][0](*[_value(argument, scope) for argument in rest])
    left = _value(first, scope)
    if kind == "!":
        return not _is_true(left)
    if kind == "each":
        return list(left.values()) if isinstance(left, dict) else left
    if kind in ("&&", "||"):
        return _value(rest[0], scope) if _is_true(left) == (kind == "&&") else left
    right = _value(rest[0], scope)
    return _get(left, right) if kind == "get" else _compare(kind, left, right)


def evaluate(source: str, scope: Scope) -> Any:
    return _value(expression_parser.parse(source), scope)


def is_true(source: str, scope: Scope) -> bool:
    return _is_true(evaluate(source, scope))


def interpolate(template: str, scope: Scope) -> str:
    """For text that no shell reads."""
    pieces = expression_parser.split_template(template)
    return "".join([to_text(evaluate(p, scope)) if at % 2 else p for at, p in enumerate(pieces)])
