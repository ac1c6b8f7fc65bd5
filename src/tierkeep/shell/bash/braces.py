"""Brace expansion: `a{b,c}` and `{1..3}`."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.bash.syntax import TextPart

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.analysis import Analysis
    from tierkeep.shell.bash.syntax import Part, Word

    # One unquoted character, or a whole part (quoted text, a parameter) that is not expanded.
    Atom = str | Part

_MAX_WORDS = 1000


def expand_braces(word: Word, analysis: Analysis) -> list[Word]:
    atoms: list[Atom] = []
    for part in word:
        atoms += part.text if isinstance(part, TextPart) and not part.quoted else [part]
    words = []
    pending = [atoms]
    while pending:
        atoms = pending.pop()
        group = _first_group(atoms)
        if group is None:
            words.append(_word(atoms))
            continue
        start, end, choices = group
        if len(words) > _MAX_WORDS or not analysis.spend(len(choices) * (1 + len(atoms) // 16)):
            # Keep the original parts, so that command substitutions in them are still analysed.
            return [*words, [TextPart(UNKNOWN, True), *word]]
        pending += [atoms[:start] + choice + atoms[end + 1 :] for choice in reversed(choices)]
    return words


def _first_group(atoms: list[Atom]) -> tuple[int, int, list[list[Atom]]] | None:
    first = None
    opened: list[list[int]] = []
    for pos, atom in enumerate(atoms):
        if atom == "{":
            opened.append([pos])
        elif atom == "," and opened:
            opened[-1].append(pos)
        elif atom == "}" and opened:
            marks = [*opened.pop(), pos]
            is_group = len(marks) > 2 or (
                pos - marks[0] < 40 and _sequence(atoms[marks[0] + 1 : pos])
            )
            if is_group and (first is None or marks[0] < first[0]):
                first = marks
            if first and not opened:
                break
    if first is None:
        return None
    choices = [atoms[first[n] + 1 : first[n + 1]] for n in range(len(first) - 1)]
    if len(choices) == 1:
        choices = [list(item) for item in _sequence(choices[0])]
    return first[0], first[-1], choices


def _sequence(atoms: list[Atom]) -> list[str]:
    bounds = "".join(atom if isinstance(atom, str) else UNKNOWN for atom in atoms).split("..")
    if len(bounds) not in (2, 3):
        return []
    letters = all(len(bound) == 1 and bound.isalpha() for bound in bounds[:2])
    try:
        start, stop = (ord(bound) if letters else int(bound) for bound in bounds[:2])
        step = (abs(int(bounds[2])) or 1) if len(bounds) == 3 else 1
    except ValueError:
        return []
    numbers = range(start, stop + 1, step) if start <= stop else range(start, stop - 1, -step)
    width = max(len(bound) if bound.startswith("0") else 0 for bound in bounds[:2])
    items = [chr(n) if letters else str(n).zfill(width) for n in numbers[:_MAX_WORDS]]
    return [*items, UNKNOWN] if numbers[_MAX_WORDS:] else items


def _word(atoms: list[Atom]) -> Word:
    word: Word = []
    start = 0
    for pos, atom in enumerate([*atoms, None]):
        if not isinstance(atom, str):
            if pos > start:
                word.append(TextPart("".join(map(str, atoms[start:pos])), False))
            if atom is not None:
                word.append(atom)
            start = pos + 1
    return word
