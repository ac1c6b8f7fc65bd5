"""What the rule compilers share: building a rule, checking its tool names, and adding it."""

from __future__ import annotations

import re
from typing import TypedDict, TypeVar

from tierkeep.guard import readonly_tools
from tierkeep.policy.compiled import AskSettings, Condition, Rule, RuleAction
from tierkeep.policy.compiler.builder import Place, PolicyBuilder
from tierkeep.policy.current import SOURCE
from tierkeep.policy.model import match_wildcard
from tierkeep.workspace import clock

_ACTIONS: dict[str, RuleAction] = {"act": "allow", "ask": "ask", "never": "deny"}
_DEFAULT_FALLBACK = "Leave it undone, go on with other work, and say what is left."
Item = TypeVar("Item")


class RuleSettings(TypedDict, total=False):
    """The keys that an `autonomy` class and a `safety` preset have in common."""

    action: str
    message: str
    fallback: str
    timeout: str


def add_rule(builder: PolicyBuilder, rule: Rule, *, on_reads: bool = False) -> None:
    """`on_reads` says that the rule may match a read-only tool, so the hook must run for those."""
    if rule.get("fallback") == "":
        rule["fallback"] = (builder.setting("approvals") or {}).get("fallback", _DEFAULT_FALLBACK)
    builder.sections.setdefault("rules", []).append(rule)
    if rule["lifecycle"] == "pre" and rule["action"] != "allow":
        if on_reads:
            builder.sections["reads"] = True
        if rule["action"] != "warn":
            builder.sections["strict"] = True  # A hook that fails then asks, and does not allow.


def compile_policy_rule(
    name: str, settings: RuleSettings, when: list[Condition], about: str
) -> Rule:
    action = _ACTIONS[settings.get("action", "ask")]
    opening = {
        "allow": "An agent may make this call alone",
        "ask": "A person must approve this call",
        "deny": "The policy never lets an agent make this call",
    }[action]
    message = f"{opening} ({about}). {settings.get('message', '')}".strip()
    ask_settings: AskSettings = {}
    if action == "ask":
        ask_settings["fallback"] = settings.get("fallback", "")
        ask_settings["timeout"] = (
            clock.parse_duration(settings["timeout"]) if "timeout" in settings else 0
        )
    return {
        "name": name,
        "source": SOURCE,
        "action": action,
        "lifecycle": "pre",
        "about": about,
        "message": message,
        **ask_settings,
        "when": when,
    }


def as_list(value: Item | list[Item] | None) -> list[Item]:
    """One value may stand for a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def checked_tool_names(
    builder: PolicyBuilder, place: Place, tools: str | list[str] | None
) -> list[str]:
    """Refuse a name that can match no tool, since its rule would silently never apply."""
    names = [name.strip() for name in as_list(tools)]
    for name in names:
        if not re.fullmatch(r"[\w*/.:@-]+", name) or ".*" in name:
            problem = f"{name[:60]!r} is no tool's name. A star stands for any text, and several "
            raise builder.file.refusal(place, problem + "go in a list, as in [edit, shop-*].")
        bare = re.sub(r"^tierkeep[-/]", "", name.lower())
        is_ours = bare != name.lower() or bare.startswith("dev_")
        if is_ours and not any(match_wildcard(bare, tool) for tool in builder.own_tools):
            problem = (
                f"Tierkeep has no tool {name[:60]}. If a server has, write SERVER-{bare[:60]}."
            )
            raise builder.file.refusal(place, problem)
    return names


def may_match_read_tool(tool: str) -> bool:
    """Whether a tool pattern may match a read-only tool, which the hook entries normally skip."""
    name = tool.lower().replace("/", "-").removeprefix("mcp__").replace("__", "-")
    if "*" in name:
        ours = name.startswith(("tierkeep-", "memory_", "dev_", "scope_"))
        return not ours and not any(word in name for word in readonly_tools.CHANGE_WORDS)
    return any(map(readonly_tools.is_read_only, (tool, name, f"server-{name}")))
