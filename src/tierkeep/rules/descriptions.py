"""Every rule of a policy, in the words in which people wrote it."""

from __future__ import annotations

from collections.abc import Iterator

from tierkeep.policy.compiled import Rule
from tierkeep.policy.current import SOURCE
from tierkeep.policy.model import Policy

_BUILT_IN = "built in"
_OWN_GROUPS = ("workflow", "agent-file", "env", "git", "settings", "pack", "memory", "constitution")
_IN_THE_POLICY = {"allow": "act", "deny": "never"}
_IN_MARKDOWN = {"deny": "block"}
_ON_PATHS = {"allow": "exempt", "keep": "not exempt"}


def action_label(rule: Rule) -> str:
    action = rule["action"]
    return (_IN_THE_POLICY if rule["source"] == SOURCE else _IN_MARKDOWN).get(action, action)


def _row(kind: str, name: str, action: str, source: str, match: str) -> dict[str, str]:
    return {"kind": kind, "name": name, "action": action, "source": source, "match": match}


def _paths(policy: Policy) -> Iterator[dict[str, str]]:
    groups: dict[tuple[str, str], list[str]] = {}
    for rule in policy.paths:
        if rule.owner or rule.tools:
            but = f"the agent {rule.owner}" if rule.owner else ", ".join(rule.tools)
            yield _row("owner", rule.name, "deny", SOURCE, f"{rule.pattern}, but for {but}")
    for rule in [r for r in (*policy.paths, *policy.by_hand) if not (r.owner or r.tools)]:
        action = _ON_PATHS.get(rule.action, rule.action) + " by hand" * rule.by_hand_only
        groups.setdefault((rule.name, action), []).append(rule.pattern.removeprefix("!"))
    for (name, action), patterns in groups.items():
        source = _BUILT_IN if name in _OWN_GROUPS else SOURCE
        yield _row("path", name, action, source, " ".join(patterns))


def _others(policy: Policy) -> Iterator[dict[str, str]]:
    yield _row("owner", "owner", "deny", _BUILT_IN, f"{policy.memory_root}/NAME/, but for NAME")
    if policy.git_guarded:
        but = f", but for {', '.join(policy.git_allowed)}" * bool(policy.git_allowed)
        yield _row("git", "raw-git", "deny", _BUILT_IN, f"git and gh, where they change git{but}")


def list_rules(policy: Policy) -> list[dict[str, str]]:
    found = [*_paths(policy), *_others(policy)]
    for rule in policy.rules:
        kind = "autonomy" if rule["source"] == SOURCE else "markdown"
        match = "after " * (rule["lifecycle"] == "post") + rule["about"]
        found.append(_row(kind, rule["name"], action_label(rule), rule["source"], match))
    for flow in policy.workflows:
        action = "block" if flow["blocking"] else "warn"
        found.append(_row("workflow", flow["name"], action, flow["file"], flow["on"]))
    return found
