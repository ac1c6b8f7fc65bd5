"""Whole-file reads, and writes that are all or nothing."""

from __future__ import annotations

import os
import time

_BINARY: int = getattr(os, "O_BINARY", 0)


def read(path: str) -> bytes | None:
    """A file's bytes, or None when there is no such file."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def signature(path: str) -> list[int]:
    """What changes whenever a file does. Unlike mtime, a program cannot set ctime back."""
    try:
        status = os.lstat(path)
    except OSError:
        return []
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_ino, status.st_size]


def changed_at(path: str) -> float:
    """When a file last changed. For one that is gone, when the nearest folder above it did."""
    while not (found := signature(path)) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    # On Windows, ctime is when the file was made.
    return found[1 if os.name == "nt" else 0] / 1e9 if found else 0.0


def list_dir(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def open_making_folders(path: str, flags: int, mode: int = 0o666) -> int:
    try:
        return os.open(path, flags | _BINARY, mode)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return os.open(path, flags | _BINARY, mode)


def write_new(path: str, data: bytes, *, like: str | None = None, durable: bool = True) -> None:
    """Write a file that nobody reads yet, with the permissions of `like` if that exists."""
    with open(open_making_folders(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), "wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    if like and os.path.isfile(like):
        os.chmod(path, os.stat(like).st_mode & 0o777)


def rename(source: str, target: str) -> None:
    """Put a file in another's place. Windows refuses for a moment while somebody reads it."""
    for _ in range(50 if os.name == "nt" else 0):
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(0.02)
    return os.replace(source, target)


def temporary_beside(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")


def write(path: str, data: bytes, *, durable: bool = True) -> None:
    """Replace a file in one step. Derived files need not be `durable` against a power cut."""
    temporary = temporary_beside(path)
    try:
        write_new(temporary, data, like=path, durable=durable)
        rename(temporary, path)
    except BaseException:
        remove(temporary)
        raise


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except (FileNotFoundError, NotADirectoryError):
        pass


def expire(folder: str, before: float) -> None:
    """Remove the files of a folder that were last written before a time."""
    for name in list_dir(folder):
        path = os.path.join(folder, name)
        try:
            if os.lstat(path).st_mtime < before:
                os.unlink(path)
        except OSError:
            pass  # another process was quicker
