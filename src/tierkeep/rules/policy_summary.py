"""Summarises the policy for a model, in a few lines of Markdown."""

from __future__ import annotations

from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Final

    from tierkeep.policy.model import Policy

_MAX_LISTED = 8
_MAX_SPAN_LENGTH = 120
_CLASSES: Final = ("small", "medium", "large", "critical")


def code_span(text: str) -> str:
    """Wrap a team's text in a code span, so that none of it is read as markup."""
    text = " ".join(one_line(text, _MAX_SPAN_LENGTH).replace("`", "'").split())
    return f"`{text}`"


def _join_first(items: Iterable[str], separator: str = ", ") -> str:
    listed = list(dict.fromkeys(items))
    text, more = separator.join(listed[:_MAX_LISTED]), len(listed) - _MAX_LISTED
    return f"{text} and {more} more" if more > 0 else text


def _code_spans(texts: Iterable[str]) -> str:
    return _join_first(map(code_span, texts))


def _paths(policy: Policy) -> Iterator[str]:
    def patterns(name: str) -> str:
        return _code_spans(rule.pattern for rule in policy.paths if rule.name == name)

    yield (
        f"Change memory, under {code_span(policy.memory_root)}, only through the memory tools, "
        "and only your own."
    )
    yield (
        "Never edit the constitution, `.env` files, `.git`, or Tierkeep's policy, hooks, "
        "extensions and skills. Ask before you change a workflow or an agent's file."
    )
    if protected := patterns("protected"):
        yield f"Never write to {protected}."
    if ask := patterns("ask"):
        yield f"Ask before you write to {ask}."
    if by_hand := _code_spans(rule.pattern for rule in policy.by_hand):
        yield f"Never edit by hand: {by_hand}."
    if exempt := patterns("exempt"):
        yield f"Exempt from these path rules: {exempt}."


def _git(policy: Policy) -> Iterator[str]:
    if policy.git_guarded:
        exception = f", except for {_code_spans(policy.git_allowed)}" if policy.git_allowed else ""
        yield f"Change git only through the `dev_*` tools{exception}. Reading is free."
    if policy.protected_branches:
        verbs = "push to" if policy.commit_on_protected else "commit on or push to"
        yield f"Never {verbs} {_code_spans(policy.protected_branches)}."
    if policy.commit_checks:
        yield f"These must pass before a commit: {_code_spans(policy.commit_checks)}."
    if not policy.merge_pull_requests:
        yield "Leave merging pull requests to a person."


def _data(policy: Policy) -> Iterator[str]:
    if owned := [f"{code_span(r.pattern)} ({code_span(r.owner)})" for r in policy.paths if r.owner]:
        yield f"Only the agent that owns them changes {_join_first(owned)}."
    governed = [rule for rule in policy.paths if rule.name == "data"]
    if tool_owned := [
        f"{code_span(r.pattern)} ({_code_spans(r.tools) or 'none'})" for r in governed
    ]:
        yield f"Only their tools change {_join_first(tool_owned)}."


def _rules(policy: Policy) -> Iterator[str]:
    before = [rule for rule in policy.rules if rule["lifecycle"] == "pre"]
    for action, opening in (("deny", "Never"), ("ask", "Only with a person's approval")):
        described = [
            code_span(f"{r['name']}: {r['about']}") for r in before if r["action"] == action
        ]
        if described:
            yield f"{opening}: {_join_first(described, '; ')}."
    if len(before) > _MAX_LISTED or policy.workflows:
        yield "`tierkeep rules` lists all of the team's own rules and checks."
    if "request_clarification" in policy.tools:
        yield "If an action depends on a fact that you lack, call `request_clarification`."


def _gates(policy: Policy) -> Iterator[str]:
    classes = {name: policy.changes[name]["needs"] for name in _CLASSES} if policy.changes else {}
    if needs := [f"{name}: {', '.join(needed)}" for name, needed in classes.items() if needed]:
        yield f"Before a commit, a change needs what its class calls for ({'; '.join(needs)})."
    if publishing := policy.publishing:
        public = _code_spans(pattern["pattern"] for pattern in publishing["paths"])
        review = " and another agent's review" if publishing["review"] else ""
        yield f"What is in {public} is public, and must pass `content_check`{review}."


def summary_lines(policy: Policy) -> list[str]:
    closing = "When a call is denied, take the way that the denial names. Do not work round it."
    lines = [line for topic in (_paths, _data, _git, _rules, _gates) for line in topic(policy)]
    return [f"- {line}" for line in (*lines, closing)]
