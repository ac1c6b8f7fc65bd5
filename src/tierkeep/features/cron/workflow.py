"""The GitHub Actions workflow. It holds no id and no prompt: its steps read cron.json."""

from __future__ import annotations

from tierkeep.features.cron import wakeups
from tierkeep.features.cron.jobs import Table
from tierkeep.workspace import files, journal
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

PATH = ".github/workflows/tierkeep-cron.yml"
HEADER = "# `tierkeep cron export` writes this file. Run it again when a schedule changes.\n"
_TEXT = """\
name: Tierkeep schedules

on:
  # In UTC, for summer and winter time both. A start runs only what is due.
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
      - uses: actions/checkout@v4
        with:
          # The branch as it is now, with the memory that the last start pushed.
          ref: ${{ github.ref_name }}
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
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
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: output-${{ github.run_attempt }}
          path: .git/tierkeep/cron/jobs
          include-hidden-files: true
          if-no-files-found: ignore
          retention-days: 14
"""
_INSTALL = """\
      - name: Install Copilot
        run: npm install --global @github/copilot
"""


def render(table: Table, now: float) -> str:
    if table.faults:
        raise Refusal(f"Nothing was exported. {' '.join(table.faults)}")
    if not (jobs := table.enabled.values()):
        raise Refusal("No job is enabled, so there is nothing to export.")
    lines = wakeups.lines((job.schedule for job in jobs), now)
    body = _TEXT.replace("WAKEUPS", "\n".join(f'    - cron: "{line}"' for line in lines))
    return HEADER + body.replace("INSTALL\n", _INSTALL * any(job.agent for job in jobs))


def export(repo: Repo, table: Table, now: float) -> None:
    after = render(table, now).encode()
    with journal.Writer(repo) as writer:
        before = files.read(repo.path(PATH))
        if before and not before.startswith(HEADER.strip().encode()):
            raise Refusal(f"{PATH} is not one that this wrote. Move it, or use --print.")
        if before != after:
            writer.commit("cron-export", [journal.FileWrite(PATH, before, after)], now)


def find_problems(repo: Repo, table: Table, now: float) -> list[str]:
    """An exported workflow that would sleep through a firing."""
    written = (files.read(repo.path(PATH)) or b"").decode(errors="replace")
    if not written.startswith(HEADER.strip()):
        return []
    lines = wakeups.lines((job.schedule for job in table.enabled.values()), now)
    stale = any(f'"{line}"' not in written and f"'{line}'" not in written for line in lines)
    return [f"{PATH} has other times than the jobs. Run `tierkeep cron export`."] * stale
