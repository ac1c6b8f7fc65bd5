"""Edits .gitignore files so that git tracks our files, and still ignores all that it did."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from tierkeep.install import git_attributes
from tierkeep.memory import events, file_names, tiers
from tierkeep.policy import layout
from tierkeep.policy.model import NOTES, Policy
from tierkeep.workspace import files, processes, text_files
from tierkeep.workspace.repo import Repo, common_dir_of

_HEADING = "# Tierkeep's pack and the agents' memory belong in git."
_MAX_ROUNDS = 60
# The made-up names in `memory_files`, and the glob that each stands for.
_PLACEHOLDERS = {"record.md": "*.md", "month": "*", "scope": "*", "workflow": "*"}


def memory_files(policy: Policy, agents: Iterable[str]) -> list[str]:
    """The memory files that belong in git, with a placeholder path for each kind of record."""
    names = [*(tier.file for tier in tiers.TIERS.values()), events.FILE, "archive/record.md"]
    names += [f"{file_names.RUNS}/month/record.md", "observations/record.md"]
    shared = [tiers.CORE.file, f"{NOTES}/record.md"]
    paths = [f"{a}/{name}" for a in agents for name in (shared if policy.is_local(a) else names)]
    paths += [file_names.PROJECT, f"{file_names.SCOPES}/scope/record.md"]
    if not policy.local_memory or policy.tracked_agents:
        paths.append(f"{file_names.WORKFLOWS}/workflow/{file_names.RUNS}/month/record.md")
    per_clone = git_attributes.per_clone_files(policy)
    paths = [f"{policy.memory_root}/{path}" for path in paths]
    return [path for path in paths if path not in per_clone and not policy.is_view(path)]


def find_ignored(repo: Repo, paths: Iterable[str]) -> dict[str, str]:
    """Map each path that git ignores to the file that ignores it. Folders end in a slash."""
    unlinked = [path for path in paths if repo.relative(repo.path(path)) == path.rstrip("/")]
    if not unlinked or repo.git_dir is None:
        return {}
    # Git sees for itself that an existing folder is one, and would take `a/` to match `a/*`.
    queries = {p.rstrip("/") if os.path.isdir(repo.path(p)) else p: p for p in unlinked}
    done = processes.run(
        ["git", "check-ignore", "--no-index", "--verbose", "--stdin", "-z"],
        cwd=repo.root,
        stdin=os.fsencode("".join(f"{path}\0" for path in queries)),
    )
    fields = os.fsdecode(done.stdout).split("\0")
    rows = zip(fields[0::4], fields[2::4], fields[3::4], strict=False)
    return {queries[path]: source for source, pattern, path in rows if not pattern.startswith("!")}


def _with_parents(paths: Iterable[str]) -> list[str]:
    found = {path[: end.end()] for path in paths for end in re.finditer("/|$", path)}
    return sorted(found, key=lambda path: (path.count("/", 0, -1), path))


def _unignore_lines(path: str, base: str, memory_root: str) -> list[str]:
    parts = [re.sub(r"[][*?\\]", r"\\\g<0>", part) for part in path.split("/")]
    depth = memory_root.count("/") + 1
    # Only our own folders are let in whole, since any other may hold private files.
    records = (file_names.SCOPES, file_names.WORKFLOWS, *file_names.RECORDS, NOTES)
    in_memory = path.startswith(f"{memory_root}/")
    ours = path.endswith("/tierkeep/") or (in_memory and not set(records).isdisjoint(parts[depth:]))
    if in_memory and len(parts) > depth + 1 and parts[depth] and parts[depth] not in records[:2]:
        parts[depth] = "*"  # This covers the agents that are added later.
    if in_memory:
        parts[depth + 1 :] = [_PLACEHOLDERS.get(part, part) for part in parts[depth + 1 :]]
    pattern = "/" + "/".join(parts[base.count("/") :])
    return [f"!{pattern}"] if ours or not path.endswith("/") else [f"!{pattern}", f"{pattern}*"]


def _append(path: str, lines: list[str]) -> None:
    before = files.read(path) or b""
    text = before.decode(errors="replace")
    if _HEADING not in text:
        # A line end always comes first, so that uninstall can restore how the file ended.
        lines = ["", _HEADING, *lines] if os.path.exists(path) else [_HEADING, *lines]
    elif not text.endswith("\n"):
        lines = ["", *lines]
    newline = text_files.newline_of(text)
    files.write(path, before + (newline.join(lines) + newline).encode())


def personal_file(repo: Repo) -> str:
    return os.path.realpath(os.path.join(common_dir_of(repo.git_dir or ""), "info", "exclude"))


def unignore(repo: Repo, paths: Iterable[str], memory_root: str) -> list[str]:
    """Add lines to the .gitignore files that need them, and return those files."""
    if layout.is_private(repo):
        return []
    wanted, changed, tried = _with_parents(paths), [], set()
    for _ in range(_MAX_ROUNDS):
        found = find_ignored(repo, wanted)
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
        if not nested and found[path] != ".gitignore":
            # The rule is this person's own, so the lines that get round it are not for the team.
            _append(personal_file(repo), _unignore_lines(path, "", memory_root))
            continue
        if os.path.islink(repo.path(f"{base}.gitignore")):
            continue  # Git does not read a linked .gitignore, and a write would replace the link.
        _append(repo.path(f"{base}.gitignore"), _unignore_lines(path, base, memory_root))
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
    groups = [_unignore_lines(path, base, memory_root) for path in inside]
    first_lines, pairs = {group[0] for group in groups}, {tuple(group) for group in groups}
    lines = rest.splitlines(keepends=True)[1:]
    stripped = ["", *(line.rstrip("\r\n") for line in lines)]
    theirs = [
        line
        for line, above, this in zip(lines, stripped, stripped[1:], strict=False)
        if this not in first_lines and (above, this) not in pairs
    ]
    newline = text_files.newline_of(text)
    if not (head or theirs):
        return None
    if not theirs or head.endswith(newline * 2):
        head = head.removesuffix(newline)
    return (head + "".join(theirs)).encode(errors="surrogateescape")


def parent_folders(paths: Iterable[str]) -> list[str]:
    """The folders whose .gitignore can affect these paths. The root is ''."""
    return ["", *(path for path in _with_parents(paths) if path.endswith("/"))]


def untracked_files(repo: Repo) -> set[str]:
    """The files that `git add` would start to track."""
    arguments = ("ls-files", "-z", "--others", "--exclude-standard")
    return set(processes.git_listing(repo.root, *arguments))
