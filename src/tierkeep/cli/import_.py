"""`tierkeep import`."""

from __future__ import annotations

import json
import os
import textwrap
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator

from tierkeep.approvals.human_check import require_human
from tierkeep.cli import install_libraries
from tierkeep.cli.shared_arguments import Options
from tierkeep.guard.rollback import trusted_writes
from tierkeep.hosts.constants import INSTRUCTION_FILES
from tierkeep.memory import refresh, store, tiers
from tierkeep.memory.importer import history_source, source, wording, writer
from tierkeep.memory.importer.placement import ARCHIVE, NO_ROOM, Placement
from tierkeep.policy import agents, current
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack, quote
from tierkeep.workspace.text.sanitizer import one_line

# Past this, only the items that need a person's eye are listed.
_LISTED = 200


def arguments(parser: ArgumentParser) -> None:
    origin = parser.add_mutually_exclusive_group(required=True)
    origin.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="Markdown, JSON, JSON lines, SQLite, or a folder of Markdown",
    )
    origin.add_argument(
        "--history",
        action="store_true",
        help="propose lessons from git's reverts and repeated fixes",
    )
    parser.add_argument(
        "--agent", metavar="NAME", help="whose memory: else NAME of NAME-memory.md, else default"
    )
    parser.add_argument("--table", metavar="NAME", help="the table, where a database has several")
    parser.add_argument("--text", metavar="FIELD", help="the field or column that holds the text")
    parser.add_argument(
        "--revive", action="store_true", help="add again what was removed, undone or did not fit"
    )
    parser.add_argument("--apply", action="store_true", help="write it; else only preview")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _memory(repo: Repo, name: str) -> store.AgentMemory:
    if not agents.is_name(name):
        raise Refusal(f"'{one_line(name, 60)}' cannot name an agent. Give another with --agent.")
    policy = current.load(repo)
    # Two folders that differ only in case are one on Windows and macOS.
    known = [one for one in store.agents_with_memory(repo, policy) if one.lower() == name.lower()]
    return store.AgentMemory(repo, policy, name if name in known or not known else known[0])


def _read(repo: Repo, options: Options) -> tuple[store.AgentMemory, source.Source]:
    if not options.history:
        read = source.read(options.file, table_name=options.table, text_field=options.text)
        return _memory(repo, options.agent or read.agent or agents.DEFAULT), read
    if options.table or options.text:
        raise Refusal("--table and --text are for a FILE. Leave them out with --history.")
    install_libraries.ensure(["GitPython"], repo, options.argv)
    memory = _memory(repo, options.agent or agents.DEFAULT)
    return memory, history_source.read(memory)


def _notes(
    memory: store.AgentMemory, read: source.Source, placements: list[Placement]
) -> Iterator[str]:
    yield from read.notes
    for placement in placements:
        if placement.redacted:
            yield f"{placement.place} holds {placement.redacted}, which is redacted. Revoke it."
        if placement.revealed:
            yield f"{placement.place} holds hidden characters, which are spelled out."
    if unread := [item.place for item in read.items if item.unread_date]:
        yield (
            f"{one_line(unread[0])} has a date that is unclear ({len(unread):,} in all). It is "
            "kept as text, and the entry counts as new. Dates such as 2026-05-06 are read."
        )
    new = [placement for placement in placements if not placement.already]
    if spilled := [p for p in new if p.to == tiers.WORKING.name and p.why]:
        yield (
            f"Core has no room for {len(spilled):,} of the rules. They go to working memory, "
            "which a session loads too."
        )
    loaded = (*tiers.CORE.sections, *tiers.WORKING.sections)
    if left_out := [p for p in new if p.to == ARCHIVE and p.section in loaded and NO_ROOM in p.why]:
        yield (
            f"A session will not load {len(left_out):,} of the rules and other items meant for its "
            f"start, for lack of room. The first is at {left_out[0].place}. They are kept in the "
            f"archive, where recall finds them. To load them, raise memory.limits.core in "
            f"{current.SOURCE}, run `tierkeep check --fix`, and import again with --revive."
        )
    if any(p.already and p.to == ARCHIVE for p in placements):
        yield (
            "Some items are there already, but only in the archive. --revive brings back those "
            "that have room. What you told Tierkeep to forget comes back only by "
            "`tierkeep remember`."
        )
    if memory.repo.relative(os.path.abspath(read.path)) in INSTRUCTION_FILES:
        yield (
            f"Copilot loads {read.name} by itself. A session is not told again what that file "
            "still says, but the copies take room."
        )
    if read.stem.lower() == "user":
        yield f"{read.name} may be personal. Tiers are committed, so the team will read them."
    elif personal := [p for p in new if p.to == tiers.CORE.name and wording.is_preference(p.text)]:
        yield (
            f"{personal[0].place} is a person's preference ({len(personal):,} in all). Core is "
            f"committed. To keep one personal, move it to {memory.policy.memory_root}/USER.md."
        )
    if memory.agent != agents.DEFAULT and not agents.find_by_name(memory.repo, memory.agent):
        command = f"tierkeep agent new {quote(memory.agent)}"
        yield f"No agent file loads this memory yet. To add one, run: {command}"


def _show(placements: list[Placement], counts: dict[str, int], *, in_full: bool) -> None:
    for placement in placements[:_LISTED]:
        where = ": ".join(filter(None, (placement.to, placement.section)))
        remark = "there already" if placement.already else placement.why
        remark = f"  ({remark})" if remark else ""
        if in_full:
            print("  ".join(filter(None, (placement.place, placement.day, where))) + remark)
            lines = textwrap.wrap(
                placement.text, 96, break_long_words=False, break_on_hyphens=False
            )
            print(textwrap.indent("\n".join(lines), "    "))
        else:
            print(f"{placement.place:<12} {where:<32} {one_line(placement.text, 60)}{remark}")
    if len(placements) > _LISTED:
        print(f"And {len(placements) - _LISTED:,} more, which --json lists.")
    print(f"\nItems: {len(placements):,} ({', '.join(f'{k} {n:,}' for k, n in counts.items())}).")


def run(options: Options) -> int:
    repo, now = locate_pack(options.launcher), time.time()
    memory, read = _read(repo, options)
    refresh.refresh_all(repo, current.load(repo), now)
    if options.apply:
        require_human("imports memory")
        trusted_writes.check_before_write(repo, now)
        placements, absent = writer.apply(memory, read, now, revive=options.revive)
    else:
        placements, absent = writer.preview(memory, read, now, revive=options.revive), []
    counts = Counter("already" if placement.already else placement.to for placement in placements)
    notes = list(_notes(memory, read, placements))
    if options.json:
        report = {"ok": not absent, "applied": options.apply, "agent": memory.agent}
        report |= {"format": read.kind, "counts": counts, "items": [*map(vars, placements)]}
        report["verified"] = len(placements) - len(absent) if options.apply else None
        print(json.dumps({**report, "missing": [p.place for p in absent], "notes": notes}))
        return int(bool(absent))
    if placements:
        _show(placements, counts, in_full=options.history)
    else:
        print(
            "No lessons found: the history has no revert that still stands, and no source file "
            f"with {history_source.MIN_FIXES} or more fixes."
        )
    for note in notes:
        print(f"Note: {note}")
    if not placements:
        return 0
    if not options.apply:
        print(f"This is a preview. Add --apply to write it to {memory.path('')}")
    elif absent:
        print(f"Not found on reading back: {', '.join(p.place for p in absent)}. Keep the source.")
    else:
        print(f"Read back from {memory.path('')}: every item is in a tier or the archive.")
    return int(bool(absent))
