"""Keeping the baseline to the newest records, so that a check costs the same after years."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.baseline import Baseline

_MAX_RECORDS, _RECORDS_KEPT = 2000, 1000


def date_of(policy: Policy, name: str) -> str:
    """The day of a file of records, or the month of a folder of them; else ''."""
    start = name.rpartition("/")[2][:10]
    dated = start[4:5] == "-" and len(start) in (7, 10) and start.replace("-", "").isdecimal()
    return start if dated and name.startswith(f"{policy.memory_root}/") else ""


def is_old(baseline: Baseline, policy: Policy, name: str) -> bool:
    date = date_of(policy, name)
    return bool(date) and date < baseline.oldest[: len(date)]


def trim(baseline: Baseline, policy: Policy, new: list[str], today: str) -> list[str]:
    """Drop old records from the baseline if, with some new names, it would hold too many."""
    new = [name for name in new if not is_old(baseline, policy, name)]
    if len(baseline.files) + len(new) > _MAX_RECORDS:
        dates = sorted(filter(None, [date_of(policy, name) for name in (*baseline.files, *new)]))
        # Never past today, or files with dates to come would push out the real ones.
        if (
            len(dates) > _MAX_RECORDS
            and (oldest := min(dates[-_RECORDS_KEPT], today)) > baseline.oldest
        ):
            baseline.oldest, baseline.changed = oldest, True
            for table in (baseline.files, baseline.folders):
                for name in [n for n in table if is_old(baseline, policy, n.rstrip("/"))]:
                    del table[name]
    return [name for name in new if not is_old(baseline, policy, name)]
