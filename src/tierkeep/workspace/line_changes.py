"""Changes to a file as sets of lines, so that one is still recognised after git has merged it."""

from __future__ import annotations

from tierkeep.workspace.digests import digest, text_digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    class LineChange(TypedDict):
        """Each line is given by its hash."""

        added: list[str]
        removed: list[str]
        # The open calls that may have made it. If none of them ran, it was a person's.
        suspects: list[str]


# A larger file, such as the engine, is known only as a whole.
_MAX_BYTES = 200_000


def line_hashes(data: bytes | None) -> set[str]:
    """The hash of each line that is not blank."""
    if data is None or len(data) > _MAX_BYTES:
        return set()
    return {digest(line)[:16] for line in map(bytes.rstrip, data.splitlines()) if line}


def whole_file_hash(data: bytes | None) -> str:
    """Stands in for the lines of a change that has none of its own, as when lines are reordered."""
    return "absent" if data is None else text_digest(data)


def between(old: bytes | None, new: bytes | None) -> LineChange:
    before, after = line_hashes(old), line_hashes(new)
    if before == after:
        return {"added": [whole_file_hash(new)], "removed": [], "suspects": []}
    return {"added": sorted(after - before), "removed": sorted(before - after), "suspects": []}


def found_in(changes: list[LineChange], data: bytes | None) -> list[LineChange]:
    """The changes that a version of the file has in full."""
    lines = {*line_hashes(data), whole_file_hash(data)} if changes else set()
    return [c for c in changes if lines.issuperset(c["added"]) and lines.isdisjoint(c["removed"])]
