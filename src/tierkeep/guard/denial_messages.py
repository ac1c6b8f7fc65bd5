"""The words of each objection: the path or command, the rule, and a way forward."""

from __future__ import annotations

from tierkeep.guard.violation import Violation
from tierkeep.policy import agents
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
    "git": "Use the dev_* tools, or tell the person what should change.",
}
_FLEET_FILES = {
    "tasks.json": ("add_task", '{"title": "..."}'),
    "team-manifest.md": ("team_update", '{"goal": "..."}'),
    "progress.md": ("team_progress", '{"milestone": "..."}'),
}

_PATHS = '"paths": ["src/app.py"]'
_NAME = '"name": "..."'
# Subcommands; words of which the command must have one, if any are listed; then the tool and its
# arguments, or no tool and advice. The first row that fits counts.
_GIT_ALTERNATIVES = (
    ("commit", "--amend", "dev_commit", '"message": "...", "paths": [], "amend": true'),
    ("commit, add", "", "dev_commit", f'"message": "...", {_PATHS}'),
    ("stage", "", "dev_files", f'"action": "stage", {_PATHS}'),
    ("restore", "--staged -S", "dev_files", f'"action": "unstage", {_PATHS}'),
    ("restore, clean", "", "dev_files", f'"action": "restore", {_PATHS}'),
    ("checkout", "--ours --theirs", "dev_files", f'"action": "resolve", {_PATHS}, "keep": "ours"'),
    ("checkout", "-- .", "dev_files", f'"action": "restore", {_PATHS}'),
    ("reset", "--hard", "dev_files", '"action": "restore", "paths": ["."], "from": "HEAD"'),
    ("reset", "--soft HEAD~ HEAD~1 HEAD^", "dev_sync", '"action": "uncommit"'),
    ("reset", "", "dev_files", f'"action": "unstage", {_PATHS}'),
    ("switch, checkout", "-c -C -b -B --create", "dev_branch", f'"action": "start", {_NAME}'),
    ("switch, checkout, gh pr checkout", "", "dev_branch", f'"action": "switch", {_NAME}'),
    ("branch", "-d -D --delete", "dev_branch", f'"action": "delete", {_NAME}'),
    ("branch", "-m -M --move", "", "With dev_branch, start the new branch and delete the old one."),
    ("branch", "-f --force -u --unset-upstream", "", ""),
    ("branch", "", "dev_branch", f'"action": "start", {_NAME}'),
    ("worktree", "add", "dev_branch", f'"action": "worktree", {_NAME}'),
    ("worktree", "remove", "dev_branch", f'"action": "remove-worktree", {_NAME}'),
    ("merge, rebase, revert, cherry-pick", "--continue", "dev_sync", '"action": "continue"'),
    ("merge, rebase, revert, cherry-pick", "--abort", "dev_sync", '"action": "abort"'),
    ("merge, rebase, revert, cherry-pick", "", "dev_sync", '"action": "SUBCOMMAND", "ref": "..."'),
    ("pull, fetch, gh repo sync", "", "dev_sync", '"action": "pull"'),
    ("gh pr update-branch", "", "dev_sync", '"action": "merge", "ref": "origin/main"'),
    ("stash", "pop apply", "dev_stash", '"action": "pop"'),
    ("stash", "drop clear", "dev_stash", '"action": "drop"'),
    ("stash", "", "dev_stash", '"action": "save"'),
    ("push, tag", "-d --delete --mirror", "", ""),
    ("push", "-f --force --force-with-lease", "dev_publish", '"action": "push", "force": true'),
    ("push", "", "dev_publish", '"action": "push"'),
    ("tag", "", "dev_publish", f'"action": "tag", {_NAME}'),
    ("gh pr merge", "", "dev_publish", '"action": "merge-pull-request"'),
    ("mv", "", "", "Move the file with plain mv, then commit both paths with dev_commit."),
    (
        "rm",
        "--cached",
        "",
        "Move the file away, commit its path with dev_commit, and move it back.",
    ),
    ("rm", "", "", "Remove the file with plain rm, then commit its path with dev_commit."),
    ("apply", "", "", "Apply it with `patch -p1`, or edit the files."),
    ("clone, init", "", "", "Do it in a folder outside this repository."),
)
_NO_ALTERNATIVE = "No dev_* tool does this. A person can list it under git.allow in the policy."


def _use(guard: PathGuard, tool: str, example: str) -> str:
    shell_form = guard.repo.command("tool", tool, "--agent", guard.agent, example)
    return f"Use {tool}, or run: {shell_form}"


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
    advice = _use(guard, "memory_save", '{"summary": "..."}')
    return Violation("deny", "memory", name, f"{opening} Keep your own memory instead. {advice}")


def reserved(guard: PathGuard, name: str, rule: PathRule, holder: str | None) -> Violation:
    """`rule` keeps the path for another agent, or for certain tools."""
    if rule.owner:
        what = f"owned by the agent {one_line(rule.owner)}"
        outcome = f"{guard.agent} may read it but not change it"
        advice = f"Hand the change to {one_line(rule.owner)}, as a sub-agent, or tell the person."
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


def git_alternative(subcommand: str, words: list[str | None]) -> tuple[str, str]:
    """A tool and its arguments as JSON, or no tool and a sentence."""
    for subcommands, signs, tool, text in _GIT_ALTERNATIVES:
        if subcommand in subcommands.split(", ") and (not signs or set(signs.split()) & set(words)):
            text = text.replace("SUBCOMMAND", subcommand)
            return tool, f"{{{text}}}" if tool else text or _NO_ALTERNATIVE
    return "", _NO_ALTERNATIVE


def raw_git(guard: PathGuard, subcommand: str, words: list[str | None], nested: bool) -> Violation:
    """`nested` means that it is aimed at a submodule, or another repository inside this one."""
    command = one_line(subcommand if subcommand.startswith("gh ") else f"git {subcommand}", 60)
    tool, advice = ("", _NO_ALTERNATIVE) if nested else git_alternative(subcommand, words)
    opening = f"`{command}` changes the repository, so it cannot be run directly."
    return Violation(
        "deny", "raw-git", command, f"{opening} {_use(guard, tool, advice) if tool else advice}"
    )


def unparsed(named: str) -> Violation:
    reason = (
        f"This command cannot be parsed, and it names {one_line(named)}. "
        "Check its quotes and brackets, or split it into simpler commands."
    )
    return Violation("deny", "unparsed", named, reason)


def too_complex(cause: str) -> Violation:
    reason = f"This was not checked, because {cause}. Split it up, or write long text to a file."
    return Violation("deny", "too-complex", "the call", reason)
