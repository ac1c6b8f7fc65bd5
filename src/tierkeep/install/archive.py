"""The engine as one archive, which the same sources always give byte for byte."""

from __future__ import annotations

import hashlib
import io
import re
import zipfile

MOST_BYTES = 50_000_000
_PACK = "tierkeep/_pack/"


def content_hash(sources: dict[str, bytes]) -> str:
    content = hashlib.sha256()
    for name, data in sorted(sources.items()):
        content.update(name.encode() + b"\0" + hashlib.sha256(data).digest())
    return content.hexdigest()


def build(sources: dict[str, bytes]) -> bytes:
    """It is not compressed: zlib's versions differ, and git compresses and deltas it anyway."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(sources.items()):
            info = zipfile.ZipInfo(name)
            info.create_system, info.external_attr = 3, 0o644 << 16
            archive.writestr(info, data)
        archive.comment = content_hash(sources).encode()  # which the launcher checks
    return buffer.getvalue()


def unpack(data: bytes) -> dict[str, bytes]:
    """Raises ValueError, with the cause, for an archive that is not whole."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > MOST_BYTES:
                raise ValueError(f"it holds more than {MOST_BYTES:,} bytes")
            sources = {member.filename: archive.read(member) for member in members}
    except Exception as error:  # zipfile has a dozen kinds, depending on which byte is wrong
        raise ValueError(str(error) or "it is cut short") from None
    if len(sources) != len(members) or data[-64:] != content_hash(sources).encode():
        raise ValueError("its content does not match its hash")
    return sources


def pack_in(data: bytes | None) -> dict[str, bytes]:
    """The pack's files that an engine carries. A damaged one vouches for none."""
    try:
        sources = unpack(data or b"")
    except ValueError:
        return {}
    plain = [name for name in sources if re.fullmatch(r"(\w[\w.-]*/)+\w[\w.-]*", name)]
    return {name[len(_PACK) :]: sources[name] for name in plain if name.startswith(_PACK)}


def version_in(data: bytes) -> str | None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            source = archive.open("tierkeep/__init__.py").read(100_000).decode()
    except Exception:  # as in `unpack`
        return None
    found = re.search(r"""^__version__ = ["']([\w.+-]{1,40})["']""", source, re.MULTILINE)
    return found[1] if found else None


def build_of(data: bytes) -> str:
    """The start of its hash, which tells two engines of one version apart."""
    return data[-64:-56].decode() if re.fullmatch(b"[0-9a-f]{64}", data[-64:]) else "unknown"


def is_newer(version: str, than: str) -> bool:
    first, second = ([int(n) for n in re.findall(r"\d+", v)[:3]] for v in (version, than))
    return first > second
