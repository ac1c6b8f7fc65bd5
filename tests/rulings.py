"""A team's rules, judged in this process as the hook judges them."""

import json

from tierkeep.governance import rules
from tierkeep.guard.paths import Protection
from tierkeep.host.calls import deeds
from tierkeep.host.calls.payload import ToolCall
from tierkeep.host.hooks import before
from tierkeep.install.compiler import compile_policy
from tierkeep.policy.model import Policy
from tierkeep.workspace.repo import Repo

FOLDER = ".github/hookflows"


def compiled(settings="", **files):
    """`settings` is YAML or a dict, and `files` are Markdown rules by their stems."""
    source = settings if isinstance(settings, str) else json.dumps(settings)
    flows = {
        f"{FOLDER}/{stem}.md": text if isinstance(text, bytes) else text.encode()
        for stem, text in files.items()
    }
    return Policy(json.loads(json.dumps(compile_policy(source.encode(), flows))))


def matches(root, policy, tool, arguments, agent="default"):
    guard, call = Protection(Repo(str(root)), policy, agent, {}), ToolCall(tool, arguments)
    effects, _ = before.examine(call, str(root), guard)
    return rules.matches(policy, deeds.of(call, effects, str(root), guard))


def outcome(*call, **more):
    """The deciding action, with a question mark if its rule could not be decided."""
    found = matches(*call, **more)
    return found[0].action + "?" * bool(found[0].doubt) if found else ""


def markdown(body="No.", **front_matter):
    return f"---\n{json.dumps({'action': 'block', **front_matter})}\n---\n{body}\n"
