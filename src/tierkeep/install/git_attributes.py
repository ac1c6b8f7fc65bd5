"""The files in the memory root that tell git what to merge by entry, and what stays in a clone."""

from __future__ import annotations

import os
import re

from tierkeep.memory import events, file_names, per_clone, tiers
from tierkeep.policy import claimed_files
from tierkeep.policy.model import Policy
from tierkeep.workspace import merge_driver, processes, text_files
from tierkeep.workspace.repo import Repo

_BEGIN = "# Tierkeep writes the lines from here to its end mark. Add yours below that."
_END = "# End of Tierkeep's lines."
_LEFT = "# These stay out of git. They hold one person's or one clone's memory."
_COMMITS_READ = 200
_BOM = "\ufeff"  # git skips it at the start of a file, and nowhere else


def per_clone_files(policy: Policy) -> list[str]:
    names = [f"{agent}/{name}" for agent in policy.per_clone for name in per_clone.FILES]
    return [f"{policy.memory_root}/{name}" for name in names]


def lines(policy: Policy) -> dict[str, list[str]]:
    """Ours, for each of the two files."""
    root = policy.memory_root
    merged = [*(f"/*/{tier.file}" for tier in tiers.TIERS.values()), f"/*/{events.FILE}"]
    merged += [
        f"/{file_names.PROJECT}",
        "/*/archive/*.md",
        "/*/observations/*.md",
        f"**/{file_names.RUNS}/*/*.md",
    ]
    merged.append(f"/{file_names.SCOPES}/**/*.md")
    merged += [f"/{claimed_files.TASKS}", *(f"/*/{name}" for name in claimed_files.TEAM_FILES)]
    own = [re.sub(r"[][\\]", r"\\\g<0>", name[len(root) :]) for name in per_clone_files(policy)]
    return {
        f"{root}/.gitattributes": [f"{name} merge={merge_driver.DRIVER}" for name in merged],
        f"{root}/.gitignore": [f"/{file_names.USER}", file_names.LAST_SESSION, *own],
    }


def _strays(block: str) -> str:
    """The lines that people put among ours. No policy or version makes us write them."""
    own = tuple(f"/{name}" for name in per_clone.FILES)
    return "".join(
        line
        for line in block.splitlines(keepends=True)
        if (bare := line.strip()) not in ("", f"/{file_names.USER}", file_names.LAST_SESSION)
        and not bare.endswith(f" merge={merge_driver.DRIVER}")
        and not (bare.startswith("/") and bare.endswith(own))
    )


def with_block(before: bytes | None, ours: list[str]) -> bytes:
    """A file with our lines in it, first, so that the team's own have the last word."""
    text = (before or b"").decode(errors="surrogateescape")
    newline = text_files.newline_of(text)
    block = newline.join([_BEGIN, *ours, _END])
    text = text.replace(newline.join([_LEFT, *ours]), block)
    head, begun, rest = text.partition(_BEGIN)
    inside, ended, tail = rest.partition(_END)
    if begun and ended:
        strays = _strays(inside).removesuffix("\n").removesuffix("\r")
        whole = head + block + (newline + strays) * bool(strays) + tail
    else:
        whole = _BOM * text.startswith(_BOM) + block + newline + text.removeprefix(_BOM)
    return whole.encode(errors="surrogateescape")


def without_block(before: bytes, *, keep_lines: bool) -> bytes:
    """`keep_lines` makes them the team's own, for what must stay out of git with no Tierkeep."""
    text = before.decode(errors="surrogateescape")
    head, begun, rest = text.partition(_BEGIN)
    ours, ended, tail = rest.partition(_END)
    if begun and ended:
        tail = tail.removeprefix("\r").removeprefix("\n")
        text = head + (_LEFT + ours if keep_lines else _strays(ours)) + tail
    return text.encode(errors="surrogateescape")


def _git(repo: Repo, *arguments: str) -> list[str]:
    done = processes.run(["git", "--literal-pathspecs", *arguments], cwd=repo.root)
    return [word for word in re.split("[\0\n]", os.fsdecode(done.stdout)) if word]


def tracked_per_clone(repo: Repo, policy: Policy) -> list[str]:
    paths = per_clone_files(policy)
    return _git(repo, "ls-files", "-z", "--", *paths) if paths else []


def untrack(repo: Repo, policy: Policy) -> list[str]:
    """Git goes on tracking a file that it is told to ignore. The files stay on disk."""
    if paths := tracked_per_clone(repo, policy):
        _git(repo, "update-index", "--force-remove", "--", *paths)
    return paths


def has_several_authors(repo: Repo) -> bool:
    authors = _git(repo, "log", f"--max-count={_COMMITS_READ}", "--format=%aE")
    return len({author.lower() for author in authors if "[bot]" not in author}) > 1
