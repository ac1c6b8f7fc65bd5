"""The words of each objection: the path or command, the rule, and a way forward."""

from __future__ import annotations

from tierkeep import features
from tierkeep.guard.violation import Violation
from tierkeep.policy import agents, claimed_files
from tierkeep.shell.model import Effects
from tierkeep.workspace import jsontext
from tierkeep.workspace.text.sanitizer import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.guard.paths import PathGuard
    from tierkeep.policy.model import PathRule, Policy

_TELL = "Tell the person what should change."
_ADVICE = {
    "env": "Put the setting's name in .env.example, and ask the person to set its value.",
    "lock-files": "Change the manifest instead, and run the package manager.",
    "git": "dev_git ends a merge or a rebase with --abort, and changes settings. What git has left "
    "behind, such as a lock file, only a person can clear: tell them.",
}
_NO_MEMORY = "Your kind of agent keeps no memory, so say in your answer what should be remembered."
_FLEET_FILES = {
    "tasks.json": ("add_task", '{"title": "..."}'),
    "team-manifest.md": ("team_update", '{"goal": "..."}'),
    "progress.md": ("team_progress", '{"milestone": "..."}'),
}


def _use(guard: PathGuard, tool: str, example: str) -> str:
    if tool.startswith("memory_") and not agents.has_memory(guard.repo, guard.agent):
        return _NO_MEMORY
    shell_form = guard.repo.command("tool", tool, "--agent", guard.agent, example)
    defined = agents.find_by_name(guard.repo, guard.agent)
    has_shell = guard.repo.has_shell_form and (defined is None or defined.has_shell())
    if defined is None or defined.lists_tool(tool, "mcp"):
        return f"Use {tool}, or run: {shell_form}" if has_shell else f"Use {tool}."
    if has_shell:
        return f"You do not have the tool {tool}, so run: {shell_form}"
    return f"You do not have the tool {tool}, so say in your answer what should change."


def _opening(name: str, what: str, holder: str | None, outcome: str) -> str:
    if holder is None:
        return f"{one_line(name)} is {what}, so {outcome}."
    return f"{one_line(holder)} holds {one_line(name)}, which is {what}, so {outcome}."


def protected(
    guard: PathGuard, name: str, rule: PathRule, asks: bool, holder: str | None
) -> Violation:
    what = rule.what.replace("{pattern}", one_line(rule.pattern))
    if asks:
        reason = _opening(name, what, holder, "a person must agree to this change")
        return Violation("ask", rule.name, name, reason)
    outcome = "it cannot be removed or moved" if holder else "it cannot be edited directly"
    if holder:
        advice = "Name only the files that you mean, or ask the person to exempt it in the policy."
    elif rule.name != "memory":
        advice = _ADVICE.get(rule.name, _TELL)
    elif fleets := _FLEET_FILES.get(name.lower().rpartition("/")[2]):
        advice = _use(guard, *fleets)
    elif name.lower().endswith("/events.log"):
        advice = _use(guard, "memory_log", '{"verb": "fix", "text": "..."}')
    else:
        advice = _use(guard, "memory_save", '{"summary": "..."}')
    return Violation("deny", rule.name, name, f"{_opening(name, what, holder, outcome)} {advice}")


def other_agents_memory(guard: PathGuard, name: str, owner: str, holder: str | None) -> Violation:
    what = f"part of the memory of the agent {one_line(owner)}"
    opening = _opening(name, what, holder, f"{guard.agent} may read it but not change it")
    is_team_file = name.lower().endswith(("/team-manifest.md", "/progress.md"))
    if is_team_file and agents.kind_of(guard.repo, owner) == "team":
        advice = _use(guard, "team_progress", jsontext.dumps({"team": owner, "milestone": "..."}))
        return Violation("deny", "memory", name, f"{opening} Its members record progress. {advice}")
    if not agents.has_memory(guard.repo, guard.agent):
        return Violation("deny", "memory", name, f"{opening} {_NO_MEMORY}")
    advice = _use(guard, "memory_save", '{"summary": "..."}')
    return Violation("deny", "memory", name, f"{opening} Keep your own memory instead. {advice}")


def _how_to_reach(guard: PathGuard, owner: str) -> str:
    """How to ask another agent for a change, in a way that the caller's kind allows."""
    repo, policy = guard.repo, guard.policy
    checks = features.hooks("check_dispatch", repo, policy, guard.agent)
    defined = agents.find_by_name(repo, guard.agent)
    has_tool = defined is None or defined.has_dispatch_tool()
    if has_tool and not any(one.check_dispatch([owner], Effects(), guard) for one in checks):
        return f"Hand the change to {one_line(owner)}, as a sub-agent, or tell the person."
    if claimed_files.has_tasks(repo, policy):
        call = jsontext.dumps({"title": "...", "assignee": owner})
        return f"Ask {one_line(owner)} for the change in a task. {_use(guard, 'add_task', call)}"
    return f"You cannot start {one_line(owner)}, so say in your answer what it should change."


def reserved(guard: PathGuard, name: str, rule: PathRule, holder: str | None) -> Violation:
    """`rule` keeps the path for another agent, or for certain tools."""
    if rule.owner:
        what = f"owned by the agent {one_line(rule.owner)}"
        outcome = f"{guard.agent} may read it but not change it"
        advice = _how_to_reach(guard, rule.owner)
    else:
        what, outcome = rule.what, f"only {' or '.join(rule.tools)} may change it"
        advice = f"Use {rule.tools[0]}. If you do not have it, tell the person what should change."
        if "data_write" in rule.tools:
            edit = {"op": "set", "at": "/key", "value": "..."}
            call = {"path": one_line(name), "edits": [edit]}
            advice = _use(guard, "data_write", jsontext.dumps(call))
    if holder:
        advice = "Name only the files that you mean."
    return Violation("deny", rule.name, name, f"{_opening(name, what, holder, outcome)} {advice}")


def ownership_note(policy: Policy, name: str, fold: bool) -> str:
    """A sentence on who may change a path, if it is kept for somebody."""
    owned, governed = (policy.ownership_rule(kind, name, fold) for kind in ("owner", "data"))
    by = f" by the agent {one_line(owned.owner)}" if owned else ""
    through = f" through {' or '.join(governed.tools)}" if governed else ""
    return f"{one_line(name)} may be changed only{by}{through}." if by or through else ""


def user_settings(path: str) -> Violation:
    opening = _opening(path, "among the person's own settings", None, "it cannot be changed")
    return Violation("deny", "settings", path, f"{opening} {_TELL}")


def unparsed(named: str) -> Violation:
    reason = (
        f"This command cannot be parsed, and it names {one_line(named)}. "
        "Check its quotes and brackets, or split it into simpler commands."
    )
    return Violation("deny", "unparsed", named, reason)


def too_complex(cause: str) -> Violation:
    reason = f"This was not checked, because {cause}. Split it up, or write long text to a file."
    return Violation("deny", "too-complex", "the call", reason)
