"""Builds and reads engine.zip. The same sources always give the same bytes."""

from __future__ import annotations

import hashlib
import io
import re
import zipfile

MAX_BYTES = 50_000_000
_PACK = "tierkeep/_pack/"


def content_hash(sources: dict[str, bytes]) -> str:
    content = hashlib.sha256()
    for name, data in sorted(sources.items()):
        content.update(name.encode() + b"\0" + hashlib.sha256(data).digest())
    return content.hexdigest()


def build(sources: dict[str, bytes]) -> bytes:
    """Nothing is compressed, because zlib's output varies by version and git compresses anyway."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(sources.items()):
            info = zipfile.ZipInfo(name)
            info.create_system, info.external_attr = 3, 0o644 << 16
            archive.writestr(info, data)
        archive.comment = content_hash(sources).encode()  # The launcher checks this.
    return buffer.getvalue()


def unpack(data: bytes) -> dict[str, bytes]:
    """Raises ValueError, with the cause, if the archive is damaged."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > MAX_BYTES:
                raise ValueError(f"it holds more than {MAX_BYTES:,} bytes")
            sources = {member.filename: archive.read(member) for member in members}
    except Exception as error:  # zipfile raises a dozen types, depending on the damage.
        raise ValueError(str(error) or "it is cut short") from None
    if len(sources) != len(members) or data[-64:] != content_hash(sources).encode():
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
            source = archive.open("tierkeep/__init__.py").read(100_000).decode()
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
