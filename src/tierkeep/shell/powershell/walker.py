"""The PowerShell walker: visits every branch of a script, tracking its possible states."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, join_lines
from tierkeep.shell.powershell import paths, syntax
from tierkeep.shell.powershell.commands import is_plain, run_command
from tierkeep.shell.powershell.evaluator import assign, binary, evaluate
from tierkeep.shell.powershell.parser import parse
from tierkeep.shell.powershell.state import PwshState, merge, same_state
from tierkeep.shell.powershell.values import as_list, as_text, as_texts, truth, within_budget
from tierkeep.shell.programs import ProgramCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from tierkeep.shell.analysis import Analysis, ShellScope
    from tierkeep.shell.model import Action
    from tierkeep.shell.powershell.values import Value

_MAX_ITERATIONS = 64
_MAX_CACHED = 5000


def analyse(text: str, analysis: Analysis, scope: ShellScope) -> bool:
    """Record the effects of a whole command, and return the value for `Effects.plain`."""
    walker = PwshWalker(analysis, scope)
    script = walker.parse(text)
    walker.run(script.body)
    return is_plain(walker, script)


class PwshWalker:
    """`state` is the current state. `forks` are alternatives, walked from the next statement on."""

    __slots__ = (
        "analysis", "definitions", "entered", "forks", "jumps", "outer_variables", "output",
        "output_cache", "process_folder", "scripts", "state", "state_cache", "stopped", "visited",
    )  # fmt: skip

    def __init__(self, analysis: Analysis, scope: ShellScope) -> None:
        self.analysis: Analysis = analysis
        self.state: PwshState = PwshState(scope, {})
        self.forks: list[PwshState] = []
        self.output: list[Value] = []
        # .NET resolves paths from the process's folder, which Set-Location does not change.
        self.process_folder: str = scope.cwd
        # Functions as their scripts, and aliases as the names that they stand for.
        self.definitions: dict[str, Value] = {}
        self.scripts: dict[str, syntax.ScriptBlock] = {}
        # Script blocks already visited, each with whether a call of it is in progress.
        self.entered: dict[syntax.ScriptBlock, bool] = {}
        # The statements that `walk_unreachable` has already analysed.
        self.visited: set[tuple[syntax.AstNode, int]] = set()
        # For each statement: the state and layout version of its last visit, and the result.
        self.state_cache: dict[syntax.AstNode, tuple[PwshState, int, list[PwshState]]] = {}
        # For each command that changed no state: the inputs of its last visit, and its output.
        self.output_cache: dict[syntax.AstNode, tuple[object, list[Value]]] = {}
        # Variables that were set in an outer scope, and so outlive a call.
        self.outer_variables: set[str] = set()
        # States saved by `break`, `continue` or `return`, until their loop or function ends.
        self.jumps: list[tuple[str, PwshState]] = []
        self.stopped = False

    def parse(self, text: str) -> syntax.ScriptBlock:
        if text not in self.scripts:
            self.analysis.count_script(text)
            self.scripts[text], rest = parse(text, self.analysis.depth)
            if rest:
                self.analysis.record_unparsed(rest)
            self.analysis.effects.opaque |= UNKNOWN in text
        return self.scripts[text]

    def define(self, name: str, meaning: Value) -> None:
        self.definitions[name.lower()] = meaning
        self.state_cache.clear()
        self.output_cache.clear()

    def locate(self, text: str) -> str:
        return paths.locate(self.analysis, self.state.scope, text)

    def expand(self, text: str, hidden: bool = False) -> list[str]:
        return paths.expand(self.analysis, self.state.scope, text, hidden)

    def write(self, action: Action, *located: str) -> None:
        for path in located:
            self.analysis.write(action, self.state.scope.cwd, path)

    def write_text(self, path: str, values: Value, append: bool = False) -> None:
        """Write a file and remember its text, which the command may go on to run."""
        earlier = self.analysis.content(path, path) if append and path else ""
        self.write("write", path)
        if path and UNKNOWN not in path:
            lines = as_texts(within_budget(self.analysis, values))
            self.analysis.record_content(path, earlier + join_lines(lines))

    def emulate(self, *argv: str) -> None:
        """Record the effects of an equivalent Unix command, without adding it to `runs`."""
        ProgramCall(self.analysis, ["pwsh"], self.state.scope, "").emulate(*argv)

    def walk(self, body: list[syntax.AstNode], states: list[PwshState]) -> list[PwshState]:
        """Walk `body` from each of `states`, and return the resulting states. `state` is kept."""
        saved = self.state, self.forks
        self.analysis.descend()
        for pos, node in enumerate(body):
            if not states:
                self.walk_unreachable(body[pos:])
                break
            if self.analysis.spend(len(states)):
                states = self.merge([each for state in states for each in self._step(node, state)])
            elif self.analysis.depth == 1:
                states = self._step_once(node, states[0])
            else:
                states = self.merge(self._step(node, states[0]))
        self.analysis.depth -= 1
        self.state, self.forks = saved
        return states

    def _step(self, node: syntax.AstNode, state: PwshState) -> list[PwshState]:
        self.state, self.forks = state, []
        _STATEMENTS.get(type(node), PwshWalker._expression)(self, node)
        stopped, self.stopped = self.stopped, False
        return self.forks if stopped else [self.state, *self.forks]

    def _step_once(self, node: syntax.AstNode, state: PwshState) -> list[PwshState]:
        """Walk a top-level statement after the budget is exhausted, caching the result."""
        layout = self.analysis.layout_version()
        last = self.state_cache.get(node)
        if last and last[1] == layout and same_state(last[0], state):
            return last[2]
        after = self.merge(self._step(node, state))
        if len(self.state_cache) > _MAX_CACHED:
            self.state_cache.clear()
        self.state_cache[node] = state, layout, after
        return after

    def merge(self, states: list[PwshState]) -> list[PwshState]:
        if len(states) < 2:
            return states
        if not self.analysis.spend(len(states) // 2):
            return [states[0].widen(states[-1])]
        states, overflowed = merge(states)
        self.analysis.effects.opaque |= overflowed
        return states

    def set_states(self, states: list[PwshState]) -> None:
        states = self.merge(states)
        if states:
            self.state = states[0]
            self.forks += states[1:]

    def run(self, body: list[syntax.AstNode]) -> None:
        self.set_states(self.walk(body, [self.state]))

    def capture(self, body: list[syntax.AstNode]) -> list[Value]:
        saved, self.output = self.output, []
        self.run(body)
        captured, self.output = self.output, saved
        return captured

    def walk_unreachable(self, body: list[syntax.AstNode]) -> None:
        """Record the effects of seemingly unreachable code, with all variables unknown."""
        if body and (body[0], len(body)) not in self.visited:
            self.visited.add((body[0], len(body)))
            saved, self.output = self.output, []
            jumps = len(self.jumps)
            self.walk(body, [self.state.with_variables({})])
            del self.jumps[jumps:]
            self.output = saved

    def invoke(
        self, script: syntax.ScriptBlock, variables: dict[str, Value], local: bool = True
    ) -> list[Value]:
        """Walk a script block with some variables set, and return its output."""
        if script in self.entered and (self.entered[script] or not self.analysis.spend()):
            self.analysis.effects.opaque = True
            return [UNKNOWN]
        self.entered[script] = True
        before, saved, self.output = self.state, self.output, []
        jumps = len(self.jumps)
        for name, value in variables.items():
            self.state = self.state.assign(name, value)
        for declared in script.parameters:
            if declared.name not in variables:
                default = evaluate(self, declared.default) if declared.default else None
                self.state = self.state.assign(declared.name, default)
        states = self.walk(script.body, [self.state])
        states = states + self._pop_jumps(jumps, "break continue return")
        self.state = before
        names = None if local else variables
        self.set_states([self._restore_variables(state, before, names) for state in states])
        captured, self.output = self.output, saved
        self.entered[script] = False
        return captured

    def _restore_variables(
        self, state: PwshState, before: PwshState, names: Iterable[str] | None
    ) -> PwshState:
        """Restore the named variables or, given None, all but those set in an outer scope."""
        if names is None:
            outer = self.outer_variables
            kept = {name: value for name, value in state.variables.items() if name in outer}
            return state.with_variables({**before.variables, **kept})
        variables = dict(state.variables)
        for name in names:
            variables.pop(name, None)
            if name in before.variables:
                variables[name] = before.variables[name]
        return state.with_variables(variables)

    def _pop_jumps(self, since: int, keywords: str) -> list[PwshState]:
        jumps = self.jumps[since:]
        self.jumps[since:] = [jump for jump in jumps if jump[0] not in keywords][:8]
        return [state for keyword, state in jumps if keyword in keywords]

    def _end_statement(self, states: list[PwshState]) -> None:
        """Continue from `states`. If there are none, every branch jumped and the block stops."""
        self.set_states(states)
        self.stopped = not states

    def _expression(self, node: syntax.AstNode) -> None:
        self.output += as_list(evaluate(self, node))

    def _assignment(self, node: syntax.Assignment) -> None:
        assign(self, node)

    def _pipeline(self, node: syntax.PipelineNode) -> None:
        stream: list[Value] | None = None
        for stage, redirects in node.stages:
            if self.analysis.budget < 0 and not redirects and isinstance(stage, syntax.CommandNode):
                stream = self._command_once(stage, stream)
                continue
            targets = [(r, as_text(evaluate(self, r.target))) for r in redirects if r.target]
            files = [(r, path) for r, name in targets for path in self.expand(name)]
            if isinstance(stage, syntax.CommandNode):
                stream = run_command(self, stage, stream)
            else:
                stream = as_list(evaluate(self, stage))
            for redirect, path in files:
                printed = stream if redirect.stream in ("", "1", "*") else UNKNOWN
                self.write_text(path, printed, redirect.append)
            if any(redirect.stream in ("", "1", "*") for redirect, _ in targets):
                stream = []
            stream = as_list(within_budget(self.analysis, stream))
        self.output += stream or []

    def _command_once(self, node: syntax.CommandNode, piped: list[Value] | None) -> list[Value]:
        """Walk a command after the budget is exhausted, caching its output by state and input."""
        state, forks = self.state, len(self.forks)
        inputs = state, self.analysis.layout_version(), piped and [*piped]
        last = self.output_cache.get(node)
        if last and last[0] == inputs:
            return last[1]
        output = as_list(within_budget(self.analysis, run_command(self, node, piped)))
        if self.state is state and len(self.forks) == forks:
            if len(self.output_cache) > _MAX_CACHED:
                self.output_cache.clear()
            self.output_cache[node] = inputs, output
        return output

    def _chain(self, node: syntax.PipelineChain) -> None:
        start = before = self.state
        for operator, pipeline in [("&&", node.first), *node.rest]:
            if operator == "||":
                # This side runs after a failure, so a Set-Location before it had no effect.
                self.forks.append(self.state)
                self.state = PwshState(before.scope, self.state.variables, before.stack)
            before = self.state
            _STATEMENTS.get(type(pipeline), PwshWalker._expression)(self, pipeline)
        if node.background:
            self.analysis.effects.background = True
            self.state, self.forks = start, []

    def _if(self, node: syntax.IfStatement) -> None:
        after: list[PwshState] = []
        printed = len(self.output)
        reached, sure = True, True
        for condition, body in node.branches:
            taken = truth(evaluate(self, condition))
            if reached and taken is not False:
                after += self.walk(body, [self.state])
                reached, sure = taken is None, sure and taken is True
            else:
                self.walk_unreachable(body)
        if reached:
            after += self.walk(node.otherwise, [self.state])
        else:
            self.walk_unreachable(node.otherwise)
        if not sure and len(self.output) > printed:
            self.output.append(UNKNOWN)  # not all of that is printed
        self._end_statement(after)

    def _iterate(self, body: list[syntax.AstNode], name: str, values: list[Value]) -> None:
        if not values:
            self.walk_unreachable(body)
        states = [self.state]
        since = len(self.jumps)
        for value in values:
            skipped = states if value == UNKNOWN else []
            jumps = len(self.jumps)
            states = self.walk(body, [state.assign(name, value) for state in states])
            states = self.merge(states + self._pop_jumps(jumps, "continue") + skipped)
            if not states or not self.analysis.spend():
                break
        self._end_statement(states + self._pop_jumps(since, "break"))

    def _foreach(self, node: syntax.ForEachStatement) -> None:
        self._iterate(node.body, node.variable.lower(), as_list(evaluate(self, node.items)))

    def _process(self, node: syntax.ProcessBlock) -> None:
        since = len(self.jumps)
        for value in as_list(self.state.variables.get("input")) or [UNKNOWN]:
            self.state = self.state.assign("_", value)
            if "|" in self.state.variables:
                self.state = self.state.assign(as_text(self.state.variables["|"]), value)
            self.set_states(self.walk(node.body, [self.state]) + self._pop_jumps(since, "return"))
            if not self.analysis.spend():
                break

    def _iteration(self, node: syntax.LoopStatement) -> None:
        jumps = len(self.jumps)
        states = self.walk(node.body, [self.state]) + self._pop_jumps(jumps, "continue")
        self.set_states(self.walk(node.step, self.merge(states)))

    def _loop(self, node: syntax.LoopStatement) -> None:
        self.run(node.start)
        since = len(self.jumps)
        for number in range(_MAX_ITERATIONS):
            continues = truth(evaluate(self, node.condition)) if node.condition else None
            if continues is False:
                if not number:
                    self.walk_unreachable(node.body)
                break
            before = self.state
            self._iteration(node)
            if self.state is before or not self.analysis.spend():
                break
            if continues is None or number == _MAX_ITERATIONS - 1:
                # One more iteration, with the changing variables unknown, covers all later ones.
                self.forks += [before, self.state]
                self.state = self.state.widen(before)
                self._iteration(node)
                break
        self.set_states([self.state, *self._pop_jumps(since, "break")])

    def _switch(self, node: syntax.SwitchStatement) -> None:
        before = self.state
        after = [before]
        since = len(self.jumps)
        for value in as_list(evaluate(self, node.subject)) or [UNKNOWN]:
            matched = False
            for pattern, body in sorted(node.arms, key=lambda arm: arm[0] is None):
                taken: bool | None = not matched
                if isinstance(pattern, syntax.ScriptBlock):
                    taken = truth(self.invoke(pattern, {"_": value}))
                elif pattern:
                    taken = truth(binary(self, node.operator, value, evaluate(self, pattern)))
                matched |= taken is True
                if taken is False:
                    self.walk_unreachable(body)
                else:
                    after = self.merge(self.walk(body, [before.assign("_", value)]) + after)
            if not self.analysis.spend():
                break
        after += self._pop_jumps(since, "break continue")
        self.set_states([self._restore_variables(state, before, "_") for state in after])

    def _try(self, node: syntax.TryStatement) -> None:
        before = self.state
        states = self.walk(node.body, [before])
        for handler in node.handlers:
            failed = [state.assign("_", UNKNOWN) for state in states[:1] or [before]]
            caught = self.walk(handler, failed)
            caught = [self._restore_variables(state, before, "_") for state in caught]
            states = self.merge(states + caught)
        after = self.walk(node.final, states or [before])
        self._end_statement(after if states else [])

    def _function(self, node: syntax.FunctionStatement) -> None:
        self.define(node.name, node.script)

    def _param(self, node: syntax.ParamBlock) -> None:
        for declared in node.declared:
            if declared.default and declared.name not in self.state.variables:
                value = evaluate(self, declared.default)
                self.state = self.state.assign(declared.name, value)

    def _jump(self, node: syntax.JumpStatement) -> None:
        value = evaluate(self, node.value) if node.value else None
        if node.keyword == "return":
            self.output += as_list(value)
        # A `throw` may be caught and an `exit` may end only a script, so the walk goes on.
        if node.keyword not in ("exit", "throw"):
            self.jumps.append((node.keyword, self.state))
            self.stopped = True


_STATEMENTS: dict[type, Callable[[PwshWalker, Any], None]] = {
    syntax.Assignment: PwshWalker._assignment,
    syntax.PipelineChain: PwshWalker._chain,
    syntax.ForEachStatement: PwshWalker._foreach,
    syntax.FunctionStatement: PwshWalker._function,
    syntax.IfStatement: PwshWalker._if,
    syntax.JumpStatement: PwshWalker._jump,
    syntax.LoopStatement: PwshWalker._loop,
    syntax.ParamBlock: PwshWalker._param,
    syntax.PipelineNode: PwshWalker._pipeline,
    syntax.ProcessBlock: PwshWalker._process,
    syntax.SwitchStatement: PwshWalker._switch,
    syntax.TryStatement: PwshWalker._try,
}
