"""An entry's `avoid` and `instead`: the command that it warns against, and the one that works."""

from __future__ import annotations

from tierkeep.memory import metadata
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.memory.arguments import EntryChange

FIELDS = ("avoid", "instead")
_OPERATORS = ";|&()<>\n"
_TO_WORDS = str.maketrans(_OPERATORS, " " * len(_OPERATORS), "'\"")


def close_assignments(command: str) -> str:
    """Write PowerShell's `$env:A = 'b'` as one word."""
    first, *others = command.split("$env:")
    for at, part in enumerate(others):
        name, equals, rest = part.partition("=")
        if equals and name.strip().isidentifier():
            others[at] = f"{name.strip()}={rest.lstrip()}"
    return "$env:".join([first, *others])


def words_of(command: str) -> list[str]:
    """A command's words as they were typed, with its assignments, but no quotes or operators."""
    return close_assignments(command).replace("$env:", "").translate(_TO_WORDS).split()


def _is_assignment(word: str) -> bool:
    return "=" in word and word.partition("=")[0].isidentifier()


def parse_avoid(avoid: str) -> tuple[list[str], list[str]]:
    """Return the leading assignments, and the program with its words. Raises ValueError."""
    if any(quote in avoid for quote in "'\""):
        import shlex

        words = shlex.split(avoid)
    else:
        words = avoid.split()
    if "\n" in avoid.strip() or any(
        word in ("&&", "||", "|") or word[-1:] == ";" for word in words
    ):
        raise ValueError("it is more than one command")
    start = next((at for at, word in enumerate(words) if not _is_assignment(word)), len(words))
    if not "".join(words[start : start + 1]).strip("*"):
        raise ValueError("it names no program")
    return words[:start], words[start:]


def added_words(avoid: str, instead: str) -> set[str]:
    """A command uses `instead` if it has these words."""
    return set(words_of(instead)) - set(words_of(avoid))


def _stands_for(typed: str, word: str) -> bool:
    """A path counts however much of it is spelled out: `/repo/web` and `./web` stand for `web`.

    So does a variable's value, alone or in a list, as in `PYTHONPATH=$PWD/src:.`.
    """
    values = [typed]
    if _is_assignment(word):
        (name, _, word), (typed_name, _, value) = word.partition("="), typed.partition("=")
        values = [value, *value.split(":")] if typed_name == name else []
    end = f"/{word.removeprefix('./').rstrip('/')}"
    return any(f"/{value.rstrip('/')}".endswith(end) for value in values)


def has_words(command: str, words: set[str]) -> bool:
    typed = words_of(command)
    return all(any(_stands_for(one, word) for one in typed) for word in words)


def of(fields: dict[str, str]) -> tuple[str, str]:
    """The `avoid` and `instead` in the fields of an entry's comment. Either may be empty."""
    return metadata.decode(fields.get("avoid", "")), metadata.decode(fields.get("instead", ""))


def describe(fields: dict[str, str]) -> str:
    avoid, instead = of(fields)
    return avoid and f"avoid `{avoid}`" + (instead and f", and use `{instead}`")


def still_held(entry_id: str, fields: dict[str, str], change: EntryChange) -> list[str]:
    """What to tell a model that gave a lesson new text, and may think that its hold is gone."""
    avoid = of(fields)[0]
    if not avoid or "avoid" in change or "text" not in change:
        return []
    return [f"{entry_id} still holds `{avoid}`. If that command is fine now, remove the entry."]


def with_change(fields: dict[str, str], change: EntryChange) -> dict[str, str]:
    """Apply a save's `avoid` and `instead` to an entry's fields. An empty one is taken out."""
    if "avoid" not in change and "instead" not in change:
        return fields
    avoid, instead = of(fields)
    avoid = change.get("avoid", avoid).strip()
    instead = change.get("instead", instead if avoid else "").strip()
    if instead and not avoid:
        raise Refusal("Nothing was saved: `instead` needs `avoid`, the command that it replaces.")
    if avoid and avoid.split() == instead.split():
        raise Refusal("Nothing was saved: `avoid` and `instead` are the same command.")
    try:
        if avoid:
            parse_avoid(avoid)
    except ValueError as error:
        raise Refusal(
            f"Nothing was saved: `avoid` cannot be used, because {str(error).lower()}. Give one "
            "program and the words that make it wrong, such as `npm install --force`."
        ) from None
    given = {name: metadata.encode(v) for name, v in zip(FIELDS, (avoid, instead), strict=True)}
    return {name: value for name, value in (fields | given).items() if value or name not in FIELDS}
