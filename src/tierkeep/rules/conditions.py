"""Whether a deed meets a rule's conditions. A condition is a pair: its kind, and its terms."""

from __future__ import annotations

from tierkeep.policy.model import match_wildcard
from tierkeep.rules.regex import Searcher
from tierkeep.rules.undecided import Undecided, all_of, any_of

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


def _tool_matches(patterns: list[str], action: Action) -> bool:
    for pattern in patterns:
        pattern = pattern.lower().replace("/", "-")
        if pattern in action.tool_names:
            return True
        if "*" in pattern and any(match_wildcard(pattern, name) for name in action.tool_names):
            return True
    return False


def _command(commands: list[list[str]], action: Action) -> bool:
    if action.command is None and not action.effects.git:
        return False
    from tierkeep.rules import command_conditions

    return any_of(lambda words: command_conditions._runs_command(words, action.effects), commands)


def _effect_matches(effects: Sequence[str], action: Action) -> bool:
    if "delete" in effects:
        from tierkeep.rules import command_conditions

        if action.name_implies_delete or command_conditions._runs_delete_program(action.effects):
            return True
    done = ["delete" if edit.action == "delete" else "write" for edit in action.edits]
    done += ["git"] * bool(action.effects.git)
    return any(effect in done for effect in effects)


def _paths(terms: PathsTest, action: Action, searcher: Searcher) -> bool:
    if not (action.edits or action.named_files):
        return False
    from tierkeep.rules import path_conditions

    return path_conditions.matches(terms, action, searcher.deadline)


def _evaluate_one(condition: Condition, action: Action, searcher: Searcher) -> bool:
    match condition:
        case "tool", patterns:
            return _tool_matches(patterns, action)
        case "agent", patterns:
            return any(match_wildcard(pattern.lower(), action.agent.lower()) for pattern in patterns)
        case "kind", kinds:
            return action.kind in kinds
        case "words", words:
            return not action.name_words.isdisjoint(words.split())
        case "name", regex:
            return any_of(lambda name: searcher.finds(regex, name), action.tool_names)
        case "command", commands:
            return _command(commands, action)
        case "effect", effects:
            return _effect_matches(effects, action)
        case "any", ways:
            return any_of(lambda when: evaluate(when, action, searcher), ways)
        case "unless", when:
            return not evaluate(when, action, searcher)
        case "paths", paths_test:
            return _paths(paths_test, action, searcher)
        case "under", paths:
            from tierkeep.rules import path_conditions

            return path_conditions.is_under(paths, action)
        case "argument", argument_test:
            from tierkeep.rules import argument_conditions

            return argument_conditions.matches(argument_test, action.arguments, searcher)
        case "fields", fields_test:
            from tierkeep.rules import field_conditions

            return field_conditions._fields_match(fields_test, action, searcher)
        case "spends", spending_test:
            from tierkeep.rules import spend_estimate

            return spend_estimate.spends_too_much(spending_test, action.arguments)
    raise KeyError(condition[0])  # A later version compiled this condition.


def evaluate(when: list[Condition], action: Action, searcher: Searcher) -> bool:
    """Raises Undecided."""
    return all_of(lambda condition: _evaluate_one(condition, action, searcher), when)


def matches(when: list[Condition], action: Action) -> bool:
    """What cannot be decided counts as met."""
    try:
        return evaluate(when, action, Searcher())
    except Undecided:
        return True
