"""The bash lexer: words with their quotes, escapes, parameters and substitutions."""

from __future__ import annotations

from tierkeep.shell.analysis import check_depth
from tierkeep.shell.bash.syntax import (
    Arithmetic,
    ArrayValue,
    BashSyntaxError,
    Parameter,
    Substitution,
    TextPart,
    is_assignment,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.bash.syntax import CommandList, Word

WORD_ENDS = frozenset(" \t\n;&|<>()")
_SPECIAL = frozenset("\\'\"$`")
_WORD_STOPS = WORD_ENDS | _SPECIAL
_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
_SPECIAL_PARAMETERS = frozenset("@*#?-$!0123456789")
_OPERATORS = (":-", ":=", ":?", ":+", "##", "%%", "//", "/#", "/%", "^^", ",,", *"-=?+#%/^,:@")
_ARITHMETIC_LOOKAHEAD = 1000


class BashLexer:
    """Reads words. The parser subclasses it and implements the three methods that read commands."""

    __slots__ = ("depth", "pos", "text")

    def __init__(self, text: str, depth: int) -> None:
        self.text = text
        self.pos = 0
        self.depth = depth

    def commands_to_parenthesis(self) -> CommandList:
        raise NotImplementedError

    def commands_in(self, text: str) -> CommandList:
        raise NotImplementedError

    def skip_lines(self) -> None:
        raise NotImplementedError

    def peek(self, width: int = 1) -> str:
        return self.text[self.pos : self.pos + width]

    def accept(self, token: str) -> bool:
        found = self.text.startswith(token, self.pos)
        if found:
            self.pos += len(token)
        return found

    def descend(self) -> None:
        self.depth += 1
        check_depth(self.depth)

    def skip_blanks(self) -> str:
        """Skip blanks and a comment, and return the next character."""
        text, pos = self.text, self.pos
        while True:
            character = text[pos : pos + 1]
            if character == " " or character == "\t":
                pos += 1
            elif character == "\\" and text.startswith("\n", pos + 1):
                pos += 2
            elif character == "#":
                end = text.find("\n", pos)
                pos = end if end >= 0 else len(text)
            else:
                self.pos = pos
                return character

    def word(self) -> Word:
        """Read the word at this position. The result is empty if an operator is next."""
        parts: Word = []
        while True:
            self._read_text(parts, _WORD_STOPS, False)
            character = self.peek()
            if character in _SPECIAL:
                self._special(parts, False)
            elif self.peek(2) in ("<(", ">("):
                self.pos += 2
                parts.append(Substitution(character, self.commands_to_parenthesis(), True))
            elif character != "(" or not self._parenthesis_in_word(parts):
                return _merge_text(parts)

    def required_word(self) -> Word:
        self.skip_blanks()
        word = self.word()
        if not word:
            raise BashSyntaxError
        return word

    def _parenthesis_in_word(self, parts: Word) -> bool:
        last = parts[-1] if parts else None
        if not isinstance(last, TextPart) or last.quoted:
            return False
        if last.text[-1] in "?*+@!":
            self.pos += 1
            parts += [TextPart("(", False), *self.until(")", "("), TextPart(")", False)]
            return True
        if last.text[-1] != "=" or not is_assignment(parts):
            return False
        self.pos += 1
        self.descend()
        words = []
        self.skip_lines()
        while not self.accept(")"):
            words.append(self.required_word())
            self.skip_lines()
        self.depth -= 1
        parts.append(ArrayValue(words))
        return True

    def _read_text(self, parts: Word, stops: frozenset[str], quoted: bool) -> None:
        text, start = self.text, self.pos
        pos, end = start, len(text)
        while pos < end and text[pos] not in stops:
            pos += 1
        if pos > start:
            parts.append(TextPart(text[start:pos], quoted))
            self.pos = pos

    def _special(self, parts: Word, quoted: bool) -> None:
        character = self.text[self.pos]
        self.pos += 1
        if character == "$":
            self._dollar(parts, quoted)
        elif character == "`":
            self._backquotes(parts, quoted)
        elif character == '"':
            parts += self.quoted_text('"')
        elif character == "'":
            end = self.text.find("'", self.pos)
            if end < 0:
                raise BashSyntaxError
            parts.append(TextPart(self.text[self.pos : end], True))
            self.pos = end + 1
        elif not self.accept("\n"):
            escaped = self.peek()
            parts.append(TextPart(escaped or "\\", True))
            self.pos += len(escaped)

    def quoted_text(self, closer: str) -> Word:
        """The inside of double quotes or, with no closer, the body of a here-document."""
        stops = frozenset("\\$`" + closer)
        parts: Word = []
        while True:
            self._read_text(parts, stops, True)
            character = self.peek()
            if character == closer:
                self.pos += len(closer)
                return parts or [TextPart("", True)]
            if not character:
                raise BashSyntaxError
            following = self.peek(2)[1:]
            if character == "\\" and following not in stops and following != "\n":
                parts.append(TextPart("\\", True))
                self.pos += 1
            else:
                self._special(parts, True)

    def until(self, closer: str, opener: str = "", quoted: bool = False) -> Word:
        """Read past the closing bracket, with blanks and operators as ordinary text."""
        self.descend()
        stops = _SPECIAL | {closer, opener}
        parts: Word = []
        level = 0
        while True:
            self._read_text(parts, stops, False)
            character = self.peek()
            if not character:
                raise BashSyntaxError
            if character in _SPECIAL:
                self._special(parts, quoted)
                continue
            self.pos += 1
            level += 1 if character == opener else -1
            if level < 0:
                self.depth -= 1
                return _merge_text(parts)
            check_depth(self.depth + level)
            parts.append(TextPart(character, False))

    def arithmetic(self) -> Arithmetic | None:
        """Read `((..))`, or return None if it is really two nested subshells, as in `((a) )`."""
        if self.peek(2) != "((":
            return None
        level = 0
        ahead = self.text[self.pos + 2 : self.pos + _ARITHMETIC_LOOKAHEAD]
        for offset, character in enumerate(ahead):
            if character in "()":
                level += 1 if character == "(" else -1
            if level < 0:
                if not self.text.startswith(")", self.pos + offset + 3):
                    return None
                break
        self.pos += 2
        expression = self.until(")", "(")
        if not self.accept(")"):
            raise BashSyntaxError
        return Arithmetic(expression)

    def _dollar(self, parts: Word, quoted: bool) -> None:
        character = self.peek()
        if character == "(":
            if arithmetic := self.arithmetic():
                parts.append(arithmetic)
            else:
                self.pos += 1
                parts.append(Substitution("$", self.commands_to_parenthesis(), quoted))
        elif self.accept("{"):
            parts.append(self._braced_parameter(quoted))
        elif self.accept("["):
            parts.append(Arithmetic(self.until("]", "[")))
        elif character in _SPECIAL_PARAMETERS:
            self.pos += 1
            parts.append(Parameter(character, quoted))
        elif character in _NAME_CHARACTERS:
            parts.append(Parameter(self._name(), quoted))
        elif not quoted and self.accept("'"):
            from tierkeep.shell.escapes import unescape

            parts.append(TextPart(unescape(self._raw_until("'")).partition("\0")[0], True))
        elif quoted or character != '"':
            parts.append(TextPart("$", quoted))

    def _name(self) -> str:
        start = self.pos
        while self.peek() in _NAME_CHARACTERS:
            self.pos += 1
        return self.text[start : self.pos]

    def _braced_parameter(self, quoted: bool) -> Parameter:
        parameter = Parameter("", quoted)
        if self.peek() in ("#", "!") and self.peek(2)[1:] != "}":
            parameter.prefix = self.peek()
            self.pos += 1
        parameter.name = self._name()
        if not parameter.name and self.peek() in _SPECIAL_PARAMETERS:
            parameter.name = self.peek()
            self.pos += 1
        if self.accept("["):
            parameter.index = self.until("]", "[")
        parameter.operator = next((each for each in _OPERATORS if self.accept(each)), "")
        parameter.operand = self.until("}")
        return parameter

    def _raw_until(self, closer: str) -> str:
        text, start = self.text, self.pos
        pos = start
        while pos < len(text) and text[pos] != closer:
            pos += 2 if text[pos] == "\\" else 1
        if pos >= len(text):
            raise BashSyntaxError
        self.pos = pos + 1
        return text[start:pos]

    def _backquotes(self, parts: Word, quoted: bool) -> None:
        pieces = self._raw_until("`").split("\\\\")
        for character in '$`"' if quoted else "$`":
            pieces = [piece.replace("\\" + character, character) for piece in pieces]
        parts.append(Substitution("$", self.commands_in("\\".join(pieces)), quoted))


def _merge_text(parts: Word) -> Word:
    """Merge unquoted text that a line continuation or a bracket has split."""
    if len(parts) < 2:
        return parts
    joined: Word = []
    pending: list[str] = []
    for part in parts:
        if isinstance(part, TextPart) and not part.quoted:
            pending.append(part.text)
            continue
        if pending:
            joined.append(TextPart("".join(pending), False))
            pending = []
        joined.append(part)
    return [*joined, TextPart("".join(pending), False)] if pending else joined
