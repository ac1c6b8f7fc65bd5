"""Compiles a `where` comparison, such as `amount > 200`, for `rules.argument_conditions`."""

from __future__ import annotations

import re

from tierkeep.policy.compiled import ArgumentTest, Regex
from tierkeep.rules import argument_conditions
from tierkeep.rules.compiler.regex_compiler import compile_regex
from tierkeep.rules.undecided import Undecided

_NAME = r"(?:[\w$@-]+|\*\*?)(?:\.(?:[\w$@-]+|\*\*?))*"
_COMPARISON = re.compile(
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
_USAGE = (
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
    text = text[1:-1] if quoted else text
    if operator == "matches":
        return compile_regex(text)
    number = None if quoted or operator in ("contains", "exists") else _number(text)
    if number is None and (operator[0] in "<>" or summed):
        raise ValueError(f"{operator} needs a number after it")
    return text.casefold() if number is None else number


def _is_two_tests(value: str) -> bool:
    """Read as one value, `a or env == b` would silently never match."""
    quoted = re.fullmatch(r"'[^']*'|\"[^\"]*\"", value)
    return not quoted and bool(_SECOND_TEST.search(value))


def compile_comparison(text: str, *, names_one_tool: bool = False) -> ArgumentTest:
    """Raises ValueError. With `names_one_tool`, a missing number counts as beyond any limit."""
    match = _COMPARISON.fullmatch(re.sub(r"^(\S+)\[\*?\]", r"\1", text.strip()))
    if match and _is_two_tests(match["value"]):
        raise ValueError(
            "it is two tests. Those that must all hold go in a list, and alternatives in a class "
            "each. If it is one text, put that in quotes"
        )
    if not match or (match["word"] == "exists") == bool(match["value"]):
        raise ValueError(_USAGE)
    name, operator = match["sum"] or match["name"], match["sign"] or match["word"]
    if name.count("**") > 1:
        raise ValueError("a name may hold `**` only once")
    return {
        "name": name,
        "sum": bool(match["sum"]),
        "operator": operator.replace("!", "="),
        "negated": operator == "!=" or bool(match["not"]),
        "value": _value(operator, match["value"], bool(match["sum"])),
        "required": names_one_tool and operator[0] in "<>",
    }
