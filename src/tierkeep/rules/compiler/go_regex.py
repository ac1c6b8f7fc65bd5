"""A regular expression in Go's syntax, as gh-hookflow's users write it, in Python's."""

from __future__ import annotations

import re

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
