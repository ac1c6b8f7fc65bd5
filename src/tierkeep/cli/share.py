"""`tierkeep share`."""

from __future__ import annotations

import json
import time
from argparse import ArgumentParser

from tierkeep.admin import sharing
from tierkeep.cli.shared_arguments import Options
from tierkeep.memory.notes import outbox
from tierkeep.workspace.repo import locate_pack, quote
from tierkeep.workspace.text.sanitizer import one_line


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "ids",
        metavar="ID",
        nargs="*",
        help="only these notes or entries, wherever they were saved (default: this branch's queue)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="only show the queue")
    mode.add_argument(
        "--drop",
        action="store_true",
        help="take the IDs out of the queue or of this branch, and keep your own entries",
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")
    parser.set_defaults(wrong_usage=parser.error)


def _print(notes: list[outbox.WaitingNote], verbs: dict[str, str]) -> None:
    for one in notes:
        note = one.item.note
        print(f"{verbs[one.item.action]:<8} {one_line(note.id, 20)}  {one_line(note.text, 100)}")
        print(f"{'':<8} {one_line(note.path, 300)}")
        if one.held_back:
            print(f"{'':<8} Not on this branch: {one.held_back}. Name its id to write it anyway.")


def run(options: Options) -> int:
    if options.drop and not options.ids:
        options.wrong_usage("--drop needs an ID")
    repo, now = locate_pack(options.launcher), time.time()
    memory = sharing.open_memory(repo, now)
    written = [] if options.dry_run else sharing.share(memory, options.ids, now, drop=options.drop)
    waiting = outbox.waiting(memory)
    if options.dry_run and options.ids:
        waiting = [one for one in waiting if one.item.note.id in options.ids]
    unmerged = [] if written or options.ids else outbox.unmerged(memory)
    if options.json:
        lists = {"written": written, "waiting": waiting, "unmerged": unmerged}
        print(json.dumps({key: [one.as_json() for one in notes] for key, notes in lists.items()}))
        return 0
    _print(written, {"add": "added", "change": "changed", "remove": "removed"})
    _print(waiting, {"add": "to add", "change": "to edit", "remove": "to drop"})
    if written:
        print(f"\nStage these for your next commit: git add {quote(memory.policy.memory_root)}")
    elif options.drop:
        print("It is no longer queued, and stays in your own memory.")
    elif not waiting:
        print("No note is waiting.")
    if unmerged:
        print("\nThese have not reached the default branch. Name an id to write it again.")
    for one in unmerged:
        note = one.item.note
        print(f"  {one_line(note.id, 20)}  {one_line(note.text, 60)} ({one.held_back})")
    return 0
