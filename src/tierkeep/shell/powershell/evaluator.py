"""The evaluator for PowerShell expressions. A value that cannot be predicted is UNKNOWN."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.powershell import paths, syntax
from tierkeep.shell.powershell.values import (
    FileItem,
    HashtableKey,
    as_list,
    as_number,
    as_text,
    as_texts,
    collapse,
    truth,
    within_budget,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tierkeep.shell.powershell.values import Value
    from tierkeep.shell.powershell.walker import PwshWalker

_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None}
_OUTER_SCOPES = ("global", "script")
_FILE_TYPES = ("io.fileinfo", "io.directoryinfo")
_CASTS_THAT_KEEP = ("array", "hashtable", "object", "ordered", "pscustomobject", "psobject")


def evaluate(walker: PwshWalker, node: syntax.AstNode) -> Value:
    walker.analysis.spend()
    if type(node) in EXPRESSIONS:
        return EXPRESSIONS[type(node)](walker, node)
    return collapse(walker.capture([node]))


def binary(walker: PwshWalker, operator: str, left: Value, right: Value) -> Value:
    from tierkeep.shell.powershell.operators import apply

    return within_budget(walker.analysis, apply(walker.analysis, operator, left, right))


def read_variable(walker: PwshWalker, name: str) -> Value:
    """A variable's value. An unset one is UNKNOWN, not null: an earlier command may have set it."""
    state, analysis = walker.state, walker.analysis
    qualifier, _, name = name.rpartition(":")
    if qualifier.lower() == "env":
        return within_budget(analysis, paths.environment(analysis, state.scope, name))
    name = "_" if name.lower() == "psitem" else name.lower()
    if name in _CONSTANTS:
        return _CONSTANTS[name]
    if name == "pwd":
        return FileItem(state.scope.cwd)
    if name == "home":
        return paths.home(analysis, state.scope)
    return within_budget(analysis, state.variables.get(name, UNKNOWN))


def set_variable(walker: PwshWalker, name: str, value: Value) -> None:
    qualifier, _, short = name.lower().rpartition(":")
    if qualifier == "env":
        walker.state = walker.state.export(short, as_text(value))
    elif qualifier in ("alias", "function"):
        walker.define(short, value if qualifier == "alias" else as_script_block(walker, value))
    elif len(qualifier) == 1:  # `${C:\notes.txt} = 'text'`
        walker.write("write", walker.locate(name))
    else:
        if qualifier in _OUTER_SCOPES:
            walker.outer_variables.add(short)
        walker.state = walker.state.assign(short, value)


def as_script_block(walker: PwshWalker, value: Value) -> syntax.ScriptBlock:
    return value if isinstance(value, syntax.ScriptBlock) else walker.parse(as_text(value))


def assign(walker: PwshWalker, node: syntax.Assignment) -> Value:
    value = evaluate(walker, node.value)
    if node.operator:
        value = binary(walker, node.operator, evaluate(walker, node.target), value)
    _store(walker, node.target, value)
    return value


def _store(walker: PwshWalker, target: syntax.AstNode, value: Value) -> None:
    if isinstance(target, syntax.Variable):
        set_variable(walker, target.name, value)
    elif isinstance(target, syntax.Unary):
        _store(walker, target.operand, _apply_unary(walker, target.operators, value))
    elif isinstance(target, syntax.ArrayLiteral):
        values = as_list(value)
        for pos, each in enumerate(target.items, 1):
            share = values[pos - 1 : pos if pos < len(target.items) else None]
            _store(walker, each, collapse(share) if share else UNKNOWN)
    elif isinstance(target, syntax.MemberAccess):
        *before, last = target.steps
        holder = syntax.MemberAccess(target.base, before) if before else target.base
        owner = evaluate(walker, holder)
        key = HashtableKey(as_text(evaluate(walker, last.name)))
        if isinstance(owner, FileItem):
            walker.write("write", owner.path)
        elif isinstance(target.base, syntax.Variable):
            if isinstance(owner, dict) and len(before) < 3 and UNKNOWN not in key:
                _store(walker, holder, {**owner, key: value})
            else:
                set_variable(walker, target.base.name, UNKNOWN)


def _text(walker: PwshWalker, node: syntax.StringNode) -> Value:
    text = node.parts[0] if len(node.parts) == 1 else None
    if not isinstance(text, str):
        parts = node.parts
        text = "".join(p if isinstance(p, str) else as_text(evaluate(walker, p)) for p in parts)
    walker.analysis.spend(len(text) // 256)  # so that a loop over a long text ends sooner
    return text


def _table(walker: PwshWalker, node: syntax.Hashtable) -> Value:
    return {HashtableKey(as_text(evaluate(walker, k))): evaluate(walker, v) for k, v in node.pairs}


def _group(walker: PwshWalker, node: syntax.Group) -> Value:
    if node.opener == "(" and len(node.body) == 1:
        return evaluate(walker, node.body[0])
    values = walker.capture(node.body)
    return values if node.opener == "@(" else collapse(values)


def _apply_unary(walker: PwshWalker, operators: list[str | syntax.TypeName], value: Value) -> Value:
    for operator in reversed(operators):
        if isinstance(operator, syntax.TypeName):
            value = _cast(walker, operator.name, value)
        else:
            value = _PREFIXES[operator](value) if operator in _PREFIXES else UNKNOWN
        value = within_budget(walker.analysis, value)
    return value


def negate(value: Value) -> Value:
    known = truth(value)
    return UNKNOWN if known is None else not known


def _minus(value: Value) -> Value:
    number = as_number(value)
    return UNKNOWN if number is None else -number


def _cast(walker: PwshWalker, name: str, value: Value) -> Value:
    if name == "string":
        return as_text(value)
    if name == "void":
        return None
    if name in _FILE_TYPES:
        return FileItem(walker.locate(as_text(value)) or UNKNOWN)
    if name == "io.streamwriter":
        walker.write("write", walker.locate(as_text(value)))
    number = as_number(value)
    if name in ("int", "long") and number is not None:
        return number
    if name == "char" and isinstance(value, int) and 0 < value < 0xD800:
        return chr(value)
    if name in ("string[]", "object[]") or name.startswith("collections."):
        return value if isinstance(value, dict) else as_list(value)
    return value if name in _CASTS_THAT_KEEP else UNKNOWN


def _binary(walker: PwshWalker, node: syntax.Binary) -> Value:
    value = evaluate(walker, node.first)
    for operator, operand in node.rest:
        value = binary(walker, operator, value, evaluate(walker, operand))
    return value


def _access(walker: PwshWalker, node: syntax.MemberAccess) -> Value:
    from tierkeep.shell.powershell import members

    value = evaluate(walker, node.base)
    for step in node.steps:
        key = evaluate(walker, step.name)
        name = as_text(key).lower()
        arguments = None
        if step.arguments is not None:
            arguments = [evaluate(walker, argument) for argument in step.arguments]
        if step.kind == "[":
            value = members.element(value, key)
        elif step.kind == "::":
            from tierkeep.shell.powershell.dotnet import static

            owner = value if isinstance(value, syntax.TypeName) else syntax.TypeName(as_text(value))
            value = static(walker, owner.name, name, arguments)
        elif arguments is None:
            value = members.attribute(walker, value, name)
        elif name in members.MUTATORS and isinstance(value, (list, dict)):
            if isinstance(node.base, syntax.Variable):
                direct = step is node.steps[0]
                changed = members.mutated(value, name, arguments) if direct else UNKNOWN
                set_variable(walker, node.base.name, changed)
            value = None
        else:
            value = members.call(walker, value, name, arguments)
        value = within_budget(walker.analysis, value)
    return value


_PREFIXES: dict[str, Callable[[Value], Value]] = {
    ",": lambda value: [value],
    "-": _minus,
    "-join": lambda value: "".join(as_texts(value)),
    "-not": negate,
    "-split": lambda value: list(as_text(value).split()),
}
EXPRESSIONS: dict[type, Callable[[PwshWalker, Any], Value]] = {
    syntax.MemberAccess: _access,
    syntax.ArrayLiteral: lambda walker, node: [evaluate(walker, item) for item in node.items],
    syntax.Assignment: assign,
    syntax.Binary: _binary,
    syntax.Group: _group,
    syntax.Number: lambda walker, node: UNKNOWN if node.value is None else node.value,
    syntax.ScriptBlock: lambda walker, node: node,
    syntax.Splat: lambda walker, node: evaluate(walker, node.variable),
    syntax.Hashtable: _table,
    syntax.StringNode: _text,
    syntax.TypeName: lambda walker, node: node,
    syntax.Unary: lambda walker, node: _apply_unary(
        walker, node.operators, evaluate(walker, node.operand)
    ),
    syntax.Variable: lambda walker, node: read_variable(walker, node.name),
}
