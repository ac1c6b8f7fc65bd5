"""What each command does where `uninstall` has been run: memory stays open, and nothing runs."""

from __future__ import annotations

import sys

from tierkeep.workspace import engine_copy
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import locate

_HAVE_OWN_NOTICE = ("init", "uninstall", "doctor")
_NEED_THE_PACK = ("agent", "check", "checkin", "explain", "mcp", "redteam", "rules", "skill")
_RUN_WORK = ("run", "tick", "serve", "start", "standup")


def announce(command: str, action: object, launcher: str | None) -> None:
    """Refuse a command that needs the pack, and warn before any other."""
    if command in _HAVE_OWN_NOTICE:
        return
    try:
        repo = locate(launcher)
    except Refusal:
        return  # the command says so, if it needs a repository
    if not engine_copy.was_uninstalled(repo):
        return
    gone = f"Tierkeep was uninstalled from {repo.root}"
    if command in _NEED_THE_PACK or action in _RUN_WORK:
        raise Refusal(f"{gone}. `tierkeep init` sets it up.")
    print(f"tierkeep: {gone}. Its memory stays, but nothing loads or guards it.", file=sys.stderr)
