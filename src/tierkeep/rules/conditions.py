"""Whether a deed meets a rule's conditions. A condition is a pair: its kind, and its terms."""

from __future__ import annotations

from tierkeep.policy.model import match_wildcard
from tierkeep.rules.regex import Searcher
from tierkeep.rules.undecided import Undecided, every, some

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from tierkeep.policy.compiled import Condition, PathsTest
    from tierkeep.rules.action import Action


def build_conditions(
    tool: str = "", command: str = "", paths: list[str] | None = None
) -> list[Condition]:
    """Conditions made with no library, which can be stored as JSON. All that are given must hold.

    `tool` is a name in which a star stands for any text. `command` is a program and some of its
    words. `paths` are files or folders from the root, of which the deed must change one.
    """
    when: list[Condition] = [("tool", [tool])] if tool else []
    if command.split():
        when.append(("command", [command.split()]))
    if paths:
        steps = [path.replace("\\", "/").split("/") for path in paths]
        when.append(("under", ["/".join([s for s in one if s not in ("", ".")]) for one in steps]))
    return when


def _tool(patterns: list[str], deed: Action) -> bool:
    for pattern in patterns:
        pattern = pattern.lower().replace("/", "-")
        if pattern in deed.spellings:
            return True
        if "*" in pattern and any(match_wildcard(pattern, name) for name in deed.spellings):
            return True
    return False


def _command(commands: list[list[str]], deed: Action) -> bool:
    if deed.command is None and not deed.effects.git:
        return False
    from tierkeep.rules import command_conditions

    return some(lambda words: command_conditions.runs(words, deed.effects), commands)


def _effect(effects: Sequence[str], deed: Action) -> bool:
    if "delete" in effects:
        from tierkeep.rules import command_conditions

        if deed.removes or command_conditions.removes(deed.effects):
            return True
    done = ["delete" if edit.action == "delete" else "write" for edit in deed.edits]
    done += ["git"] * bool(deed.effects.git)
    return any(effect in done for effect in effects)


def _paths(terms: PathsTest, deed: Action, searcher: Searcher) -> bool:
    if not (deed.edits or deed.named):
        return False
    from tierkeep.rules import path_conditions

    return path_conditions.matches(terms, deed, searcher.deadline)


def _holds(condition: Condition, deed: Action, searcher: Searcher) -> bool:
    match condition:
        case "tool", patterns:
            return _tool(patterns, deed)
        case "agent", patterns:
            return any(match_wildcard(pattern.lower(), deed.agent.lower()) for pattern in patterns)
        case "kind", kinds:
            return deed.kind in kinds
        case "words", words:
            return not deed.words.isdisjoint(words.split())
        case "name", regex:
            return some(lambda name: searcher.finds(regex, name), deed.spellings)
        case "command", commands:
            return _command(commands, deed)
        case "effect", effects:
            return _effect(effects, deed)
        case "any", ways:
            return some(lambda when: meets(when, deed, searcher), ways)
        case "unless", when:
            return not meets(when, deed, searcher)
        case "paths", paths_test:
            return _paths(paths_test, deed, searcher)
        case "under", paths:
            from tierkeep.rules import path_conditions

            return path_conditions.is_under(paths, deed)
        case "argument", argument_test:
            from tierkeep.rules import argument_conditions

            return argument_conditions.matches(argument_test, deed.arguments, searcher)
        case "fields", fields_test:
            from tierkeep.rules import field_conditions

            return field_conditions.matches(fields_test, deed, searcher)
        case "spends", spending_test:
            from tierkeep.rules import spend_estimate

            return spend_estimate.is_over(spending_test, deed.arguments)
    raise KeyError(condition[0])  # A later version compiled this condition.


def meets(when: list[Condition], deed: Action, searcher: Searcher) -> bool:
    """Raises Undecided."""
    return every(lambda condition: _holds(condition, deed, searcher), when)


def matches(when: list[Condition], deed: Action) -> bool:
    """What cannot be decided counts as met."""
    try:
        return meets(when, deed, Searcher())
    except Undecided:
        return True
