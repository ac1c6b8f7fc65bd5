"""The handler of review_record, which records a plan or a review."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from tierkeep.features.gates import authors, reviews
from tierkeep.features.gates.commit_requirements import CommitRequirements
from tierkeep.features.gates.reviews import ReviewRecord, ReviewStore, Versions
from tierkeep.features.gates.staged_change import StagedChange, on_disk, review_store
from tierkeep.git.client import under
from tierkeep.git.context import GitContext, GitResult, capped_list
from tierkeep.tools.dispatch import ToolContext
from tierkeep.tools.git_handlers import WorktreeArguments, is_verified_caller, run_in_worktree
from tierkeep.workspace import journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names, one_line


class _RequiredReviewArguments(WorktreeArguments):
    kind: Literal["plan", "review", "safety-review"]
    text: str


class ReviewRecordArguments(_RequiredReviewArguments, total=False):
    paths: list[str]
    change: str
    verdict: Literal["approve", "changes"]


def _save(context: GitContext, store: ReviewStore, record: ReviewRecord) -> GitResult:
    store.save(record)
    authors.expire(context.home, context.now)
    fields = {"agent": record.agent, "record": record.id, "verdict": record.verdict}
    names = [one_line(name) for name in list(record.files)[:100]]
    text = one_line(record.text, 1000)
    journal.log_event(context.home, record.kind, context.now, **fields, changes=names, text=text)
    return {"recorded": record.kind, "id": record.id, **capped_list("files", record.files)}


def _plan(context: GitContext, paths: Sequence[str], text: str) -> GitResult:
    files = dict.fromkeys(map(context.git_path, paths), "")  # the paths need not exist yet
    record = ReviewRecord(reviews.PLAN, context.agent, context.now, files, text=text)
    return _save(context, review_store(context), record)


def _submitted(context: GitContext, change: str) -> Versions:
    for record in review_store(context).of_kind(reviews.SUBMISSION, reviews.CHECKED):
        if record.id == change:
            return record.files
    raise Refusal(f"There is no change {one_line(change, 40)}. Give the files as `paths` instead.")


def _select(change: StagedChange, paths: Sequence[str]) -> Versions:
    """A folder stands for its changed files."""
    names = [name for path in paths for name in under(path, change.changed)]
    names += [path for path in paths if path in change.staged]
    if not names:
        raise Refusal("Nothing was recorded: these paths have no changes.")
    return change.versions(name for name in names if not change.context.is_memory(name))


def _authors(change: StagedChange, versions: Versions) -> dict[str, str]:
    """Map each agent that wrote or submitted some of this content to one of its files."""
    context = change.context
    found = {
        record.agent: name
        for record in change.store.of_kind(reviews.SUBMISSION)
        for name, version in versions.items()
        if record.files.get(name) == version
    }
    for name in versions:
        if agent := authors.lookup(context.home, context.repo.path(name)):
            found.setdefault(agent, name)
    return found


def _review(context: GitContext, arguments: ReviewRecordArguments) -> GitResult:
    kind, verdict, text = arguments["kind"], arguments["verdict"], arguments["text"]
    change_id, agent = arguments.get("change"), context.agent
    submitted = _submitted(context, change_id) if change_id else {}
    given = list(submitted) or context.git_paths(arguments.get("paths", []))
    with on_disk(context, given) as change:
        versions = change.versions(given) if submitted else _select(change, given)
        if stale := [name for name in submitted if submitted[name] != versions[name]]:
            raise Refusal(
                f"Nothing was recorded: {list_names(stale)} has changed since change {change_id} "
                "was submitted. Its author must ask again, for a new id."
            )
        writers = _authors(change, versions)
        if agent in writers:
            raise Refusal(
                f"Nothing was recorded: you, {agent}, are an author of {one_line(writers[agent])}. "
                "Another agent must review it. A built-in sub-agent counts as the agent that "
                "started it."
            )
        bases = change.bases(versions)
        record = ReviewRecord(kind, agent, context.now, versions, bases, verdict, text)
        result = _save(context, change.store, record)
        if verdict == reviews.CHANGES:
            requirements = CommitRequirements(change, next(iter(writers), agent))
            for name in versions:
                requirements.escalate_if_rejected(name)
            if requirements.missing:
                result["next"] = "\n".join(requirements.missing)
    return result


def record(context: ToolContext, arguments: ReviewRecordArguments) -> GitResult:
    kind, text = arguments["kind"], arguments["text"]
    paths, change_id = arguments.get("paths"), arguments.get("change")
    if "review_record" not in context.policy.tools:
        raise Refusal("Nothing was recorded: the policy demands no plan and no review.")
    if kind == "plan":
        if not paths or change_id or "verdict" in arguments:
            raise Refusal("Nothing was recorded: a plan takes `paths` and `text`, and no more.")
        return run_in_worktree(context, arguments, lambda git: _plan(git, paths, text), kind)
    if "verdict" not in arguments or bool(paths) == bool(change_id):
        raise Refusal("Nothing was recorded: a review takes `verdict`, and `change` or `paths`.")
    if not is_verified_caller(context):
        raise Refusal(
            "Nothing was recorded: only Copilot can say who reviews, and it did not name this "
            "caller. The reviewing agent must call review_record itself, not through a script."
        )
    return run_in_worktree(context, arguments, lambda git: _review(git, arguments), kind)
