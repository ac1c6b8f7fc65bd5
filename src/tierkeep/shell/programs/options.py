"""Splits arguments into options and operands, the way getopt does."""

from __future__ import annotations


def expand_abbreviations(args: list[str], names: list[str]) -> list[str]:
    """Spell out each long option that is the start of exactly one of `names`."""
    expanded: list[str] = []
    for at, word in enumerate(args):
        if word == "--":
            return expanded + args[at:]
        name, equals, value = word.partition("=")
        found = {full for full in names if full.startswith(name)} if name.startswith("--") else ()
        expanded.append(min(found) + equals + value if len(found) == 1 else word)
    return expanded


class ParsedArgs:
    """Lists of option names are strings, such as `"-o --output"`.

    `valued` options take the rest of their word, or else the next word. `attached` ones take only
    the rest of their word, like sed's `-i.bak`. In `--name=value`, the name may be cut short.
    """

    __slots__ = ("given", "operands")

    def __init__(
        self, args: list[str], valued: str = "", attached: str = "", stop_at_operand: bool = False
    ) -> None:
        self.given: list[tuple[str, str]] = []
        self.operands: list[str] = []
        takes_value, takes_rest = valued.split(), attached.split()
        words = iter(args)
        for word in words:
            if word == "--":
                self.operands += words
            elif len(word) < 2 or word[0] != "-":
                self.operands.append(word)
                if stop_at_operand:
                    self.operands += words
            elif word[1] == "-" or word.partition("=")[0] in takes_value:
                name, equals, value = word.partition("=")
                if not equals and name in takes_value:
                    value = next(words, "")
                elif equals and name not in takes_value:
                    name = next((full for full in takes_value if full.startswith(name)), name)
                self.given.append((name, value))
            else:
                for pos, letter in enumerate(word[1:], 2):
                    name = "-" + letter
                    if name in takes_value or name in takes_rest:
                        value = word[pos:] or (next(words, "") if name in takes_value else "")
                        self.given.append((name, value))
                        break
                    self.given.append((name, ""))

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.given if name in wanted]

    def value(self, names: str) -> str:
        """The last value given, or the empty string."""
        return "".join(self.values(names)[-1:])

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def has_only(self, names: str) -> bool:
        return len(self.values(names)) == len(self.given)
