"""The nodes of the bash syntax tree."""

from __future__ import annotations

TYPE_CHECKING = False


class BashSyntaxError(Exception):
    """The text is not valid bash."""


class TextPart:
    __slots__ = ("quoted", "text")

    def __init__(self, text: str, quoted: bool) -> None:
        self.text = text
        self.quoted = quoted


class Parameter:
    """`$name`, or `${prefix name[index] operator operand}` where the prefix is `#` or `!`."""

    __slots__ = ("index", "name", "operand", "operator", "prefix", "quoted")

    def __init__(self, name: str, quoted: bool) -> None:
        self.name = name
        self.quoted = quoted
        self.prefix = ""
        self.index: Word | None = None
        self.operator = ""
        self.operand: Word = []


class Substitution:
    """`$(body)`, `<(body)` or `>(body)`. `kind` is its first character."""

    __slots__ = ("body", "kind", "quoted")

    def __init__(self, kind: str, body: CommandList, quoted: bool) -> None:
        self.kind = kind
        self.body = body
        self.quoted = quoted


class Arithmetic:
    __slots__ = ("expression",)

    def __init__(self, expression: Word) -> None:
        self.expression = expression


class ArrayValue:
    """The `(a b c)` of an assignment."""

    __slots__ = ("words",)

    def __init__(self, words: list[Word]) -> None:
        self.words = words


class IoRedirect:
    """For a here-document, `target` is the body."""

    __slots__ = ("descriptor", "operator", "target")

    def __init__(self, descriptor: str, operator: str, target: Word) -> None:
        self.descriptor = descriptor
        self.operator = operator
        self.target = target


class SimpleCommand:
    __slots__ = ("assignments", "redirects", "words")

    def __init__(self) -> None:
        self.assignments: list[Word] = []
        self.words: list[Word] = []
        self.redirects: list[IoRedirect] = []


class PipeSequence:
    __slots__ = ("commands", "negated")

    def __init__(self, commands: list[Node], negated: bool) -> None:
        self.commands = commands
        self.negated = negated


class AndOrList:
    """Commands joined by `&&` and `||`."""

    __slots__ = ("first", "rest")

    def __init__(self, first: Node, rest: list[tuple[str, Node]]) -> None:
        self.first = first
        self.rest = rest


class CommandList:
    __slots__ = ("statements",)

    def __init__(self, statements: list[Node]) -> None:
        self.statements = statements


class Subshell:
    __slots__ = ("background", "body")

    def __init__(self, body: Node, background: bool = False) -> None:
        self.body = body
        self.background = background


class IfClause:
    __slots__ = ("branches", "otherwise")

    def __init__(
        self, branches: list[tuple[CommandList, CommandList]], otherwise: CommandList
    ) -> None:
        self.branches = branches
        self.otherwise = otherwise


class WhileClause:
    __slots__ = ("body", "condition", "until")

    def __init__(self, condition: Node, body: CommandList, until: bool) -> None:
        self.condition = condition
        self.body = body
        self.until = until


class ForClause:
    __slots__ = ("body", "name", "words")

    def __init__(self, name: str, words: list[Word], body: CommandList) -> None:
        self.name = name
        self.words = words
        self.body = body


class CaseClause:
    """Each arm is its patterns, its body and the `;;`, `;&` or `;;&` that ends it."""

    __slots__ = ("arms", "subject")

    def __init__(self, subject: Word, arms: list[tuple[list[Word], CommandList, str]]) -> None:
        self.subject = subject
        self.arms = arms


class TestCommand:
    """`[[ words ]]`, or `(( expression ))` as one word."""

    __slots__ = ("words",)

    def __init__(self, words: list[Word]) -> None:
        self.words = words


class FunctionDefinition:
    __slots__ = ("body", "name")

    def __init__(self, name: str, body: Node) -> None:
        self.name = name
        self.body = body


class RedirectedCommand:
    """A compound command with redirects."""

    __slots__ = ("body", "redirects")

    def __init__(self, body: Node, redirects: list[IoRedirect]) -> None:
        self.body = body
        self.redirects = redirects


if TYPE_CHECKING:
    Part = TextPart | Parameter | Substitution | Arithmetic | ArrayValue
    Word = list[Part]
    Compound = (
        CommandList | Subshell | IfClause | WhileClause | ForClause | CaseClause | TestCommand
    )
    Node = (
        SimpleCommand | PipeSequence | AndOrList | FunctionDefinition | RedirectedCommand | Compound
    )


def bare_prefix(word: Word) -> str:
    """The unquoted text that a word starts with."""
    first = word[0] if word else None
    return first.text if isinstance(first, TextPart) and not first.quoted else ""


def is_name(text: str) -> bool:
    return text.isidentifier() and text.isascii()


def is_assignment(word: Word) -> bool:
    start = bare_prefix(word)
    name, equals, _ = start.partition("=")
    if "[" not in name:
        return bool(equals) and is_name(name.removesuffix("+"))
    return is_name(name.partition("[")[0]) and any(
        isinstance(part, TextPart) and not part.quoted and ("]=" in part.text or "]+=" in part.text)
        for part in word
    )
