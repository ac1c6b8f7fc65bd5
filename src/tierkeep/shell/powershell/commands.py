"""Resolves a PowerShell command name to a function, cmdlet, script or program, and runs it."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES, join_lines
from tierkeep.shell.powershell import cmdlets, paths, syntax
from tierkeep.shell.powershell.evaluator import evaluate, set_variable
from tierkeep.shell.powershell.parameters import Argument, CmdletCall
from tierkeep.shell.powershell.values import (
    as_lines,
    as_text,
    as_texts,
    collapse,
    forward_slashes,
    truth,
)
from tierkeep.shell.programs import ProgramCall, start_program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.analysis import Analysis, ShellScope
    from tierkeep.shell.powershell.values import Value
    from tierkeep.shell.powershell.walker import PwshWalker

_MAX_ALIASES = 10
_NOT_IN_PATHS = frozenset("\"'{};|<>^\n")
_READ_WINDOWS_PATHS = ("attrib", "cmd", "powershell", "pwsh", "robocopy", "xcopy")
_DELAY_BOUND = ("path", "literalpath", "destination", "newname")


def run_command(
    walker: PwshWalker, node: syntax.CommandNode, piped: list[Value] | None
) -> list[Value]:
    walker.analysis.spend()
    target = evaluate(walker, node.name)
    arguments = [each for argument in node.arguments for each in _arguments(walker, argument)]
    if isinstance(target, dict):  # from Get-Command
        target = target.get("source", UNKNOWN)
    for _ in range(_MAX_ALIASES):
        if isinstance(target, syntax.ScriptBlock):
            break
        target = as_text(target)
        target = walker.definitions.get(target.lower(), target)
    local = node.operator != "."
    if isinstance(target, syntax.ScriptBlock):
        return call_script(walker, target, arguments, piped, local)
    name = as_text(target)
    if name.lower() in ("cd..", "cd\\", "cd~"):
        name, arguments = "cd", [Argument(name[2:])]
    if name.lower().endswith(".ps1"):
        return run_file(walker, name, arguments, piped, local)
    output = _run_cmdlet(walker, name, arguments, piped)
    if output is not None:
        return output
    words = [word for argument in arguments for word in _words(walker, argument)]
    stdin = UNKNOWN_LINES if piped is None else join_lines(as_texts(piped))
    return as_lines(run_native(walker.analysis, walker.state.scope, [name, *words], stdin))


def _arguments(walker: PwshWalker, node: syntax.AstNode) -> list[Argument]:
    if isinstance(node, syntax.Flag):
        value = evaluate(walker, node.value) if node.value else None
        return [Argument(value, node.name, attached=node.value is not None)]
    if isinstance(node, syntax.PathSuffix):
        tail = Argument(evaluate(walker, node.word))
        tail.is_suffix = True
        return [tail]
    if not isinstance(node, syntax.Splat):
        bare = isinstance(node, syntax.StringNode) and node.bare
        return [Argument(evaluate(walker, node), bare=bare)]
    splatted = evaluate(walker, node.variable)
    if isinstance(splatted, dict):
        return [Argument(value, key, attached=True) for key, value in splatted.items()]
    values = splatted if isinstance(splatted, list) else [splatted]
    # Only `$args` remembers which of its words were flags.
    is_args = node.variable.name.lower() == "args"
    return [Argument.from_word(value) if is_args else Argument(value) for value in values]


def call_script(
    walker: PwshWalker,
    script: syntax.ScriptBlock,
    arguments: list[Argument],
    piped: list[Value] | None = None,
    local: bool = True,
) -> list[Value]:
    declared = [each for each in script.parameters if each.name.replace("_", "").isalnum()]
    if len(declared) > 50 or (
        script in walker.entered and not walker.analysis.spend(len(declared))
    ):
        declared = []
    positional = " ".join(each.name for each in declared if not each.switch)
    switches = " ".join(each.name for each in declared if each.switch)
    call = CmdletCall(walker, "", piped)
    call.bind(f"{positional} | | {switches}", arguments, keep_unknown=True)
    variables = {**call.bound, "psboundparameters": call.bound, "args": call.surplus}
    variables["input"] = piped
    # The pseudo-variable `|` names the parameter that receives each piped object.
    variables["|"] = next((each.name for each in declared if each.piped and piped), "_")
    if piped and variables["|"] != "_":
        variables[as_text(variables["|"])] = piped[-1]
    return walker.invoke(script, variables, local)


def run_file(
    walker: PwshWalker, name: str, arguments: list[Argument], piped: list[Value] | None, local: bool
) -> list[Value]:
    """A script is followed only if this same command has written it."""
    path = walker.locate(name)
    text = walker.analysis.content(path, path)
    words = [word for argument in arguments for word in _words(walker, argument)]
    argv = [native_word(walker.analysis, walker.state.scope, word) for word in [name, *words]]
    walker.analysis.record_run(argv, walker.state.scope.cwd)
    ProgramCall(walker.analysis, argv, walker.state.scope, "").mark_opaque()
    if text == UNKNOWN_LINES:
        return [UNKNOWN]
    walker.state = walker.state.assign("psscriptroot", os.path.dirname(path))
    return call_script(walker, walker.parse(text), arguments, piped, local)


def _run_cmdlet(
    walker: PwshWalker, name: str, arguments: list[Argument], piped: list[Value] | None
) -> list[Value] | None:
    """Return the cmdlet's output, or None if `name` is not a cmdlet."""
    lower = name.lower()
    if lower.startswith("microsoft.powershell."):
        lower = forward_slashes(lower).rpartition("/")[2]
    full_name = cmdlets.ALIASES.get(lower, lower)
    cmdlet = cmdlets.find(full_name)
    if not cmdlet:
        return None
    handler, signature = cmdlet
    call = CmdletCall(walker, full_name, piped)
    call.bind(signature, arguments)
    if lower in cmdlets.ALSO_NATIVE and not _is_cmdlet_syntax(call, arguments):
        return None
    if full_name not in cmdlets.WRAPPERS:
        words = [text for argument in arguments for text in as_texts(argument.as_written())]
        walker.analysis.record_run([name, *words], walker.state.scope.cwd)
    what_if = call.bound.get("whatif", walker.state.variables.get("whatifpreference"))
    if truth(what_if) and cmdlets.obeys_what_if(full_name):
        return []
    _run_handler(handler, call)
    if "outvariable" in call.bound:
        set_variable(walker, call.text("outvariable").lstrip("+"), call.output)
    return call.output


def _run_handler(handler: Callable[[CmdletCall], None], call: CmdletCall) -> None:
    """Call the handler, once per piped object if a path is a script block (delay binding)."""
    delayed = {n: v for n in _DELAY_BOUND if isinstance(v := call.bound.get(n), syntax.ScriptBlock)}
    if not (delayed and call.input):
        handler(call)
        return
    for value in call.input:
        call.input = [value]
        for parameter, script in delayed.items():
            call.bound[parameter] = collapse(call.walker.invoke(script, {"_": value}))
        handler(call)
        if not call.walker.analysis.spend(len(call.texts("include") + call.texts("exclude"))):
            break


def _is_cmdlet_syntax(call: CmdletCall, arguments: list[Argument]) -> bool:
    """Whether the arguments fit the cmdlet. If not, as in `rm -rf`, the Unix program is meant."""
    if call.name == "invoke-webrequest":
        return any(a.flag.lower() in ("outfile", "outf", "uri") for a in arguments)
    dashed = any(a.bare and as_text(a.value).startswith("-") for a in arguments)
    return call.flags_valid and not call.surplus and not dashed


def _words(walker: PwshWalker, argument: Argument) -> list[str]:
    words = as_texts(argument.as_written())
    if not argument.bare:
        return words
    word = words[0]
    if word == "~" or word.startswith(("~/", "~\\")):
        word = paths.home(walker.analysis, walker.state.scope) + word[1:]
    return expand_word(walker.analysis, walker.state.scope, word)


def expand_word(analysis: Analysis, scope: ShellScope, word: str) -> list[str]:
    """Either PowerShell or, on Windows, the program itself expands a bare wildcard."""
    if not paths.has_wildcard(word) or UNKNOWN in word or word.startswith("-"):
        return [word]
    prefix = os.path.join(scope.cwd, "")
    found = [p for p in paths.expand(analysis, scope, word) if p == UNKNOWN or os.path.lexists(p)]
    return [path.removeprefix(prefix) for path in found] or [word]


def native_word(analysis: Analysis, scope: ShellScope, word: str) -> str:
    """Convert a Windows path to forward slashes, but not a script or regex that has escapes."""
    if "\\" not in word or not _NOT_IN_PATHS.isdisjoint(word):
        return word
    option, equals, path = word.partition("=")
    if not equals or "\\" in option:
        option, equals, path = "", "", word
    head = path.partition("\\")[0]
    is_drive = len(head) == 2 and head[1] == ":"
    ambiguous = not is_drive and ("/" in head or " " in path or "(" in path)
    if ambiguous and not os.path.isdir(analysis.locate(scope.cwd, head or UNKNOWN)):
        return word
    root = "/" if is_drive and os.name != "nt" else ""
    return option + equals + root + forward_slashes(path)


def run_native(analysis: Analysis, scope: ShellScope, argv: list[str], stdin: str) -> str:
    is_batch = argv[0].lower().endswith((".bat", ".cmd"))
    if is_batch and paths.locate(analysis, scope, argv[0]) in analysis.contents:
        argv = ["cmd", "/c", *argv]
    writes = analysis.effects.writes
    before = len(writes)
    words = [native_word(analysis, scope, word) for word in argv]
    call = ProgramCall(analysis, words, scope, stdin)
    if call.name in _READ_WINDOWS_PATHS:
        call.args = argv[1:]
    start_program(call)
    if os.name != "nt":
        for write in writes[before:]:  # paths from inline code
            write.path = forward_slashes(write.path)
    return call.output


def is_plain(walker: PwshWalker, script: syntax.ScriptBlock) -> bool:
    """Whether the script is a single literal command that starts no other program."""
    pipeline = script.body[0] if len(script.body) == 1 else None
    if not isinstance(pipeline, syntax.PipelineNode) or len(pipeline.stages) != 1:
        return False
    node, redirects = pipeline.stages[0]
    if not isinstance(node, syntax.CommandNode) or node.operator == ".":
        return False
    if any(redirect.target for redirect in redirects):
        return False
    words = [_literal_word(each) for each in (node.name, *node.arguments)]
    runs = walker.analysis.effects.runs
    if len(runs) != 1 or None in words:
        return False
    respelled = [native_word(walker.analysis, walker.state.scope, word or "") for word in words]
    return runs[0].argv in (words, respelled)


def _literal_word(node: syntax.AstNode) -> str | None:
    if isinstance(node, syntax.Flag):
        return None if node.value else "-" + node.name
    word = syntax.literal(node)
    bare = isinstance(node, syntax.StringNode) and node.bare
    return None if word is None or (bare and paths.has_wildcard(word)) else word
