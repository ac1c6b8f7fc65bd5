"""The operators of `${name...}`: defaults, trimming, replacing, slices and case."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.bash.syntax import TextPart, bare_prefix
from tierkeep.shell.patterns import Pattern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.bash.expansion import Expander
    from tierkeep.shell.bash.syntax import Parameter, Word

    Values = tuple[str, ...] | None

_MAX_MATCHED = 500
_CASES: dict[str, Callable[[str], str]] = {
    "^^": str.upper,
    ",,": str.lower,
    "^": lambda text: text[:1].upper() + text[1:],
    ",": lambda text: text[:1].lower() + text[1:],
}


def apply_operator(expander: Expander, part: Parameter, values: Values) -> Values:
    if part.prefix == "!":
        values = expander.lookup(values[0], None) if values and part.index is None else None
    elif part.prefix and values is not None:
        size = len(values) if _is_list(part) else len("".join(values))
        values = None if UNKNOWN in "".join(values) else (str(size),)
    operator = part.operator
    if operator[-1:] in ("-", "=", "+", "?"):
        return _default(expander, part, values)
    before, after = _split_replacement(part.operand) if operator[:1] == "/" else (part.operand, [])
    operand, replacement = expander.pattern(before), expander.string(after)
    if values is None or UNKNOWN in operand or UNKNOWN in "".join(values):
        return None
    if not operator:
        return None if operand else values
    if operator in _CASES:
        return tuple(map(_CASES[operator], values))
    if operator == ":":
        return _slice(part, values, operand)
    cost = sum(len(value) * (len(value) + len(replacement)) for value in values) // 200
    if operator == "@" or max(map(len, values), default=0) > _MAX_MATCHED:
        return None
    if not expander.analysis.spend(cost * (1 + len(operand) // 16)):
        return None
    pattern = Pattern(operand, extended=False)
    return tuple(_replace(value, operator, pattern, replacement) for value in values)


def _is_list(part: Parameter) -> bool:
    return part.name in ("@", "*") or bare_prefix(part.index or []) in ("@", "*")


def _default(expander: Expander, part: Parameter, values: Values) -> Values:
    operand = expander.string(part.operand)
    kind = part.operator[-1]
    if kind == "?":
        return values
    if values is None:
        # It is probably unset, but the real shell may have variables that the caller lacks.
        expander.analysis.effects.opaque = True
    is_set = values is not None and (any(values) if ":" in part.operator else bool(values))
    if kind == "+":
        return (operand,) if is_set else ()
    if kind == "=" and not is_set:
        expander.scope = expander.scope.assign(part.name, operand)
    return values if is_set else (operand,)


def _split_replacement(word: Word) -> tuple[Word, Word]:
    for pos, part in enumerate(word):
        before, slash, after = bare_prefix([part]).partition("/")
        if slash:
            return [*word[:pos], TextPart(before, False)], [TextPart(after, True), *word[pos + 1 :]]
    return word, []


def _slice(part: Parameter, values: tuple[str, ...], operand: str) -> Values:
    try:
        start, *length = (int(number.strip(" ()") or 0) for number in operand.split(":"))
    except ValueError:
        return None
    stop = length[0] if length else None
    if part.name in ("@", "*") and start > 0:
        start -= 1
    return values[start:][:stop] if _is_list(part) else ("".join(values)[start:][:stop],)


def _replace(text: str, operator: str, pattern: Pattern, replacement: str) -> str:
    if operator in ("#", "##", "/#"):
        ends = sorted(pattern.ends(text, 0))
        return replacement + text[ends[0 if operator == "#" else -1] :] if ends else text
    if operator in ("%", "%%", "/%"):
        starts = [pos for pos in range(len(text) + 1) if pattern.matches(text[pos:])]
        return text[: starts[-1 if operator == "%" else 0]] + replacement if starts else text
    pieces = []
    pos = 0
    while pos < len(text):
        end = max(pattern.ends(text, pos), default=pos)
        if end > pos and operator == "/":
            return text[:pos] + replacement + text[end:]
        pieces.append(replacement if end > pos else text[pos])
        pos = max(end, pos + 1)
    return "".join(pieces)
