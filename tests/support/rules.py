"""Match a team's rules against a tool call in this process, as the hook does."""

import json

from tierkeep.guard.paths import PathGuard
from tierkeep.hooks import pre_tool_use
from tierkeep.hosts import actions
from tierkeep.hosts.event import ToolCall
from tierkeep.install.policy_compiler import compile_policy
from tierkeep.policy.model import Policy
from tierkeep.rules import evaluator
from tierkeep.workspace.repo import Repo

FOLDER = ".github/hookflows"


def compile_rules(settings="", **files):
    """Compile a policy. `settings` is YAML or a dict, and `files` are Markdown rules by name."""
    source = settings if isinstance(settings, str) else json.dumps(settings)
    flows = {
        f"{FOLDER}/{stem}.md": text if isinstance(text, bytes) else text.encode()
        for stem, text in files.items()
    }
    return Policy(json.loads(json.dumps(compile_policy(source.encode(), flows))))


def matching_rules(root, policy, tool, arguments, agent="default"):
    """The rules that match a tool call, with the deciding one first."""
    guard, call = PathGuard(Repo(str(root)), policy, agent, {}), ToolCall(tool, arguments)
    effects = pre_tool_use.analyze(call, str(root), guard).effects
    return evaluator.matches(policy, actions.from_call(call, effects, str(root), guard))


def deciding_action(*call, **more):
    """The first matching rule's action, followed by `?` if its match is uncertain."""
    found = matching_rules(*call, **more)
    return found[0].action + "?" * bool(found[0].undecided_reason) if found else ""


def markdown_rule(body="No.", **front_matter):
    """The text of a Markdown rule, which blocks unless another action is given."""
    return f"---\n{json.dumps({'action': 'block', **front_matter})}\n---\n{body}\n"
