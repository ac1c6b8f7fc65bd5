"""The engine as one archive, which the same sources always give byte for byte."""

from __future__ import annotations

import hashlib
import io
import re
import zipfile


def build(sources: dict[str, bytes]) -> bytes:
    """It is not compressed: zlib's versions differ, and git compresses and deltas it anyway."""
    content, buffer = hashlib.sha256(), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(sources.items()):
            info = zipfile.ZipInfo(name)
            info.create_system, info.external_attr = 3, 0o644 << 16
            archive.writestr(info, data)
            content.update(name.encode() + b"\0" + hashlib.sha256(data).digest())
        archive.comment = content.hexdigest().encode()  # which the launcher checks
    return buffer.getvalue()


def version_in(data: bytes) -> str | None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            source = archive.read("tierkeep/__init__.py").decode()
    except (zipfile.BadZipFile, KeyError, ValueError, OSError):
        return None
    found = re.search(r"""^__version__ = ["']([\w.+-]{1,40})["']""", source, re.MULTILINE)
    return found[1] if found else None


def is_newer(version: str, than: str) -> bool:
    first, second = ([int(n) for n in re.findall(r"\d+", v)[:3]] for v in (version, than))
    return first > second
