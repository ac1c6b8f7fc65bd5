"""The step under way, in local state: who may answer for it, and what they have answered.

A claim that is found while its lock is free was left by a tick that died.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from tierkeep.workspace import files, formats
from tierkeep.workspace.digests import digest, id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.suggestions import suggestion_or_list

# Holds a secret that only the processes of one step have.
VARIABLE = "TIERKEEP_STEP"


@dataclass(frozen=True)
class StepClaim:
    """`seal` is the secret's digest. `fixed` has the fields that can no longer change."""

    scope: str
    turn: str
    seal: str
    agent: str
    fields: list[str]
    fixed: dict[str, str]
    needed: list[str]
    splits: bool
    answer: dict[str, Any] = field(default_factory=dict)


def seal_of(secret: str) -> str:
    return digest(secret.encode(errors="replace"))


def _path(repo: Repo, scope: str, suffix: str = "json") -> str:
    return repo.state_path("pipelines", f"{id_of(scope)}.{suffix}")


def step_lock(repo: Repo, scope: str) -> Lock:
    return Lock(_path(repo, scope, "lock"), wait=0)


def _guard(repo: Repo) -> Lock:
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


def drop(repo: Repo, scope: str) -> None:
    with _guard(repo):
        files.remove(_path(repo, scope))


def _find(repo: Repo, secret: str, agent: str) -> StepClaim:
    names = [
        name for name in files.list_dir(repo.state_path("pipelines")) if name.endswith(".json")
    ]
    for claim in [_read(repo.state_path("pipelines", name)) for name in names]:
        if claim and claim.seal == seal_of(secret):
            if claim.agent not in ("", agent):
                raise Refusal(f"Only {claim.agent} finishes this step. Give it your answer.")
            return claim
    raise Refusal(
        "This session is not running a pipeline's step, or that step is over, so nothing was "
        "recorded. To add to a scope, use scope_record."
    )


def _checked_fields(claim: StepClaim, given: list[dict[str, str]]) -> dict[str, str]:
    fields = dict(claim.answer.get("fields", {}))
    for name, value in [(pair["name"], pair["value"]) for pair in given]:
        if name not in claim.fields:
            raise Refusal(
                f"The pipeline has no such field. {suggestion_or_list(name, claim.fields)}"
            )
        if claim.fixed.get(name, value) != value:
            raise Refusal(f"The field `{name}` is fixed, and is set already. Leave it out.")
        fields[name] = value
    return fields


def record_answer(repo: Repo, secret: str, agent: str, given: dict[str, Any]) -> StepClaim:
    """A later answer replaces an earlier one, and adds to its fields."""
    with _guard(repo):
        claim = _find(repo, secret, agent)
        said = {**claim.answer, **given, "fields": _checked_fields(claim, given.get("fields", []))}
        said["summary"] = given["summary"].replace("\r\n", "\n")
        missing = [name for name in claim.needed if name not in said["fields"]]
        if missing and given["outcome"] == "success":
            raise Refusal(f"A success here must set, in `fields`: {', '.join(missing)}.")
        if "subtasks" in given:
            if not claim.splits:
                raise Refusal("This step does not split the work. Leave `subtasks` out.")
            said["subtasks"] = [" ".join(name.split()) for name in given["subtasks"]]
            if len(set(said["subtasks"])) < len(said["subtasks"]):
                raise Refusal("Two subtasks have one name. Give each its own.")
        write(repo, replace(claim, answer=said))
    return claim
