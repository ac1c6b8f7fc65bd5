"""Turns the reverts and repeated fixes of git's history into lessons that cite their files."""

from __future__ import annotations

import os
import re

from tierkeep.memory.importer import commit_messages
from tierkeep.memory.importer.commit_messages import Revert
from tierkeep.memory.importer.git_log import Commit, GitLog
from tierkeep.memory.importer.items import ImportItem, UnusableSource
from tierkeep.memory.importer.source import HISTORY, Source
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PACK
from tierkeep.workspace.text import credentials
from tierkeep.workspace.text.sanitizer import one_line

MAX_COMMITS = 5_000
MAX_REVERTS = 15
MAX_FIXED_FILES = 5
MIN_FIXES = 3
_MAX_CITES = 5
_SHOWN_FIXES = 3
# A fix to more files than this says little about any one of them.
_SWEEPING = 10
_MAX_TITLE = 100
_MAX_REASON = 300

# These files change along with others, and no lesson is about them.
_INCIDENTAL = re.compile(
    r"(?:^|/)(?:(?:change(?:log|s)|history|news|release[-_]?notes)(?:\.(?:md|rst|txt|adoc))?"
    r"|go\.sum|npm-shrinkwrap\.json)$|[.-]lock(?:b|file|\.json|\.yaml)?$"
    r"|(?:^|/)(?:\.changeset|changelog\.d)/",
    re.IGNORECASE,
)
_NOT_SOURCE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec|testdata|fixtures|docs?|vendor|node_modules|dist)/"
    r"|(?:^|/)(?:test_|conftest\.|\.[^/]*$|README|LICENSE|VERSION$|go\.mod$)"
    r"|[._](?:test|spec|min)\.\w+$"
    r"|\.(?:md|mdx|rst|txt|adoc|json|ya?ml|toml|ini|cfg|csv|snap|map|po|svg|png|jpe?g|gif|pdf)$"
)
_ADDRESS = r"<?(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}\b>?"
# Elsewhere, `@name` is as likely to be a decorator or a package.
_MENTION = r"(?:(?<=\bby )|(?<=\b[Pp]er )|(?<=\b[Tt]hanks ))@[\w-]+(?![\w/-])"


def _shorten(text: str, limit: int, authors: list[str]) -> str:
    """Leave people out and cut the text. A credential goes first, since half of one is missed."""
    text = credentials.redact(text)
    names = [rf"\b{re.escape(name)}(?!\w)(?: {_ADDRESS})?" for name in authors if name in text]
    text = re.sub("|".join([*names, _ADDRESS, _MENTION]), "someone", text)
    if len(text) <= limit:
        return text
    start = text[:limit]
    return start[: max(start.rfind(" "), limit - 30)].rstrip(" ,;:") + "…"


def _credential_in(*texts: str) -> str:
    return next((found[0] for text in texts if (found := credentials.find(text))), "")


def _revert_lesson(revert: Revert, files: list[str], authors: list[str]) -> ImportItem:
    commit, key = revert.commit, f"reverted in {revert.commit.short_id}"
    cites = sorted(files, key=lambda path: bool(_NOT_SOURCE.search(path)))[:_MAX_CITES]
    reason = _shorten(revert.reason, _MAX_REASON, authors)
    text = f'"{_shorten(revert.title, _MAX_TITLE, authors)}" was tried and {key}'
    text += f": {reason}" if reason else ", with no reason given"
    text += "" if text.endswith((".", "!", "?", "…", "。")) else "."
    if cites:
        text += f" Files: {', '.join(f'`{path}`' for path in cites)}."
    return ImportItem(
        f"commit {commit.short_id}",
        text,
        written=commit.time,
        cites=tuple(cites),
        key=key,
        redacted=_credential_in(revert.title, revert.reason),
    )


def _fixes_lesson(path: str, fixes: list[Commit], authors: list[str]) -> ImportItem:
    key, shown = f"`{path}` needed repeated fixes", fixes[:_SHOWN_FIXES]
    latest = [f"{_shorten(fix.subject, _MAX_TITLE, authors)} ({fix.short_id})" for fix in shown]
    return ImportItem(
        f"fixes to {path}",
        f"{key}, {len(fixes)} so far. The latest: {'; '.join(latest)}.",
        written=fixes[0].time,
        cites=(path,),
        key=key,
        redacted=_credential_in(*[fix.subject for fix in shown]),
    )


def _is_tierkeeps(memory: AgentMemory, path: str) -> bool:
    return path.startswith(f"{PACK}/") or bool(memory.policy.below_root(path))


def _can_cite(memory: AgentMemory, path: str) -> bool:
    """Whether the file is still there, under a name that an entry holds without escaping it."""
    is_plain = path.isprintable() and path == path.strip() and not re.search(r"[\\<]", path)
    return (
        is_plain
        and not _INCIDENTAL.search(path)
        and not credentials.find(path)
        and os.path.isfile(memory.repo.path(path))
    )


def _repeated_fixes(
    memory: AgentMemory, fixes: list[Commit], changed: dict[str, list[str]]
) -> list[tuple[str, list[Commit]]]:
    """Return source files with their fixes, most first. A cherry-picked fix counts once."""
    by_file: dict[str, dict[str, Commit]] = {}
    for fix in fixes:
        if len(paths := changed.get(fix.id, [])) <= _SWEEPING:
            for path in paths:
                by_file.setdefault(path, {}).setdefault(fix.subject, fix)
    repeated = [
        (path, list(own.values()))
        for path, own in by_file.items()
        if len(own) >= MIN_FIXES and not _NOT_SOURCE.search(path) and _can_cite(memory, path)
    ]
    return sorted(repeated, key=lambda pair: -len(pair[1]))


def read(memory: AgentMemory) -> Source:
    """Return the lessons, best first.

    The limits apply before memory is consulted, or each run would propose the next best lessons.
    """
    try:
        log = GitLog(memory.repo.root)
        found = log.newest(MAX_COMMITS + 1)
    except UnusableSource as cause:
        raise Refusal(one_line(f"The history cannot be imported: {cause}.", 1000)) from None
    commits = found[:MAX_COMMITS]
    reverts = sorted(commit_messages.standing_reverts(commits), key=lambda one: not one.reason)
    chosen, fixes = reverts[:MAX_REVERTS], commit_messages.fixes(commits)
    listed, is_complete = log.changed_files([one.commit for one in chosen] + fixes)
    changed = {
        commit_id: [path for path in dict.fromkeys(paths) if not _is_tierkeeps(memory, path)]
        for commit_id, paths in listed.items()
    }
    repeated = _repeated_fixes(memory, fixes, changed)
    # A name of one word, such as "root" or "Mark", is as likely to be an ordinary word.
    authors = sorted({c.author for c in commits if " " in c.author}, key=len, reverse=True)
    items = []
    for revert in chosen:
        files = [path for path in changed.get(revert.commit.id, []) if _can_cite(memory, path)]
        items.append(_revert_lesson(revert, files, authors))
    items += [_fixes_lesson(path, own, authors) for path, own in repeated[:MAX_FIXED_FILES]]
    notes = {
        f"Only the newest {MAX_COMMITS:,} commits were read.": len(found) > MAX_COMMITS,
        "This clone is shallow. To read older commits, first run: git fetch --unshallow": (
            log.is_shallow()
        ),
        "This clone lacks the file lists of some commits, and nothing is fetched. Lessons may lack "
        "their files, and repeated fixes may be missed. A full clone has them.": not is_complete,
        f"Of {len(reverts):,} reverts, {MAX_REVERTS} are proposed: those with a reason first, "
        "then the newest.": len(reverts) > MAX_REVERTS,
        f"Of {len(repeated):,} files with repeated fixes, the {MAX_FIXED_FILES} with the most are "
        "proposed.": len(repeated) > MAX_FIXED_FILES,
    }
    return Source("git history", HISTORY, items, tuple(n for n, holds in notes.items() if holds))
