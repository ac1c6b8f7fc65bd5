"""The conditions of a Markdown rule: a field of the call, an operator and a pattern."""

from __future__ import annotations

from tierkeep.rules.undecided import all_of, any_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.compiled import FieldsTest, FieldTest
    from tierkeep.rules.action import Action, Edit
    from tierkeep.rules.regex import Searcher


def _field_values(field: str, action: Action, edit: Edit | None) -> list[str]:
    """Each text that a field may be taken for."""
    if field == "command":
        return [action.command or ""]
    if field == "content":
        from tierkeep.rules.argument_conditions import strings_in

        if edit and action.kind == "file":
            pieces = [piece for piece in (edit.path, edit.old_text, edit.new_text) if piece]
        else:
            pieces = list(strings_in(action.arguments))
        return pieces if len(pieces) == 1 else ["\n".join(pieces), *pieces]
    if edit is None:
        return [""]
    if field == "file_path":  # rules are written both for `src/a` and for `/src/a`
        return [*edit.names, *[f"/{name}" for name in edit.names]]
    return [edit.new_text if field == "new_text" else edit.old_text]


def _field_matches(test: FieldTest, action: Action, edit: Edit | None, searcher: Searcher) -> bool:
    field, operator, pattern = test
    spellings = _field_values(field, action, edit)
    if isinstance(pattern, dict):  # The operator is `regex_match`.
        if field == "content" and not pattern["anchored"]:
            spellings = spellings[:1]  # which holds the others
        return any_of(lambda text: searcher.finds(pattern, text), spellings)
    if operator == "equals":
        return pattern in spellings
    folded = list(map(searcher.folded, spellings))
    if operator == "starts_with":
        return any(text.startswith(pattern) for text in folded)
    if operator == "ends_with":
        return any(text.endswith(pattern) for text in folded)
    return any(pattern in text for text in folded) is (operator == "contains")


def _on_new_text(test: FieldTest) -> FieldTest:
    # The branches are alike, but each keeps its operator with the right type of pattern.
    if test[1] == "regex_match":
        return ("new_text", "regex_match", test[2])
    return ("new_text", test[1], test[2])


def _is_of(event: str, action: Action) -> bool:
    if event == "bash":
        return action.command is not None
    return event != "file" or bool(action.edits)


def _fields_match(terms: FieldsTest, action: Action, searcher: Searcher) -> bool:
    """All of the conditions must hold of one and the same file."""
    event, tests = terms["event"], terms["tests"]
    if not _is_of(event, action):
        return False
    fields = {test[0] for test in tests}
    edits: list[Edit | None]
    if event != "file":
        files = [] if fields <= {"command", "content"} else [*action.edits, *action.named_files]
        edits = [*files] or [None]
    elif fields == {"file_path"}:
        edits = [*action.edits]
    elif action.command is not None:
        # A command spells out some of the new text, so only what is there can be told.
        lacks = any(test[1] == "not_contains" for test in tests if test[0] != "file_path")
        if lacks or "old_text" in fields:
            return False
        tests = [_on_new_text(test) if test[0] == "content" else test for test in tests]
        edits = [edit for edit in action.edits if edit.new_text]
    else:
        # Of a removal, and of what our own tools write, the path is all that is known.
        edits = [edit for edit in action.edits if action.kind != "ours" and edit.action != "delete"]
    return any_of(lambda edit: all_of(lambda test: _field_matches(test, action, edit, searcher), tests), edits)
