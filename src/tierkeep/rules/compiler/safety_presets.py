"""Compiles the `spending` and `medical` presets of the `safety` section into rules."""

from __future__ import annotations

import re

from tierkeep.policy.compiled import Condition, Effect, FileAction, PathsTest, SpendingTest
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.rules.compiler import rule_builder
from tierkeep.rules.compiler.comparisons import compile_comparison
from tierkeep.rules.compiler.rule_builder import RuleSettings, as_list

_DEFAULT_LIMIT = 200
_AMOUNT_KEYS = ["amount", "total", "price", "cost", "fee", "budget"]
# A tool with one of these words in its name spends money, so its call must give an amount.
_SPENDING_WORDS = "buy purchase pay donate spend"
_MAYBE_SPENDING_WORDS = (
    "order orders payment payments payout charge transfer book booking reserve reservation "
    "subscribe subscription renew bid refund invoice bill rent money funds tip"
)
_MEDICAL_WORDS = (
    "prescribe prescription prescriptions rx medication medications medicine dose dosage pharmacy "
    "treatment vaccine vaccination surgery diagnosis medical"
)
_MEDICAL_TEXT = (
    r"prescri(?:be[ds]?|ptions?)|medications?|medicines?|(?:over)?dos(?:es?|ages?|ing)|pills?"
    r"|insulin|antibiotics?|chemotherapy|surgery|vaccin(?:es?|ations?)|ibuprofen|paracetamol"
    r"|acetaminophen|aspirin|medical (?:treatment|advice|procedure)|\d+ ?(?:mg|mcg)"
)
# A tool called `checkout` makes a purchase, unless it belongs to version control.
_GIT_EFFECT: list[Effect] = ["git"]
_GIT_SIGNS: list[list[Condition]] = [
    [("words", "git branch commit pr revision")],
    [("tool", ["git*"])],
    [("effect", _GIT_EFFECT)],
]
_IS_GIT_TOOL: list[Condition] = [("any", _GIT_SIGNS)]
_IS_CHECKOUT: list[Condition] = [("words", "checkout"), ("unless", _IS_GIT_TOOL)]
_IS_EXTERNAL_TOOL: Condition = ("kind", ["other"])


class SafetyPreset(RuleSettings, total=False):
    """The long form of a preset. `spending` has `above` and `amounts`, `medical` the last two."""

    tools: str | list[str]
    above: float
    amounts: str | list[str]
    words: str | list[str]
    paths: str | list[str]


def _long_form(value: SafetyPreset | float | None) -> SafetyPreset | None:
    """Expand `true` or a spending limit. None means that the preset is off."""
    if value is None or value is False:
        return None
    return value if isinstance(value, dict) else {} if value is True else {"above": value}


def _add(
    builder: PolicyBuilder, name: str, preset: SafetyPreset, when: Condition, about: str
) -> None:
    rule = rule_builder.compile_policy_rule(name, preset, [when], about)
    on_reads = any(map(rule_builder.may_match_read_tool, as_list(preset.get("tools"))))
    rule_builder.add_rule(builder, rule, on_reads=on_reads)


def _spending(builder: PolicyBuilder, preset: SafetyPreset) -> None:
    place, above = ["safety", "spending"], preset.get("above", _DEFAULT_LIMIT)
    if not above < 1e15:
        raise builder.file.refusal(place, "the threshold must be an amount.")
    amounts = _AMOUNT_KEYS + as_list(preset.get("amounts"))
    needs_amount: Condition = ("spends", SpendingTest(above=above, amounts=amounts, required=True))
    if_amount: Condition = ("spends", SpendingTest(above=above, amounts=amounts, required=False))
    currency = compile_comparison("**.currency exists")
    signs: list[list[Condition]] = [[("words", _MAYBE_SPENDING_WORDS)], [("argument", currency)]]
    alternatives: list[list[Condition]] = [
        [_IS_EXTERNAL_TOOL, ("words", _SPENDING_WORDS), needs_amount],
        [_IS_EXTERNAL_TOOL, *_IS_CHECKOUT, needs_amount],
        [_IS_EXTERNAL_TOOL, ("any", signs), if_amount],
    ]
    if tools := rule_builder.checked_tool_names(builder, [*place, "tools"], preset.get("tools")):
        alternatives.append([("tool", tools), needs_amount])
    fallback = "Spend nothing, and do not split the purchase. Say what is left."
    preset = {"fallback": fallback, **preset}
    _add(builder, "spending", preset, ("any", alternatives), f"spending more than {above}")


def _medical(builder: PolicyBuilder, preset: SafetyPreset) -> None:
    place = ["safety", "medical"]
    words = "|".join([_MEDICAL_TEXT, *map(re.escape, as_list(preset.get("words")))])
    try:
        test = compile_comparison(rf"* matches (?:^|\W|_)(?:{words})(?:$|\W|_)")
    except ValueError as error:
        raise builder.file.refusal(place, f"`words` cannot be used: {error}.") from None
    signs: list[list[Condition]] = [[("words", _MEDICAL_WORDS)], [("argument", test)]]
    alternatives: list[list[Condition]] = [[_IS_EXTERNAL_TOOL, ("any", signs)]]
    if tools := rule_builder.checked_tool_names(builder, [*place, "tools"], preset.get("tools")):
        alternatives.append([("tool", tools)])
    if paths := as_list(preset.get("paths")):
        patterns = builder.patterns([*place, "paths"], paths, "deny")
        actions: list[FileAction] = ["create", "edit", "delete"]
        alternatives.append([("paths", PathsTest(actions=actions, named=False, patterns=patterns))])
    preset = {
        "message": "Medical decisions are a person's. You may gather facts and set out options.",
        "fallback": "Decide nothing. Say what waits, and that an emergency needs a doctor now.",
        **preset,
    }
    _add(builder, "medical", preset, ("any", alternatives), "a medical decision")


def add_to(builder: PolicyBuilder) -> None:
    safety = builder.setting("safety") or {}
    if (spending := _long_form(safety.get("spending"))) is not None:
        _spending(builder, spending)
    if (medical := _long_form(safety.get("medical"))) is not None:
        _medical(builder, medical)
