"""Builds and reads engine.zip. The same sources always give the same hash."""

from __future__ import annotations

import hashlib
import io
import re
import zipfile

MAX_BYTES = 50_000_000
_PACK = "tierkeep/_pack/"
# The files are in a second archive of this name, since they compress better as one than one by one.
_INNER = "sources.zip"
# This one is also beside it, where every version of Tierkeep looks for the engine's version.
_VERSION_FILE = "tierkeep/__init__.py"


def content_hash(sources: dict[str, bytes]) -> str:
    content = hashlib.sha256()
    for name, data in sorted(sources.items()):
        content.update(name.encode() + b"\0" + hashlib.sha256(data).digest())
    return content.hexdigest()


def _archive(members: dict[str, bytes], compression: int, comment: str = "") -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(members.items()):
            info = zipfile.ZipInfo(name)
            info.create_system, info.external_attr = 3, 0o644 << 16
            archive.writestr(info, data, compression)
        archive.comment = comment.encode()
    return buffer.getvalue()


def build(sources: dict[str, bytes]) -> bytes:
    """The bytes vary with zlib's version, so two archives are compared by their content."""
    members = {name: data for name, data in sources.items() if name == _VERSION_FILE}
    members[_INNER] = _archive(sources, zipfile.ZIP_STORED)
    return _archive(members, zipfile.ZIP_DEFLATED, content_hash(sources))  # The launcher checks it.


def _members(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise ValueError(f"it holds more than {MAX_BYTES:,} bytes")
        found = {member.filename: archive.read(member) for member in members}
    if len(found) != len(members):
        raise ValueError("its content does not match its hash")
    return found


def unpack(data: bytes) -> dict[str, bytes]:
    """Raises ValueError, with the cause, if the archive is damaged."""
    try:
        outer = _members(data)
        sources = _members(outer.pop(_INNER)) if _INNER in outer else outer  # 0.1.0 has no second.
    except Exception as error:  # zipfile raises a dozen types, depending on the damage.
        raise ValueError(str(error) or "it is cut short") from None
    if not outer.items() <= sources.items() or data[-64:] != content_hash(sources).encode():
        raise ValueError("its content does not match its hash")
    return sources


def read_pack(data: bytes | None) -> dict[str, bytes]:
    """The pack's files that an engine carries. A damaged engine gives none."""
    try:
        sources = unpack(data or b"")
    except ValueError:
        return {}
    safe_names = [name for name in sources if re.fullmatch(r"(\w[\w.-]*/)+\w[\w.-]*", name)]
    return {name[len(_PACK) :]: sources[name] for name in safe_names if name.startswith(_PACK)}


def read_version(data: bytes) -> str | None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            source = archive.open(_VERSION_FILE).read(100_000).decode()
    except Exception:  # See `unpack`.
        return None
    found = re.search(r"""^__version__ = ["']([\w.+-]{1,40})["']""", source, re.MULTILINE)
    return found[1] if found else None


def build_id(data: bytes) -> str:
    """The start of an engine's hash, which tells two engines of one version apart."""
    return data[-64:-56].decode() if re.fullmatch(b"[0-9a-f]{64}", data[-64:]) else "unknown"


def is_newer(version: str, than: str) -> bool:
    first, second = ([int(n) for n in re.findall(r"\d+", v)[:3]] for v in (version, than))
    return first > second
