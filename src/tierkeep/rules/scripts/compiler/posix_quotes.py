"""Replaces each expression in a bash or sh script with a variable, quoted to suit its position.

Only the variable's name enters the script. So if this scanner misreads a position, it can garble a
value, but cannot make the value run as code.
"""

from __future__ import annotations

import re

from tierkeep.rules.scripts.shells import variable_name

SLOT = "\0"
MAX_DEPTH = 50
_HEREDOC = re.compile(r"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\])+)""")
_NUMERIC_TEST = r"-(?:eq|ne|lt|le|gt|ge)"
_ARITHMETIC_BEFORE = re.compile(
    rf"(\[\[(?:(?!\]\]).)*\s({_NUMERIC_TEST}|-v)\s+\S*|\b(let|(declare|local|typeset)\s+-\w*i)\s[^;&|]*"
    r"|\$\{\w+(\[[^]]*|:(?![-=+?])[^}]*))\Z"
)
_ARITHMETIC_AFTER = re.compile(rf"\S*\s+{_NUMERIC_TEST}\s(?:(?!\[\[).)*\]\]")
# These match a command whose argument, or whose here-document, is itself a script.
_SCRIPT_ARGUMENT = re.compile(
    r"^\s*(?:(?:if|then|else|do|while|command|builtin|[!{])\s+)*(eval|trap)\s"
    r"|(?:^|[\s/])((?:ba|da|z|k)?sh|python[\d.]*|pwsh)(?:\s+-\S+)*\s+-(?:[a-z]*c|Command)\s+\Z"
    r"|(?:^|[\s/])(node|perl|ruby)(?:\s+-\S+)*\s+-[a-z]*e\s+\Z"
)
_SCRIPT_HEREDOC = re.compile(
    r"(?:^|[\s|/])((?:ba|da|z|k)?sh|python[\d.]*|node|pwsh)(\s+-s?)?\s*(<<|$)"
)


def _injection_error(name: str) -> ValueError:
    return ValueError(
        f"an expression is part of a script for `{name}`, where its value would run. "
        "Pass it through `env` or as an argument"
    )


class _PosixBinder:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = self.word_start = self.command_start = 0
        self.depth = self.arithmetic_depth = 0
        self.out: list[str] = []
        # For each expression so far, whether the shell does arithmetic with it.
        self.in_arithmetic: list[bool] = []
        # For each open here-document: its delimiter, `<<-` or `<<`, if it is literal, its command.
        self.heredocs: list[tuple[str, str, bool, str]] = []

    def copy(self, count: int = 1) -> None:
        self.out.append(self.text[self.at : self.at + count])
        self.at += count

    def looking_at(self, *prefixes: str) -> bool:
        return self.text.startswith(prefixes, self.at)

    def emit_variable(self, before: str = "", after: str = "") -> None:
        if found := _SCRIPT_ARGUMENT.search(self.text[self.command_start : self.word_start][-300:]):
            raise _injection_error(found[1] or found[2] or found[3])
        line = self.text[max(self.at - 300, 0) : self.at].rpartition("\n")[2]
        rest = self.text[self.at : self.at + 300].partition("\n")[0]
        is_arithmetic = (
            self.arithmetic_depth
            or _ARITHMETIC_BEFORE.search(line)
            or _ARITHMETIC_AFTER.match(rest)
        )
        if is_arithmetic and before == '"':
            before = after = ""
        self.out.append(f"{before}${{{variable_name(len(self.in_arithmetic))}}}{after}")
        self.in_arithmetic.append(bool(is_arithmetic))
        self.at += 1

    def advance(self) -> None:
        if self.looking_at(SLOT):
            self.emit_variable()
        else:
            self.copy()

    def escape(self, *, quoted: bool) -> None:
        if self.text[self.at + 1 : self.at + 2] != SLOT:
            self.copy(2)
        else:  # The backslash must not escape the variable's dollar sign.
            self.out.append("\\\\" if quoted else "")
            self.at += 1

    def single_quoted(self, opening: str) -> None:
        self.copy(len(opening))
        while self.at < len(self.text) and not self.looking_at("'"):
            if self.looking_at(SLOT):
                self.emit_variable("'\"", f'"{opening}')
            elif opening == "$'" and self.looking_at("\\"):
                self.escape(quoted=True)
            else:
                self.copy()
        self.copy()

    def expansion(self) -> bool:
        """Scan a command substitution or arithmetic if one starts here, and say whether one did."""
        if self.looking_at("$((", "$["):
            self.copy()
            self.arithmetic()
        elif self.looking_at("$("):
            self.copy(2)
            self.nested(")")
        elif self.looking_at("`"):
            self.copy()
            self.nested("`")
        elif self.looking_at("$" + SLOT):
            self.out.append("\\$")
            self.at += 1
        else:
            return False
        return True

    def arithmetic(self) -> None:
        opening = self.text[self.at]
        closing, level = ")" if opening == "(" else "]", 0
        self.arithmetic_depth += 1
        while self.at < len(self.text):
            level += {opening: 1, closing: -1}.get(self.text[self.at], 0)
            self.advance()
            if not level:
                break
        self.arithmetic_depth -= 1

    def double_quoted(self, closing: str | None, end: int) -> None:
        """Scan the inside of double quotes, or the body of a here-document that expands."""
        while self.at < end and not (closing and self.looking_at(closing)):
            if self.looking_at("\\"):
                self.escape(quoted=True)
            elif not self.expansion():
                self.advance()

    def nested(self, closing: str) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError(f"its script is nested more than {MAX_DEPTH} levels deep")
        outer = self.command_start, self.word_start
        self.commands(closing)
        self.copy()
        self.command_start, self.word_start = outer
        self.depth -= 1

    def heredoc_opening(self, found: re.Match[str]) -> None:
        delimiter = re.sub(r"""['"\\]""", "", found[2])
        if SLOT in delimiter:
            raise ValueError("an expression cannot end a here-document")
        line = self.text[self.command_start :].partition("\n")[0]
        literal = delimiter != found[2]
        self.heredocs.append((delimiter, f"<<{found[1]}", literal, line))
        # SLOT marks the opening, which is rewritten if the body turns out to have an expression.
        self.out.append(SLOT + found[0])
        self.at = found.end()

    def heredoc_bodies(self) -> None:
        heredocs, self.heredocs = self.heredocs, []
        openings = [at for at, piece in enumerate(self.out) if piece.startswith(SLOT + "<<")]
        for opening, (delimiter, operator, literal, line) in zip(openings, heredocs, strict=False):
            indent = "\t*" if operator == "<<-" else ""
            last = re.compile(f"^{indent}{re.escape(delimiter)}$", re.MULTILINE)
            found = last.search(self.text, self.at)
            end, after = found.span() if found else (len(self.text), len(self.text))
            self.out[opening] = self.out[opening][1:]
            self.command_start = self.word_start = self.at
            if SLOT not in self.text[self.at : end]:
                self.copy(after + 1 - self.at)
                continue
            if program := _SCRIPT_HEREDOC.search(line):
                raise _injection_error(program[1])
            if literal:
                self.literal_body(end)
            else:
                self.double_quoted(None, end)
            # The new delimiter has no quotes, so that the shell expands the variables.
            self.out[opening] = f"{operator}TIERKEEP_END"
            self.out.append("TIERKEEP_END\n")
            self.at = after + 1

    def literal_body(self, end: int) -> None:
        while self.at < end:
            if self.looking_at("\\", "$", "`"):
                self.out.append("\\")
            self.advance()

    def comment(self) -> None:
        while self.at < len(self.text) and not self.looking_at("\n"):
            self.advance()

    def separator(self) -> None:
        char = self.text[self.at]
        self.copy()
        if char == "\n" and self.heredocs:
            self.heredoc_bodies()
        self.word_start = self.at
        if char in "\n;&|()":
            self.command_start = self.at

    def commands(self, closing: str | None) -> None:
        self.command_start = self.word_start = self.at
        level = cases = 0
        while self.at < len(self.text):
            char, at_word_start = self.text[self.at], self.at == self.word_start
            if char == closing and (closing == "`" or not (level or cases)):
                return
            if at_word_start and self.looking_at("case "):
                cases += 1
            elif at_word_start and cases and self.looking_at("esac"):
                cases -= 1
            if char == SLOT:
                self.emit_variable('"', '"')
            elif char == "\\":
                self.escape(quoted=False)
            elif self.looking_at("'", "$'"):
                self.single_quoted("'" if char == "'" else "$'")
            elif char == '"':
                self.copy()
                self.double_quoted('"', len(self.text))
                self.copy()
            elif char == "#" and at_word_start:
                self.comment()
            elif self.looking_at("((") and at_word_start:
                self.arithmetic()
            elif self.looking_at("<<<"):
                self.copy(3)
            elif found := _HEREDOC.match(self.text, self.at):
                self.heredoc_opening(found)
            elif char in " \t\n;&|()":
                level = max(level + {"(": 1, ")": -1}.get(char, 0), 0)
                self.separator()
            elif not self.expansion():
                self.copy()


def bind(text: str) -> tuple[str, list[bool]]:
    """Replace each SLOT. Returns the script, and for each value whether it must be an integer."""
    binder = _PosixBinder(text)
    binder.commands(None)
    return "".join(binder.out).replace(SLOT, ""), binder.in_arithmetic
