"""Bash redirects: the files that they write, and a command's resulting input and output."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.bash.expansion import Expander
    from tierkeep.shell.bash.syntax import IoRedirect


class StandardInput:
    """Standard input: its text, how far `read` has consumed it, and the file it comes from."""

    __slots__ = ("file", "pos", "text")

    def __init__(self, text: str, file: str = UNKNOWN) -> None:
        self.text = text
        self.file = file
        self.pos = 0


class Streams:
    """The input and output of one command, after its redirects."""

    __slots__ = ("expander", "file", "input", "output")

    def __init__(self, expander: Expander, stdin: StandardInput, output: list[str]) -> None:
        self.expander = expander
        self.input = stdin
        self.output = output
        self.file = UNKNOWN

    def redirect(self, redirect: IoRedirect) -> None:
        analysis, cwd = self.expander.analysis, self.expander.scope.cwd
        operator = redirect.operator
        if operator.startswith("<<"):
            text = self.expander.string(redirect.target)
            self.input = StandardInput(text + "\n" if operator == "<<<" else text)
            return
        for target in self.expander.arguments([redirect.target]):
            if operator == "<" and redirect.descriptor in ("", "0"):
                text = analysis.content(cwd, target)
                self.input = StandardInput(text, analysis.locate(cwd, target))
            elif ">" in operator and not (operator == ">&" and _is_descriptor(target)):
                if redirect.descriptor in ("", "1"):
                    self.file = analysis.locate(cwd, target)
                    self.output = [analysis.content(cwd, target)] if ">>" in operator else []
                analysis.write("write", cwd, target)
            elif operator == ">&" and redirect.descriptor in ("", "1") and target != "1":
                self.file, self.output = UNKNOWN, []

    def close(self) -> None:
        if self.file != "/dev/null":
            self.expander.analysis.record_content(self.file, "".join(self.output))


def _is_descriptor(target: str) -> bool:
    return target == "-" or target.removesuffix("-").isdecimal()
