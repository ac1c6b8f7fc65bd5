"""Parses PowerShell's statements."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.powershell import syntax
from tierkeep.shell.powershell.lexer import LINE_ENDS, QUOTES, PwshSyntaxError, ends_word
from tierkeep.shell.powershell.pipeline_parser import COMMAND_ENDS, MAX_CACHED, PipelineParser

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.powershell.syntax import AstNode

_STATEMENT_ENDS = LINE_ENDS | {"", *";)}"}
_MAX_ATTRIBUTES = 8
_SWITCH_MODES = {"r": "-match", "w": "-like"}


def parse(text: str, depth: int) -> tuple[syntax.ScriptBlock, str]:
    """Return the statements before the first syntax error, and the text from there on."""
    parser = StatementParser(text, depth)
    body: list[AstNode] = []
    known: dict[str, AstNode] = {}
    start = 0
    try:
        while parser.next_statement():
            start = parser.pos
            body.append(_statement_once(parser, known))
            start = parser.pos
        start = len(text)
    except PwshSyntaxError:
        pass
    return syntax.ScriptBlock(body, text, slice(None)), text[start:]


def _statement_once(parser: StatementParser, known: dict[str, AstNode]) -> AstNode:
    """Parse a statement, caching short ones by their text so that repeats share a node."""
    start = parser.pos
    ahead = parser.text[start : start + MAX_CACHED]
    size = ahead.replace("\n", ";").find(";")
    source = ahead[: size + 2]
    # On a later line, a pipe or an `else` may carry the statement on.
    ends = ahead[size] == ";" or ("}" not in source and (source[-1].isalnum() or source[-1] == "$"))
    if size < 0 or not ends:
        return parser.whole_statement()
    if source in known:
        parser.pos += size
        return known[source]
    node = parser.whole_statement()
    if parser.pos == start + size:
        known[source] = node
    return node


class StatementParser(PipelineParser):
    __slots__ = ()

    def next_statement(self) -> str:
        while (character := self.skip(lines=True)) == ";":
            self.pos += 1
        return character

    def whole_statement(self) -> AstNode:
        node = self.statement()
        # A statement that ends in a block or in `&` needs no separator.
        closed = isinstance(node, _SELF_CLOSING) or getattr(node, "background", False)
        if not closed and self.skip() not in _STATEMENT_ENDS:
            raise PwshSyntaxError
        return node

    def statements(self, closer: str) -> list[AstNode]:
        self.descend()
        body = []
        while self.next_statement() != closer:
            body.append(self.whole_statement())
        self.pos += 1
        self.depth -= 1
        return body

    def statement(self) -> AstNode:
        if self.peek() == ":" and self.peek(1).isalpha():
            self.pos += 1
            self.name()
            self.skip(lines=True)
        start = self.pos
        for _ in range(_MAX_ATTRIBUTES):  # they belong to a `param`, if one follows
            if self.peek() != "[":
                break
            self.type_name()
            self.skip(lines=True)
        attributed = self.pos > start
        keyword = self.name().lower()
        if (
            keyword in _KEYWORDS
            and ends_word(self.peek())
            and (keyword == "param" or not attributed)
        ):
            opener, read = _KEYWORDS[keyword]
            if not opener or self.skip(lines=True) == opener:
                return read(self, keyword)
        self.pos = start
        return self.chain()

    def _continues_with(self, keyword: str) -> bool:
        start = self.pos
        self.skip(lines=True)
        if self.name("_-").lower() == keyword:
            return True
        self.pos = start
        return False

    def _block(self) -> list[AstNode]:
        self.expect("{")
        return self.statements("}")

    def _condition(self) -> AstNode:
        self.expect("(")
        return syntax.Group("(", self.statements(")"))

    def _if(self, keyword: str) -> AstNode:
        branches = [(self._condition(), self._block())]
        while self._continues_with("elseif"):
            branches.append((self._condition(), self._block()))
        return syntax.IfStatement(branches, self._block() if self._continues_with("else") else [])

    def _foreach(self, keyword: str) -> AstNode:
        self.expect("(")
        variable = self.variable() if self.skip(lines=True) == "$" else None
        if not variable or not self._continues_with("in"):
            raise PwshSyntaxError
        items = syntax.Group("@(", self.statements(")"))
        return syntax.ForEachStatement(variable.name, items, self._block())

    def _for(self, keyword: str) -> AstNode:
        self.expect("(")
        self.descend()
        clauses: list[list[AstNode]] = []
        for _ in range(3):
            clauses.append([] if self.skip(lines=True) in (";", ")") else [self.chain()])
            self.skip(lines=True)
            self.accept(";")
        self.expect(")")
        self.depth -= 1
        start, condition, step = clauses
        return syntax.LoopStatement(start, condition[0] if condition else None, step, self._block())

    def _while(self, keyword: str) -> AstNode:
        return syntax.LoopStatement([], self._condition(), [], self._block())

    def _do(self, keyword: str) -> AstNode:
        body = self._block()
        if not (self._continues_with("while") or self._continues_with("until")):
            raise PwshSyntaxError
        return syntax.LoopStatement([], None, [self._condition()], body)

    def _switch(self, keyword: str) -> AstNode:
        operator = "-eq"
        subject: AstNode | None = None
        while self.skip(lines=True) == "-":
            self.pos += 1
            mode = self.name()[:1].lower()
            operator = _SWITCH_MODES.get(mode, operator)
            if mode == "f":
                self.skip()
                self.descend()
                subject = syntax.StringNode([self.argument(), UNKNOWN])
                self.depth -= 1
        subject = subject or self._condition()
        self.expect("{")
        self.descend()
        arms: list[tuple[AstNode | None, list[AstNode]]] = []
        while self.next_statement() != "}":
            pattern = None if self._continues_with("default") else self.argument()
            arms.append((pattern, self._block()))
        self.pos += 1
        self.depth -= 1
        return syntax.SwitchStatement(operator, subject, arms)

    def _handler(self) -> list[AstNode]:
        while self.skip(lines=True) == "[":
            self.type_name()
            self.skip()
            self.accept(",")
        return self._block()

    def _try(self, keyword: str) -> AstNode:
        body = self._block()
        handlers = []
        while self._continues_with("catch"):
            handlers.append(self._handler())
        final = self._block() if self._continues_with("finally") else []
        return syntax.TryStatement(body, handlers, final)

    def _trap(self, keyword: str) -> AstNode:
        return syntax.TryStatement([], [self._handler()], [])

    def _section(self, keyword: str) -> AstNode:
        body = self._block()
        if keyword == "process":
            return syntax.ProcessBlock(body)
        return syntax.TryStatement(body, [], [])

    def _function(self, keyword: str) -> AstNode:
        self.skip(lines=True)
        name = syntax.literal(self.word()) or ""
        declared = self._param(keyword).declared if self.skip(lines=True) == "(" else []
        script = self.script()
        script.parameters += declared
        if keyword == "filter":
            script.body = [syntax.ProcessBlock(script.body)]
        return syntax.FunctionStatement(name.rpartition(":")[2].lower(), script)

    def _param(self, keyword: str) -> syntax.ParamBlock:
        self.expect("(")
        self.descend()
        declared = []
        while self.skip(lines=True) != ")":
            attributes = []
            while self.skip(lines=True) == "[":
                attributes.append("[" + self.type_name().name)
            variable = self.variable() if self.peek() == "$" else None
            if not variable:
                raise PwshSyntaxError
            self.skip(lines=True)
            default = self.expression(commas=False) if self.accept("=") else None
            declared.append(
                syntax.DeclaredParameter(variable.name.lower(), "".join(attributes), default)
            )
            self.skip(lines=True)
            self.accept(",")
        self.pos += 1
        self.depth -= 1
        return syntax.ParamBlock(declared)

    def _class(self, keyword: str) -> AstNode:
        """Calls of methods are not followed, so every method counts as one that may run."""
        self.until(frozenset("{"))
        self.expect("{")
        self.descend()
        methods = []
        while (character := self.skip(lines=True)) != "}":
            if character == "{":
                methods.append(self._block())
            elif not character:
                raise PwshSyntaxError
            elif character in QUOTES or character == "@":
                self.primary()
            else:
                self.pos += 1
        self.pos += 1
        self.depth -= 1
        return syntax.TryStatement([], methods, [])

    def _jump(self, keyword: str) -> AstNode:
        value = None if self.skip() in COMMAND_ENDS else self.chain()
        return syntax.JumpStatement(keyword, None if keyword in ("break", "continue") else value)


# For each keyword: the character that must follow it, if any, and the method that parses it.
_KEYWORDS: dict[str, tuple[str, Callable[[StatementParser, str], AstNode]]] = {
    **dict.fromkeys(
        ("begin", "clean", "dynamicparam", "end", "process"), ("{", StatementParser._section)
    ),
    **dict.fromkeys(("break", "continue", "exit", "return", "throw"), ("", StatementParser._jump)),
    **dict.fromkeys(("class", "enum"), ("", StatementParser._class)),
    **dict.fromkeys(("filter", "function"), ("", StatementParser._function)),
    "do": ("{", StatementParser._do),
    "for": ("", StatementParser._for),
    "foreach": ("(", StatementParser._foreach),
    "if": ("", StatementParser._if),
    "param": ("(", StatementParser._param),
    "switch": ("", StatementParser._switch),
    "trap": ("", StatementParser._trap),
    "try": ("", StatementParser._try),
    "while": ("", StatementParser._while),
}
_SELF_CLOSING = (
    syntax.ForEachStatement,
    syntax.FunctionStatement,
    syntax.IfStatement,
    syntax.LoopStatement,
    syntax.ParamBlock,
    syntax.ProcessBlock,
    syntax.SwitchStatement,
    syntax.TryStatement,
)
