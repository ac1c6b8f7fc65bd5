"""The exported GitHub Actions workflow. It holds no job id or prompt: its steps read cron.json."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from cronsim import CronSim

from tierkeep.features.cron.jobs import JobTable
from tierkeep.features.cron.schedule import Schedule
from tierkeep.policy import agents, current
from tierkeep.workspace import files, journal
from tierkeep.workspace.clock import DAY
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

PATH = ".github/workflows/tierkeep-cron.yml"
HEADER = "# `tierkeep cron export` writes this file. Run it again when a schedule changes.\n"
_STEP_MINUTES = 5  # This is the shortest interval that GitHub allows.
_DAY_MINUTES = 24 * 60
_TEMPLATE = """\
name: Tierkeep schedules

on:
  # In UTC, for summer and winter time both. A start runs only what is due.
  # In a public repository, GitHub stops these after 60 days with no activity.
  schedule:
WAKEUPS
  workflow_dispatch:
    inputs:
      job:
        description: The id of a job to run now, beside what is due
        required: false

permissions: {}

# A start that is dropped while it waits loses nothing: the next one claims its firings.
concurrency:
  group: tierkeep-cron
  cancel-in-progress: false

jobs:
  cron:
    runs-on: ubuntu-latest
    timeout-minutes: 360
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          # The branch as it is now, with the memory that the last start pushed.
          ref: ${{ github.ref_name }}
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
INSTALL
      - name: Claim what is due
        run: python3 .github/tierkeep/run.py _actions claim
        env:
          JOB: ${{ inputs.job }}
          GIT_TOKEN: ${{ github.token }}
      - name: Run it
        run: python3 .github/tierkeep/run.py _actions run
        timeout-minutes: 345
        env:
          COPILOT_GITHUB_TOKEN: ${{ secrets.COPILOT_GITHUB_TOKEN }}
      - name: Push the memory
        if: always()
        run: python3 .github/tierkeep/run.py _actions push
        env:
          GIT_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: output-${{ github.run_attempt }}
          path: .git/tierkeep/cron/jobs
          include-hidden-files: true
          if-no-files-found: ignore
          retention-days: 14
"""
_INSTALL_STEP = """\
      - name: Install Copilot
        # Unattended runs rely on behaviour that was tested with this version.
        run: npm install --global @github/copilot@1.0.102
"""


def _minutes_of_the_week(schedule: Schedule, now: float) -> set[int]:
    """A schedule with days of the month wakes daily, since its zone may shift the month."""
    parsed = CronSim(schedule.text, datetime(2000, 1, 1))
    weekdays = {(day if isinstance(day, int) else day[0]) % 7 for day in parsed.weekdays}
    offsets = {schedule.offset(now + day * DAY) for day in range(0, 400, 7)}
    times = {hour * 60 + minute for hour in parsed.hours for minute in parsed.minutes}
    shifted = {time - int(offset.total_seconds()) // 60 for time in times for offset in offsets}
    rounded = {time + -time % _STEP_MINUTES for time in shifted}
    days = weekdays if parsed.day_and else range(7)
    return {(day * _DAY_MINUTES + time) % (7 * _DAY_MINUTES) for day in days for time in rounded}


def _cron_field(values: Iterable[int], size: int) -> str:
    ordered = sorted(values)
    return "*" if len(ordered) == size else ",".join(map(str, ordered))


def wakeup_lines(schedules: Iterable[Schedule], now: float) -> list[str]:
    """Cron lines in UTC that cover every firing, in both summer and winter time."""
    minutes: dict[tuple[int, int], set[int]] = defaultdict(set)
    for time in set().union(*(_minutes_of_the_week(each, now) for each in set(schedules))):
        minutes[time // _DAY_MINUTES, time % _DAY_MINUTES // 60].add(time % 60)
    hours: dict[tuple[str, int], set[int]] = defaultdict(set)
    for (day, hour), found in minutes.items():
        hours[_cron_field(found, 60), day].add(hour)
    days: dict[str, set[int]] = defaultdict(set)
    for (minute, day), found in hours.items():
        days[f"{minute} {_cron_field(found, 24)}"].add(day)
    return sorted(f"{time} * * {_cron_field(found, 7)}" for time, found in days.items())


def render(table: JobTable, now: float) -> str:
    if table.errors:
        raise Refusal(f"Nothing was exported. {' '.join(table.errors)}")
    if not (jobs := table.enabled.values()):
        raise Refusal("No job is enabled, so there is nothing to export.")
    lines = wakeup_lines((job.schedule for job in jobs), now)
    body = _TEMPLATE.replace("WAKEUPS", "\n".join(f'    - cron: "{line}"' for line in lines))
    return HEADER + body.replace(
        "INSTALL\n", _INSTALL_STEP if any(job.agent for job in jobs) else ""
    )


def require_tracked_memory(repo: Repo, table: JobTable) -> None:
    """A runner's clone is deleted after each job, and local memory would go with it."""
    policy, names = current.load(repo), {job.agent for job in table.enabled.values() if job.agent}
    if local := sorted(n for n in names if policy.is_local(n) and agents.has_memory(repo, n)):
        listed = one_line(", ".join(sorted({*policy.tracked_agents, *local})), 600)
        raise Refusal(
            f"The memory of {one_line(', '.join(local), 600)} is local, so it would be lost after "
            f"each run on GitHub. Set `memory.tracked` to [{listed}] in {current.SOURCE}, run "
            "`tierkeep init`, and export again."
        )


def export(repo: Repo, table: JobTable, now: float) -> None:
    after = render(table, now).encode()
    with journal.Writer(repo) as writer:
        before = files.read(repo.path(PATH))
        if before and not before.startswith(HEADER.strip().encode()):
            raise Refusal(f"{PATH} is not one that this wrote. Move it, or use --print.")
        if before != after:
            writer.commit("cron-export", [journal.FileWrite(PATH, before, after)], now)


def find_problems(repo: Repo, table: JobTable, now: float) -> list[str]:
    """Report an exported workflow that would miss a firing."""
    written = (files.read(repo.path(PATH)) or b"").decode(errors="replace")
    if not written.startswith(HEADER.strip()):
        return []
    try:
        require_tracked_memory(repo, table)
    except Refusal as refusal:
        return [str(refusal)]
    lines = wakeup_lines((job.schedule for job in table.enabled.values()), now)
    if all(f'"{line}"' in written or f"'{line}'" in written for line in lines):
        return []
    return [f"{PATH} has other times than the jobs. Run `tierkeep cron export`."]
