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
_DECORATION = " \t*_>:-"


def is_labelled(line: str) -> bool:
    """Whether a line is of the kind `**Last updated:** ...`."""
    return line.lstrip(_DECORATION)[: len(_LABEL)].lower() == _LABEL


def find(text: str) -> tuple[float, int, int] | None:
    """The first date in a text: its time, and where it starts and ends."""
    if text[10:11] == "T" and (exact := clock.parse(text[:25])) is not None:
        return exact, 0, 25  # as tools write it, which needs no import of `re`
    import re

    for found in re.finditer(_DATE, text, re.IGNORECASE | re.ASCII):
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
    text = line.strip()
    if is_labelled(text):
        text = text.lstrip(_DECORATION)[len(_LABEL) :]
    if found := find(text):
        text = f"{text[: found[1]].rstrip(_DECORATION)} {text[found[2] :].lstrip(_DECORATION)}"
    return text.strip(_DECORATION)
