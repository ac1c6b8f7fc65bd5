"""Parses PowerShell's expression mode: operands, members, casts and operators."""

from __future__ import annotations

from tierkeep.shell.powershell import syntax
from tierkeep.shell.powershell.lexer import DASHES, QUOTES, PwshLexer, PwshSyntaxError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.syntax import AstNode

_COMPARISONS = (
    "eq ne gt ge lt le like notlike match notmatch contains notcontains in notin replace split"
)
# Binary operators, from the lowest precedence to the highest.
_LEVELS = (
    "-and -or -xor",
    "-band -bor -bxor",
    "-is -isnot -as -join -shl -shr "
    + " ".join(f"-{name} -i{name} -c{name}" for name in _COMPARISONS.split()),
    "??",
    "+ -",
    "* / %",
    "-f",
    "..",
)
_PRECEDENCE = {name: level for level, names in enumerate(_LEVELS) for name in names.split()}
_UNARY = ("not", "bnot", "join", "split", "isplit", "csplit")
_OPERAND_STARTS = QUOTES | frozenset("$(@[{0123456789")
_TYPE_STOPS = QUOTES | {"[", "]"}
_UNITS = {"kb": 1 << 10, "mb": 1 << 20, "gb": 1 << 30}


class ExpressionParser(PwshLexer):
    __slots__ = ()

    def statement(self) -> AstNode:
        raise NotImplementedError

    def expression(self, commas: bool = True) -> AstNode:
        first = self._list(commas)
        rest = []
        while operator := self._operator():
            self.skip(lines=True)
            rest.append((operator, self._list(commas)))
        node = _by_precedence(first, rest)
        if not self.accept("?"):
            return node
        self.descend()
        chosen = self.expression(commas=False)
        self.expect(":")
        branches = syntax.IfStatement([(node, [chosen])], [self.expression(commas=False)])
        self.depth -= 1
        return syntax.Group("$(", [branches])

    def _operator(self) -> str:
        character = self.skip()
        start = self.pos
        if character in DASHES:
            self.pos += 1
            operator = "-" + (self.name("").lower() if self.peek().isalpha() else "")
        elif self.accept("..") or self.accept("??"):
            operator = character * 2
        else:
            operator = character
            self.pos += 1
        assigns = self.peek() == "=" or (operator == "*" and self.peek() == ">")
        if operator in _PRECEDENCE and not assigns:
            return operator
        self.pos = start
        return ""

    def _list(self, commas: bool) -> AstNode:
        items = [self.unary()]
        while commas and self.skip() == ",":
            self.pos += 1
            items.append(self.unary())
        return items[0] if len(items) == 1 else syntax.ArrayLiteral(items)

    def unary(self) -> AstNode:
        operators: list[str | syntax.TypeName] = []
        while True:
            character = self.skip(lines=True)
            if self.accept("++") or self.accept("--"):
                operand: AstNode = _increment(self.postfix(self.primary()), character)
                break
            if character == "[":
                name = self.type_name()
                end = self.pos
                attribute = name.name.endswith(")")
                if self.skip(lines=attribute) not in _OPERAND_STARTS:
                    self.pos = end
                    operand = self.postfix(name)
                    break
                operators.append(name)
            elif character in DASHES:
                self.pos += 1
                word = self.name("").lower() if self.peek().isalpha() else ""
                if word and word not in _UNARY:
                    raise PwshSyntaxError
                operators.append("-" + word)
            elif character in ("!", ",", "+"):
                self.pos += 1
                operators.append("-not" if character == "!" else character)
            else:
                operand = self.postfix(self.primary())
                sign = self.skip()
                if not self.peek(2).isdecimal() and (self.accept("++") or self.accept("--")):
                    operand = _increment(operand, sign)
                break
        return syntax.Unary(operators, operand) if operators else operand

    def type_name(self) -> syntax.TypeName:
        """Read `[Type]`, or an attribute such as `[Parameter(Mandatory)]`."""
        start = self.pos
        brackets = 0
        while character := self.peek():
            if character in QUOTES:
                self.string()
            else:
                self.pos += 1
                brackets += 1 if character == "[" else -1
                if not brackets:
                    return syntax.TypeName(self.text[start + 1 : self.pos - 1])
            self.until(_TYPE_STOPS)
        raise PwshSyntaxError

    def primary(self) -> AstNode:
        character = self.peek()
        if character in QUOTES:
            return self.string()
        if character == "@" and self.peek(1) in QUOTES:
            return self.here_string()
        if character == "{":
            return self.script()
        for opener in ("(", "$(", "@("):
            if self.accept(opener):
                return syntax.Group(opener, self.statements(")"))
        if self.accept("@{"):
            return self._table()
        node = self.variable() if character == "$" else self.number()
        if node is None:
            raise PwshSyntaxError
        return node

    def number(self) -> syntax.Number | None:
        start = self.pos
        token = self.name("")
        if self.peek() == "." and self.peek(1).isdecimal():
            self.pos += 1
            token += "." + self.name("")
        token = token.lower()
        digits = token.rstrip("kmgtpbdlunsy")
        if token[:2] == "0x" and 2 < len(token) < 19 and not token[2:].strip("0123456789abcdef"):
            return syntax.Number(int(token, 16))
        suffix = token[len(digits) :]
        if digits[:1] != "e" and digits.replace(".", "", 1).replace("e", "", 1).isdecimal():
            exact = digits.isdecimal() and len(digits) < 19 and (not suffix or suffix in _UNITS)
            return syntax.Number(int(digits) * _UNITS.get(suffix, 1) if exact else None)
        self.pos = start
        return None

    def script(self) -> syntax.ScriptBlock:
        self.expect("{")
        start = self.pos
        body = self.statements("}")
        return syntax.ScriptBlock(body, self.text, slice(start, self.pos - 1))

    def _table(self) -> syntax.Hashtable:
        self.descend()
        pairs = []
        while (character := self.skip(lines=True)) != "}":
            if not self.accept(";"):
                named = character.isalpha() or character == "_"
                key = syntax.StringNode([self.name("_.-")]) if named else self.unary()
                self.expect("=")
                self.skip(lines=True)
                pairs.append((key, self.statement()))
        self.pos += 1
        self.depth -= 1
        return syntax.Hashtable(pairs)

    def postfix(self, base: AstNode) -> AstNode:
        steps = []
        while True:
            if self.peek() == "?" and self.peek(1) in (".", "["):
                self.pos += 1
            if self.accept("["):
                self.descend()
                steps.append(syntax.Accessor("[", self.expression()))
                self.expect("]")
                self.depth -= 1
            elif self.accept("::"):
                steps.append(self._member("::"))
            elif self.peek() == "." and self._names_member(self.peek(1)):
                self.pos += 1
                steps.append(self._member("."))
            else:
                return syntax.MemberAccess(base, steps) if steps else base

    @staticmethod
    def _names_member(character: str) -> bool:
        return character.isalpha() or character in QUOTES or character in ("_", "$", "(", "\n")

    def _member(self, kind: str) -> syntax.Accessor:
        self.skip(lines=True)
        word = self.name()
        name = syntax.StringNode([word]) if word else self.primary()
        if self.peek() == "{" and word.lower() in ("foreach", "where"):
            return syntax.Accessor(kind, name, [self.script()])
        if not self.accept("("):
            return syntax.Accessor(kind, name)
        self.descend()
        arguments: list[AstNode] = []
        while self.skip(lines=True) != ")":
            if arguments:
                self.expect(",")
            arguments.append(self.expression(commas=False))
        self.pos += 1
        self.depth -= 1
        return syntax.Accessor(kind, name, arguments)


def _increment(target: AstNode, sign: str) -> AstNode:
    return syntax.Assignment(target, sign, syntax.Number(1))


def _by_precedence(first: AstNode, rest: list[tuple[str, AstNode]]) -> AstNode:
    if not rest:
        return first
    loosest = min(_PRECEDENCE[operator] for operator, _ in rest)
    runs: list[tuple[str, AstNode, list[tuple[str, AstNode]]]] = [("", first, [])]
    for operator, operand in rest:
        if _PRECEDENCE[operator] == loosest:
            runs.append((operator, operand, []))
        else:
            runs[-1][2].append((operator, operand))
    operands = [(operator, _by_precedence(head, tail)) for operator, head, tail in runs]
    return syntax.Binary(operands[0][1], operands[1:])
