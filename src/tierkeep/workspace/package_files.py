"""The engine's own code and the pack's files, wherever this copy of Tierkeep came from."""

from __future__ import annotations

import os
import sys

_PACK_FOLDERS = ("extensions", "hooks", "safety", "skills")
_PACK = "tierkeep/_pack/"


def _read_tree(folder: str, prefix: str) -> dict[str, bytes]:
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__" and name[0] != "."]
        for name in names:
            if name[0] != ".":
                path = os.path.join(parent, name)
                with open(path, "rb") as file:
                    data = file.read().replace(b"\r\n", b"\n")
                found[prefix + os.path.relpath(path, folder).replace(os.sep, "/")] = data
    return found


def _read(prefix: str) -> dict[str, bytes]:
    archive = getattr(sys.modules["tierkeep"].__loader__, "archive", None)
    if archive:
        import io
        import zipfile

        with zipfile.ZipFile(archive) as outer:
            inner = io.BytesIO(outer.read("sources.zip"))
        with zipfile.ZipFile(inner) as engine:
            return {n: engine.read(n) for n in engine.namelist() if n.startswith(prefix)}
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    found = _read_tree(os.path.join(os.path.dirname(package), prefix), prefix)
    if not os.path.isdir(os.path.join(package, "_pack")):  # a checkout, not a wheel
        top = os.path.dirname(os.path.dirname(package))
        for name in _PACK_FOLDERS:
            found.update(_read_tree(os.path.join(top, name), f"{_PACK}{name}/"))
    return found


def engine_files() -> dict[str, bytes]:
    """What the engine archive holds, by its names there."""
    return _read("tierkeep/")


def folder_files(name: str) -> dict[str, bytes]:
    """The files below one of the engine's folders, such as `dashboard/templates`."""
    prefix = f"tierkeep/{name}/"
    return {n[len(prefix) :]: data for n, data in _read(prefix).items() if n.startswith(prefix)}


def pack_files() -> dict[str, bytes]:
    """The files of this project's top-level folders, such as `safety/policy.yml`."""
    return {name[len(_PACK) :]: data for name, data in _read(_PACK).items()}
