"""One unattended run of an agent: what is asked, and how it went."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

SECONDS = 1800


@dataclass(frozen=True)
class Permissions:
    """What a run may do with nobody to ask. With none it can read, and use its memory."""

    everything: bool = False
    # In the host's own words, such as `write` or `shell(npm test)`.
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class RunRequest:
    """`log` is a file for all that the run prints. An agent with memory `must_save` if told so."""

    agent: str
    prompt: str
    model: str | None = None
    seconds: float = SECONDS
    permissions: Permissions = Permissions()
    env: Mapping[str, str] = field(default_factory=dict)
    must_save: bool = False
    log: str | None = None


@dataclass(frozen=True)
class RunResult:
    """`reply` is the agent's answer to the prompt, not what it said after a forced save.

    A run that is `refused` never began: there is no such agent, or the guard is not active.
    """

    status: Literal["ok", "failed", "timed-out", "refused"]
    reply: str = ""
    cause: str = ""


# It never raises for a run that goes wrong, and may be called from several threads.
RunAgent = Callable[[RunRequest], RunResult]


def parse_permissions(given: object) -> Permissions:
    """From a `permissions` value in a file: "all", or lists under allow, deny, urls and folders.

    Raises ValueError with the cause.
    """
    if given is None or given == "all":
        return Permissions(everything=given == "all")
    keys = ("allow", "deny", "urls", "folders")
    if not isinstance(given, dict) or not set(given) <= set(keys):
        raise ValueError(f'`permissions` must be "all", or have the keys {", ".join(keys)}')
    for key, items in given.items():
        if not isinstance(items, list) or not all(isinstance(i, str) and i for i in items):
            raise ValueError(f"`permissions.{key}` must be a list of texts")
    return Permissions(False, *(tuple(given.get(key, ())) for key in keys))
