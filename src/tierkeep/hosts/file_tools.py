"""The paths that a file tool would write: Copilot's own tools, VS Code's and an MCP server's."""

from __future__ import annotations

import os

from tierkeep.hosts import tool_names
from tierkeep.shell.model import Write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from tierkeep.hosts.event import ToolCall
    from tierkeep.shell.model import Action

_PATH_WORDS = ("path", "paths", "file", "files", "filename", "uri", "dir", "directory", "folder")
_SOURCES = ("source", "sources", "src", "from", "old")
_TARGETS = ("destination", "dest", "dst", "to", "target", "new", "output")
_CONTENT = ("content", "contents", "file_text", "new_str", "new_string", "newString", "edits")
_OPERATION = ("command", "operation", "action")
_PATCH_KEYS = ("", "input", "patch", "patchText", "command")
# These three are spelled with neither case nor underscores.
_FILE_KEYS = ("path", "filepath", "file", "filename", "uri", "notebookpath")
_NEW_KEYS = (
    "filetext", "content", "contents", "newstr", "newstring", "newtext", "inserttext",
    "code", "newcode", "newsource", "text",
)  # fmt: skip
_OLD_KEYS = ("oldstr", "oldstring", "oldtext")
_DEEPEST = 4
_HEADERS: dict[str, Action] = {
    "*** Add File:": "write",
    "*** Update File:": "write",
    "*** Move to:": "write",
    "*** Delete File:": "remove",
}


def absolute(text: str, cwd: str) -> str:
    if text.startswith("file://"):
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        text = url2pathname(urlsplit(text).path)
    # A model writes either separator, whatever the system.
    path = os.path.expanduser(text.replace("\0", "").strip().replace("\\", "/"))
    return os.path.join(cwd, path)


def _patch_writes(patch: str, cwd: str) -> Iterator[Write]:
    updating = ""
    for line in patch.split("\n"):
        # In an update, a line that starts with a space is the file's own text.
        header, colon, name = (line if updating else line.lstrip()).partition(":")
        if action := _HEADERS.get(header + colon):
            path = absolute(name, cwd)
            if header.endswith("Move to") and updating:
                yield Write("remove", updating)
            yield Write(action, path)
            updating = path if header.endswith(("Update File", "Move to")) else ""


def _texts(value: object, key: str, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list) and depth < _DEEPEST:
        for item in value:
            yield from _texts(item, key, depth + 1)
    elif isinstance(value, dict) and depth < _DEEPEST:
        for name, item in value.items():
            yield from _texts(item, name, depth + 1)


def _verbs(call: ToolCall) -> set[str]:
    """What the tool is asked to do. One with several uses names the use in an argument."""
    arguments = call.fields
    uses = [use for key in _OPERATION if isinstance(use := arguments.get(key), str)]
    verbs = set(tool_names.own_words(call.name))
    has_one_use = "editor" not in verbs and verbs & tool_names.CHANGES
    if not has_one_use and any(use.isidentifier() and tool_names.reads(use) for use in uses):
        return set()
    verbs.update(word for use in uses if use.isidentifier() for word in tool_names.words_of(use))
    if not tool_names.reads(call.name) and any(key in arguments for key in _CONTENT):
        verbs.add("write")
    return verbs


def _paths(call: ToolCall, cwd: str, travels: bool) -> Iterator[tuple[str, bool]]:
    """Each path among the arguments, and whether it is where something goes."""
    for key, text in _texts(call.arguments, "path", 0):
        words = tool_names.words_of(key) or [""]
        names_path = words[-1] in _PATH_WORDS or any(word.endswith("path") for word in words)
        end = words[0] in (_SOURCES + _TARGETS) and len(words) == 1
        if text.strip() and (names_path or (end and (travels or words[0] not in ("old", "new")))):
            yield absolute(text, cwd), words[0] in _TARGETS


def named(call: ToolCall, cwd: str) -> list[str]:
    """The paths among the arguments, whatever is done with them."""
    return [path for path, _ in _paths(call, cwd, False)]


def writes(call: ToolCall, cwd: str) -> list[Write]:
    arguments = call.arguments
    if call.name == "extensions_manage":
        scaffolds = isinstance(arguments, dict) and arguments.get("operation") == "scaffold"
        return [Write("write", f"{cwd}/.github/extensions/new")] if scaffolds else []
    verbs = _verbs(call)
    if verbs & tool_names.WRITES:  # VS Code's dialect calls apply_patch `Edit`
        patches = [text for key, text in _texts(arguments, "", 0) if key in _PATCH_KEYS]
        if found := [write for patch in patches for write in _patch_writes(patch, cwd)]:
            return found
    moves, copies = bool(verbs & tool_names.MOVES), bool(verbs & tool_names.COPIES)
    removes = moves or bool(verbs & tool_names.REMOVES)
    if not (removes or copies or verbs & tool_names.WRITES):
        return []
    paths = list(_paths(call, cwd, moves or copies))
    sources = [path for path, is_target in paths if not is_target]
    targets = [path for path, is_target in paths if is_target]
    if not (moves or copies):
        # With a place to write to, the other paths are only read.
        chosen = sources + targets if removes else targets or sources
        return [Write("remove" if removes else "write", path) for path in chosen]
    found = [Write("remove", source) for source in sources if moves]
    for target in targets:
        inside = [os.path.join(target, os.path.basename(source)) for source in sources]
        found += [Write("write", path) for path in (inside if os.path.isdir(target) else [target])]
    return found


def _texts_of_patch(patch: str, cwd: str) -> Iterator[tuple[str, str, str]]:
    sections: list[tuple[str, list[str], list[str]]] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        header, colon, name = line.partition(":")
        if header.strip() + colon in _HEADERS and not (sections and line.startswith(" ")):
            moved = sections and header.endswith("Move to")
            sections.append((absolute(name, cwd), *(sections[-1][1:] if moved else ([], []))))
        elif sections and line[:1] in ("+", "-"):
            _, new, old = sections[-1]
            (new if line[0] == "+" else old).append(line[1:])
    return ((path, "\n".join(new), "\n".join(old)) for path, new, old in sections)


def _texts_of_fields(
    value: object, path: str, cwd: str, depth: int
) -> Iterator[tuple[str, str, str]]:
    if isinstance(value, dict):
        flat = {
            "".join(tool_names.words_of(key)): text
            for key, text in value.items()
            if isinstance(text, str)
        }
        named = [absolute(flat[key], cwd) for key in _FILE_KEYS if key in flat]
        path = named[0] if named else path
        new, old = ([flat[key] for key in keys if key in flat] for keys in (_NEW_KEYS, _OLD_KEYS))
        if new or old:
            yield path, "\n".join(new), "\n".join(old)
        value = list(value.values())
    if isinstance(value, list) and depth < _DEEPEST:
        for item in value:
            yield from _texts_of_fields(item, path, cwd, depth + 1)


def changed_texts(call: ToolCall, cwd: str) -> list[tuple[str, str, str]]:
    """Each change's path, new text and old text. The path is empty where it is not beside them."""
    patches = [text for key, text in _texts(call.arguments, "", 0) if key in _PATCH_KEYS]
    found = [change for patch in patches for change in _texts_of_patch(patch, cwd)]
    return found or list(_texts_of_fields(call.arguments, "", cwd, 0))
