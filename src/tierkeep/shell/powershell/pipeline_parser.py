"""Parses PowerShell's argument mode: commands, redirects, pipelines and chains."""

from __future__ import annotations

from tierkeep.shell.powershell import syntax
from tierkeep.shell.powershell.expression_parser import ExpressionParser
from tierkeep.shell.powershell.lexer import DASHES, LINE_ENDS, QUOTES, Unreadable, ends_word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.syntax import Node

COMMAND_ENDS = LINE_ENDS | {"", *";|)}&"}
_EXPRESSION_STARTS = QUOTES | DASHES | frozenset("$(@[{,!+")
_STREAMS = frozenset("123456*")
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "??=")
_PLAIN = "abcdefghijklmnopqrstuvwxyz ./\\-_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
SHORT = 40


class PipelineParser(ExpressionParser):
    __slots__ = ("commands",)

    def __init__(self, text: str, depth: int) -> None:
        super().__init__(text, depth)
        # Plain commands by their text. One that is repeated is read once, and is one node.
        self.commands: dict[str, Node] = {}

    def chain(self) -> Node:
        first = self._pipeline()
        rest = []
        while (operator := self.text[self.at : self.at + 2]) in ("&&", "||"):
            self.at += 2
            self.skip(lines=True)
            rest.append((operator, self._pipeline()))
        background = self.take("&")
        return syntax.Chain(first, rest, background) if rest or background else first

    def _pipeline(self) -> Node:
        redirects: list[syntax.Redirect] = []
        if self._at_expression():
            node = self.expression()
            for operator in _ASSIGNMENTS:
                if self.take(operator):
                    self.descend()
                    self.skip(lines=True)
                    node = syntax.Assignment(node, operator[:-1], self.statement())
                    self.depth -= 1
                    return node
            while self.skip() and self._redirect(redirects):
                pass
            stages = [(node, redirects)]
        else:
            stages = [self._command()]
        while self._pipe():
            stages.append(self._command())
        if len(stages) == 1 and not stages[0][1] and not isinstance(stages[0][0], syntax.Command):
            return stages[0][0]
        return syntax.Pipeline(stages)

    def _pipe(self) -> bool:
        """A pipe may also begin the next line."""
        start = self.at
        if self.skip(lines=True) == "|" and self.peek(1) != "|":
            self.at += 1
            self.skip(lines=True)
            return True
        self.at = start
        return False

    def _at_expression(self) -> bool:
        character = self.skip()
        if not character.isdecimal():
            return character in _EXPRESSION_STARTS
        start = self.at
        found = self.number() is not None and (
            ends_word(self.peek()) or self.peek() in "+-*/%>" or self.take("..")
        )
        self.at = start
        return found

    def _plain_words(self) -> Node | None:
        """A short command with no flag and no syntax in it, read without a loop over its text."""
        ahead = self.text[self.at : self.at + SHORT]
        rest = ahead.lstrip(_PLAIN)
        source = ahead[: len(ahead) - len(rest)]
        if not rest or rest[0] not in COMMAND_ENDS or not source[:1].isalpha() or " -" in source:
            return None
        if source not in self.commands:
            name, *arguments = [syntax.Text([word], True) for word in source.split()]
            self.commands[source] = syntax.Command("", name, [*arguments])
        self.at += len(source)
        return self.commands[source]

    def _command(self) -> tuple[Node, list[syntax.Redirect]]:
        if plain := self._plain_words():
            return plain, []
        operator = self.peek()
        following = self.peek(1)
        dots = operator == "." and (ends_word(following) or following in QUOTES or following == "$")
        if operator == "&" or dots:
            self.at += 1
            self.skip()
            name = self.argument()
        else:
            operator, name = "", self.word()
        arguments: list[Node] = []
        redirects: list[syntax.Redirect] = []
        while self.skip() not in COMMAND_ENDS:
            if self.take("--% "):
                words = self.until(LINE_ENDS | {"|"}).split()
                arguments += [syntax.Array([syntax.Text([w.replace('"', "")]) for w in words])]
            elif not self._redirect(redirects):
                arguments.append(self._flag() or self._arguments())
                if self.peek() in ("/", "\\") and not self.text[self.at - 1].isspace():
                    arguments.append(syntax.Tail(self.word()))
        return syntax.Command(operator, name, arguments), redirects

    def _redirect(self, redirects: list[syntax.Redirect]) -> bool:
        stream = self.peek() if self.peek() in _STREAMS else ""
        if not self.take(stream + ">"):
            return False
        if self.take("&1") or self.take("&2"):
            redirects.append(syntax.Redirect(stream, False, None))
        else:
            append = self.take(">")
            self.skip()
            redirects.append(syntax.Redirect(stream, append, self.argument()))
        return True

    def _flag(self) -> syntax.Flag | None:
        start = self.at
        if self.peek() in DASHES and (self.peek(1).isalpha() or self.peek(1) == "?"):
            self.at += 1
            name = self.name("_-?")
            if self.take(":"):
                self.skip()
                return syntax.Flag(name, self._arguments())
            if ends_word(self.peek()) and self.peek() != ",":
                return syntax.Flag(name, None)
        self.at = start
        return None

    def _arguments(self) -> Node:
        self.take(",")
        start = self.at
        items = [self.argument()]
        while self.skip() == ",":
            self.at += 1
            self.skip(lines=True)
            items.append(self.argument())
        words = [syntax.literal(item) for item in items]
        if len(items) > 1 and self.text[start] == "-" and None not in words:
            return syntax.Text([",".join(filter(None, words))])  # as in `--format=%h,%s`
        return items[0] if len(items) == 1 else syntax.Array(items)

    def argument(self) -> Node:
        character, following = self.peek(), self.peek(1)
        start = self.at
        if character == "<":
            raise Unreadable
        if character in QUOTES or character in ("(", "{") or character + following == "$(":
            return self.postfix(self.primary())
        revision, closed, _ = self.text[start + 2 : start + 16].partition("}")
        if character + following == "@{" and closed and revision.lstrip("-").isalnum():
            # PowerShell refuses git's `@{u}` unquoted, which is no reason for a denial.
            self.through("}", 2)
            return syntax.Text([self.text[start : self.at] + self.name("_./~^")])
        if character == "@" and (following in QUOTES or following in ("(", "{")):
            return self.postfix(self.primary())
        if character in ("$", "@") and (variable := self.variable()):
            if character == "@" and ends_word(self.peek()):
                return syntax.Splat(variable)
            if character == "$":
                node = self.postfix(variable)
                if node is not variable or ends_word(self.peek()) or self.peek() == ">":
                    return node
            self.at = start
        return self.word()
