"""Content hashes and short ids."""

from __future__ import annotations

import os

try:
    from _blake2 import blake2b  # hashlib loads OpenSSL, which a hook has no time for
except ImportError:
    from hashlib import blake2b

# No vowels, so an id never spells a word.
_ALPHABET = "0123456789bcdfghjkmnpqrstvwxz"


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=20).hexdigest()


def text_digest(data: bytes) -> str:
    """A hash that survives git's conversion of line ends."""
    return digest(data.replace(b"\r\n", b"\n"))


def _spell(data: bytes) -> str:
    return "".join([_ALPHABET[byte % len(_ALPHABET)] for byte in data])


def new_id() -> str:
    return _spell(os.urandom(8))


def id_of(*parts: str) -> str:
    """An id that the same parts always give."""
    data = "\0".join(parts).encode("utf-8", "surrogatepass")
    return _spell(blake2b(data, digest_size=8).digest())
