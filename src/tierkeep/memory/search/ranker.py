"""Putting what a query matches in order, best first."""

from __future__ import annotations

from math import log

from tierkeep.memory.search import tokenizer
from tierkeep.memory.search.index import FILTERS, POSITION_BITS, facet
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from tierkeep.memory.search.items import Item

    pass
    from collections.abc import Iterable

# A word weighs its rarity, and the numbers below are shares of that or factors of the sum.
# What a word is worth to a scope's record when another record holds it, by how far away that is.
# An answer seldom repeats the words of the question before it.
NEAR = {-1: 0.5, 1: 0.4, -2: 0.4, 2: 0.3}
AFTER_A_QUESTION = 0.8
SAME_DAY = 0.2
PHRASE = 0.3
# Alone, the 7 of a version or an address says little, and is seldom a day.
SMALL_NUMBER = 0.2
# A query that names a role asks what that role said, more than where others name it.
NAMED_ROLE = 1.6
ROLE_IN_TEXT = 0.2
# The further a text runs past a paragraph's characters, the more of its matches are chance.
PARAGRAPH, LENGTH_PENALTY = 300, 0.15
SUPERSEDED = 0.6

CANDIDATES = 150
# How many rows of common words a search reads, beyond those of its rarest few terms.
ROWS_READ, ALWAYS_KEPT = 12_000, 3
# A word in more rows than this puts forward only that many, which bounds the time of a search.
MOST_ROWS = 1_000
_MOST_COUNTED = 10_000


class Matches:
    """The rows that an expression matches: all of them, unless it `is_common`."""

    __slots__ = ("count", "expression", "is_common", "rarity", "rows")

    def __init__(self, expression: str, rows: set[int], count: int, total: int) -> None:
        self.expression = expression
        self.rows = rows
        self.count = count
        self.is_common = count > len(rows)
        # BM25's inverse document frequency, among what is searched.
        self.rarity = log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def sql_list(rows: Iterable[int]) -> str:
    return f"({','.join(map(str, rows))})"


class Matcher:
    def __init__(self, db: Connection, filters: dict[str, str]) -> None:
        self.db = db
        facets = [f'"{facet(name, filters[name])}"' for name in FILTERS if name in filters]
        self._facets = "".join([f" AND {one}" for one in facets])
        self._days = []
        if "since" in filters or "until" in filters:
            self._days = [filters.get("since", "0"), filters.get("until", "9999-99")]
        if facets:
            self.total = self._count(facets[0])
        else:
            self.total = db.execute("SELECT total(items) FROM paths").fetchone()[0]

    def _count(self, expression: str, most: int = -1) -> int:
        counting = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"
        return int(self.db.execute(counting, [expression + self._facets, most]).fetchone()[0])

    def rows(self, expression: str, most: int = MOST_ROWS) -> set[int]:
        days = " AND (SELECT day FROM items WHERE items.row = words.rowid) BETWEEN ? AND ?"
        # One string is quicker to hand over than a row for each.
        (found,) = self.db.execute(
            "SELECT group_concat(row) FROM (SELECT rowid AS row FROM words WHERE words MATCH ?"
            f"{days * bool(self._days)} ORDER BY rowid DESC LIMIT {most})",
            [expression + self._facets, *self._days],
        ).fetchone()
        return set(map(int, found.split(","))) if found else set()

    def find(self, expression: str) -> Matches:
        rows = self.rows(expression)
        count = self._count(expression, _MOST_COUNTED) if len(rows) == MOST_ROWS else len(rows)
        if count == _MOST_COUNTED:  # such a word weighs too little to be worth counting on
            count = int((count * self.total) ** 0.5)
        return Matches(expression, rows, count, self.total)

    def complete(self, matches: Matches, among: set[int]) -> None:
        """Find a common word in the rows that others put forward."""
        if matches.is_common and (unknown := among - matches.rows):
            # The plus keeps SQLite from starting the match afresh for each row.
            found = self.db.execute(
                "SELECT rowid FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? "
                f"AND +rowid IN {sql_list(unknown)}",
                [matches.expression + self._facets, min(unknown), max(unknown)],
            )
            matches.rows.update([row for (row,) in found])


class Hit:
    """`is_near` where it holds no word of the query, and is found for its neighbours."""

    __slots__ = ("is_near", "item", "row", "score", "superseded_by")

    def __init__(self, row: int, item: Item) -> None:
        self.row = row
        self.item = item
        self.score = 0.0
        self.is_near = False
        self.superseded_by = ""


class _Evidence:
    """One term's matches, in the items' text and in what is known about them."""

    __slots__ = ("about", "about_weight", "body", "body_weight")

    def __init__(self, matcher: Matcher, term: tokenizer.Term, is_role: bool) -> None:
        self.body = matcher.find(term.match())
        self.about = matcher.find(term.match(tokenizer.ABOUT))
        weight = PHRASE if term.is_phrase else 1
        self.body_weight = weight * (
            self.about.rarity * ROLE_IN_TEXT if is_role else self.body.rarity
        )
        # A date or an id counts in full. Another word is no rarer for being in one heading.
        self.about_weight = self.about.rarity
        if (
            not any(char.isdigit() for char in term.word)
            and term.word.title() not in tokenizer.MONTHS
        ):
            self.about_weight = weight * min(self.about.rarity, self.body.rarity) / 2
        if tokenizer.is_small_number(term.word):
            self.body_weight *= SMALL_NUMBER
            self.about_weight *= SMALL_NUMBER


def _leaders(evidence: list[_Evidence], most: int, among: set[int] | None = None) -> list[int]:
    scores: dict[int, float] = {}
    for one in evidence:
        for matches, weight in ((one.body, one.body_weight), (one.about, one.about_weight)):
            for row in matches.rows if among is None else matches.rows & among:
                scores[row] = scores.get(row, 0) + weight
    return sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)[:most]


def _drop_the_commonest(evidence: list[_Evidence]) -> list[Matches]:
    """Returns the common words that stay. The others say least and would take longest."""
    every = [matches for one in evidence for matches in (one.body, one.about) if matches.rows]
    rows, kept = 0, []
    for place, matches in enumerate(sorted(every, key=lambda matches: matches.count)):
        if matches.is_common:
            rows += matches.count
            if rows <= ROWS_READ or place < ALWAYS_KEPT:
                kept.append(matches)
            else:
                matches.rows.clear()
    return kept


def _candidates(matcher: Matcher, evidence: list[_Evidence], most: int) -> list[int]:
    common = _drop_the_commonest(evidence)
    if len(common) > 1:  # words that are common apart may be rare together
        together = matcher.rows(" AND ".join([matches.expression for matches in common]), most)
        for matches in common:
            matches.rows |= together
    likely = set(_leaders(evidence, 10 * most)) if common else None
    for matches in common:
        matcher.complete(matches, likely or set())
    return _leaders(evidence, most, likely)


def _fetch(db: Connection, rows: set[int]) -> dict[int, Hit]:
    found = db.execute(f"SELECT row, item FROM items WHERE row IN {sql_list(rows)}")
    return {row: Hit(row, jsontext.loads(item)) for row, item in found}


def _sitting(hit: Hit) -> tuple[int, str]:
    return hit.row >> POSITION_BITS, hit.item.get("at", "")[:10]


def _shares(hit: Hit, hits: dict[int, Hit]) -> list[tuple[int, float]]:
    """The rows whose words count for a hit, and by how much."""
    found = [(hit.row, 1.0)]
    for step, share in NEAR.items() if "scope" in hit.item else ():
        other = hits.get(hit.row + step)
        if other and _sitting(other) == _sitting(hit):
            asks = step == -1 and any(mark in other.item["text"] for mark in "?？")
            found.append((other.row, AFTER_A_QUESTION if asks else share))
    return sorted(found, key=lambda pair: -pair[1])


def _score(hits: dict[int, Hit], evidence: list[_Evidence], roles: set[str]) -> None:
    talk = {row: _sitting(hit) for row, hit in hits.items() if "scope" in hit.item}
    sittings = [{talk[row] for row in one.body.rows & talk.keys()} for one in evidence]
    for row, hit in hits.items():
        shares, hit.is_near = _shares(hit, hits), True
        for one, where in zip(evidence, sittings, strict=True):
            share = SAME_DAY if talk.get(row) in where else 0
            for other, worth in shares:
                if other in one.body.rows:
                    share = worth
                    break
            hit.score += share * one.body_weight + (row in one.about.rows) * one.about_weight
            hit.is_near &= row not in one.body.rows and row not in one.about.rows
        hit.score /= max(1, len(hit.item["text"]) / PARAGRAPH) ** LENGTH_PENALTY
        if roles.intersection(tokenizer.split(hit.item.get("role", "").lower())):
            hit.score *= NAMED_ROLE


def _passes(item: Item, filters: dict[str, str]) -> bool:
    day = item.get("at", "")[:10]
    return filters.get("since", day) <= day <= filters.get("until", day) and all(
        item.get(name, "").lower().split() == filters[name].lower().split()
        for name in FILTERS
        if name in filters
    )


def _mark_superseded(db: Connection, hits: list[Hit]) -> None:
    pairs = db.execute(
        "SELECT old.row, new.id FROM items old CROSS JOIN items new ON new.supersedes = old.id "
        f"WHERE old.row IN {sql_list([hit.row for hit in hits])}"
    )
    later = dict(pairs)
    for hit in hits:
        if hit.row in later:
            hit.superseded_by = later[hit.row]
            hit.score *= SUPERSEDED


def _distinct(hits: list[Hit]) -> list[Hit]:
    """Without a workflow's copy of a run record, or a record of a run that a later one covers."""
    ids = {hit.item["id"] for hit in hits}
    kept: dict[tuple[str, ...], Hit] = {}
    for hit in sorted(hits, key=lambda hit: hit.row):
        item = hit.item
        if not (item["tier"] == "runs" and hit.superseded_by in ids):
            kept.setdefault((item["id"], item.get("agent", ""), item.get("scope", "")), hit)
    return list(kept.values())


def ranked(db: Connection, query: str, filters: dict[str, str], limit: int) -> list[Hit]:
    matcher, terms = Matcher(db, filters), tokenizer.terms(query)
    roles = {t.word for t in terms if not t.is_phrase and matcher.rows(t.match(tokenizer.ROLE), 1)}
    evidence: list[_Evidence] = []
    common: set[str] = set()
    for term in terms:
        if not common.issuperset(term.word.split()):  # a phrase of common words is slow to find
            evidence.append(_Evidence(matcher, term, term.word in roles and len(terms) > 1))
            if evidence[-1].body.is_common:
                common.add(term.word)
    hits = _fetch(db, set(_candidates(matcher, evidence, max(CANDIDATES, 3 * limit))))
    if len(terms) > 1:  # who searches for one word wants the records that hold it
        near = {row + step for row, hit in hits.items() if "scope" in hit.item for step in NEAR}
        hits |= _fetch(db, near - hits.keys())
    _score(hits, evidence, roles)
    found = [hit for hit in hits.values() if hit.score and _passes(hit.item, filters)]
    _mark_superseded(db, found)
    newest_first = sorted(_distinct(found), key=lambda h: (h.item.get("at", ""), h.row))[::-1]
    return sorted(newest_first, key=lambda hit: -hit.score)[:limit]
