"""The files of a team's own rules, which are sources of the policy."""

from __future__ import annotations

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo

FOLDER = ".github/hookflows"
SUFFIXES = (".md", ".yml", ".yaml")
MAX_FILES = 300
MAX_BYTES = 100_000
MAX_DEPTH = 4
# In place of the bytes of a file that is not read, this and then the cause.
_UNREAD = b"\0unread\0"
_LINK = "it is a link, and what that leads to is not protected. Put the file itself there"


def _listing(repo: Repo, folder: str, depth: int) -> list[str]:
    try:
        with os.scandir(repo.path(folder)) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError:
        return [folder]
    found = []
    for entry in entries:
        name = f"{folder}/{entry.name}"
        if entry.name.startswith((".#", "._")) or entry.name == ".git":
            continue  # an editor's lock, or a Mac's notes on a file
        if entry.is_dir(follow_symlinks=False) and depth < MAX_DEPTH:
            found += _listing(repo, name, depth + 1)
        elif name.lower().endswith(SUFFIXES) or os.path.isdir(entry.path):
            found.append(name)
        if len(found) > MAX_FILES:
            break
    return found


def names(repo: Repo) -> list[str]:
    """From the repository's root. What cannot be read is listed too, so that it can be named."""
    if os.path.islink(repo.path(FOLDER)):
        return [FOLDER]
    return _listing(repo, FOLDER, 0)[: MAX_FILES + 1]


def _read(path: str) -> bytes | str:
    """The bytes, or why not."""
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return _LINK
        if stat.S_ISDIR(mode):
            return f"it is a folder more than {MAX_DEPTH} deep, or one that cannot be listed"
        if not stat.S_ISREG(mode):  # reading a pipe would never end
            return "it is not a plain file"
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        return f"it cannot be read ({error.strerror})"
    return data if len(data) <= MAX_BYTES else f"it is larger than {MAX_BYTES:,} bytes"


def read(repo: Repo) -> dict[str, bytes]:
    found = {}
    for index, name in enumerate(names(repo)):
        too_many = f"only the first {MAX_FILES} files are read, and so no later one is in force"
        data = _read(repo.path(name)) if index < MAX_FILES else too_many
        found[name] = data if isinstance(data, bytes) else _UNREAD + data.encode()
    return found


def why_unread(data: bytes) -> str:
    return data[len(_UNREAD) :].decode(errors="replace") if data.startswith(_UNREAD) else ""


def is_rule(name: str) -> bool:
    return name.startswith(f"{FOLDER}/") and name.lower().endswith(SUFFIXES)
