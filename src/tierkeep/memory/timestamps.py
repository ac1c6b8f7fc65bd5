"""Dates as people write them in memory files."""

from __future__ import annotations

from tierkeep.workspace import clock

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = rf"(?:{_MONTHS.replace(' ', '|')})[a-z]{{0,6}}\.?"
_DATE = (
    r"(?<!\d)(?:(?P<iso>\d{4}[-/]\d\d[-/]\d\d)"
    rf"|(?:(?P<m1>{_MONTH}) (?P<d1>\d\d?)(?:st|nd|rd|th)?|(?P<d2>\d\d?) (?P<m2>{_MONTH}))"
    r",? (?P<year>\d{4}))"
    r"(?:(?:T|,? | at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:\.\d+)?)?(?: ?(?P<half>[ap]m))?"
    r"(?P<zone>Z| UTC|[+-]\d\d:?\d\d)?)?"
)
_LABEL = "last updated"
_DECORATION = " \t*_`>:#-"
_EMPHASIS = "*_`"
_AS_TOOLS_WRITE = "0000-00-00T00:00:00+00:00"
_TO_SHAPE = str.maketrans("123456789", "0" * 9)


def _spaced(text: str) -> str:
    """Dates that are pasted from elsewhere come with no-break spaces."""
    return text.replace("\u00a0", " ").replace("\u202f", " ")


def is_labelled(line: str) -> bool:
    """Whether a line is of the kind `**Last updated:** ...`."""
    return _spaced(line).lstrip(_DECORATION)[: len(_LABEL)].lower() == _LABEL


def exact(text: str) -> float | None:
    """A time as tools write it. Every hook reads one, and has no time to import `datetime`."""
    if text.translate(_TO_SHAPE) not in (_AS_TOOLS_WRITE, _AS_TOOLS_WRITE.replace("+", "-")):
        return None
    month, day, hour, minute, second = [int(text[at : at + 2]) for at in range(5, 18, 3)]
    if not (1 <= month <= 12 and 1 <= day <= 31 and hour < 24 and minute < 60):
        return None
    year = int(text[:4]) - (month < 3)  # counted from March, so that a leap day ends it
    days = 365 * year + year // 4 - year // 100 + year // 400
    days += (153 * ((month + 9) % 12) + 2) // 5 + day - 719_469
    minute -= int(text[19:22]) * 60 + int(text[19] + text[23:])
    return days * clock.DAY + hour * clock.HOUR + minute * clock.MINUTE + second


def find(text: str) -> tuple[float, int, int] | None:
    """The first date in a text: its time, and where it starts and ends."""
    if (when := exact(text[: len(_AS_TOOLS_WRITE)])) is not None:
        return when, 0, len(_AS_TOOLS_WRITE)
    if not any(digit in text for digit in "12"):
        return None
    import re

    for found in re.finditer(_DATE, _spaced(text), re.IGNORECASE | re.ASCII):
        if found["iso"]:
            day = found["iso"].replace("/", "-")
        else:
            month = _MONTHS.split().index((found["m1"] or found["m2"])[:3].lower()) + 1
            day = f"{found['year']}-{month:02}-{int(found['d1'] or found['d2']):02}"
        hour = int(found["hour"] or 0)
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].lower() == "pm")
        zone = (found["zone"] or "").upper().replace(" UTC", "Z").replace(":", "")
        zone = f"{zone[:3]}:{zone[3:]}" if len(zone) > 1 else zone
        if (when := clock.parse(f"{day}T{hour:02}:{found['minute'] or '00'}{zone}")) is not None:
            return when, found.start(), found.end()
    return None


def remark(line: str) -> str:
    """What a person wrote on the line of a time stamp, beside its label and date."""
    text = _spaced(line).strip().lstrip("> ")
    emphasis = text[: len(text) - len(text.lstrip(_EMPHASIS))]
    if emphasis and text.count(emphasis) == 2:
        text = text.removesuffix(emphasis)
    if is_labelled(text):
        text = text.lstrip(_DECORATION)[len(_LABEL) :]
    text = text.lstrip(_DECORATION)
    if found := find(text):
        before, after = text[: found[1]].rstrip(_DECORATION), text[found[2] :].lstrip(_EMPHASIS)
        text = f"{before} {after.lstrip()}"
    return text.strip()
