"""A team's regular expression, in the form that `governance.searching` runs.

Python's own parser reads it. The result is the words that any match must hold, which settle most
calls, and a tree for `governance.automaton`.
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
_MOST_STEPS = 10_000
_MOST_GROUPS, _MOST_WORDS = 3, 200
_PARSER = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
_CLASSES = {"DIGIT": "d", "SPACE": "s", "WORD": "w"}
_PLACES = {"BEGINNING_STRING": "A", "END_STRING": "Z", "BOUNDARY": "b", "NON_BOUNDARY": "B"}
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT")


class _NeedsBacktracking(Exception):
    pass


def _set(items: Any, flags: int) -> list[Any]:
    ranges: list[int] = []
    negated, classes = False, ""
    for kind, term in items:
        if kind.name == "NEGATE":
            negated = True
        elif kind.name == "CATEGORY":
            letter = _CLASSES[term.name.rpartition("_")[2]]
            classes += letter.upper() if "_NOT_" in term.name else letter
        else:
            ranges += term if kind.name == "RANGE" else (term, term)
    return ["set", negated, bool(flags & re.IGNORECASE), ranges, classes]


def _node(kind: str, term: Any, flags: int) -> Any:
    fold = bool(flags & re.IGNORECASE)
    if kind in ("LITERAL", "NOT_LITERAL"):
        exact = ["set", kind == "NOT_LITERAL", fold, [term, term], ""]
        return chr(term) if kind == "LITERAL" and fold else exact
    if kind == "ANY":
        return ["set", True, False, [] if flags & re.DOTALL else [10, 10], ""]
    if kind == "IN":
        return _set(term, flags)
    if kind == "AT":
        start, end = "^$" if flags & re.MULTILINE else "AE"
        return ["at", {**_PLACES, "BEGINNING": start, "END": end}[term.name[3:]]]
    if kind == "BRANCH":
        return ["or", *[_tree(way, flags) for way in term[1]]]
    if kind == "SUBPATTERN":
        return _tree(term[3], (flags | term[1]) & ~term[2])
    if kind in _REPEATS:
        most = None if term[1] == _PARSER.MAXREPEAT else term[1]
        return ["times", term[0], most, _tree(term[2], flags)]
    raise _NeedsBacktracking


def _tree(parsed: Any, flags: int) -> Any:
    if flags & re.ASCII:
        raise _NeedsBacktracking
    parts: list[Any] = []
    for kind, term in parsed:
        node = _node(kind.name, term, flags)
        if isinstance(node, str) and parts and isinstance(parts[-1], str):
            parts[-1] += node
        else:
            parts.append(node)
    return parts[0] if len(parts) == 1 else ["all", *parts]


def _steps(node: Any) -> int:
    if isinstance(node, str):
        return len(node)
    if node[0] == "times":
        return int((node[2] or node[1] + 1) * (1 + _steps(node[3])))
    return 1 + sum(map(_steps, node[1:])) if node[0] in ("all", "or") else 1


def _needs(parsed: Any) -> list[list[str]]:
    """Groups of words, the most telling first. A match holds one word of each."""
    groups: list[list[str]] = []
    runs = [""]
    for kind, term in parsed:
        if kind.name == "LITERAL":
            runs[-1] += chr(term).casefold()
            continue
        runs.append("")
        if kind.name == "SUBPATTERN" or (kind.name in _REPEATS and term[0]):
            groups += _needs(term[-1])
        elif kind.name == "BRANCH" and all(ways := [_needs(way) for way in term[1]]):
            groups.append(sorted({word for way in ways for word in way[0]}))
    groups += [[run] for run in dict.fromkeys(runs) if run]
    groups = [group for group in groups if len(group) <= _MOST_WORDS]
    return sorted(groups, key=lambda group: -min(map(len, group)))[:_MOST_GROUPS]


def compile_regex(pattern: str) -> Regex:
    """Case is ignored unless it says `(?-i)`. Raises ValueError for what is no expression."""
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
        facts: Regex = {"needs": _needs(parsed), "anchored": anchored}
        try:
            tree = _tree(parsed, parsed.state.flags)
        except _NeedsBacktracking:
            tree = None
        if tree is None or _steps(tree) > _MOST_STEPS:
            return {**facts, "python": python}
        # As text, so that only a search which gets past `needs` pays for reading it.
        return {**facts, "tree": json.dumps(tree, separators=(",", ":"))}
    except re.error as error:
        raise ValueError(error.msg) from None
    except (RecursionError, OverflowError):
        raise ValueError("it is nested too deeply, or repeats too often") from None


_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\[xpP]\{[^}]*\}|\\[pP].|\\.|\[:\^?\w+:\]|\(\?[imsU]*(?:-[imsU]*)?[:)]"
    r"|\(\?<(?=\w)|\[\^?\]?|\{,|.",
    re.DOTALL,
)
_POSIX = {
    **{"alnum": "0-9A-Za-z", "alpha": "A-Za-z", "ascii": r"\x00-\x7f", "blank": r"\t\x20"},
    **{"cntrl": r"\x00-\x1f\x7f", "digit": r"\d", "graph": "!-~", "lower": "a-z", "word": r"\w"},
    **{"print": r"\x20-~", "punct": r"!-/:-@\[-`{-~", "space": r"\s", "upper": "A-Z"},
    **{"xdigit": "0-9A-Fa-f", "^digit": r"\D", "^space": r"\S", "^word": r"\W"},
}
_UNICODE = {r"\pL": r"[^\W\d_]", r"\PL": r"[\W\d_]", r"\pN": r"\d", r"\PN": r"\D"}


def _escape(token: str, in_class: bool) -> str:
    if token.startswith(r"\Q"):
        return re.escape(token[2:].removesuffix(r"\E"))
    if re.fullmatch(r"\\x\{[0-9A-Fa-f]{1,6}\}", token):
        return f"\\U{int(token[3:-1], 16):08x}"
    if token[:2] in (r"\p", r"\P"):
        known = _UNICODE.get(token.replace("{", "").replace("}", ""))
        if known is None or (in_class and known.startswith("[")):
            raise ValueError(f"the Unicode class {token[:30]} is not supported here")
        return known
    return r"\Z" if token == r"\z" else token


def _in_class(token: str) -> str:
    if token.startswith("[:"):
        if token[2:-2] not in _POSIX:
            raise ValueError(f"the class {token[:30]} is not supported")
        return _POSIX[token[2:-2]]
    # Python warns of these, as it may one day give them a meaning.
    return re.sub(r"[\[&~|]", r"\\\g<0>", token)


def _flags(token: str) -> str:
    """U only says which match is preferred."""
    return f"(?{token[2:-1].replace('U', '').rstrip('-')}:"


def _go_to_python(pattern: str) -> str:
    """What only Python knows, such as looking ahead, passes through. Raises ValueError."""
    out, in_class = [], False
    # Go's `(?i)` holds to the end of its group. These are those still open, for each group.
    scopes: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token.startswith("\\"):
            token = _escape(token, in_class)
        elif in_class:
            in_class = not token.endswith("]") or token.startswith("[:")
            token = _in_class(token)
        elif token.startswith("["):
            in_class = not token.startswith("[:")
        elif token.startswith("(?") and token.endswith(")"):
            token = _flags(token)
            scopes[-1].append(token)
        elif token.startswith("("):
            scopes.append([])
            token = {"(": "(", "(?<": "(?P<"}.get(token) or _flags(token)
        elif token == "|":
            token = ")" * len(scopes[-1]) + "|" + "".join(scopes[-1])
        elif token == ")" and len(scopes) > 1:
            token += ")" * len(scopes.pop())
        out.append(r"\{," if token == "{," else token)
    return "".join(out) + ")" * len(scopes[0])
