"""events.log: one short line for each thing that happened."""

from __future__ import annotations

from tierkeep.memory import markdown
from tierkeep.workspace import clock, formats, text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.text.sanitizer import escape_frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.store import AgentMemory

FILE = "events.log"
MAX_LINE = 119
# A line is added by writing the whole file anew, in one step.
MAX_BYTES = 20_000_000
# The verbs of the lines that Tierkeep writes itself.
CREATED = "create"
CHANGED = "changed"
_BEGAN = "memory began, log format "


def line(verb: str, text: str, now: float) -> str:
    verb = "-".join(verb.lower().strip().rstrip(":").split())
    if not verb[:1].isalpha() or not all(char.isalnum() or char in "-_" for char in verb):
        raise Refusal("`verb` must be one word, such as fix, deploy or daily-review.")
    whole = f"[{clock.stamp(now)}] {verb}: {escape_frames(' '.join(text.split()))}"
    if len(whole) > MAX_LINE:
        raise Refusal(
            f"The line would be {len(whole)} characters long, and the most is {MAX_LINE}. Shorten "
            f"`text` by {len(whole) - MAX_LINE} characters, or keep the detail with memory_save."
        )
    return whole


def max_text_length(verb: str, now: float) -> int:
    """How many characters of text a line holds."""
    return MAX_LINE - len(line(verb, "", now))


def first_line(now: float) -> str:
    return line(CREATED, f"{_BEGAN}{formats.EVENT_LOG.version}", now)


def _text(path: str, data: bytes) -> tuple[str, text_files.Encoding]:
    try:
        text, encoding = text_files.decode(data)
    except ValueError as error:
        raise Refusal(f"{path} cannot be read: {error}. It was left as it is.") from None
    version = text[:MAX_LINE].partition("\n")[0].partition(f"] {CREATED}: {_BEGAN}")[2].strip()
    number = int(version) if version.isdecimal() else formats.EVENT_LOG.unversioned
    return formats.EVENT_LOG.migrate(text, number, path), encoding


def append(memory: AgentMemory, new: str) -> FileWrite:
    path = memory.path(FILE)
    before = memory.read_file(path, MAX_BYTES)
    text, encoding = _text(path, before or b"")
    newline = text_files.newline_of(text)
    added = newline * (text[-1:] not in "\r\n") + new + newline
    # Old lines are never written again, so a log that cannot hold a character gets it in UTF-8.
    data = encoding.encode_fragment(added) if encoding.can_encode(added) else added.encode()
    return FileWrite(path, before, (before or b"") + data)


def latest(log: str, most: int) -> list[tuple[float, str]]:
    """The time and the words of each of the last lines that has a time."""
    found = []
    for line in log.rstrip().rsplit("\n", most)[-most:]:
        bare = line.lstrip("[-* ")
        if (stamp := clock.find_date(bare[:40])) and stamp[1] == 0:
            found.append((stamp[0], bare[stamp[2] :].lstrip("]:- ")))
    return found


def _time_of(line: str) -> float | None:
    """None for a line that stays for ever: a milestone, the format, or one with no date."""
    if "milestone:" in line.lower() or f"] {CREATED}: {_BEGAN}" in line:
        return None
    found = clock.find_date(line.lstrip("[-* ")[:40])
    return found[0] if found and found[1] == 0 else None


def without_old(
    memory: AgentMemory, cut: float, due: float
) -> tuple[FileWrite | None, list[tuple[float, str]]]:
    """The log without its lines from before `cut`, and those lines, if any is from before `due`."""
    path = memory.path(FILE)
    before = memory.read_file(path, 2 * MAX_BYTES)  # this is the way out of a log that is full
    text, encoding = _text(path, before or b"")
    kept, old, when = [], [], None
    for line in markdown.lines_of(text):
        if not (line[:1] in " \t" and clock.find_date(line[:40]) is None):  # else it continues one
            when = _time_of(line)
        if when is None or when >= cut:
            kept.append(line)
        else:
            old.append((when, text_files.repair_stray_bytes(line.rstrip("\r\n"))))
        if due < cut and when is not None and when >= due and not old:
            break  # a save reads no further than the oldest line
    if not any(when < due for when, _ in old):
        return None, []
    return FileWrite(path, before, encoding.encode("".join(kept))), old
