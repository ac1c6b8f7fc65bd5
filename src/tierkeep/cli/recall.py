"""`tierkeep recall`."""

from __future__ import annotations

import json
import os
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from tierkeep.cli import shared_arguments
from tierkeep.cli.shared_arguments import Options
from tierkeep.cli.terminal.progress import Progress
from tierkeep.memory import refresh, store
from tierkeep.memory.scopes import Scope
from tierkeep.memory.search import index, paths, searcher
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import current
from tierkeep.policy.agents import DEFAULT
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import locate_pack

_FILTERS = {
    "agent": "only this agent's memory",
    "scope": "only this scope",
    "role": "only what this role said in a scope",
    "stage": "only this stage of a scope",
    "kind": "only this kind, such as decision, run or evicted",
}
_DAYS = {"since": "only from this day on", "until": "only up to and including this day"}
_LABELS = ("at", "role", "kind", "stage", "section", "host")
_WARNINGS = {
    "superseded_by": "Superseded by",
    "avoid": "Avoid:",
    "instead": "Instead:",
    "doubtful": "Doubtful:",
    "flagged": "Flagged:",
    "caveat": "Caveat:",
}


def _day(text: str) -> str:
    try:
        return searcher.validate_day("DAY", text)
    except Refusal as refusal:
        raise ArgumentTypeError(str(refusal)) from None


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("query", metavar="WORD", nargs="+", help="keywords, a question or an id")
    parser.add_argument(
        "--limit",
        type=shared_arguments.count(),
        default=searcher.DEFAULT_LIMIT,
        metavar="N",
        help=f"how many results (default: {searcher.DEFAULT_LIMIT}; at most {searcher.MAX_LIMIT})",
    )
    tiers = ", ".join(paths.TIERS)
    parser.add_argument("--tier", choices=paths.TIERS, metavar="TIER", help=f"one of: {tiers}")
    for name, meaning in _FILTERS.items():
        parser.add_argument(f"--{name}", metavar="NAME", help=meaning)
    for name, meaning in _DAYS.items():
        parser.add_argument(f"--{name}", type=_day, metavar="DAY", help=meaning)
    parser.add_argument("--rebuild", action="store_true", help="rebuild the index first")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _format_result(result: dict[str, Any]) -> str:
    labels = ", ".join([result[name] for name in _LABELS if name in result])
    lines = [f"{result['id']}  {result['path']}  ({labels})"]
    lines += [f"  {words} {result[name]}" for name, words in _WARNINGS.items() if name in result]
    return "\n".join(lines + [f"  > {line}".rstrip() for line in result["text"].splitlines()])


def _note_unknown(memory: AgentMemory, agent: str) -> None:
    """An unknown agent gets only a note, since a deleted agent's records are still searched."""
    try:
        store.for_agent(memory.repo, memory.policy, agent)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    refresh.refresh_all(repo, current.load(repo), time.time())
    memory = AgentMemory(repo, current.load(repo), DEFAULT)
    filters = {k: v for k in ("tier", *_FILTERS, *_DAYS) if (v := getattr(options, k)) is not None}
    if "scope" in filters:
        filters["scope"] = Scope(memory, filters["scope"]).require().name
    query = " ".join(options.query)
    is_new = options.rebuild or not os.path.exists(index.database_path(memory))
    with Progress("Building the search index", wanted=is_new):
        answer = searcher.search(memory, query, filters, options.limit, rebuild=options.rebuild)
    if options.agent and not answer["results"] and not options.json:
        _note_unknown(memory, options.agent)
    if options.json:
        print(json.dumps(answer, indent=2))
        return 0
    print("\n\n".join(map(_format_result, answer["results"])) or "Nothing was found.")
    for problem in answer.get("skipped", ()):
        print(f"\nNot searched: {problem}")
    return 0
