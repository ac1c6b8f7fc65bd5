"""Evaluates a rule's conditions against an action. `policy.compiled.Condition` lists the kinds."""

from __future__ import annotations

from tierkeep.guard.self_commands import program
from tierkeep.policy.model import match_wildcard
from tierkeep.rules import argument_conditions, path_conditions
from tierkeep.rules.regex import Searcher
from tierkeep.rules.undecided import Undecided, all_of, any_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.compiled import Condition, Effect, FieldsTest, FieldTest
    from tierkeep.rules.action import Action, Edit
    from tierkeep.shell.model import Effects

_DELETE_PROGRAMS = ("rm", "rmdir", "unlink", "shred", "remove-item", "ri", "del", "erase", "rd")
# These start a program that a later word names, and the shell analysis does not unwrap them.
_LAUNCHERS = (
    "npx", "pnpx", "bunx", "uvx", "pipx", "uv", "poetry", "pipenv", "pdm", "hatch", "bundle",
    "npm", "pnpm", "yarn", "py", "bash", "sh", "zsh", "node", "pwsh",
)  # fmt: skip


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
            return any_of(lambda words: _runs_command(words, action.effects), commands)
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
        return bool(action.effects.git)
    if effect == "write":
        return any(edit.action != "delete" for edit in action.edits)
    if action.name_implies_delete or any(edit.action == "delete" for edit in action.edits):
        return True
    # A program that deletes counts even if its targets are not known.
    programs = [(_program_name(run.argv[0]), run.argv) for run in action.effects.runs if run.argv]
    return any(
        name in _DELETE_PROGRAMS or (name == "find" and "-delete" in argv)
        for name, argv in programs
    )


# The `command` condition. In an argv, None is a word whose value is only known at run time.


def _runs_command(command: list[str], effects: Effects) -> bool:
    """Whether the program `command[0]` runs with the other words, in any order."""
    name, words = _program_name(command[0]), command[1:]
    # `effects.git` resolves git's aliases, and includes the git tools of an MCP server.
    if any([name, *words] == ["git", change.subcommand] for change in effects.git):
        return True
    argvs = [run.argv for run in effects.runs if run.argv]
    argvs += [run.argv for run in effects.wrappers if name == _program_name(run.argv[0])]
    if any_of(lambda argv: _argv_matches(argv, name, words), argvs):
        return True
    if any(name.strip("*") in text.lower() for text in effects.unparsed):
        raise Undecided(f"a part of the command that names `{name}` could not be parsed")
    return False


def _program_name(word: str | None) -> str:
    name = program(word)
    return name[:-4] if name.endswith((".cmd", ".bat", ".ps1")) else name.partition("@")[0]


def _program_positions(argv: list[str | None]) -> list[int]:
    """The indexes that may name the real program, such as that of `twine` in `uv run twine`."""
    name = _program_name(argv[0])
    if name not in _LAUNCHERS and not name.startswith("python"):
        return [0]
    operands = [at for at, word in enumerate(argv) if at and word and not word.startswith("-")]
    has_verb = operands and argv[operands[0]] in ("run", "exec", "dlx", "x")
    return [0, *operands[: 2 if has_verb else 1]]


def _argv_matches(argv: list[str | None], name: str, words: list[str]) -> bool:
    undecided = ""
    for at in _program_positions(argv):
        is_program, rest = match_wildcard(name, _program_name(argv[at])), argv[at + 1 :]
        if not is_program and argv[at] is not None:
            continue
        has_words = all(_has_word(word, rest) for word in words)
        if is_program and has_words:
            return True
        # An unknown word matters only as the subcommand. A later one is usually a file's name.
        subcommand = next((word for word in rest if not (word or "").startswith("-")), "")
        if is_program and subcommand is None and not words[0].startswith("-"):
            undecided = f"what `{name}` is to do is not spelled out"
        elif has_words and words:
            undecided = "the program's name is not spelled out"
    if undecided:
        raise Undecided(undecided)
    return False


def _has_word(wanted: str, words: list[str | None]) -> bool:
    known = [word for word in words if word is not None]
    if len(wanted) > 2:  # Case matters only in a one-letter option, such as -r against -R.
        wanted, known = wanted.lower(), [word.lower() for word in known]
    if any(match_wildcard(wanted, word) for word in known):
        return True
    if wanted.startswith("--"):
        return any(word.startswith(f"{wanted}=") for word in known)
    if wanted.startswith("-") and wanted[1:].isalpha():  # -rf also matches -fr and -r -f.
        short = [word for word in known if word[:1] == "-" and word[1:].isalpha() and len(word) < 6]
        return set(wanted) <= set("".join(short))
    return False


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
