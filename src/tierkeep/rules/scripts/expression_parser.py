"""Reading the expressions between `${{` and `}}`. Every fault is a ValueError."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # ("value", v), ("name", word), ("get", of, key), ("each", of), ("call", word, *arguments),
    # or an operator and its operands.
    Node = tuple[Any, ...]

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
