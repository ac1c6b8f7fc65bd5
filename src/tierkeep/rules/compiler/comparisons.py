"""An autonomy rule's `where`, such as `amount > 200`, as `governance.arguments` reads it."""

from __future__ import annotations

import re

from tierkeep.policy.compiled import ArgumentTest, Regex
from tierkeep.rules import argument_conditions
from tierkeep.rules.compiler.regex_compiler import compile_regex
from tierkeep.rules.undecided import Undecided

_NAME = r"(?:[\w$@-]+|\*\*?)(?:\.(?:[\w$@-]+|\*\*?))*"
_FORM = re.compile(
    rf"(?:sum\((?P<sum>{_NAME})\)|(?P<name>{_NAME}))"
    r"(?:\s*(?P<sign>[<>=!]=|[<>])|\s+(?P<not>not\s+)?(?P<word>contains|matches|exists)\b)"
    r"\s*(?P<value>.*)",
    re.DOTALL,
)
_SECOND_TEST = re.compile(
    rf"(?:\s(?:and|or)\s|&&|\|\||,)\s*{_NAME}"
    r"(?:\s*[=!]=|\s+[<>]|\s+(?:not\s+)?(?:contains|matches|exists)\b)",
    re.IGNORECASE,
)
_HOW = (
    "write a name, an operator and a value, as in `amount > 200`. The operators are "
    ">, >=, <, <=, ==, !=, contains, matches and exists, and `not` may go before the last three"
)


def _number(text: str) -> float | None:
    try:
        first, *others = argument_conditions.possible_values(text, "")
    except Undecided:
        return None
    if others:
        raise ValueError(f"{text} can be read as {first:g} or as {others[0]:g}")
    return first


def _value(operator: str, text: str, summed: bool) -> float | str | Regex:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    if operator in ("contains", "matches", "exists") and summed:
        raise ValueError("a sum can only be compared with a number")
    if operator == "matches":
        return compile_regex(text[1:-1] if quoted else text)
    number = None if quoted or operator in ("contains", "exists") else _number(text)
    if number is None and (operator[0] in "<>" or summed):
        raise ValueError(f"{operator} needs a number after it")
    return (text[1:-1] if quoted else text).casefold() if number is None else number


def _is_two_tests(value: str) -> bool:
    """Read as one text, `a or env == b` would never be found, and nobody would be told."""
    quoted = re.fullmatch(r"'[^']*'|\"[^\"]*\"", value)
    return not quoted and bool(_SECOND_TEST.search(value))


def compile_comparison(text: str, *, of_one_tool: bool) -> ArgumentTest:
    """A named tool that leaves a number out may use any. Raises ValueError."""
    found = _FORM.fullmatch(re.sub(r"^(\S+)\[\*?\]", r"\1", text.strip()))
    if found and _is_two_tests(found["value"]):
        raise ValueError(
            "it is two tests. Those that must all hold go in a list, and alternatives in a class "
            "each. If it is one text, put that in quotes"
        )
    if not found or (found["word"] == "exists") == bool(found["value"]):
        raise ValueError(_HOW)
    name, operator = found["sum"] or found["name"], found["sign"] or found["word"]
    if name.count("**") > 1:
        raise ValueError("a name may hold `**` only once")
    return {
        "name": name,
        "sum": bool(found["sum"]),
        "operator": operator.replace("!", "="),
        "negated": operator == "!=" or bool(found["not"]),
        "value": _value(operator, found["value"], bool(found["sum"])),
        "required": of_one_tool and operator[0] in "<>",
    }
