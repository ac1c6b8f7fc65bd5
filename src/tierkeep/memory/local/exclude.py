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
_BEGIN = b"# Tierkeep: this clone's local memory, which is never committed.\n"
_END = b"# End of Tierkeep's lines.\n"


def escape(name: str) -> str:
    """Make a name match only itself in an ignore file."""
    return "".join([f"\\{char}" if char in "\\*?[" else char for char in name])


def update(repo: Repo, memory_root: str, patterns: Sequence[str] = VIEW_PATTERNS) -> None:
    """Replace our lines with these patterns below the memory root. With none, remove them."""
    root = repo.relative(repo.path(memory_root))  # Git does not follow links.
    if repo.git_dir is None or root is None:
        return
    path = os.path.realpath(os.path.join(common_dir_of(repo.git_dir), "info", "exclude"))
    before = files.read(path) or b""
    head, _, rest = before.replace(b"\r\n", b"\n").partition(_BEGIN)
    tail = rest.partition(_END)[2] if _END in rest else rest
    lines = os.fsencode("".join([f"/{escape(root)}{pattern}\n" for pattern in patterns]))
    # Ours go first, so that the person's own last line need not end in a line break.
    after = (_BEGIN + lines + _END if patterns else b"") + head + tail
    if after != before.replace(b"\r\n", b"\n"):
        files.write(path, after)
