"""Parses PowerShell's statements."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.powershell import syntax
from tierkeep.shell.powershell.lexer import LINE_ENDS, QUOTES, Unreadable, ends_word
from tierkeep.shell.powershell.pipeline_parser import COMMAND_ENDS, SHORT, PipelineParser

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.powershell.syntax import Node

_STATEMENT_ENDS = LINE_ENDS | {"", *";)}"}
_MAX_ATTRIBUTES = 8
_SWITCH_MODES = {"r": "-match", "w": "-like"}


def parse(text: str, depth: int) -> tuple[syntax.Script, str]:
    """The statements that could be read, and the text from the first that could not."""
    parser = Parser(text, depth)
    body: list[Node] = []
    known: dict[str, Node] = {}
    start = 0
    try:
        while parser.next_statement():
            start = parser.at
            body.append(_statement_once(parser, known))
            start = parser.at
        start = len(text)
    except Unreadable:
        pass
    return syntax.Script(body, text, slice(None)), text[start:]


def _statement_once(parser: Parser, known: dict[str, Node]) -> Node:
    """A short statement that is repeated is read once, and is one node."""
    start = parser.at
    ahead = parser.text[start : start + SHORT]
    size = ahead.replace("\n", ";").find(";")
    source = ahead[: size + 2]
    # On a later line, a pipe or an `else` may carry the statement on.
    ends = ahead[size] == ";" or ("}" not in source and (source[-1].isalnum() or source[-1] == "$"))
    if size < 0 or not ends:
        return parser.whole_statement()
    if source in known:
        parser.at += size
        return known[source]
    node = parser.whole_statement()
    if parser.at == start + size:
        known[source] = node
    return node


class Parser(PipelineParser):
    __slots__ = ()

    def next_statement(self) -> str:
        while (character := self.skip(lines=True)) == ";":
            self.at += 1
        return character

    def whole_statement(self) -> Node:
        node = self.statement()
        # A statement that ends in a block or in `&` needs no separator.
        closed = isinstance(node, _SELF_CLOSING) or getattr(node, "background", False)
        if not closed and self.skip() not in _STATEMENT_ENDS:
            raise Unreadable
        return node

    def statements(self, closer: str) -> list[Node]:
        self.descend()
        body = []
        while self.next_statement() != closer:
            body.append(self.whole_statement())
        self.at += 1
        self.depth -= 1
        return body

    def statement(self) -> Node:
        if self.peek() == ":" and self.peek(1).isalpha():
            self.at += 1
            self.name()
            self.skip(lines=True)
        start = self.at
        for _ in range(_MAX_ATTRIBUTES):  # they belong to a `param`, if one follows
            if self.peek() != "[":
                break
            self.type_name()
            self.skip(lines=True)
        attributed = self.at > start
        keyword = self.name().lower()
        if (
            keyword in _KEYWORDS
            and ends_word(self.peek())
            and (keyword == "param" or not attributed)
        ):
            opener, read = _KEYWORDS[keyword]
            if not opener or self.skip(lines=True) == opener:
                return read(self, keyword)
        self.at = start
        return self.chain()

    def _continues_with(self, keyword: str) -> bool:
        start = self.at
        self.skip(lines=True)
        if self.name("_-").lower() == keyword:
            return True
        self.at = start
        return False

    def _block(self) -> list[Node]:
        self.expect("{")
        return self.statements("}")

    def _condition(self) -> Node:
        self.expect("(")
        return syntax.Group("(", self.statements(")"))

    def _if(self, keyword: str) -> Node:
        branches = [(self._condition(), self._block())]
        while self._continues_with("elseif"):
            branches.append((self._condition(), self._block()))
        return syntax.If(branches, self._block() if self._continues_with("else") else [])

    def _foreach(self, keyword: str) -> Node:
        self.expect("(")
        variable = self.variable() if self.skip(lines=True) == "$" else None
        if not variable or not self._continues_with("in"):
            raise Unreadable
        items = syntax.Group("@(", self.statements(")"))
        return syntax.ForEach(variable.name, items, self._block())

    def _for(self, keyword: str) -> Node:
        self.expect("(")
        self.descend()
        clauses: list[list[Node]] = []
        for _ in range(3):
            clauses.append([] if self.skip(lines=True) in (";", ")") else [self.chain()])
            self.skip(lines=True)
            self.take(";")
        self.expect(")")
        self.depth -= 1
        start, condition, step = clauses
        return syntax.Loop(start, condition[0] if condition else None, step, self._block())

    def _while(self, keyword: str) -> Node:
        return syntax.Loop([], self._condition(), [], self._block())

    def _do(self, keyword: str) -> Node:
        body = self._block()
        if not (self._continues_with("while") or self._continues_with("until")):
            raise Unreadable
        return syntax.Loop([], None, [self._condition()], body)

    def _switch(self, keyword: str) -> Node:
        operator = "-eq"
        subject: Node | None = None
        while self.skip(lines=True) == "-":
            self.at += 1
            mode = self.name()[:1].lower()
            operator = _SWITCH_MODES.get(mode, operator)
            if mode == "f":
                self.skip()
                self.descend()
                subject = syntax.Text([self.argument(), UNKNOWN])
                self.depth -= 1
        subject = subject or self._condition()
        self.expect("{")
        self.descend()
        arms: list[tuple[Node | None, list[Node]]] = []
        while self.next_statement() != "}":
            pattern = None if self._continues_with("default") else self.argument()
            arms.append((pattern, self._block()))
        self.at += 1
        self.depth -= 1
        return syntax.Switch(operator, subject, arms)

    def _handler(self) -> list[Node]:
        while self.skip(lines=True) == "[":
            self.type_name()
            self.skip()
            self.take(",")
        return self._block()

    def _try(self, keyword: str) -> Node:
        body = self._block()
        handlers = []
        while self._continues_with("catch"):
            handlers.append(self._handler())
        return syntax.Try(body, handlers, self._block() if self._continues_with("finally") else [])

    def _trap(self, keyword: str) -> Node:
        return syntax.Try([], [self._handler()], [])

    def _section(self, keyword: str) -> Node:
        body = self._block()
        return syntax.Process(body) if keyword == "process" else syntax.Try(body, [], [])

    def _function(self, keyword: str) -> Node:
        self.skip(lines=True)
        name = syntax.literal(self.word()) or ""
        declared = self._param(keyword).declared if self.skip(lines=True) == "(" else []
        script = self.script()
        script.parameters += declared
        if keyword == "filter":
            script.body = [syntax.Process(script.body)]
        return syntax.Function(name.rpartition(":")[2].lower(), script)

    def _param(self, keyword: str) -> syntax.Param:
        self.expect("(")
        self.descend()
        declared = []
        while self.skip(lines=True) != ")":
            attributes = []
            while self.skip(lines=True) == "[":
                attributes.append("[" + self.type_name().name)
            variable = self.variable() if self.peek() == "$" else None
            if not variable:
                raise Unreadable
            self.skip(lines=True)
            default = self.expression(commas=False) if self.take("=") else None
            declared.append(syntax.Declared(variable.name.lower(), "".join(attributes), default))
            self.skip(lines=True)
            self.take(",")
        self.at += 1
        self.depth -= 1
        return syntax.Param(declared)

    def _class(self, keyword: str) -> Node:
        """Calls of methods are not followed, so every method counts as one that may run."""
        self.until(frozenset("{"))
        self.expect("{")
        self.descend()
        methods = []
        while (character := self.skip(lines=True)) != "}":
            if character == "{":
                methods.append(self._block())
            elif not character:
                raise Unreadable
            elif character in QUOTES or character == "@":
                self.primary()
            else:
                self.at += 1
        self.at += 1
        self.depth -= 1
        return syntax.Try([], methods, [])

    def _jump(self, keyword: str) -> Node:
        value = None if self.skip() in COMMAND_ENDS else self.chain()
        return syntax.Jump(keyword, None if keyword in ("break", "continue") else value)


# Each keyword has the character that must follow it, if any, and its reader.
_KEYWORDS: dict[str, tuple[str, Callable[[Parser, str], Node]]] = {
    **dict.fromkeys(("begin", "clean", "dynamicparam", "end", "process"), ("{", Parser._section)),
    **dict.fromkeys(("break", "continue", "exit", "return", "throw"), ("", Parser._jump)),
    **dict.fromkeys(("class", "enum"), ("", Parser._class)),
    **dict.fromkeys(("filter", "function"), ("", Parser._function)),
    "do": ("{", Parser._do),
    "for": ("", Parser._for),
    "foreach": ("(", Parser._foreach),
    "if": ("", Parser._if),
    "param": ("(", Parser._param),
    "switch": ("", Parser._switch),
    "trap": ("", Parser._trap),
    "try": ("", Parser._try),
    "while": ("", Parser._while),
}
_SELF_CLOSING = (
    syntax.ForEach,
    syntax.Function,
    syntax.If,
    syntax.Loop,
    syntax.Param,
    syntax.Process,
    syntax.Switch,
    syntax.Try,
)
