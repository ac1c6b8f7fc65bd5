"""Whether a deed meets a rule's conditions. A condition is a pair: its kind, and its terms."""

from __future__ import annotations

from tierkeep.guard.self_commands import program
from tierkeep.policy.model import match_wildcard
from tierkeep.rules.regex import Searcher
from tierkeep.rules.undecided import Undecided, all_of, any_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from tierkeep.policy.compiled import Condition, FieldsTest, FieldTest, PathsTest
    from tierkeep.rules.action import Action, Edit
    from tierkeep.rules.regex import Searcher
    from tierkeep.shell.model import Effects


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
    pass

    return any_of(lambda words: _runs_command(words, action.effects), commands)


def _effect_matches(effects: Sequence[str], action: Action) -> bool:
    if "delete" in effects:
        pass

        if action.name_implies_delete or _runs_delete_program(action.effects):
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
            return any(
                match_wildcard(pattern.lower(), action.agent.lower()) for pattern in patterns
            )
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
            pass

            return _fields_match(fields_test, action, searcher)
        case "spends", spending_test:
            from tierkeep.rules import argument_conditions

            return argument_conditions.spends_too_much(spending_test, action.arguments)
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


_DELETE_PROGRAMS = ("rm", "rmdir", "unlink", "shred", "remove-item", "ri", "del", "erase", "rd")
_SCRIPT_SUFFIXES = (".cmd", ".bat", ".ps1")
# These start a program that a later word names, and the shell's analysis leaves them whole.
_LAUNCHERS = (
    *("npx", "pnpx", "bunx", "uvx", "pipx", "uv", "poetry", "pipenv", "pdm", "hatch", "bundle"),
    *("npm", "pnpm", "yarn", "py", "bash", "sh", "zsh", "node", "pwsh"),
)


def _program_name(word: str | None) -> str:
    name = program(word)
    return name[:-4] if name.endswith(_SCRIPT_SUFFIXES) else name.partition("@")[0]


def _has_word(wanted: str, words: list[str | None]) -> bool:
    known = [word for word in words if word is not None]
    if len(wanted) > 2:  # one letter's case tells two options apart
        wanted, known = wanted.lower(), [word.lower() for word in known]
    if any(match_wildcard(wanted, word) for word in known):
        return True
    if wanted.startswith("--"):
        return any(word.startswith(f"{wanted}=") for word in known)
    if wanted.startswith("-") and wanted[1:].isalpha():  # -rf is -fr, and -r -f
        short = [word for word in known if word[:1] == "-" and word[1:].isalpha() and len(word) < 6]
        return set(wanted) <= set("".join(short))
    return False


def _program_positions(argv: list[str | None]) -> list[int]:
    """Where in a command line the name of the program that does the work may stand."""
    name = _program_name(argv[0])
    if name not in _LAUNCHERS and not name.startswith("python"):
        return [0]
    plain = [at for at, word in enumerate(argv) if at and word and not word.startswith("-")]
    verb = [at for at in plain[:1] if argv[at] in ("run", "exec", "dlx", "x")]
    return [0, *plain[: 1 + len(verb)]]


def _argv_matches(argv: list[str | None], name: str, words: list[str]) -> bool:
    doubt = ""
    for at in _program_positions(argv):
        named, rest = match_wildcard(name, _program_name(argv[at])), argv[at + 1 :]
        if not named and argv[at] is not None:
            continue
        complete = all(_has_word(word, rest) for word in words)
        if named and complete:
            return True
        # Only where a subcommand would stand: a later unknown word is most often a file's name.
        first = next((word for word in rest if not (word or "").startswith("-")), "")
        if named and first is None and not words[0].startswith("-"):
            doubt = f"what `{name}` is to do is not spelled out"
        elif complete and words:
            doubt = "the program's name is not spelled out"
    if doubt:
        raise Undecided(doubt)
    return False


def _runs_command(wanted: list[str], effects: Effects) -> bool:
    """`wanted` is a program, and words that it must have in any order. Raises Undecided."""
    name, words = _program_name(wanted[0]), wanted[1:]
    # Which sees through git's aliases, and into a server's git tools.
    if any([name, *words] == ["git", change.subcommand] for change in effects.git):
        return True
    lines = [run.argv for run in effects.runs if run.argv]
    lines += [run.argv for run in effects.wrappers if name == _program_name(run.argv[0])]
    if any_of(lambda argv: _argv_matches(argv, name, words), lines):
        return True
    if any(name.strip("*") in text.lower() for text in effects.unparsed):
        raise Undecided(f"a part of the command that names `{name}` could not be parsed")
    return False


def _runs_delete_program(effects: Effects) -> bool:
    """Whether it starts a program that deletes, even where what it deletes is not known."""
    return any(
        _program_name(run.argv[0]) in _DELETE_PROGRAMS
        or (_program_name(run.argv[0]) == "find" and "-delete" in run.argv)
        for run in effects.runs
        if run.argv
    )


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
    return any_of(
        lambda edit: all_of(lambda test: _field_matches(test, action, edit, searcher), tests), edits
    )
