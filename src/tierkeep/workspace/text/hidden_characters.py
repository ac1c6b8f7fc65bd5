"""Characters that a model reads and a reviewer does not see."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_LINE_BREAKS = "\r\v\f\x85\u2028\u2029"
_JOINERS = "\u200c\u200d"
_DIRECTION_MARKS = "\u200e\u200f\u061c"
# Such a mark often stands after punctuation or a Latin word in right-to-left text.
_MARK_REACH = 12
_BLANK_LETTERS = "\u034f\u115f\u1160\u3164\uffa0"
# Arabic number signs are format characters too, but they are drawn.
_DRAWN = "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u08e2"
# The flags of England, Scotland and Wales are spelled in otherwise invisible tag characters.
_FLAGS = tuple(
    "\U0001f3f4" + "".join([chr(0xE0000 + ord(c)) for c in code]) + "\U000e007f"
    for code in ("gbeng", "gbsct", "gbwls")
)


def _selector(char: str) -> bool:
    return "\ufe00" <= char <= "\ufe0f" or "\U000e0100" <= char <= "\U000e01ef"


def _in_unspaced_script(char: str) -> bool:
    """Thai, Lao, Burmese and Khmer mark the ends of words with a space of no width."""
    return (
        "\u0e00" <= char <= "\u0eff" or "\u1000" <= char <= "\u109f" or "\u1780" <= char <= "\u17ff"
    )


def _positions(text: str) -> Iterator[int]:
    if text.isascii() and text.replace("\n", "").replace("\t", "").isprintable():
        return
    from unicodedata import bidirectional, category

    for flag in _FLAGS:
        text = text.replace(flag, flag[0] * len(flag))
    for index, char in enumerate(text):
        if " " <= char <= "~" or char in "\n\t" or char in _DRAWN:
            continue
        before, after = text[index - 1] if index else " ", text[index + 1 : index + 2] or " "
        if char in _JOINERS:  # emoji, Persian and Indic scripts need single ones
            takes_suffix = before.isalnum() and bidirectional(after) == "AL"
            hidden = category(before) == "Cf" or (before.isascii() and not takes_suffix)
        elif char in _DIRECTION_MARKS:
            near = text[max(0, index - _MARK_REACH) : index + _MARK_REACH]
            hidden = category(before) == "Cf" or not any(
                c.isalpha() and bidirectional(c) in ("R", "AL") for c in near
            )
        elif char == "\u200b":
            hidden = not (_in_unspaced_script(before) and _in_unspaced_script(after))
        elif char == "\u180e":  # the vowel separator
            hidden = not ("\u1820" <= before <= "\u18aa" and "\u1820" <= after <= "\u18aa")
        elif _selector(char):
            hidden = _selector(before) or (before.isascii() and before not in "#*0123456789")
        else:
            hidden = (
                category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp")
                or char in _BLANK_LETTERS
                or "\U000e0000" <= char <= "\U000e0fff"
            )
        if hidden:
            yield index


def find(text: str) -> tuple[str, int] | None:
    """The first hidden character's code point, and where it is."""
    for index in _positions(text.replace("\r\n", " \n")):
        return f"U+{ord(text[index]):04X}", index
    return None


def remove(text: str) -> str:
    """Text as a person saw it: each kind of line break is a newline, and nothing is hidden."""
    text = text.replace("\r\n", "\n").translate(dict.fromkeys(map(ord, _LINE_BREAKS), "\n"))
    while hidden := set(_positions(text)):  # Whether one is hidden depends on its neighbours.
        text = "".join([char for index, char in enumerate(text) if index not in hidden])
    return text


def reveal(text: str) -> str:
    """Text with each hidden character spelled out."""
    spelled = {index: f"[U+{ord(text[index]):04X}]" for index in _positions(text)}
    if not spelled:
        return text
    return "".join([spelled.get(index, char) for index, char in enumerate(text)])
