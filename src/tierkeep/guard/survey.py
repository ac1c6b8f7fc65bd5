"""Finding the protected files under a folder, without reading the whole tree."""

from __future__ import annotations

import os
import time

from tierkeep.workspace.repo import Repo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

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
BUILT = _BY_PRODUCTS.union(_OUTPUT.split())
_SIGNS_OF_BUILT = ("pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt")
# What stands for git's own data, which is too large to list.
_OF_GIT = ("HEAD", "config", "index", "hooks")
# A walk before a call gives up after this many names, about 50 ms.
QUICK = 30_000
# Any walk gives up after so many seconds, since a hook has a deadline.
_LONGEST_WALK = 2.5


def is_built(path: str) -> bool:
    """Whether a path from the root lies in, or is, a folder that tools fill."""
    return not BUILT.isdisjoint(path.split("/"))


def is_by_product(path: str) -> bool:
    """Whether a path is one that merely running a project's tools leaves behind."""
    return not _BY_PRODUCTS.isdisjoint(path.split("/")) or path.startswith(".git/")


def _walk(repo: Repo, start: str, *, built_too: bool, most: int | None) -> Iterator[str]:
    """Names from the root, nearest first. Folders end in a slash. Links are not followed."""
    queue, seen, give_up = [start], 0, time.monotonic() + _LONGEST_WALK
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
            elif built_too or name not in BUILT:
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
    if not is_built(folder):
        yield from _walk(repo, folder, built_too=False, most=most)


def _meets(anchor: str, folder: str, fold: bool) -> bool:
    return bool(anchor) and (_inside(anchor, folder, fold) or _inside(folder, anchor, fold))


def protected_under(
    repo: Repo, policy: Policy, folder: str, fold: bool, most: int | None = QUICK
) -> Iterator[str]:
    """The protected files under a folder, by their names from the root, each once."""
    needles = {rule.needle.lower() for rule in policy.paths if rule.action != "allow"}
    seen = set()
    for name in _candidates(repo, policy, folder, fold, most):
        lowered = name.lower()
        if name in seen or not any(needle in lowered for needle in needles):
            continue
        seen.add(name)
        if policy.rule_for(name, fold):
            yield from [name + part for part in _OF_GIT] if name.endswith("/") else [name]
