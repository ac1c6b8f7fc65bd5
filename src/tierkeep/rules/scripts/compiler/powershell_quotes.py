"""Replaces each expression in a PowerShell script with a variable, quoted to suit its position."""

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
_SCRIPT_ARGUMENT = re.compile(
    rf"""\b(Invoke-Expression|iex|ScriptBlock\]::Create|(?:pwsh|powershell|bash|sh|cmd|python3?|node)
    (?:\s+-\w+)*\s+[-/](?:c|e|Command))[\s(]+(?:"[^"]*|'[^']*)?{SLOT}""",
    re.IGNORECASE | re.VERBOSE,
)
_POWERSHELL_SYNTAX = re.compile(
    r"(?:^|[|;({=&])\s*(?:Write|Get|Set|Test|New|Select|Where|ForEach|Join|Split|Convert(?:To|From)"
    r"|Out|Remove|Invoke|Start|Resolve|Measure|Add|Copy|Move|Push|Pop|Import)-[A-Z][a-z]"
    r"|\$env:|\$LASTEXITCODE|^\s*\$\w+\s*=|^\s*(?:if|foreach|while)\s*\(.*\)\s*\{|^\s*throw\s",
    re.MULTILINE,
)


def is_powershell(script: str) -> bool:
    """Guess the shell of a step that names none. Quoted text may be in any language, so skip it."""
    bare = re.sub(r"""'[^']*'|"[^"]*"|(?<!\S)#.*""", "''", script)
    return _POWERSHELL_SYNTAX.search(re.sub(r"(?s)<<.*", "", bare)) is not None


def _escape(literal: str) -> str:
    """Escape literal text for use between double quotes."""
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

    def looking_at(self, *prefixes: str) -> bool:
        return self.text.startswith(prefixes, self.at)

    def double_quoted(self, closings: tuple[str, ...], depth: int) -> None:
        while self.at < len(self.text) and not self.looking_at(*closings):
            if self.looking_at("`" + SLOT, "$" + SLOT):
                self.emit("`" + self.text[self.at], self.at + 1)
            elif self.looking_at("$("):
                self.copy(2)
                self.code(depth + 1)
            else:
                self.copy(2 if self.looking_at("`") else 1)
        self.copy(len(closings[0]))

    def code(self, depth: int) -> None:
        """Scan to the end of the script, or past the bracket that closes a `$(`."""
        if depth > MAX_DEPTH:
            raise ValueError(f"its script is nested more than {MAX_DEPTH} levels deep")
        level = 0
        while self.at < len(self.text) and (level >= 0 or not depth):
            if found := _COMMENT.match(self.text, self.at):
                self.emit(found[0], found.end())
            elif found := _HERE_LITERAL.match(self.text, self.at):
                text = f'@"{_escape(found[1])}"@' if SLOT in found[0] else found[0]
                self.emit(text, found.end())
            elif found := _LITERAL.match(self.text, self.at):
                text = _escape(re.sub(f"[{_SINGLE}]([{_SINGLE}])", r"\1", found[1]))
                self.emit(f'"{text}"' if SLOT in text else found[0], found.end())
            elif found := _WORD.match(self.text, self.at):
                # In quotes, `.bak` after a value is text and not a member.
                self.emit(found[0] if found[0] == SLOT else f'"{found[0]}"', found.end())
            elif self.looking_at('@"'):
                self.copy(2)
                self.double_quoted(('\n"@',), depth)
            elif self.looking_at(*_DOUBLE):
                self.copy()
                self.double_quoted(tuple(_DOUBLE), depth)
            else:
                level += {"(": 1, ")": -1}.get(self.text[self.at], 0)
                self.copy(2 if self.looking_at("`") else 1)


def bind(text: str) -> tuple[str, list[bool]]:
    """Like `posix_quotes.bind`. PowerShell's arithmetic runs no code, so any value is safe."""
    if found := _SCRIPT_ARGUMENT.search(text):
        raise ValueError(
            f"an expression is part of a script for `{found[1].split()[0]}`, where its value "
            "would run. Pass it through `env` or as an argument"
        )
    binder = _PowerShellBinder(text)
    binder.code(0)
    first, *rest = "".join(binder.out).split(SLOT)
    script = first + "".join(f"${{{variable_name(at)}}}{piece}" for at, piece in enumerate(rest))
    return script, [False] * len(rest)
