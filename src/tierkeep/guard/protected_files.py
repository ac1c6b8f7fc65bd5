"""Finding the protected files under a folder, without reading the whole tree."""

from __future__ import annotations

import os
import time

from tierkeep.workspace import invoker
from tierkeep.workspace.repo import Repo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from tierkeep.policy.model import Policy

# Tools fill these and can fill them again, so a stray .env or .git in one protects nothing.
_CACHES = (
    "node_modules bower_components .pnpm-store .next .nuxt .svelte-kit .turbo .angular .cache "
    ".parcel-cache .terraform .gradle .dart_tool .venv .tox .nox .eggs site-packages htmlcov "
    "__pycache__ __pypackages__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .coverage "
    ".ipynb_checkpoints .DS_Store"
)
# Some projects keep sources under these names.
_OUTPUT = (
    "build _build .build dist out .output target obj coverage _site Pods DerivedData venv .yarn "
    ".vercel .serverless"
)
_BY_PRODUCTS = frozenset(_CACHES.split())
BUILD_FOLDERS = _BY_PRODUCTS.union(_OUTPUT.split())
_SIGNS_OF_BUILT = ("pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt")
# What stands for git's own data, which is too large to list.
_GIT_FILES = ("HEAD", "config", "index", "hooks")
# A walk before a call gives up after this many names, about 50 ms.
MAX_QUICK_NAMES = 30_000
# A hook's walk gives up after so many seconds, since it has a deadline.
_LONGEST_WALK = 2.5


def is_build_output(path: str) -> bool:
    """Whether a path from the root lies in, or is, a folder that tools fill."""
    return not BUILD_FOLDERS.isdisjoint(path.split("/"))


def is_by_product(path: str) -> bool:
    """Whether a path is one that merely running a project's tools leaves behind."""
    return not _BY_PRODUCTS.isdisjoint(path.split("/")) or path.startswith(".git/")


def _walk(
    repo: Repo, start: str, *, built_too: bool, most: int | None, but: str = ""
) -> Iterator[str]:
    """Names from the root, nearest first. Folders end in a slash. Links are not followed."""
    queue, seen = [start], 0
    give_up = time.monotonic() + (invoker.time_limit(_LONGEST_WALK) or float("inf"))
    for folder in queue:
        try:
            with os.scandir(repo.path(folder)) as listing:
                entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
        except OSError:
            continue
        if folder and not built_too and any(sign in entries for sign in _SIGNS_OF_BUILT):
            continue
        prefix = f"{folder}/" if folder else ""
        for name, is_folder in entries.items():
            if not is_folder:
                yield prefix + name
            elif name == ".git":
                yield f"{prefix}.git/"
            elif (built_too or name not in BUILD_FOLDERS) and prefix + name != but:
                queue.append(prefix + name)
        seen += len(entries)
        if (most is not None and seen > most) or time.monotonic() > give_up:
            return


def _inside(path: str, folder: str, fold: bool) -> bool:
    if fold:
        path, folder = path.lower(), folder.lower()
    return not folder or f"{path}/".startswith(f"{folder}/")


def _candidates(
    repo: Repo, policy: Policy, folder: str, fold: bool, most: int | None
) -> Iterator[str]:
    # Anchored rules first: they say where to look, whatever the folder's size or name.
    anchors = [rule.anchor for rule in reversed(policy.paths) if rule.action != "allow"]
    starts = [a if _inside(a, folder, fold) else folder for a in anchors if _meets(a, folder, fold)]
    for start in dict.fromkeys(starts):
        if os.path.isdir(repo.path(start)):
            yield from _walk(repo, start, built_too=True, most=most)
        elif os.path.lexists(repo.path(start)):
            yield start
    if not is_build_output(folder):
        yield from _walk(repo, folder, built_too=False, most=most)


def _meets(anchor: str, folder: str, fold: bool) -> bool:
    return bool(anchor) and (_inside(anchor, folder, fold) or _inside(folder, anchor, fold))


def _protected(policy: Policy, names: Iterable[str], fold: bool) -> Iterator[str]:
    seen = set()
    for name in names:
        if name not in seen and policy.rule_for(name, fold):
            seen.add(name)
            yield from [name + part for part in _GIT_FILES] if name.endswith("/") else [name]


def protected_under(repo: Repo, policy: Policy, folder: str, fold: bool) -> Iterator[str]:
    """The protected files under a folder, by their names from the root, each once."""
    return _protected(policy, _candidates(repo, policy, folder, fold, MAX_QUICK_NAMES), fold)


def protected_outside_memory(repo: Repo, policy: Policy, fold: bool) -> Iterator[str]:
    """Those of the whole tree, but for the memory root, which may hold years of records."""
    anchors = {rule.anchor for rule in policy.paths if rule.action != "allow"}
    for start in ["", *filter(is_build_output, anchors)]:
        names = _walk(repo, start, built_too=bool(start), most=None, but=policy.memory_root)
        yield from _protected(policy, names, fold)
