"""Looks words up in the index's full-text table."""

from __future__ import annotations

from math import log

from tierkeep.memory.search.index import FILTERS, facet

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from sqlite3 import Connection

# A common word yields at most this many candidates, which bounds the time of a search.
MAX_ROWS = 1_000
_MAX_COUNTED = 10_000


class Matches:
    """The rows that an FTS5 expression matches, or only the newest of them if it `is_common`."""

    def __init__(self, expression: str, rows: set[int], count: int, total: int) -> None:
        self.expression = expression
        self.rows = rows
        self.count = count
        self.is_common = count > len(rows)
        # This is BM25's inverse document frequency, within the filters.
        self.rarity = log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def sql_list(rows: Iterable[int]) -> str:
    return f"({','.join(map(str, rows))})"


class Matcher:
    def __init__(self, db: Connection, filters: dict[str, str], owners: Iterable[str] = ()) -> None:
        """With `owners`, only their entries match."""
        self.db = db
        facets = [f'"{facet(name, filters[name])}"' for name in FILTERS if name in filters]
        if owned := " OR ".join([f'"{facet("owner", owner)}"' for owner in owners]):
            facets.append(f"({owned})")
        self._facets = "".join([f" AND {token}" for token in facets])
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

    def rows(self, expression: str, most: int = MAX_ROWS, *, newest: bool = True) -> set[int]:
        """Of more than `most`, the `newest` take twice as long to find as any others."""
        days = " AND (SELECT day FROM items WHERE items.row = words.rowid) BETWEEN ? AND ?"
        order = "DESC" if newest else "ASC"
        # One string is faster to fetch than a row for each match.
        (found,) = self.db.execute(
            "SELECT group_concat(row) FROM (SELECT rowid AS row FROM words WHERE words MATCH ?"
            f"{days if self._days else ''} ORDER BY rowid {order} LIMIT {most})",
            [expression + self._facets, *self._days],
        ).fetchone()
        return set(map(int, found.split(","))) if found else set()

    def find(self, expression: str) -> Matches:
        rows = self.rows(expression)
        count = self._count(expression, _MAX_COUNTED) if len(rows) == MAX_ROWS else len(rows)
        if count == _MAX_COUNTED:  # Such a word weighs too little to count exactly.
            count = int((count * self.total) ** 0.5)
        return Matches(expression, rows, count, self.total)

    def complete(self, matches: Matches, among: set[int]) -> None:
        """Look a common word up in the candidate rows that other words have found."""
        if matches.is_common and (unknown := among - matches.rows):
            # The plus keeps SQLite from starting the match afresh for each row.
            found = self.db.execute(
                "SELECT rowid FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? "
                f"AND +rowid IN {sql_list(unknown)}",
                [matches.expression + self._facets, min(unknown), max(unknown)],
            )
            matches.rows.update([row for (row,) in found])
