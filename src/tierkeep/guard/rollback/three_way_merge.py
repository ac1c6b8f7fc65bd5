"""Making one change to a file on top of another version of it."""

from __future__ import annotations

import os
import tempfile

from tierkeep.memory.merge import file_merge
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, processes
from tierkeep.workspace.errors import Refusal


def replay(
    policy: Policy, name: str, old: bytes | None, new: bytes | None, onto: bytes | None
) -> bytes | None:
    """What `onto` becomes with the change from `old` to `new`. None stands for no file.

    Memory is merged entry by entry, which always works. Other files are merged by line, and a
    conflict raises Refusal.
    """
    if onto in (old, new):
        return new
    if old == new:
        return onto
    if policy.is_protected_memory(name):
        # Taking a whole file away removes what it held, but not what was added to it since.
        return file_merge.merge(name, old, new or b"", onto or b"")
    if new is not None and onto is not None:
        with tempfile.TemporaryDirectory() as folder:
            paths = [os.path.join(folder, side) for side in ("onto", "old", "new")]
            for path, data in zip(paths, (onto, old, new), strict=True):
                files.write_new(path, data or b"", durable=False)
            merged = processes.run(["git", "merge-file", "--stdout", *paths], timeout=60)
        if merged.returncode == 0:
            return merged.stdout
    raise Refusal(f"{name} has been changed since, in the same lines.")
