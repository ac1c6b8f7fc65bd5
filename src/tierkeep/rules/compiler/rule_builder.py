"""Adding a rule, in the form that `governance.rules` applies, to a policy being compiled."""

from __future__ import annotations

import re
from typing import Any

from tierkeep.guard import readonly_tools
from tierkeep.policy.compiled import AskSettings, Condition, Rule, RuleAction
from tierkeep.policy.compiler.builder import Place, PolicyBuilder
from tierkeep.policy.current import SOURCE
from tierkeep.policy.model import match_wildcard
from tierkeep.workspace import clock

_ACTIONS: dict[str, RuleAction] = {"act": "allow", "ask": "ask", "never": "deny"}
_FALLBACK = "Leave it undone, go on with other work, and say what is left."


def add_rule(draft: PolicyBuilder, rule: Rule, *, on_reads: bool = False) -> None:
    if rule.get("fallback") == "":
        rule["fallback"] = (draft.setting("approvals") or {}).get("fallback", _FALLBACK)
    draft.sections.setdefault("rules", []).append(rule)
    if rule["lifecycle"] == "pre" and rule["action"] != "allow":
        if on_reads:
            draft.sections["reads"] = True
        if rule["action"] != "warn":
            draft.sections["strict"] = (
                True  # so that a hook which fails does not wave calls through
            )


def compile_policy_rule(
    name: str, given: dict[str, Any], when: list[Condition], about: str
) -> Rule:
    """A rule of policy.yml, from its `action`, `message`, `fallback` and `timeout`."""
    action = _ACTIONS[given.get("action", "ask")]
    opening = {
        "allow": "An agent may make this call alone",
        "ask": "A person must approve this call",
        "deny": "The policy never lets an agent make this call",
    }[action]
    message = f"{opening} ({about}). {given.get('message', '')}".strip()
    asking: AskSettings = {}
    if action == "ask":
        asking["fallback"] = given.get("fallback", "")
        asking["timeout"] = clock.parse_duration(given["timeout"]) if "timeout" in given else 0
    return {
        "name": name,
        "source": SOURCE,
        "action": action,
        "lifecycle": "pre",
        "about": about,
        "message": message,
        **asking,
        "when": when,
    }


def as_list(value: Any) -> list[Any]:
    """One value may stand for a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def checked_tool_names(draft: PolicyBuilder, place: Place, given: Any) -> list[str]:
    """A name that can match no tool would leave a team believing in a rule that never holds."""
    names = [name.strip() for name in as_list(given)]
    for name in names:
        if not re.fullmatch(r"[\w*/.:@-]+", name) or ".*" in name:
            problem = f"{name[:60]!r} is no tool's name. A star stands for any text, and several "
            raise draft.file.refusal(place, problem + "go in a list, as in [edit, shop-*].")
        bare = re.sub(r"^tierkeep[-/]", "", name.lower())
        is_ours = bare != name.lower() or bare.startswith("dev_")
        if is_ours and not any(match_wildcard(bare, tool) for tool in draft.own_tools):
            problem = (
                f"Tierkeep has no tool {name[:60]}. If a server has, write SERVER-{bare[:60]}."
            )
            raise draft.file.refusal(place, problem)
    return names


def may_match_read_tool(tool: str) -> bool:
    """Whether a rule's name for a tool may match one that the hook entries pass over."""
    name = tool.lower().replace("/", "-").removeprefix("mcp__").replace("__", "-")
    if "*" in name:
        ours = name.startswith(("tierkeep-", "memory_", "dev_", "scope_"))
        return not ours and not any(word in name for word in readonly_tools.CHANGE_WORDS)
    return any(map(readonly_tools.is_read_only, (tool, name, f"server-{name}")))
