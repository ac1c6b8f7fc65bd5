"""Describes every rule of a policy for `tierkeep rules`, in the words of its source file."""

from __future__ import annotations

from collections.abc import Iterator

from tierkeep.policy.compiled import Rule
from tierkeep.policy.current import SOURCE
from tierkeep.policy.model import Policy

_BUILT_IN = "built in"
_OWN_GROUPS = ("workflow", "agent-file", "env", "git", "settings", "pack", "memory", "constitution")
_POLICY_LABELS = {"allow": "act", "deny": "never"}
_MARKDOWN_LABELS = {"deny": "block"}
_PATH_LABELS = {"allow": "exempt", "keep": "not exempt"}


def action_label(rule: Rule) -> str:
    labels = _POLICY_LABELS if rule["source"] == SOURCE else _MARKDOWN_LABELS
    return labels.get(rule["action"], rule["action"])


def _row(kind: str, name: str, action: str, source: str, match: str) -> dict[str, str]:
    return {"kind": kind, "name": name, "action": action, "source": source, "match": match}


def _path_rows(policy: Policy) -> Iterator[dict[str, str]]:
    groups: dict[tuple[str, str], list[str]] = {}
    for rule in policy.paths:
        if rule.owner or rule.tools:
            owner = f"the agent {rule.owner}" if rule.owner else ", ".join(rule.tools)
            yield _row("owner", rule.name, "deny", SOURCE, f"{rule.pattern}, but for {owner}")
    for rule in [r for r in (*policy.paths, *policy.by_hand) if not (r.owner or r.tools)]:
        label = _PATH_LABELS.get(rule.action, rule.action)
        action = f"{label} by hand" if rule.by_hand_only else label
        groups.setdefault((rule.name, action), []).append(rule.pattern.removeprefix("!"))
    for (name, action), patterns in groups.items():
        source = _BUILT_IN if name in _OWN_GROUPS else SOURCE
        yield _row("path", name, action, source, " ".join(patterns))
    yield _row("owner", "owner", "deny", _BUILT_IN, f"{policy.memory_root}/NAME/, but for NAME")


def list_rules(policy: Policy) -> list[dict[str, str]]:
    rows = list(_path_rows(policy))
    if policy.git_guarded:
        allowed = f", but for {', '.join(policy.git_allowed)}" if policy.git_allowed else ""
        match = f"git and gh, where they change git{allowed}"
        rows.append(_row("git", "raw-git", "deny", _BUILT_IN, match))
    for rule in policy.rules:
        kind = "autonomy" if rule["source"] == SOURCE else "markdown"
        match = f"after {rule['about']}" if rule["lifecycle"] == "post" else rule["about"]
        rows.append(_row(kind, rule["name"], action_label(rule), rule["source"], match))
    for workflow in policy.workflows:
        action = "block" if workflow["blocking"] else "warn"
        rows.append(_row("workflow", workflow["name"], action, workflow["file"], workflow["on"]))
    return rows
