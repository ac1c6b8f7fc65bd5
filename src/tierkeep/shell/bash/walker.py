"""The bash walker: visits every branch of a script, tracking the shell's possible states."""

from __future__ import annotations

from tierkeep.shell.analysis import REFERENCE, UNKNOWN, UNKNOWN_LINES
from tierkeep.shell.bash import syntax
from tierkeep.shell.bash.builtins import BUILTINS, DECLARATIONS
from tierkeep.shell.bash.expansion import Expander
from tierkeep.shell.bash.parser import parse
from tierkeep.shell.bash.redirects import StandardInput, Streams
from tierkeep.shell.programs import ProgramCall, start_program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tierkeep.shell.analysis import Analysis, ShellScope
    from tierkeep.shell.model import Run

    # The states after success, and the states after failure.
    Outcome = tuple[list[ShellScope], list[ShellScope]]

_MAX_STATES = 8
_MAX_CACHED = 5000


def analyse(text: str, analysis: Analysis, scope: ShellScope) -> bool:
    """Record the effects of a whole command, and return the value for `Effects.plain`."""
    walker = BashWalker(analysis, UNKNOWN_LINES)
    walker.terminal_output = walker.output
    script = walker.parse(text)
    walker.run(script, scope)
    return _is_plain(script, analysis.effects.runs)


def run_script(text: str, analysis: Analysis, scope: ShellScope, stdin: str) -> str:
    """Analyse a script in a child shell, and return its output."""
    walker = BashWalker(analysis, stdin)
    walker.run(walker.parse(text), scope)
    return "".join(walker.output)


class BashWalker:
    __slots__ = (
        "aliases", "analysis", "decided", "entered", "functions", "input", "jumps", "locals",
        "outcome_cache", "output", "printed_file", "terminal_output", "traps",
    )  # fmt: skip

    def __init__(self, analysis: Analysis, stdin: str) -> None:
        self.analysis = analysis
        self.input = StandardInput(stdin)
        self.output: list[str] = []
        # The top-level output list, which no pipe or substitution reads.
        self.terminal_output: list[str] | None = None
        # The file that the last program printed, as in `cat fix.diff | patch`.
        self.printed_file = UNKNOWN
        self.functions: dict[str, syntax.Node] = {}
        self.aliases: dict[str, str] = {}
        self.traps: list[syntax.CommandList] = []
        # Function bodies already visited, each with whether a call of it is in progress.
        self.entered: dict[syntax.Node, bool] = {}
        self.locals: list[str] = []
        # States saved by `break`, `continue` or `return`, until their loop or function ends.
        self.jumps: list[ShellScope] = []
        # The last condition had a known result. Only then is the branch not taken skipped.
        self.decided = False
        # For each node: the scope and layout version of its last visit, its outcome and output.
        self.outcome_cache: dict[syntax.Node, tuple[ShellScope, int, Outcome, str]] = {}

    def parse(self, text: str) -> syntax.CommandList:
        self.analysis.count_script(text)
        script, unparsed = parse(text, max(self.analysis.depth - 1, 0))
        for piece in unparsed:
            self.analysis.record_unparsed(piece)
        return script

    def run(self, script: syntax.CommandList, scope: ShellScope) -> None:
        scopes = self._all_states(self.walk(script, [scope]))
        for trap in self.traps[:]:
            self.walk(trap, scopes)

    def walk(self, node: syntax.Node, scopes: list[ShellScope]) -> Outcome:
        if not self.analysis.spend() and scopes:
            return self._walk_once(node, scopes[0])
        visit = _VISITORS[type(node)]
        succeeded: list[ShellScope] = []
        failed: list[ShellScope] = []
        for scope in scopes:
            success, failure = visit(self, node, scope)
            succeeded += success
            failed += failure
        return self._merge(succeeded), self._merge(failed)

    def _walk_once(self, node: syntax.Node, scope: ShellScope) -> Outcome:
        """Walk a node after the budget is exhausted, reusing the outcome of an identical visit."""
        layout = self.analysis.layout_version()
        last = self.outcome_cache.get(node)
        if last and last[1] == layout and last[0].equals(scope):
            self.output.append(last[3])
            self.decided = False
            return last[2]
        printed = len(self.output)
        success, failure = _VISITORS[type(node)](self, node, scope)
        outcome = self._merge(success), self._merge(failure)
        if len(self.outcome_cache) > _MAX_CACHED:
            self.outcome_cache.clear()
        self.outcome_cache[node] = scope, layout, outcome, "".join(self.output[printed:])
        return outcome

    def _merge(self, scopes: list[ShellScope]) -> list[ShellScope]:
        if len(scopes) < 2:
            return scopes
        if len(scopes) == 2 and scopes[0] is scopes[1]:
            return scopes[:1]
        distinct: list[ShellScope] = []
        for scope in scopes:
            if not any(map(scope.equals, distinct)):
                if len(distinct) == _MAX_STATES:
                    self.analysis.effects.opaque = True
                    break
                distinct.append(scope)
        return distinct

    def _all_states(self, outcome: Outcome) -> list[ShellScope]:
        return self._merge(outcome[0] + outcome[1])

    def _branch(
        self, node: syntax.Node, scopes: list[ShellScope], others: list[ShellScope]
    ) -> Outcome:
        """Walk a branch. A seemingly unreachable one still records effects, but no states."""
        if scopes:
            return self.walk(node, scopes)
        if not self.decided:
            jumps = len(self.jumps)
            self._capture(node, others[:1], self.input)
            del self.jumps[jumps:]
            self.decided = False
        return [], []

    def _capture(self, node: syntax.Node, scopes: list[ShellScope], stdin: StandardInput) -> str:
        saved = self.input, self.output
        self.input, self.output = stdin, []
        self.walk(node, scopes)
        printed = "".join(self.output)
        self.input, self.output = saved
        return printed

    def substitute(self, part: syntax.Substitution, scope: ShellScope) -> str:
        stdin = StandardInput(UNKNOWN_LINES) if part.kind == ">" else self.input
        printed = self._capture(part.body, [scope], stdin)
        if part.kind == "$":
            return printed.rstrip("\n").replace("\0", "")
        name = f"/dev/fd/{63 + len(self.analysis.contents)}"
        self.analysis.record_content(self.analysis.locate(scope.cwd, name), printed)
        return name

    def _block(self, node: syntax.CommandList, scope: ShellScope) -> Outcome:
        self.analysis.descend()
        last = scopes = [scope]
        outcome: Outcome = scopes, []
        for statement in node.statements:
            outcome = self._branch(statement, scopes, last)
            last, scopes = scopes or last, self._all_states(outcome)
        self.analysis.depth -= 1
        return outcome

    def _chain(self, node: syntax.AndOrList, scope: ShellScope) -> Outcome:
        success, failure = self.walk(node.first, [scope])
        for operator, command in node.rest:
            if success and failure:
                self.output.append(UNKNOWN_LINES)
            if operator == "&&":
                success, failed = self._branch(command, success, failure or [scope])
                failure = self._merge(failure + failed)
            else:
                succeeded, failure = self._branch(command, failure, success or [scope])
                success = self._merge(success + succeeded)
        return success, failure

    def _pipeline(self, node: syntax.PipeSequence, scope: ShellScope) -> Outcome:
        if len(node.commands) == 1:
            success, failure = self.walk(node.commands[0], [scope])
            return (failure, success) if node.negated else (success, failure)
        stdin = self.input
        for command in node.commands:
            self.printed_file = UNKNOWN
            stdin = StandardInput(self._capture(command, [scope], stdin), self.printed_file)
        self.output.append(stdin.text)
        self.decided = False
        return [scope], [scope]

    def _subshell(self, node: syntax.Subshell, scope: ShellScope) -> Outcome:
        self.analysis.effects.background |= node.background
        self.walk(node.body, [scope])
        self.decided = False
        return [scope], [scope]

    def _if(self, node: syntax.IfClause, scope: ShellScope) -> Outcome:
        outcomes = []
        remaining = [scope]
        decided = True
        for condition, body in node.branches:
            taken, remaining = self._branch(condition, remaining, [scope])
            decided &= self.decided
            if taken and remaining:
                self.output.append(UNKNOWN_LINES)
            outcomes.append(self._branch(body, taken, [scope]))
            self.decided = decided
        outcomes.append(self._branch(node.otherwise, remaining, [scope]))
        self.decided = decided
        succeeded = [state for success, _ in outcomes for state in success]
        return succeeded, [state for _, failure in outcomes for state in failure]

    def _pop_jumps(self, since: int) -> list[ShellScope]:
        jumped = self.jumps[since:]
        del self.jumps[since:]
        return jumped

    def _iterate(
        self, body: syntax.Node, scopes: list[ShellScope], before: ShellScope
    ) -> list[ShellScope]:
        jumps = len(self.jumps)
        success, failure = self._branch(body, scopes, [before])
        return self._merge(success + failure + self._pop_jumps(jumps))

    def _while(self, node: syntax.WhileClause, scope: ShellScope) -> Outcome:
        scopes = [scope]
        left: list[ShellScope] = []
        writes = len(self.analysis.effects.writes)
        while True:
            read = self.input.pos
            success, failure = self.walk(node.condition, scopes)
            if node.until:
                success, failure = failure, success
            left = self._merge(left + failure)
            # The body may change the condition, so it is known to be false only at end of input.
            self.decided = not success and read > 0
            scopes = self._iterate(node.body, success, scope)
            if not scopes or self.input.pos == read or not self.analysis.spend():
                break
        self.decided = False
        if self.input.pos == read and len(self.analysis.effects.writes) > writes:
            self.analysis.effects.opaque = True  # later turns may write to other paths
        after = self._merge(left + scopes) or [scope]
        return after, after

    def _for(self, node: syntax.ForClause, scope: ShellScope) -> Outcome:
        values = Expander(self, scope).arguments(node.words)
        scopes = [scope]
        for value in values or [UNKNOWN]:
            scopes = [each.assign(node.name, value) for each in scopes]
            scopes = self._iterate(node.body, self._merge(scopes), scope) or [scope]
            if not self.analysis.spend():
                break
        self.decided = False
        return scopes, scopes

    def _case(self, node: syntax.CaseClause, scope: ShellScope) -> Outcome:
        from tierkeep.shell.bash.conditions import matches

        expander = Expander(self, scope)
        subject = expander.string(node.subject)
        after: list[ShellScope] = []
        falls_through = False
        for patterns, body, ending in node.arms:
            results = [matches(subject, expander.pattern(word)) for word in patterns]
            if falls_through or True in results or None in results:
                after = self._merge(after + self._all_states(self.walk(body, [scope])))
                falls_through = ending == ";&"
                if True in results and ending == ";;":
                    self.decided = UNKNOWN not in subject
                    return after, after
        self.decided = False
        return [*after, scope], [*after, scope]

    def _condition(self, node: syntax.TestCommand, scope: ShellScope) -> Outcome:
        from tierkeep.shell.bash.conditions import evaluate

        expander = Expander(self, scope)
        words: list[str] = []
        for word in node.words:
            is_pattern = words[-1:] in (["="], ["=="], ["!="], ["=~"])
            words.append(expander.pattern(word) if is_pattern else expander.string(word))
        scope = expander.scope
        return self.decide(evaluate(self.analysis, scope.cwd, words, patterns=True), scope)

    def decide(self, result: bool | None, scope: ShellScope) -> Outcome:
        self.decided = result is not None
        return ([] if result is False else [scope]), ([] if result else [scope])

    def _function(self, node: syntax.FunctionDefinition, scope: ShellScope) -> Outcome:
        self.functions[node.name] = node.body
        self.outcome_cache.clear()
        return [scope], []

    def _redirected(
        self, node: syntax.RedirectedCommand | syntax.SimpleCommand, scope: ShellScope
    ) -> Outcome:
        expander = Expander(self, scope)
        if not node.redirects and isinstance(node, syntax.SimpleCommand):
            return self._execute(node, expander)
        saved = self.input, self.output
        streams = Streams(expander, self.input, self.output)
        for redirect in node.redirects:
            streams.redirect(redirect)
        self.input, self.output = streams.input, streams.output
        if isinstance(node, syntax.SimpleCommand):
            outcome = self._execute(node, expander)
        else:
            outcome = self.walk(node.body, [scope])
        streams.close()
        self.input, self.output = saved
        return outcome

    def _execute(self, node: syntax.SimpleCommand, expander: Expander) -> Outcome:
        words, assignments = node.words, node.assignments
        declaring = bool(words) and syntax.bare_prefix(words[0]) in DECLARATIONS
        if declaring:
            assignments = assignments + [word for word in words if syntax.is_assignment(word)]
            words = [word for word in words if not syntax.is_assignment(word)]
            if syntax.bare_prefix(words[0]) == "local":
                self.locals += [
                    syntax.bare_prefix(word).partition("=")[0] for word in node.words[1:]
                ]
        argv = expander.arguments(words)
        before = expander.scope
        refers = declaring and _declares_references(argv)
        for word in assignments:
            if refers:
                name, _, target = expander.string(word).partition("=")
                expander.scope = expander.scope.assign(name, REFERENCE + target, follow=False)
            else:
                expander.assign(word)
        if not argv:
            self.decided = False
            if not assignments and [each.operator for each in node.redirects] == ["<"]:
                self.output.append(self.input.text)  # `$(<file)`
            return [expander.scope], []
        success, failure = self.command(argv, expander.scope)
        if assignments and not declaring:
            names = [syntax.bare_prefix(word).partition("=")[0] for word in assignments]
            return _restore(success, before, names), _restore(failure, before, names)
        return success, failure

    def command(self, argv: list[str], scope: ShellScope, functions: bool = True) -> Outcome:
        name = argv[0]
        if name not in ("break", "continue", "return", "exit"):
            self.decided = False
        if functions and name in self.aliases:
            # Alias expansion may be on or off, so the command is analysed both ways.
            text = self.aliases.pop(name)
            self.walk(self.parse(text + ' "$@"'), [scope.assign("@", tuple(argv[1:]))])
            self.aliases[name] = text
            self.decided = False
        if functions and name in self.functions:
            return self._call_function(self.functions[name], argv, scope)
        if name in BUILTINS:
            return BUILTINS[name](self, argv, scope)
        stdin = self.input
        text = stdin.text if not stdin.pos else UNKNOWN_LINES
        call = ProgramCall(self.analysis, argv, scope, text)
        call.output_used = self.output is not self.terminal_output
        call.stdin_file = stdin.file
        start_program(call)
        self.printed_file = call.printed_file
        self.output.append(call.output)
        succeeds = call.succeeds or name in (":", "true")
        return ([] if name == "false" else [scope]), ([] if succeeds else [scope])

    def _call_function(self, body: syntax.Node, argv: list[str], scope: ShellScope) -> Outcome:
        if body in self.entered and (self.entered[body] or not self.analysis.spend()):
            self.analysis.effects.opaque = True
            return [scope], [scope]
        self.entered[body] = True
        outer, self.locals = self.locals, ["@"]
        jumps = len(self.jumps)
        success, failure = self.walk(body, [scope.assign("@", tuple(argv[1:]))])
        returned = self._pop_jumps(jumps)
        names, self.locals = self.locals, outer
        self.entered[body] = self.decided = False
        success, failure = success + returned, failure + returned
        return _restore(success, scope, names), _restore(failure, scope, names)


def _is_plain(script: syntax.CommandList, runs: list[Run]) -> bool:
    # With a wrapper, brace expansion or inline code, the recorded run differs from the text.
    return len(runs) == 1 and [_literal_argv(node) for node in script.statements] == [runs[0].argv]


def _literal_argv(node: syntax.Node) -> list[str] | None:
    if not isinstance(node, syntax.SimpleCommand) or node.assignments or not node.words:
        return None
    if not all(map(_is_literal, node.words)) or not all(map(_is_harmless, node.redirects)):
        return None
    return [
        "".join(part.text for part in word if isinstance(part, syntax.TextPart))
        for word in node.words
    ]


def _is_literal(word: syntax.Word) -> bool:
    return all(
        isinstance(part, syntax.TextPart)
        and UNKNOWN not in part.text
        and (part.quoted or not any(wildcard in part.text for wildcard in "*?[("))
        for part in word
    )


def _is_harmless(redirect: syntax.IoRedirect) -> bool:
    if redirect.operator in ("<<", "<<-", "<<<"):
        return redirect.descriptor in ("", "0") and _is_literal(redirect.target)
    spelling = redirect.descriptor + redirect.operator + syntax.bare_prefix(redirect.target)
    return spelling == "2>&1" and len(redirect.target) == 1


def _declares_references(argv: list[str]) -> bool:
    """Whether this is `declare -n` or the like. For `export` and `readonly`, `-n` differs."""
    flagged = any(word.startswith("-") and "n" in word for word in argv[1:])
    return flagged and argv[0] not in ("export", "readonly")


def _restore(scopes: list[ShellScope], before: ShellScope, names: list[str]) -> list[ShellScope]:
    restored = []
    for scope in scopes:
        variables = dict(scope.variables)
        for name in names:
            variables.pop(name, None)
            if name in before.variables:
                variables[name] = before.variables[name]
        restored.append(type(scope)(scope.cwd, variables))
    return restored


_VISITORS: dict[type, Callable[[BashWalker, Any, ShellScope], Outcome]] = {
    syntax.CommandList: BashWalker._block,
    syntax.CaseClause: BashWalker._case,
    syntax.AndOrList: BashWalker._chain,
    syntax.TestCommand: BashWalker._condition,
    syntax.ForClause: BashWalker._for,
    syntax.FunctionDefinition: BashWalker._function,
    syntax.IfClause: BashWalker._if,
    syntax.PipeSequence: BashWalker._pipeline,
    syntax.RedirectedCommand: BashWalker._redirected,
    syntax.SimpleCommand: BashWalker._redirected,
    syntax.Subshell: BashWalker._subshell,
    syntax.WhileClause: BashWalker._while,
}
