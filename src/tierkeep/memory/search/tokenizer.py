"""Splits text into index tokens, and a query into terms that cannot be read as FTS5 syntax."""

from __future__ import annotations

from itertools import groupby, pairwise

MAX_WORDS = 32
# The tokens of an item's metadata and role start with a private-use character, which `split` keeps
# out of all text. FTS5's column filter would do the same, but it reads every row that has the word
# in any column.
METADATA, ROLE = "\ue000", "\ue001"
MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
# Thai and Lao, Burmese, Khmer, kana and Han have no spaces. Korean joins particles to its words.
_UNSPACED = (
    ("\u0e00", "\u0eff"), ("\u1000", "\u109f"), ("\u1780", "\u17ff"), ("\u3005", "\u30ff"),
    ("\u3400", "\u9fff"), ("\uac00", "\ud7af"), ("\U00020000", "\U0003ffff"),
)  # fmt: skip
_STOP_WORDS = """a about after all also am an and any are as at be been before being both but by
can could d did do does doing during for from had has have having he her hers him his how i if in
into is it its ll m many me might much my of on or our re s she should so some such t than that
the their them then there these they this those to us ve was we were what when where which while
who whom whose why will with would you your"""
_STOP = frozenset(_STOP_WORDS.split())
# The forms that the Porter stemmer does not bring together.
_IRREGULAR = """alias/aliases status/statuses
become/became begin/began/begun break/broke/broken bring/brought build/built
buy/bought catch/caught child/children choose/chose/chosen come/came draw/drew/drawn
drive/drove/driven eat/ate/eaten fall/fell/fallen feel/felt find/found fly/flew/flown
forget/forgot/forgotten freeze/froze/frozen get/got/gotten give/gave/given go/went/gone/goes
grow/grew/grown hang/hung hear/heard hide/hid/hidden hold/held index/indices keep/kept
know/knew/known lead/led leave/left lose/lost make/made meet/met pay/paid person/people run/ran
say/said see/saw/seen sell/sold send/sent sing/sang/sung speak/spoke/spoken spend/spent
take/took/taken teach/taught tell/told think/thought throw/threw/thrown win/won
write/wrote/written"""
_FORMS = {form: group for group in _IRREGULAR.split() for form in group.split("/")}
_PUNCTUATION = {code: " " for code in range(128) if not chr(code).isalnum()}


class Term:
    """A word or a phrase. A phrase only adds to what its own words have found."""

    def __init__(self, word: str, *, is_phrase: bool = False) -> None:
        self.word = word
        self.is_phrase = is_phrase

    def count_in(self, words: str) -> int:
        """Estimate how often it occurs in any form. Each of `words` has a space on both sides."""
        is_short = len(self.word) < 4
        return words.count(
            f" {self.word} " if is_short else f" {self.word[: max(4, len(self.word) - 3)]}"
        )

    def match(self, prefix: str = "") -> str:
        """Return an FTS5 expression that matches any form of the term."""
        forms = _FORMS.get(self.word, self.word).split("/")
        return "(" + " OR ".join([f'"{prefix}{f.replace(" ", " " + prefix)}"' for f in forms]) + ")"


def _class_of(char: str) -> str:
    if char >= "\u0e00" and any(first <= char <= last for first, last in _UNSPACED):
        return "unspaced" if char.isalnum() else ""
    if char.isalnum():
        return "word"
    from unicodedata import category

    # The vowel signs of Indic scripts, and accents, belong to their word.
    return "word" if category(char)[0] == "M" and char < "\u2000" else ""


def split(text: str) -> list[str]:
    """Runs of letters and digits."""
    if text.isascii():
        return text.translate(_PUNCTUATION).split()
    from unicodedata import normalize

    found = []
    for piece in normalize("NFKC", text).translate(_PUNCTUATION).split():
        if piece.isascii():
            found.append(piece)
        else:
            found += ["".join(run) for kind, run in groupby(piece, _class_of) if kind]
    return found


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and _class_of(word[0]) == "unspaced"


def _pairs(word: str) -> list[str]:
    return [a + b for a, b in pairwise(word)]


def _camel_case_parts(word: str) -> list[str]:
    """Split a word such as parseHTTPHeader into its parts. Any other word has none."""
    if word.islower() or word.istitle() or word.isupper() or word.isdigit():
        return []
    cuts = [
        at
        for at in range(1, len(word))
        if word[at].isupper() and (not word[at - 1].isupper() or word[at + 1 : at + 2].islower())
    ]
    return [word[a:b] for a, b in pairwise([0, *cuts, len(word)])] if cuts else []


def index_tokens(text: str, prefix: str = "") -> str:
    """Return the words in order, so that phrases match, followed by their searchable parts."""
    words, parts = [], []
    for word in split(text):
        if _is_unspaced(word):
            words += _pairs(word)
            parts += list(word)
        else:
            words.append(word)
            parts += _camel_case_parts(word)
    return " ".join([prefix + word for word in words + parts])


def content_words(text: str) -> list[str]:
    """A text's lower-case words and their parts, without stop words."""
    return [word for word in index_tokens(text).lower().split() if word not in _STOP]


def date_words(day: str) -> str:
    """Spell a day such as 2026-05-06 in the ways that a query might."""
    year, month, number = day[:4], day[5:7], day[8:10].lstrip("0")
    if not (month.isdecimal() and 1 <= int(month) <= 12):
        return ""
    name = MONTHS[int(month) - 1]
    return f"{number} {name} {year} {name} {number} {day}"


def is_small_number(word: str) -> bool:
    return word.isdecimal() and len(word) <= 2


def terms(query: str) -> list[Term]:
    """Return the query's words other than stop words, and each adjacent pair as a phrase."""
    sequence: list[str] = []
    parts: list[str] = []
    for word in split(query):
        if _is_unspaced(word):
            sequence += _pairs(word) or [word]
        else:
            is_ordinal = word[:-2].isdecimal() and word[-2:] in ("st", "nd", "rd", "th")
            sequence.append(word.lower())
            parts += (
                [word[:-2]] if is_ordinal else [part.lower() for part in _camel_case_parts(word)]
            )
    names_a_month = "May" in query or any(char.isdigit() for char in query)
    stop_words = _STOP if names_a_month else _STOP | {"may"}
    meaningful = [word for word in sequence + parts if word not in stop_words] or sequence
    kept = list(dict.fromkeys(meaningful))[:MAX_WORDS]
    phrases = [f"{a} {b}" for a, b in pairwise(sequence) if a in kept and b in kept]
    joined = [Term(phrase, is_phrase=True) for phrase in dict.fromkeys(phrases)]
    return [Term(word) for word in kept] + joined[:MAX_WORDS]
