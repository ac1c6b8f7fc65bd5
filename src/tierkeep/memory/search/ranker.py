"""Finds the items that match a query, and ranks them, best first."""

from __future__ import annotations

from collections import Counter
from math import log, sqrt

from tierkeep.memory import eviction
from tierkeep.memory.search import paths, tokenizer
from tierkeep.memory.search.index import FILTERS, POSITION_BITS
from tierkeep.memory.search.matcher import Matcher, Matches, sql_list
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

    from tierkeep.memory.search.items import Item

# A word's weight is its rarity. The numbers below are shares of that, or factors of the total. NEAR
# is the share that a scope's record gets for a word in a neighbour, by distance, because an answer
# seldom repeats the words of its question.
NEAR = {-1: 0.5, 1: 0.4, -2: 0.4, 2: 0.3}
AFTER_A_QUESTION = 0.8
SAME_DAY = 0.2
PHRASE = 0.3
# On its own, the 7 of a version or an address says little, and is seldom a day of the month.
SMALL_NUMBER = 0.2
# A query that names a role wants what that role said, more than where others mention it.
NAMED_ROLE = 1.6
ROLE_IN_TEXT = 0.2
# What is not in a scope is ranked by cosine similarity. The length of a text of 25 different words
# counts as 1, so that the scores are like a scope's, and a text under 9 words gains no more.
USUAL_LENGTH, SHORTEST_LENGTH = 5, 3
# Such a text is compared by its start, which bounds the time of a search.
_COUNTED_CHARACTERS = 2000
# In a scope, a long turn is often the one with the answer, so its length costs little.
PARAGRAPH, LENGTH_PENALTY = 300, 0.15
SUPERSEDED = 0.6
# Nobody chose to save these, and there are many, so an entry that matches as well comes first.
UNSAVED = {paths.SESSIONS: 0.8, paths.COMMITS: 0.7}
# The archive's kinds for what no longer holds. It ranks like a superseded record.
_WITHDRAWN = ("replaced", "removed", "forgotten", "expired")

CANDIDATES = 150
# A search reads at most this many rows of common words, but always those of the rarest few.
ROWS_READ, ALWAYS_KEPT = 12_000, 3


class Hit:
    """`is_near` means that it has no word of the query, and was found through its neighbours."""

    def __init__(self, row: int, item: Item) -> None:
        self.row = row
        self.item = item
        self.score = 0.0
        self.is_near = False
        self.superseded_by = ""


class _TermMatches:
    """One term's matches in the items' text (`body`) and in their metadata."""

    def __init__(self, matcher: Matcher, term: tokenizer.Term, is_role: bool) -> None:
        self.term = term
        self.body = matcher.find(term.match())
        self.metadata = matcher.find(term.match(tokenizer.METADATA))
        weight = PHRASE if term.is_phrase else 1
        rarity = self.metadata.rarity * ROLE_IN_TEXT if is_role else self.body.rarity
        self.body_weight = weight * rarity
        # A date or an id counts in full. Another word is no rarer for being in one heading.
        self.metadata_weight = self.metadata.rarity
        has_digit = any(char.isdigit() for char in term.word)
        if not has_digit and term.word.title() not in tokenizer.MONTHS:
            self.metadata_weight = weight * min(self.metadata.rarity, self.body.rarity) / 2
        if tokenizer.is_small_number(term.word):
            self.body_weight *= SMALL_NUMBER
            self.metadata_weight *= SMALL_NUMBER


def _top_rows(by_term: list[_TermMatches], most: int, among: set[int] | None = None) -> list[int]:
    scores: dict[int, float] = {}
    for term in by_term:
        for matches, weight in (
            (term.body, term.body_weight),
            (term.metadata, term.metadata_weight),
        ):
            for row in matches.rows if among is None else matches.rows & among:
                scores[row] = scores.get(row, 0) + weight
    return sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)[:most]


def _drop_the_commonest(by_term: list[_TermMatches]) -> list[Matches]:
    """Drop the most common words, which say least and cost most. Return the common ones kept."""
    every = [matches for term in by_term for matches in (term.body, term.metadata) if matches.rows]
    rows, kept = 0, []
    for place, matches in enumerate(sorted(every, key=lambda matches: matches.count)):
        if matches.is_common:
            rows += matches.count
            if rows <= ROWS_READ or place < ALWAYS_KEPT:
                kept.append(matches)
            else:
                matches.rows.clear()
    return kept


def _candidates(matcher: Matcher, by_term: list[_TermMatches], most: int) -> list[int]:
    common = _drop_the_commonest(by_term)
    if len(common) > 1:  # Words that are common apart may be rare together.
        together = matcher.rows(" AND ".join([matches.expression for matches in common]), most)
        for matches in common:
            matches.rows |= together
    likely = set(_top_rows(by_term, 10 * most)) if common else None
    for matches in common:
        matcher.complete(matches, likely or set())
    return _top_rows(by_term, most, likely)


def _fetch(db: Connection, rows: set[int]) -> dict[int, Hit]:
    found = db.execute(f"SELECT row, item FROM items WHERE row IN {sql_list(rows)}")
    return {row: Hit(row, jsontext.loads(item)) for row, item in found}


def _conversation(hit: Hit) -> tuple[int, str]:
    return hit.row >> POSITION_BITS, hit.item.get("at", "")[:10]


def _shares(hit: Hit, hits: dict[int, Hit]) -> list[tuple[int, float]]:
    """Return the rows whose words count towards a scope's record, each with its share."""
    found = [(hit.row, 1.0)]
    for step, share in NEAR.items():
        other = hits.get(hit.row + step)
        if other and _conversation(other) == _conversation(hit):
            is_question = step == -1 and any(mark in other.item["text"] for mark in "?？")
            found.append((other.row, AFTER_A_QUESTION if is_question else share))
    return sorted(found, key=lambda pair: -pair[1])


def _score_conversations(
    hits: dict[int, Hit], by_term: list[_TermMatches], roles: set[str]
) -> None:
    conversation_of = {row: _conversation(hit) for row, hit in hits.items()}
    conversations = [
        {conversation_of[row] for row in term.body.rows & hits.keys()} for term in by_term
    ]
    for row, hit in hits.items():
        shares, hit.is_near = _shares(hit, hits), True
        for term, matched_in in zip(by_term, conversations, strict=True):
            share = SAME_DAY if conversation_of[row] in matched_in else 0
            for other, neighbour_share in shares:
                if other in term.body.rows:
                    share = neighbour_share
                    break
            hit.score += share * term.body_weight + (
                term.metadata_weight if row in term.metadata.rows else 0
            )
            hit.is_near &= row not in term.body.rows and row not in term.metadata.rows
        hit.score /= max(1, len(hit.item["text"]) / PARAGRAPH) ** LENGTH_PENALTY
        if roles.intersection(tokenizer.split(hit.item.get("role", "").lower())):
            hit.score *= NAMED_ROLE


def _damped(count: int) -> float:
    return 1 + log(max(count, 1))


def _score_entries(hits: list[Hit], by_term: list[_TermMatches], query: str) -> None:
    """This is TF-IDF cosine similarity. A text's own length is measured without its words' rarity,
    which would take a lookup for each. In return, the query's rare words weigh a little more.
    """
    asked = f" {' '.join(tokenizer.content_words(query))} "
    rarities = [term.body.rarity for term in by_term if term.body.rows]
    usual = sum(rarities) / len(rarities) if rarities else 1
    weights = [
        term.body_weight * sqrt(term.body.rarity / usual) * _damped(term.term.count_in(asked))
        for term in by_term
    ]
    for hit in hits:
        text = hit.item["text"]
        words = tokenizer.content_words(text[:_COUNTED_CHARACTERS])
        joined = f" {' '.join(words)} "
        for term, weight in zip(by_term, weights, strict=True):
            if hit.row in term.body.rows:
                hit.score += weight * _damped(term.term.count_in(joined))
            if hit.row in term.metadata.rows:
                hit.score += term.metadata_weight
        length = sqrt(sum([_damped(count) ** 2 for count in Counter(words).values()]))
        length *= max(1, len(text) / _COUNTED_CHARACTERS) ** LENGTH_PENALTY
        hit.score *= USUAL_LENGTH / max(length, SHORTEST_LENGTH) * UNSAVED.get(hit.item["tier"], 1)


def _passes_filters(item: Item, filters: dict[str, str]) -> bool:
    day = item.get("at", "")[:10]
    return filters.get("since", day) <= day <= filters.get("until", day) and all(
        item.get(name, "").lower().split() == filters[name].lower().split()
        for name in FILTERS
        if name in filters
    )


def _successors(db: Connection, hits: list[Hit]) -> dict[int, Hit]:
    """By a hit's row, the record that supersedes it, or the present text of a replaced entry."""
    pairs = db.execute(
        "SELECT old.row, new.row FROM items old CROSS JOIN items new ON new.supersedes = old.id "
        f"WHERE old.row IN {sql_list([hit.row for hit in hits])}"
    ).fetchall()
    later = _fetch(db, {new for _, new in pairs})
    successors = {old: later[new] for old, new in pairs}
    replaced = [hit for hit in hits if hit.item.get("kind") == "replaced" and "entry" in hit.item]
    if not replaced:
        return successors
    # An id is among the metadata of its entry, of its note, and of its records in the archive.
    ids = {hit.item["entry"] for hit in replaced if hit.item["entry"].isalnum()}
    terms = [tokenizer.Term(entry_id).match(tokenizer.METADATA) for entry_id in ids]
    others = _fetch(db, Matcher(db, {}).rows(" OR ".join(terms))) if terms else {}
    present = {
        other.item.get("entry", other.item["id"]): other
        for other in sorted(others.values(), key=lambda other: other.item["tier"] != "archive")
        if other.item.get("kind") in ("entry", "note", *eviction.KINDS)
    }
    return successors | {
        h.row: present[h.item["entry"]] for h in replaced if h.item["entry"] in present
    }


def _with_corrections(db: Connection, hits: list[Hit]) -> list[Hit]:
    """Put a correction above what it replaced, even if only the old wording matches the query."""
    found, successors = {hit.row: hit for hit in hits}, _successors(db, hits)
    for hit in sorted(hits, key=lambda hit: (hit.item.get("at", ""), hit.row)):
        if successor := successors.get(hit.row):
            hit.superseded_by = successor.item["id"]
            if hit.item["tier"] != "runs":  # A run's later record only adds to its earlier one.
                successor = found.setdefault(successor.row, successor)
                successor.score = max(successor.score, hit.score)
        if successor or hit.item.get("kind") in _WITHDRAWN:
            hit.score *= SUPERSEDED
    return list(found.values())


def _distinct(hits: list[Hit]) -> list[Hit]:
    """Drop a workflow's copy of a run record, and run records that a later hit supersedes."""
    ids = {hit.item["id"] for hit in hits}
    kept: dict[tuple[str, ...], Hit] = {}
    for hit in sorted(hits, key=lambda hit: hit.row):
        item = hit.item
        if not (item["tier"] == "runs" and hit.superseded_by in ids):
            kept.setdefault((item["id"], item.get("agent", ""), item.get("scope", "")), hit)
    return list(kept.values())


def rank(db: Connection, query: str, filters: dict[str, str], limit: int) -> list[Hit]:
    matcher, terms = Matcher(db, filters), tokenizer.terms(query)
    roles = {t.word for t in terms if not t.is_phrase and matcher.rows(t.match(tokenizer.ROLE), 1)}
    by_term: list[_TermMatches] = []
    common: set[str] = set()
    for term in terms:
        if not common.issuperset(term.word.split()):  # A phrase of common words is slow to find.
            by_term.append(_TermMatches(matcher, term, term.word in roles and len(terms) > 1))
            if by_term[-1].body.is_common:
                common.add(term.word)
    hits = _fetch(db, set(_candidates(matcher, by_term, max(CANDIDATES, 3 * limit))))
    if len(terms) > 1:  # A one-word search wants only the records that have the word.
        near = {row + step for row, hit in hits.items() if "scope" in hit.item for step in NEAR}
        hits |= _fetch(db, near - hits.keys())
    in_scopes = {row: hit for row, hit in hits.items() if "scope" in hit.item}
    _score_conversations(in_scopes, by_term, roles)
    _score_entries([hit for row, hit in hits.items() if row not in in_scopes], by_term, query)
    found = _with_corrections(db, [hit for hit in hits.values() if hit.score])
    found = [hit for hit in found if _passes_filters(hit.item, filters)]
    newest_first = sorted(_distinct(found), key=lambda h: (h.item.get("at", ""), h.row))[::-1]
    return sorted(newest_first, key=lambda hit: -hit.score)[:limit]
