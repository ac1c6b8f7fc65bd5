"""Shell glob patterns, matched against text and against the disk."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.analysis import Analysis

    # A kind, its text, and the alternatives of an extended group such as `!(a|b)`.
    Token = tuple[str, str, list["Pattern"]]

_MAX_PATTERN = 1000
_MAX_GLOB = 4096
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": " \t",
    "digit": "0-9",
    "lower": "a-z",
    "punct": "!-/:-@[-`{-~",
    "space": " \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


class Pattern:
    """A compiled glob. It tracks all reachable positions at once, so it never backtracks."""

    __slots__ = ("tokens",)

    def __init__(self, source: str, extended: bool = True) -> None:
        self.tokens: list[Token] = []
        if len(source) > _MAX_PATTERN:
            self.tokens.append(("text", source, []))
            return
        for name, members in _CLASSES.items():
            source = source.replace(f"[:{name}:]", members)
        pos = 0
        while pos < len(source):
            pos = self._read(source, pos, extended)

    def _read(self, source: str, pos: int, extended: bool) -> int:
        character = source[pos]
        if extended and character in "?*+@!" and (group := _group(source, pos + 1)):
            alternatives, end = group
            self.tokens.append(("group", character, [Pattern(a, False) for a in alternatives]))
            return end
        if character in "*?":
            self.tokens.append((character, "", []))
            return pos + 1
        if character == "[":
            end = source.find("]", pos + (3 if source[pos + 1 : pos + 2] in ("!", "^") else 2))
            if end > 0:
                self.tokens.append(("set", source[pos + 1 : end], []))
                return end + 1
        if character == "\\" and pos + 1 < len(source):
            pos += 1
        before = self.tokens.pop()[1] if self.tokens and self.tokens[-1][0] == "text" else ""
        self.tokens.append(("text", before + source[pos], []))
        return pos + 1

    def literal(self) -> str | None:
        """The pattern as plain text, or None if it has a wildcard."""
        if any(kind != "text" for kind, _, _ in self.tokens):
            return None
        return self.tokens[0][1] if self.tokens else ""

    def matches(self, text: str) -> bool:
        if self.tokens and self.tokens[-1][0] == "text" and not text.endswith(self.tokens[-1][1]):
            return False
        return len(text) in self.ends(text, 0)

    def ends(self, text: str, start: int) -> set[int]:
        """The positions at which a match that begins at `start` can end."""
        reached = {start}
        size = len(text)
        for kind, detail, alternatives in self.tokens:
            if kind == "text":
                reached = {pos + len(detail) for pos in reached if text.startswith(detail, pos)}
            elif kind == "*":
                reached = set(range(min(reached), size + 1))
            elif kind == "?":
                reached = {pos + 1 for pos in reached if pos < size}
            elif kind == "set":
                reached = {pos + 1 for pos in reached if pos < size and _in_set(text[pos], detail)}
            else:
                reached = _group_ends(detail, alternatives, text, reached)
            if not reached:
                break
        return reached


def _group(source: str, start: int) -> tuple[list[str], int] | None:
    end = source.find(")", start) if source.startswith("(", start) else -1
    return (source[start + 1 : end].split("|"), end + 1) if end > 0 else None


def _group_ends(kind: str, alternatives: list[Pattern], text: str, starts: set[int]) -> set[int]:
    def once(start: int) -> set[int]:
        return {end for pattern in alternatives for end in pattern.ends(text, start)}

    if kind == "!":
        return {end for pos in starts for end in set(range(pos, len(text) + 1)) - once(pos)}
    reached = fresh = {end for pos in starts for end in once(pos)}
    while fresh and kind in "*+":
        fresh = {end for pos in fresh for end in once(pos)} - reached
        reached = reached | fresh
    return reached | starts if kind in "*?" else reached


def _in_set(character: str, members: str) -> bool:
    negated = members[0] in "!^"
    pos = 1 if negated else 0
    while pos < len(members):
        is_range = members[pos + 1 : pos + 2] == "-" and pos + 2 < len(members)
        if members[pos] <= character <= members[pos + 2 if is_range else pos]:
            return not negated
        pos += 3 if is_range else 1
    return negated


def is_excluded(name: str, patterns: list[str]) -> bool:
    """Whether an `--exclude` of tar or rsync matches a relative path, or a folder above it."""
    parts = name.replace(os.sep, "/").split("/")[:20]
    spans = ["/".join(parts[a:b]) for b in range(1, len(parts) + 1) for a in range(b)]
    wanted = [Pattern(source.removeprefix("./").strip("/"), False) for source in patterns[:50]]
    return any(pattern.matches(span) for pattern in wanted for span in spans)


def glob(
    analysis: Analysis, cwd: str, source: str, *, hidden: bool = False, deep: bool = False
) -> list[str]:
    """The paths that match a glob. The list ends with UNKNOWN if the budget ran out."""
    if len(source) > _MAX_GLOB:
        return []
    found = [""]
    pieces = source.split("/")
    for number, piece in enumerate(pieces, 1):
        last = number == len(pieces)
        pattern = Pattern(piece)
        literal = pattern.literal()
        if literal is not None:
            found = [path + literal for path in found]
        elif deep and piece == "**":
            found = _descendants(analysis, cwd, found, hidden, with_files=last)
            continue
        else:
            dots = hidden or piece.startswith((".", "\\."))
            found = [
                path + name
                for path in found
                for name in _names(analysis, cwd, path, dots)
                if pattern.matches(name)
            ]
        if not last:
            found = [path + "/" for path in found]
    found = [path for path in found if path and _exists(analysis, analysis.locate(cwd, path))]
    return found if analysis.spend() else [*found, UNKNOWN]


def _exists(analysis: Analysis, path: str) -> bool:
    return os.path.lexists(path) or path in analysis.contents


def _names(analysis: Analysis, cwd: str, folder: str, dots: bool) -> list[str]:
    try:
        names = os.listdir(analysis.locate(cwd, folder)) if analysis.spend() else []
    except OSError:
        return []
    analysis.spend(len(names) // 2)
    return sorted(name for name in names if dots or name[0] != ".")


def _descendants(
    analysis: Analysis, cwd: str, roots: list[str], dots: bool, with_files: bool
) -> list[str]:
    folders = list(roots)
    files = []
    for folder in folders:
        for name in _names(analysis, cwd, folder, dots):
            path = analysis.locate(cwd, folder + name)
            if os.path.isdir(path) and not os.path.islink(path):
                folders.append(f"{folder}{name}/")
            elif with_files:
                files.append(folder + name)
    return folders + files
