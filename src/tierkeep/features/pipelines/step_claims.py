"""The local record of a running step: who may finish it, its answer, and its processes.

A claim that is found while its lock is free was left by a tick that died.
"""

from __future__ import annotations

import json
import os
import re
from dataclasses import asdict, dataclass, field
from typing import TypedDict

from tierkeep.workspace import files, formats, process_table, processes
from tierkeep.workspace.digests import digest, id_of
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo

# This variable holds a secret that only the processes of one step have.
VARIABLE = "TIERKEEP_STEP"
_SECRET = re.compile(rf"(?:^|[\0 ]){VARIABLE}=(\w+)".encode())


class StepAnswer(TypedDict, total=False):
    """What a step has given to finish_step. It is empty before the first call."""

    outcome: str
    summary: str
    fields: dict[str, str]
    subtasks: list[str]
    questions: list[str]


@dataclass(frozen=True)
class StepClaim:
    scope: str
    turn: str
    seal: str  # The digest of the step's secret.
    agent: str
    fields: list[str]
    fixed: dict[str, str]  # The fields that can no longer change.
    needed: list[str]  # The fields that a success must set.
    splits: bool
    answer: StepAnswer = field(default_factory=lambda: StepAnswer())


def digest_of(secret: str) -> str:
    return digest(secret.encode(errors="replace"))


def _path(repo: Repo, scope: str, suffix: str = "json") -> str:
    return repo.state_path("pipelines", f"{id_of(scope)}.{suffix}")


def step_lock(repo: Repo, scope: str) -> Lock:
    return Lock(_path(repo, scope, "lock"), wait=0)


def claims_lock(repo: Repo) -> Lock:
    return Lock(repo.state_path("pipelines", "claims.lock"))


def _read(path: str) -> StepClaim | None:
    try:
        stored = formats.PIPELINE_CLAIM.upgrade(json.loads(files.read(path) or b""), path)
        del stored[formats.PIPELINE_CLAIM.key]
        return StepClaim(**stored)
    except (ValueError, TypeError, AttributeError):
        return None


def read(repo: Repo, scope: str) -> StepClaim | None:
    return _read(_path(repo, scope))


def write(repo: Repo, claim: StepClaim) -> None:
    formats.PIPELINE_CLAIM.write(_path(repo, claim.scope), asdict(claim))


def note_question(repo: Repo, request_id: str) -> None:
    """Tell the step that this process belongs to that it has asked a person something."""
    with claims_lock(repo):
        if claim := find(repo, os.environ.get(VARIABLE, "")):
            asked = claim.answer.get("questions", [])
            claim.answer["questions"] = list(dict.fromkeys([*asked, request_id]))
            write(repo, claim)


def remove(repo: Repo, scope: str) -> None:
    with claims_lock(repo):
        files.remove(_path(repo, scope))


def find(repo: Repo, secret: str) -> StepClaim | None:
    folder = repo.state_path("pipelines")
    paths = [os.path.join(folder, name) for name in files.list_dir(folder)]
    claims = [_read(path) for path in paths if path.endswith(".json")]
    return next((claim for claim in claims if claim and claim.seal == digest_of(secret)), None)


def end_processes(seal: str) -> bool:
    """End every process that inherited a step's secret. Returns whether none is left."""

    def find_processes() -> list[int]:
        return [
            pid
            for pid, environment in process_table.environments().items()
            if pid != os.getpid()
            and any(digest_of(secret.decode()) == seal for secret in _SECRET.findall(environment))
        ]

    return processes.end_all(find_processes, timeout=30)
