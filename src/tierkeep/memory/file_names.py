"""The names of what lies under the memory root, beside tiers and logs."""

from __future__ import annotations

PROJECT = "MEMORY.md"
USER = "USER.md"
# These cannot name an agent.
SCOPES = "_scopes"
WORKFLOWS = "_workflows"
# In an agent's folder.
ARCHIVE = "archive"
# In an agent's or a workflow's folder. Records lie in a folder for each month below it.
RUNS = "runs"
LAST_SESSION = "last-session.md"
