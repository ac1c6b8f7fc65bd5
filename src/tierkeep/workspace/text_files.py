"""Text files as editors save them, read so that unchanged lines are written back byte for byte."""

from __future__ import annotations

import codecs

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class Encoding:
    __slots__ = ("bom", "name")

    def __init__(self, name: str = "utf-8", bom: bytes = b"") -> None:
        self.name = name
        self.bom = bom

    def can_encode(self, text: str) -> bool:
        try:
            self.encode_fragment(text)
        except UnicodeEncodeError:
            return False
        return True

    def round_trips(self, text: str) -> bool:
        """Whether a whole file of this text would be read back as it was written."""
        try:
            return decode(self.encode(text))[0] == text
        except ValueError:
            return False

    def encode_fragment(self, text: str) -> bytes:
        """Text as it would stand inside the file."""
        return text.encode(self.name, "surrogateescape")

    def encode(self, text: str) -> bytes:
        return self.bom + self.encode_fragment(text)


def _guess(data: bytes) -> Encoding:
    for bom, name in _BOMS:
        if data.startswith(bom):
            return Encoding(name, bom)
    head = data[:512]
    odd, even = head[1::2].count(0), head[::2].count(0)
    if max(odd, even) > len(head) // 4 > 4 * min(odd, even):
        return Encoding("utf-16-le" if odd > even else "utf-16-be")
    if data.isascii() or not data.decode("utf-8", "ignore").isascii():
        return Encoding()  # stray bytes among good UTF-8 are kept as they are
    return Encoding("cp1252")


def decode(data: bytes) -> tuple[str, Encoding]:
    """Raises ValueError for what is not text."""
    encoding = _guess(data)
    errors = "surrogateescape" if encoding.name in ("utf-8", "cp1252") else "strict"
    try:
        text = data[len(encoding.bom) :].decode(encoding.name, errors)
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not valid {encoding.name} at byte {error.start}") from None
    if "\0" in text:
        raise ValueError("it holds NUL bytes, so it is not text")
    return text, encoding


def repair_stray_bytes(text: str) -> str:
    """Decoded text with its stray bytes read as Windows-1252."""
    if text.isascii() or len(text.encode("utf-8", "ignore").decode()) == len(text):
        return text
    stray = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
    return text.translate(stray)


def normalize_unicode(text: str) -> str:
    """One spelling of each accented letter, for comparing. macOS often writes them in two parts."""
    if text.isascii():
        return text
    from unicodedata import normalize

    return normalize("NFC", text)


def newline_of(text: str) -> str:
    """The line end that most of a text uses."""
    both = text.count("\r\n")
    counts = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    return max(counts, key=counts.__getitem__)
