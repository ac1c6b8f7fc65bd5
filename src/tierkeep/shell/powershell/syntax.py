"""The nodes of the PowerShell syntax tree. Operator chains are flat lists, to limit its depth."""

from __future__ import annotations


class AstNode:
    __slots__ = ()


class StringNode(AstNode):
    """A string or a bare word. Its parts are literal pieces and the expressions among them."""

    __slots__ = ("bare", "parts")

    def __init__(self, parts: list[str | AstNode], bare: bool = False) -> None:
        self.parts = parts
        self.bare = bare


class Number(AstNode):
    """A numeric literal. `value` is None unless it is a small integer."""

    __slots__ = ("value",)

    def __init__(self, value: int | None) -> None:
        self.value = value


class Variable(AstNode):
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name


class TypeName(AstNode):
    """A type's name, in lower case and without `System.`."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name.strip().lower().removeprefix("system.")


class ArrayLiteral(AstNode):
    __slots__ = ("items",)

    def __init__(self, items: list[AstNode]) -> None:
        self.items = items


class Hashtable(AstNode):
    __slots__ = ("pairs",)

    def __init__(self, pairs: list[tuple[AstNode, AstNode]]) -> None:
        self.pairs = pairs


class Group(AstNode):
    """Statements after the opener `(`, `$(` or `@(`."""

    __slots__ = ("body", "opener")

    def __init__(self, opener: str, body: list[AstNode]) -> None:
        self.opener = opener
        self.body = body


class DeclaredParameter:
    """A parameter of a script block or function."""

    __slots__ = ("default", "name", "piped", "switch")

    def __init__(self, name: str, attributes: str, default: AstNode | None) -> None:
        self.name = name
        self.default = default
        self.switch = "[switch" in attributes
        self.piped = "valuefrompipeline" in attributes


class ScriptBlock(AstNode):
    """A script block, which is also its own value."""

    __slots__ = ("body", "parameters", "span", "text")

    def __init__(self, body: list[AstNode], text: str, span: slice) -> None:
        self.parameters = [
            p for node in body if isinstance(node, ParamBlock) for p in node.declared
        ]
        self.body = body
        self.text = text
        self.span = span


class ParamBlock(AstNode):
    __slots__ = ("declared",)

    def __init__(self, declared: list[DeclaredParameter]) -> None:
        self.declared = declared


class Unary(AstNode):
    """An operand with its prefix operators and casts, outermost first."""

    __slots__ = ("operand", "operators")

    def __init__(self, operators: list[str | TypeName], operand: AstNode) -> None:
        self.operators = operators
        self.operand = operand


class Binary(AstNode):
    """A chain of operands joined by operators of the same precedence."""

    __slots__ = ("first", "rest")

    def __init__(self, first: AstNode, rest: list[tuple[str, AstNode]]) -> None:
        self.first = first
        self.rest = rest


class Accessor:
    """`.name`, `::name` or `[name]`. Only a call has arguments."""

    __slots__ = ("arguments", "kind", "name")

    def __init__(self, kind: str, name: AstNode, arguments: list[AstNode] | None = None) -> None:
        self.kind = kind
        self.name = name
        self.arguments = arguments


class MemberAccess(AstNode):
    __slots__ = ("base", "steps")

    def __init__(self, base: AstNode, steps: list[Accessor]) -> None:
        self.base = base
        self.steps = steps


class Flag(AstNode):
    """`-Name`, or `-Name:value`."""

    __slots__ = ("name", "value")

    def __init__(self, name: str, value: AstNode | None) -> None:
        self.name = name
        self.value = value


class PathSuffix(AstNode):
    """The `\\x` of `$(pwd)\\x`, which PowerShell takes for an argument of its own."""

    __slots__ = ("word",)

    def __init__(self, word: StringNode) -> None:
        self.word = word


class Splat(AstNode):
    __slots__ = ("variable",)

    def __init__(self, variable: Variable) -> None:
        self.variable = variable


class CommandNode(AstNode):
    """A command with its arguments. `operator` is `&`, `.` or empty."""

    __slots__ = ("arguments", "name", "operator")

    def __init__(self, operator: str, name: AstNode, arguments: list[AstNode]) -> None:
        self.operator = operator
        self.name = name
        self.arguments = arguments


class Redirection:
    """Streams that are merged, as in `2>&1`, have no target."""

    __slots__ = ("append", "stream", "target")

    def __init__(self, stream: str, append: bool, target: AstNode | None) -> None:
        self.stream = stream
        self.append = append
        self.target = target


class PipelineNode(AstNode):
    __slots__ = ("stages",)

    def __init__(self, stages: list[tuple[AstNode, list[Redirection]]]) -> None:
        self.stages = stages


class PipelineChain(AstNode):
    """Pipelines joined by `&&` and `||`."""

    __slots__ = ("background", "first", "rest")

    def __init__(self, first: AstNode, rest: list[tuple[str, AstNode]], background: bool) -> None:
        self.first = first
        self.rest = rest
        self.background = background


class Assignment(AstNode):
    """`operator` is what stands before the equals sign, if anything."""

    __slots__ = ("operator", "target", "value")

    def __init__(self, target: AstNode, operator: str, value: AstNode) -> None:
        self.target = target
        self.operator = operator
        self.value = value


class IfStatement(AstNode):
    __slots__ = ("branches", "otherwise")

    def __init__(
        self, branches: list[tuple[AstNode, list[AstNode]]], otherwise: list[AstNode]
    ) -> None:
        self.branches = branches
        self.otherwise = otherwise


class LoopStatement(AstNode):
    """A `while`, `do` or `for` loop. A `condition` of None is treated as unknown."""

    __slots__ = ("body", "condition", "start", "step")

    def __init__(
        self,
        start: list[AstNode],
        condition: AstNode | None,
        step: list[AstNode],
        body: list[AstNode],
    ) -> None:
        self.start = start
        self.condition = condition
        self.step = step
        self.body = body


class ForEachStatement(AstNode):
    __slots__ = ("body", "items", "variable")

    def __init__(self, variable: str, items: AstNode, body: list[AstNode]) -> None:
        self.variable = variable
        self.items = items
        self.body = body


class SwitchStatement(AstNode):
    """`operator` compares the subject with an arm's pattern. The default arm has none."""

    __slots__ = ("arms", "operator", "subject")

    def __init__(
        self, operator: str, subject: AstNode, arms: list[tuple[AstNode | None, list[AstNode]]]
    ) -> None:
        self.operator = operator
        self.subject = subject
        self.arms = arms


class TryStatement(AstNode):
    """A body, its `catch` blocks and its `finally` block. Also used for `trap` and `class`."""

    __slots__ = ("body", "final", "handlers")

    def __init__(
        self, body: list[AstNode], handlers: list[list[AstNode]], final: list[AstNode]
    ) -> None:
        self.body = body
        self.handlers = handlers
        self.final = final


class ProcessBlock(AstNode):
    """The part of a function that runs once for each object piped to it."""

    __slots__ = ("body",)

    def __init__(self, body: list[AstNode]) -> None:
        self.body = body


class FunctionStatement(AstNode):
    __slots__ = ("name", "script")

    def __init__(self, name: str, script: ScriptBlock) -> None:
        self.name = name
        self.script = script


class JumpStatement(AstNode):
    __slots__ = ("keyword", "value")

    def __init__(self, keyword: str, value: AstNode | None) -> None:
        self.keyword = keyword
        self.value = value


def literal(node: AstNode) -> str | None:
    """The text of a string or word in which nothing expands."""
    if isinstance(node, StringNode) and len(node.parts) == 1 and isinstance(node.parts[0], str):
        return node.parts[0]
    return None
