"""The names in a small zip or tar archive on the disk."""

from __future__ import annotations

import os

_MAX_BYTES = 2_000_000
_MAX_UNPACKED_BYTES = 10_000_000
_MAX_NAMES = 1000


def list_files(path: str) -> list[str]:
    """As many as can be had quickly. An archive that is large or damaged gives none."""
    import tarfile
    import zipfile

    names: list[str] = []
    try:
        if os.path.getsize(path) > _MAX_BYTES:
            return []
        if not tarfile.is_tarfile(path):
            with zipfile.ZipFile(path) as archive:
                return [n for n in archive.namelist()[:_MAX_NAMES] if not n.endswith("/")]
        with tarfile.open(path) as tar:
            for count, member in enumerate(tar):
                if not member.isdir():
                    names.append(member.name)
                if count > _MAX_NAMES or member.offset_data + member.size > _MAX_UNPACKED_BYTES:
                    break
    except Exception:  # each decompressor has errors of its own, and none may reach the hook
        pass
    return names
