"""Parses and evaluates `${{ }}` expressions, as GitHub Actions does. Errors are ValueError."""

from __future__ import annotations

from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypedDict

    from tierkeep.rules.scripts.selection import Event

    # One of ("value", constant), ("name", word), ("get", parent, key), ("each", parent),
    # ("call", name, *arguments), or an operator and its operands.
    Node = tuple[Any, ...]

    class ExpressionScope(TypedDict):
        event: Event
        env: dict[str, str]
        steps: dict[str, dict[str, str]]  # The `outcome` of each earlier step, by its id.
        failed: bool  # Whether a step has failed.


MAX_TOKENS = 400
MAX_DEPTH = 20
_PRECEDENCE = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))
_TWO_CHAR_OPERATORS = ("||", "&&", "==", "!=", "<=", ">=")
_CONSTANTS = {"true": True, "false": False, "null": None}


def _end_of_string(source: str, start: int) -> int:
    at = start + 1
    while (at := source.find("'", at)) >= 0:
        if source[at + 1 : at + 2] != "'":
            return at + 1
        at += 2
    raise ValueError("a quote in an expression is not closed")


def split_template(template: str) -> list[str]:
    """Split into literal text, at the even indexes, and expressions, at the odd ones."""
    pieces, done = [], 0
    while (start := template.find("${{", done)) >= 0:
        at = start + 3
        while not template.startswith("}}", at):
            if at >= len(template):
                raise ValueError("a `${{` is not closed by `}}`")
            at = _end_of_string(template, at) if template[at] == "'" else at + 1
        pieces += [template[done:start], template[start + 3 : at].strip()]
        done = at + 2
    return [*pieces, template[done:]]


def _tokenize(source: str) -> list[str]:
    found, at = [], 0
    while at < len(source):
        char, end = source[at], at + 1
        if char == "'":
            end = _end_of_string(source, at)
        elif source[at : at + 2] in _TWO_CHAR_OPERATORS:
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
        self.tokens = ["", *reversed(_tokenize(source))]  # The next token is the last.
        self.depth = 0

    def accept(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens[-1] in wanted else ""

    def error(self) -> ValueError:
        if not self.tokens[-1]:
            return ValueError("an expression ends too soon")
        hint = ". Text takes single quotes" if self.tokens[-1] == '"' else ""
        return ValueError(f"`{self.tokens[-1][:40]}` is out of place in an expression{hint}")

    def expect(self, operator: str) -> None:
        if not self.accept(operator):
            raise self.error()

    def expression(self) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError(f"an expression is nested more than {MAX_DEPTH} levels deep")
        node = self.binary(0)
        self.depth -= 1
        return node

    def binary(self, level: int) -> Node:
        if level == len(_PRECEDENCE):
            return ("!", self.binary(level)) if self.accept("!") else self.path()
        node = self.binary(level + 1)
        while operator := self.accept(*_PRECEDENCE[level]):
            node = (operator, node, self.binary(level + 1))
        return node

    def word(self) -> str:
        if not self.tokens[-1].replace("-", "_").isidentifier():
            raise self.error()
        return self.tokens.pop()

    def path(self) -> Node:
        node = self.atom()
        while operator := self.accept(".", "["):
            if self.accept("*"):
                node = ("each", node)
            else:
                node = (
                    "get",
                    node,
                    ("value", self.word()) if operator == "." else self.expression(),
                )
            if operator == "[":
                self.expect("]")
        return node

    def atom(self) -> Node:
        token = self.tokens[-1]
        if self.accept("("):
            node = self.expression()
            self.expect(")")
            return node
        if token[:1] == "'":
            return ("value", self.tokens.pop()[1:-1].replace("''", "'"))
        if token.removeprefix("-").replace(".", "", 1).isdecimal():
            return ("value", (float if "." in token else int)(self.tokens.pop()))
        word = self.word()
        if not self.accept("("):
            return ("value", _CONSTANTS[word]) if word in _CONSTANTS else ("name", word)
        arguments: list[Node] = []
        while not self.accept(")"):
            if arguments:
                self.expect(",")
            arguments.append(self.expression())
        return ("call", word, *arguments)


def parse(source: str) -> Node:
    parser = _ExpressionParser(source)
    node = parser.expression()
    if parser.tokens[-1]:
        raise parser.error()
    return node


def to_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return str(int(value)) if isinstance(value, float) and value % 1 == 0 else jsontext.dumps(value)


def _to_number(value: Any) -> float:
    try:
        return float(0 if value in (None, "") else value)
    except (TypeError, ValueError, OverflowError):
        return float("nan")


def _compare(operator: str, left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        left, right = left.lower(), right.lower()
    else:
        left, right = _to_number(left), _to_number(right)
    if operator in ("==", "!="):
        return bool(left == right) == (operator == "==")
    return bool(
        (left < right if "<" in operator else left > right) or ("=" in operator and left == right)
    )


def _contains(container: Any, item: Any) -> bool:
    if isinstance(container, list) and not any(isinstance(one, dict) for one in container):
        return any(_compare("==", one, item) for one in container)
    return to_text(item).lower() in to_text(container).lower()


def _format(template: Any, *values: Any) -> str:
    try:
        return to_text(template).format(*map(to_text, values))
    except (LookupError, AttributeError, TypeError):
        raise ValueError("format() has no value for one of its fields") from None


def _join(items: Any, separator: Any = ",") -> str:
    return (
        to_text(separator).join(map(to_text, items)) if isinstance(items, list) else to_text(items)
    )


# Each function, with its minimum and maximum number of arguments.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int, int]] = {
    "contains": (_contains, 2, 2),
    "startswith": (lambda a, b: to_text(a).lower().startswith(to_text(b).lower()), 2, 2),
    "endswith": (lambda a, b: to_text(a).lower().endswith(to_text(b).lower()), 2, 2),
    "format": (_format, 1, 50),
    "join": (_join, 1, 2),
    "tojson": (jsontext.dumps, 1, 1),
    "fromjson": (lambda value: jsontext.loads(to_text(value)), 1, 1),
}
# The value of each function before any step has failed, and after one has.
STATUS_FUNCTIONS = {
    "success": (True, False),
    "failure": (False, True),
    "always": (True, True),
    "cancelled": (False, False),
}


def _get(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        return container.get(to_text(key))
    if isinstance(container, list) and isinstance(key, str):  # The list comes from a `*`.
        return [item[key] for item in container if isinstance(item, dict) and key in item]
    in_range = isinstance(container, list) and isinstance(key, int) and 0 <= key < len(container)
    return container[key] if in_range else None


def _is_true(value: Any) -> bool:
    return isinstance(value, (list, dict)) or bool(value)


def _evaluate_node(node: Node, scope: ExpressionScope) -> Any:
    kind, first, *rest = node
    if kind in ("value", "name"):
        return first if kind == "value" else scope.get(first)
    if kind == "call":
        if first.lower() in STATUS_FUNCTIONS:
            before_failure, after_failure = STATUS_FUNCTIONS[first.lower()]
            return after_failure if scope["failed"] else before_failure
        return FUNCTIONS[first.lower()][0](*[_evaluate_node(argument, scope) for argument in rest])
    left = _evaluate_node(first, scope)
    if kind == "!":
        return not _is_true(left)
    if kind == "each":
        return list(left.values()) if isinstance(left, dict) else left
    if kind in ("&&", "||"):
        return _evaluate_node(rest[0], scope) if _is_true(left) == (kind == "&&") else left
    right = _evaluate_node(rest[0], scope)
    return _get(left, right) if kind == "get" else _compare(kind, left, right)


def evaluate(source: str, scope: ExpressionScope) -> Any:
    return _evaluate_node(parse(source), scope)


def is_true(source: str, scope: ExpressionScope) -> bool:
    return _is_true(evaluate(source, scope))


def interpolate(template: str, scope: ExpressionScope) -> str:
    """Replace each expression with its value. Never use this for text that a shell will read."""
    pieces = split_template(template)
    return "".join([to_text(evaluate(p, scope)) if at % 2 else p for at, p in enumerate(pieces)])
