"""The one error that people and agents are meant to see."""

from __future__ import annotations

import os


class Refusal(Exception):
    """Something was not done. The message names the cause and a way forward.

    `details` are extra fields for a tool's answer.
    """

    def __init__(self, message: str, **details: object) -> None:
        super().__init__(message)
        self.details = details


def describe_os_error(error: OSError) -> str:
    """An operating system's error, in words."""
    reason = error.strerror or str(error)
    if path := error.filename2 or error.filename:  # of a rename, the file that was meant
        return f"{reason}: {path}"
    if isinstance(error, FileNotFoundError):
        try:
            os.getcwd()
        except FileNotFoundError:
            return "The current folder has been deleted. Change to one that exists"
    return reason


def newer_format(what: str, version: object) -> Refusal:
    return Refusal(
        f"{what} is in format {version}, which is newer than this Tierkeep knows. "
        "Nothing was changed. Upgrade Tierkeep, then run `tierkeep init`."
    )
