"""Evaluates a rule's conditions against an action. `policy.compiled.Condition` lists the kinds."""

from __future__ import annotations

from tierkeep.policy.model import match_wildcard
from tierkeep.rules import argument_conditions, path_conditions
from tierkeep.rules.command_conditions import is_avoided, program_name, runs_command
from tierkeep.rules.regex import Searcher
from tierkeep.rules.undecided import Undecided, all_of, any_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.compiled import Condition, Effect, FieldsTest, FieldTest
    from tierkeep.rules.action import Action, Edit

_DELETE_PROGRAMS = ("rm", "rmdir", "unlink", "shred", "remove-item", "ri", "del", "erase", "rd")


def evaluate(when: list[Condition], action: Action, searcher: Searcher) -> bool:
    """Whether the action meets all of the conditions. Raises Undecided."""
    return all_of(lambda condition: _evaluate_one(condition, action, searcher), when)


def matches(when: list[Condition], action: Action) -> bool:
    """Like `evaluate`, but an undecided condition counts as met."""
    try:
        return evaluate(when, action, Searcher())
    except Undecided:
        return True


def _evaluate_one(condition: Condition, action: Action, searcher: Searcher) -> bool:
    match condition:
        case "tool", patterns:
            return any(_tool_matches(pattern, action) for pattern in patterns)
        case "agent", patterns:
            return any(match_wildcard(name.lower(), action.agent.lower()) for name in patterns)
        case "kind", kinds:
            return action.kind in kinds
        case "words", words:
            return not action.name_words.isdisjoint(words.split())
        case "name", regex:
            return any_of(lambda name: searcher.search(regex, name), action.tool_names)
        case "command", commands:
            if action.command is None and not action.effects.git:
                return False
            return any_of(lambda words: runs_command(words, action.effects), commands)
        case "avoid", commands:
            avoid, instead = commands
            return is_avoided(avoid, instead, action.command or "", action.effects)
        case "effect", effects:
            return any(_has_effect(effect, action) for effect in effects)
        case "any", alternatives:
            return any_of(lambda when: evaluate(when, action, searcher), alternatives)
        case "unless", when:
            return not evaluate(when, action, searcher)
        case "paths", paths_test:
            return path_conditions.matches(paths_test, action, searcher.deadline)
        case "under", paths:
            return path_conditions.is_under(paths, action)
        case "argument", argument_test:
            return argument_conditions.matches(argument_test, action.arguments, searcher)
        case "spends", spending_test:
            return argument_conditions.spends_too_much(spending_test, action.arguments)
        case "fields", fields_test:
            return _fields_match(fields_test, action, searcher)
    raise KeyError(condition[0])  # A later version compiled this condition.


def _tool_matches(pattern: str, action: Action) -> bool:
    pattern = pattern.lower().replace("/", "-")
    if "*" in pattern:
        return any(match_wildcard(pattern, name) for name in action.tool_names)
    return pattern in action.tool_names


def _has_effect(effect: Effect, action: Action) -> bool:
    if effect == "git":
        return bool(action.effects.git) and action.kind != "ours"
    if effect == "write":
        return any(edit.action != "delete" for edit in action.edits)
    if action.name_implies_delete or any(edit.action == "delete" for edit in action.edits):
        return True
    # A program that deletes counts even if its targets are not known.
    programs = [(program_name(run.argv[0]), run.argv) for run in action.effects.runs if run.argv]
    return any(
        name in _DELETE_PROGRAMS or (name == "find" and "-delete" in argv)
        for name, argv in programs
    )


# The `fields` condition of a Markdown rule. Each test is a field, an operator and a pattern.


def _fields_match(condition: FieldsTest, action: Action, searcher: Searcher) -> bool:
    """Whether the action passes all of the tests, for one and the same file."""
    event, tests = condition["event"], condition["tests"]
    if event == "bash" and action.command is None:
        return False
    fields = {test[0] for test in tests}
    edits: list[Edit | None]
    if event != "file":
        files = [] if fields <= {"command", "content"} else action.edits + action.named_files
        edits = [*files] or [None]
    elif fields == {"file_path"}:
        edits = [*action.edits]
    elif action.command is not None:
        # A command shows only some of the new text, so it cannot prove that something is absent.
        tests_absence = any(test[1] == "not_contains" for test in tests if test[0] != "file_path")
        if tests_absence or "old_text" in fields:
            return False
        tests = [_on_new_text(test) if test[0] == "content" else test for test in tests]
        edits = [edit for edit in action.edits if edit.new_text]
    else:
        # Only the path is known of a deleted file, and of one that Tierkeep's own tools write.
        edits = [edit for edit in action.edits if action.kind != "ours" and edit.action != "delete"]
    return any_of(
        lambda edit: all_of(lambda test: _field_matches(test, action, edit, searcher), tests), edits
    )


def _on_new_text(test: FieldTest) -> FieldTest:
    # The branches do the same, but let mypy pair each operator with its type of pattern.
    if test[1] == "regex_match":
        return ("new_text", "regex_match", test[2])
    return ("new_text", test[1], test[2])


def _field_values(field: str, action: Action, edit: Edit | None) -> list[str]:
    """The texts that a field stands for."""
    if field == "command":
        return [action.command or ""]
    if field == "content":
        if edit and action.kind == "file":
            pieces = [piece for piece in (edit.path, edit.old_text, edit.new_text) if piece]
        else:
            pieces = list(argument_conditions.strings_in(action.arguments))
        return pieces if len(pieces) == 1 else ["\n".join(pieces), *pieces]
    if edit is None:
        return [""]
    if field == "file_path":  # People write rules both for `src/a` and for `/src/a`.
        return [*edit.names, *[f"/{name}" for name in edit.names]]
    return [edit.new_text if field == "new_text" else edit.old_text]


def _field_matches(test: FieldTest, action: Action, edit: Edit | None, searcher: Searcher) -> bool:
    field, operator, pattern = test
    values = _field_values(field, action, edit)
    if isinstance(pattern, dict):  # The operator is `regex_match`.
        if field == "content" and not pattern["anchored"]:
            values = values[:1]  # The first value contains all of the others.
        return any_of(lambda text: searcher.search(pattern, text), values)
    if operator == "equals":
        return pattern in values
    folded = [searcher.casefold(value) for value in values]
    if operator == "starts_with":
        return any(text.startswith(pattern) for text in folded)
    if operator == "ends_with":
        return any(text.endswith(pattern) for text in folded)
    contains = any(pattern in text for text in folded)
    return contains if operator == "contains" else not contains
