"""Reads and appends to an agent's events.log, which has one short line for each event."""

from __future__ import annotations

from tierkeep.memory import markdown
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace import clock, formats, text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.text.sanitizer import escape_frames

FILE = "events.log"
MAX_LINE = 119
# Each append rewrites the whole file atomically, so its size is capped.
MAX_BYTES = 20_000_000
# The verbs of the lines that Tierkeep writes itself.
CREATED = "create"
CHANGED = "changed"
_HEADER_TEXT = "memory began, log format "


def line(verb: str, text: str, now: float) -> str:
    verb = "-".join(verb.lower().strip().rstrip(":").split())
    if not verb[:1].isalpha() or not all(char.isalnum() or char in "-_" for char in verb):
        raise Refusal("`verb` must be one word, such as fix, deploy or daily-review.")
    result = f"[{clock.stamp(now)}] {verb}: {escape_frames(' '.join(text.split()))}"
    if len(result) > MAX_LINE:
        raise Refusal(
            f"The line would be {len(result)} characters long, and the most is {MAX_LINE}. Shorten "
            f"`text` by {len(result) - MAX_LINE} characters, or keep the detail with memory_save."
        )
    return result


def max_text_length(verb: str, now: float) -> int:
    """Return how many characters of text fit on a line with this verb."""
    return MAX_LINE - len(line(verb, "", now))


def first_line(now: float) -> str:
    return line(CREATED, f"{_HEADER_TEXT}{formats.EVENT_LOG.version}", now)


def _decode(path: str, data: bytes) -> tuple[str, text_files.Encoding]:
    try:
        text, encoding = text_files.decode(data)
    except ValueError as error:
        raise Refusal(f"{path} cannot be read: {error}. It was left as it is.") from None
    version = (
        text[:MAX_LINE].partition("\n")[0].partition(f"] {CREATED}: {_HEADER_TEXT}")[2].strip()
    )
    number = int(version) if version.isdecimal() else formats.EVENT_LOG.unversioned
    return formats.EVENT_LOG.migrate(text, number, path), encoding


def append(memory: AgentMemory, new: str) -> FileWrite:
    path = memory.path(FILE)
    before = memory.read_file(path, MAX_BYTES)
    text, encoding = _decode(path, before or b"")
    newline = text_files.newline_of(text)
    added = new + newline if text[-1:] in "\r\n" else newline + new + newline
    # Old lines are never re-encoded, so a line that the file's encoding lacks is added in UTF-8.
    data = encoding.encode_fragment(added) if encoding.can_encode(added) else added.encode()
    return FileWrite(path, before, (before or b"") + data)


def latest(log: str, most: int) -> list[tuple[float, str]]:
    """Return the time and text of each of the last `most` lines that starts with a time."""
    dated = []
    for line in log.rstrip().rsplit("\n", most)[-most:]:
        bare = line.lstrip("[-* ")
        if (stamp := clock.find_date(bare[:40])) and stamp[1] == 0:
            dated.append((stamp[0], bare[stamp[2] :].lstrip("]:- ")))
    return dated


def _time_of(line: str) -> float | None:
    """Return None for a line that is never pruned: a milestone, the header or an undated one."""
    if "milestone:" in line.lower() or f"] {CREATED}: {_HEADER_TEXT}" in line:
        return None
    dated = clock.find_date(line.lstrip("[-* ")[:40])
    return dated[0] if dated and dated[1] == 0 else None


def prune(
    memory: AgentMemory, cut: float, due: float
) -> tuple[FileWrite | None, list[tuple[float, str]]]:
    """Return a write that drops the lines older than `cut`, and those lines with their times.

    Nothing is dropped unless at least one line is older than `due`.
    """
    path = memory.path(FILE)
    before = memory.read_file(path, 2 * MAX_BYTES)  # Pruning must work on a log that is full.
    text, encoding = _decode(path, before or b"")
    kept, old, when = [], [], None
    for line in markdown.lines_of(text):
        is_continuation = line[:1] in " \t" and clock.find_date(line[:40]) is None
        if not is_continuation:
            when = _time_of(line)
        if when is None or when >= cut:
            kept.append(line)
        else:
            old.append((when, text_files.repair_stray_bytes(line.rstrip("\r\n"))))
        if due < cut and when is not None and when >= due and not old:
            break  # The oldest line is not due, so a save need not read the rest.
    if not any(when < due for when, _ in old):
        return None, []
    return FileWrite(path, before, encoding.encode("".join(kept))), old
