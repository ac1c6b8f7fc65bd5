"""The value of an expression, by the rules of GitHub Actions. Every fault is a ValueError."""

from __future__ import annotations

from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    pass

    # `event`, `env` and `steps`, and under `failed` whether a step has.
    Scope = dict[str, Any]
    from typing import Any

    # ("value", v), ("name", word), ("get", of, key), ("each", of), ("call", word, *arguments),
    # or an operator and its operands.
    Node = tuple[Any, ...]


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
    return _value(parse(source), scope)


def is_true(source: str, scope: Scope) -> bool:
    return _is_true(evaluate(source, scope))


def interpolate(template: str, scope: Scope) -> str:
    """For text that no shell reads."""
    pieces = split_template(template)
    return "".join([to_text(evaluate(p, scope)) if at % 2 else p for at, p in enumerate(pieces)])


MAX_TOKENS = 400
MAX_DEPTH = 20
_LEVELS = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))
_PAIRS = ("||", "&&", "==", "!=", "<=", ">=")
_CONSTANTS = {"true": True, "false": False, "null": None}


def _end_of_text(source: str, start: int) -> int:
    at = start + 1
    while (at := source.find("'", at)) >= 0:
        if source[at + 1 : at + 2] != "'":
            return at + 1
        at += 2
    raise ValueError("a quote in an expression is not closed")


def split_template(template: str) -> list[str]:
    """Plain text and expressions by turns, with text at both ends."""
    pieces, done = [], 0
    while (start := template.find("${{", done)) >= 0:
        at = start + 3
        while not template.startswith("}}", at):
            if at >= len(template):
                raise ValueError("a `${{` is not closed by `}}`")
            at = _end_of_text(template, at) if template[at] == "'" else at + 1
        pieces += [template[done:start], template[start + 3 : at].strip()]
        done = at + 2
    return [*pieces, template[done:]]


def _tokens(source: str) -> list[str]:
    found, at = [], 0
    while at < len(source):
        char, end = source[at], at + 1
        if char == "'":
            end = _end_of_text(source, at)
        elif source[at : at + 2] in _PAIRS:
            end = at + 2
        elif char.isalnum() or char in "_-":
            inner = "." if char.isdigit() or char == "-" else "_-"
            while end < len(source) and (source[end].isalnum() or source[end] in inner):
                end += 1
        if not char.isspace():
            found.append(source[at:end])
        if len(found) > MAX_TOKENS:
            raise ValueError(f"an expression has more than {MAX_TOKENS} parts")
        at = end
    return found


class _ExpressionParser:
    def __init__(self, source: str) -> None:
        self.ahead = ["", *reversed(_tokens(source))]
        self.depth = 0

    def accept(self, *wanted: str) -> str:
        return self.ahead.pop() if self.ahead[-1] in wanted else ""

    def error(self) -> ValueError:
        if not self.ahead[-1]:
            return ValueError("an expression ends too soon")
        hint = ". Text takes single quotes" * (self.ahead[-1] == '"')
        return ValueError(f"`{self.ahead[-1][:40]}` is out of place in an expression{hint}")

    def close(self, sign: str) -> None:
        if not self.accept(sign):
            raise self.error()

    def whole(self) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError(f"an expression is nested more than {MAX_DEPTH} levels deep")
        node = self.binary(0)
        self.depth -= 1
        return node

    def binary(self, level: int) -> Node:
        if level == len(_LEVELS):
            return ("!", self.binary(level)) if self.accept("!") else self.path()
        node = self.binary(level + 1)
        while sign := self.accept(*_LEVELS[level]):
            node = (sign, node, self.binary(level + 1))
        return node

    def word(self) -> str:
        if not self.ahead[-1].replace("-", "_").isidentifier():
            raise self.error()
        return self.ahead.pop()

    def path(self) -> Node:
        node = self.atom()
        while sign := self.accept(".", "["):
            if self.accept("*"):
                node = ("each", node)
            else:
                node = ("get", node, ("value", self.word()) if sign == "." else self.whole())
            if sign == "[":
                self.close("]")
        return node

    def atom(self) -> Node:
        token = self.ahead[-1]
        if self.accept("("):
            node = self.whole()
            self.close(")")
            return node
        if token[:1] == "'":
            return ("value", self.ahead.pop()[1:-1].replace("''", "'"))
        if token.removeprefix("-").replace(".", "", 1).isdecimal():
            return ("value", (float if "." in token else int)(self.ahead.pop()))
        word = self.word()
        if not self.accept("("):
            return ("value", _CONSTANTS[word]) if word in _CONSTANTS else ("name", word)
        arguments: list[Node] = []
        while not self.accept(")"):
            if arguments:
                self.close(",")
            arguments.append(self.whole())
        return ("call", word, *arguments)


def parse(source: str) -> Node:
    parser = _ExpressionParser(source)
    node = parser.whole()
    if parser.ahead[-1]:
        raise parser.error()
    return node
