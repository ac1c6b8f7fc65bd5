"""Which rows of the index hold each term of a query, within the filters."""

from __future__ import annotations

from math import log

from tierkeep.memory.search.index import FILTERS, facet

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from sqlite3 import Connection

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


def listed(rows: Iterable[int]) -> str:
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
                f"AND +rowid IN {listed(unknown)}",
                [matches.expression + self._facets, min(unknown), max(unknown)],
            )
            matches.rows.update([row for (row,) in found])
