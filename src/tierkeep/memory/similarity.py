"""Compares texts by their words, to find entries that say the same thing."""

from __future__ import annotations

from tierkeep.workspace.text_files import normalize_unicode

_PUNCTUATION = ".,;:!?*_`\"'()[]“”‘’。、，"
_STOP_WORDS = {
    "a", "an", "and", "are", "as", "at", "be", "by", "do", "does", "for", "in", "is", "it", "of",
    "on", "that", "the", "this", "to", "was", "we", "with", "you",
}  # fmt: skip
_NEGATIONS = frozenset(("no", "not", "never", "cannot", "without", "avoid"))
_NOT = "not"


def normalize(text: str) -> str:
    """A text without its case, spacing and the punctuation around words."""
    words = [word.strip(_PUNCTUATION) for word in normalize_unicode(text).casefold().split()]
    return " ".join(filter(None, words)) or text


def _stem(word: str) -> str:
    if word in _NEGATIONS or word.endswith(("n't", "n’t")):
        return _NOT
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)
    return word


def stems(text: str) -> list[str]:
    """A text's words in order, without stop words and endings."""
    found = []
    for word in normalize(text).split():
        if max(word) >= "\u2e80":  # Chinese and Japanese have no spaces, so use character pairs.
            found += [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
        elif word not in _STOP_WORDS:
            found.append(_stem(word))
    return found


def terms(text: str) -> set[str]:
    return set(stems(text))


def are_similar(one: set[str], other: set[str]) -> bool:
    shared = len(one & other)
    return shared >= 2 and shared >= 0.6 * len(one | other)


def covers(passage: set[str], claim: set[str]) -> bool:
    """Whether a passage states a claim. A much longer or a negated passage does not count."""
    if not claim or (_NOT in passage) != (_NOT in claim) or len(passage) > 3 * len(claim):
        return False
    return len(passage & claim) >= 0.9 * len(claim)
