"""A team's rules, applied to a call: autonomy, the safety presets and Markdown rules alike."""

from __future__ import annotations

from tierkeep.guard.violation import Violation
from tierkeep.rules import conditions
from tierkeep.rules.regex import Searcher
from tierkeep.rules.undecided import Undecided

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.compiled import Rule
    from tierkeep.policy.model import Policy
    from tierkeep.rules.action import Action

STRICTEST_FIRST = ("deny", "ask", "warn", "allow")
_MOST_TOLD = 5


class RuleMatch:
    """`doubt` says why the rule could not be decided, where that is why it applies."""

    __slots__ = ("action", "call", "rule", "undecided_reason")

    def __init__(self, rule: Rule, deed: Action, doubt: str) -> None:
        self.rule = rule
        self.action = rule["action"]
        self.call = deed
        self.undecided_reason = doubt

    def _doubt(self) -> str:
        from tierkeep.workspace.text.sanitizer import one_line

        return f"The rule could not be decided, so it applies: {one_line(self.undecided_reason)}."

    def warning(self) -> str:
        lines = [f"Tierkeep rule {self.rule['name']}: {self.rule['message']}"]
        return "\n".join([*lines, self._doubt()] if self.undecided_reason else lines)

    def violation(self) -> Violation:
        rule, deed = self.rule, self.call
        subject = deed.command or ", ".join([e.path for e in deed.edits[:3]]) or deed.tool
        lines = [rule["message"]]
        if self.undecided_reason:
            lines.append(f"{self._doubt()} A plainer or smaller call may pass.")
        if self.action == "deny":
            lines.append(
                "Do not try another way to the same end. If it must be done, ask a person to do "
                f"it, or to change {rule['source']}."
            )
        found = Violation("deny", rule["name"], subject, "\n".join(lines))
        found.final = self.action == "deny"
        found.fallback, found.timeout = rule.get("fallback", ""), rule.get("timeout", 0)
        return found


def matches(policy: Policy, deeds: list[Action], lifecycle: str = "pre") -> list[RuleMatch]:
    """Each rule that applies, the strictest first. A tool judges its own hidden arguments."""
    found, searcher = [], Searcher()
    deeds = [deed for deed in deeds if not deed.arguments_unknown]
    for rule in policy.rules:
        for deed in deeds if rule["lifecycle"] == lifecycle else ():
            try:
                if conditions.evaluate(rule["when"], deed, searcher):
                    found.append(RuleMatch(rule, deed, ""))
            except Undecided as doubt:
                found.append(RuleMatch(rule, deed, str(doubt)))
    return sorted(
        found, key=lambda match: (STRICTEST_FIRST.index(match.action), bool(match.undecided_reason))
    )


def distinct(found: list[RuleMatch]) -> list[RuleMatch]:
    """The first match of each rule."""
    by_rule: dict[tuple[str, str], RuleMatch] = {}
    for match in found:
        by_rule.setdefault((match.rule["source"], match.rule["name"]), match)
    return list(by_rule.values())


def violations(found: list[RuleMatch]) -> list[Violation]:
    """Nobody is asked about a call that another rule forbids."""
    strictest = found[0].action if found else ""
    deciding = [m for m in distinct(found) if m.action == strictest in ("deny", "ask")]
    return [match.violation() for match in deciding[:_MOST_TOLD]]
