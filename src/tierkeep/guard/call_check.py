"""Finds the violations in a call's effects, before it runs: protected writes and raw git."""

from __future__ import annotations

import os

from tierkeep.guard import self_commands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.guard.paths import PathGuard
    from tierkeep.guard.violation import Violation
    from tierkeep.shell.model import Effects, GitChange

# Enough to show that the rest of a long command needs another look too.
_MAX_VIOLATIONS = 3


def _governs(guard: PathGuard, change: GitChange) -> bool:
    if not guard.policy.git_guarded or change.subcommand in guard.policy.git_allowed:
        return False
    if change.subcommand == "push" or not change.places:
        return True
    return any(guard.resolver.is_ours(place) for place in change.places)


def _named_in(text: str, guard: PathGuard) -> str | None:
    """Git or a protected path, where text that could not be parsed names one."""
    import re

    root = guard.repo.root.replace("\\", "/") + "/"
    text = text.replace("\\", "/").replace(root, " ")
    for word in dict.fromkeys(re.split(r"[\s'\"`;|&<>(){}=,$]+", text)):
        if guard.policy.git_guarded and word.rpartition("/")[2].lower() in ("git", "git.exe"):
            return "git"
        name = os.path.normpath(word or ".").replace("\\", "/")
        above = f"{guard.policy.memory_root}/".startswith(f"{name}/") and "/" in word
        rule = guard.policy.rule_for(name, guard.resolver.fold)
        if above or rule or guard.policy.rule_for(f"{name}/", guard.resolver.fold):
            return word
    return None


def _violations(effects: Effects, guard: PathGuard) -> Iterator[Violation | None]:
    for run in effects.runs:
        if command := self_commands.recognise(run, guard.repo):
            yield self_commands.violation_for(command, guard.agent)
    for write in {(write.action, write.path): write for write in effects.writes}.values():
        yield guard.check_write(write)
    verdicts: dict[tuple[str, ...], bool] = {}
    for change in effects.git:
        if (key := (change.subcommand, *change.places)) not in verdicts:
            verdicts[key] = _governs(guard, change)
    if governed := [c for c in effects.git if verdicts[(c.subcommand, *c.places)]]:
        from tierkeep.guard import git_denials

        yield git_denials.raw_git(guard, governed)
    if named := [name for text in effects.unparsed if (name := _named_in(text, guard))]:
        from tierkeep.guard import denial_messages

        yield from [denial_messages.unparsed(name) for name in named]


def find_violations(effects: Effects, guard: PathGuard) -> list[Violation]:
    """Return the first violation of each rule, denials before questions."""
    by_rule: dict[tuple[str, str], Violation] = {}
    for violation in filter(None, _violations(effects, guard)):
        by_rule.setdefault((violation.rule, violation.action), violation)
    ordered = sorted(by_rule.values(), key=lambda violation: violation.action != "deny")
    return ordered[:_MAX_VIOLATIONS]
