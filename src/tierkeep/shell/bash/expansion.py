"""Bash word expansion: braces, `~`, parameters, substitutions, field splitting and globs."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.bash.syntax import (
    Arithmetic,
    ArrayValue,
    Parameter,
    Substitution,
    TextPart,
    bare_prefix,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.analysis import ShellScope, Value
    from tierkeep.shell.bash.syntax import Part, Word
    from tierkeep.shell.bash.walker import BashWalker

    # The pieces of one argument, each with whether it was quoted.
    Field = list[tuple[str, bool]]

_ESCAPE_WILDCARDS = {ord(character): "\\" + character for character in "\\*?[(|.+^$"}
_EXPANDING = frozenset("{~*?[(")
_SHORT_VALUE = 256


class Expander:
    """Expands the words of one command. Assignments made while expanding update `scope`."""

    __slots__ = ("analysis", "scope", "walker")

    def __init__(self, walker: BashWalker, scope: ShellScope) -> None:
        self.walker = walker
        self.analysis = walker.analysis
        self.scope = scope

    def arguments(self, words: list[Word]) -> list[str]:
        found: list[str] = []
        self.analysis.spend(1 + len(words) // 4)
        for word in words:
            if len(word) == 1 and (text := bare_prefix(word)) and _EXPANDING.isdisjoint(text):
                self.analysis.budget -= len(text) // 64
                found.append(text)
                continue
            variants = [word]
            if any(isinstance(p, TextPart) and not p.quoted and "{" in p.text for p in word):
                from tierkeep.shell.bash.braces import expand_braces

                variants = expand_braces(word, self.analysis)
            for variant in variants:
                for field in self._fields(self._tilde(variant)):
                    found += self._glob(field)
        return found

    def string(self, word: Word) -> str:
        """Expand with no splitting and no globs, as an assignment does."""
        return "".join(" ".join(self._values(part)) for part in self._tilde(word))

    def pattern(self, word: Word) -> str:
        return _as_pattern([(" ".join(self._values(part)), _is_quoted(part)) for part in word])

    def variable(self, name: str) -> Value | None:
        return self.analysis.variable(self.scope, name)

    def assign(self, word: Word) -> None:
        pos = next(n for n, part in enumerate(word) if "=" in bare_prefix([part]))
        before, _, after = bare_prefix([word[pos]]).partition("=")
        name = self.string([*word[:pos], TextPart(before, False)])
        old: Value = ()
        if name.endswith("+"):
            name = name[:-1]
            old = self.variable(name) or ()
            old = old if self.analysis.spend(len(old) // 64) else UNKNOWN
        old = (old,) if isinstance(old, str) else old
        value: Value
        if isinstance(word[-1], ArrayValue):
            items = word[-1].words
            for item in filter(_is_keyed, items):
                key, _, text = self.string(item).partition("]=")
                self.scope = self.scope.assign(f"{name}{key}]", text)
            value = (*old, *self.arguments([item for item in items if not _is_keyed(item)]))
        else:
            value = "".join(old[:1]) + self.string([TextPart(after, False), *word[pos + 1 :]])
        self.scope = self.scope.assign(name, value)

    def _tilde(self, word: Word) -> Word:
        start = bare_prefix(word)
        if "~" not in start:
            return word
        name, equals, rest = start.partition("=")
        if not (equals and name.isidentifier()):
            name, equals, rest = "", "", start
        user, slash, rest = rest.partition("/")
        if not user.startswith("~") or not (slash or len(word) == 1):
            return word
        home = self.variable({"~": "HOME", "~+": "PWD", "~-": "OLDPWD"}.get(user, ""))
        folder = home if isinstance(home, str) else UNKNOWN
        return [TextPart(name + equals + folder, True), TextPart(slash + rest, False), *word[1:]]

    def _fields(self, word: Word) -> list[Field]:
        fields: list[Field] = [[]]
        for part in word:
            quoted = _is_quoted(part)
            for number, value in enumerate(self._values(part)):
                if number:
                    fields.append([])
                if quoted or isinstance(part, TextPart):
                    fields[-1].append((value, quoted))
                    continue
                for count, piece in enumerate(self._split(value)):
                    if count:
                        fields.append([])
                    if piece:
                        fields[-1].append((piece, False))
        return [field for field in fields if field]

    def _split(self, value: str) -> list[str]:
        separators = self.scope.variables.get("IFS")
        if not isinstance(separators, str) or UNKNOWN in separators:
            separators = " \t\n"
        for separator in separators[1:16]:
            value = value.replace(separator, separators[0])
        pieces = value.split(separators[0]) if separators else [value]
        self.analysis.spend(len(pieces) // 4)
        return pieces

    def _glob(self, field: Field) -> list[str]:
        text = "".join([piece for piece, _ in field])
        wild = any(
            not quoted and ("*" in piece or "?" in piece or "[" in piece or "(" in piece)
            for piece, quoted in field
        )
        options = self.scope.variables
        if not wild or text == "[" or UNKNOWN in text or options.get("set noglob"):
            return [text]
        from tierkeep.shell.patterns import glob

        found = glob(
            self.analysis,
            self.scope.cwd,
            _as_pattern(field),
            hidden=bool(options.get("shopt dotglob")),
            deep=bool(options.get("shopt globstar")),
        )
        return found if found or options.get("shopt nullglob") else [text]

    def _values(self, part: Part) -> tuple[str, ...]:
        if isinstance(part, TextPart):
            self.analysis.budget -= len(part.text) // 64
            return (part.text,)
        values: tuple[str, ...] = (UNKNOWN,)
        if isinstance(part, Parameter):
            values = self._parameter(part)
        elif isinstance(part, Substitution):
            values = (self.walker.substitute(part, self.scope),)
        elif isinstance(part, Arithmetic):
            expression = self.string(part.expression).strip()
            self._forget_assigned(expression)
            values = (expression if expression.isdecimal() else UNKNOWN,)
        else:
            self.arguments(part.words)
        # Charge by size, or repeating `x=$x$x` would exhaust the memory.
        size = len(values) + sum(map(len, values))
        paid = self.analysis.spend(1 + size // 32)
        return values if paid or size < _SHORT_VALUE else (UNKNOWN,)

    def _forget_assigned(self, expression: str) -> None:
        """Arithmetic is not evaluated, so any variable that it may assign becomes unknown."""
        if "=" in expression or "++" in expression or "--" in expression:
            for name in "".join(c if c.isalnum() or c == "_" else " " for c in expression).split():
                if name.isidentifier() and self.scope.variables.get(name, UNKNOWN) != UNKNOWN:
                    self.scope = self.scope.assign(name, UNKNOWN)

    def _parameter(self, part: Parameter) -> tuple[str, ...]:
        values = self.lookup(part.name, None if part.index is None else self.string(part.index))
        if part.operator or part.prefix or part.operand:
            from tierkeep.shell.bash.parameter_operators import apply_operator

            values = apply_operator(self, part, values)
        if values is None:
            return (UNKNOWN,)
        spread = part.name == "@" or bare_prefix(part.index or []) == "@"
        return values if spread else (" ".join(values),)

    def lookup(self, name: str, index: str | None) -> tuple[str, ...] | None:
        """A parameter's values: an empty tuple if it is unset, or None if it is unknown."""
        if name in ("@", "*"):
            name, index = "@", "@"
        elif name.isdecimal() and name != "0" and len(name) < 5:
            name, index = "@", str(int(name) - 1)
        variables = self.scope.variables
        value = variables.get(f"{name}[{index or 0}]")
        if value is not None:
            return (value,) if isinstance(value, str) else value
        value = self.variable(name)
        items = (value,) if isinstance(value, str) else value
        if index in ("@", "*"):
            keyed = [str(item) for key, item in variables.items() if key.startswith(name + "[")]
            return (*(items or ()), *keyed) if keyed else items
        index = index or "0"
        index = index if index.isdecimal() else str(variables.get(index, index))
        if items is None or len(index) > 5 or not index.removeprefix("-").isdecimal():
            return None
        # An unknown last item may expand to any number of items, so the index may exist.
        return items[int(index) :][:1] or (None if UNKNOWN in items[-1:] else ())


def _is_keyed(item: Word) -> bool:
    return bare_prefix(item).startswith("[") and any("]=" in bare_prefix([part]) for part in item)


def _is_quoted(part: Part) -> bool:
    if isinstance(part, Parameter) and part.operator[-1:] in ("-", "+") and part.operand:
        return part.quoted or all(map(_is_quoted, part.operand))
    return isinstance(part, (Arithmetic, ArrayValue)) or part.quoted


def _as_pattern(field: Field) -> str:
    return "".join(text.translate(_ESCAPE_WILDCARDS) if quoted else text for text, quoted in field)
