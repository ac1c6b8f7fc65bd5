"""Finds the rules that match a call. Autonomy, presets and Markdown rules all have one form."""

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
_MAX_VIOLATIONS = 5


class RuleMatch:
    """A rule that applies to a call, because its conditions are met or could not be evaluated."""

    def __init__(self, rule: Rule, call: Action, undecided_reason: str = "") -> None:
        self.rule = rule
        self.action = rule["action"]
        self.call = call
        self.undecided_reason = undecided_reason

    def _undecided_note(self) -> str:
        from tierkeep.workspace.text.sanitizer import one_line

        return f"The rule could not be decided, so it applies: {one_line(self.undecided_reason)}."

    def warning(self) -> str:
        text = f"Tierkeep rule {self.rule['name']}: {self.rule['message']}"
        return f"{text}\n{self._undecided_note()}" if self.undecided_reason else text

    def violation(self) -> Violation:
        rule, call = self.rule, self.call
        subject = call.command or ", ".join([edit.path for edit in call.edits[:3]]) or call.tool
        lines = [rule["message"]]
        if self.undecided_reason:
            lines.append(f"{self._undecided_note()} A plainer or smaller call may pass.")
        instead = next((terms[1][1] for terms in rule["when"] if terms[0] == "avoid"), "")
        if instead:
            lines.append(f"Use this instead: {instead}")
        elif self.action == "deny":
            lines.append(
                "Do not try another way to the same end. If it must be done, ask a person to do "
                f"it, or to change {rule['source']}."
            )
        violation = Violation("deny", rule["name"], subject, "\n".join(lines))
        violation.final = self.action == "deny"
        violation.fallback, violation.timeout = rule.get("fallback", ""), rule.get("timeout", 0)
        return violation


def matches(policy: Policy, actions: list[Action], lifecycle: str = "pre") -> list[RuleMatch]:
    """The rules that apply, strictest first."""
    found, searcher = [], Searcher()
    # Where the hook cannot see the arguments, the tool checks them itself, in `own_tools`.
    actions = [action for action in actions if not action.arguments_unknown]
    for rule in [rule for rule in policy.rules if rule["lifecycle"] == lifecycle]:
        for action in actions:
            try:
                if conditions.evaluate(rule["when"], action, searcher):
                    found.append(RuleMatch(rule, action))
            except Undecided as error:
                found.append(RuleMatch(rule, action, str(error)))
    return sorted(found, key=lambda m: (STRICTEST_FIRST.index(m.action), bool(m.undecided_reason)))


def distinct(found: list[RuleMatch]) -> list[RuleMatch]:
    """The first match of each rule."""
    by_rule: dict[tuple[str, str], RuleMatch] = {}
    for match in found:
        by_rule.setdefault((match.rule["source"], match.rule["name"]), match)
    return list(by_rule.values())


def violations(found: list[RuleMatch]) -> list[Violation]:
    """Only the strictest matches count, so nobody is asked about a call that is forbidden."""
    if not found or found[0].action not in ("deny", "ask"):
        return []
    strictest = [match for match in distinct(found) if match.action == found[0].action]
    return [match.violation() for match in strictest[:_MAX_VIOLATIONS]]
