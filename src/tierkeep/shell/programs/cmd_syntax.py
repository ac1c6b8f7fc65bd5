"""Parses a line of cmd.exe. Words keep their quotes, as cmd.exe hands them on."""

from __future__ import annotations

from tierkeep.shell.analysis import check_depth

_OPERATORS = ("&&", "||", ">>", "&", "|", "(", ")", "<", ">", "\n")
_SEPARATORS = ("&&", "||", "&", "\n")
_REDIRECTS = (">>", ">", "<")
_COMPARISONS = ("==", "equ", "neq", "lss", "leq", "gtr", "geq")


class Command:
    """`kind` is `words`, `group`, `if` or `for`. `joint` is the operator before it.

    A `for` has its options and variable as `words`, and its set as `items`.
    """

    __slots__ = ("bodies", "items", "joint", "kind", "redirects", "words")

    def __init__(self, joint: str) -> None:
        self.joint = joint
        self.kind = "words"
        self.words: list[str] = []
        self.items: list[str] = []
        self.bodies: list[list[Command]] = []
        self.redirects: list[tuple[str, str]] = []


def split_arguments(line: str) -> list[str]:
    """Split a command line as a Windows program does."""
    words = []
    word: list[str] | None = None
    quoted = False
    at = 0
    while at < len(line):
        character = line[at]
        if character.isspace() and not quoted:
            if word is not None:
                words.append("".join(word))
            word = None
        else:
            word = word or []
            if line.startswith('\\"', at) or (quoted and line.startswith('""', at)):
                word.append('"')
                at += 1
            elif character == '"':
                quoted = not quoted
            else:
                word.append(character)
        at += 1
    return words if word is None else [*words, "".join(word)]


class Parser:
    """It refuses nothing, since cmd.exe runs what it can of a line."""

    __slots__ = ("at", "depth", "groups", "text")

    def __init__(self, text: str, depth: int) -> None:
        self.text = text
        self.at = 0
        self.depth = depth
        self.groups = 0

    def _operator(self) -> str:
        """Pass blanks, and give the operator that comes next, if one does."""
        text = self.text
        while self.at < len(text) and text[self.at].isspace() and text[self.at] != "\n":
            self.at += 1
        found = next((each for each in _OPERATORS if text.startswith(each, self.at)), "")
        return "" if found == ")" and not self.groups else found

    def _word(self) -> str:
        self._operator()
        text = self.text
        word = []
        quoted = False
        while self.at < len(text) and (character := text[self.at]) != "\n":
            ends = character.isspace() or character in "&|<>" or (character == ")" and self.groups)
            if ends and not quoted:
                break
            if character == "^" and not quoted:
                self.at += 1
                character = text[self.at : self.at + 1].strip("\n")
            else:
                quoted ^= character == '"'
            word.append(character)
            self.at += 1
        return "".join(word)

    def _take_word(self, wanted: str) -> bool:
        self._operator()
        end = self.at + len(wanted)
        found = self.text[self.at : end].lower() == wanted and self.text[end : end + 1] in " \t("
        self.at = end if found else self.at
        return found

    def commands(self, one_line: bool = False) -> list[Command]:
        check_depth(self.depth)
        self.depth += 1
        found = []
        joint = "&"
        while (operator := self._operator()) != ")" and self.at < len(self.text):
            if operator == "\n" and one_line:
                break
            if operator in _SEPARATORS or operator == "|":
                joint = operator
                self.at += len(operator)
            else:
                found.append(self._command(joint))
                joint = "&"
        self.depth -= 1
        return found

    def _group(self) -> list[Command]:
        self.at += 1
        self.groups += 1
        body = self.commands()
        self.groups -= 1
        self.at += 1
        return body

    def _body(self) -> list[Command]:
        return self._group() if self._operator() == "(" else self.commands(one_line=True)

    def _command(self, joint: str) -> Command:
        command = Command(joint)
        while self.text.startswith(("@", ",", ";"), self.at):
            self.at += 1
        if self._operator() == "(":
            command.kind, command.bodies = "group", [self._group()]
        elif self._take_word("if"):
            self._if(command)
        elif self._take_word("for"):
            self._for(command)
        elif self._take_word("rem") or self.text.startswith(":", self.at):
            end = self.text.find("\n", self.at)
            self.at = len(self.text) if end < 0 else end
        while (operator := self._operator()) in ("", "(", *_REDIRECTS) and self.at < len(self.text):
            if self.text[self.at].isdecimal() and self.text.startswith(">", self.at + 1):
                self.at += 1
            elif operator in _REDIRECTS:
                self.at += len(operator)
                if self.text.startswith("&", self.at):
                    self.at += 2
                else:
                    command.redirects.append((operator, self._word()))
            else:
                command.words.append(self._word())
        return command

    def _if(self, command: Command) -> None:
        command.kind = "if"
        self._take_word("/i")
        self._take_word("not")
        first = self._word().lower()
        if (
            first in ("exist", "defined", "errorlevel")
            or first.endswith("==")
            or ("==" not in first and self._word().lower() in _COMPARISONS)
        ):
            self._word()
        command.bodies = [self._body()]
        if self._take_word("else"):
            command.bodies.append(self._body())

    def _for(self, command: Command) -> None:
        command.kind = "for"
        while not self._take_word("in") and (word := self._word()):
            command.words.append(word)
        if self._operator() == "(":
            self.at += 1
            self.groups += 1
            while (operator := self._operator()) != ")" and self.at < len(self.text):
                self.at += len(operator)
                command.items.append(operator or self._word())
            self.groups -= 1
            self.at += 1
        self._take_word("do")
        command.bodies = [self._body()]
