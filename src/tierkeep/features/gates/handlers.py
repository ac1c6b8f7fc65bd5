"""The handlers of review_record and content_check."""

from __future__ import annotations

from tierkeep.features.gates import review_actions
from tierkeep.git.context import Result
from tierkeep.tools.dispatch import ToolContext
from tierkeep.tools.git_handlers import Arguments, in_tree, is_from_the_host
from tierkeep.workspace.errors import Refusal


def record(call: ToolContext, arguments: Arguments) -> Result:
    kind, text = arguments["kind"], arguments["text"]
    paths, change, verdict = map(arguments.get, ("paths", "change", "verdict"))
    if "review_record" not in call.policy.tools:
        raise Refusal("Nothing was recorded: the policy demands no plan and no review.")
    if kind == "plan":
        if not paths or change or verdict:
            raise Refusal("Nothing was recorded: a plan takes `paths` and `text`, and no more.")
        return in_tree(call, arguments, lambda tree: review_actions.plan(tree, paths, text), kind)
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
        lambda tree: review_actions.review(tree, kind, paths, change, verdict, text),
        kind,
    )


def content_check(call: ToolContext, arguments: Arguments) -> Result:
    from tierkeep.features.gates.publishing import gate

    paths, web = arguments.get("paths"), arguments.get("web", False)
    return in_tree(call, arguments, lambda tree: gate.check(tree, paths, web))
