"""Making sure that git ignores none of our files, while all else stays as ignored as it was."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from tierkeep.install import git_attributes
from tierkeep.memory import events, file_names, tiers
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, processes, text_files
from tierkeep.workspace.repo import Repo

_HEADING = "# Tierkeep's pack and the agents' memory belong in git."
_MOST_ROUNDS = 60
_STAND_INS = {"record.md": "*.md", "month": "*", "scope": "*", "workflow": "*"}


def memory_files(policy: Policy, agents: Iterable[str]) -> list[str]:
    """Those that belong in git, with a record of each kind, which may not exist yet."""
    names = [*(tier.file for tier in tiers.TIERS.values()), events.FILE, "archive/record.md"]
    names += [f"{file_names.RUNS}/month/record.md", "observations/record.md"]
    paths = [f"{agent}/{name}" for agent in agents for name in names]
    paths += [file_names.PROJECT, f"{file_names.SCOPES}/scope/record.md"]
    paths.append(f"{file_names.WORKFLOWS}/workflow/{file_names.RUNS}/month/record.md")
    kept_out = git_attributes.per_clone_files(policy)
    return [p for path in paths if (p := f"{policy.memory_root}/{path}") not in kept_out]


def ignored(repo: Repo, paths: Iterable[str]) -> dict[str, str]:
    """Those that git ignores, each with the file that says so. Folders end in a slash."""
    listed = [path for path in paths if repo.relative(repo.path(path)) == path.rstrip("/")]
    if not listed or repo.git_dir is None:
        return {}
    # Git sees for itself that an existing folder is one, and would take `a/` to match `a/*`.
    asked = {p.rstrip("/") if os.path.isdir(repo.path(p)) else p: p for p in listed}
    done = processes.run(
        ["git", "check-ignore", "--no-index", "--verbose", "--stdin", "-z"],
        cwd=repo.root,
        stdin=os.fsencode("".join(f"{path}\0" for path in asked)),
    )
    fields = os.fsdecode(done.stdout).split("\0")
    rows = zip(fields[0::4], fields[2::4], fields[3::4], strict=False)
    return {asked[path]: source for source, pattern, path in rows if not pattern.startswith("!")}


def _with_parents(paths: Iterable[str]) -> list[str]:
    found = {path[: end.end()] for path in paths for end in re.finditer("/|$", path)}
    return sorted(found, key=lambda path: (path.count("/", 0, -1), path))


def _lines(path: str, base: str, memory_root: str) -> list[str]:
    parts = [re.sub(r"[][*?\\]", r"\\\g<0>", part) for part in path.split("/")]
    depth = memory_root.count("/") + 1
    # Any folder but ours may hold private files.
    records = (file_names.SCOPES, file_names.WORKFLOWS, file_names.RUNS, "archive", "observations")
    in_memory = path.startswith(f"{memory_root}/")
    ours = path.endswith("/tierkeep/") or (in_memory and not set(records).isdisjoint(parts[depth:]))
    if in_memory and len(parts) > depth + 1 and parts[depth] and parts[depth] not in records[:2]:
        parts[depth] = "*"  # for the agents that come later too
    if in_memory:
        parts[depth + 1 :] = [_STAND_INS.get(part, part) for part in parts[depth + 1 :]]
    pattern = "/" + "/".join(parts[base.count("/") :])
    return [f"!{pattern}"] if ours or not path.endswith("/") else [f"!{pattern}", f"{pattern}*"]


def _append(path: str, lines: list[str]) -> None:
    before = files.read(path) or b""
    text = before.decode(errors="replace")
    if _HEADING not in text:
        # One line end comes first however the file ends, so that taking it out restores that.
        lines = [""] * os.path.exists(path) + [_HEADING, *lines]
    elif not text.endswith("\n"):
        lines = ["", *lines]
    newline = text_files.newline_of(text)
    files.write(path, before + (newline.join(lines) + newline).encode())


def unignore(repo: Repo, paths: Iterable[str], memory_root: str) -> list[str]:
    """Add lines to the .gitignore files that need them, and return those files."""
    wanted, changed, tried = _with_parents(paths), [], set()
    for _ in range(_MOST_ROUNDS):
        found = ignored(repo, wanted)
        # Git may call a missing folder ignored when nothing in it would be, so go by the files.
        # Outermost first: nothing inside an ignored folder can be let in.
        blocked = _with_parents(path for path in found if not path.endswith("/"))
        path = next((path for path in blocked if path in found and path not in tried), None)
        if path is None:
            break
        tried.add(path)
        base, _, name = found[path].rpartition("/")
        nested = name == ".gitignore" and path.startswith(f"{base}/")
        base = f"{base}/" if nested else ""
        if os.path.islink(repo.path(f"{base}.gitignore")):
            continue  # git does not read it, and a write would replace the link
        _append(repo.path(f"{base}.gitignore"), _lines(path, base, memory_root))
        changed.append(f"{base}.gitignore")
    return list(dict.fromkeys(changed))


def without_our_lines(
    data: bytes, base: str, paths: Iterable[str], memory_root: str
) -> bytes | None:
    """The .gitignore in the folder `base`, without what `unignore` added for these paths.

    None means that `unignore` made the file, and nobody has added to it.
    """
    text = data.decode(errors="surrogateescape")
    head, heading, rest = text.partition(_HEADING)
    if not heading:
        return data
    inside = [path for path in _with_parents(paths) if path.startswith(base) and path != base]
    groups = [_lines(path, base, memory_root) for path in inside]
    firsts, pairs = {group[0] for group in groups}, {tuple(group) for group in groups}
    lines = rest.splitlines(keepends=True)[1:]
    bare = ["", *(line.rstrip("\r\n") for line in lines)]
    theirs = [
        line
        for line, above, this in zip(lines, bare, bare[1:], strict=False)
        if this not in firsts and (above, this) not in pairs
    ]
    newline = text_files.newline_of(text)
    if not (head or theirs):
        return None
    if not theirs or head.endswith(newline * 2):
        head = head.removesuffix(newline)
    return (head + "".join(theirs)).encode(errors="surrogateescape")


def folders_of(paths: Iterable[str]) -> list[str]:
    """Those whose .gitignore has a say on these paths. The root is ''."""
    return ["", *(path for path in _with_parents(paths) if path.endswith("/"))]


def untracked(repo: Repo) -> set[str]:
    """The files that `git add` would newly take."""
    arguments = ("ls-files", "-z", "--others", "--exclude-standard")
    return set(processes.git_listing(repo.root, *arguments))
