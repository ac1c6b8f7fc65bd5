"""Backslash escapes in the style of C, as `$'..'`, printf and most languages read them."""

from __future__ import annotations

_SIMPLE = dict(zip("abeEfnrtv\\'\"", "\a\b\x1b\x1b\f\n\r\t\v\\'\"", strict=True))
_HEX_WIDTHS = {"x": 2, "u": 4, "U": 8}


def _digits(text: str, start: int, width: int, alphabet: str) -> str:
    piece = text[start : start + width]
    return piece[: len(piece) - len(piece.lstrip(alphabet))]


def unescape(text: str) -> str:
    pieces = []
    pos = 0
    while (slash := text.find("\\", pos)) >= 0:
        pieces.append(text[pos:slash])
        letter = text[slash + 1 : slash + 2]
        pos = slash + 2
        if digits := _digits(text, pos, _HEX_WIDTHS.get(letter, 0), "0123456789abcdefABCDEF"):
            pieces.append(chr(min(int(digits, 16), 0x10FFFF)))
            pos += len(digits)
        elif digits := _digits(text, slash + 1, 3, "01234567"):
            pieces.append(chr(int(digits, 8)))
            pos += len(digits) - 1
        else:
            pieces.append(_SIMPLE.get(letter, "\\" + letter))
    return "".join(pieces) + text[pos:]
