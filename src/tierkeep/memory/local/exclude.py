"""Our lines in git's info/exclude, which ignore the views on every branch and in every worktree."""

from __future__ import annotations

import os

from tierkeep.policy.model import AGENT_VIEWS, SHARED_VIEWS
from tierkeep.workspace import files
from tierkeep.workspace.repo import common_dir_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from tierkeep.workspace.repo import Repo

# As a .gitignore in the memory root would have them.
VIEW_PATTERNS = (*[f"/*/{name}" for name in AGENT_VIEWS], *[f"/{name}" for name in SHARED_VIEWS])
# Each of these lines begins a block of ours.
VIEWS = b"# Tierkeep: this clone's local memory, which is never committed.\n"
COPIES = b"# Tierkeep: the copies of local memory that uninstall left.\n"
PRIVATE = b"# Tierkeep: its files, which `init --private` keeps out of git.\n"
_END = b"# End of Tierkeep's lines.\n"


def escape(name: str) -> str:
    """Make a name match only itself in an ignore file."""
    return "".join([f"\\{char}" if char in "\\*?[" else char for char in name])


def update(
    repo: Repo, memory_root: str, patterns: Sequence[str] = VIEW_PATTERNS, block: bytes = VIEWS
) -> None:
    """Replace a block with these patterns below the memory root. With none, remove it."""
    root = repo.relative(repo.path(memory_root))  # Git does not follow links.
    if repo.git_dir is None or root is None:
        return
    path = os.path.realpath(os.path.join(common_dir_of(repo.git_dir), "info", "exclude"))
    before = files.read(path) or b""
    head, _, rest = before.replace(b"\r\n", b"\n").partition(block)
    tail = rest.partition(_END)[2] if _END in rest else rest
    folder = root and f"/{escape(root)}"
    lines = os.fsencode("".join([f"{folder}{pattern}\n" for pattern in patterns]))
    ours = block + lines + _END if patterns else b""
    # A new block goes first, so that the person's own last line need not end in a line break.
    after = head + ours + tail if rest else ours + head
    if after != before.replace(b"\r\n", b"\n"):
        files.write(path, after)
