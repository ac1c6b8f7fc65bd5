"""Whether a command runs a program with certain words."""

from __future__ import annotations

from tierkeep.guard.self_commands import program
from tierkeep.policy.model import match_wildcard
from tierkeep.rules.undecided import Undecided, any_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.model import Effects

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
        _program_name(run.argv[0]) in _DELETE_PROGRAMS or (_program_name(run.argv[0]) == "find" and "-delete" in run.argv)
        for run in effects.runs
        if run.argv
    )
