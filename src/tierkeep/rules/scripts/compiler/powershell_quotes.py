"""Putting a variable where a PowerShell script has an expression, quoted as that place needs."""

from __future__ import annotations

import re

from tierkeep.rules.scripts.compiler.posix_quotes import MAX_DEPTH, SLOT
from tierkeep.rules.scripts.shells import variable_name

# PowerShell takes typographic quotes as quotes too.
_SINGLE, _DOUBLE = "'‘’‚‛", '"“”„'
_LITERAL = re.compile(rf"[{_SINGLE}]((?:[^{_SINGLE}]|[{_SINGLE}]{{2}})*)[{_SINGLE}]")
_HERE_LITERAL = re.compile(r"@'[ \t]*(\n.*?\n)'@", re.DOTALL)
_COMMENT = re.compile(r"<#.*?#>|(?<![^\s;(){}])#[^\n]*", re.DOTALL)
_WORD = re.compile(rf"(?<![\w$-])[\w./\\:~*]{{0,200}}{SLOT}[\w./\\:~*{SLOT}-]*")
_AS_CODE = re.compile(
    rf"""\b(Invoke-Expression|iex|ScriptBlock\]::Create|(?:pwsh|powershell|bash|sh|cmd|python3?|node)
    (?:\s+-\w+)*\s+[-/](?:c|e|Command))[\s(]+(?:"[^"]*|'[^']*)?{SLOT}""",
    re.IGNORECASE | re.VERBOSE,
)
_SIGNS = re.compile(
    r"(?:^|[|;({=&])\s*(?:Write|Get|Set|Test|New|Select|Where|ForEach|Join|Split|Convert(?:To|From)"
    r"|Out|Remove|Invoke|Start|Resolve|Measure|Add|Copy|Move|Push|Pop|Import)-[A-Z][a-z]"
    r"|\$env:|\$LASTEXITCODE|^\s*\$\w+\s*=|^\s*(?:if|foreach|while)\s*\(.*\)\s*\{|^\s*throw\s",
    re.MULTILINE,
)


def is_powershell(script: str) -> bool:
    """For a step that names no shell. What is in quotes may be a pattern or another language."""
    bare = re.sub(r"""'[^']*'|"[^"]*"|(?<!\S)#.*""", "''", script)
    return _SIGNS.search(re.sub(r"(?s)<<.*", "", bare)) is not None


def _expanding(literal: str) -> str:
    """The same text for a place between double quotes."""
    return re.sub(f"[`${_DOUBLE}]", r"`\g<0>", literal)


class _PowerShellBinder:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.out: list[str] = []

    def emit(self, text: str, end: int) -> None:
        self.out.append(text)
        self.at = end

    def copy(self, count: int = 1) -> None:
        self.emit(self.text[self.at : self.at + count], self.at + count)

    def sees(self, *signs: str) -> bool:
        return self.text.startswith(signs, self.at)

    def string(self, closings: tuple[str, ...], depth: int) -> None:
        while self.at < len(self.text) and not self.sees(*closings):
            if self.sees("`" + SLOT, "$" + SLOT):
                self.emit("`" + self.text[self.at], self.at + 1)
            elif self.sees("$("):
                self.copy(2)
                self.code(depth + 1)
            else:
                self.copy(1 + self.sees("`"))
        self.copy(len(closings[0]))

    def code(self, depth: int) -> None:
        """Up to the end, or past the bracket that closes a `$(`."""
        if depth > MAX_DEPTH:
            raise ValueError(f"its script is nested more than {MAX_DEPTH} levels deep")
        level = 0
        while self.at < len(self.text) and (level >= 0 or not depth):
            if found := _COMMENT.match(self.text, self.at):
                self.emit(found[0], found.end())
            elif found := _HERE_LITERAL.match(self.text, self.at):
                self.emit(
                    f'@"{_expanding(found[1])}"@' if SLOT in found[0] else found[0], found.end()
                )
            elif found := _LITERAL.match(self.text, self.at):
                text = _expanding(re.sub(f"[{_SINGLE}]([{_SINGLE}])", r"\1", found[1]))
                self.emit(f'"{text}"' if SLOT in text else found[0], found.end())
            elif found := _WORD.match(self.text, self.at):
                # In quotes, `.bak` after a value is text and not a member.
                self.emit(found[0] if found[0] == SLOT else f'"{found[0]}"', found.end())
            elif self.sees('@"'):
                self.copy(2)
                self.string(('\n"@',), depth)
            elif self.sees(*_DOUBLE):
                self.copy()
                self.string(tuple(_DOUBLE), depth)
            else:
                level += self.sees("(") - self.sees(")")
                self.copy(1 + self.sees("`"))


def bind(text: str) -> tuple[str, list[bool]]:
    """As `posix.bind`. PowerShell's arithmetic runs nothing."""
    if found := _AS_CODE.search(text):
        raise ValueError(
            f"an expression is part of a script for `{found[1].split()[0]}`, where its value "
            "would run. Pass it through `env` or as an argument"
        )
    binder = _PowerShellBinder(text)
    binder.code(0)
    first, *rest = "".join(binder.out).split(SLOT)
    script = first + "".join(f"${{{variable_name(at)}}}{piece}" for at, piece in enumerate(rest))
    return script, [False] * len(rest)
