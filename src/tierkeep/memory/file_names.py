"""The names of files and folders under the memory root, other than tiers and logs."""

from __future__ import annotations

PROJECT = "MEMORY.md"
USER = "USER.md"
# No agent can have one of these names.
SCOPES = "_scopes"
WORKFLOWS = "_workflows"
# These are in each agent's folder.
ARCHIVE = "archive"
OBSERVATIONS = "observations"
# These are in an agent's or a workflow's folder. RUNS has a subfolder for each month.
RUNS = "runs"
LAST_SESSION = "last-session.md"
# An agent's folders of records.
RECORDS = (ARCHIVE, OBSERVATIONS, RUNS)
