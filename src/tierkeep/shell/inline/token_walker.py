"""The walker for JavaScript, Perl, PHP and Ruby: finds calls and evaluates their arguments."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES, parse_count
from tierkeep.shell.inline.languages import JAVASCRIPT
from tierkeep.shell.inline.lexer import Token, interpret_escapes, tokenize
from tierkeep.shell.inline.operations import expand_glob, perform

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.inline.languages import Language
    from tierkeep.shell.programs import ProgramCall

    # One string, the items of a list, or the strings that a loop variable takes in turn.
    Value = list[str]

_END = Token("operator", ";")
_MAX_CHOICES = 100
_MAX_ARROW_TOKENS = 20
_CONDITIONS = ("filter", "grep", "if", "reject", "select", "unless")
_ENVIRONMENTS = ("$ENV", "ENV", "env")
_LOOPS = ("each", "forEach", "map")
_NOT_VARIABLES = ("async", "do", "function")


class TokenWalker:
    __slots__ = (
        "aliases", "call", "code", "functions", "language", "named", "pos", "starts_programs",
        "tokens", "variables",
    )  # fmt: skip

    def __init__(
        self, call: ProgramCall, language: Language, code: str, arguments: list[str]
    ) -> None:
        self.call = call
        self.language = language
        self.code = code
        self.starts_programs = any(name in code for name in ("child_process", "shelljs", "Kernel"))
        self.tokens: list[Token] = []
        self.pos = 0
        self.variables: dict[str, Value] = {
            **dict.fromkeys(("$ARGV", "@ARGV", "ARGV"), arguments),
            **{name: [call.name, *arguments] for name in ("$argv", "argv")},
            **{name: [call.scope.cwd] for name in ("__dirname", "__dir__", "__DIR__")},
        }
        # JavaScript's own functions, each with its parameters and body, and renamed imports.
        self.functions: dict[str, tuple[list[str], list[Token]]] = {}
        self.aliases: dict[str, str] = {}
        # Options given by name to the call being read, such as `cwd`.
        self.named: dict[str, Value] = {}

    def run(self) -> None:
        self.call.analysis.count_script(self.code)
        self._items(tokenize(self.code, self.language.syntax))

    def _peek(self, ahead: int = 0) -> Token:
        pos = self.pos + ahead
        return self.tokens[pos] if pos < len(self.tokens) else _END

    def _next(self) -> Token:
        self.pos += 1
        return self._peek(-1)

    def _items(self, tokens: list[Token]) -> list[Value]:
        """Walk the tokens of a bracketed group, and return its comma-separated values."""
        saved = self.tokens, self.pos
        self.tokens, self.pos = tokens, 0
        items: list[list[Value]] = [[]]
        while self.pos < len(tokens):
            if self._peek().kind != "operator":
                items[-1].append(self._expression())
            elif (operator := self._next().word) == ",":
                items.append([])
            elif operator not in ("\n", "*", "."):
                items[-1].append([UNKNOWN])
        self.tokens, self.pos = saved
        return [item[0] if len(item) == 1 else [UNKNOWN] for item in items if item]

    def _expression(self) -> Value:
        names = []
        while self._peek().kind != "operator" and self._peek(1).word in ("=", ":", "of", "in"):
            if self._peek().kind == "group":
                break
            names.append((self._next().text, self._next().word))
        if self.language is JAVASCRIPT:
            self._record_definition(*names[-1] if names else ("", ""))
        value = [UNKNOWN] if self._peek().kind == "operator" else self._chain()
        while self._peek().word == self.language.concatenation and self._peek(1).kind != "operator":
            self.pos += 1
            value = self._product(value, "", self._chain())
        if self._peek().word == "+=":
            self.variables.pop(self._peek(-1).text, None)
        elif self._peek().word == "as":
            self.variables[self._peek(1).text] = value
        for name, operator in names:
            (self.named if operator == ":" else self.variables)[name] = value
        return [] if names and names[0][1] == ":" else value

    def _record_definition(self, name: str, operator: str) -> None:
        if self._peek().word == "async" and self._peek(1).kind != "operator":
            self.pos += 1
        if operator == ":" and self._operation_for("", name.removesuffix("Sync")):
            self.aliases[self._peek().word] = name
            return
        if self._peek().word == "function" and self._peek(1).kind == "name":
            name, head, body = self._peek(1).text, self._peek(2), [self._peek(3)]
            if head.word == "(":
                self.pos += 2
        elif operator == "=" and self._peek(1).word == "=>":
            head, body = self._peek(), self.tokens[self.pos + 2 : self.pos + _MAX_ARROW_TOKENS]
            body = body[: next((n for n, t in enumerate(body) if t.word in (";", ",")), None)]
        else:
            return
        parameters = [token.text for token in head.children or [head] if token.kind == "name"]
        self.functions[name] = parameters, body
        for parameter in parameters:
            self.variables.pop(parameter, None)

    def _call_function(self, name: str, arguments: list[Value]) -> None:
        # The function is removed during its own call, so that recursion ends.
        parameters, body = self.functions.pop(name)
        if self.call.analysis.spend(1 + len(self.code) // 64):
            self.variables.update(zip(parameters, arguments, strict=False))
            self._items(body)
        self.functions[name] = parameters, body

    def _product(self, left: Value, separator: str, right: Value) -> Value:
        left, right = left[:_MAX_CHOICES], right[:_MAX_CHOICES]
        size = sum(map(len, left)) * len(right) + sum(map(len, right)) * len(left)
        if not self.call.analysis.spend(len(left) * len(right) + size // 64):
            return [UNKNOWN]
        if separator:
            return [os.path.join(a, b) for a in left for b in right]
        return [a + b for a in left for b in right]

    def _chain(self) -> Value:
        """A value with the calls, members and subscripts that follow it."""
        token = self._next()
        owner = token.word or "literal"
        value = self._name(token.text, "", []) if token.kind == "name" else self._literal(token)
        if token.word == "require" and self._peek(-1).children:
            owner = self._peek(-1).children[0].text.removeprefix("node:")
        members = ("->", "::") if self.language.concatenation == "." else (".", "::")
        while True:
            following = self._peek()
            if following.word in members and self._peek(1).kind == "name":
                self.pos += 1
                name = self._next().text
                value = self._name(name, owner, value)
                owner = owner if name == "new" else name
            elif following.word == "[" and self._peek(1).word == "(" and following.children:
                self._flatten(self._next())
                value = self._name(following.children[0].text, owner, value)
            elif following.word == "[" or (following.word == "{" and owner == "$ENV"):
                keys = self._flatten(self._next())
                value = self._subscript(owner, value, following.children[0].text if keys else "")
            else:
                return value

    def _flatten(self, group: Token) -> Value:
        items = self._items(group.children)
        within_budget = self.call.analysis.spend(sum(map(len, items)) // 8)
        return [text for item in items for text in item] if within_budget else [UNKNOWN]

    def _subscript(self, owner: str, value: Value, key: str) -> Value:
        if owner in _ENVIRONMENTS:
            return [self.call.variable(key) or UNKNOWN]
        if owner == "Dir":
            return self._glob([key])
        index = parse_count(key, len(value))
        return value[index : index + 1] or [UNKNOWN]

    def _literal(self, token: Token) -> Value:
        if token.kind == "group":
            value = self._flatten(token)
            return [] if token.word == "{" else value
        if token.kind == "words":
            return token.text.split()
        value = [interpret_escapes(token.text)]
        if token.kind != "string":
            value = self._interpolate(value[0])
        if token.kind != "command":
            return value
        self._apply("shell", [value])
        return [UNKNOWN]

    def _interpolate(self, text: str) -> Value:
        marker = self.language.markers
        head, *pieces = text.split(marker)
        value = [head]
        for piece in pieces:
            if marker != "$" or piece.startswith("{"):
                name, _, rest = piece.removeprefix("{").partition("}")
            else:
                end = next((n for n, c in enumerate(piece) if not (c.isalnum() or c == "_")), None)
                name, rest = piece[:end], "" if end is None else piece[end:]
            known = self.variables.get("$" + name if marker == "$" else name, [UNKNOWN])
            if rest.startswith("[") and marker == "$":
                index, _, rest = rest[1:].partition("]")
                known = self._subscript(name, known, index)
            value = self._product(self._product(value, "", known), "", [rest])
        return value

    def _name(self, name: str, owner: str, receiver: Value) -> Value:
        if owner in _ENVIRONMENTS:
            return [self.call.variable(name) or UNKNOWN]
        self._bind_loop(name, receiver)
        if name == "$" and self._peek().kind == "template":
            self._apply("shell", [self._literal(self._next())])
        if name == "shift" and not owner:
            first, *rest = self.variables["@ARGV"][:_MAX_CHOICES] or [UNKNOWN]
            self.variables["@ARGV"] = rest
            return [first]
        operation = self._operation_for(owner, self.aliases.get(name, name).removesuffix("Sync"))
        outer, self.named = self.named, {}
        arguments = []
        if self._peek().word == "(":
            arguments = self._items(self._next().children)
        elif operation and self.language.bare_calls:
            arguments = self._bare_arguments()
        if owner == "Pathname" and name != "new":
            arguments = [receiver, *arguments]
        value = self.variables.get(name, [UNKNOWN])
        if name in self.functions and not owner and arguments:
            self._call_function(name, arguments)
        elif operation and (arguments or operation == "cwd"):
            value = self._apply(operation, arguments)
        elif name == "join" and arguments and arguments[0] in (["/"], [" "], [""]):
            within_budget = self.call.analysis.spend(sum(len(text) + 8 for text in receiver) // 64)
            value = [arguments[0][0].join(receiver) if within_budget else UNKNOWN]
        self.named = outer
        return value

    def _operation_for(self, owner: str, name: str) -> str:
        operations = self.language.operations
        if self.language is JAVASCRIPT and not owner and name == "join":
            return "join"
        if name == "exec" and owner and not self.starts_programs:
            return ""  # regular expressions and databases have an `exec` too
        if owner == "Pathname" and name != "new":
            owner = "File"
        return operations.get(f"{owner}.{name}") or operations.get(name, "")

    def _bare_arguments(self) -> list[Value]:
        # In Perl's `unlink $_ for LIST`, the loop comes after the call.
        ahead = 1 if self._peek().word == "$_" else 0
        if self._peek(ahead).word in ("for", "foreach"):
            self.pos += ahead + 1
            return [self._nested_expression()]
        arguments = []
        while self._peek().kind != "operator":
            if self._peek().word == "my":
                self.pos += 1
            arguments.append(self._nested_expression())
            if self._peek().word not in (",", "=>"):
                break
            self.pos += 1
        return arguments

    def _nested_expression(self) -> Value:
        self.call.analysis.descend()
        value = self._expression()
        self.call.analysis.depth -= 1
        return value

    def _bind_loop(self, name: str, receiver: Value) -> None:
        if name in _LOOPS:
            near = self._peek().children[:4] or self.tokens[self.pos : self.pos + 4]
            flat = [each for token in near for each in token.children[:1] or [token]]
            names = [t.text for t in flat if t.kind == "name" and t.text not in _NOT_VARIABLES]
            self.variables["".join(names[:1])] = receiver
        elif name in ("for", "foreach") and self.language.concatenation == ".":
            if self._peek().word == "my":
                self.pos += 1
            variable = self._next().text if self._peek().kind == "name" else "$_"
            if self._peek().word == "(":
                self.variables[variable] = self._flatten(self._next())

    def _glob(self, patterns: Value) -> Value:
        # A condition in the code may select among the matches, so they are unknown.
        if not self.call.analysis.spend(len(self.code) // 256) or any(
            word in self.code for word in _CONDITIONS
        ):
            return [UNKNOWN]
        return [name for pattern in patterns for name in expand_glob(self.call, pattern)]

    def _apply(self, operation: str, arguments: list[Value]) -> Value:
        call = self.call
        first, second, *_ = [*arguments, [UNKNOWN], [UNKNOWN]]
        if operation == "cwd":
            return [call.scope.cwd]
        if operation == "same":
            return first
        if operation == "glob":
            return self._glob(first)
        if operation == "join":
            for argument in arguments[1:]:
                first = self._product(first, "/", argument)
            return first
        size = sum(len(text) // 64 + 1 for argument in arguments for text in argument)
        if not call.analysis.spend(size):
            return [UNKNOWN]
        everything = [text for argument in arguments for text in argument]
        if operation in ("shell", "spawn", "system"):
            self._start(operation, first, everything)
        elif operation == "perl_open":
            self._perl_open("".join(second[:1]).strip(), everything[2:])
        elif operation == "sysopen" and any(flag in self.code for flag in ("O_WRONLY", "O_RDWR")):
            call.write("write", *second)
        elif operation == "write_all":
            call.write("write", *everything[1:])
        else:
            mode = "".join((self.named.get("mode") or second)[:1])
            for path in everything if operation in ("remove", "erase") else first:
                perform(call, operation, path, mode)
        return [UNKNOWN]

    def _start(self, operation: str, first: Value, everything: Value) -> None:
        folder = "".join((self.named.get("cwd") or self.named.get("chdir") or [])[:1])
        argv = everything + self.named.get("args", [])
        if operation == "shell" or (operation == "system" and len(argv) == 1):
            for text in first:
                self.call.run_shell(text, folder=folder)
        elif "shell" in self.named:
            self.call.run_shell(" ".join(argv), folder=folder)
        else:
            self.call.run(argv, UNKNOWN_LINES, folder)

    def _perl_open(self, mode: str, rest: Value) -> None:
        if mode.startswith((">", "+")):
            self.call.write("write", *(rest or [mode.lstrip("+<> ")]))
        elif mode.startswith("|") or mode.endswith("|"):
            command = rest or [mode.strip("| ")]
            self._start("system", command, command)
