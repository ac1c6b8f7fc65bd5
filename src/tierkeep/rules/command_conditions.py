"""Matches a shell command against a program and its words.

In an argv, None is a word whose value is only known at run time.
"""

from __future__ import annotations

from tierkeep.guard.self_commands import program
from tierkeep.memory import command_lessons
from tierkeep.policy.model import match_wildcard
from tierkeep.rules.undecided import Undecided, any_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.model import Effects

# These start a program that a later word names, and the shell analysis does not unwrap them.
_LAUNCHERS = (
    "npx", "pnpx", "bunx", "uvx", "pipx", "uv", "poetry", "pipenv", "pdm", "hatch", "bundle",
    "npm", "pnpm", "yarn", "py", "bash", "sh", "zsh", "node", "pwsh",
)  # fmt: skip


def is_avoided(avoid: str, instead: str, text: str, effects: Effects) -> bool:
    """Whether a command runs `avoid`, and does not use `instead`. Raises Undecided."""
    assignments, command = command_lessons.parse_avoid(avoid)
    added = command_lessons.added_words(avoid, instead)
    # A command that starts in the right folder needs no `cd`.
    folders = "".join([f" cd {run.cwd}" for run in effects.runs if run.cwd and "cd" in added])
    if added and command_lessons.has_words(text + folders, added):
        return False
    needed = set(command_lessons.words_of(" ".join(assignments)))
    return command_lessons.has_words(text, needed) and runs_command(command, effects)


def runs_command(command: list[str], effects: Effects) -> bool:
    """Whether the program `command[0]` runs with the other words, in any order."""
    name, words = program_name(command[0]), command[1:]
    # `effects.git` resolves git's aliases, and includes the git tools of an MCP server.
    if any([name, *words] == ["git", change.subcommand] for change in effects.git):
        return True
    argvs = [run.argv for run in effects.runs if run.argv]
    argvs += [run.argv for run in effects.wrappers if name == program_name(run.argv[0])]
    if any_of(lambda argv: _argv_matches(argv, name, words), argvs):
        return True
    if any(name.strip("*") in text.lower() for text in effects.unparsed):
        raise Undecided(f"a part of the command that names `{name}` could not be parsed")
    return False


def program_name(word: str | None) -> str:
    name = program(word)
    return name[:-4] if name.endswith((".cmd", ".bat", ".ps1")) else name.partition("@")[0]


def _program_positions(argv: list[str | None]) -> list[int]:
    """The indexes that may name the real program, such as that of `twine` in `uv run twine`."""
    name = program_name(argv[0])
    if name not in _LAUNCHERS and not name.startswith("python"):
        return [0]
    operands = [at for at, word in enumerate(argv) if at and word and not word.startswith("-")]
    has_verb = operands and argv[operands[0]] in ("run", "exec", "dlx", "x")
    return [0, *operands[: 2 if has_verb else 1]]


def _argv_matches(argv: list[str | None], name: str, words: list[str]) -> bool:
    undecided = ""
    for at in _program_positions(argv):
        is_program, rest = match_wildcard(name, program_name(argv[at])), argv[at + 1 :]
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
