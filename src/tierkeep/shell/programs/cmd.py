"""The cmd.exe walker: analyses the line after `/c`, and batch files that the command wrote."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES
from tierkeep.shell.powershell import paths, values
from tierkeep.shell.powershell.commands import expand_word, run_native
from tierkeep.shell.programs import ProgramCall, program_name
from tierkeep.shell.programs.cmd_files import FILE_COMMANDS, CmdArguments
from tierkeep.shell.programs.cmd_syntax import CmdParser, split_arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.analysis import Analysis, ShellScope
    from tierkeep.shell.programs.cmd_syntax import CmdStatement

_READERS = """
    assoc break chcp cls color date endlocal exit fc find findstr ftype goto help ipconfig path
    pause prompt setlocal shift sort systeminfo tasklist time timeout title tree ver verify vol
"""
_MAX_STATES = 8
# The parts of a `for` variable that `%~dpnxf` and its like ask for.
_MODIFIERS: dict[str, Callable[[str], str]] = {
    "d": lambda path: "",
    "f": str,
    "n": values.stem,
    "p": lambda path: values.parent(path) + "/",
    "x": values.extension,
}


class CmdWalker:
    __slots__ = ("analysis", "failed_cd_scopes", "loops", "scope", "stack")

    def __init__(self, analysis: Analysis, scope: ShellScope) -> None:
        self.analysis = analysis
        self.scope = scope
        self.stack: list[str] = []
        self.loops: dict[str, str] = {}
        # The scopes in effect if a `cd` to a missing folder has failed.
        self.failed_cd_scopes: list[ShellScope] = []

    def locate(self, name: str) -> str:
        return paths.locate(self.analysis, self.scope, name)

    def run_text(self, text: str, stdin: str = UNKNOWN_LINES) -> str:
        self.analysis.count_script(text)
        self.analysis.effects.opaque |= UNKNOWN in text
        return self.run(CmdParser(text, self.analysis.depth).commands(), stdin)

    def run(self, commands: list[CmdStatement], stdin: str) -> str:
        self.analysis.descend()
        printed: list[str] = []
        for command in commands:
            piped = printed.pop() if command.connector == "|" and printed else stdin
            others = self.failed_cd_scopes
            if command.connector != "&&" and others and self.analysis.spend(len(others)):
                current, self.failed_cd_scopes = self.scope, []
                for pos, scope in enumerate(others):
                    self.scope = scope
                    self._redirected(command, piped)
                    others[pos] = self.scope
                self.scope, self.failed_cd_scopes = current, others
            printed.append(self._redirected(command, piped))
        self.analysis.depth -= 1
        return "".join(printed)

    def _redirected(self, command: CmdStatement, stdin: str) -> str:
        self.analysis.spend(1 + sum(map(len, command.words + command.items)) // 64)
        files = [(op, self.locate(self._expand(w).replace('"', ""))) for op, w in command.redirects]
        for operator, path in files:
            if operator == "<":
                stdin = self.analysis.content(path, path)
        printed = self._execute(command, stdin)
        for operator, path in files:
            if operator != "<" and path:
                earlier = self.analysis.content(path, path) if operator == ">>" else ""
                self.analysis.write("write", self.scope.cwd, path)
                self.analysis.record_content(path, earlier + printed)
        return printed

    def _execute(self, command: CmdStatement, stdin: str) -> str:
        if command.kind == "for":
            return self._for(command)
        if command.kind == "words":
            return self.simple(self._expand(" ".join(command.words)), stdin)
        printed = "".join(self.run(body, stdin) for body in command.bodies)
        return printed if command.kind == "group" else UNKNOWN_LINES

    def _expand(self, text: str) -> str:
        for mark in "%!":
            if mark in text:
                text = self._substitute(text, mark)
        return text

    def _substitute(self, text: str, mark: str) -> str:
        first, *pieces = text.replace("%%", "%").split(mark)
        found = [first]
        pos = 0
        while pos < len(pieces):
            piece = pieces[pos]
            closed = pos + 1 < len(pieces) and piece.partition(":")[0].replace("_", "").isalnum()
            looped = self._loop_value(piece) if mark == "%" else None
            if looped is not None and not (closed and len(piece) > 1):
                found.append(looped)
            elif closed:
                pos += 1
                found += [self._variable(piece), pieces[pos]]
            else:
                found.append(UNKNOWN if piece[:1] == "~" and mark == "%" else mark + piece)
            pos += 1
        return "".join(found)

    def _variable(self, name: str) -> str:
        if name.lower() == "cd":
            return self.scope.cwd
        value = paths.environment(self.analysis, self.scope, name)
        return values.as_text(values.within_budget(self.analysis, value))

    def _loop_value(self, piece: str) -> str | None:
        if piece[:1] in self.loops:
            return self.loops[piece[0]] + piece[1:]
        if piece[:1] != "~":
            return None
        size = len(piece[:7]) - len(piece[1:7].lstrip("dfnpx"))
        pos = next((pos for pos in range(size, 0, -1) if piece[pos : pos + 1] in self.loops), None)
        if pos is None:
            return None
        value = self.loops[piece[pos]].replace('"', "")
        parts = [_MODIFIERS[letter](self.locate(value)) for letter in piece[1:pos]]
        return ("".join(parts) if parts else value) + piece[pos + 1 :]

    def _for(self, command: CmdStatement) -> str:
        variable = "".join(command.words[-1:])[-1:]
        saved = self.loops
        for value in self._loop_values(command) or [UNKNOWN]:
            self.loops = {**saved, variable: value if len(value) < 4096 else UNKNOWN}
            self.run(command.bodies[0], UNKNOWN_LINES)
            if not self.analysis.spend():
                break
        self.loops = saved
        return UNKNOWN_LINES

    def _loop_values(self, command: CmdStatement) -> list[str]:
        options = [word.lower() for word in command.words[:-1]]
        text = self._expand(" ".join(command.items))
        if "/f" in options and text[:1] in ("'", "`"):
            inner = CmdWalker(self.analysis, self.scope)
            lines = inner.run_text(text[1:-1]).splitlines()
            return [line for line in lines if not any("tokens" in each for each in options)]
        if "/f" in options or "/l" in options:
            return []
        names = split_arguments(text.replace(",", " ").replace(";", " "))
        if "/r" not in options:
            found = [word for n in names for word in expand_word(self.analysis, self.scope, n)]
            wanted = "/d" in options
            return [w for w in found if w in names or os.path.isdir(self.locate(w)) == wanted]
        roots = [word.replace('"', "") for word in command.words[:-1] if len(word) != 2]
        root = self.locate(self._expand("".join(roots[:1])) or ".")
        selection = paths.PathFilter([], names, [])
        below = paths.descendants(self.analysis, root, hidden=False)
        below = [p for p in below if selection.allows(p) and os.path.isdir(p) == ("/d" in options)]
        return [*below, UNKNOWN]

    def simple(self, line: str, stdin: str) -> str:
        line = line.strip()
        size = len(line) - len(line.lower().lstrip("abcdefghijklmnopqrstuvwxyz"))
        name, rest = line[:size].lower(), line[size:]
        # A built-in needs no blank after it: `cd..`, `echo.`, `del/q`.
        if rest[:1] in " /,;=" or (name in ("cd", "echo") and rest[0] in ".\\(:"):
            if name in _BUILT_INS:
                return _BUILT_INS[name](self, name, rest)
            if name in FILE_COMMANDS:
                self.analysis.record_run([name, *split_arguments(rest)], self.scope.cwd)
                return FILE_COMMANDS[name](CmdArguments.from_line(self.analysis, self.scope, rest))
            if name in _READERS.split() and "/o" not in rest.lower().split():
                return UNKNOWN_LINES
        argv = split_arguments(line)
        if not argv:
            return ""
        if argv[0].lower().endswith((".bat", ".cmd")):
            path = self.locate(argv[0])
            # The content is dropped before the walk, so a batch file that calls itself ends.
            if (text := self.analysis.contents.pop(path, None)) is not None:
                self.analysis.effects.opaque = True
                return self.run_text(text, stdin)
        if program_name(argv[0]) not in ("cmd", "powershell", "pwsh"):
            argv[1:] = [
                w for word in argv[1:] for w in expand_word(self.analysis, self.scope, word)
            ]
        return run_native(self.analysis, self.scope, argv, stdin)

    def _change_folder(self, name: str, rest: str) -> str:
        rest = rest.strip()
        target = (rest[2:] if rest[:3].lower() == "/d " else rest).strip().replace('"', "")
        if name == "pushd":
            self.stack.append(self.scope.cwd)
        elif name == "popd" and self.stack:
            target = self.stack.pop()
        if not target:
            return self.scope.cwd + "\n"
        folder = self.locate(target) or UNKNOWN
        if paths.may_be_missing(self.analysis, folder):
            self.failed_cd_scopes = [*self.failed_cd_scopes, self.scope][:_MAX_STATES]
        self.analysis.record_folder(folder)
        self.scope = self.scope.move(UNKNOWN if UNKNOWN in folder else folder)
        return ""

    def _set(self, name: str, rest: str) -> str:
        rest = rest.strip()
        computed = rest[:1] == "/"
        rest = rest[2:].strip() if computed else rest
        if rest[:1] == '"':
            rest = rest[1:].rpartition('"')[0]
        variable, equals, value = rest.partition("=")
        if equals:
            self.scope = self.scope.assign(variable.upper(), UNKNOWN if computed else value)
        return UNKNOWN_LINES

    def _echo(self, name: str, rest: str) -> str:
        return "" if rest.strip().lower() in ("on", "off") else rest[1:] + "\n"

    def _call(self, name: str, rest: str) -> str:
        self.analysis.count_script(rest)
        self.analysis.descend()
        printed = self.simple(rest, UNKNOWN_LINES) if rest.strip()[:1] != ":" else ""
        self.analysis.depth -= 1
        return printed

    def _start(self, name: str, rest: str) -> str:
        rest = rest.strip()
        if rest[:1] == '"':  # the window's title
            rest = rest[1:].partition('"')[2]
        words = split_arguments(rest)[::-1]
        inner = CmdWalker(self.analysis, self.scope)
        waits = False
        while words and words[-1][:1] == "/" and words[-1][1:].isalpha():
            option = words.pop().lower()
            waits |= option in ("/w", "/wait")
            if option == "/d" and words:
                inner._change_folder("cd", words.pop())
        self.analysis.effects.background |= not waits
        return inner._call(name, _join(words[::-1]))


_BUILT_INS: dict[str, Callable[[CmdWalker, str, str], str]] = {
    **dict.fromkeys(("cd", "chdir", "popd", "pushd"), CmdWalker._change_folder),
    "call": CmdWalker._call,
    "echo": CmdWalker._echo,
    "set": CmdWalker._set,
    "start": CmdWalker._start,
}


def _join(words: list[str]) -> str:
    """The command line that a caller builds from separate arguments."""
    return " ".join(f'"{w}"' if (" " in w or not w) and '"' not in w else w for w in words)


def _line(args: list[str]) -> str | None:
    """The command line after `/c` or `/k`, which Git Bash users write as `//c`."""
    for pos, word in enumerate(args):
        switches = "/" + word.lstrip("/-")
        while switches[:1] == "/" and switches[1:2].lower() in ("a", "d", "q", "s", "u"):
            switches = switches[2:]
        if word[:1] in ("/", "-") and switches[:2].lower() in ("/c", "/k", "/r"):
            words = [switches[2:], *args[pos + 1 :]] if switches[2:] else args[pos + 1 :]
            line = words[0].strip() if len(words) == 1 else _join(words)
            first = line[1:].partition('"')[0]
            if line[:1] == '"' and not first.lower().endswith((".exe", ".bat", ".cmd")):
                head, _, tail = line[1:].rpartition('"')
                return head + tail
            return line
    return None


def _cmd(call: ProgramCall) -> None:
    line, stdin = _line(call.args), call.stdin
    if line is None:
        line, stdin = call.content("-"), UNKNOWN_LINES
    if line.strip() == UNKNOWN:
        call.mark_opaque()
        return
    call.wrapper = True
    call.output = CmdWalker(call.analysis, call.scope).run_text(line, stdin)


HANDLERS = {"cmd": _cmd}
