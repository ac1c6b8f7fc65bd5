"""The handler of request_clarification."""

from __future__ import annotations

import os
import shlex
from typing import TypedDict

from tierkeep import shell
from tierkeep.approvals import escalation, messages, requests
from tierkeep.features.clarifications import questions
from tierkeep.features.pipelines import step_claims
from tierkeep.guard import readonly_tools
from tierkeep.hosts.constants import READ_ONLY_TOOLS
from tierkeep.policy.compiled import Condition
from tierkeep.policy.model import match_wildcard
from tierkeep.rules import conditions
from tierkeep.rules.action import Action
from tierkeep.shell.model import Context, Effects, TooComplex
from tierkeep.tools.dispatch import ToolContext
from tierkeep.tools.registry import TOOLS
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

MAX_OPEN = 10
# All work goes through these tools, so their names do not identify an action.
_GENERAL_TOOLS = (
    "bash", "powershell", "shell", "run_in_terminal", "create", "edit", "write", "apply_patch",
    "str_replace_editor", "view", "read", "grep", "rg", "glob",
)  # fmt: skip


class _Question(TypedDict):
    question: str


class ClarificationArguments(_Question, total=False):
    tool: str
    command: str
    paths: list[str]


class ActionHold(TypedDict):
    """An action that is denied until the question is answered."""

    words: str  # The action, described for a person.
    when: list[Condition]
    everyone: bool  # A specific action is held for all agents, a broad one only for the asker.


def _refusal(reason: str) -> Refusal:
    return Refusal(f"Nothing was asked, and nothing is held: {reason}")


def _is_read_only(name: str) -> bool:
    """Whether the hook entries skip this tool, with or without a server's name in front."""
    name = name.lower().replace("/", "-")
    known = any(match_wildcard(name, tool.lower()) for tool in READ_ONLY_TOOLS)
    return known or any(map(readonly_tools.is_read_only, (name, f"server-{name}")))


def _names_memory_tool(name: str) -> bool:
    """A pattern with a leading star, such as `*_save`, is taken to mean other servers' tools."""
    memory_tools = [tool.name for tool in TOOLS.values() if tool.uses_memory]
    return not name.startswith("*") and any(match_wildcard(name, tool) for tool in memory_tools)


def _tool_hold(tool: str) -> ActionHold:
    name = tool.strip().removeprefix("tierkeep-")
    when: list[Condition] = [("tool", [name])]
    if _names_memory_tool(name) or name == questions.TOOL or len(name.split()) != 1:
        raise _refusal("`tool` must be one tool's name, and not that of a memory tool or this one.")
    if any(conditions.matches(when, Action(one, "", {}, Effects())) for one in _GENERAL_TOOLS):
        raise _refusal(f"`{one_line(name, 60)}` would stop all work. Give `command` or `paths`.")
    if _is_read_only(name):
        raise _refusal(
            f"`{one_line(name, 60)}` changes nothing, and such a tool is never held. "
            "Name the action that would use what it finds."
        )
    return ActionHold(words=f"the tool {name}", when=when, everyone="*" not in name)


def _command_hold(repo: Repo, command: str) -> ActionHold:
    refusal = _refusal(
        "`command` must be one program and the words that mark the action, such as `npm publish`."
    )
    try:
        words = shlex.split(command)
        effects = shell.effects(command, Context(repo.root, {}, lambda _: ()), "bash")
    except (ValueError, TooComplex):
        raise refusal from None
    action = Action("", "", {}, effects)
    action.command = command
    when: list[Condition] = [("command", [words])]
    # If the command does not meet its own condition, the hold would silently never apply.
    if not words or "*" in words[0] or not conditions.matches(when, action):
        raise refusal
    is_specific = any(word.strip("*") for word in words[1:])
    return ActionHold(words=f"the command {command}", when=when, everyone=is_specific)


def _paths_hold(repo: Repo, paths: list[str]) -> ActionHold:
    names = set()
    for path in paths:
        name = repo.relative(os.path.join(repo.root, path.replace("\\", "/")))
        if not name or "*" in name:
            raise _refusal(
                f"'{one_line(path, 80)}' is not a file or folder inside this repository. "
                "Give paths from its root, with no star, such as data/trips."
            )
        names.add(name)
    when: list[Condition] = [("under", sorted(names))]
    return ActionHold(words=f"changes to {', '.join(sorted(names))}", when=when, everyone=True)


def _requested_holds(repo: Repo, arguments: ClarificationArguments) -> list[ActionHold]:
    holds = [_command_hold(repo, arguments["command"])] if "command" in arguments else []
    if arguments.get("paths"):
        holds.append(_paths_hold(repo, arguments["paths"]))
    if "tool" in arguments and not (holds and arguments["tool"].lower() in _GENERAL_TOOLS):
        holds.append(_tool_hold(arguments["tool"]))
    if not holds and step_claims.VARIABLE not in os.environ:  # A pipeline's whole step waits.
        raise _refusal("name the action that must wait, with `tool`, `command` or `paths`.")
    return holds


def ask(context: ToolContext, arguments: ClarificationArguments) -> dict[str, object]:
    repo, agent, now = context.repo, context.caller.agent, context.now
    if questions.TOOL not in context.policy.tools:
        raise _refusal("the policy does not switch `approvals.clarifications` on. Ask the person.")
    question, holds = arguments["question"].strip(), _requested_holds(repo, arguments)
    step = step_claims.find(repo, os.environ.get(step_claims.VARIABLE, ""))
    # The same words in another use case are another question.
    subject = [question, holds, step.scope] if step else [question, holds]
    request = requests.ApprovalRequest("clarification", agent, subject)
    open_ids = [other.id for other in questions.unanswered(repo, now) if other.agent == agent]
    if len(open_ids) >= MAX_OPEN and request.id not in open_ids:
        raise _refusal(
            f"{MAX_OPEN} of your questions wait already. Ask a person to run `tierkeep approve`."
        )
    held = [f"{h['words']}, for every agent" if h["everyone"] else h["words"] for h in holds]
    request.session, request.fallback = context.caller.session, "the action stays denied"
    request.summary = f"know: {one_line(question, 1000)}"
    request.detail = "\n".join([f"It holds back {one_line(words, 1000)}" for words in held])
    request.payload = {"question": question, "holds": holds}
    request = escalation.submit(repo, context.policy, request, now)
    if request.answer:
        return {"request": request.id, "held": [], "answer": messages.outcome(request, now)}
    if step:
        step_claims.note_question(repo, request.id)
        advice = "End your turn now. This step waits, and is run again with the person's answer."
        return {"request": request.id, "held": held, "next": advice}
    advice = (
        "Do not guess. Go on with other work: you will be given the answer, in this session or a "
        f"later one. A person answers by running {messages.how_to_answer(repo, request)}"
    )
    return {"request": request.id, "held": held, "next": advice}
