"""Putting a variable where a bash or sh script has an expression, quoted as that place needs.

Only the variable's name enters the script. So a place that is misread here can garble a value,
but cannot make it run.
"""

from __future__ import annotations

import re

from tierkeep.rules.scripts.shells import variable_name

SLOT = "\0"
MAX_DEPTH = 50
_HERE = re.compile(r"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\])+)""")
_COMPARES = r"-(?:eq|ne|lt|le|gt|ge)"
_COUNTS_BEFORE = re.compile(
    rf"(\[\[(?:(?!\]\]).)*\s({_COMPARES}|-v)\s+\S*|\b(let|(declare|local|typeset)\s+-\w*i)\s[^;&|]*"
    r"|\$\{\w+(\[[^]]*|:(?![-=+?])[^}]*))\Z"
)
_COUNTS_AFTER = re.compile(rf"\S*\s+{_COMPARES}\s(?:(?!\[\[).)*\]\]")
# A command whose argument is itself a script.
_AS_CODE = re.compile(
    r"^\s*(?:(?:if|then|else|do|while|command|builtin|[!{])\s+)*(eval|trap)\s"
    r"|(?:^|[\s/])((?:ba|da|z|k)?sh|python[\d.]*|pwsh)(?:\s+-\S+)*\s+-(?:[a-z]*c|Command)\s+\Z"
    r"|(?:^|[\s/])(node|perl|ruby)(?:\s+-\S+)*\s+-[a-z]*e\s+\Z"
)
_HERE_CODE = re.compile(r"(?:^|[\s|/])((?:ba|da|z|k)?sh|python[\d.]*|node|pwsh)(\s+-s?)?\s*(<<|$)")


def _as_code(name: str) -> ValueError:
    return ValueError(
        f"an expression is part of a script for `{name}`, where its value would run. "
        "Pass it through `env` or as an argument"
    )


class _PosixBinder:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = self.depth = self.counting = self.word = self.command = 0
        self.out: list[str] = []
        # For each slot so far, whether the shell does arithmetic with it.
        self.whole: list[bool] = []
        self.pending: list[tuple[str, bool, bool, str]] = []

    def copy(self, count: int = 1) -> None:
        self.out.append(self.text[self.at : self.at + count])
        self.at += count

    def sees(self, *signs: str) -> bool:
        return self.text.startswith(signs, self.at)

    def slot(self, before: str = "", after: str = "") -> None:
        if found := _AS_CODE.search(self.text[self.command : self.word][-300:]):
            raise _as_code(found[1] or found[2] or found[3])
        line = self.text[max(self.at - 300, 0) : self.at].rpartition("\n")[2]
        rest = self.text[self.at : self.at + 300].partition("\n")[0]
        counts = self.counting or _COUNTS_BEFORE.search(line) or _COUNTS_AFTER.match(rest)
        if counts and before == '"':
            before = after = ""
        self.out.append(f"{before}${{{variable_name(len(self.whole))}}}{after}")
        self.whole.append(bool(counts))
        self.at += 1

    def escape(self, *, quoted: bool) -> None:
        if self.text[self.at + 1 : self.at + 2] != SLOT:
            self.copy(2)
        else:  # the backslash must not take the variable's dollar
            self.out.append("\\\\" * quoted)
            self.at += 1

    def single(self, opening: str) -> None:
        self.copy(len(opening))
        while self.at < len(self.text) and not self.sees("'"):
            if self.sees(SLOT):
                self.slot("'\"", f'"{opening}')
            elif opening == "$'" and self.sees("\\"):
                self.escape(quoted=True)
            else:
                self.copy()
        self.copy()

    def expansion(self) -> bool:
        """Take what starts a nested command or sum, if that comes next."""
        if self.sees("$((", "$["):
            self.copy()
            self.sum()
        elif self.sees("$("):
            self.copy(2)
            self.nested(")")
        elif self.sees("`"):
            self.copy()
            self.nested("`")
        elif self.sees("$" + SLOT):
            self.out.append("\\$")
            self.at += 1
        else:
            return False
        return True

    def sum(self) -> None:
        opening = self.text[self.at]
        closing, level = ")" if opening == "(" else "]", 0
        self.counting += 1
        while self.at < len(self.text):
            level += self.sees(opening) - self.sees(closing)
            self.slot() if self.sees(SLOT) else self.copy()
            if not level:
                break
        self.counting -= 1

    def expanding(self, closing: str | None, end: int) -> None:
        """Inside double quotes, or in a here-document."""
        while self.at < end and not (closing and self.sees(closing)):
            if self.sees(SLOT):
                self.slot()
            elif self.sees("\\"):
                self.escape(quoted=True)
            elif not self.expansion():
                self.copy()

    def nested(self, closing: str) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError(f"its script is nested more than {MAX_DEPTH} levels deep")
        outer = self.command, self.word
        self.commands(closing)
        self.copy()
        self.command, self.word = outer
        self.depth -= 1

    def here_document(self, found: re.Match[str]) -> None:
        ending = re.sub(r"""['"\\]""", "", found[2])
        if SLOT in ending:
            raise ValueError("an expression cannot end a here-document")
        line = self.text[self.command :].partition("\n")[0]
        literal = ending != found[2]
        self.pending.append((ending, bool(found[1]), literal, line))
        # The opening is known only once the body is.
        self.out.append(SLOT + found[0])
        self.at = found.end()

    def bodies(self) -> None:
        pending, self.pending = self.pending, []
        openings = [at for at, piece in enumerate(self.out) if piece.startswith(SLOT + "<<")]
        for opening, (ending, tabs, literal, line) in zip(openings, pending, strict=False):
            last = re.compile("^" + "\t*" * tabs + re.escape(ending) + "$", re.MULTILINE)
            found = last.search(self.text, self.at)
            end, after = found.span() if found else (len(self.text), len(self.text))
            self.out[opening] = self.out[opening][1:]
            self.command = self.word = self.at
            if SLOT not in self.text[self.at : end]:
                self.copy(after + 1 - self.at)
                continue
            if program := _HERE_CODE.search(line):
                raise _as_code(program[1])
            if literal:
                self.literal_body(end)
            else:
                self.expanding(None, end)
            # An ending without quotes, so that variables are expanded.
            self.out[opening] = f"<<{'-' * tabs}TIERKEEP_END"
            self.out.append("TIERKEEP_END\n")
            self.at = after + 1

    def literal_body(self, end: int) -> None:
        while self.at < end:
            self.out.append("\\" * self.sees("\\", "$", "`"))
            self.slot() if self.sees(SLOT) else self.copy()

    def comment(self) -> None:
        while self.at < len(self.text) and not self.sees("\n"):
            self.slot() if self.sees(SLOT) else self.copy()

    def separator(self) -> None:
        char = self.text[self.at]
        self.copy()
        if char == "\n" and self.pending:
            self.bodies()
        self.word = self.at
        if char in "\n;&|()":
            self.command = self.at

    def commands(self, closing: str | None) -> None:
        self.command = self.word = self.at
        level = cases = 0
        while self.at < len(self.text):
            char, starts = self.text[self.at], self.at == self.word
            if char == closing and (closing == "`" or not (level or cases)):
                return
            if starts:
                cases += self.sees("case ") - (cases > 0 and self.sees("esac"))
            if char == SLOT:
                self.slot('"', '"')
            elif char == "\\":
                self.escape(quoted=False)
            elif self.sees("'", "$'"):
                self.single("'" if char == "'" else "$'")
            elif char == '"':
                self.copy()
                self.expanding('"', len(self.text))
                self.copy()
            elif char == "#" and starts:
                self.comment()
            elif self.sees("((") and starts:
                self.sum()
            elif self.sees("<<<"):
                self.copy(3)
            elif found := _HERE.match(self.text, self.at):
                self.here_document(found)
            elif char in " \t\n;&|()":
                level = max(level + (char == "(") - (char == ")"), 0)
                self.separator()
            elif not self.expansion():
                self.copy()


def bind(text: str) -> tuple[str, list[bool]]:
    """`text` has SLOT for each expression. Also gives which values must be whole numbers."""
    binder = _PosixBinder(text)
    binder.commands(None)
    return "".join(binder.out).replace(SLOT, ""), binder.whole
