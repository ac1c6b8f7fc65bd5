"""Run records: what each run saved, and how that differs from the run before."""

from __future__ import annotations

import os

from tierkeep.memory import file_names, records
from tierkeep.workspace import clock, files
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.arguments import SaveArguments
    from tierkeep.memory.caller import Caller
    from tierkeep.memory.store import AgentMemory
    from tierkeep.workspace.journal import FileWrite

KIND = "run"
# These are the labels of a record's lines.
SUMMARY, FILES, NEXT = "Summary", "Files touched", "Next"
DELTA, COMPUTED = "Delta", "Computed delta"
_COMPARED = {SUMMARY: "summary", NEXT: "next actions", FILES: "files"}
_MAX_FILES = 50
_MAX_SUMMARIES = 10
_MAX_LINE_LENGTH = 2000
# Only the ends of the newest files are read, so that starting up does not slow down over the years.
_TAIL_BYTES = 100_000
_MAX_FILES_READ = 40


class Run:
    """A run's latest record. `lines` holds the values under each label of its body."""

    def __init__(self, record: records.Record) -> None:
        self.facts = record.facts
        self.lines: dict[str, list[str]] = {}
        for line in record.body.split("\n"):
            label, _, value = line.removeprefix("- ").partition(": ")
            self.lines.setdefault(label, []).append(value)

    @property
    def time(self) -> float:
        by_run = clock.find_date(self.facts.get("at", ""))
        return by_run[0] if by_run else 0.0

    @property
    def number(self) -> int:
        """The sequence number that orders records written in the same second."""
        text = self.facts.get("n", "")[:12]
        return int(text) if text.isdecimal() else 0


def _last_records(memory: AgentMemory, path: str, count: int) -> list[records.Record]:
    try:
        real = memory.resolve(path)
        if not os.path.isfile(real):
            return []
        with open(real, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            data = file.read()
        opening = records.OPENING.encode()
        return records.parse(opening.join([b"", *data.split(opening)[1:][-count:]]))
    except (OSError, ValueError, Refusal):
        return []  # `tierkeep recall` reports files that cannot be read.


def _list_folder(memory: AgentMemory, path: str) -> list[str]:
    try:
        return memory.list_folder(path)
    except Refusal:
        return []


def _modified(memory: AgentMemory, path: str) -> list[int]:
    try:
        return files.signature(memory.resolve(path))[1:2]
    except Refusal:
        return []


def latest(memory: AgentMemory, folder: str, count: int) -> list[Run]:
    """The last runs in an agent's or a workflow's folder, newest first."""
    by_run: dict[str, Run] = {}
    top, read, day = f"{folder}/{file_names.RUNS}", 0, ""
    for month in reversed(_list_folder(memory, top)):
        month_path = f"{top}/{month}"
        names = [name for name in _list_folder(memory, month_path) if name[0] != "."]
        if len(names) > _MAX_FILES_READ:  # Names give the day, but not the order within it.
            last = names[-_MAX_FILES_READ][:10]
            names = [name for name in names if name[:10] >= last]
            names.sort(key=lambda n: (n[:10], _modified(memory, f"{month_path}/{n}")))
        for name in reversed(names):
            if read >= _MAX_FILES_READ or (name[:10] != day and len(by_run) >= count):
                return _newest(by_run, count)
            read, day = read + 1, name[:10]
            for record in _last_records(memory, f"{top}/{month}/{name}", 4 * count):
                run, key = Run(record), record.facts.get("run") or record.facts.get("id", "")
                if record.facts.get("kind") == KIND and run.number >= by_run.get(key, run).number:
                    by_run[key] = run
    return _newest(by_run, count)


def _newest(by_run: dict[str, Run], count: int) -> list[Run]:
    return sorted(by_run.values(), key=lambda run: (run.time, run.number), reverse=True)[:count]


def _clean_line(text: str) -> str:
    return one_line(" ".join(text.split()), _MAX_LINE_LENGTH).replace("<!--", "&lt;!--")


def _computed_delta(lines: dict[str, list[str]], previous: Run | None) -> str:
    if previous is None:
        return "first record"
    changed = [w for label, w in _COMPARED.items() if lines.get(label) != previous.lines.get(label)]
    return f"{', '.join(changed)} changed" if changed else "no change"


def _body_lines(
    arguments: SaveArguments, touched: list[str], so_far: Run | None
) -> dict[str, list[str]]:
    """Combine what the run has saved so far with this save."""
    old = so_far.lines if so_far else {}
    summaries = old.get(SUMMARY, []) + (
        [_clean_line(arguments["summary"])] if "summary" in arguments else []
    )
    names = {*", ".join(old.get(FILES, ())).split(", "), *map(_clean_line, touched)} - {"", "…"}
    listed = sorted(names)[:_MAX_FILES]
    if len(names) > _MAX_FILES:
        listed.append("…")
    lines = {
        SUMMARY: list(dict.fromkeys(summaries))[-_MAX_SUMMARIES:],
        FILES: [", ".join(listed)] if listed else [],
        NEXT: [_clean_line(text) for text in arguments["next"]]
        if "next" in arguments
        else old.get(NEXT, []),
        DELTA: old.get(DELTA, []),
    }
    if "delta" in arguments:
        lines[DELTA] = [_clean_line(arguments["delta"].removeprefix("Delta:"))]
    return {label: values for label, values in lines.items() if values}


def folder_of(memory: AgentMemory, workflow: str = "") -> str:
    root = memory.policy.memory_root
    return f"{root}/{file_names.WORKFLOWS}/{workflow}" if workflow else f"{root}/{memory.agent}"


def record(
    memory: AgentMemory,
    caller: Caller,
    arguments: SaveArguments,
    touched: list[str],
    workflow: tuple[str, str] | None,
    now: float,
) -> list[FileWrite]:
    """Return writes of a record that supersedes the run's last, and of its workflow's copy."""
    run, record_id, writes = caller.run or new_id(), new_id(), []
    recent = latest(memory, folder_of(memory), 5)
    so_far = next((other for other in recent if other.facts.get("run") == run), None)
    lines = _body_lines(arguments, touched, so_far)
    tags = [
        *(so_far.facts.get("tags", "").split(",") if so_far else ()),
        *arguments.get("tags", ()),
    ]
    facts = {
        "id": record_id,
        "run": run,
        "supersedes": so_far.facts.get("id", "") if so_far else "",
        "tags": ",".join(dict.fromkeys(filter(None, [" ".join(tag.split()) for tag in tags]))),
        "clone": records.clone_id(memory.repo),
        "workflow": workflow[0] if workflow else "",
        "stage": workflow[1] if workflow else "",
    }
    for name in ["", workflow[0]] if workflow else [""]:
        folder = folder_of(memory, name)
        before = latest(memory, folder, 2)
        previous = next((other for other in before if other.facts.get("run") != run), None)
        body = {**lines, COMPUTED: [_computed_delta(lines, previous)]}
        text = "\n".join([f"- {label}: {v}" for label, values in body.items() for v in values])
        number = str(max([other.number for other in before], default=0) + 1)
        new_record = records.new(KIND, text, caller, now, **facts, n=number)
        month = f"{folder}/{file_names.RUNS}/{clock.day(now)[:7]}"
        writes.append(records.append_to(memory, month, caller, [new_record], now))
    return writes


def derive_last_session(memory: AgentMemory, folder: str) -> None:
    """Write last-session.md for people. Git ignores it, since every branch would change it."""
    for run in latest(memory, folder, 1):
        keys = ("agent", "at", "stage", "tags")
        about = [f"{key.title()}: {run.facts[key]}" for key in keys if key in run.facts]
        rows = [f"{label}: {value}" for label, values in run.lines.items() for value in values]
        listed = "\n".join([f"- {one_line(row, 4000)}" for row in [*about, *rows]])
        text = f"# Last session\n\nMade from the newest record in `runs/`.\n\n{listed}\n"
        # It is written in place, since a killed process would leave a temporary file for git to
        # see.
        path = os.path.join(memory.resolve(folder), file_names.LAST_SESSION)
        files.remove(path)  # If this is a link, only the link is removed.
        files.write_new(path, text.encode(), durable=False)
