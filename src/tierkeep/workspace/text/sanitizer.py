"""Making somebody's text safe to repeat in a message or a log."""

from __future__ import annotations

from tierkeep.workspace.text import credentials, hidden_characters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from tierkeep.workspace.processes import Completed

# Tags that frame text for the model: ours, and the host's.
_FRAMES = ("tierkeep", "system_", "system-", "current_datetime")


def escape_frames(text: str) -> str:
    """Text that cannot open or close a frame."""
    head, *pieces = text.split("<")
    return head + "".join(
        [
            "&lt;" + p if p.lstrip("/ \t\n")[:16].lower().startswith(_FRAMES) else "<" + p
            for p in pieces
        ]
    )


def sanitize(text: str, limit: int) -> str:
    """Text without credentials, hidden characters or frames, cut visibly at `limit` characters."""
    # Redact past the cut, so that no credential is halved and so missed.
    safe = escape_frames(hidden_characters.reveal(credentials.redact(text[: limit + 4000])))
    return safe if len(safe) <= limit and len(text) <= limit + 4000 else safe[: limit - 1] + "…"


def one_line(text: str, limit: int = 200) -> str:
    return sanitize(text.replace("\r\n", " ").replace("\n", " "), limit)


def printable(text: str) -> str:
    """Text that is safe to print whole: it shows no credential, and cannot drive a terminal."""
    return hidden_characters.reveal(credentials.redact(text))


def error_output(done: Completed, limit: int = 6000) -> str:
    """The end of a failed program's output, without git's hints, which name denied commands."""
    lines = [line for line in done.text.split("\n") if not line.startswith("hint:")]
    return sanitize("\n".join(lines)[-limit:], limit) or f"exit status {done.returncode}"


def list_names(names: Iterable[str], most: int = 5, limit: int = 200) -> str:
    """The first few names, for a sentence, and how many more there are."""
    every = list(names)
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join([one_line(name, limit) for name in every[:most]]) + more
