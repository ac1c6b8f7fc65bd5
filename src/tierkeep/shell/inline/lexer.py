"""Splits awk, JavaScript, Perl, PHP and Ruby into names, strings, operators and groups.

That is enough to tell code from what is only quoted, and needs no grammar.
"""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, check_depth

_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_PAIRS = frozenset(("==", "!=", "<=", ">=", "=>", "=~", "->", "::", "||", "&&", ">>", "+=", "<<"))
_BEFORE_PATTERN = frozenset(("and", "grep", "if", "not", "or", "return", "split", "unless", "when"))


class Token:
    """`kind` is name, operator, group, string, template (it interpolates), command or words."""

    __slots__ = ("inside", "kind", "text", "word")

    def __init__(self, kind: str, text: str) -> None:
        self.kind = kind
        self.text = text
        # Empty for a string, so that quoted text is never taken for code.
        self.word = text if kind in ("name", "operator", "group") else ""
        self.inside: list[Token] = []


class Syntax:
    __slots__ = ("comments", "documents", "quoters", "quotes", "sigils")

    def __init__(
        self,
        comments: tuple[str, ...],
        quotes: dict[str, str],
        *,
        sigils: str = "$",
        quoters: dict[str, str] | None = None,  # words that make the next character a quote
        documents: bool = False,
    ) -> None:
        self.comments = comments
        self.quotes = quotes
        self.sigils = sigils
        self.quoters = quoters or {}
        self.documents = documents


_SHELL_QUOTES = {"'": "string", '"': "template", "`": "command"}
AWK = Syntax(("#",), {'"': "string"})
JAVASCRIPT = Syntax(("//", "/*"), {"'": "string", '"': "string", "`": "template"})
PHP = Syntax(("#", "//", "/*"), _SHELL_QUOTES)
PERL = Syntax(
    ("#",),
    _SHELL_QUOTES,
    sigils="$@",
    quoters={"q": "string", "qq": "template", "qw": "words", "qx": "command"}
    | dict.fromkeys(("m", "qr", "s", "tr", "y"), "pattern"),
    documents=True,
)
RUBY = Syntax(
    ("#",),
    _SHELL_QUOTES,
    sigils="$@%",
    quoters={"%q": "string", "%Q": "template", "%w": "words", "%W": "words", "%x": "command"}
    | {"%r": "pattern"},
    documents=True,
)


def interpret_escapes(text: str) -> str:
    if "\\" not in text:
        return text
    from tierkeep.shell.escapes import unescape

    return unescape(text.replace("\\/", "/"))


def tokenize(text: str, syntax: Syntax) -> list[Token]:
    stack: list[list[Token]] = [[]]
    documents: list[Token] = []
    at = 0
    while at < len(text):
        character, tokens = text[at], stack[-1]
        if character == "\n":
            at = _read_documents(text, at + 1, documents)
            if syntax is AWK or syntax is RUBY:
                tokens.append(Token("operator", "\n"))
        elif character.isspace():
            at += 1
        elif text.startswith(syntax.comments, at):
            closer = "*/" if text.startswith("/*", at) else "\n"
            end = text.find(closer, at + 1)
            at = len(text) if end < 0 else end + len(closer.strip())
        elif character in syntax.quotes:
            at = _quoted(text, at, syntax.quotes[character], tokens)
        elif character == "/" and _expects_value(tokens):
            at = _quoted(text, at, "pattern", tokens)
        elif character == "<" and syntax is PERL and tokens and tokens[-1].word == "unlink":
            tokens.append(Token("name", "glob"))
            at = _quoted(text, at, "template", tokens)
        elif character.isalnum() or character in "_" + UNKNOWN + syntax.sigils:
            at = _name(text, at, syntax, tokens)
        elif character in "([{":
            check_depth(len(stack))
            tokens.append(Token("group", character))
            stack.append(tokens[-1].inside)
            at += 1
        elif character in ")]}":
            del stack[max(len(stack) - 1, 1) :]
            at += 1
        elif syntax.documents and (end := _document_start(text, at)):
            documents.append(Token("string", text[at:end].strip("<~-'\"")))
            tokens.append(documents[-1])
            at = end
        else:
            operator = text[at : at + 2] if text[at : at + 2] in _PAIRS else character
            tokens.append(Token("operator", operator))
            at += len(operator)
    return stack[0]


def _expects_value(tokens: list[Token]) -> bool:
    if not tokens:
        return True
    last = tokens[-1]
    return last.kind == "operator" or last.word in _BEFORE_PATTERN or last.word == "{"


def _name_end(text: str, at: int) -> int:
    while text[at : at + 1].isalnum() or text[at : at + 1] in ("_", UNKNOWN):
        at += 1
    return at


def _name(text: str, start: int, syntax: Syntax, tokens: list[Token]) -> int:
    at = _name_end(text, start + 1)
    name, following = text[start:at], text[at : at + 1]
    if name == "$" and following in ("#", "'", '"', "/"):
        at += 1
    is_key = not following.strip(" \n=,;)}.") or (bool(tokens) and tokens[-1].word == "->")
    if name not in syntax.quoters or is_key:
        tokens.append(Token("name", name))
        return at
    at = _quoted(text, at, syntax.quoters[name], tokens)
    if name in ("s", "tr", "y"):
        at = _quoted(text, at if following in _CLOSERS else at - 1, "pattern", [])
    return at


def _quoted(text: str, start: int, kind: str, tokens: list[Token]) -> int:
    opener = text[start : start + 1]
    closer = _CLOSERS.get(opener, opener)
    level = 1
    at = start + 1
    while at < len(text):
        if text[at] in (opener, closer):
            level += -1 if text[at] == closer else 1
        if not level:
            break
        at += 2 if text[at] == "\\" else 1
    content = text[start + 1 : at]
    tokens.append(Token("string", UNKNOWN) if kind == "pattern" else Token(kind, content))
    return at + 1


def _document_start(text: str, at: int) -> int:
    """The end of a `<<~END` that stands here, or zero."""
    if not text.startswith("<<", at):
        return 0
    at += 3 if text[at + 2 : at + 3] in ("~", "-") else 2
    quote_width = 1 if text[at : at + 1] in ("'", '"') else 0
    at += quote_width
    return _name_end(text, at) + quote_width if text[at : at + 1].isupper() else 0


def _read_documents(text: str, at: int, documents: list[Token]) -> int:
    for document in documents:
        lines = []
        while at < len(text):
            end = text.find("\n", at) + 1 or len(text)
            line, at = text[at:end], end
            if line.strip() == document.text:
                break
            lines.append(line)
        document.text = "".join(lines)
    documents.clear()
    return at
