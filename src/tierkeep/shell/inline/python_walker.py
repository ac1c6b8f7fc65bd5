"""The Python walker: visits every branch of inline code, tracking known strings and paths."""

from __future__ import annotations

import _ast as ast  # the `ast` module takes several times as long to import
import os
import warnings

from tierkeep.shell.analysis import UNKNOWN, parse_count
from tierkeep.shell.inline import python_library as library
from tierkeep.shell.inline.python_library import DottedName, GlobResult, PathValue, text, texts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from tierkeep.shell.programs import ProgramCall

    Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# Python's own parser may run out of stack on a very long chain of operators.
_MAX_OPERATORS = 20_000
_PLACEHOLDER = "_tierkeep_unknown_"
# The result of a statement that is known to `continue` the enclosing loop.
_SKIPPED = object()
_STAR_IMPORTS = ("os", "pathlib", "shutil", "subprocess")


def walk_python(call: ProgramCall, code: str, argv: list[str]) -> None:
    _PythonWalker(call, argv).source(code)


def _children(node: ast.AST) -> Iterator[ast.AST]:
    for field in node._fields:
        value = getattr(node, field, None)
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield child


class _PythonWalker:
    __slots__ = ("active", "argv", "call", "called", "starred", "variables")

    def __init__(self, call: ProgramCall, argv: list[str]) -> None:
        self.call = call
        self.argv = argv
        self.variables: dict[str, object] = {}
        # Each function defined, with whether it has been followed.
        self.called: dict[Function, bool] = {}
        self.active: list[Function] = []
        self.starred: list[str] = []

    def source(self, code: str) -> None:
        self.call.analysis.count_script(code)
        if sum(map(code.count, "+-*/%.([|&^<>@")) > _MAX_OPERATORS:
            return
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                code = code.replace(UNKNOWN, _PLACEHOLDER).lstrip(" \t")
                tree = compile(code, "<inline>", "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            return
        self.value(tree)
        # A function that is never seen to be called may still be, as a method or a callback.
        for function in [each for each, followed in self.called.items() if not followed]:
            self._call_function(function, [], {})

    def value(self, node: ast.AST | None) -> object:
        if node is None:
            return UNKNOWN
        self.call.analysis.budget -= 1
        visit = _VISITORS.get(type(node).__name__)
        if visit:
            return visit(self, node)
        for child in _children(node):
            self.value(child)
        return UNKNOWN

    def _charge(self, *values: object) -> bool:
        """Charge the budget by size, or a string doubled in a loop would exhaust the memory."""
        size = 0
        for value in values:
            for item in value if isinstance(value, list) else [value]:
                size += 8 + (len(item) if isinstance(item, (str, list)) else 0)
        return self.call.analysis.spend(size // 64) or size < 512

    def _constant(self, node: ast.Constant) -> object:
        value: object = node.value
        if isinstance(value, bytes):
            value = value.decode("utf-8", "replace")
        if isinstance(value, str):
            return value.replace(_PLACEHOLDER, UNKNOWN)
        return str(value) if type(value) is int and abs(value) < 10**9 else value

    def _name(self, node: ast.Name) -> object:
        if node.id in self.variables:
            return self.variables[node.id]
        for module in self.starred:
            if library.is_known(f"{module}.{node.id}") and node.id != "open":
                return DottedName(f"{module}.{node.id}")
        return DottedName(node.id)

    def _attribute(self, node: ast.Attribute) -> object:
        if _is_on_self(node):
            return self.variables.get(f"self.{node.attr}", UNKNOWN)
        value = library.attribute(self.value(node.value), node.attr)
        return [*self.argv] if value == "sys.argv" and self._charge(self.argv) else value

    def _subscript(self, node: ast.Subscript) -> object:
        owner = self.value(node.value)
        if isinstance(node.slice, ast.Slice):
            start = parse_count(text(self.value(node.slice.lower)), -1)
            known = start >= 0 and node.slice.upper is None
            if isinstance(owner, list) and self._charge(owner) and known:
                return owner[start:]
            return UNKNOWN
        key = text(self.value(node.slice))
        if owner == "os.environ":
            return self.call.variable(key) or UNKNOWN
        if isinstance(owner, list) and key.removeprefix("-").isdecimal() and len(key) < 9:
            return owner[int(key)] if -len(owner) <= int(key) < len(owner) else UNKNOWN
        return owner.get(key, UNKNOWN) if isinstance(owner, dict) else UNKNOWN

    def _list(self, node: ast.List) -> object:
        return self._spread(node.elts)

    def _spread(self, nodes: list[ast.expr]) -> list[object]:
        items: list[object] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                value = self.value(node.value)
                items += value if isinstance(value, list) and self._charge(value) else [UNKNOWN]
            else:
                items.append(self.value(node))
        return items

    def _dict(self, node: ast.Dict) -> object:
        pairs = zip(node.keys, node.values, strict=True)
        return {text(self.value(key)): self.value(value) for key, value in pairs}

    def _joined(self, node: ast.JoinedStr) -> object:
        parts = [
            self.value(p.value if isinstance(p, ast.FormattedValue) else p) for p in node.values
        ]
        return "".join(texts(parts)) if self._charge(parts) else UNKNOWN

    def _operation(self, node: ast.BinOp) -> object:
        return self._combine(self.value(node.left), node.op, self.value(node.right))

    def _combine(self, left: object, operator: ast.AST, right: object) -> object:
        if not self._charge(left, right):
            return UNKNOWN
        if isinstance(operator, ast.Div):
            return PathValue(os.path.join(text(left), text(right)))
        if isinstance(operator, ast.BitOr):
            return DottedName(f"{left if isinstance(left, DottedName) else ''}|{right}"[:200])
        if isinstance(operator, ast.Mod):
            head, *pieces = text(left).split("%s")
            values = texts(right) + [UNKNOWN] * len(pieces)
            return head + "".join(v + piece for v, piece in zip(values, pieces, strict=False))
        if not isinstance(operator, ast.Add):
            return UNKNOWN
        if isinstance(left, list):
            return left + (right if isinstance(right, list) else [UNKNOWN])
        return text(left) + text(right)

    def _bind(self, target: ast.AST | None, value: object) -> None:
        if isinstance(target, ast.Name):
            # Branches share variables, so a boolean set in one must not decide a later `if`.
            self.variables[target.id] = UNKNOWN if isinstance(value, bool) else value
        elif isinstance(target, ast.Attribute) and _is_on_self(target):
            self.variables[f"self.{target.attr}"] = value
        elif isinstance(target, (ast.Tuple, ast.List)):
            values = value if isinstance(value, list) else []
            for pos, each in enumerate(target.elts):
                self._bind(each, values[pos] if pos < len(values) else UNKNOWN)

    def _assign(self, node: Any) -> object:
        value = self.value(node.value)
        if isinstance(node, ast.AugAssign):
            value = self._combine(self.value(node.target), node.op, value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            self._bind(target, value)
        return value

    def _with_item(self, node: ast.withitem) -> None:
        self._bind(node.optional_vars, self.value(node.context_expr))

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        module = getattr(node, "module", None)
        for alias in node.names:
            if alias.name == "*" and module in _STAR_IMPORTS and module not in self.starred:
                self.starred.append(module)
            elif module or alias.asname:
                full = f"{module}.{alias.name}" if module else alias.name
                self.variables[alias.asname or alias.name] = DottedName(full)

    def _iterations(self, target: ast.AST, source: ast.AST, tested: bool) -> Iterator[None]:
        items = self.value(source)
        items = list(items) if isinstance(items, dict) else items
        # A condition that is not evaluated selects among the matches, so they are unknown.
        if not isinstance(items, list) or not items or (tested and isinstance(items, GlobResult)):
            items = [UNKNOWN]
        for item in list(items) if self._charge(items) else items[:1]:
            self._bind(target, item)
            yield
            if not self.call.analysis.spend():
                break

    def _block(self, statements: list[ast.stmt]) -> object:
        for statement in statements:
            if isinstance(statement, ast.Continue) or self.value(statement) is _SKIPPED:
                return _SKIPPED
        return UNKNOWN

    def _if(self, node: ast.If) -> object:
        test = self.value(node.test)
        if isinstance(test, bool):
            return self._block(node.body if test else node.orelse)
        self._block(node.body)
        self._block(node.orelse)
        return UNKNOWN

    def _choice(self, node: ast.IfExp) -> object:
        test = self.value(node.test)
        if isinstance(test, bool):
            return self.value(node.body if test else node.orelse)
        self.value(node.body)
        self.value(node.orelse)
        return UNKNOWN

    def _compare(self, node: ast.Compare) -> object:
        left, right, *more = map(self.value, [node.left, *node.comparators])
        if more or not self._charge(left, right) or UNKNOWN in "".join([text(left), *texts(right)]):
            return UNKNOWN
        kind = type(node.ops[0]).__name__
        if kind in ("In", "NotIn"):
            found = text(left) in (texts(right) if isinstance(right, list) else text(right))
            return found == (kind == "In")
        return (left == right) == (kind == "Eq") if kind in ("Eq", "NotEq") else UNKNOWN

    def _unary(self, node: ast.UnaryOp) -> object:
        value = self.value(node.operand)
        if isinstance(node.op, ast.Not) and isinstance(value, bool):
            return not value
        return "-" + text(value) if isinstance(node.op, ast.USub) else UNKNOWN

    def _lambda(self, node: ast.Lambda) -> object:
        self.called.setdefault(node, False)
        return node

    def _for(self, node: ast.For) -> None:
        tested = any(isinstance(each, (ast.If, ast.Try)) for each in node.body)
        for _ in self._iterations(node.target, node.iter, tested):
            self._block(node.body)
        self._block(node.orelse)

    def _comprehension(self, node: ast.ListComp) -> object:
        loop, *inner = node.generators
        results = GlobResult()
        for _ in self._iterations(loop.target, loop.iter, bool(loop.ifs)):
            for each in inner:
                self.value(each)
                self._bind(each.target, UNKNOWN)
            results.append(self.value(node.elt))
        return results

    def _define(self, node: ast.FunctionDef) -> None:
        self.variables[node.name] = node
        self.called.setdefault(node, False)

    def _call_function(
        self, function: Function, args: list[object], named: dict[str, object]
    ) -> object:
        if function in self.active or (self.called[function] and not self.call.analysis.spend()):
            return UNKNOWN
        self.called[function] = True
        self.active.append(function)
        parameters = [each.arg for each in function.args.posonlyargs + function.args.args]
        defaults = map(self.value, reversed(function.args.defaults))
        local: dict[str, object] = dict.fromkeys(parameters, UNKNOWN)
        local.update(zip(reversed(parameters), defaults, strict=False))
        local.update(zip(parameters, args, strict=False))
        if function.args.vararg:
            local[function.args.vararg.arg] = args[len(parameters) :]
        local.update({**named, "return": UNKNOWN})
        hidden = {name: self.variables.get(name, DottedName(name)) for name in local}
        self.variables.update(local)
        self.call.analysis.descend()
        if isinstance(function, ast.Lambda):
            result = self.value(function.body)
        else:
            self._block(function.body)
            result = self.variables["return"]
        self.call.analysis.depth -= 1
        self.active.pop()
        self.variables.update(hidden)
        return result

    def _return(self, node: ast.Return) -> None:
        self.variables["return"] = self.value(node.value)

    def _call(self, node: ast.Call) -> object:
        method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        owner = self.value(node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        args = self._spread(node.args)
        named = {each.arg or "": self.value(each.value) for each in node.keywords}
        if not self._charge(owner, *args, *named.values()):
            return UNKNOWN
        if isinstance(owner, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
            return self._call_function(owner, args, named)
        if not isinstance(owner, DottedName):
            return library.call_method(self.call, owner, method, args, named)
        name = (f"{owner}.{method}" if method else owner).removeprefix("builtins.")
        first = "".join(texts(args[:1]))
        if name in ("__import__", "importlib.import_module"):
            return DottedName(first)
        if name == "map" and len(args) == 2 and isinstance(args[0], DottedName):
            return [library.call_function(self.call, args[0], [a], {}) for a in texts(args[1])]
        if name in ("eval", "exec"):
            self.call.analysis.descend()
            self.source(first)
            self.call.analysis.depth -= 1
        return library.call_function(self.call, name, args, named)


def _is_on_self(node: ast.Attribute) -> bool:
    return isinstance(node.value, ast.Name) and node.value.id == "self"


_VISITORS: dict[str, Callable[[_PythonWalker, Any], object]] = {
    **dict.fromkeys(("AnnAssign", "Assign", "AugAssign", "NamedExpr"), _PythonWalker._assign),
    **dict.fromkeys(("AsyncFunctionDef", "FunctionDef"), _PythonWalker._define),
    **dict.fromkeys(("GeneratorExp", "ListComp", "SetComp"), _PythonWalker._comprehension),
    **dict.fromkeys(("Import", "ImportFrom"), _PythonWalker._import),
    **dict.fromkeys(("List", "Set", "Tuple"), _PythonWalker._list),
    "Attribute": _PythonWalker._attribute,
    "BinOp": _PythonWalker._operation,
    "Call": _PythonWalker._call,
    "Compare": _PythonWalker._compare,
    "Constant": _PythonWalker._constant,
    "Dict": _PythonWalker._dict,
    "For": _PythonWalker._for,
    "If": _PythonWalker._if,
    "IfExp": _PythonWalker._choice,
    "Lambda": _PythonWalker._lambda,
    "JoinedStr": _PythonWalker._joined,
    "Name": _PythonWalker._name,
    "Return": _PythonWalker._return,
    "Subscript": _PythonWalker._subscript,
    "UnaryOp": _PythonWalker._unary,
    "withitem": _PythonWalker._with_item,
}
