"""The handler of request_clarification."""

from __future__ import annotations

import os
import shlex

from tierkeep import shell
from tierkeep.approvals import escalation, messages, requests
from tierkeep.features.clarifications import questions
from tierkeep.guard import readonly_tools
from tierkeep.hosts.copilot.constants import READ_ONLY_TOOLS
from tierkeep.policy.model import match_wildcard
from tierkeep.rules import conditions
from tierkeep.rules.action import Action
from tierkeep.shell.model import Context, Effects, TooComplex
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.policy.compiled import Condition
    from tierkeep.tools.dispatch import ToolContext

    Hold = dict[str, Any]

MOST_OPEN = 10
# All work goes through these, so their name says nothing of an action.
_GENERAL = (
    *("bash", "powershell", "shell", "run_in_terminal", "create", "edit", "write", "apply_patch"),
    *("str_replace_editor", "view", "read", "grep", "rg", "glob"),
)


def _refusal(why: str) -> Refusal:
    return Refusal(f"Nothing was asked, and nothing is held: {why}")


def _hold(words: str, when: list[Condition], *, is_narrow: bool) -> Hold:
    """One agent may hold a single action for all, and a whole kind of action only for itself."""
    return {"words": words, "when": when, "everyone": is_narrow}


def _only_reads(name: str) -> bool:
    """The hook entries pass over these, with or without a server's name in front."""
    name = name.lower().replace("/", "-")
    known = any(match_wildcard(name, tool.lower()) for tool in READ_ONLY_TOOLS)
    return (
        known or readonly_tools.is_read_only(name) or readonly_tools.is_read_only(f"server-{name}")
    )


def _of_tool(given: str) -> Hold:
    name = given.strip().removeprefix("tierkeep-")
    when = conditions.build_conditions(tool=name)
    if name.startswith("memory_") or name == questions.TOOL or len(name.split()) != 1:
        raise _refusal("`tool` must be one tool's name, and not that of a memory tool or this one.")
    if any(conditions.matches(when, Action(one, "", {}, Effects())) for one in _GENERAL):
        raise _refusal(f"`{one_line(name, 60)}` would stop all work. Give `command` or `paths`.")
    if _only_reads(name):
        raise _refusal(
            f"`{one_line(name, 60)}` changes nothing, and such a tool is never held. "
            "Name the action that would use what it finds."
        )
    return _hold(f"the tool {name}", when, is_narrow="*" not in name)


def _of_command(call: ToolContext, given: str) -> Hold:
    refusal = _refusal(
        "`command` must be one program and the words that mark the action, such as `npm publish`."
    )
    deed = Action("", "", {}, Effects())
    deed.command = given
    try:
        words = shlex.split(given)
        deed.effects = shell.effects(given, Context(call.repo.root, {}, lambda _: ()), "bash")
    except (ValueError, TooComplex):
        raise refusal from None
    when: list[Condition] = [("command", [words])]
    # Conditions that the command itself does not meet would hold nothing, in silence.
    if not words or "*" in words[0] or not conditions.matches(when, deed):
        raise refusal
    is_narrow = any(word.strip("*") for word in words[1:])
    return _hold(f"the command {given}", when, is_narrow=is_narrow)


def _of_paths(call: ToolContext, given: list[str]) -> Hold:
    names = [call.repo.relative(os.path.join(call.repo.root, p.replace("\\", "/"))) for p in given]
    for path, name in zip(given, names, strict=True):
        if not name or "*" in name:
            raise _refusal(
                f"'{one_line(path, 80)}' is not a file or folder inside this repository. "
                "Give paths from its root, with no star, such as data/trips."
            )
    paths = sorted(set(filter(None, names)))
    return _hold(
        f"changes to {', '.join(paths)}", conditions.build_conditions(paths=paths), is_narrow=True
    )


def _requested_holds(call: ToolContext, arguments: dict[str, Any]) -> list[Hold]:
    found = [_of_command(call, arguments["command"])] if "command" in arguments else []
    if arguments.get("paths"):
        found.append(_of_paths(call, arguments["paths"]))
    if "tool" in arguments and not (found and arguments["tool"].lower() in _GENERAL):
        found.append(_of_tool(arguments["tool"]))
    if not found:
        raise _refusal("name the action that must wait, with `tool`, `command` or `paths`.")
    return found


def request(call: ToolContext, arguments: dict[str, Any]) -> dict[str, object]:
    if questions.TOOL not in call.policy.tools:
        raise _refusal("the policy does not switch `approvals.clarifications` on. Ask the person.")
    question, holds = arguments["question"].strip(), _requested_holds(call, arguments)
    asked = requests.ApprovalRequest("clarification", call.caller.agent, [question, holds])
    own = [r.id for r in questions.unanswered(call.repo, call.now) if r.agent == asked.agent]
    if len(own) >= MOST_OPEN and asked.id not in own:
        raise _refusal(
            f"{MOST_OPEN} of your questions wait already. Ask a person to run `tierkeep approve`."
        )
    held = [f"{hold['words']}{', for every agent' * hold['everyone']}" for hold in holds]
    asked.session, asked.fallback = call.caller.session, "the action stays denied"
    asked.summary = f"know: {one_line(question, 1000)}"
    asked.detail = "\n".join([f"It holds back {one_line(words, 1000)}" for words in held])
    asked.payload = {"question": question, "holds": holds}
    asked = escalation.submit(call.repo, call.policy, asked, call.now)
    if asked.answer:
        return {"request": asked.id, "held": [], "answer": messages.outcome(asked, call.now)}
    advice = (
        "Do not guess. Go on with other work: you will be given the answer, in this session or a "
        f"later one. A person answers by running {messages.how_to_answer(call.repo, asked)}"
    )
    return {"request": asked.id, "held": held, "next": advice}
