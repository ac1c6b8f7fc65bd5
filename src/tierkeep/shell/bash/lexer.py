"""Reads bash words: quotes, escapes, parameters and substitutions."""

from __future__ import annotations

from tierkeep.shell.analysis import check_depth
from tierkeep.shell.bash.syntax import (
    Arithmetic,
    Array,
    Parameter,
    ParseError,
    Substitution,
    Text,
    is_assignment,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.bash.syntax import Block, Word

WORD_ENDS = frozenset(" \t\n;&|<>()")
_SPECIAL = frozenset("\\'\"$`")
_WORD_STOPS = WORD_ENDS | _SPECIAL
_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
_SPECIAL_PARAMETERS = frozenset("@*#?-$!0123456789")
_OPERATORS = (":-", ":=", ":?", ":+", "##", "%%", "//", "/#", "/%", "^^", ",,", *"-=?+#%/^,:@")
_ARITHMETIC_LOOKAHEAD = 1000


class Scanner:
    """A position in the text. The parser supplies the three methods that read commands."""

    __slots__ = ("at", "depth", "text")

    def __init__(self, text: str, depth: int) -> None:
        self.text = text
        self.at = 0
        self.depth = depth

    def commands_to_parenthesis(self) -> Block:
        raise NotImplementedError

    def commands_in(self, text: str) -> Block:
        raise NotImplementedError

    def skip_lines(self) -> None:
        raise NotImplementedError

    def peek(self, width: int = 1) -> str:
        return self.text[self.at : self.at + width]

    def take(self, token: str) -> bool:
        found = self.text.startswith(token, self.at)
        if found:
            self.at += len(token)
        return found

    def descend(self) -> None:
        self.depth += 1
        check_depth(self.depth)

    def skip_blanks(self) -> str:
        """Pass blanks and a comment, and give the next character."""
        text, at = self.text, self.at
        while True:
            character = text[at : at + 1]
            if character == " " or character == "\t":
                at += 1
            elif character == "\\" and text.startswith("\n", at + 1):
                at += 2
            elif character == "#":
                end = text.find("\n", at)
                at = end if end >= 0 else len(text)
            else:
                self.at = at
                return character

    def word(self) -> Word:
        """The word at this position, which is empty if an operator stands here."""
        parts: Word = []
        while True:
            self._run(parts, _WORD_STOPS, False)
            character = self.peek()
            if character in _SPECIAL:
                self._special(parts, False)
            elif self.peek(2) in ("<(", ">("):
                self.at += 2
                parts.append(Substitution(character, self.commands_to_parenthesis(), True))
            elif character != "(" or not self._parenthesis_in_word(parts):
                return _joined(parts)

    def required_word(self) -> Word:
        self.skip_blanks()
        word = self.word()
        if not word:
            raise ParseError
        return word

    def _parenthesis_in_word(self, parts: Word) -> bool:
        last = parts[-1] if parts else None
        if not isinstance(last, Text) or last.quoted:
            return False
        if last.text[-1] in "?*+@!":
            self.at += 1
            parts += [Text("(", False), *self.until(")", "("), Text(")", False)]
            return True
        if last.text[-1] != "=" or not is_assignment(parts):
            return False
        self.at += 1
        self.descend()
        words = []
        self.skip_lines()
        while not self.take(")"):
            words.append(self.required_word())
            self.skip_lines()
        self.depth -= 1
        parts.append(Array(words))
        return True

    def _run(self, parts: Word, stops: frozenset[str], quoted: bool) -> None:
        text, start = self.text, self.at
        at, end = start, len(text)
        while at < end and text[at] not in stops:
            at += 1
        if at > start:
            parts.append(Text(text[start:at], quoted))
            self.at = at

    def _special(self, parts: Word, quoted: bool) -> None:
        character = self.text[self.at]
        self.at += 1
        if character == "$":
            self._dollar(parts, quoted)
        elif character == "`":
            self._backquotes(parts, quoted)
        elif character == '"':
            parts += self.quoted_text('"')
        elif character == "'":
            end = self.text.find("'", self.at)
            if end < 0:
                raise ParseError
            parts.append(Text(self.text[self.at : end], True))
            self.at = end + 1
        elif not self.take("\n"):
            escaped = self.peek()
            parts.append(Text(escaped or "\\", True))
            self.at += len(escaped)

    def quoted_text(self, closer: str) -> Word:
        """The inside of double quotes or, with no closer, the body of a here-document."""
        stops = frozenset("\\$`" + closer)
        parts: Word = []
        while True:
            self._run(parts, stops, True)
            character = self.peek()
            if character == closer:
                self.at += len(closer)
                return parts or [Text("", True)]
            if not character:
                raise ParseError
            following = self.peek(2)[1:]
            if character == "\\" and following not in stops and following != "\n":
                parts.append(Text("\\", True))
                self.at += 1
            else:
                self._special(parts, True)

    def until(self, closer: str, opener: str = "", quoted: bool = False) -> Word:
        """Read past the closing bracket, with blanks and operators as ordinary text."""
        self.descend()
        stops = _SPECIAL | {closer, opener}
        parts: Word = []
        level = 0
        while True:
            self._run(parts, stops, False)
            character = self.peek()
            if not character:
                raise ParseError
            if character in _SPECIAL:
                self._special(parts, quoted)
                continue
            self.at += 1
            level += 1 if character == opener else -1
            if level < 0:
                self.depth -= 1
                return _joined(parts)
            check_depth(self.depth + level)
            parts.append(Text(character, False))

    def arithmetic(self) -> Arithmetic | None:
        """Read `((..))`, unless the parentheses close apart and so are two subshells."""
        if self.peek(2) != "((":
            return None
        level = 0
        ahead = self.text[self.at + 2 : self.at + _ARITHMETIC_LOOKAHEAD]
        for offset, character in enumerate(ahead):
            if character in "()":
                level += 1 if character == "(" else -1
            if level < 0:
                if not self.text.startswith(")", self.at + offset + 3):
                    return None
                break
        self.at += 2
        expression = self.until(")", "(")
        if not self.take(")"):
            raise ParseError
        return Arithmetic(expression)

    def _dollar(self, parts: Word, quoted: bool) -> None:
        character = self.peek()
        if character == "(":
            if arithmetic := self.arithmetic():
                parts.append(arithmetic)
            else:
                self.at += 1
                parts.append(Substitution("$", self.commands_to_parenthesis(), quoted))
        elif self.take("{"):
            parts.append(self._braced_parameter(quoted))
        elif self.take("["):
            parts.append(Arithmetic(self.until("]", "[")))
        elif character in _SPECIAL_PARAMETERS:
            self.at += 1
            parts.append(Parameter(character, quoted))
        elif character in _NAME_CHARACTERS:
            parts.append(Parameter(self._name(), quoted))
        elif not quoted and self.take("'"):
            from tierkeep.shell.escapes import unescape

            parts.append(Text(unescape(self._raw_until("'")).partition("\0")[0], True))
        elif quoted or character != '"':
            parts.append(Text("$", quoted))

    def _name(self) -> str:
        start = self.at
        while self.peek() in _NAME_CHARACTERS:
            self.at += 1
        return self.text[start : self.at]

    def _braced_parameter(self, quoted: bool) -> Parameter:
        parameter = Parameter("", quoted)
        if self.peek() in ("#", "!") and self.peek(2)[1:] != "}":
            parameter.prefix = self.peek()
            self.at += 1
        parameter.name = self._name()
        if not parameter.name and self.peek() in _SPECIAL_PARAMETERS:
            parameter.name = self.peek()
            self.at += 1
        if self.take("["):
            parameter.index = self.until("]", "[")
        parameter.operator = next((each for each in _OPERATORS if self.take(each)), "")
        parameter.operand = self.until("}")
        return parameter

    def _raw_until(self, closer: str) -> str:
        text, start = self.text, self.at
        at = start
        while at < len(text) and text[at] != closer:
            at += 2 if text[at] == "\\" else 1
        if at >= len(text):
            raise ParseError
        self.at = at + 1
        return text[start:at]

    def _backquotes(self, parts: Word, quoted: bool) -> None:
        pieces = self._raw_until("`").split("\\\\")
        for character in '$`"' if quoted else "$`":
            pieces = [piece.replace("\\" + character, character) for piece in pieces]
        parts.append(Substitution("$", self.commands_in("\\".join(pieces)), quoted))


def _joined(parts: Word) -> Word:
    """Merge unquoted text that a line continuation or a bracket has split."""
    if len(parts) < 2:
        return parts
    joined: Word = []
    pending: list[str] = []
    for part in parts:
        if isinstance(part, Text) and not part.quoted:
            pending.append(part.text)
            continue
        if pending:
            joined.append(Text("".join(pending), False))
            pending = []
        joined.append(part)
    return [*joined, Text("".join(pending), False)] if pending else joined
