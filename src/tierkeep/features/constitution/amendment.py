"""One change to the constitution's text, which leaves every other line as it is."""

from __future__ import annotations

import re
from unicodedata import normalize

from tierkeep.workspace import text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line

_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})")
_UNDERLINE = re.compile(r"=+|-{2,}")
_BULLET = re.compile(r"([-*+]|\d{1,9}[.)])(?:\s+|$)")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def _headings(lines: list[str]) -> dict[int, str]:
    found: dict[int, str] = {}
    fence = ""
    for number, line in enumerate(lines):
        above = lines[number - 1].strip() if number else ""
        if opened := _FENCE.match(line):
            fence = "" if fence and opened[1].startswith(fence) else fence or opened[1]
        elif fence:
            continue
        elif heading := _HEADING.match(line):
            found[number] = heading[1].strip().rstrip("#").strip()
        elif _UNDERLINE.fullmatch(line.rstrip()) and above[:1].isalnum():
            found[number - 1] = above
    return found


def _plain(text: str) -> str:
    return " ".join(
        text_files.normalize_unicode(text_files.repair_stray_bytes(text)).casefold().split()
    )


def _section(lines: list[str], name: str) -> tuple[int, int]:
    """From a heading to the next. With no name, the whole file."""
    if not name:
        return 0, len(lines)
    headings = _headings(lines)
    starts = [n for n, title in headings.items() if _plain(title) == _plain(name.lstrip("#"))]
    if len(starts) != 1:
        titles = (
            one_line(text_files.repair_stray_bytes(", ".join(headings.values())), 600) or "none"
        )
        raise Refusal(
            f"The constitution has {len(starts) or 'no'} sections called '{one_line(name, 80)}'. "
            f"Its sections: {titles}. Without `section`, a rule goes at the end."
        )
    return starts[0], min([n for n in headings if n > starts[0]], default=len(lines))


def _added(text: str, section: str, rule: list[str], newline: str) -> str:
    lines = _LINE.findall(text)
    start, end = _section(lines, section)
    while end > start and not lines[end - 1].strip():
        end -= 1
    first = _BULLET.sub("", rule[0], 1) if _BULLET.match(rule[0]) else rule[0]
    last = next((ln for ln in reversed(lines[start:end]) if ln[0] not in " \t\r\n"), "")
    item = _BULLET.match(last.rstrip())
    marker = item[1] if item else "-"
    if marker[0].isdigit():
        marker = f"{int(marker[:-1]) + 1}{marker[-1]}"
    indent = " " * (len(marker) + 1)
    new = [f"{marker} {first}", *[indent + line if line else "" for line in rule[1:]]]
    if _plain(first) in [_plain(_BULLET.sub("", line, 1)) for line in lines] and not rule[1:]:
        raise Refusal("The constitution says that already.")
    head = "".join(lines[:end])
    ended = not head or head.endswith(("\n", "\r"))
    if head and not item:
        new.insert(0, "")  # A new list needs a blank line above it.
    # If the file had no final newline, it still has none.
    added = newline.join([*new, ""] if ended else ["", *new])
    return head + added + "".join(lines[end:])


def _replaced(text: str, old: str, rule: list[str], newline: str) -> str:
    forms = dict.fromkeys([old, normalize("NFC", old), normalize("NFD", old)])
    words = "|".join(r"\s+".join(map(re.escape, form.split())) for form in forms)
    # Whole words only, in the scripts that mark where one ends.
    whole = f"(?<![A-Za-z0-9])(?:{words})(?![A-Za-z0-9])"
    found = list(re.finditer(whole, text_files.repair_stray_bytes(text)))
    if len(found) != 1:
        advice = "Give more of it" if found else "Read the file, and quote it exactly"
        raise Refusal(f"The constitution has `old` {len(found)} times, and not once. {advice}.")
    start, end = found[0].span()
    line_start = max(text.rfind("\n", 0, start), text.rfind("\r", 0, start)) + 1
    before = text[line_start:start]
    rest = _LINE.match(text, end)
    after = rest[0] if rest else ""
    if (
        not rule
        and not after.strip()
        and (not before.strip() or _BULLET.fullmatch(before.lstrip()))
    ):
        return text[:line_start] + text[end + len(after) :]
    return text[:start] + newline.join(rule) + text[end:]


def applied(text: str, section: str, old: str, new: str) -> str:
    """With `old`, `new` takes its place. Without, `new` is a rule at the end of `section`."""
    rule = [line.rstrip() for line in new.strip().splitlines()]
    newline = text_files.newline_of(text)
    if not old and not rule:
        raise Refusal("Give `text` for a new rule, `old` to take one out, or both to reword one.")
    result = _replaced(text, old, rule, newline) if old else _added(text, section, rule, newline)
    if result.split() == text.split():
        raise Refusal("The constitution says that already.")
    return result


def changed_lines(before: str, after: str) -> list[str]:
    """The lines that go and those that come, as a person is shown them."""
    old, new = (text_files.repair_stray_bytes(text).splitlines() for text in (before, after))
    for end in (0, -1):
        while old and new and old[end] == new[end]:
            del old[end], new[end]
    signed = [("-", line) for line in old] + [("+", line) for line in new]
    return [f"{sign} {line}" for sign, line in signed if line.strip()]
