"""The presets of `safety` that are rules: spending, and medical decisions."""

from __future__ import annotations

import re
from typing import Any

from tierkeep.policy.compiled import Condition, Effect, FileAction, PathsTest, SpendingTest
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.rules.compiler import rule_builder
from tierkeep.rules.compiler.comparisons import compile_comparison
from tierkeep.rules.compiler.rule_builder import as_list

_THRESHOLD = 200
_AMOUNTS = ["amount", "total", "price", "cost", "fee", "budget"]
# A tool with one of these in its name spends, so it must say how much. With the others it may.
_SPENDS = "buy purchase pay donate spend"
_MAY_SPEND = (
    "order orders payment payments payout charge transfer book booking reserve reservation "
    "subscribe subscription renew bid refund invoice bill rent money funds tip"
)
_MEDICAL_TOOLS = (
    "prescribe prescription prescriptions rx medication medications medicine dose dosage pharmacy "
    "treatment vaccine vaccination surgery diagnosis medical"
)
_MEDICAL_TEXT = (
    r"prescri(?:be[ds]?|ptions?)|medications?|medicines?|(?:over)?dos(?:es?|ages?|ing)|pills?"
    r"|insulin|antibiotics?|chemotherapy|surgery|vaccin(?:es?|ations?)|ibuprofen|paracetamol"
    r"|acetaminophen|aspirin|medical (?:treatment|advice|procedure)|\d+ ?(?:mg|mcg)"
)
# A checkout is a purchase, but for one in version control.
_GIT_EFFECT: list[Effect] = ["git"]
_OF_CODE: list[list[Condition]] = [
    [("words", "git branch commit pr revision")],
    [("tool", ["git*"])],
    [("effect", _GIT_EFFECT)],
]
_IS_OF_CODE: list[Condition] = [("any", _OF_CODE)]
_CHECKS_OUT: list[Condition] = [("words", "checkout"), ("unless", _IS_OF_CODE)]
_ACTS_OUTSIDE: Condition = ("kind", ["other"])


def _settings(value: Any, number: str = "") -> dict[str, Any] | None:
    if value is None or value is False:
        return None
    return value if isinstance(value, dict) else {} if value is True else {number: value}


def _add(
    draft: PolicyBuilder, name: str, given: dict[str, Any], ways: list[list[Condition]], about: str
) -> None:
    rule = rule_builder.compile_policy_rule(name, given, [("any", ways)], about)
    rule_builder.add_rule(
        draft,
        rule,
        on_reads=any(map(rule_builder.may_match_read_tool, as_list(given.get("tools")))),
    )


def _spending(draft: PolicyBuilder, given: dict[str, Any]) -> None:
    above = given.get("above", _THRESHOLD)
    if not above < 1e15:
        raise draft.file.refusal(["safety", "spending"], "the threshold must be an amount.")
    amounts = _AMOUNTS + as_list(given.get("amounts"))
    must: Condition = ("spends", SpendingTest(above=above, amounts=amounts, required=True))
    may: Condition = ("spends", SpendingTest(above=above, amounts=amounts, required=False))
    priced: Condition = ("argument", compile_comparison("**.currency exists", of_one_tool=False))
    may_spend: list[list[Condition]] = [[("words", _MAY_SPEND)], [priced]]
    ways: list[list[Condition]] = [
        [_ACTS_OUTSIDE, ("words", _SPENDS), must],
        [_ACTS_OUTSIDE, *_CHECKS_OUT, must],
        [_ACTS_OUTSIDE, ("any", may_spend), may],
    ]
    if tools := rule_builder.checked_tool_names(
        draft, ["safety", "spending", "tools"], given.get("tools")
    ):
        ways.append([("tool", tools), must])
    given = {"fallback": "Spend nothing, and do not split the purchase. Say what is left.", **given}
    _add(draft, "spending", given, ways, f"spending more than {above}")


def _medical(draft: PolicyBuilder, given: dict[str, Any]) -> None:
    words = "|".join([_MEDICAL_TEXT, *map(re.escape, as_list(given.get("words")))])
    try:
        speaks = compile_comparison(
            rf"* matches (?:^|\W|_)(?:{words})(?:$|\W|_)", of_one_tool=False
        )
    except ValueError as error:
        problem = f"`words` cannot be used: {error}."
        raise draft.file.refusal(["safety", "medical"], problem) from None
    signs: list[list[Condition]] = [[("words", _MEDICAL_TOOLS)], [("argument", speaks)]]
    ways: list[list[Condition]] = [[_ACTS_OUTSIDE, ("any", signs)]]
    if tools := rule_builder.checked_tool_names(
        draft, ["safety", "medical", "tools"], given.get("tools")
    ):
        ways.append([("tool", tools)])
    if paths := as_list(given.get("paths")):
        patterns = draft.patterns(["safety", "medical", "paths"], paths, "deny")
        actions: list[FileAction] = ["create", "edit", "delete"]
        ways.append([("paths", PathsTest(actions=actions, named=False, patterns=patterns))])
    defaults = {
        "message": "Medical decisions are a person's. You may gather facts and set out options.",
        "fallback": "Decide nothing. Say what waits, and that an emergency needs a doctor now.",
    }
    _add(draft, "medical", {**defaults, **given}, ways, "a medical decision")


def add_to(draft: PolicyBuilder) -> None:
    safety = draft.setting("safety") or {}
    if (spending := _settings(safety.get("spending"), "above")) is not None:
        _spending(draft, spending)
    if (medical := _settings(safety.get("medical"))) is not None:
        _medical(draft, medical)
