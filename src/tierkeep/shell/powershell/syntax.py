"""The tree that PowerShell text is parsed into. Runs of operators are flat, so depth is nesting."""

from __future__ import annotations


class Node:
    __slots__ = ()


class Text(Node):
    """A string or a bare word. Its parts are literal pieces and the expressions among them."""

    __slots__ = ("bare", "parts")

    def __init__(self, parts: list[str | Node], bare: bool = False) -> None:
        self.parts = parts
        self.bare = bare


class Number(Node):
    """None stands for a number that is not a small integer."""

    __slots__ = ("value",)

    def __init__(self, value: int | None) -> None:
        self.value = value


class Variable(Node):
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name


class TypeName(Node):
    """Lower case, without `System.`."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name.strip().lower().removeprefix("system.")


class Array(Node):
    __slots__ = ("items",)

    def __init__(self, items: list[Node]) -> None:
        self.items = items


class Table(Node):
    __slots__ = ("pairs",)

    def __init__(self, pairs: list[tuple[Node, Node]]) -> None:
        self.pairs = pairs


class Group(Node):
    """Statements after the opener `(`, `$(` or `@(`."""

    __slots__ = ("body", "opener")

    def __init__(self, opener: str, body: list[Node]) -> None:
        self.opener = opener
        self.body = body


class Declared:
    """A parameter of a script block or function."""

    __slots__ = ("default", "name", "piped", "switch")

    def __init__(self, name: str, attributes: str, default: Node | None) -> None:
        self.name = name
        self.default = default
        self.switch = "[switch" in attributes
        self.piped = "valuefrompipeline" in attributes


class Script(Node):
    """A script block, which is also its own value."""

    __slots__ = ("body", "parameters", "span", "text")

    def __init__(self, body: list[Node], text: str, span: slice) -> None:
        self.parameters = [p for node in body if isinstance(node, Param) for p in node.declared]
        self.body = body
        self.text = text
        self.span = span


class Param(Node):
    __slots__ = ("declared",)

    def __init__(self, declared: list[Declared]) -> None:
        self.declared = declared


class Unary(Node):
    """Operators and casts, outermost first."""

    __slots__ = ("operand", "operators")

    def __init__(self, operators: list[str | TypeName], operand: Node) -> None:
        self.operators = operators
        self.operand = operand


class Binary(Node):
    """Operators of one precedence."""

    __slots__ = ("first", "rest")

    def __init__(self, first: Node, rest: list[tuple[str, Node]]) -> None:
        self.first = first
        self.rest = rest


class Step:
    """`.name`, `::name` or `[name]`. Only a call has arguments."""

    __slots__ = ("arguments", "kind", "name")

    def __init__(self, kind: str, name: Node, arguments: list[Node] | None = None) -> None:
        self.kind = kind
        self.name = name
        self.arguments = arguments


class Access(Node):
    __slots__ = ("base", "steps")

    def __init__(self, base: Node, steps: list[Step]) -> None:
        self.base = base
        self.steps = steps


class Flag(Node):
    """`-Name`, or `-Name:value`."""

    __slots__ = ("name", "value")

    def __init__(self, name: str, value: Node | None) -> None:
        self.name = name
        self.value = value


class Tail(Node):
    """The `\\x` of `$(pwd)\\x`, which PowerShell takes for an argument of its own."""

    __slots__ = ("word",)

    def __init__(self, word: Text) -> None:
        self.word = word


class Splat(Node):
    __slots__ = ("variable",)

    def __init__(self, variable: Variable) -> None:
        self.variable = variable


class Command(Node):
    """`operator` is `&`, `.` or empty."""

    __slots__ = ("arguments", "name", "operator")

    def __init__(self, operator: str, name: Node, arguments: list[Node]) -> None:
        self.operator = operator
        self.name = name
        self.arguments = arguments


class Redirect:
    """Streams that are merged, as in `2>&1`, have no target."""

    __slots__ = ("append", "stream", "target")

    def __init__(self, stream: str, append: bool, target: Node | None) -> None:
        self.stream = stream
        self.append = append
        self.target = target


class Pipeline(Node):
    __slots__ = ("stages",)

    def __init__(self, stages: list[tuple[Node, list[Redirect]]]) -> None:
        self.stages = stages


class Chain(Node):
    """Pipelines joined by `&&` and `||`."""

    __slots__ = ("background", "first", "rest")

    def __init__(self, first: Node, rest: list[tuple[str, Node]], background: bool) -> None:
        self.first = first
        self.rest = rest
        self.background = background


class Assignment(Node):
    """`operator` is what stands before the equals sign, if anything."""

    __slots__ = ("operator", "target", "value")

    def __init__(self, target: Node, operator: str, value: Node) -> None:
        self.target = target
        self.operator = operator
        self.value = value


class If(Node):
    __slots__ = ("branches", "otherwise")

    def __init__(self, branches: list[tuple[Node, list[Node]]], otherwise: list[Node]) -> None:
        self.branches = branches
        self.otherwise = otherwise


class Loop(Node):
    """`while`, `do` and `for`. No condition means one that is never decided."""

    __slots__ = ("body", "condition", "start", "step")

    def __init__(
        self, start: list[Node], condition: Node | None, step: list[Node], body: list[Node]
    ) -> None:
        self.start = start
        self.condition = condition
        self.step = step
        self.body = body


class ForEach(Node):
    __slots__ = ("body", "items", "variable")

    def __init__(self, variable: str, items: Node, body: list[Node]) -> None:
        self.variable = variable
        self.items = items
        self.body = body


class Switch(Node):
    """`operator` compares the subject with an arm's pattern. The default arm has none."""

    __slots__ = ("arms", "operator", "subject")

    def __init__(
        self, operator: str, subject: Node, arms: list[tuple[Node | None, list[Node]]]
    ) -> None:
        self.operator = operator
        self.subject = subject
        self.arms = arms


class Try(Node):
    """A body, blocks that may run after it, and one that always does."""

    __slots__ = ("body", "final", "handlers")

    def __init__(self, body: list[Node], handlers: list[list[Node]], final: list[Node]) -> None:
        self.body = body
        self.handlers = handlers
        self.final = final


class Process(Node):
    """The part of a function that runs once for each object piped to it."""

    __slots__ = ("body",)

    def __init__(self, body: list[Node]) -> None:
        self.body = body


class Function(Node):
    __slots__ = ("name", "script")

    def __init__(self, name: str, script: Script) -> None:
        self.name = name
        self.script = script


class Jump(Node):
    __slots__ = ("keyword", "value")

    def __init__(self, keyword: str, value: Node | None) -> None:
        self.keyword = keyword
        self.value = value


def literal(node: Node) -> str | None:
    """The text of a string or word in which nothing expands."""
    if isinstance(node, Text) and len(node.parts) == 1 and isinstance(node.parts[0], str):
        return node.parts[0]
    return None
