"""The handlers of review_record and content_check."""

from __future__ import annotations

from collections.abc import Sequence

from tierkeep.features.gates import authors, reviews
from tierkeep.features.gates.commit_requirements import CommitRequirements
from tierkeep.features.gates.reviews import ReviewRecord, ReviewStore, Versions
from tierkeep.features.gates.staged_change import Proposal, ledger_of, on_disk
from tierkeep.git.client import under
from tierkeep.git.context import GitContext, Result, listed
from tierkeep.tools.dispatch import ToolContext
from tierkeep.tools.git_handlers import Arguments, in_tree, is_from_the_host
from tierkeep.workspace import journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import list_names, one_line


def record(call: ToolContext, arguments: Arguments) -> Result:
    kind, text = arguments["kind"], arguments["text"]
    paths, change, verdict = map(arguments.get, ("paths", "change", "verdict"))
    if "review_record" not in call.policy.tools:
        raise Refusal("Nothing was recorded: the policy demands no plan and no review.")
    if kind == "plan":
        if not paths or change or verdict:
            raise Refusal("Nothing was recorded: a plan takes `paths` and `text`, and no more.")
        return in_tree(call, arguments, lambda tree: plan(tree, paths, text), kind)
    if not verdict or bool(paths) == bool(change):
        raise Refusal("Nothing was recorded: a review takes `verdict`, and `change` or `paths`.")
    if not is_from_the_host(call):
        raise Refusal(
            "Nothing was recorded: only Copilot can say who reviews, and it did not name this "
            "caller. The reviewing agent must call review_record itself, not through a script."
        )
    return in_tree(
        call,
        arguments,
        lambda tree: review(tree, kind, paths, change, verdict, text),
        kind,
    )


def content_check(call: ToolContext, arguments: Arguments) -> Result:
    from tierkeep.features.gates.publishing import gate

    paths, web = arguments.get("paths"), arguments.get("web", False)
    return in_tree(call, arguments, lambda tree: gate.check(tree, paths, web))


def _store(tree: GitContext, ledger: ReviewStore, record: ReviewRecord) -> Result:
    ledger.store(record)
    authors.expire(tree.home, tree.now)
    facts = {"agent": record.agent, "record": record.id, "verdict": record.verdict}
    names = [one_line(name) for name in list(record.files)[:100]]
    text = one_line(record.text, 1000)
    journal.log_event(tree.home, record.kind, tree.now, **facts, changes=names, text=text)
    return {"recorded": record.kind, "id": record.id, **listed("files", record.files)}


def plan(tree: GitContext, paths: Sequence[str], text: str) -> Result:
    """The paths need not exist yet."""
    files = dict.fromkeys(map(tree.inside, paths), "")
    record = ReviewRecord(reviews.PLAN, tree.agent, tree.now, files, text=text)
    return _store(tree, ledger_of(tree), record)


def _submitted(tree: GitContext, change: str) -> ReviewRecord:
    for record in ledger_of(tree).of_kind(reviews.SUBMISSION, reviews.CHECKED):
        if record.id == change:
            return record
    raise Refusal(f"There is no change {one_line(change, 40)}. Give the files as `paths` instead.")


def _chosen(proposal: Proposal, paths: Sequence[str]) -> Versions:
    """A folder stands for its changed files."""
    names = [name for path in paths for name in under(path, proposal.changed)]
    names += [path for path in paths if path in proposal.staged]
    if not names:
        raise Refusal("Nothing was recorded: these paths have no changes.")
    return proposal.versions(name for name in names if not proposal.tree.is_memory(name))


def _authors(proposal: Proposal, versions: Versions) -> dict[str, str]:
    """Each agent that wrote or submitted some of these bytes, with one of its files."""
    tree = proposal.tree
    found = {
        record.agent: name
        for record in proposal.ledger.of_kind(reviews.SUBMISSION)
        for name, version in versions.items()
        if record.files.get(name) == version
    }
    for name in versions:
        if agent := authors.lookup(tree.home, tree.repo.path(name)):
            found.setdefault(agent, name)
    return found


def _call_a_person(proposal: Proposal, author: str, names: Sequence[str]) -> Result:
    from tierkeep.features.gates.publishing import gate

    demands = CommitRequirements(proposal, author)
    for name in names:
        gate.call_a_person(demands, name)
    return {"next": "\n".join(demands.lacking)} if demands.lacking else {}


def review(
    tree: GitContext,
    kind: str,
    paths: Sequence[str] | None,
    change: str | None,
    verdict: str,
    text: str,
) -> Result:
    submitted = _submitted(tree, change).files if change else {}
    known = tree.git_paths(paths or [])
    given = list(submitted) or known
    with on_disk(tree, given) as proposal:
        versions = proposal.versions(given) if submitted else _chosen(proposal, given)
        if stale := [name for name in submitted if submitted[name] != versions[name]]:
            raise Refusal(
                f"Nothing was recorded: {list_names(stale)} has changed since change {change} was "
                "put up. Its author must ask again, for a new id."
            )
        wrote = _authors(proposal, versions)
        if tree.agent in wrote:
            raise Refusal(
                f"Nothing was recorded: you, {tree.agent}, are an author of "
                f"{one_line(wrote[tree.agent])}. Another agent must review it. A built-in "
                "sub-agent counts as the agent that started it."
            )
        record = ReviewRecord(
            kind, tree.agent, tree.now, versions, proposal.bases(versions), verdict, text
        )
        result = _store(tree, proposal.ledger, record)
        if verdict == reviews.CHANGES and tree.policy.publishing:
            result |= _call_a_person(proposal, next(iter(wrote), tree.agent), list(versions))
    return result
