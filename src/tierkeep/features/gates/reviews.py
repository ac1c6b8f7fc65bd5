"""Stores plans, reviews and the changes that await review, as one local file each."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field

from tierkeep.workspace import clock, files, formats, jsontext
from tierkeep.workspace.digests import digest, new_id

PLAN, REVIEW, SAFETY = "plan", "review", "safety-review"
# A change that a gate has blocked. Its agent counts as an author of that content.
SUBMISSION = "submission"
# A change that was only checked with content_check, which makes nobody its author.
CHECKED = "checked"
APPROVE, CHANGES = "approve", "changes"
GONE = "gone"
_KEEP_SECONDS = 30 * clock.DAY
_PLAN_SECONDS = 7 * clock.DAY
# Each file's mode and blob, as git would commit it.
Versions = dict[str, str]


@dataclass
class ReviewRecord:
    """A plan's `files` have no versions. `bases` are the versions that HEAD had at the time."""

    kind: str
    agent: str
    at: float
    files: Versions
    bases: Versions = field(default_factory=dict)
    verdict: str = ""
    text: str = ""
    # For a plan, the commit that used it up.
    spent_on: str = ""
    id: str = field(default_factory=new_id)

    def covers(self, name: str) -> bool:
        return any(path == "." or f"{name}/".startswith(f"{path}/") for path in self.files)


class ReviewStore:
    def __init__(self, folder: str, now: float) -> None:
        self._folder, self._now = folder, now
        files.expire(folder, now - _KEEP_SECONDS)
        found = (self._read(name) for name in files.list_dir(folder) if name[0] != ".")
        self.records = sorted(filter(None, found), key=lambda record: record.at)

    def _read(self, name: str) -> ReviewRecord | None:
        stored = formats.REVIEW.read(os.path.join(self._folder, name), f"The review record {name}")
        try:
            return ReviewRecord(**stored)
        except TypeError:
            return None  # a damaged record approves nothing

    def save(self, record: ReviewRecord) -> ReviewRecord:
        formats.REVIEW.write(os.path.join(self._folder, f"{record.id}.json"), asdict(record))
        self.records = [*(r for r in self.records if r.id != record.id), record]
        return record

    def submit(self, kind: str, agent: str, versions: Versions) -> ReviewRecord:
        name = digest(jsontext.dumps([kind, agent, sorted(versions.items())]).encode())[:12]
        return self.save(ReviewRecord(kind, agent, self._now, versions, id=name))

    def of_kind(self, *kinds: str) -> list[ReviewRecord]:
        return [record for record in self.records if record.kind in kinds]

    def plans(self) -> list[ReviewRecord]:
        return [plan for plan in self.of_kind(PLAN) if self._now - plan.at < _PLAN_SECONDS]

    def verdicts(self, kind: str, name: str, version: str) -> list[ReviewRecord]:
        """Return each agent's latest verdict on this exact version of a file."""
        found = {r.agent: r for r in self.of_kind(kind) if r.files.get(name) == version}
        return list(found.values())

    def unapproved(
        self, kind: str, versions: Versions, author: str, reviewers: Sequence[str]
    ) -> list[str]:
        """Return the files that lack approval. One request for changes outweighs any approval."""

        def is_approved(name: str) -> bool:
            given = [r for r in self.verdicts(kind, name, versions[name]) if r.agent != author]
            verdicts = {r.verdict for r in given if not reviewers or r.agent in reviewers}
            return verdicts == {APPROVE}

        return [name for name in versions if not is_approved(name)]

    def rejections(self, name: str, base: str) -> list[ReviewRecord]:
        """Return one record for each version of a file that was rejected since its last commit."""
        rejected = [r for r in self.of_kind(REVIEW) if r.verdict == CHANGES]
        return list({r.files[name]: r for r in rejected if r.bases.get(name) == base}.values())


def format_comments(records: Iterable[ReviewRecord]) -> str:
    return "\n".join(dict.fromkeys(f"{record.agent}: {record.text}" for record in records))
