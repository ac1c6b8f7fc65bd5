"""PowerShell's smallest pieces: blanks, comments, strings, variables and bare words."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, check_depth
from tierkeep.shell.powershell.syntax import Group, Text, Variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.syntax import Node

# PowerShell takes typographic quotes and dashes for the plain ones.
SINGLE = frozenset("'‘’‚‛")
DOUBLE = frozenset('"“”„')
QUOTES = SINGLE | DOUBLE
DASHES = frozenset("-–—―")
LINE_ENDS = frozenset("\r\n")
_WORD_ENDS = frozenset(("", *"&(),;{|}"))
_ESCAPES = dict(zip("0abefnrtv", (UNKNOWN, *"\a\b\x1b\f\n\r\t\v"), strict=True))


class Unreadable(Exception):
    """The text is not PowerShell, as far as this parser knows it."""


def ends_word(character: str) -> bool:
    return character in _WORD_ENDS or character.isspace()


class Scanner:
    __slots__ = ("at", "depth", "text")

    def __init__(self, text: str, depth: int) -> None:
        self.text = text
        self.at = 0
        self.depth = depth

    def statements(self, closer: str) -> list[Node]:
        """Read up to and including `closer`."""
        raise NotImplementedError

    def peek(self, ahead: int = 0) -> str:
        return self.text[self.at + ahead : self.at + ahead + 1]

    def take(self, token: str) -> bool:
        found = self.text.startswith(token, self.at)
        if found:
            self.at += len(token)
        return found

    def expect(self, token: str) -> None:
        self.skip(lines=True)
        if not self.take(token):
            raise Unreadable

    def descend(self) -> None:
        check_depth(self.depth)
        self.depth += 1

    def skip(self, lines: bool = False) -> str:
        """Pass blanks and comments, and give the next character."""
        while True:
            character = self.text[self.at : self.at + 1]
            if character.isspace() and (lines or character not in LINE_ENDS):
                self.at += 1
            elif character == "`" and self.peek(1).isspace():
                self.at += 3 if self.text.startswith("`\r\n", self.at) else 2
            elif character == "#":
                self.until(LINE_ENDS)
            elif character == "<" and self.peek(1) == "#":
                self.through("#>", 2)
            else:
                return character

    def until(self, stops: frozenset[str]) -> str:
        text, start = self.text, self.at
        at, size = start, len(text)
        while at < size and text[at] not in stops:
            at += 1
        self.at = at
        return text[start:at]

    def through(self, closer: str, opener_size: int) -> str:
        start = self.at + opener_size
        end = self.text.find(closer, start)
        if end < 0:
            raise Unreadable
        self.at = end + len(closer)
        return self.text[start:end]

    def name(self, extra: str = "_") -> str:
        text, start = self.text, self.at
        at, size = start, len(text)
        while at < size and (text[at].isalnum() or text[at] in extra):
            at += 1
        self.at = at
        return text[start:at]

    def variable(self) -> Variable | None:
        """Read from a `$` or `@`, unless no name follows it."""
        following = self.peek(1)
        if following == "{":
            return Variable(self.through("}", 2))
        if following in ("$", "?", "^"):
            self.at += 2
            return Variable(following)
        if not following.isalnum() and following != "_":
            return None
        self.at += 1
        name = self.name()
        if self.peek() == ":" and (self.peek(1).isalnum() or self.peek(1) == "_"):
            self.at += 1
            name += ":" + self.name()
        return Variable(name)

    def string(self) -> Text:
        parts: list[str | Node] = []
        self._quoted(parts)
        return _text(parts, bare=False)

    def here_string(self) -> Text:
        quotes = SINGLE if self.peek(1) in SINGLE else DOUBLE
        self.at += 2
        if self.until(LINE_ENDS).strip():
            raise Unreadable
        parts: list[str | Node] = []
        stops = LINE_ENDS if quotes is SINGLE else LINE_ENDS | {"`", "$"}
        while character := self.peek():
            if character in LINE_ENDS:
                self.at += 2 if self.text.startswith("\r\n", self.at) else 1
                if self.peek() in quotes and self.peek(1) == "@":
                    self.at += 2
                    return _text(parts[1:], bare=False)
                parts.append("\n")
            elif character in stops:
                self._expansion(parts)
            else:
                parts.append(self.until(stops))
        raise Unreadable

    def word(self) -> Text:
        """An argument that does not begin with a quote, though it may hold some."""
        parts: list[str | Node] = []
        bare = True
        while not ends_word(character := self.peek()):
            if character in QUOTES:
                self._quoted(parts)
                bare = False
            elif character == "`" and self.peek(1) in LINE_ENDS:
                break
            elif character in "`$":
                self._expansion(parts)
            elif name := self.name("_-./\\:=*"):
                parts.append(name)
            else:
                parts.append(character)
                self.at += 1
        if not parts:
            raise Unreadable
        return _text(parts, bare)

    def _quoted(self, parts: list[str | Node]) -> None:
        quotes = SINGLE if self.peek() in SINGLE else DOUBLE
        stops = quotes if quotes is SINGLE else quotes | {"`", "$"}
        self.at += 1
        while True:
            parts.append(self.until(stops))
            character = self.peek()
            if not character:
                raise Unreadable
            if character not in quotes:
                self._expansion(parts)
            elif self.peek(1) in quotes:
                parts.append(self.peek(1))
                self.at += 2
            else:
                self.at += 1
                return

    def _expansion(self, parts: list[str | Node]) -> None:
        if self.text.startswith("`u{", self.at):
            digits = self.through("}", 3)
            if not 0 < len(digits) < 7 or digits.strip("0123456789abcdefABCDEF"):
                raise Unreadable
            code = int(digits, 16)
            parts.append(chr(code) if 0 < code < 0xD800 else UNKNOWN)
        elif self.take("`"):
            escaped = self.peek()
            parts.append(_ESCAPES.get(escaped, escaped))
            self.at += len(escaped)
        elif self.take("$("):
            parts.append(Group("$(", self.statements(")")))
        elif variable := self.variable():
            parts.append(variable)
        else:
            parts.append("$")
            self.at += 1


def _text(pieces: list[str | Node], bare: bool) -> Text:
    parts: list[str | Node] = []
    run: list[str] = []
    for piece in pieces:
        if isinstance(piece, str):
            run.append(piece)
        else:
            parts += ["".join(run), piece]
            run = []
    return Text([*parts, "".join(run)], bare)
