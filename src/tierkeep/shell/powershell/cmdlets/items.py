"""Cmdlets that make, remove, copy or move files and folders."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.powershell import paths
from tierkeep.shell.powershell.evaluator import set_variable
from tierkeep.shell.powershell.parameters import LITERAL_PATH, PATH_OPTIONS
from tierkeep.shell.powershell.values import FileItem, as_texts, forward_slashes, leaf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.powershell.parameters import Cmdlet, CmdletCall

_LINK_KINDS = ("symboliclink", "junction", "hardlink")


def _set_in_session(call: CmdletCall) -> bool:
    """Handle a path on `Env:`, `Alias:` or a similar drive, and return whether it was one."""
    drive, colon, name = forward_slashes(call.text("path")).partition(":")
    if not colon or drive.lower() not in ("alias", "env", "function", "variable"):
        return False
    name = name.strip("/") or call.text("name")
    set_variable(call.walker, f"{drive}:{name}", call.bound.get("value"))
    return True


def _new_item(call: CmdletCall) -> None:
    if _set_in_session(call):
        return
    walker = call.walker
    kind = "directory" if call.name == "mkdir" else call.text("itemtype").lower() or "file"
    for name in call.texts("path") or ["."]:
        if "name" in call.bound:
            name += "/" + call.text("name")
        for path in walker.expand(name) if "*" in name else [walker.locate(name)]:
            if not path:
                continue
            call.output.append(FileItem(path))
            if "directory".startswith(kind) or kind == "container":
                walker.analysis.make_folder(path)
            elif any(link.startswith(kind) for link in _LINK_KINDS):
                _link(call, kind, path)
            else:
                walker.write_text(path, call.piped_or("value"))


def _link(call: CmdletCall, kind: str, path: str) -> None:
    target = forward_slashes(call.text("value"))
    if kind[0] == "h":
        call.walker.emulate("ln", "-T", "--", call.walker.locate(target), path)
    else:
        call.walker.emulate("ln", "-sT", "--", target, path)


def _new_temporary_file(call: CmdletCall) -> None:
    from tierkeep.shell.powershell.dotnet import temporary_file

    call.output = [FileItem(temporary_file(call.walker))]


def _remove_item(call: CmdletCall) -> None:
    if _set_in_session(call):
        return
    walker = call.walker
    if call.surplus:  # as in `del /f a b`, which is refused but says what was meant
        call.bound["path"] = [*call.texts("path"), *as_texts(call.surplus)]
    selection = call.selection()
    selective = call.has("recurse") and (selection.required or selection.excluded)
    for path in call.paths(select=False):
        if not selective or not os.path.isdir(path) or os.path.islink(path):
            if selection.allows(path):
                walker.write("remove", path)
            continue
        walker.analysis.effects.opaque = True
        walker.analysis.record_folder(path)
        for each in [path, *paths.descendants(walker.analysis, path, call.has("force"))]:
            # -Exclude spares a folder's own entry, but not what is in it.
            if selection.allows(each) and not (selection.excluded and os.path.isdir(each)):
                walker.write("remove", each)


def _transfer(call: CmdletCall) -> None:
    walker = call.walker
    given = call.text("destination") or "."
    selection = call.selection()
    targets = walker.expand(given) if "*" in given else [walker.locate(given)]
    for target in filter(None, targets[:1]):
        into = given.endswith(("/", "\\")) or walker.analysis.is_folder(target)
        for source in call.paths(select=False):
            path = os.path.join(target, leaf(source)) if into else target
            is_tree = call.has("recurse") and os.path.isdir(source)
            if is_tree and (selection.required or selection.excluded):
                if not selection.excludes(source):
                    _copy_selected(call, selection, source, path)
            elif selection.allows(source):
                _transfer_one(call, source, path)
                if call.has("passthru"):
                    call.output.append(FileItem(path))


def _transfer_one(call: CmdletCall, source: str, path: str) -> None:
    analysis = call.walker.analysis
    analysis.effects.opaque |= UNKNOWN in source
    text = analysis.contents.get(source)
    if call.name != "copy-item":
        call.walker.emulate("mv", "-T", "--", source, path)
    elif call.has("recurse") or not analysis.is_folder(source):
        call.walker.emulate("cp", "-rT", "--", source, path)
    else:
        analysis.make_folder(path)
    if text is not None:
        analysis.record_content(path, text)


def _copy_selected(call: CmdletCall, selection: paths.PathFilter, source: str, target: str) -> None:
    analysis = call.walker.analysis
    analysis.effects.opaque = True
    analysis.record_folder(target)
    names = [os.path.basename(path) for path in paths.children(analysis, source, True)]
    names += [os.path.relpath(path, target) for path in analysis.watched(target)]
    for name in names:
        if selection.allows(name) and os.path.isfile(os.path.join(source, name)):
            call.walker.write("write", os.path.join(target, name))


def _rename_item(call: CmdletCall) -> None:
    name = forward_slashes(call.text("newname"))
    for source in call.paths():
        # The new name may repeat the folder, but cannot name another.
        path = os.path.join(os.path.dirname(source), leaf(name))
        if name and path != source:
            _transfer_one(call, source, path if UNKNOWN not in leaf(source) else UNKNOWN)


def _change(call: CmdletCall) -> None:
    if not _set_in_session(call):
        call.walker.write("write", *call.paths())


_TRANSFER = f"Path Destination | {PATH_OPTIONS} | Force PassThru"
CMDLETS: dict[str, Cmdlet] = {
    "clear-item": (_change, f"Path | {PATH_OPTIONS} | Force"),
    "clear-itemproperty": (_change, f"Path Name | {PATH_OPTIONS} | Force PassThru"),
    "copy-item": (_transfer, f"{_TRANSFER} Recurse Container"),
    "mkdir": (_new_item, "Path | Name Value Credential | Force"),
    "move-item": (_transfer, _TRANSFER),
    "new-item": (_new_item, "Path | Name ItemType/Type Value/Target Credential | Force"),
    "new-temporaryfile": (_new_temporary_file, "| |"),
    "remove-item": (_remove_item, f"Path | {PATH_OPTIONS} Stream | Recurse Force"),
    "rename-item": (_rename_item, f"Path NewName | {LITERAL_PATH} Credential | Force PassThru"),
    "set-acl": (_change, f"Path AclObject | {PATH_OPTIONS} | PassThru"),
    "set-item": (_change, f"Path Value | {PATH_OPTIONS} | Force PassThru"),
    "set-itemproperty": (_change, f"Path Name Value | {PATH_OPTIONS} Type | Force PassThru"),
}
