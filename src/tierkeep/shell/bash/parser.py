"""Reads bash commands: lists, pipelines, compound commands and redirects."""

from __future__ import annotations

from tierkeep.shell.bash.lexer import WORD_ENDS, Scanner
from tierkeep.shell.bash.syntax import (
    Block,
    Case,
    Chain,
    Condition,
    For,
    Function,
    If,
    Parameter,
    ParseError,
    Pipeline,
    Redirect,
    Redirected,
    Simple,
    Subshell,
    Text,
    While,
    bare,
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
_SHORT = 40


def parse(text: str, depth: int = 0) -> tuple[Block, list[str]]:
    """The commands that bash would run, and the pieces of text that it would refuse."""
    unparsed: list[str] = []
    return _Parser(text, depth, unparsed).script(), unparsed


class _Parser(Scanner):
    __slots__ = ("documents", "known", "marked", "unparsed")

    def __init__(self, text: str, depth: int, unparsed: list[str]) -> None:
        super().__init__(text, depth)
        self.unparsed = unparsed
        # Here-documents whose bodies start after this line: redirect, delimiter, is it quoted.
        self.documents: list[tuple[Redirect, str, bool]] = []
        # Lets `str.find` pass over plain words, many times faster than a loop would.
        self.marked = text.translate(_MARK_SYNTAX)
        # Short commands by their text. One that is repeated is read once, and is one node.
        self.known: dict[str, Node] = {}

    def script(self) -> Block:
        """Bash runs each complete line before it reads the next, so an error spares those."""
        statements: list[Node] = []
        start = 0
        try:
            self.skip_lines()
            while self.peek():
                start = self.at
                line = []
                while self.skip_blanks() not in ("\n", ""):
                    line.append(self._statement())
                statements += line
                self.skip_lines()
        except ParseError:
            self.unparsed.append(self.text[start:])
        return Block(statements)

    def commands_in(self, text: str) -> Block:
        self.descend()
        block = _Parser(text, self.depth, self.unparsed).script()
        self.depth -= 1
        return block

    def commands_to_parenthesis(self) -> Block:
        outer, self.documents = self.documents, []
        block = self._block()
        if not self.take(")"):
            raise ParseError
        outer += self.documents
        self.documents = outer
        return block

    def skip_lines(self) -> None:
        while self.skip_blanks() == "\n":
            self.at += 1
            documents, self.documents = self.documents, []
            for document in documents:
                self._document(*document)

    def _document(self, redirect: Redirect, delimiter: str, quoted: bool) -> None:
        text = self.text
        lines = []
        while self.at < len(text):
            end = text.find("\n", self.at)
            while not quoted and end > 0 and _is_continued(text, end):
                end = text.find("\n", end + 1)
            end = len(text) if end < 0 else end
            line = text[self.at : end]
            line = line.lstrip("\t") if redirect.operator == "<<-" else line
            if self.depth and line.startswith(delimiter + ")"):
                self.at = end - len(line) + len(delimiter)
                break
            self.at = min(end + 1, len(text))
            if (line if quoted else line.replace("\\\n", "")) == delimiter:
                break
            lines.append(line + "\n")
        body = "".join(lines)
        redirect.target = [Text(body, True)]
        if not quoted:
            try:
                redirect.target = _Parser(body, self.depth, self.unparsed).quoted_text("")
            except ParseError:
                self.unparsed.append(body)

    def _keyword(self) -> str:
        """The next word if it is short enough to be reserved, without passing it."""
        self.skip_blanks()
        ahead = self.peek(_LONGEST_KEYWORD + 1)
        for length, character in enumerate(ahead):
            if character in WORD_ENDS:
                return ahead[:length]
        return ahead

    def _accept(self, keyword: str) -> bool:
        return self._keyword() == keyword and self.take(keyword)

    def _block(self, closer: str = "") -> Block:
        self.descend()
        statements = []
        self.skip_lines()
        while self.peek() not in ("", ")", ";") and self._keyword() not in _CLOSERS:
            statements.append(self._statement())
            self.skip_lines()
        if closer and not (statements and self._accept(closer)):
            raise ParseError
        self.depth -= 1
        return Block(statements)

    def _statement(self) -> Node:
        start = self.at
        ahead = self.text[start : start + _SHORT]
        size = ahead.replace("\n", ";").find(";") + 1
        source = ahead[: size + 1]  # one more, since `;` may be the start of `;;`
        if not size or "<<" in source:
            return self._list()
        end = start + (size - 1 if ahead[size - 1] == "\n" else size)
        if size < len(ahead) and source in self.known:
            self.at = end
            return self.known[source]
        node = self._list()
        if self.at == end and size < len(ahead):
            self.known[source] = node
        return node

    def _list(self) -> Node:
        node = self._pipeline()
        rest = []
        while self.skip_blanks() and (operator := self.peek(2)) in ("&&", "||"):
            self.at += 2
            self.skip_lines()
            rest.append((operator, self._pipeline()))
        if rest:
            node = Chain(node, rest)
        if self.take("&"):
            return Subshell(node, background=True)
        if self.peek(2) in (";;", ";&") or self.take(";") or self.peek() in ("", "\n", ")"):
            return node
        if self._keyword() not in _CLOSERS:
            raise ParseError
        return node

    def _plain_words(self) -> Node | None:
        """A command with no syntax in it, which is the commonest kind."""
        end = self.marked.find("\0", self.at)
        if end < 0 or self.text[end] not in ";\n|&)" or self.text.startswith("&>", end):
            return None
        source = self.text[self.at : end]
        node = self.known.get(source)
        if node is None:
            words = [word for word in source.split(" ") if word]
            if not words or words[0] in _RESERVED:
                return None
            node = self.known[source] = Simple()
            node.words = [[Text(word, False)] for word in words]
        self.at = end
        return node

    def _pipeline(self) -> Node:
        negated = prefixed = False
        first = self._plain_words()
        if first and self.text[self.at] != "|":
            return first
        while not first and (keyword := self._keyword()) in ("!", "time"):
            self.take(keyword)
            prefixed = True
            negated ^= keyword == "!"
            if keyword == "time":
                self._accept("-p")
                self._accept("--")
        if prefixed and self.peek() in ("", "\n", ";"):
            return Block([])
        commands = [first or self._command()]
        while self.skip_blanks() == "|" and self.peek(2) != "||":
            self.at += 2 if self.peek(2) == "|&" else 1
            self.skip_lines()
            commands.append(self._plain_words() or self._command())
        return Pipeline(commands, negated) if prefixed or len(commands) > 1 else commands[0]

    def _command(self) -> Node:
        keyword = self._keyword()
        node: Node
        if keyword in _COMPOUNDS:
            self.take(keyword)
            node = _COMPOUNDS[keyword](self)
        elif keyword in _CLOSERS:
            raise ParseError
        elif self.peek() != "(":
            return self._simple()
        elif arithmetic := self.arithmetic():
            node = Condition([[arithmetic]])
        else:
            self.at += 1
            node = Subshell(self._block())
            if not self.take(")"):
                raise ParseError
        redirects = []
        while self.skip_blanks() and (redirect := self._redirect()):
            redirects.append(redirect)
        return Redirected(node, redirects) if redirects else node

    def _simple(self) -> Node:
        node = Simple()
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
            return self._function_body(bare(node.words[0]))
        if not (node.words or node.assignments or node.redirects):
            raise ParseError
        return node

    def _redirect(self) -> Redirect | None:
        start = self.at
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
        self.at = start + len(descriptor) + len(operator)
        self.skip_blanks()
        start = self.at
        redirect = Redirect(descriptor, operator, self.required_word())
        if operator in ("<<", "<<-"):
            source = self.text[start : self.at].replace("\\\n", "")
            texts = [part.text for part in redirect.target if isinstance(part, Text)]
            delimiter = "".join(texts)
            if len(texts) < len(redirect.target):
                delimiter = source.replace('"', "").replace("'", "")
            self.documents.append((redirect, delimiter, delimiter != source))
            redirect.target = []
        return redirect

    def _function(self) -> Node:
        return self._function_body(bare(self.required_word()), announced=True)

    def _function_body(self, name: str, announced: bool = False) -> Node:
        self.skip_blanks()
        start = self.at
        if not (self.take("(") and self.skip_blanks() and self.take(")")):
            self.at = start
            if not announced:
                raise ParseError
        self.skip_lines()
        if self._keyword() in ("function", "coproc") or not self._at_compound():
            raise ParseError
        return Function(name, self._command())

    def _at_compound(self) -> bool:
        return self._keyword() in _COMPOUNDS or self.peek() == "("

    def _group(self) -> Node:
        return self._block("}")

    def _if(self) -> Node:
        branches = [(self._block("then"), self._block())]
        while self._accept("elif"):
            branches.append((self._block("then"), self._block()))
        otherwise = self._block() if self._accept("else") else Block([])
        if not self._accept("fi"):
            raise ParseError
        return If(branches, otherwise)

    def _while(self) -> Node:
        return While(self._block("do"), self._block("done"), until=False)

    def _until(self) -> Node:
        return While(self._block("do"), self._block("done"), until=True)

    def _for(self) -> Node:
        self.skip_blanks()
        if arithmetic := self.arithmetic():
            return While(Condition([[arithmetic]]), self._loop_body(), until=False)
        name = bare(self.required_word())
        self.skip_lines()
        words: list[Word] = [[Parameter("@", True)]]
        if self._accept("in"):
            words = []
            while self.skip_blanks() not in (";", "\n"):
                words.append(self.required_word())
        return For(name, words, self._loop_body())

    def _loop_body(self) -> Block:
        self.skip_blanks()
        self.take(";")
        self.skip_lines()
        if self._accept("{"):
            return self._block("}")
        if not self._accept("do"):
            raise ParseError
        return self._block("done")

    def _case(self) -> Node:
        subject = self.required_word()
        self.skip_lines()
        if not self._accept("in"):
            raise ParseError
        arms = []
        self.skip_lines()
        while not self._accept("esac"):
            self.take("(")
            patterns = [self.required_word()]
            while self.skip_blanks() and self.take("|"):
                patterns.append(self.required_word())
            if not self.take(")"):
                raise ParseError
            body = self._block()
            ending = next((each for each in (";;&", ";;", ";&") if self.take(each)), ";;")
            arms.append((patterns, body, ending))
            self.skip_lines()
        return Case(subject, arms)

    def _condition(self) -> Node:
        words: list[Word] = []
        self.skip_lines()
        while not self._accept("]]"):
            if not self.peek():
                raise ParseError
            if word := self.word():
                words.append(word)
            else:
                operator = self.peek(2) if self.peek(2) in ("&&", "||") else self.peek()
                words.append([Text(operator, True)])
                self.at += len(operator)
            self.skip_lines()
        return Condition(words)

    def _coprocess(self) -> Node:
        self.descend()
        if not self._at_compound():
            start = self.at
            while self.peek().isalnum() or self.peek() == "_":
                self.at += 1
            if not self._at_compound():
                self.at = start
        node = Subshell(self._command(), background=True)
        self.depth -= 1
        return node


def _is_continued(text: str, newline: int) -> bool:
    start = newline
    while start and text[start - 1] == "\\":
        start -= 1
    return (newline - start) % 2 == 1


_COMPOUNDS: dict[str, Callable[[_Parser], Node]] = {
    "{": _Parser._group,
    "[[": _Parser._condition,
    "case": _Parser._case,
    "coproc": _Parser._coprocess,
    "for": _Parser._for,
    "function": _Parser._function,
    "if": _Parser._if,
    "select": _Parser._for,
    "until": _Parser._until,
    "while": _Parser._while,
}
_RESERVED = _CLOSERS.union(_COMPOUNDS, ["time"])
