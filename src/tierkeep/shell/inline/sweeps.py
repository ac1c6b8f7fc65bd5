"""A search and replace over a whole project, which passes through files that it leaves alone."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import Call

_MAX_SCRIPT = 1000


def changed_by(call: Call, script: str, names: list[str]) -> list[str]:
    """The files to report. One that was swept up and lacks the text sought is left out."""
    if not call.analysis.swept or len(script) > _MAX_SCRIPT:
        return names
    call.analysis.effects.opaque = True
    needles = [_needle(part.strip()) for part in script.replace("\n", ";").split(";") if part]

    def may_change(name: str) -> bool:
        if not call.was_swept(name):
            return True
        text = call.stored_text(name)
        return UNKNOWN in text or any(needle in text for needle in needles)

    return [name for name in names if may_change(name)]


def _needle(command: str) -> str:
    """Text that every match of a simple `s/old/new/g` holds, or the empty string."""
    pieces = command.split(command[1]) if command[:1] == "s" and command[1:] else []
    if len(pieces) != 4 or pieces[3].strip("g"):
        return ""
    old = pieces[1]
    for anchor in ("\\b", "\\<", "\\>", "\\."):
        old = old.replace(anchor, ".")
    old = old.removeprefix("^").removesuffix("$")
    if any(character in old for character in "\\|*?+{[($@" + UNKNOWN):
        return ""
    return max(old.split("."), key=len)
