"""The hook entries and the MCP entry. Each finds the repository, and runs hook.sh or hook.ps1.

They do not vary with version or policy. The host keeps them for a whole session, whatever branch is
checked out meanwhile, so they prefer the scripts' copies under the git directory.
"""

from __future__ import annotations

from typing import Any

from tierkeep.guard import readonly_tools
from tierkeep.hosts.constants import DISPATCH_TOOLS
from tierkeep.workspace.repo import PACK

TIMEOUT_SECONDS = 30
_EVENTS = (
    "sessionStart", "userPromptSubmitted", "postToolUse", "postToolUseFailure", "preCompact",
    "subagentStart", "subagentStop", "agentStop", "sessionEnd",
)  # fmt: skip


# The same events, and the one before a call, as Claude Code and Codex name them.
PASCAL_CASE_EVENTS = {
    {"userPromptSubmitted": "UserPromptSubmit", "agentStop": "Stop"}.get(event)
    or event[0].upper() + event[1:]: event
    for event in ("preToolUse", *_EVENTS)
}
_FIND_ROOT = f"until [ -e .git ] || [ -d {PACK} ] || [ . -ef .. ]; do cd ..; done"
# The copy has Unix line ends. The committed script, which runs until it is made, may not.
_RUN_SCRIPT = (
    '[ -s "$g/tierkeep/hook.sh" ] && . "$g/tierkeep/hook.sh"; '
    f'eval "$(command -p tr -d "\\r" <{PACK}/hook.sh)"'
)


def sh(event: str, host: str = "") -> str:
    steps = [
        _FIND_ROOT,
        "g=.git; [ -f .git ] && read -r _ g <.git; g=${g%[[:cntrl:]]}",
        f"set -- {event} {host}".rstrip(),
        _RUN_SCRIPT,
    ]
    # A script ends with `exit`. If there is none, a call that the guard must see is denied.
    return "; ".join([*steps, f"exit {2 if event == 'preToolUse' else 0}"])


def powershell(event: str, host: str = "") -> str:
    """No execution policy applies to a script block. PowerShell 5.1 would lose a double quote."""
    steps = [
        f"while ((Test-Path .git, {PACK}) -notcontains $true -and (Split-Path $PWD)) {{ cd .. }}",
        "$g = '.git'; if (Test-Path $g -Type Leaf) { $g = (gc $g -Enc UTF8).Substring(8) }",
        f"foreach ($d in ($g + '/tierkeep'), '{PACK}') {{ "
        "if ($s = gc -Raw -LiteralPath ($d + '/hook.ps1') -EA 0) "
        f"{{ & ([scriptblock]::Create($s)) {f'{event} {host}'.rstrip()} }} }}",
    ]
    return "; ".join([*steps, f"exit {2 if event == 'preToolUse' else 0}"])


def _entry(event: str, matcher: str | None = None) -> dict[str, Any]:
    entry: dict[str, Any] = {"type": "command", **({"matcher": matcher} if matcher else {})}
    scripts = {"bash": sh(event), "powershell": powershell(event)}
    return {**entry, **scripts, "timeoutSec": TIMEOUT_SECONDS}


def hooks() -> dict[str, Any]:
    reads, others = f"^(?:{readonly_tools.MATCHER})$", f"^(?!(?:{readonly_tools.MATCHER})$).*$"
    events = {
        event: [_entry(event, others if event.startswith("postToolUse") else None)]
        for event in _EVENTS
    }
    guarded = f"^(?:{'|'.join(DISPATCH_TOOLS)})$|{others}"
    before = [_entry("preToolUse", guarded), _entry("preRead", reads)]
    return {"version": 1, "hooks": {"preToolUse": before, **events}}


def mcp_server() -> dict[str, Any]:
    """A host gives this no shell. Git has one on every system, which an alias starts.

    It has no `${...}`, which Claude Code and VS Code would take for a variable of theirs.
    Without `alwaysLoad`, Claude Code would give the model only the tools' names. Without
    `disableToolCache`, Copilot would start with the last session's list, which lacks any new tool.
    """
    script = f"{_FIND_ROOT}; g=$(git rev-parse --git-dir) || g=.git; set -- mcp; {_RUN_SCRIPT}"
    arguments = ["-c", f"alias.tierkeep-mcp=!{script}", "tierkeep-mcp"]
    return {
        "type": "stdio",
        "command": "git",
        "args": arguments,
        "tools": ["*"],
        "alwaysLoad": True,
        "disableToolCache": True,
    }
