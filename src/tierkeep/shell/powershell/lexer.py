"""The PowerShell lexer: blanks, comments, strings, variables and bare words."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, check_depth
from tierkeep.shell.powershell.syntax import Group, StringNode, Variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.syntax import AstNode

# PowerShell treats typographic quotes and dashes as their ASCII equivalents.
SINGLE = frozenset("'‘’‚‛")
DOUBLE = frozenset('"“”„')
QUOTES = SINGLE | DOUBLE
DASHES = frozenset("-–—―")
LINE_ENDS = frozenset("\r\n")
_WORD_ENDS = frozenset(("", *"&(),;{|}"))
_ESCAPES = dict(zip("0abefnrtv", (UNKNOWN, *"\a\b\x1b\f\n\r\t\v"), strict=True))


class PwshSyntaxError(Exception):
    """The text is not PowerShell, as far as this parser knows it."""


def ends_word(character: str) -> bool:
    return character in _WORD_ENDS or character.isspace()


class PwshLexer:
    __slots__ = ("depth", "pos", "text")

    def __init__(self, text: str, depth: int) -> None:
        self.text = text
        self.pos = 0
        self.depth = depth

    def statements(self, closer: str) -> list[AstNode]:
        """Read up to and including `closer`."""
        raise NotImplementedError

    def peek(self, ahead: int = 0) -> str:
        return self.text[self.pos + ahead : self.pos + ahead + 1]

    def accept(self, token: str) -> bool:
        found = self.text.startswith(token, self.pos)
        if found:
            self.pos += len(token)
        return found

    def expect(self, token: str) -> None:
        self.skip(lines=True)
        if not self.accept(token):
            raise PwshSyntaxError

    def descend(self) -> None:
        check_depth(self.depth)
        self.depth += 1

    def skip(self, lines: bool = False) -> str:
        """Skip blanks and comments, and return the next character."""
        while True:
            character = self.text[self.pos : self.pos + 1]
            if character.isspace() and (lines or character not in LINE_ENDS):
                self.pos += 1
            elif character == "`" and self.peek(1).isspace():
                self.pos += 3 if self.text.startswith("`\r\n", self.pos) else 2
            elif character == "#":
                self.until(LINE_ENDS)
            elif character == "<" and self.peek(1) == "#":
                self.through("#>", 2)
            else:
                return character

    def until(self, stops: frozenset[str]) -> str:
        text, start = self.text, self.pos
        pos, size = start, len(text)
        while pos < size and text[pos] not in stops:
            pos += 1
        self.pos = pos
        return text[start:pos]

    def through(self, closer: str, opener_size: int) -> str:
        start = self.pos + opener_size
        end = self.text.find(closer, start)
        if end < 0:
            raise PwshSyntaxError
        self.pos = end + len(closer)
        return self.text[start:end]

    def name(self, extra: str = "_") -> str:
        text, start = self.text, self.pos
        pos, size = start, len(text)
        while pos < size and (text[pos].isalnum() or text[pos] in extra):
            pos += 1
        self.pos = pos
        return text[start:pos]

    def variable(self) -> Variable | None:
        """Read a variable starting at `$` or `@`, or return None if no name follows."""
        following = self.peek(1)
        if following == "{":
            return Variable(self.through("}", 2))
        if following in ("$", "?", "^"):
            self.pos += 2
            return Variable(following)
        if not following.isalnum() and following != "_":
            return None
        self.pos += 1
        name = self.name()
        if self.peek() == ":" and (self.peek(1).isalnum() or self.peek(1) == "_"):
            self.pos += 1
            name += ":" + self.name()
        return Variable(name)

    def string(self) -> StringNode:
        parts: list[str | AstNode] = []
        self._quoted(parts)
        return _text(parts, bare=False)

    def here_string(self) -> StringNode:
        quotes = SINGLE if self.peek(1) in SINGLE else DOUBLE
        self.pos += 2
        if self.until(LINE_ENDS).strip():
            raise PwshSyntaxError
        parts: list[str | AstNode] = []
        stops = LINE_ENDS if quotes is SINGLE else LINE_ENDS | {"`", "$"}
        while character := self.peek():
            if character in LINE_ENDS:
                self.pos += 2 if self.text.startswith("\r\n", self.pos) else 1
                if self.peek() in quotes and self.peek(1) == "@":
                    self.pos += 2
                    return _text(parts[1:], bare=False)
                parts.append("\n")
            elif character in stops:
                self._expansion(parts)
            else:
                parts.append(self.until(stops))
        raise PwshSyntaxError

    def word(self) -> StringNode:
        """An argument that does not begin with a quote, though it may hold some."""
        parts: list[str | AstNode] = []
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
                self.pos += 1
        if not parts:
            raise PwshSyntaxError
        return _text(parts, bare)

    def _quoted(self, parts: list[str | AstNode]) -> None:
        quotes = SINGLE if self.peek() in SINGLE else DOUBLE
        stops = quotes if quotes is SINGLE else quotes | {"`", "$"}
        self.pos += 1
        while True:
            parts.append(self.until(stops))
            character = self.peek()
            if not character:
                raise PwshSyntaxError
            if character not in quotes:
                self._expansion(parts)
            elif self.peek(1) in quotes:
                parts.append(self.peek(1))
                self.pos += 2
            else:
                self.pos += 1
                return

    def _expansion(self, parts: list[str | AstNode]) -> None:
        if self.text.startswith("`u{", self.pos):
            digits = self.through("}", 3)
            if not 0 < len(digits) < 7 or digits.strip("0123456789abcdefABCDEF"):
                raise PwshSyntaxError
            code = int(digits, 16)
            parts.append(chr(code) if 0 < code < 0xD800 else UNKNOWN)
        elif self.accept("`"):
            escaped = self.peek()
            parts.append(_ESCAPES.get(escaped, escaped))
            self.pos += len(escaped)
        elif self.accept("$("):
            parts.append(Group("$(", self.statements(")")))
        elif variable := self.variable():
            parts.append(variable)
        else:
            parts.append("$")
            self.pos += 1


def _text(pieces: list[str | AstNode], bare: bool) -> StringNode:
    parts: list[str | AstNode] = []
    run: list[str] = []
    for piece in pieces:
        if isinstance(piece, str):
            run.append(piece)
        else:
            parts += ["".join(run), piece]
            run = []
    return StringNode([*parts, "".join(run)], bare)
