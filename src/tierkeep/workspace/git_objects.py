"""Reads commits and files from git's object store, without locks or the network."""

from __future__ import annotations

import io
import os

from tierkeep.workspace import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

_SECONDS = 8
# A partial clone would otherwise fetch what it lacks. Git before 2.45 knows only the second.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


def output(repo: Repo, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """Return what git prints, or None if it fails. Raises Refusal if it is missing or too slow."""
    argv = processes.read_only_git(repo.root, *arguments)
    done = processes.run(argv, stdin=stdin, timeout=_SECONDS, extra_env=_OFFLINE)
    return None if done.returncode else done.stdout


def text(repo: Repo, *arguments: str) -> str:
    return os.fsdecode(output(repo, *arguments) or b"").strip("\n")


def read(repo: Repo, objects: list[str]) -> list[bytes | None]:
    """Read objects by id or as `COMMIT:PATH`, in one process. One that git lacks gives None."""
    names = os.fsencode("".join([f"{name}\n" for name in objects]))
    stream = io.BytesIO((objects and output(repo, "cat-file", "--batch", stdin=names)) or b"")
    found: list[bytes | None] = []
    for _ in objects:
        size = stream.readline().rpartition(b" ")[2].strip()  # Or the word "missing".
        found.append(stream.read(int(size) + 1)[:-1] if size.isdigit() else None)
    return found


def has_content_of(repo: Repo, name: str) -> bool:
    """Whether git has an object with this file's content, as it does for any file that it wrote."""
    blob = text(repo, "hash-object", "--", name)
    return bool(blob) and text(repo, "cat-file", "-s", blob) not in ("", "0")
