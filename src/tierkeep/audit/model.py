"""A check, what it finds, and the one list of checks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from tierkeep.audit.subject import AuditTarget

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")


@dataclass(frozen=True)
class Finding:
    """`message` names the file. `line` counts from 1, and is 0 for a whole file."""

    path: str
    message: str
    line: int = 0
    entry: str = ""


def finding_at(path: str, predicate: str, line: int = 0, entry: str = "") -> Finding:
    place = f"{path}, line {line}," if line else path
    return Finding(path, f"{place} {predicate}", line, entry)


CheckFn = Callable[[AuditTarget], Iterable[Finding]]
# Mends what it safely can, and returns a sentence for each thing that it did.
FixFn = Callable[[AuditTarget], list[str]]


@dataclass(frozen=True)
class AuditCheck:
    """`in_ci` is what `tierkeep check` makes of a flaw. Such a check must not read the clock."""

    name: str
    severity: Severity
    advice: str
    run: CheckFn
    fix: FixFn | None
    in_ci: Literal["problem", "note"] | None


CHECKS: dict[str, AuditCheck] = {}


def check(
    name: str,
    severity: Severity,
    advice: str,
    *,
    mend: FixFn | None = None,
    in_ci: Literal["problem", "note"] | None = None,
) -> Callable[[CheckFn], CheckFn]:
    """Adds a function to the audit."""

    def register(look: CheckFn) -> CheckFn:
        if name in CHECKS:
            raise ValueError(f"There are two checks called {name}.")
        CHECKS[name] = AuditCheck(name, severity, advice, look, mend, in_ci)
        return look

    return register
