"""Cmdlets that change the location, list files or work out paths."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.powershell import paths, values
from tierkeep.shell.powershell.evaluator import read_variable
from tierkeep.shell.powershell.parameters import LITERAL_PATH, PATH_OPTIONS
from tierkeep.shell.powershell.state import PwshState
from tierkeep.shell.powershell.values import FileItem, as_number, as_texts, forward_slashes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.parameters import Cmdlet, CmdletCall

_MAX_STACK = 32
_PATH_PARTS = {
    "leaf": values.leaf,
    "leafbase": values.stem,
    "extension": values.extension,
    **dict.fromkeys(("qualifier", "noqualifier", "isabsolute"), lambda path: UNKNOWN),
}


def _set_location(call: CmdletCall) -> None:
    walker = call.walker
    state, analysis = walker.state, walker.analysis
    stack = state.stack
    if call.name == "push-location":
        stack = (*stack[-_MAX_STACK:], state.scope.cwd)
    if call.text("path") == "-":
        found = [paths.environment(analysis, state.scope, "OLDPWD")]
    elif call.names():
        found = call.paths()
    else:
        found = [state.scope.cwd if call.name == "push-location" else walker.locate("~")]
    folder = found[0] if len(found) == 1 and UNKNOWN not in found[0] else UNKNOWN
    analysis.record_folder(folder)
    walker.state = PwshState(state.scope.move(folder), state.variables, stack)
    policy = call.bound.get("erroraction") or read_variable(walker, "ErrorActionPreference")
    stops = values.as_text(policy).lower() == "stop"
    if paths.may_be_missing(analysis, folder) and not stops:
        walker.forks.append(state)  # the next statement runs even if this one fails


def _pop_location(call: CmdletCall) -> None:
    state = call.walker.state
    # An earlier command may have left something on the stack.
    folder = state.stack[-1] if state.stack else UNKNOWN
    call.walker.state = PwshState(state.scope.move(folder), state.variables, state.stack[:-1])
    if not state.stack:
        call.walker.forks.append(state)


def _get_location(call: CmdletCall) -> None:
    call.output = [FileItem(call.walker.state.scope.cwd)]


def _get_item(call: CmdletCall) -> None:
    call.output = [_item(path) for path in call.paths()]
    if not all(call.walker.locate(name) for name, _ in call.names()):
        call.output.append(UNKNOWN)


def _item(path: str) -> values.Value:
    return path if UNKNOWN in path else FileItem(path)


def _get_child_item(call: CmdletCall) -> None:
    walker = call.walker
    selection = call.selection()
    depth = as_number(call.bound.get("depth"))
    default = [(".", False)] if call.input is None else []
    for name, wild in call.names() or default:
        if not walker.locate(name) or UNKNOWN in walker.locate(name):
            call.output.append(UNKNOWN)
            continue
        for root, path in _listing(call, name, wild):
            if UNKNOWN in path:
                call.output.append(UNKNOWN)
            elif selection.allows(path) and _is_wanted_kind(call, path):
                relative = path.removeprefix(os.path.join(root, ""))
                if depth is None or relative.count(os.sep) <= depth:
                    call.output.append(relative if call.has("name") else FileItem(path))


def _listing(call: CmdletCall, name: str, wild: bool) -> list[tuple[str, str]]:
    """List paths as Get-ChildItem does, as pairs of the folder listed and the path found."""
    walker = call.walker
    analysis = walker.analysis
    hidden = call.has("force") or call.has("hidden") or "attributes" in call.bound
    recursive = call.has("recurse") or "depth" in call.bound
    found = walker.expand(name, hidden) if wild else [walker.locate(name)]
    last = values.leaf(name)
    is_pattern = wild and paths.has_wildcard(last)
    if not recursive:
        if is_pattern and os.path.isdir(walker.locate(values.parent(name) or ".")):
            found = [path for path in found if path == UNKNOWN or os.path.lexists(path)]
        opened = [] if is_pattern else [path for path in found if os.path.isdir(path)]
        if not opened:
            return [(os.path.dirname(path), path) for path in found]
        return [(f, path) for f in opened for path in paths.children(analysis, f, hidden)]
    folders = [path for path in found if os.path.isdir(path)]
    listed = [(os.path.dirname(path), path) for path in found if os.path.isfile(path)]
    listed += [(f, path) for f in folders for path in paths.descendants(analysis, f, hidden)]
    if wild and (is_pattern or not folders):
        # With -Recurse, a last component that is not a folder is matched at every depth.
        selection = paths.PathFilter([last], [], [])
        for folder in walker.expand(values.parent(name) or ".", hidden):
            below = paths.descendants(analysis, folder, hidden)
            listed += [(folder, path) for path in below if selection.allows(path)]
        root_by_path = {path: root for root, path in listed}  # drops duplicate paths
        listed = [(root, path) for path, root in root_by_path.items()]
    return [*listed, ("", UNKNOWN)]


def _is_wanted_kind(call: CmdletCall, path: str) -> bool:
    attributes = call.text("attributes").lower()
    if call.has("hidden") and not os.path.basename(path).startswith("."):
        return False
    if call.has("file") or attributes in ("!d", "!directory"):
        return not os.path.isdir(path)
    if call.has("directory") or attributes in ("d", "directory"):
        return os.path.isdir(path)
    return True


def _join_path(call: CmdletCall) -> None:
    names = as_texts([call.bound.get("childpath"), call.bound.get("additional"), call.surplus])
    tail = "/".join(forward_slashes(name).lstrip("/") for name in names)
    for head, _ in call.names():
        path = forward_slashes(head).rstrip("/") + "/" + tail
        call.output += call.walker.expand(path) if call.has("resolve") else [path]
        if not call.walker.analysis.spend(len(path) // 256):
            call.output.append(UNKNOWN)
            break


def _split_path(call: CmdletCall) -> None:
    part = next((_PATH_PARTS[name] for name in _PATH_PARTS if call.has(name)), values.parent)
    names = call.paths() if call.has("resolve") else [name for name, _ in call.names()]
    call.output = [part(name) for name in names]


_LOCATION = f"Path | {LITERAL_PATH} StackName | PassThru"
CMDLETS: dict[str, Cmdlet] = {
    "convert-path": (_get_item, f"Path | {LITERAL_PATH} | Force"),
    "get-childitem": (
        _get_child_item,
        f"""Path Filter | {LITERAL_PATH} Include Exclude Depth Attributes | Recurse/s/r Force Name
        File/af Directory/ad Hidden/ah/h ReadOnly/ar System/as FollowSymlink""",
    ),
    "get-item": (_get_item, f"Path | {PATH_OPTIONS} Stream | Force"),
    "get-location": (_get_location, "| PSProvider PSDrive StackName | Stack"),
    "join-path": (
        _join_path,
        "Path/PSPath ChildPath | Additional/AdditionalChildPath Credential | Resolve",
    ),
    "pop-location": (_pop_location, "| StackName | PassThru"),
    "push-location": (_set_location, _LOCATION),
    "resolve-path": (_get_item, f"Path | {LITERAL_PATH} RelativeBasePath | Relative Force"),
    "set-location": (_set_location, _LOCATION),
    "split-path": (_split_path, f"Path | {LITERAL_PATH} | Parent Resolve {' '.join(_PATH_PARTS)}"),
}
