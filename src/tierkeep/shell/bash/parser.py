"""The bash parser: lists, pipelines, compound commands and redirects."""

from __future__ import annotations

from tierkeep.shell.bash.lexer import WORD_ENDS, BashLexer
from tierkeep.shell.bash.syntax import (
    AndOrList,
    BashSyntaxError,
    CaseClause,
    CommandList,
    ForClause,
    FunctionDefinition,
    IfClause,
    IoRedirect,
    Parameter,
    PipeSequence,
    RedirectedCommand,
    SimpleCommand,
    Subshell,
    TestCommand,
    TextPart,
    WhileClause,
    bare_prefix,
    is_assignment,
    is_name,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.bash.syntax import Node, Word

_CLOSERS = frozenset(("then", "elif", "else", "fi", "do", "done", "esac", "}"))
_REDIRECTS = ("<<<", "<<-", "&>>", "<<", ">>", "<&", ">&", "<>", ">|", "&>", "<", ">")
_LONGEST_KEYWORD = len("function")
_MARK_SYNTAX = str.maketrans(dict.fromkeys("\n;&|<>()\\'\"$`#=[{}!\t", "\0"))
_MAX_CACHED = 40


def parse(text: str, depth: int = 0) -> tuple[CommandList, list[str]]:
    """Return the commands that bash would run, and the pieces of text with syntax errors."""
    unparsed: list[str] = []
    return _BashParser(text, depth, unparsed).script(), unparsed


class _BashParser(BashLexer):
    __slots__ = ("cache", "heredocs", "marked", "unparsed")

    def __init__(self, text: str, depth: int, unparsed: list[str]) -> None:
        super().__init__(text, depth)
        self.unparsed = unparsed
        # Here-documents whose bodies start after this line: redirect, delimiter, is it quoted.
        self.heredocs: list[tuple[IoRedirect, str, bool]] = []
        # The text with syntax characters replaced by NUL, so `str.find` can skip plain words.
        self.marked = text.translate(_MARK_SYNTAX)
        # Short commands by their text, so that a repeated one is parsed once and shares a node.
        self.cache: dict[str, Node] = {}

    def script(self) -> CommandList:
        """Parse the whole text. Lines before a syntax error are kept, as bash would run them."""
        statements: list[Node] = []
        start = 0
        try:
            self.skip_lines()
            while self.peek():
                start = self.pos
                line = []
                while self.skip_blanks() not in ("\n", ""):
                    line.append(self._statement())
                statements += line
                self.skip_lines()
        except BashSyntaxError:
            self.unparsed.append(self.text[start:])
        return CommandList(statements)

    def commands_in(self, text: str) -> CommandList:
        self.descend()
        block = _BashParser(text, self.depth, self.unparsed).script()
        self.depth -= 1
        return block

    def commands_to_parenthesis(self) -> CommandList:
        outer, self.heredocs = self.heredocs, []
        block = self._block()
        if not self.accept(")"):
            raise BashSyntaxError
        outer += self.heredocs
        self.heredocs = outer
        return block

    def skip_lines(self) -> None:
        while self.skip_blanks() == "\n":
            self.pos += 1
            heredocs, self.heredocs = self.heredocs, []
            for heredoc in heredocs:
                self._heredoc_body(*heredoc)

    def _heredoc_body(self, redirect: IoRedirect, delimiter: str, quoted: bool) -> None:
        text = self.text
        lines = []
        while self.pos < len(text):
            end = text.find("\n", self.pos)
            while not quoted and end > 0 and _is_continued(text, end):
                end = text.find("\n", end + 1)
            end = len(text) if end < 0 else end
            line = text[self.pos : end]
            line = line.lstrip("\t") if redirect.operator == "<<-" else line
            if self.depth and line.startswith(delimiter + ")"):
                self.pos = end - len(line) + len(delimiter)
                break
            self.pos = min(end + 1, len(text))
            if (line if quoted else line.replace("\\\n", "")) == delimiter:
                break
            lines.append(line + "\n")
        body = "".join(lines)
        redirect.target = [TextPart(body, True)]
        if not quoted:
            try:
                redirect.target = _BashParser(body, self.depth, self.unparsed).quoted_text("")
            except BashSyntaxError:
                self.unparsed.append(body)

    def _keyword(self) -> str:
        """Peek at the next word, reading only as far as the longest reserved word."""
        self.skip_blanks()
        ahead = self.peek(_LONGEST_KEYWORD + 1)
        for length, character in enumerate(ahead):
            if character in WORD_ENDS:
                return ahead[:length]
        return ahead

    def _accept_keyword(self, keyword: str) -> bool:
        return self._keyword() == keyword and self.accept(keyword)

    def _block(self, closer: str = "") -> CommandList:
        self.descend()
        statements = []
        self.skip_lines()
        while self.peek() not in ("", ")", ";") and self._keyword() not in _CLOSERS:
            statements.append(self._statement())
            self.skip_lines()
        if closer and not (statements and self._accept_keyword(closer)):
            raise BashSyntaxError
        self.depth -= 1
        return CommandList(statements)

    def _statement(self) -> Node:
        start = self.pos
        ahead = self.text[start : start + _MAX_CACHED]
        size = ahead.replace("\n", ";").find(";") + 1
        source = ahead[: size + 1]  # one more, since `;` may be the start of `;;`
        if not size or "<<" in source:
            return self._list()
        end = start + (size - 1 if ahead[size - 1] == "\n" else size)
        if size < len(ahead) and source in self.cache:
            self.pos = end
            return self.cache[source]
        node = self._list()
        if self.pos == end and size < len(ahead):
            self.cache[source] = node
        return node

    def _list(self) -> Node:
        node = self._pipeline()
        rest = []
        while self.skip_blanks() and (operator := self.peek(2)) in ("&&", "||"):
            self.pos += 2
            self.skip_lines()
            rest.append((operator, self._pipeline()))
        if rest:
            node = AndOrList(node, rest)
        if self.accept("&"):
            return Subshell(node, background=True)
        if self.peek(2) in (";;", ";&") or self.accept(";") or self.peek() in ("", "\n", ")"):
            return node
        if self._keyword() not in _CLOSERS:
            raise BashSyntaxError
        return node

    def _plain_words(self) -> Node | None:
        """A fast path for the commonest command: plain words with no special characters."""
        end = self.marked.find("\0", self.pos)
        if end < 0 or self.text[end] not in ";\n|&)" or self.text.startswith("&>", end):
            return None
        source = self.text[self.pos : end]
        node = self.cache.get(source)
        if node is None:
            words = [word for word in source.split(" ") if word]
            if not words or words[0] in _RESERVED:
                return None
            node = self.cache[source] = SimpleCommand()
            node.words = [[TextPart(word, False)] for word in words]
        self.pos = end
        return node

    def _pipeline(self) -> Node:
        negated = prefixed = False
        first = self._plain_words()
        if first and self.text[self.pos] != "|":
            return first
        while not first and (keyword := self._keyword()) in ("!", "time"):
            self.accept(keyword)
            prefixed = True
            negated ^= keyword == "!"
            if keyword == "time":
                self._accept_keyword("-p")
                self._accept_keyword("--")
        if prefixed and self.peek() in ("", "\n", ";"):
            return CommandList([])
        commands = [first or self._command()]
        while self.skip_blanks() == "|" and self.peek(2) != "||":
            self.pos += 2 if self.peek(2) == "|&" else 1
            self.skip_lines()
            commands.append(self._plain_words() or self._command())
        return PipeSequence(commands, negated) if prefixed or len(commands) > 1 else commands[0]

    def _command(self) -> Node:
        keyword = self._keyword()
        node: Node
        if keyword in _COMPOUNDS:
            self.accept(keyword)
            node = _COMPOUNDS[keyword](self)
        elif keyword in _CLOSERS:
            raise BashSyntaxError
        elif self.peek() != "(":
            return self._simple()
        elif arithmetic := self.arithmetic():
            node = TestCommand([[arithmetic]])
        else:
            self.pos += 1
            node = Subshell(self._block())
            if not self.accept(")"):
                raise BashSyntaxError
        redirects = []
        while self.skip_blanks() and (redirect := self._redirect()):
            redirects.append(redirect)
        return RedirectedCommand(node, redirects) if redirects else node

    def _simple(self) -> Node:
        node = SimpleCommand()
        while character := self.skip_blanks():
            if character in "<>&{0123456789" and (redirect := self._redirect()):
                node.redirects.append(redirect)
            elif not (word := self.word()):
                break
            elif not node.words and is_assignment(word):
                node.assignments.append(word)
            else:
                node.words.append(word)
        if character == "(" and len(node.words) == 1 and not node.assignments:
            return self._function_body(bare_prefix(node.words[0]))
        if not (node.words or node.assignments or node.redirects):
            raise BashSyntaxError
        return node

    def _redirect(self) -> IoRedirect | None:
        start = self.pos
        ahead = self.peek(40)
        descriptor = ahead[: len(ahead) - len(ahead.lstrip("0123456789"))]
        if ahead[0] == "{" and is_name(name := ahead[1:].partition("}")[0]):
            descriptor = f"{{{name}}}"
        ahead = ahead[len(descriptor) :]
        if not ahead.startswith(_REDIRECTS) or ahead.startswith(("<(", ">(")):
            return None
        if descriptor and ahead[0] == "&":
            return None
        operator = next(each for each in _REDIRECTS if ahead.startswith(each))
        self.pos = start + len(descriptor) + len(operator)
        self.skip_blanks()
        start = self.pos
        redirect = IoRedirect(descriptor, operator, self.required_word())
        if operator in ("<<", "<<-"):
            source = self.text[start : self.pos].replace("\\\n", "")
            texts = [part.text for part in redirect.target if isinstance(part, TextPart)]
            delimiter = "".join(texts)
            if len(texts) < len(redirect.target):
                delimiter = source.replace('"', "").replace("'", "")
            self.heredocs.append((redirect, delimiter, delimiter != source))
            redirect.target = []
        return redirect

    def _function(self) -> Node:
        return self._function_body(bare_prefix(self.required_word()), has_keyword=True)

    def _function_body(self, name: str, has_keyword: bool = False) -> Node:
        self.skip_blanks()
        start = self.pos
        if not (self.accept("(") and self.skip_blanks() and self.accept(")")):
            self.pos = start
            if not has_keyword:
                raise BashSyntaxError
        self.skip_lines()
        if self._keyword() in ("function", "coproc") or not self._at_compound():
            raise BashSyntaxError
        return FunctionDefinition(name, self._command())

    def _at_compound(self) -> bool:
        return self._keyword() in _COMPOUNDS or self.peek() == "("

    def _group(self) -> Node:
        return self._block("}")

    def _if(self) -> Node:
        branches = [(self._block("then"), self._block())]
        while self._accept_keyword("elif"):
            branches.append((self._block("then"), self._block()))
        otherwise = self._block() if self._accept_keyword("else") else CommandList([])
        if not self._accept_keyword("fi"):
            raise BashSyntaxError
        return IfClause(branches, otherwise)

    def _while(self) -> Node:
        return WhileClause(self._block("do"), self._block("done"), until=False)

    def _until(self) -> Node:
        return WhileClause(self._block("do"), self._block("done"), until=True)

    def _for(self) -> Node:
        self.skip_blanks()
        if arithmetic := self.arithmetic():
            return WhileClause(TestCommand([[arithmetic]]), self._loop_body(), until=False)
        name = bare_prefix(self.required_word())
        self.skip_lines()
        words: list[Word] = [[Parameter("@", True)]]
        if self._accept_keyword("in"):
            words = []
            while self.skip_blanks() not in (";", "\n"):
                words.append(self.required_word())
        return ForClause(name, words, self._loop_body())

    def _loop_body(self) -> CommandList:
        self.skip_blanks()
        self.accept(";")
        self.skip_lines()
        if self._accept_keyword("{"):
            return self._block("}")
        if not self._accept_keyword("do"):
            raise BashSyntaxError
        return self._block("done")

    def _case(self) -> Node:
        subject = self.required_word()
        self.skip_lines()
        if not self._accept_keyword("in"):
            raise BashSyntaxError
        arms = []
        self.skip_lines()
        while not self._accept_keyword("esac"):
            self.accept("(")
            patterns = [self.required_word()]
            while self.skip_blanks() and self.accept("|"):
                patterns.append(self.required_word())
            if not self.accept(")"):
                raise BashSyntaxError
            body = self._block()
            ending = next((each for each in (";;&", ";;", ";&") if self.accept(each)), ";;")
            arms.append((patterns, body, ending))
            self.skip_lines()
        return CaseClause(subject, arms)

    def _condition(self) -> Node:
        words: list[Word] = []
        self.skip_lines()
        while not self._accept_keyword("]]"):
            if not self.peek():
                raise BashSyntaxError
            if word := self.word():
                words.append(word)
            else:
                operator = self.peek(2) if self.peek(2) in ("&&", "||") else self.peek()
                words.append([TextPart(operator, True)])
                self.pos += len(operator)
            self.skip_lines()
        return TestCommand(words)

    def _coprocess(self) -> Node:
        self.descend()
        if not self._at_compound():
            start = self.pos
            while self.peek().isalnum() or self.peek() == "_":
                self.pos += 1
            if not self._at_compound():
                self.pos = start
        node = Subshell(self._command(), background=True)
        self.depth -= 1
        return node


def _is_continued(text: str, newline: int) -> bool:
    start = newline
    while start and text[start - 1] == "\\":
        start -= 1
    return (newline - start) % 2 == 1


_COMPOUNDS: dict[str, Callable[[_BashParser], Node]] = {
    "{": _BashParser._group,
    "[[": _BashParser._condition,
    "case": _BashParser._case,
    "coproc": _BashParser._coprocess,
    "for": _BashParser._for,
    "function": _BashParser._function,
    "if": _BashParser._if,
    "select": _BashParser._for,
    "until": _BashParser._until,
    "while": _BashParser._while,
}
_RESERVED = _CLOSERS.union(_COMPOUNDS, ["time"])
