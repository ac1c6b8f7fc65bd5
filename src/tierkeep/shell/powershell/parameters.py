"""Parameter binding: matches a command's arguments to a cmdlet's parameters."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.powershell.paths import PathFilter
from tierkeep.shell.powershell.values import FileItem, as_text, as_texts, truth

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.powershell.values import Value
    from tierkeep.shell.powershell.walker import PwshWalker

    # A handler, and its positional, other valued and switch parameters, with `|` between them.
    Cmdlet = tuple[Callable[["CmdletCall"], None], str]

_COMMON = """
    | ErrorAction/ea WarningAction/wa InformationAction/infa ProgressAction/proga ErrorVariable/ev
      WarningVariable/wv InformationVariable/iv OutVariable/ov OutBuffer/ob PipelineVariable/pv
    | Verbose/vb Debug/db WhatIf/wi Confirm/cf
"""
LITERAL_PATH = "LiteralPath/PSPath/lp"
PATH_OPTIONS = f"{LITERAL_PATH} Filter Include Exclude Credential"
_PATH_KEYS = ("literalpath", "pspath", "path")


class Argument:
    """A value, a `-flag`, or a flag with a value attached by a colon or by splatting."""

    __slots__ = ("attached", "bare", "flag", "is_suffix", "value")

    def __init__(
        self, value: Value, flag: str = "", attached: bool = False, bare: bool = False
    ) -> None:
        self.value = value
        self.flag = flag
        self.attached = attached
        self.bare = bare
        self.is_suffix = False

    @staticmethod
    def from_word(word: Value) -> Argument:
        """Make an argument from a plain string, treating `-Name` as a flag."""
        if isinstance(word, str) and word[:1] == "-" and word[1:].isalpha():
            return Argument(None, word[1:])
        return Argument(word)

    def as_written(self) -> Value:
        """The argument as a plain value, for a command that has no such parameter."""
        if not self.flag:
            return self.value
        return f"-{self.flag}:{as_text(self.value)}" if self.attached else "-" + self.flag


def _join_suffixes(arguments: list[Argument]) -> list[Argument]:
    """Join `$(pwd)` and `/x` into the one path that was meant, though PowerShell splits them."""
    joined: list[Argument] = []
    for argument in arguments:
        if argument.is_suffix and joined:
            head = joined.pop()
            path = as_text(head.value) + as_text(argument.value)
            argument = Argument(path, head.flag, head.attached)
        joined.append(argument)
    return joined


class Signature:
    __slots__ = ("names", "positional", "switches")

    def __init__(self, text: str) -> None:
        positional, valued, switches = (part.split() for part in text.lower().split("|"))
        self.positional = [entry.partition("/")[0] for entry in positional]
        self.switches = {entry.partition("/")[0] for entry in switches}
        self.names = {
            spelling: entry.partition("/")[0]
            for entry in switches + positional + valued
            for spelling in entry.split("/")
        }

    def candidates(self, flag: str) -> list[str]:
        if flag in self.names:
            return [self.names[flag]]
        return list(dict.fromkeys(n for s, n in self.names.items() if s.startswith(flag)))


_SIGNATURES = {_COMMON: Signature(_COMMON)}


class CmdletCall:
    """One call of a cmdlet. `input` is the piped objects, or None at the start of a pipeline."""

    __slots__ = ("bound", "flags_valid", "input", "name", "output", "surplus", "walker")

    def __init__(self, walker: PwshWalker, name: str, piped: list[Value] | None) -> None:
        self.walker = walker
        self.name = name
        self.input = piped
        self.bound: dict[str, Value] = {}
        self.surplus: list[Value] = []
        # Every flag named exactly one parameter.
        self.flags_valid = True
        self.output: list[Value] = []

    def bind(self, description: str, arguments: list[Argument], keep_unknown: bool = False) -> None:
        if description not in _SIGNATURES and len(_SIGNATURES) < 200:
            _SIGNATURES[description] = Signature(description)
        own, common = _SIGNATURES.get(description) or Signature(description), _SIGNATURES[_COMMON]
        positional_values: list[Value] = []
        pending = _join_suffixes(arguments)[::-1]
        while pending:
            argument = pending.pop()
            flag = argument.flag.lower()
            signature = common if flag in common.names and flag not in own.names else own
            names = signature.candidates(flag) if flag else []
            if flag and not names and not keep_unknown:
                signature, names = common, common.candidates(flag)
            self.flags_valid &= not flag or len(names) == 1
            if not names:
                if not flag or keep_unknown:
                    positional_values.append(argument.as_written())
            elif argument.attached:
                self.bound[names[0]] = argument.value
            elif names[0] in signature.switches:
                self.bound[names[0]] = True
            elif pending and not pending[-1].flag:
                self.bound[names[0]] = pending.pop().value
        taken = {*self.bound, "path"} if "literalpath" in self.bound else self.bound
        free = [name for name in own.positional if name not in taken]
        self.bound.update(zip(free, positional_values, strict=False))
        self.surplus = positional_values[len(free) :]

    def has(self, switch: str) -> bool:
        return truth(self.bound.get(switch)) is not False

    def text(self, name: str) -> str:
        return as_text(self.bound.get(name))

    def texts(self, name: str) -> list[str]:
        return as_texts(self.bound.get(name))

    def piped_or(self, name: str) -> Value:
        return self.bound.get(name, self.input)

    def selection(self) -> PathFilter:
        selection = PathFilter(self.texts("filter"), self.texts("include"), self.texts("exclude"))
        self.walker.analysis.effects.opaque |= selection.unknown
        return selection

    def names(self, piped: bool = True) -> list[tuple[str, bool]]:
        """Each path argument as written, and whether its wildcards are expanded."""
        for parameter in ("literalpath", "path"):
            if parameter in self.bound:
                return [(text, parameter == "path") for text in self.texts(parameter)]
        names = []
        for value in (self.input or []) if piped else []:
            if isinstance(value, dict):
                value = next((value[key] for key in _PATH_KEYS if key in value), UNKNOWN)
            names += [(text, not isinstance(value, FileItem)) for text in as_texts(value)]
        return names

    def paths(self, piped: bool = True, select: bool = True) -> list[str]:
        """The absolute paths that it works on."""
        found: list[str] = []
        for name, wild in self.names(piped):
            hidden = self.has("force")
            found += self.walker.expand(name, hidden) if wild else [self.walker.locate(name)]
        found = [path for path in found if path]
        return list(filter(self.selection().allows, found)) if select else found
