"""Whether a command runs a program with certain words."""

from __future__ import annotations

from tierkeep.guard.own import program
from tierkeep.policy.model import starred

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.model import Effects

_SUFFIXES = (".cmd", ".bat", ".ps1")
# These start a program that a later word names, and the shell's analysis leaves them whole.
_LAUNCHERS = (
    *("npx", "pnpx", "bunx", "uvx", "pipx", "uv", "poetry", "pipenv", "pdm", "hatch", "bundle"),
    *("npm", "pnpm", "yarn", "py", "bash", "sh", "zsh", "node", "pwsh"),
)


def _name(word: str | None) -> str:
    name = program(word)
    return name[:-4] if name.endswith(_SUFFIXES) else name.partition("@")[0]


def _has(wanted: str, words: list[str | None]) -> bool:
    known = [word for word in words if word is not None]
    if any(starred(wanted, word) for word in known):
        return True
    if wanted.startswith("--"):
        return any(word.startswith(f"{wanted}=") for word in known)
    if wanted.startswith("-") and wanted[1:].isalpha():  # -rf is -fr, and -r -f
        short = [word for word in known if word[:1] == "-" and word[1:].isalpha()]
        return set(wanted) <= set("".join(short))
    return False


def _starts(argv: list[str | None]) -> list[int]:
    """Where in a command line the name of the program that does the work may stand."""
    name = _name(argv[0])
    if name not in _LAUNCHERS and not name.startswith("python"):
        return [0]
    plain = [at for at, word in enumerate(argv) if at and word and not word.startswith("-")]
    verb = [at for at in plain[:1] if argv[at] in ("run", "exec", "dlx", "x")]
    return [0, *plain[: 1 + len(verb)]]


def runs(wanted: list[str], effects: Effects) -> bool | None:
    """`wanted` is a program and words that it must have, in any order. None if it may be so."""
    name, *words = wanted
    name, maybe = _name(name), False
    for argv in [run.argv for run in effects.runs if run.argv]:
        for at in _starts(argv):
            named, rest = starred(name, _name(argv[at])), argv[at + 1 :]
            missing = [word for word in words if not _has(word, rest)]
            if named and not missing:
                return True
            # An unknown word where a subcommand would stand. A later one is most often a name.
            first = next((word for word in rest if not (word or "").startswith("-")), "")
            maybe |= named and first is None
            maybe |= argv[at] is None and bool(words) and not missing
    if any(name.strip("*") in text.lower() for text in effects.unparsed):
        return None
    return None if maybe else False
