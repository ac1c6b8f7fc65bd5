"""Other extensions' tools that have the name of one of ours. Copilot would load only one of two."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from tierkeep.hosts.copilot import settings
from tierkeep.workspace import files
from tierkeep.workspace.repo import Repo

_DEFINED = re.compile(r"""(?:\bname["']?\s*:|\bdefineTool\()\s*["'`](\w+)["'`]""")
_MOST_READ = 2_000_000


def names_in_use(repo: Repo) -> set[str]:
    """The names that the repository's and the person's extensions spell out in their scripts."""
    homes = (repo.path(".github/extensions"), os.path.join(settings.home(), "extensions"))
    folders = [
        os.path.join(home, n) for home in homes for n in files.list_dir(home) if n != "tierkeep"
    ]
    found: set[str] = set()
    for path in [os.path.join(folder, n) for folder in folders for n in files.list_dir(folder)]:
        if path.endswith((".mjs", ".js", ".cjs")) and os.path.isfile(path):
            with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
                found.update(_DEFINED.findall(file.read(_MOST_READ)))
    return found
