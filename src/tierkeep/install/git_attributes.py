"""Our block in the memory root's .gitattributes and .gitignore, and the per-clone files."""

from __future__ import annotations

import os
import re

from tierkeep.memory import events, file_names, per_clone, tiers
from tierkeep.memory.local import exclude
from tierkeep.policy import claimed_files
from tierkeep.policy.model import AGENT_VIEWS, NOTES, SHARED_VIEWS, Policy
from tierkeep.workspace import files, merge_driver, processes, text_files
from tierkeep.workspace.repo import Repo

_BEGIN = "# Tierkeep writes the lines from here to its end mark. Add yours below that."
_END = "# End of Tierkeep's lines."
_KEPT_HEADING = "# These stay out of git. They hold one person's or one clone's memory."
# This lifts what `git lfs track` sets. Other filters, such as one that encrypts, must stay.
_NO_LFS = "!filter !diff !text"
_PACK_PLACES = (".github/", ".claude/", ".agents/", ".codex/", ".mcp.json")
_RECENT_COMMITS = 200
_BOM = "\ufeff"  # Git skips it only at the start of a file.


def per_clone_files(policy: Policy) -> list[str]:
    names = [f"{agent}/{name}" for agent in policy.per_clone for name in per_clone.FILES]
    return [f"{policy.memory_root}/{name}" for name in names]


def managed_lines(policy: Policy, *, under_lfs: bool = False) -> dict[str, list[str]]:
    """The lines of our block in each of the two files, by the file's path."""
    root = policy.memory_root
    merged = [*(f"/*/{tier.file}" for tier in tiers.TIERS.values()), f"/*/{events.FILE}"]
    merged += [
        f"/{file_names.PROJECT}",
        "/*/archive/*.md",
        "/*/observations/*.md",
        f"**/{file_names.RUNS}/*/*.md",
        f"/{file_names.SCOPES}/**/*.md",
    ]
    merged += [f"/{claimed_files.TASKS}", *(f"/*/{name}" for name in claimed_files.TEAM_FILES)]
    ignored = [f"/{file_names.USER}", file_names.LAST_SESSION]
    if policy.local_memory:
        ignored += [pattern for pattern in exclude.VIEW_PATTERNS if pattern not in ignored]
        names = map(exclude.escape, policy.tracked_agents)
        ignored += [f"!/{agent}/{name}" for agent in names for name in AGENT_VIEWS]
    ignored += [
        re.sub(r"[][\\]", r"\\\g<0>", name[len(root) :]) for name in per_clone_files(policy)
    ]
    attributes = [f"{name} merge={merge_driver.DRIVER}" for name in merged]
    plain = ["/.gitattributes", "/.gitignore", f"/{file_names.SCOPES}/**/*.json"]
    if policy.local_memory:
        plain.append(f"/*/{NOTES}/**")
    if under_lfs:
        attributes = [f"{line} {_NO_LFS}" for line in attributes]
        attributes += [f"{name} !merge {_NO_LFS}" for name in plain]
    return {f"{root}/.gitattributes": attributes, f"{root}/.gitignore": ignored}


def _foreign_lines(block: str, memory_root: str) -> str:
    """The lines that people added inside our block: those that no policy or version would write."""
    own = tuple(f"/{name}" for name in (*AGENT_VIEWS, *SHARED_VIEWS))
    return "".join(
        line
        for line in block.splitlines(keepends=True)
        if (stripped := line.strip()) not in ("", f"/{file_names.USER}", file_names.LAST_SESSION)
        and not stripped.endswith((f" merge={merge_driver.DRIVER}", _NO_LFS))
        and not (stripped.startswith(("/", "!/")) and stripped.endswith(own))
        and not (stripped.startswith(_PACK_PLACES) or stripped == f"{memory_root}/")
    )


def with_block(before: bytes | None, ours: list[str], memory_root: str = "") -> bytes:
    """Add or replace our block. A new block goes first, so that the team's lines override it."""
    text = (before or b"").decode(errors="surrogateescape")
    newline = text_files.newline_of(text)
    block = newline.join([_BEGIN, *ours, _END])
    text = text.replace(newline.join([_KEPT_HEADING, *ours]), block)
    head, begun, rest = text.partition(_BEGIN)
    inside, ended, tail = rest.partition(_END)
    if begun and ended:
        foreign = _foreign_lines(inside, memory_root).removesuffix("\n").removesuffix("\r")
        result = head + block + (newline + foreign if foreign else "") + tail
    else:
        bom = _BOM if text.startswith(_BOM) else ""
        result = bom + block + newline + text.removeprefix(_BOM)
    return result.encode(errors="surrogateescape")


def without_block(before: bytes, memory_root: str, *, keep_lines: bool) -> bytes:
    """Remove our block. `keep_lines` leaves its lines, so that private files stay ignored."""
    text = before.decode(errors="surrogateescape")
    head, begun, rest = text.partition(_BEGIN)
    ours, ended, tail = rest.partition(_END)
    if begun and ended:
        tail = tail.removeprefix("\r").removeprefix("\n")
        left = _KEPT_HEADING + ours if keep_lines else _foreign_lines(ours, memory_root)
        text = head + left + tail
    return text.encode(errors="surrogateescape")


def _git(repo: Repo, *arguments: str) -> list[str]:
    done = processes.run(["git", "--literal-pathspecs", *arguments], cwd=repo.root)
    return [word for word in re.split("[\0\n]", os.fsdecode(done.stdout)) if word]


def is_under_lfs(repo: Repo, policy: Policy) -> bool:
    """Whether a rule of the repository would put memory in Git LFS, but for our own lines."""
    root = policy.memory_root
    if _NO_LFS.encode() in (files.read(repo.path(f"{root}/.gitattributes")) or b""):
        return True
    samples = [f"{root}/default/{name}" for name in ("core.md", *AGENT_VIEWS, f"{NOTES}/a.md")]
    return "lfs" in _git(repo, "check-attr", "-z", "filter", "--", *samples)


def tracked_per_clone(repo: Repo, policy: Policy) -> list[str]:
    paths = per_clone_files(policy)
    return _git(repo, "ls-files", "-z", "--", *paths) if paths else []


def untrack(repo: Repo, policy: Policy) -> list[str]:
    """Drop the per-clone files from the index, since ignoring a tracked file does nothing."""
    if paths := tracked_per_clone(repo, policy):
        _git(repo, "update-index", "--force-remove", "--", *paths)
    return paths


def has_several_authors(repo: Repo) -> bool:
    authors = _git(repo, "log", f"--max-count={_RECENT_COMMITS}", "--format=%aE")
    return len({author.lower() for author in authors if "[bot]" not in author}) > 1
