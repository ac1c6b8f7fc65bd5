"""Decides which entries match a prompt or a failure so clearly that they are worth recalling.

A long prompt is compared with each entry by cosine similarity. A short one shares only a word or
two with the right entry, so there the question is how likely that is to be a coincidence.
"""

from __future__ import annotations

from math import log, prod, sqrt

from tierkeep.memory.recall import lookup
from tierkeep.memory.recall.common_words import is_common
from tierkeep.memory.search import index, tokenizer
from tierkeep.memory.search.matcher import Matcher, sql_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from tierkeep.memory.search.items import Item

# These limits bound the time of a lookup.
_MAX_CHARACTERS, _MAX_WORDS, _MAX_ROWS, _CANDIDATES = 4000, 48, 300, 25
_COUNTED_CHARACTERS = 1000

# A long prompt's best entry must stand this far above half the similarity of the also-rans.
_MIN_SIMILARITY = 0.166
_ALSO_RANS = slice(3, 10)
_MIN_SHARED, _MIN_SHARED_UNCOMMON = 3, 2
# Other entries come with it if they are at least this share as similar.
_RUNNER_UP = 0.6
# The prompt's rare words weigh a little more than their rarity, since the entry's do not.
_RARITY_POWER = 1.3
# A word that no entry has counts at this share towards the prompt's length.
_UNKNOWN_WORD = 0.5

# An uncommon word that one entry has is taken to come up by chance once in this many times.
_SAMPLE = 36
# In a larger memory such a word is rarer, though not in proportion. Only errors and the shortest
# prompts get that allowance, and long prompts are judged by similarity alone.
_SAMPLE_GROWTH = 0.7
_SHORTEST_WORDS, _SHORT_WORDS = 6, 16
_CHANCE_OF_COMMON_WORD = 0.5
# The highest coincidence that is recalled. An error is not what the person asked about.
_MAX_FOR_PROMPT, _MAX_FOR_ERROR = 18, 3
# Other entries come with the best if their coincidence is at most this many times as high.
_RUNNER_UP_FACTOR = 4
# If more entries than this name a command, that alone does not explain its failure.
_MAX_NAMING_COMMAND = 5
_WARNINGS = (
    "fail", "error", "break", "broke", "crash", "hang", "instead", "never", "not ", "n't", "need",
    "must", "only", "require", "first", "before", "unless", "wrong", "flaky", "use ",
)  # fmt: skip


class Word:
    """A word of the query, and the rows of the entries that have it."""

    def __init__(self, matcher: Matcher, word: str, times: int) -> None:
        self.term = tokenizer.Term(word)
        self.is_common = is_common(word)
        self.rows = matcher.rows(self.term.match(), _MAX_ROWS, newest=False)
        # Counting more would take long, and such a word weighs little anyway.
        self.is_cut = len(self.rows) == _MAX_ROWS
        self.count = max(_MAX_ROWS, matcher.total // 6) if self.is_cut else len(self.rows)
        rarity = log(1 + matcher.total / max(self.count, 1))
        self.weight = rarity**_RARITY_POWER * _damped(times) * (1 if self.rows else _UNKNOWN_WORD)


class Candidate:
    """An entry, the query's words that it shares, and how alike the two are."""

    def __init__(self, row: int, item: Item, words: list[Word], query_length: float) -> None:
        self.item = item
        own = tokenizer.content_words(item["text"][:_COUNTED_CHARACTERS])
        joined = f" {' '.join(own)} "
        self.shared = [w for w in words if row in w.rows or (w.is_cut and w.term.count_in(joined))]
        self.uncommon = [word for word in self.shared if not word.is_common]
        length = sqrt(sum([_damped(count) ** 2 for count in _counted(own).values()]))
        product = sum([word.weight * _damped(word.term.count_in(joined)) for word in self.shared])
        self.similarity = product / query_length / max(length, 2)


def _damped(count: int) -> float:
    return 1 + log(count) if count > 1 else 1


def _counted(words: list[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts


def _words(matcher: Matcher, text: str) -> list[Word]:
    """A name such as parseHeader is one word if an entry has it, and otherwise also its parts."""
    spoken = []
    for word in tokenizer.split(text[:_MAX_CHARACTERS]):
        forms = tokenizer.content_words(word)
        has_parts = len(forms) > 1 and forms[0] == word.lower()
        is_known = has_parts and matcher.rows(tokenizer.Term(forms[0]).match(), 1)
        spoken += forms[:1] if is_known else forms
    counts = _counted(spoken)
    words: dict[object, Word] = {}
    for word in sorted(counts, key=is_common)[:_MAX_WORDS]:
        found = Word(matcher, word, counts[word])
        words.setdefault((word[:4], frozenset(found.rows)), found)  # "slot" and "slots" are one.
    return list(words.values())


class Search:
    """Compares texts with an agent's entries."""

    def __init__(self, db: Connection, agent: str) -> None:
        self._db = db
        self._agent = agent
        self.matcher = Matcher(db, {}, (agent, index.SHARED))

    def items(self, rows: list[int]) -> dict[int, Item]:
        return lookup.select(self._db, self._agent, f"row IN {sql_list(rows)}")

    def candidates(self, words: list[Word], most: int = _CANDIDATES) -> list[Candidate]:
        """The entries that share most with the words, most similar first."""
        scores: dict[int, float] = {}
        for word in words:
            for row in () if word.is_cut and scores else word.rows:
                scores[row] = scores.get(row, 0) + word.weight
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:most]
        length = sqrt(sum([word.weight**2 for word in words])) or 1
        found = [Candidate(row, item, words, length) for row, item in self.items(best).items()]
        return sorted(found, key=lambda one: (one.similarity, one.item.get("at", "")), reverse=True)

    def beyond_coincidence(
        self, found: list[Candidate], length: int, limit: float, growth: float
    ) -> list[Item]:
        """Coincidence grows with the entries and the query's `length`. Each match lowers it."""
        entries = max(self.matcher.total, _SAMPLE)
        sample = _SAMPLE * (entries / _SAMPLE) ** growth

        def coincidence(candidate: Candidate) -> float:
            chances = [
                _CHANCE_OF_COMMON_WORD if word.is_common else word.count / (word.count + sample)
                for word in candidate.shared
            ]
            return float(entries * length**1.5 * prod(chances))

        ranked = sorted([one for one in found if one.uncommon], key=coincidence)
        limit = min(limit, coincidence(ranked[0]) * _RUNNER_UP_FACTOR) if ranked else 0
        return [one.item for one in ranked if coincidence(one) <= limit]


def _clearly_similar(found: list[Candidate]) -> list[Item]:
    sharing = [
        one
        for one in found
        if len(one.shared) >= _MIN_SHARED and len(one.uncommon) >= _MIN_SHARED_UNCOMMON
    ]
    others = sum([one.similarity for one in found[_ALSO_RANS]]) / (
        _ALSO_RANS.stop - _ALSO_RANS.start
    )
    if not sharing or sharing[0].similarity - others / 2 < _MIN_SIMILARITY:
        return []
    return [one.item for one in sharing if one.similarity >= _RUNNER_UP * sharing[0].similarity]


def for_prompt(db: Connection, agent: str, prompt: str) -> list[Item]:
    search = Search(db, agent)
    words = _words(search.matcher, prompt)
    if all(word.is_common or not word.rows for word in words):
        return []
    found = search.candidates(words)
    if (similar := _clearly_similar(found)) or len(words) > _SHORT_WORDS:
        return similar
    growth = _SAMPLE_GROWTH if len(words) <= _SHORTEST_WORDS else 0
    return search.beyond_coincidence(found, len(words), _MAX_FOR_PROMPT, growth)


def best_matches(db: Connection, agent: str, text: str) -> list[Item]:
    """The entries that are most like a text, however little."""
    search = Search(db, agent)
    return [one.item for one in search.candidates(_words(search.matcher, text))]


def _warns_against(item: Item, job: str, command: str) -> bool:
    """An entry that also gives a longer form of the command, which was used, has been heeded."""
    from tierkeep.memory import command_lessons

    instead = command_lessons.of(lookup.fields_of(item))[1]
    forms = [
        set(command_lessons.words_of(form)) for form in [*item["text"].split("`")[1::2], instead]
    ]
    is_heeded = any(
        set(job.split()) < form and command_lessons.has_words(command, form) for form in forms
    ) and (bool(instead) or set(job.split()) in forms)
    clauses = item["text"].lower().replace("; ", ". ").split(". ")
    about = " ".join([clause for clause in clauses if job.lower() in clause])
    warns = "commands" in item or any(word in about for word in _WARNINGS)
    return warns and not is_heeded


def for_failure(
    db: Connection, agent: str, command: str, jobs: list[str], errors: list[str]
) -> list[Item]:
    """The entries that name one of the errors, and then those that warn against one of the jobs.

    A job is a program and its subcommand, such as `npm test`.
    """
    search, found = Search(db, agent), []
    for line in errors:
        # A path's folders are in many messages, and would each count as a shared word.
        words = _words(search.matcher, " ".join([w.rpartition("/")[2] for w in line.split()]))
        found += search.beyond_coincidence(
            search.candidates(words, 8), len(words), _MAX_FOR_ERROR, _SAMPLE_GROWTH
        )
    for job in jobs:
        phrase = tokenizer.Term(" ".join(tokenizer.split(job.lower()))).match()
        rows = search.matcher.rows(phrase, _MAX_NAMING_COMMAND + 1)
        if len(rows) <= _MAX_NAMING_COMMAND:
            named = search.items(list(rows)).values()
            found += [item for item in named if _warns_against(item, job, command)]
    ids = [item["id"] for item in found]
    return sorted(found, key=lambda item: -ids.count(item["id"]))
