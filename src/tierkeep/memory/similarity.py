"""Whether two texts say the same, by their words alone."""

from __future__ import annotations

from tierkeep.workspace.text_files import normalize_unicode

_EDGES = ".,;:!?*_`\"'()[]“”‘’。、，"
_FILLERS = frozenset(
    ("a", "an", "and", "are", "as", "at", "be", "by", "do", "does", "for", "in", "is", "it")
) | {"of", "on", "that", "the", "this", "to", "was", "we", "with", "you"}
_NEGATIONS = frozenset(("no", "not", "never", "cannot", "without", "avoid"))
_NOT = "not"


def normalize(text: str) -> str:
    """A text without its case, spacing and the punctuation around words."""
    words = [word.strip(_EDGES) for word in normalize_unicode(text).casefold().split()]
    return " ".join(filter(None, words)) or text


def _stem(word: str) -> str:
    if word in _NEGATIONS or word.endswith(("n't", "n’t")):
        return _NOT
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)
    return word


def terms(text: str) -> set[str]:
    found = set()
    for word in normalize(text).split():
        if max(word) >= "\u2e80":  # Chinese and Japanese have no spaces, so pairs stand for words
            found.update([word[at : at + 2] for at in range(max(len(word) - 1, 1))])
        elif word not in _FILLERS:
            found.add(_stem(word))
    return found


def are_similar(one: set[str], other: set[str]) -> bool:
    shared = len(one & other)
    return shared >= 2 and shared >= 0.6 * len(one | other)


def covers(passage: set[str], claim: set[str]) -> bool:
    """A long passage has the words of many claims, and a negated one says the opposite."""
    if not claim or (_NOT in passage) != (_NOT in claim) or len(passage) > 3 * len(claim):
        return False
    return len(passage & claim) >= 0.9 * len(claim)
