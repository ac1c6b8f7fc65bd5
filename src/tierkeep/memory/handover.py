"""What a cloud run leaves for the next one, since its local memory is lost with its disk.

It is a record in the agent's `runs/` folder in the work tree, and so goes into the pull request.
The notes in that pull request are not read until it is merged, so the record repeats them.
"""

from __future__ import annotations

from tierkeep.memory import file_names, model_view, records, runs, tiers
from tierkeep.memory.notes import queue, selection
from tierkeep.memory.refresh import MemoryWriter
from tierkeep.workspace import clock
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.caller import Caller
    from tierkeep.memory.store import AgentMemory

KIND = "handover"
_SUFFIX = f"-{KIND}.md"
_PENDING = "Pending"
_LABELS = {tiers.STATE: "State", tiers.PENDING: _PENDING}
_RUNS_SHOWN, _FILES_READ = 3, 50
_MAX_BYTES = 6000


def _lines(memory: AgentMemory) -> list[str]:
    pairs = [
        (label, value)
        for run in runs.latest(memory, runs.folder_of(memory), 1)
        for label in (runs.SUMMARY, runs.NEXT)
        for value in run.lines.get(label, ())
    ]
    for entry in selection.local_entries(memory, memory.agent, [tiers.WORKING]):
        if label := _LABELS.get(entry.section.name):
            pairs.append((label, entry.text))
    pairs += [("Learned", item.note.text) for item in queue.items(memory.repo) if not item.removes]
    texts = [f"- {label}: {one_line(' '.join(text.split()), 1000)}" for label, text in pairs]
    return [text.replace("<!--", "&lt;!--") for text in texts]


def write(memory: AgentMemory, caller: Caller, now: float) -> list[str]:
    """Write or update this session's record. Returns its path if that changed it."""
    policy = memory.policy
    if not (memory.is_local and policy.checkout_is_local and policy.shares_notes):
        return []
    if not (body := "\n".join(_lines(memory))):
        return []
    day = clock.day(now)
    path = memory.path(f"{file_names.RUNS}/{day[:7]}/{day}-{id_of(caller.session)}{_SUFFIX}")
    before = memory.read_file(path)
    if before and [record.body.strip() for record in records.parse(before)] == [body]:
        return []
    record = records.new(KIND, body, caller, now, branch=memory.repo.branch())
    with MemoryWriter(memory, now) as writer:
        writer.commit(
            KIND, [FileWrite(path, before, record.text.encode())], now, agent=memory.agent
        )
    return [path]


def _newest_first(memory: AgentMemory) -> list[records.Record]:
    top, found = memory.path(file_names.RUNS), []
    months = [f"{top}/{month}" for month in memory.list_folder(top)]
    paths = [
        f"{m}/{name}" for m in months for name in memory.list_folder(m) if name.endswith(_SUFFIX)
    ]
    for path in paths[-_FILES_READ:]:
        try:
            found += records.parse(memory.read_file(path, 100_000) or b"")
        except (OSError, ValueError, Refusal):
            continue  # `tierkeep recall` reports files that cannot be read.
    return sorted(found, key=lambda record: record.facts.get("at", ""), reverse=True)


def render(memory: AgentMemory) -> str:
    """The last runs on this branch or, if there were none, what the last one left pending."""
    every = _newest_first(memory)
    here = [record for record in every if record.facts.get("branch") == memory.repo.branch()]
    lines = [line for record in here[:_RUNS_SHOWN] for line in record.body.strip().split("\n")]
    header = "[earlier runs on this branch, newest first]"
    if every and not here:
        header = "[left by the last run, on another branch]"
        lines = [line for line in every[0].body.split("\n") if line.startswith(f"- {_PENDING}:")]
    text = "\n".join([header, *dict.fromkeys(lines)])[:_MAX_BYTES]
    return model_view.sanitize_and_flag(text) if lines else ""
