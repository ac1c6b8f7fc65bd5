"""Evaluation of `[[`, `[` and `test` conditions, where the result can be known in advance."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.analysis import Analysis

_MAX_TEXT = 1000
_FILE_TESTS = {"-d": os.path.isdir, "-e": os.path.exists, "-f": os.path.isfile}


def matches(text: str, pattern: str) -> bool | None:
    if UNKNOWN in text + pattern or len(text) > _MAX_TEXT:
        return None
    from tierkeep.shell.patterns import Pattern

    return Pattern(pattern).matches(text)


def evaluate(analysis: Analysis, cwd: str, words: list[str], patterns: bool) -> bool | None:
    """The result, or None if unknown. `patterns` is set for `[[`, where `==` matches a glob."""
    if "(" in words:
        return None
    either, both = ("||", "&&") if patterns else ("-o", "-a")
    alternatives = []
    for group in _split(words, either):
        results = [_test(analysis, cwd, test, patterns) for test in _split(group, both)]
        alternatives.append(_combine(results, decisive=False))
    return _combine(alternatives, decisive=True)


def _combine(results: list[bool | None], decisive: bool) -> bool | None:
    """Three-valued AND if `decisive` is False, and OR if it is True."""
    if decisive in results:
        return decisive
    return None if None in results else not decisive


def _split(words: list[str], operator: str) -> list[list[str]]:
    groups: list[list[str]] = [[]]
    for word in words:
        if word == operator:
            groups.append([])
        else:
            groups[-1].append(word)
    return groups


def _test(analysis: Analysis, cwd: str, words: list[str], patterns: bool) -> bool | None:
    negated = words[:1] == ["!"]
    words = words[1:] if negated else words
    result = None
    if UNKNOWN in "".join(words):
        return None
    if len(words) == 2 and words[0] in ("-n", "-z"):
        result = bool(words[1]) == (words[0] == "-n")
    elif len(words) == 2 and words[0] in _FILE_TESTS:
        result = _file_test(analysis, words[0], analysis.locate(cwd, words[1]))
    elif len(words) == 3 and words[1] in ("=", "==", "!="):
        result = matches(words[0], words[2]) if patterns else words[0] == words[2]
        negated ^= words[1] == "!="
    elif len(words) == 3 and words[1] == "=~":
        from tierkeep.shell.regexes import search

        result = search(analysis, words[2], words[0], extended=True)
    return None if result is None else result != negated


def _file_test(analysis: Analysis, test: str, path: str) -> bool | None:
    """The result of a file test, or None if the file is missing or may have been removed."""
    writes = analysis.effects.writes
    if not os.path.exists(path) or not analysis.spend(len(writes) // 4):
        return None
    below = os.path.join(os.path.normpath(path), "")
    if any(
        write.action != "write" and below.startswith(os.path.join(os.path.normpath(write.path), ""))
        for write in writes
    ):
        return None
    found = _FILE_TESTS[test](path)
    # An unknown program may have removed the file, but is unlikely to have changed its type.
    return None if found and analysis.effects.opaque else found
