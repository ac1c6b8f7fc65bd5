"""Splits awk, JavaScript, Perl, PHP and Ruby into names, strings, operators and groups.

That is enough to tell code from what is only quoted, and needs no grammar.
"""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, check_depth

_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_PAIRS = frozenset(("==", "!=", "<=", ">=", "=>", "=~", "->", "::", "||", "&&", ">>", "+=", "<<"))
_BEFORE_PATTERN = frozenset(("and", "grep", "if", "not", "or", "return", "split", "unless", "when"))


class Token:
    """`kind` is name, operator, group, string, template (with interpolation), command or words."""

    __slots__ = ("children", "kind", "text", "word")

    def __init__(self, kind: str, text: str) -> None:
        self.kind = kind
        self.text = text
        # Empty for a string, so that quoted text is never taken for code.
        self.word = text if kind in ("name", "operator", "group") else ""
        self.children: list[Token] = []


class LexerRules:
    __slots__ = ("comments", "heredocs", "quote_operators", "quotes", "sigils")

    def __init__(
        self,
        comments: tuple[str, ...],
        quotes: dict[str, str],
        *,
        sigils: str = "$",
        quote_operators: dict[str, str] | None = None,  # words that make the next character a quote
        heredocs: bool = False,
    ) -> None:
        self.comments = comments
        self.quotes = quotes
        self.sigils = sigils
        self.quote_operators = quote_operators or {}
        self.heredocs = heredocs


_SHELL_QUOTES = {"'": "string", '"': "template", "`": "command"}
AWK = LexerRules(("#",), {'"': "string"})
JAVASCRIPT = LexerRules(("//", "/*"), {"'": "string", '"': "string", "`": "template"})
PHP = LexerRules(("#", "//", "/*"), _SHELL_QUOTES)
PERL = LexerRules(
    ("#",),
    _SHELL_QUOTES,
    sigils="$@",
    quote_operators={"q": "string", "qq": "template", "qw": "words", "qx": "command"}
    | dict.fromkeys(("m", "qr", "s", "tr", "y"), "pattern"),
    heredocs=True,
)
RUBY = LexerRules(
    ("#",),
    _SHELL_QUOTES,
    sigils="$@%",
    quote_operators={
        "%q": "string",
        "%Q": "template",
        "%w": "words",
        "%W": "words",
        "%x": "command",
    }
    | {"%r": "pattern"},
    heredocs=True,
)


def interpret_escapes(text: str) -> str:
    if "\\" not in text:
        return text
    from tierkeep.shell.escapes import unescape

    return unescape(text.replace("\\/", "/"))


def tokenize(text: str, syntax: LexerRules) -> list[Token]:
    stack: list[list[Token]] = [[]]
    heredocs: list[Token] = []
    pos = 0
    while pos < len(text):
        character, tokens = text[pos], stack[-1]
        if character == "\n":
            pos = _read_heredocs(text, pos + 1, heredocs)
            if syntax is AWK or syntax is RUBY:
                tokens.append(Token("operator", "\n"))
        elif character.isspace():
            pos += 1
        elif text.startswith(syntax.comments, pos):
            closer = "*/" if text.startswith("/*", pos) else "\n"
            end = text.find(closer, pos + 1)
            pos = len(text) if end < 0 else end + len(closer.strip())
        elif character in syntax.quotes:
            pos = _quoted(text, pos, syntax.quotes[character], tokens)
        elif character == "/" and _expects_value(tokens):
            pos = _quoted(text, pos, "pattern", tokens)
        elif character == "<" and syntax is PERL and tokens and tokens[-1].word == "unlink":
            tokens.append(Token("name", "glob"))
            pos = _quoted(text, pos, "template", tokens)
        elif character.isalnum() or character in "_" + UNKNOWN + syntax.sigils:
            pos = _name(text, pos, syntax, tokens)
        elif character in "([{":
            check_depth(len(stack))
            tokens.append(Token("group", character))
            stack.append(tokens[-1].children)
            pos += 1
        elif character in ")]}":
            del stack[max(len(stack) - 1, 1) :]
            pos += 1
        elif syntax.heredocs and (end := _heredoc_start(text, pos)):
            heredocs.append(Token("string", text[pos:end].strip("<~-'\"")))
            tokens.append(heredocs[-1])
            pos = end
        else:
            operator = text[pos : pos + 2] if text[pos : pos + 2] in _PAIRS else character
            tokens.append(Token("operator", operator))
            pos += len(operator)
    return stack[0]


def _expects_value(tokens: list[Token]) -> bool:
    if not tokens:
        return True
    last = tokens[-1]
    return last.kind == "operator" or last.word in _BEFORE_PATTERN or last.word == "{"


def _name_end(text: str, pos: int) -> int:
    while text[pos : pos + 1].isalnum() or text[pos : pos + 1] in ("_", UNKNOWN):
        pos += 1
    return pos


def _name(text: str, start: int, syntax: LexerRules, tokens: list[Token]) -> int:
    pos = _name_end(text, start + 1)
    name, following = text[start:pos], text[pos : pos + 1]
    if name == "$" and following in ("#", "'", '"', "/"):
        pos += 1
    is_key = not following.strip(" \n=,;)}.") or (bool(tokens) and tokens[-1].word == "->")
    if name not in syntax.quote_operators or is_key:
        tokens.append(Token("name", name))
        return pos
    pos = _quoted(text, pos, syntax.quote_operators[name], tokens)
    if name in ("s", "tr", "y"):
        pos = _quoted(text, pos if following in _CLOSERS else pos - 1, "pattern", [])
    return pos


def _quoted(text: str, start: int, kind: str, tokens: list[Token]) -> int:
    opener = text[start : start + 1]
    closer = _CLOSERS.get(opener, opener)
    level = 1
    pos = start + 1
    while pos < len(text):
        if text[pos] in (opener, closer):
            level += -1 if text[pos] == closer else 1
        if not level:
            break
        pos += 2 if text[pos] == "\\" else 1
    content = text[start + 1 : pos]
    tokens.append(Token("string", UNKNOWN) if kind == "pattern" else Token(kind, content))
    return pos + 1


def _heredoc_start(text: str, pos: int) -> int:
    """The position after a here-document marker such as `<<~END` at `pos`, or zero if none."""
    if not text.startswith("<<", pos):
        return 0
    pos += 3 if text[pos + 2 : pos + 3] in ("~", "-") else 2
    quote_width = 1 if text[pos : pos + 1] in ("'", '"') else 0
    pos += quote_width
    return _name_end(text, pos) + quote_width if text[pos : pos + 1].isupper() else 0


def _read_heredocs(text: str, pos: int, heredocs: list[Token]) -> int:
    for heredoc in heredocs:
        lines = []
        while pos < len(text):
            end = text.find("\n", pos) + 1 or len(text)
            line, pos = text[pos:end], end
            if line.strip() == heredoc.text:
                break
            lines.append(line)
        heredoc.text = "".join(lines)
    heredocs.clear()
    return pos
