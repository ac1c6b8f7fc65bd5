"""Parses PowerShell's argument mode: commands, redirects, pipelines and chains."""

from __future__ import annotations

from tierkeep.shell.powershell import syntax
from tierkeep.shell.powershell.expression_parser import ExpressionParser
from tierkeep.shell.powershell.lexer import DASHES, LINE_ENDS, QUOTES, PwshSyntaxError, ends_word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.syntax import AstNode

COMMAND_ENDS = LINE_ENDS | {"", *";|)}&"}
_EXPRESSION_STARTS = QUOTES | DASHES | frozenset("$(@[{,!+")
_STREAMS = frozenset("123456*")
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "??=")
_PLAIN = "abcdefghijklmnopqrstuvwxyz ./\\-_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
MAX_CACHED = 40


class PipelineParser(ExpressionParser):
    __slots__ = ("commands",)

    def __init__(self, text: str, depth: int) -> None:
        super().__init__(text, depth)
        # Plain commands by their text, so that a repeated one is parsed once and shares a node.
        self.commands: dict[str, AstNode] = {}

    def chain(self) -> AstNode:
        first = self._pipeline()
        rest = []
        while (operator := self.text[self.pos : self.pos + 2]) in ("&&", "||"):
            self.pos += 2
            self.skip(lines=True)
            rest.append((operator, self._pipeline()))
        background = self.accept("&")
        return syntax.PipelineChain(first, rest, background) if rest or background else first

    def _pipeline(self) -> AstNode:
        redirects: list[syntax.Redirection] = []
        if self._at_expression():
            node = self.expression()
            for operator in _ASSIGNMENTS:
                if self.accept(operator):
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
        first, redirects = stages[0]
        if len(stages) == 1 and not redirects and not isinstance(first, syntax.CommandNode):
            return first
        return syntax.PipelineNode(stages)

    def _pipe(self) -> bool:
        """Consume a `|`, which may be at the start of the next line."""
        start = self.pos
        if self.skip(lines=True) == "|" and self.peek(1) != "|":
            self.pos += 1
            self.skip(lines=True)
            return True
        self.pos = start
        return False

    def _at_expression(self) -> bool:
        character = self.skip()
        if not character.isdecimal():
            return character in _EXPRESSION_STARTS
        start = self.pos
        found = self.number() is not None and (
            ends_word(self.peek()) or self.peek() in "+-*/%>" or self.accept("..")
        )
        self.pos = start
        return found

    def _plain_words(self) -> AstNode | None:
        """A fast path for a short command of plain words, with no flags or special characters."""
        ahead = self.text[self.pos : self.pos + MAX_CACHED]
        rest = ahead.lstrip(_PLAIN)
        source = ahead[: len(ahead) - len(rest)]
        if not rest or rest[0] not in COMMAND_ENDS or not source[:1].isalpha() or " -" in source:
            return None
        if source not in self.commands:
            name, *arguments = [syntax.StringNode([word], True) for word in source.split()]
            self.commands[source] = syntax.CommandNode("", name, [*arguments])
        self.pos += len(source)
        return self.commands[source]

    def _command(self) -> tuple[AstNode, list[syntax.Redirection]]:
        if plain := self._plain_words():
            return plain, []
        operator = self.peek()
        following = self.peek(1)
        dots = operator == "." and (ends_word(following) or following in QUOTES or following == "$")
        if operator == "&" or dots:
            self.pos += 1
            self.skip()
            name = self.argument()
        else:
            operator, name = "", self.word()
        arguments: list[AstNode] = []
        redirects: list[syntax.Redirection] = []
        while self.skip() not in COMMAND_ENDS:
            if self.accept("--% "):
                words = self.until(LINE_ENDS | {"|"}).split()
                arguments += [
                    syntax.ArrayLiteral([syntax.StringNode([w.replace('"', "")]) for w in words])
                ]
            elif not self._redirect(redirects):
                arguments.append(self._flag() or self._arguments())
                if self.peek() in ("/", "\\") and not self.text[self.pos - 1].isspace():
                    arguments.append(syntax.PathSuffix(self.word()))
        return syntax.CommandNode(operator, name, arguments), redirects

    def _redirect(self, redirects: list[syntax.Redirection]) -> bool:
        stream = self.peek() if self.peek() in _STREAMS else ""
        if not self.accept(stream + ">"):
            return False
        if self.accept("&1") or self.accept("&2"):
            redirects.append(syntax.Redirection(stream, False, None))
        else:
            append = self.accept(">")
            self.skip()
            redirects.append(syntax.Redirection(stream, append, self.argument()))
        return True

    def _flag(self) -> syntax.Flag | None:
        start = self.pos
        if self.peek() in DASHES and (self.peek(1).isalpha() or self.peek(1) == "?"):
            self.pos += 1
            name = self.name("_-?")
            if self.accept(":"):
                self.skip()
                return syntax.Flag(name, self._arguments())
            if ends_word(self.peek()) and self.peek() != ",":
                return syntax.Flag(name, None)
        self.pos = start
        return None

    def _arguments(self) -> AstNode:
        self.accept(",")
        start = self.pos
        items = [self.argument()]
        while self.skip() == ",":
            self.pos += 1
            self.skip(lines=True)
            items.append(self.argument())
        words = [syntax.literal(item) for item in items]
        if len(items) > 1 and self.text[start] == "-" and None not in words:
            return syntax.StringNode([",".join(filter(None, words))])  # as in `--format=%h,%s`
        return items[0] if len(items) == 1 else syntax.ArrayLiteral(items)

    def argument(self) -> AstNode:
        character, following = self.peek(), self.peek(1)
        start = self.pos
        if character == "<":
            raise PwshSyntaxError
        if character in QUOTES or character in ("(", "{") or character + following == "$(":
            return self.postfix(self.primary())
        revision, closed, _ = self.text[start + 2 : start + 16].partition("}")
        if character + following == "@{" and closed and revision.lstrip("-").isalnum():
            # Unquoted, git's `@{u}` is a syntax error. Read it as text, so that it is not denied.
            self.through("}", 2)
            return syntax.StringNode([self.text[start : self.pos] + self.name("_./~^")])
        if character == "@" and (following in QUOTES or following in ("(", "{")):
            return self.postfix(self.primary())
        if character in ("$", "@") and (variable := self.variable()):
            if character == "@" and ends_word(self.peek()):
                return syntax.Splat(variable)
            if character == "$":
                node = self.postfix(variable)
                if node is not variable or ends_word(self.peek()) or self.peek() == ">":
                    return node
            self.pos = start
        return self.word()
