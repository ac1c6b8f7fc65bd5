"""Run records: what each run that saves leaves behind, and how it differs from the run before."""

from __future__ import annotations

import os

from tierkeep.memory import file_names, records
from tierkeep.workspace import clock, files
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.memory.caller import Caller
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.journal import FileWrite

KIND = "run"
SUMMARY, FILES, NEXT, DELTA, COMPUTED = (
    "Summary",
    "Files touched",
    "Next",
    "Delta",
    "Computed delta",
)
_COMPARED = {SUMMARY: "summary", NEXT: "next actions", FILES: "files"}
MOST_FILES = 50
_MOST_LINES = 10
_LONGEST_LINE = 2000
# Only the ends of the newest files are read, so that a start costs the same after years.
_TAIL_BYTES = 100_000
_MOST_FILES_READ = 40


class Run:
    """A run's latest record. `lines` holds the values under each label of its body."""

    __slots__ = ("facts", "lines")

    def __init__(self, record: records.Record) -> None:
        self.facts = record.facts
        self.lines: dict[str, list[str]] = {}
        for line in record.body.split("\n"):
            label, _, value = line.removeprefix("- ").partition(": ")
            self.lines.setdefault(label, []).append(value)

    @property
    def time(self) -> float:
        found = clock.find_date(self.facts.get("at", ""))
        return found[0] if found else 0.0

    @property
    def number(self) -> int:
        """Which orders the records of one second."""
        text = self.facts.get("n", "")[:12]
        return int(text) if text.isdecimal() else 0


def _tail(memory: AgentMemory, path: str, most: int) -> list[records.Record]:
    try:
        real = memory.resolve(path)
        if not os.path.isfile(real):
            return []
        with open(real, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            data = file.read()
        opening = records.OPENING.encode()
        return records.parse(opening.join([b"", *data.split(opening)[1:][-most:]]))
    except (OSError, ValueError, Refusal):
        return []  # `recall` names a file that cannot be read


def latest(memory: AgentMemory, folder: str, count: int) -> list[Run]:
    """The last runs in an agent's or a workflow's folder, newest first."""
    found: dict[str, Run] = {}
    top, read, day = f"{folder}/{file_names.RUNS}", 0, ""
    for month in reversed(files.list_dir(memory.repo.path(top))):
        names = [
            name for name in files.list_dir(memory.repo.path(f"{top}/{month}")) if name[0] != "."
        ]
        if len(names) > _MOST_FILES_READ:  # names tell the day, but not the order within it
            place = memory.repo.path(f"{top}/{month}")
            last = names[-_MOST_FILES_READ][:10]
            names = [name for name in names if name[:10] >= last]
            names.sort(key=lambda n: (n[:10], files.signature(os.path.join(place, n))[1:2]))
        for name in reversed(names):
            if read >= _MOST_FILES_READ or (name[:10] != day and len(found) >= count):
                return _newest(found, count)
            read, day = read + 1, name[:10]
            for record in _tail(memory, f"{top}/{month}/{name}", 4 * count):
                run, key = Run(record), record.facts.get("run") or record.facts.get("id", "")
                if record.facts.get("kind") == KIND and run.number >= found.get(key, run).number:
                    found[key] = run
    return _newest(found, count)


def _newest(found: dict[str, Run], count: int) -> list[Run]:
    return sorted(found.values(), key=lambda run: (run.time, run.number), reverse=True)[:count]


def _line(text: str) -> str:
    return one_line(" ".join(text.split()), _LONGEST_LINE).replace("<!--", "&lt;!--")


def _computed(lines: dict[str, list[str]], previous: Run | None) -> str:
    if previous is None:
        return "first record"
    changed = [w for label, w in _COMPARED.items() if lines.get(label) != previous.lines.get(label)]
    return f"{', '.join(changed)} changed" if changed else "no change"


def _lines(asked: dict[str, Any], touched: list[str], so_far: Run | None) -> dict[str, list[str]]:
    """What a run has saved so far, with this save."""
    old = so_far.lines if so_far else {}
    summaries = old.get(SUMMARY, []) + ([_line(asked["summary"])] if "summary" in asked else [])
    names = {*", ".join(old.get(FILES, ())).split(", "), *map(_line, touched)} - {"", "…"}
    listed = sorted(names)[:MOST_FILES] + ["…"] * (len(names) > MOST_FILES)
    lines = {
        SUMMARY: list(dict.fromkeys(summaries))[-_MOST_LINES:],
        FILES: [", ".join(listed)] * bool(listed),
        NEXT: [_line(text) for text in asked["next"]] if "next" in asked else old.get(NEXT, []),
        DELTA: [_line(asked["delta"].removeprefix("Delta:"))]
        if "delta" in asked
        else old.get(DELTA, []),
    }
    return {label: values for label, values in lines.items() if values}


def folder_of(memory: AgentMemory, workflow: str = "") -> str:
    root = memory.policy.memory_root
    return f"{root}/{file_names.WORKFLOWS}/{workflow}" if workflow else f"{root}/{memory.agent}"


def record(
    memory: AgentMemory,
    caller: Caller,
    asked: dict[str, Any],
    touched: list[str],
    workflow: tuple[str, str] | None,
    now: float,
) -> list[FileWrite]:
    """A run's later record supersedes its earlier one. A workflow's copy has its own delta."""
    run, record_id, changes = caller.run or new_id(), new_id(), []
    so_far = next(
        (r for r in latest(memory, folder_of(memory), 5) if r.facts.get("run") == run), None
    )
    lines = _lines(asked, touched, so_far)
    tags = [*(so_far.facts.get("tags", "").split(",") if so_far else ()), *asked.get("tags", ())]
    facts = {
        "id": record_id,
        "run": run,
        "supersedes": so_far.facts.get("id", "") if so_far else "",
        "tags": ",".join(dict.fromkeys(filter(None, [" ".join(tag.split()) for tag in tags]))),
        "clone": records.clone_id(memory.repo),
        "workflow": workflow[0] if workflow else "",
        "stage": workflow[1] if workflow else "",
    }
    for name in ["", *(workflow or ())[:1]]:
        folder = folder_of(memory, name)
        before = latest(memory, folder, 2)
        previous = next((other for other in before if other.facts.get("run") != run), None)
        body = {**lines, COMPUTED: [_computed(lines, previous)]}
        text = "\n".join([f"- {label}: {v}" for label, values in body.items() for v in values])
        number = str(max([other.number for other in before], default=0) + 1)
        made = records.new(KIND, text, caller, now, **facts, n=number)
        month = f"{folder}/{file_names.RUNS}/{clock.day(now)[:7]}"
        changes.append(records.append_to(memory, month, caller, [made], now))
    return changes


def derive_last_session(memory: AgentMemory, folder: str) -> None:
    """For people. Git ignores it, since every branch would change it."""
    for run in latest(memory, folder, 1):
        about = [
            f"{k.title()}: {run.facts[k]}"
            for k in ("agent", "at", "stage", "tags")
            if k in run.facts
        ]
        rows = [f"{label}: {value}" for label, values in run.lines.items() for value in values]
        listed = "\n".join([f"- {one_line(row, 4000)}" for row in [*about, *rows]])
        text = f"# Last session\n\nMade from the newest record in `runs/`.\n\n{listed}\n"
        # In place, since a kill would leave a temporary file for git to see.
        path = os.path.join(memory.resolve(folder), file_names.LAST_SESSION)
        files.remove(path)  # which follows no link
        files.write_new(path, text.encode(), durable=False)
