"""A check, what it finds, and the one list of checks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from tierkeep.audit.subject import Subject

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")


@dataclass(frozen=True)
class Flaw:
    """`message` names the file. `line` counts from 1, and is 0 for a whole file."""

    path: str
    message: str
    line: int = 0
    entry: str = ""


def flaw(path: str, predicate: str, line: int = 0, entry: str = "") -> Flaw:
    place = f"{path}, line {line}," if line else path
    return Flaw(path, f"{place} {predicate}", line, entry)


Look = Callable[[Subject], Iterable[Flaw]]
# Mends what it safely can, and returns a sentence for each thing that it did.
Mend = Callable[[Subject], list[str]]


@dataclass(frozen=True)
class Check:
    """`in_ci` is what `tierkeep check` makes of a flaw. Such a check must not read the clock."""

    name: str
    severity: Severity
    advice: str
    look: Look
    mend: Mend | None
    in_ci: Literal["problem", "note"] | None


CHECKS: dict[str, Check] = {}


def check(
    name: str,
    severity: Severity,
    advice: str,
    *,
    mend: Mend | None = None,
    in_ci: Literal["problem", "note"] | None = None,
) -> Callable[[Look], Look]:
    """Adds a function to the audit."""

    def register(look: Look) -> Look:
        if name in CHECKS:
            raise ValueError(f"There are two checks called {name}.")
        CHECKS[name] = Check(name, severity, advice, look, mend, in_ci)
        return look

    return register
