"""Finds the entries that cite or name a file, to show them to an agent that edits it."""

from __future__ import annotations

from tierkeep.memory import citations, expiry, model_view, tiers, usage
from tierkeep.memory.model_view import sanitize_memory
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text_files import normalize_unicode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterator

    from tierkeep.memory.document import Entry
    from tierkeep.memory.store import AgentMemory

# These rank how closely an entry relates to a file, closest first.
_CITED, _NAMED, _IN_CITED_FOLDER, _SAME_NAME = range(4)
_MIN_EXCERPT = 200
_MAX_PREFIX = 300
_MAX_NOTES = 100


def _is_path_char(char: str) -> bool:
    """Whether a character continues a path. Chinese and Japanese ones end it, like a space."""
    return (char.isalnum() and char < "\u2e80") or char in ("_", "-", ".", "/")


def _cite_rank(cite: str, path: str) -> int | None:
    """Rank a citation, which may end in lines, a symbol or a test: `:10-20`, `::test_a`."""
    if cite.startswith(path) and cite[len(path) : len(path) + 1] in ("", ":", "#"):
        return _CITED
    return _IN_CITED_FOLDER if path.startswith(cite + "/") else None


def _name_rank(text: str, path: str) -> int | None:
    """`app.py` and `src/app.py` name src/app.py. `lib/app.py` and `myapp.py` do not."""
    name = path.rpartition("/")[2]
    text = text.replace("\\", "/")
    best, at = None, text.find(name) if name else -1
    while at >= 0:
        start, end = at, at + len(name)
        at = text.find(name, end)
        after = text[end : end + 2]
        if _is_path_char(after[:1]) and not (after[0] == "." and not after[1:].isalnum()):
            continue
        if text.endswith(path, 0, end):
            start = end - len(path)
        stop = max(0, start - _MAX_PREFIX)
        while start > stop and _is_path_char(text[start - 1]):
            start -= 1
        written = text[start:end].removeprefix("./")
        plain_word = written.isalpha() and written.islower() and text[start - 1 : start] != "`"
        if not plain_word:
            if written == path or (written[:1] == "/" and written.endswith("/" + path)):
                return _NAMED
            if path.endswith("/" + written):
                best = _SAME_NAME
    return best


def _rank(text: str, cites: list[str], paths: list[str]) -> int | None:
    ranks = [_cite_rank(normalize_unicode(cite), path) for cite in cites for path in paths]
    text = normalize_unicode(text)
    ranks += [_name_rank(text, path) for path in paths]
    return min((rank for rank in ranks if rank is not None), default=None)


def _format_entry(
    source: str,
    entry: Entry,
    sources: citations.CitedFiles,
    edited: list[str],
    caveat: str | None,
) -> str:
    """Format an entry. The edit itself makes most of them stale, so that gets just one word."""
    changes = sources.changes(entry.fields)
    elsewhere = [
        reason for path, reason in changes.items() if normalize_unicode(path) not in edited
    ]
    stale = "stale" if changes else ""
    if elsewhere:
        stale = f"stale: {elsewhere[0]}"
    facts = (source, entry.section.name, entry.fields.get("at"), stale, caveat)
    labels = ", ".join(filter(None, (*facts, model_view.injection_warning(entry.text))))
    return sanitize_memory(f"- ({labels}) {entry.text}").replace("\n", "\n  ")


def _candidates(memory: AgentMemory, paths: list[str]) -> Iterator[tuple[str, Entry]]:
    """Yield the entries of each tier, and the team's notes that may be about these files."""
    for tier in tiers.TIERS.values():
        try:
            entries = memory.read_accepted(tier).document.entries
        except Refusal:
            continue  # The agent was warned of this when the session started.
        yield from [(tier.name, entry) for entry in entries]
    if memory.policy.local_memory:
        from tierkeep.memory.notes import note, selection

        found = selection.about(memory, lambda text, cites: _rank(text, cites, paths) is not None)
        yield from [("team note", entry) for entry in note.as_document(found[:_MAX_NOTES]).entries]


def for_paths(
    memory: AgentMemory, paths: list[str], shown: Container[str], room: int, now: float = 0
) -> dict[str, str]:
    """Return lines, by id, for the closest entries not yet shown that fit in `room` bytes."""
    paths = [normalize_unicode(path) for path in paths]
    ranked: list[tuple[int, int, str, Entry]] = []
    for source, entry in _candidates(memory, paths):
        eligible = entry.id not in shown and "auto" not in entry.fields
        eligible = eligible and not expiry.has_expired(entry.fields, now)
        if eligible and (rank := _rank(entry.text, entry.cites, paths)) is not None:
            ranked.append((rank, len(ranked), source, entry))
    lines: dict[str, str] = {}
    sources = citations.CitedFiles(memory.repo)
    for _, _, source, entry in sorted(ranked):
        line = _format_entry(
            source, entry, sources, paths, model_view.fast_ageing_label(memory.policy, entry, now)
        )
        if len(line.encode()) >= room:
            if lines or room < _MIN_EXCERPT:
                continue  # It can be shown after the next edit.
            rest = f"… (memory_load has the rest of {sanitize_memory(entry.id[:20])})"
            line = line.encode()[: room - len(rest.encode()) - 1].decode(errors="ignore") + rest
        lines[entry.id] = line
        room -= len(line.encode()) + 1
    usage.record(memory.repo, lines, now)
    return lines
