"""The cmd.exe parser. Words keep their quotes, because cmd.exe passes quotes on to programs."""

from __future__ import annotations

from tierkeep.shell.analysis import check_depth

_OPERATORS = ("&&", "||", ">>", "&", "|", "(", ")", "<", ">", "\n")
_SEPARATORS = ("&&", "||", "&", "\n")
_REDIRECTS = (">>", ">", "<")
_COMPARISONS = ("==", "equ", "neq", "lss", "leq", "gtr", "geq")


class CmdStatement:
    """`kind` is `words`, `group`, `if` or `for`. `joint` is the operator before it.

    A `for` has its options and variable as `words`, and its set as `items`.
    """

    __slots__ = ("bodies", "connector", "items", "kind", "redirects", "words")

    def __init__(self, connector: str) -> None:
        self.connector = connector
        self.kind = "words"
        self.words: list[str] = []
        self.items: list[str] = []
        self.bodies: list[list[CmdStatement]] = []
        self.redirects: list[tuple[str, str]] = []


def split_arguments(line: str) -> list[str]:
    """Split a command line as a Windows program does."""
    words = []
    word: list[str] | None = None
    quoted = False
    pos = 0
    while pos < len(line):
        character = line[pos]
        if character.isspace() and not quoted:
            if word is not None:
                words.append("".join(word))
            word = None
        else:
            word = word or []
            if line.startswith('\\"', pos) or (quoted and line.startswith('""', pos)):
                word.append('"')
                pos += 1
            elif character == '"':
                quoted = not quoted
            else:
                word.append(character)
        pos += 1
    return words if word is None else [*words, "".join(word)]


class CmdParser:
    """Never reports a syntax error, since cmd.exe runs as much of a line as it can."""

    __slots__ = ("depth", "groups", "pos", "text")

    def __init__(self, text: str, depth: int) -> None:
        self.text = text
        self.pos = 0
        self.depth = depth
        self.groups = 0

    def _operator(self) -> str:
        """Skip blanks, and return the next operator without consuming it, or an empty string."""
        text = self.text
        while self.pos < len(text) and text[self.pos].isspace() and text[self.pos] != "\n":
            self.pos += 1
        found = next((each for each in _OPERATORS if text.startswith(each, self.pos)), "")
        return "" if found == ")" and not self.groups else found

    def _word(self) -> str:
        self._operator()
        text = self.text
        word = []
        quoted = False
        while self.pos < len(text) and (character := text[self.pos]) != "\n":
            ends = character.isspace() or character in "&|<>" or (character == ")" and self.groups)
            if ends and not quoted:
                break
            if character == "^" and not quoted:
                self.pos += 1
                character = text[self.pos : self.pos + 1].strip("\n")
            else:
                quoted ^= character == '"'
            word.append(character)
            self.pos += 1
        return "".join(word)

    def _accept_word(self, wanted: str) -> bool:
        self._operator()
        end = self.pos + len(wanted)
        found = self.text[self.pos : end].lower() == wanted and self.text[end : end + 1] in " \t("
        self.pos = end if found else self.pos
        return found

    def commands(self, one_line: bool = False) -> list[CmdStatement]:
        check_depth(self.depth)
        self.depth += 1
        found = []
        connector = "&"
        while (operator := self._operator()) != ")" and self.pos < len(self.text):
            if operator == "\n" and one_line:
                break
            if operator in _SEPARATORS or operator == "|":
                connector = operator
                self.pos += len(operator)
            else:
                found.append(self._command(connector))
                connector = "&"
        self.depth -= 1
        return found

    def _group(self) -> list[CmdStatement]:
        self.pos += 1
        self.groups += 1
        body = self.commands()
        self.groups -= 1
        self.pos += 1
        return body

    def _body(self) -> list[CmdStatement]:
        return self._group() if self._operator() == "(" else self.commands(one_line=True)

    def _command(self, connector: str) -> CmdStatement:
        command = CmdStatement(connector)
        while self.text.startswith(("@", ",", ";"), self.pos):
            self.pos += 1
        if self._operator() == "(":
            command.kind, command.bodies = "group", [self._group()]
        elif self._accept_word("if"):
            self._if(command)
        elif self._accept_word("for"):
            self._for(command)
        elif self._accept_word("rem") or self.text.startswith(":", self.pos):
            end = self.text.find("\n", self.pos)
            self.pos = len(self.text) if end < 0 else end
        end = len(self.text)
        while (operator := self._operator()) in ("", "(", *_REDIRECTS) and self.pos < end:
            if self.text[self.pos].isdecimal() and self.text.startswith(">", self.pos + 1):
                self.pos += 1
            elif operator in _REDIRECTS:
                self.pos += len(operator)
                if self.text.startswith("&", self.pos):
                    self.pos += 2
                else:
                    command.redirects.append((operator, self._word()))
            else:
                command.words.append(self._word())
        return command

    def _if(self, command: CmdStatement) -> None:
        command.kind = "if"
        self._accept_word("/i")
        self._accept_word("not")
        first = self._word().lower()
        if (
            first in ("exist", "defined", "errorlevel")
            or first.endswith("==")
            or ("==" not in first and self._word().lower() in _COMPARISONS)
        ):
            self._word()
        command.bodies = [self._body()]
        if self._accept_word("else"):
            command.bodies.append(self._body())

    def _for(self, command: CmdStatement) -> None:
        command.kind = "for"
        while not self._accept_word("in") and (word := self._word()):
            command.words.append(word)
        if self._operator() == "(":
            self.pos += 1
            self.groups += 1
            while (operator := self._operator()) != ")" and self.pos < len(self.text):
                self.pos += len(operator)
                command.items.append(operator or self._word())
            self.groups -= 1
            self.pos += 1
        self._accept_word("do")
        command.bodies = [self._body()]
