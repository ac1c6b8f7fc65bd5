"""Cmdlets that run other code, or change the session's variables and aliases."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES
from tierkeep.shell.powershell.commands import call_script, run_file, run_native
from tierkeep.shell.powershell.evaluator import read_variable, set_variable
from tierkeep.shell.powershell.parameters import LITERAL_PATH, Argument
from tierkeep.shell.powershell.state import PwshState
from tierkeep.shell.powershell.syntax import ScriptBlock, TypeName
from tierkeep.shell.powershell.values import as_list, as_texts, collapse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.parameters import Cmdlet, CmdletCall

_REMOTE = ("computername", "session", "hostname", "vmname", "containerid")


def _invoke_expression(call: CmdletCall) -> None:
    for text in as_texts(call.piped_or("command")):
        call.output += call.walker.invoke(call.walker.parse(text), {}, local=False)


def _invoke_block(call: CmdletCall) -> None:
    walker = call.walker
    before, forks = walker.state, len(walker.forks)
    is_job = call.name.startswith("start-") or call.has("asjob")
    walker.analysis.effects.background |= is_job
    if any(name in call.bound for name in _REMOTE):
        walker.analysis.effects.opaque = True
        call.output = [UNKNOWN]
        return
    if "workingdirectory" in call.bound:
        folder = walker.locate(call.text("workingdirectory"))
        walker.state = PwshState(before.scope.move(folder or UNKNOWN), before.variables)
    arguments = [Argument(value) for value in as_list(call.bound.get("argumentlist"))]
    local = is_job or (call.name == "invoke-command" and not call.has("nonewscope"))
    for name in ("initializationscript", "scriptblock"):
        script = call.bound.get(name)
        if isinstance(script, ScriptBlock):
            call.output += call_script(walker, script, arguments, call.input, local)
        elif script is not None:
            call.output += run_file(walker, call.text(name), arguments, call.input, local)
    if is_job:
        walker.state = before
        del walker.forks[forks:]
    if call.name != "invoke-command":
        call.output = [UNKNOWN]


def _start_process(call: CmdletCall) -> None:
    from tierkeep.shell.programs.cmd_syntax import split_arguments

    walker = call.walker
    scope = walker.state.scope
    walker.analysis.effects.background |= not call.has("wait")
    for stream in ("redirectstandardoutput", "redirectstandarderror"):
        walker.write("write", walker.locate(call.text(stream)))
    if folder := walker.locate(call.text("workingdirectory")):
        scope = scope.move(folder)
        walker.analysis.record_folder(folder)
    # The arguments are joined into one line, which the program splits again.
    argv = [call.text("filepath"), *split_arguments(call.text("argumentlist"))]
    run_native(walker.analysis, scope, argv, UNKNOWN_LINES)
    call.output = [UNKNOWN]


def _invoke_item(call: CmdletCall) -> None:
    call.walker.analysis.effects.opaque = call.walker.analysis.effects.background = True


def _set_alias(call: CmdletCall) -> None:
    value = call.bound.get("value")
    call.walker.define(call.text("name"), value.get("source") if isinstance(value, dict) else value)


def _set_variable(call: CmdletCall) -> None:
    value = call.bound.get("value", collapse(call.input or []))
    for name in call.texts("name"):
        set_variable(call.walker, "script:" + name if "scope" in call.bound else name, value)


def _get_variable(call: CmdletCall) -> None:
    value = read_variable(call.walker, call.text("name"))
    call.output = as_list(value) if call.has("valueonly") else [{"value": value}]


def _get_command(call: CmdletCall) -> None:
    """The bare name is enough: handlers are chosen by name, not by folder."""
    name = call.text("name")
    properties = ("source", "path", "definition", "name")
    call.output = [dict.fromkeys(properties, name) if name and "*" not in name else UNKNOWN]


def _new_object(call: CmdletCall) -> None:
    from tierkeep.shell.powershell.dotnet import static

    name = TypeName(call.text("typename").strip("[]")).name
    made = static(call.walker, name, "new", as_list(call.bound.get("argumentlist")))
    call.output = [call.bound.get("property", made)]


_BLOCK = f"""
    ScriptBlock/Command/Expression/FilePath | ArgumentList/Args InputObject Name JobName Credential
    InitializationScript WorkingDirectory ThrottleLimit {" ".join(_REMOTE)} | AsJob NoNewScope
"""
_DEFINITION = "Name Value | Scope Option Description Visibility | Force PassThru"
CMDLETS: dict[str, Cmdlet] = {
    **dict.fromkeys(("new-alias", "set-alias"), (_set_alias, _DEFINITION)),
    **dict.fromkeys(
        ("clear-variable", "new-variable", "remove-variable", "set-variable"),
        (_set_variable, _DEFINITION),
    ),
    **dict.fromkeys(
        ("invoke-command", "measure-command", "start-job", "start-threadjob"),
        (_invoke_block, _BLOCK),
    ),
    "get-command": (_get_command, "Name | CommandType/Type Module Verb Noun | All Syntax"),
    "get-variable": (_get_variable, "Name | Scope | ValueOnly"),
    "invoke-expression": (_invoke_expression, "Command | |"),
    "invoke-item": (_invoke_item, f"Path | {LITERAL_PATH} |"),
    "new-object": (_new_object, "TypeName ArgumentList/Args | ComObject Property | Strict"),
    "start-process": (
        _start_process,
        """FilePath/PSPath/Path ArgumentList/Args | WorkingDirectory Verb WindowStyle Credential
        RedirectStandardOutput/rso RedirectStandardError/rse RedirectStandardInput/rsi Environment |
        Wait NoNewWindow/nnw PassThru LoadUserProfile UseNewEnvironment""",
    ),
}
