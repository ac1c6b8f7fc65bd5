"""Compiles a team's regex, in Go's or Python's syntax, for `rules.regex`.

Python's own parser reads it. The result has the words that any match must contain, which rule out
most texts without a search, and a syntax tree for the DFA. A tree is literal text, or one of:

    ["all", *trees]    ["or", *trees]    ["times", minimum, maximum or None, tree]
    ["at", anchor]     ["set", negated, ignore case, [low, high, ...], class letters]
"""

from __future__ import annotations

import importlib
import json
import re
import sys
import warnings
from typing import Any

from tierkeep.policy.compiled import Regex

MAX_LENGTH = 5_000
_MAX_NFA_SIZE = 10_000
_MAX_WORD_GROUPS, _MAX_WORDS = 3, 200
_PARSER = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
_CLASSES = {"DIGIT": "d", "SPACE": "s", "WORD": "w"}
_ANCHORS = {"BEGINNING_STRING": "A", "END_STRING": "Z", "BOUNDARY": "b", "NON_BOUNDARY": "B"}
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT")


class _NeedsBacktracking(Exception):
    """The regex uses something that the DFA cannot run."""


def _set_node(items: Any, flags: int) -> list[Any]:
    ranges: list[int] = []
    negated, classes = False, ""
    for kind, operand in items:
        if kind.name == "NEGATE":
            negated = True
        elif kind.name == "CATEGORY":
            letter = _CLASSES[operand.name.rpartition("_")[2]]
            classes += letter.upper() if "_NOT_" in operand.name else letter
        else:
            ranges += operand if kind.name == "RANGE" else (operand, operand)
    return ["set", negated, bool(flags & re.IGNORECASE), ranges, classes]


def _node(kind: str, operand: Any, flags: int) -> Any:
    ignore_case = bool(flags & re.IGNORECASE)
    if kind in ("LITERAL", "NOT_LITERAL"):
        exact = ["set", kind == "NOT_LITERAL", ignore_case, [operand, operand], ""]
        return chr(operand) if kind == "LITERAL" and ignore_case else exact
    if kind == "ANY":
        return ["set", True, False, [] if flags & re.DOTALL else [10, 10], ""]
    if kind == "IN":
        return _set_node(operand, flags)
    if kind == "AT":
        start, end = "^$" if flags & re.MULTILINE else "AE"
        return ["at", {**_ANCHORS, "BEGINNING": start, "END": end}[operand.name[3:]]]
    if kind == "BRANCH":
        return ["or", *[_tree(branch, flags) for branch in operand[1]]]
    if kind == "SUBPATTERN":
        return _tree(operand[3], (flags | operand[1]) & ~operand[2])
    if kind in _REPEATS:
        most = None if operand[1] == _PARSER.MAXREPEAT else operand[1]
        return ["times", operand[0], most, _tree(operand[2], flags)]
    raise _NeedsBacktracking


def _tree(parsed: Any, flags: int) -> Any:
    if flags & re.ASCII:
        raise _NeedsBacktracking
    parts: list[Any] = []
    for kind, operand in parsed:
        node = _node(kind.name, operand, flags)
        if isinstance(node, str) and parts and isinstance(parts[-1], str):
            parts[-1] += node
        else:
            parts.append(node)
    return parts[0] if len(parts) == 1 else ["all", *parts]


def _nfa_size(node: Any) -> int:
    if isinstance(node, str):
        return len(node)
    if node[0] == "times":
        return int((node[2] or node[1] + 1) * (1 + _nfa_size(node[3])))
    return 1 + sum(map(_nfa_size, node[1:])) if node[0] in ("all", "or") else 1


def _required_words(parsed: Any) -> list[list[str]]:
    """Groups of words, the most selective first. Any match contains one word of each group."""
    groups: list[list[str]] = []
    literals = [""]
    for kind, operand in parsed:
        if kind.name == "LITERAL":
            literals[-1] += chr(operand).casefold()
            continue
        literals.append("")
        if kind.name == "SUBPATTERN" or (kind.name in _REPEATS and operand[0]):
            groups += _required_words(operand[-1])
        elif kind.name == "BRANCH" and all(
            branches := [_required_words(branch) for branch in operand[1]]
        ):
            groups.append(sorted({word for branch in branches for word in branch[0]}))
    groups += [[literal] for literal in dict.fromkeys(literals) if literal]
    groups = [group for group in groups if len(group) <= _MAX_WORDS]
    return sorted(groups, key=lambda group: -min(map(len, group)))[:_MAX_WORD_GROUPS]


def compile_regex(pattern: str) -> Regex:
    """Case is ignored unless it says `(?-i)`. Raises ValueError for an invalid regex."""
    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"it is longer than {MAX_LENGTH:,} characters")
    if "\b" in pattern:
        raise ValueError(r"YAML reads \b in double quotes as a backspace, so use single quotes")
    python = _go_to_python(pattern)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            re.compile(python)
            parsed = _PARSER.parse(python, re.IGNORECASE)
        anchored = any(sign in python for sign in ("^", "$", r"\A", r"\Z", "(?<", "(?!"))
        regex: Regex = {"needs": _required_words(parsed), "anchored": anchored}
        try:
            tree = _tree(parsed, parsed.state.flags)
        except _NeedsBacktracking:
            tree = None
        if tree is None or _nfa_size(tree) > _MAX_NFA_SIZE:
            return {**regex, "python": python}
        # The tree is stored as text, so that it is parsed only if a search gets past `needs`.
        return {**regex, "tree": json.dumps(tree, separators=(",", ":"))}
    except re.error as error:
        raise ValueError(error.msg) from None
    except (RecursionError, OverflowError):
        raise ValueError("it is nested too deeply, or repeats too often") from None


# Translation from Go's syntax

_GO_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\[xpP]\{[^}]*\}|\\[pP].|\\.|\[:\^?\w+:\]|\(\?[imsU]*(?:-[imsU]*)?[:)]"
    r"|\(\?<(?=\w)|\[\^?\]?|\{,|.",
    re.DOTALL,
)
_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z", "alpha": "A-Za-z", "ascii": r"\x00-\x7f", "blank": r"\t\x20",
    "cntrl": r"\x00-\x1f\x7f", "digit": r"\d", "graph": "!-~", "lower": "a-z", "word": r"\w",
    "print": r"\x20-~", "punct": r"!-/:-@\[-`{-~", "space": r"\s", "upper": "A-Z",
    "xdigit": "0-9A-Fa-f", "^digit": r"\D", "^space": r"\S", "^word": r"\W",
}  # fmt: skip
_UNICODE_CLASSES = {r"\pL": r"[^\W\d_]", r"\PL": r"[\W\d_]", r"\pN": r"\d", r"\PN": r"\D"}


def _translate_escape(token: str, in_class: bool) -> str:
    if token.startswith(r"\Q"):
        return re.escape(token[2:].removesuffix(r"\E"))
    if re.fullmatch(r"\\x\{[0-9A-Fa-f]{1,6}\}", token):
        return f"\\U{int(token[3:-1], 16):08x}"
    if token[:2] in (r"\p", r"\P"):
        known = _UNICODE_CLASSES.get(token.replace("{", "").replace("}", ""))
        if known is None or (in_class and known.startswith("[")):
            raise ValueError(f"the Unicode class {token[:30]} is not supported here")
        return known
    return r"\Z" if token == r"\z" else token


def _translate_in_class(token: str) -> str:
    if token.startswith("[:"):
        if token[2:-2] not in _POSIX_CLASSES:
            raise ValueError(f"the class {token[:30]} is not supported")
        return _POSIX_CLASSES[token[2:-2]]
    # Python warns about these characters in a class, since it may give them a meaning one day.
    return re.sub(r"[\[&~|]", r"\\\g<0>", token)


def _translate_flags(token: str) -> str:
    """Drop the flag U, which changes only which match is preferred."""
    return f"(?{token[2:-1].replace('U', '').rstrip('-')}:"


def _go_to_python(pattern: str) -> str:
    """Translate Go's syntax. Python's own, such as a lookahead, is kept. Raises ValueError."""
    out, in_class = [], False
    # Go's `(?i)` lasts to the end of its group, so each open group has a list of its flag groups.
    open_flags: list[list[str]] = [[]]
    for token in _GO_TOKEN.findall(pattern):
        if token.startswith("\\"):
            token = _translate_escape(token, in_class)
        elif in_class:
            in_class = not token.endswith("]") or token.startswith("[:")
            token = _translate_in_class(token)
        elif token.startswith("["):
            in_class = not token.startswith("[:")
        elif token.startswith("(?") and token.endswith(")"):
            token = _translate_flags(token)
            open_flags[-1].append(token)
        elif token.startswith("("):
            open_flags.append([])
            token = {"(": "(", "(?<": "(?P<"}.get(token) or _translate_flags(token)
        elif token == "|":
            token = ")" * len(open_flags[-1]) + "|" + "".join(open_flags[-1])
        elif token == ")" and len(open_flags) > 1:
            token += ")" * len(open_flags.pop())
        out.append(r"\{," if token == "{," else token)
    return "".join(out) + ")" * len(open_flags[0])
