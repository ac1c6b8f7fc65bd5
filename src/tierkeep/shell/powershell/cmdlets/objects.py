"""Cmdlets that pass, filter or reshape the objects in a pipeline."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN, join_lines
from tierkeep.shell.powershell.cmdlets import run_blocks
from tierkeep.shell.powershell.evaluator import binary, negate
from tierkeep.shell.powershell.syntax import ScriptBlock
from tierkeep.shell.powershell.values import as_list, as_number, as_text, as_texts, is_known, truth

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.parameters import Cmdlet, CmdletCall
    from tierkeep.shell.powershell.values import Value
    from tierkeep.shell.powershell.walker import PwshWalker

_TESTS = [
    prefix + name
    for names in ("eq ne gt ge lt le like notlike match notmatch", "contains notcontains in notin")
    for name in names.split()
    for prefix in ("", "c", "i")
] + ["is", "isnot"]


def invoke_for_each(
    walker: PwshWalker, script: ScriptBlock, values: list[Value]
) -> list[list[Value]]:
    """Run a script block in the caller's scope once per value, and return each output."""
    if not values:
        walker.walk_unreachable(script.body)
    return [walker.invoke(script, {"_": value}, local=False) for value in values]


def filter_by(values: list[Value], results: list[Value]) -> list[Value]:
    """Keep the values whose result is not false. UNKNOWN is appended if any result is unknown."""
    truths = [truth(result) for result in results]
    kept = [value for value, passes in zip(values, truths, strict=True) if passes is not False]
    return [*kept, UNKNOWN] if None in truths and UNKNOWN not in kept else kept


def _attributes(call: CmdletCall, name: str) -> list[Value]:
    from tierkeep.shell.powershell.members import attribute

    values = as_list(call.piped_or("inputobject"))
    return [attribute(call.walker, value, name.lower()) for value in values]


def _for_each(call: CmdletCall) -> None:
    walker = call.walker
    given = [*as_list(call.bound.get("process")), *call.surplus]
    values = as_list(call.piped_or("inputobject"))
    if given and not isinstance(given[0], ScriptBlock):
        from tierkeep.shell.powershell.members import member

        arguments = [*given[1:], *as_list(call.bound.get("argumentlist"))]
        call.output = as_list(member(walker, values, as_text(given[0]).lower(), arguments))
        return
    begin, end = call.bound.get("begin"), call.bound.get("end")
    if begin is None and len(given) > 1:
        begin = given.pop(0)
    if end is None and len(given) > 1:
        end = given.pop()
    once: list[Value] = [None]
    walker.analysis.effects.background |= call.has("asjob")
    for script, objects in [(begin, once), *((each, values) for each in given), (end, once)]:
        if isinstance(script, ScriptBlock):
            for result in invoke_for_each(walker, script, objects):
                call.output += result
        elif script is not None:
            walker.analysis.effects.opaque = True


def _where(call: CmdletCall) -> None:
    values = as_list(call.piped_or("inputobject"))
    test = call.bound.get("property")
    if isinstance(test, ScriptBlock):
        call.output = filter_by(values, list(invoke_for_each(call.walker, test, values)))
        return
    results = _attributes(call, as_text(test))
    if operator := next((name for name in _TESTS if name in call.bound), None):
        operand = call.bound.get("value")
        results = [binary(call.walker, "-" + operator, result, operand) for result in results]
    elif call.has("not"):
        results = list(map(negate, results))
    call.output = filter_by(values, results)


def _select(call: CmdletCall) -> None:
    run_blocks(call)
    values = as_list(call.piped_or("inputobject"))
    if "expandproperty" in call.bound:
        values = _attributes(call, call.text("expandproperty"))
    elif not is_known(call.bound.get("property")):  # a calculated one
        values = [UNKNOWN]
    cuts = {name: as_number(call.bound[name]) for name in _SLICERS if name in call.bound}
    if cuts and ("index" in cuts or None in cuts.values() or not is_known(values)):
        values = [*values, UNKNOWN]
    elif "first" not in cuts or "last" not in cuts:
        values = values[cuts.get("skip") : len(values) - (cuts.get("skiplast") or 0)]
        values = values[: cuts.get("first")][-(cuts.get("last") or 0) :]
    call.output = values


def _reorder(call: CmdletCall) -> None:
    """Pass the objects on, with UNKNOWN appended to show that their order is not known."""
    run_blocks(call)
    call.output = [*as_list(call.piped_or("inputobject")), UNKNOWN]


def _out_string(call: CmdletCall) -> None:
    call.output = [join_lines(as_texts(call.piped_or("inputobject")))]


def _join_string(call: CmdletCall) -> None:
    run_blocks(call)
    joined = binary(call.walker, "-join", call.input, call.text("separator"))
    call.output = [joined if call.flags_valid and "property" not in call.bound else UNKNOWN]


def _write_output(call: CmdletCall) -> None:
    call.output = [*as_list(call.piped_or("inputobject")), *call.surplus]


_SLICERS = ("first", "last", "skip", "skiplast", "index")
CMDLETS: dict[str, Cmdlet] = {
    "foreach-object": (
        _for_each,
        """Process/MemberName/Parallel | Begin End InputObject ArgumentList/Args ThrottleLimit
        TimeoutSeconds | AsJob UseNewRunspace""",
    ),
    "get-unique": (_reorder, "| InputObject | AsString OnType"),
    "join-string": (_join_string, "Property Separator | |"),
    "out-string": (_out_string, "| InputObject Width | Stream NoNewline"),
    "select-object": (
        _select,
        f"Property | InputObject ExpandProperty ExcludeProperty {' '.join(_SLICERS)} | Unique Wait",
    ),
    "sort-object": (
        _reorder,
        "Property | InputObject Culture Top Bottom | Descending Unique CaseSensitive Stable",
    ),
    "where-object": (_where, f"Property/FilterScript Value | InputObject | Not {' '.join(_TESTS)}"),
    "write-output": (_write_output, "InputObject | | NoEnumerate"),
}
