"""memory_promote: writes a lesson to long-term memory at once, and a pattern once it recurs.

Until then, each run that sees a pattern leaves an observation. Observations are records outside the
tiers, so that they are never evicted and those of several clones add up.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from tierkeep.memory import entry_text, file_names, metadata, records, similarity, tiers
from tierkeep.memory.arguments import PromoteArguments
from tierkeep.memory.caller import Caller
from tierkeep.memory.document import Entry
from tierkeep.memory.plan import SavePlan
from tierkeep.memory.refresh import MemoryWriter
from tierkeep.memory.store import AgentMemory
from tierkeep.workspace import files, text_files
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

RUNS_NEEDED = 3
PATTERN = "pattern"
SECTIONS = {
    PATTERN: "Recurring Patterns",
    "milestone": "History & Learnings",
    "lesson": "History & Learnings",
    "decision": "Decisions Made",
}
_TALLY_REGEX = r"\s\(first seen (\d{4}-\d\d-\d\d), confirmed (\d{1,9}) times\)\Z"
_MAX_SIMILAR = 3
_OBSERVATION = "observation"
_MAX_OBSERVATION_BYTES = 4 * records.FULL_AT
_SKILL_FOLDERS = (".github/skills", ".agents/skills", ".claude/skills")
_MAX_SKILL_BYTES = 200_000
_MAX_CHARACTERS = 1000
_MAX_LINES = 12
_MIN_TABLE_ROWS = 4
_RAW_DATA_REGEXES = {
    "a stack trace": r"Traceback \(most recent call last\)|(?:^\s+at \S.*:\d+\)?\s*){2}",
    "JSON": r"""\A\s*(?:```\w*\s*)?[\[{\s]*\{\s*["'][^"'\n]+["']\s*:[\s\S]*[\]}][\s`]*\Z"""
    r'|(?:"[^"\n]+"\s*:[^:]*){5}',
    "a log": r"(?:^\W{0,3}(?:[\d/-]{8,10}[T ]|)\d\d:\d\d.*\n?){3}",
    "a diff": r"^@@ -\d+.* @@",
    "encoded data": r"[A-Za-z0-9+=]{100}|[A-Za-z0-9+/=]{200}",
}


def _is_table(lines: list[str]) -> bool:
    rows = [line for line in lines if not line.rstrip().endswith((".", ":"))]
    for separator in ",\t|;":
        counts = [row.count(separator) for row in rows if row.count(separator) >= 2]
        if any(counts.count(count) >= _MIN_TABLE_ROWS for count in counts):
            return True
    return False


def _raw_data_kind(text: str) -> str | None:
    """Name the kind of raw data that the text is, such as "a log", or return None."""
    lines = text.strip().splitlines()
    if len(text) > _MAX_CHARACTERS or len(lines) > _MAX_LINES:
        return f"more than {_MAX_CHARACTERS:,} characters or {_MAX_LINES} lines"
    for name, pattern in _RAW_DATA_REGEXES.items():
        if re.search(pattern, text, re.MULTILINE):
            return name
    if _is_table(lines):
        return "a table"
    characters = "".join(text.split())
    if len(characters) > 60 and sum(map(str.isalpha, characters)) < len(characters) / 4:
        return "mostly numbers"
    return None


def _skill_texts(repo: Repo) -> Iterator[tuple[str, str]]:
    for folder in _SKILL_FOLDERS:
        for name in files.list_dir(repo.path(folder)):
            path = f"{folder}/{name}/SKILL.md"
            if repo.relative(repo.path(path)) and os.path.isfile(repo.path(path)):
                with suppress(OSError, ValueError), open(repo.path(path), "rb") as file:
                    text = text_files.decode(file.read(_MAX_SKILL_BYTES))[0]
                    yield path, text_files.repair_stray_bytes(text)


def _passages(text: str) -> Iterator[str]:
    """Yield the text's paragraphs and list items, and the sentences of each."""
    for block in re.split(r"\n[ \t]*(?:\r?\n|(?:[-*+]|#+|\d+[.)]) )", text):
        yield block
        yield from re.split(r"(?<=[.!?;。])\s+", block)


def _find_in_core_or_skills(plan: SavePlan, text: str) -> tuple[str, str] | None:
    """Return the path and the passage where core or a skill already says this."""
    claim = similarity.terms(text)
    core = plan.drafts.get(tiers.CORE.name)
    sources = [(core.stored.path, entry.text) for entry in core.document.entries] if core else []
    for path, source in [*sources, *_skill_texts(plan.memory.repo)]:
        for passage in _passages(source):
            if similarity.covers(similarity.terms(passage), claim):
                return path, passage.strip()
    return None


def _read_observations(memory: AgentMemory) -> list[records.Record]:
    """Return the agent's observations, oldest first."""
    found = []
    for name in memory.list_folder(memory.path(file_names.OBSERVATIONS)):
        try:
            data = memory.read_file(
                memory.path(f"{file_names.OBSERVATIONS}/{name}"), _MAX_OBSERVATION_BYTES
            )
            found += records.parse(data or b"")
        except (Refusal, ValueError):
            continue  # A stray file has no observations.
    valid = [
        r for r in found if r.facts.get("kind") == _OBSERVATION and {"entry", "at"} <= set(r.facts)
    ]
    return sorted(valid, key=lambda record: record.facts["at"])


def _observations_of(
    observations: list[records.Record], entry_id: str | None, text: str
) -> list[records.Record]:
    """Match by id or by text, since two clones may give the same text different ids."""
    wording = similarity.normalize(text)
    ids = {
        entry_id,
        *[r.facts["entry"] for r in observations if similarity.normalize(r.body) == wording],
    }
    return [record for record in observations if record.facts["entry"] in ids]


def _distinct_runs(observations: list[records.Record]) -> set[str]:
    """Return the runs that made these observations. Outside a session, each call is a run."""
    return {record.facts.get("run") or record.facts.get("id", "") for record in observations}


def claim_of(entry: Entry) -> str:
    """Return the entry's text without the "(first seen ..., confirmed ...)" suffix."""
    return re.sub(_TALLY_REGEX, "", entry.text)


def _similar(text: str, others: dict[str, str]) -> list[dict[str, str]]:
    terms = similarity.terms(text)
    matches = [
        {"id": entry_id, "text": one_line(other)}
        for entry_id, other in others.items()
        if similarity.are_similar(terms, similarity.terms(other))
    ]
    return matches[-_MAX_SIMILAR:]


class Promotion:
    """One call of memory_promote. The constructor validates it, and `prepare` plans it."""

    def __init__(self, plan: SavePlan, arguments: PromoteArguments) -> None:
        self.plan = plan
        self.kind: str = arguments.get("kind", PATTERN)
        self.cites: list[str] = arguments.get("cites", [])
        # A milestone says what happened, as a Recent Action does, and teaches the team nothing.
        self.share = arguments.get("share", False if self.kind == "milestone" else None)
        self.long_term_entries = plan.draft(tiers.LONG_TERM).document.entries
        working = plan.drafts.get(tiers.WORKING.name)
        self.entries = [*self.long_term_entries, *(working.document.entries if working else [])]
        self.observed = _read_observations(plan.memory)
        self.id: str | None = arguments.get("id")
        if not self.id and "text" not in arguments:
            raise Refusal("There was nothing to promote. Give `text`, or an entry's `id`.")
        named = self._text_of(self.id) if self.id else ""
        self.text = entry_text.clean(arguments["text"]) if "text" in arguments else named
        self._add_reason(arguments.get("reason", "").strip())
        if kind := _raw_data_kind(self.text):
            raise Refusal(
                f"Nothing was promoted: this is raw data ({kind}). Say in a sentence or two what "
                "it taught you, and name the file that holds it in `cites`."
            )
        self.observation_writes: list[FileWrite] = []

    def _text_of(self, entry_id: str) -> str:
        texts = {record.facts["entry"]: record.body for record in self.observed}
        texts.update({entry.id: claim_of(entry) for entry in self.entries})
        if entry_id not in texts:
            raise Refusal(
                f"{self.plan.memory.agent} has no observation, and no entry in working or "
                f"long-term, with the id '{one_line(entry_id, 40)}'. Give `text` alone."
            )
        return texts[entry_id]

    def _add_reason(self, reason: str) -> None:
        if reason and self.kind != PATTERN:
            stop = "" if self.text[-1:] in ".!?。" else "."
            self.text = entry_text.clean(f"{self.text}{stop} Reason: {reason}")
        elif self.kind == "decision" and not re.search(r"(?i)\b(because|reason:)", self.text):
            raise Refusal("Nothing was promoted: a decision needs its `reason`.")

    def _find_entry(self, ids: set[str | None]) -> Entry | None:
        wording = similarity.normalize(self.text)
        same = [e for e in self.entries if similarity.normalize(claim_of(e)) == wording]
        return next((e for e in self.entries if e.id in ids), same[0] if same else None)

    def _place(self, entry: Entry | None, entry_id: str, text: str) -> dict[str, object]:
        section = SECTIONS[self.kind]
        self.plan.place(entry, entry_id, section, text, self.cites, share=self.share)
        result: dict[str, object] = {"promoted": True, "id": entry_id, "section": section}
        others = {e.id: claim_of(e) for e in self.long_term_entries if e.id != entry_id}
        if similar := _similar(self.text, others):
            result["similar"] = similar
            result["next"] = (
                "If one of `similar` says the same, merge the two with memory_save: `replace` it "
                f"with one wording for both, and `remove` {entry_id}."
            )
        return result

    def _add_observation(self, observations: list[records.Record], entry_id: str) -> None:
        plan = self.plan
        run = plan.caller.run or plan.caller.session
        if run in _distinct_runs(observations):
            plan.notes.append("This run has already confirmed it, and counts once.")
            return
        more = {"run": run, "entry": entry_id, **plan.cited_files.cites_field(self.cites)}
        observations.append(records.new(_OBSERVATION, self.text, plan.caller, plan.now, **more))
        folder = plan.memory.path(file_names.OBSERVATIONS)
        self.observation_writes = [
            records.append_to(plan.memory, folder, plan.caller, observations[-1:], plan.now)
        ]

    def _confirm_pattern(self) -> dict[str, object]:
        if duplicate := _find_in_core_or_skills(self.plan, self.text):
            raise Refusal(
                f"Nothing was promoted: {duplicate[0]} already says it: {one_line(duplicate[1])}"
            )
        entry = self._find_entry({self.id})
        observations = _observations_of(self.observed, entry.id if entry else self.id, self.text)
        ids: set[str | None] = {record.facts["entry"] for record in observations}
        entry = entry or self._find_entry(ids)
        entry_id = (
            entry.id
            if entry
            else self.id or (observations[0].facts["entry"] if observations else new_id())
        )
        self._add_observation(observations, entry_id)
        count, first = len(_distinct_runs(observations)), observations[0].facts["at"][:10]
        established = entry is not None and entry.section.name == SECTIONS[PATTERN]
        if entry and (tally := re.search(_TALLY_REGEX, entry.text)):
            tallied = int(tally[2]) + 1 if self.observation_writes else int(tally[2])
            count, first = max(count, tallied), min(first, tally[1])
        facts = {"confirmed": count, "first_seen": first}
        if count >= RUNS_NEEDED:
            if not established:
                self.cites = [
                    c for r in observations for c in metadata.cites_of(r.facts)
                ] + self.cites
            # Confirming a pattern again must not undo a later rewording of it.
            claim = claim_of(entry) if entry and established and not self.id else self.text
            separator = "\n" if claim.endswith(entry_text.LINE_ENDERS) else " "
            text = f"{claim}{separator}(first seen {first}, confirmed {count} times)"
            return {**self._place(entry, entry_id, text), **facts}
        advice = f"It becomes a Recurring Pattern once {RUNS_NEEDED} separate runs have sent it."
        others = {r.facts["entry"]: r.body for r in self.observed if r.facts["entry"] not in ids}
        others.update({e.id: claim_of(e) for e in self.long_term_entries if e is not entry})
        if similar := _similar(self.text, others):
            facts["similar"] = similar
            advice += " If one of `similar` says the same, confirm that one by its `id`."
        return {"promoted": False, "id": entry_id, **facts, "next": advice}

    def prepare(self) -> dict[str, object]:
        if self.kind == PATTERN:
            return self._confirm_pattern()
        entry = self._find_entry({self.id})
        return self._place(entry, entry.id if entry else self.id or new_id(), self.text)


def promote(
    memory: AgentMemory, caller: Caller, arguments: PromoteArguments, now: float
) -> dict[str, object]:
    with MemoryWriter(memory, now) as writer:
        plan = SavePlan(memory, caller, now)
        promotion = Promotion(plan, arguments)
        result = promotion.prepare()
        plan.queue_notes()
        writes = plan.finish() + promotion.observation_writes
        memory.commit(writer, "promote", writes, caller, now)
    if plan.evicted:
        result["archived"] = [{"id": e.id, "text": one_line(e.text, 80)} for e in plan.evicted]
    result |= plan.queued_result()
    return {**result, "notes": plan.notes} if plan.notes else result
