"""PowerShell's binary operators. What cannot be worked out is UNKNOWN."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.model import MAX_BYTES
from tierkeep.shell.powershell.paths import wildcard
from tierkeep.shell.powershell.values import (
    as_list,
    as_number,
    as_text,
    as_texts,
    forward_slashes,
    is_known,
    truth,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from re import Pattern

    from tierkeep.shell.analysis import Analysis
    from tierkeep.shell.powershell.values import Value

_MAX_RANGE = 200
_MAX_REGEX_STEPS = 5_000_000
_NEGATIONS = {"ne": "eq", "notlike": "like", "notmatch": "match"}
_ORDERS = {"gt": int.__gt__, "ge": int.__ge__, "lt": int.__lt__, "le": int.__le__}
_COMPARISONS = frozenset((*_NEGATIONS, *_NEGATIONS.values(), *_ORDERS))
_MEMBERSHIPS = ("contains", "notcontains", "in", "notin")
_CASED = frozenset((*_COMPARISONS, *_MEMBERSHIPS, "replace", "split"))


def apply(analysis: Analysis, operator: str, left: Value, right: Value) -> Value:
    name = operator[1:]
    exact = name[:1] == "c" and name[1:] in _CASED
    if name[:1] in ("c", "i") and name[1:] in _CASED:
        name = name[1:]
    if name in _COMPARISONS:
        if not isinstance(left, list):
            return _or_unknown(_compare(analysis, name, left, right, exact))
        if not analysis.spend(len(left) * (1 + len(as_text(right)) // 256) // 4):
            return UNKNOWN
        results = [_compare(analysis, name, each, right, exact) for each in left]
        kept = [each for each, result in zip(left, results, strict=True) if result is not False]
        return [*kept, UNKNOWN] if None in results else kept
    if name in _MEMBERSHIPS:
        members, wanted = (right, left) if name.endswith("in") else (left, right)
        found = truth(apply(analysis, "-ceq" if exact else "-eq", as_list(members), wanted))
        return _or_unknown(None if found is None else found != name.startswith("not"))
    if name == "replace":
        return _replace(analysis, left, as_texts(right), exact)
    if name == "split":
        return _split(analysis, as_text(left), as_texts(right), exact)
    return _OPERATORS[operator](left, right) if operator in _OPERATORS else UNKNOWN


def _or_unknown(result: bool | None) -> Value:
    return UNKNOWN if result is None else result


def _compare(analysis: Analysis, name: str, left: Value, right: Value, exact: bool) -> bool | None:
    if name in _NEGATIONS:
        result = _compare(analysis, _NEGATIONS[name], left, right, exact)
        return None if result is None else not result
    ours, theirs = as_text(left), as_text(right)
    if UNKNOWN in ours or UNKNOWN in theirs:
        return None
    if name == "match":
        pattern = _regex(analysis, theirs, ours, exact)
        # A pattern may be written for the paths of either system.
        spellings = ours, forward_slashes(ours), ours.replace("/", "\\")
        return any(map(pattern.search, spellings)) if pattern else None
    if isinstance(left, bool):
        return left == truth(right) if name == "eq" else None
    if name in _ORDERS:
        number = as_number(right)
        if not isinstance(left, int) or number is None:
            return None
        return _ORDERS[name](left, number)
    if not exact:
        ours, theirs = ours.lower(), theirs.lower()
    if name == "like":
        if len(ours) * len(theirs) > 4096 and not analysis.spend(len(ours) * len(theirs) // 512):
            return None
        return wildcard(theirs).matches(forward_slashes(ours))
    return forward_slashes(ours) == forward_slashes(theirs) and (left is None) == (right is None)


def _regex(analysis: Analysis, source: str, text: str, exact: bool) -> Pattern[str] | None:
    """Compile a regex, or return None if its worst-case backtracking on `text` is too costly."""
    if len(source) > 200 or UNKNOWN in source + text:
        return None
    # Python emits a FutureWarning for these, as they may become set operations.
    warns = any(mark in source for mark in ("[[", "--", "&&", "~~", "||"))
    if warns or _has_ambiguous_repeat(source):
        return None
    choices = 2 ** source.count("?") * (source.count("|") + 1) ** source.count("(")
    steps = choices * (len(text) + 1) ** (1 + sum(map(source.count, "*+{")))
    if steps > _MAX_REGEX_STEPS or not analysis.spend(1 + steps // 20_000):
        return None
    import re

    try:
        return re.compile(source, 0 if exact else re.IGNORECASE)
    except (re.error, OverflowError, ValueError):
        return None


def _has_ambiguous_repeat(source: str) -> bool:
    """Whether a repeated group may match in several ways, as in `(a+)+`."""
    ends = [pos for pos in range(len(source)) if source.startswith((")*", ")+", "){"), pos)]
    return bool(ends) and any(mark in source[: ends[-1]].partition("(")[2] for mark in "*+?{|")


def _replace(analysis: Analysis, left: Value, operands: list[str], exact: bool) -> Value:
    source, replacement = [*operands, "", ""][:2]
    results: list[Value] = []
    for text in as_texts(left):
        pattern = _regex(analysis, source, text, exact)
        if not pattern or not analysis.spend(len(text) * len(replacement) // 1024):
            return UNKNOWN
        template = replacement.replace("\\", "\\\\")
        for group in range(min(pattern.groups, 9) + 1):
            for spelling in (f"${group}", f"${{{group}}}"):
                template = template.replace(spelling, f"\\g<{group}>")
        if "$" in template or template.count("\\g<") > 9:
            return UNKNOWN
        results.append(pattern.sub(template, text))
    return results if isinstance(left, list) else "".join(as_texts(results))


def _split(analysis: Analysis, text: str, operands: list[str], exact: bool) -> Value:
    pattern = _regex(analysis, operands[0], text, exact) if len(operands) == 1 else None
    return list(pattern.split(text)) if pattern else UNKNOWN


def join(values: Value, separator: Value) -> str:
    texts, between = as_texts(values), as_text(separator)
    return between.join(texts) if len(texts) * len(between) <= MAX_BYTES else UNKNOWN


def format_text(template: Value, arguments: Value) -> str:
    values = as_list(arguments)
    head, *fields = as_text(template).replace("{{", "\0").split("{")
    pieces = [head]
    size = 0
    for field in fields:
        key, _, tail = field.partition("}")
        index = as_number(key)
        value = as_text(values[index]) if index is not None and 0 <= index < len(values) else None
        pieces += [UNKNOWN if value is None else value, tail]
        size += len(pieces[-2]) + 1
        if size > MAX_BYTES:
            return UNKNOWN
    return "".join(pieces).replace("\0", "{").replace("}}", "}")


def _add(left: Value, right: Value) -> Value:
    if left is None:
        return right
    if isinstance(left, list):
        return left + as_list(right)
    if isinstance(left, dict):
        return {**left, **right} if isinstance(right, dict) else UNKNOWN
    if isinstance(left, int):
        return _arithmetic(int.__add__)(left, right)
    return as_text(left) + as_text(right)


def _arithmetic(function: Callable[[int, int], int]) -> Callable[[Value, Value], Value]:
    def calculate(left: Value, right: Value) -> Value:
        number = as_number(right)
        if not isinstance(left, int) or number is None:
            return UNKNOWN
        result = function(int(left), number)
        return result if abs(result) < 1 << 63 else UNKNOWN

    return calculate


def _range(left: Value, right: Value) -> Value:
    first, last = as_number(left), as_number(right)
    if first is None or last is None:
        return UNKNOWN
    step = 1 if first <= last else -1
    numbers: list[Value] = list(range(first, last + step, step)[:_MAX_RANGE])
    return numbers if numbers[-1] == last else [*numbers, UNKNOWN]


def _logic(decisive: bool) -> Callable[[Value, Value], Value]:
    def combine(left: Value, right: Value) -> Value:
        truths = truth(left), truth(right)
        if decisive in truths:
            return decisive
        return UNKNOWN if None in truths else not decisive

    return combine


def _coalesce(left: Value, right: Value) -> Value:
    if left is None:
        return right
    return left if is_known(left) else [*as_list(right), UNKNOWN]


_OPERATORS: dict[str, Callable[[Value, Value], Value]] = {
    "*": _arithmetic(int.__mul__),
    "+": _add,
    "-": _arithmetic(int.__sub__),
    "-and": _logic(False),
    "-f": format_text,
    "-join": join,
    "-or": _logic(True),
    "..": _range,
    "??": _coalesce,
}
