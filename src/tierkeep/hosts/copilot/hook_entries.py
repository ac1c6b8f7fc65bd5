"""The hook entries and the MCP entry: the lines of shell that find a Python and the launcher.

They do not vary with version or policy. They need no file of the work tree, since the host keeps
them for a whole session, whatever branch is checked out meanwhile.

The end of a session matters only while a compaction is pending. A read matters then too, where the
policy has rules on reads or may have got some since it was last loaded, and where an entry may be
about the file. The shell finds that out without starting Python.
"""

from __future__ import annotations

import json
from typing import Any

from tierkeep.guard import fallback_patterns, readonly_tools
from tierkeep.hosts.copilot.constants import DISPATCH_TOOLS, PATH_ARGUMENTS
from tierkeep.memory.file_mentions import FOLDER_MARK
from tierkeep.memory.recall.triggers import FILE_KEYS
from tierkeep.policy.current import READS_FLAG, SOURCE
from tierkeep.policy.rule_files import FOLDER
from tierkeep.workspace.repo import ENGINE_HELD, PACK

TIMEOUT_SECONDS = 30
_PYTHONS = "python3 python py python3.14 python3.13 python3.12 python3.11 python3.10"
_NO_PYTHON = "no Python 3.10 or later could start it"
_UNAVAILABLE = f"{fallback_patterns.UNAVAILABLE}: {_NO_PYTHON}."
_ASK = {
    "permissionDecision": "ask",
    "permissionDecisionReason": f"{_UNAVAILABLE} {fallback_patterns.ASK}",
}
_WARN = {"additionalContext": f"{_UNAVAILABLE} {fallback_patterns.WARN}"}
_NO_MEMORY = {
    "additionalContext": f"Tierkeep could not load your memory: {_NO_PYTHON}. Tell the person."
}
_EVENTS = (
    "sessionStart", "userPromptSubmitted", "postToolUse", "postToolUseFailure", "preCompact",
    "subagentStart", "subagentStop", "agentStop", "sessionEnd",
)  # fmt: skip


# These lines read the payload into $i, and look up its path's `file_mentions.keys_of_file`.
_BASH_FILE_KEYS = (
    "i= k= p= w=",
    'while IFS= read -r l || [ -n "$l" ]',
    "do i=$i$l",
    "done",
    f'[ -s "$g/{FILE_KEYS}" ] && read -r k <"$g/{FILE_KEYS}"',
    f"for n in {' '.join(PATH_ARGUMENTS)}",
    r"do case $i in *\"$n\"*|*\"$n\\\"*) p=${i#*\"$n}",
    r"p=${p#*:*\"}",
    r"p=${p%%\"*};; esac",
    "done",
    r"case $p in *\\u*) [ -n " '"$k" ] && set -- .;; esac',  # JSON may spell a letter by its code.
    r"IFS='/\'",
    "set -f",
    'for w in ${p#"$PWD"}',
    f'do case $k in *"/$w{FOLDER_MARK}/"*) set -- .;; esac',
    "done",
    'case $k in *"/$w/"*|*"/${w##* }/"*) set -- .;; esac',
    "unset IFS",
)
_POWERSHELL_FILE_KEYS = (
    "$OutputEncoding = New-Object Text.UTF8Encoding $false",
    "$i = (New-Object IO.StreamReader ([Console]::OpenStandardInput())).ReadToEnd()",
    f"$k = Get-Content -Raw -Encoding UTF8 -LiteralPath ($g + '/{FILE_KEYS}')",
    rf"if ($k -and $i -cmatch '\x22({'|'.join(PATH_ARGUMENTS)})\\?\x22: *\\?\x22([^\x22]*)') "
    "{ $w = @($Matches[2] -split '[/\\\\]' -ne '')",
    f"$n = @($w | ForEach-Object {{ $_ + '{FOLDER_MARK}' }}) + $w[-1] + ($w[-1] -split ' ')[-1]",
    "if ($n | Where-Object { $k.Contains('/' + $_ + '/') }) { $f = 1 } }",
)


def _both_dialects(fields: dict[str, str], event: str) -> str:
    inner = {"hookEventName": event[0].upper() + event[1:], **fields}
    return json.dumps({**fields, "hookSpecificOutput": inner})


def _bash(event: str) -> str:
    """Only bash's own commands, so that it works with nothing on the PATH."""
    lines = [
        "g=.git",
        "[ -f .git ] && read -r _ g <.git",
        "g=${g%$'\\r'}/tierkeep",
    ]
    if event == "preRead":
        lines += [
            'set -- "$g"/compacted/*',
            f'[ -e "$g/{READS_FLAG}" ] && set -- .',
            f"for f in {SOURCE} {FOLDER} {FOLDER}/*",
            'do [ "$f" -nt "$g/policy.json" ] && set -- .',
            "done",
            *_BASH_FILE_KEYS,
            '[ -e "$1" ] || exit 0',
        ]
    elif event == "sessionEnd":
        lines += ['set -- "$g"/compacted/*', '[ -e "$1" ] || exit 0']
    feed = 'printf %s "$i" | ' if event == "preRead" else ""
    lines += [
        "p=",
        '[ -f "$g/python" ] && read -r p <"$g/python"',
        f'for r in "$g/run.py" {PACK}/run.py',
        f'do [ -f "$r" ] && for x in ${{p:+"$p"}} {_PYTHONS}',
        f'do {feed}"$x" -I -S "$r" hook {event} 2>/dev/null && exit 0',
        "done",
        "done",
    ]
    if event == "preToolUse":
        lines += [
            "IFS= read -rd '' i",
            f"n='{fallback_patterns.PROTECTED_NAMES}'",
            f"[ -f {PACK}/policy.json ] && while IFS='\"' read -r _ k _ m _",
            'do [ "$k" = names ] && [ -n "$m" ] && n="$n|$m"',
            f"done <{PACK}/policy.json",
            f"n='{fallback_patterns.RISKY_COMMANDS}|({fallback_patterns.WRITE_PREFIX})('$n')'",
            f"if [[ -z $i || ${{#i}} -gt {fallback_patterns.MAX_PAYLOAD} || $i =~ $n ]]",
            f"then echo '{_both_dialects(_ASK, event)}'",
            f"else echo '{_both_dialects(_WARN, event)}'",
            "fi",
        ]
    elif event == "sessionStart":
        lines.append(f"echo '{_both_dialects(_NO_MEMORY, event)}'")
    return "; ".join([*lines, "exit 0"])


def _powershell_echo(fields: dict[str, str], event: str) -> str:
    return (
        "'" + _both_dialects(fields, event).replace('"', "~") + "'.Replace('~', [string][char]34)"
    )


def _powershell(event: str) -> str:
    """For PowerShell 5.1 too. It has no double quote, which that would lose on a command line."""
    lines = [
        "$ErrorActionPreference = 'SilentlyContinue'",
        "$g = '.git'",
        "if ([IO.File]::Exists($g)) { $g = [IO.File]::ReadAllText($g).Substring(7).Trim() }",
        "$g += '/tierkeep'",
    ]
    feed = "$i | " if event == "preRead" else ""
    pending = "(Get-ChildItem -LiteralPath ($g + '/compacted'))"
    if event == "preRead":
        lines += [
            "$t = [IO.File]::GetLastWriteTimeUtc($g + '/policy.json')",
            f"$f = Get-Item -Force {SOURCE}, {FOLDER}, {FOLDER}/* "
            "| Where-Object { $_.LastWriteTimeUtc -gt $t }",
            *_POWERSHELL_FILE_KEYS,
            f"if (-not ($f -or [IO.File]::Exists($g + '/{READS_FLAG}') -or {pending})) "
            "{ exit 0 }",
        ]
    elif event == "sessionEnd":
        lines.append(f"if (-not {pending}) {{ exit 0 }}")
    lines += [
        "$p = @('py', 'python', 'python3')",
        "if ([IO.File]::Exists($g + '/python')) "
        "{ $p = @([IO.File]::ReadAllText($g + '/python').Trim()) + $p }",
        f"foreach ($r in ($g + '/run.py'), '{PACK}/run.py') {{ if ([IO.File]::Exists($r)) {{ "
        "foreach ($x in $p) { $global:LASTEXITCODE = 1",
        f"try {{ {feed}& $x -I -S $r hook {event} 2>$null }} catch {{}}",
        "if ($LASTEXITCODE -eq 0) { exit 0 } } } }",
    ]
    if event == "preToolUse":
        names, lead, alone = map(
            fallback_patterns.portable,
            (
                fallback_patterns.PROTECTED_NAMES,
                fallback_patterns.WRITE_PREFIX,
                fallback_patterns.RISKY_COMMANDS,
            ),
        )
        lines += [
            "$i = [Console]::In.ReadToEnd()",
            f"$n = '{names}'",
            f"$m = (Get-Content -Raw {PACK}/policy.json | ConvertFrom-Json).names",
            "if ($m) { $n += '|' + $m }",
            f"$n = '{alone}|({lead})(' + $n + ')'",
            f"if (-not $i -or $i.Length -gt {fallback_patterns.MAX_PAYLOAD} -or $i -match $n) "
            f"{{ {_powershell_echo(_ASK, event)} }} else {{ {_powershell_echo(_WARN, event)} }}",
        ]
    elif event == "sessionStart":
        lines.append(_powershell_echo(_NO_MEMORY, event))
    return "; ".join([*lines, "exit 0"])


def _entry(event: str, matcher: str | None = None) -> dict[str, Any]:
    entry: dict[str, Any] = {"type": "command", **({"matcher": matcher} if matcher else {})}
    scripts = {"bash": _bash(event), "powershell": _powershell(event)}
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
    """The host gives this no shell, and may start it in a subfolder. A git alias solves both."""
    script = "; ".join(
        [
            'tk_state="$(git rev-parse --git-dir)/tierkeep"',
            f"tk_run={PACK}/run.py",
            f'[ -f "$tk_run" ] && [ ! -e "$tk_state/{ENGINE_HELD}" ] || tk_run="$tk_state/run.py"',
            # The Python that the hooks last ran in needs no trial, which would be a second start.
            'tk_py="$(cat "$tk_state/python" 2>/dev/null)"',
            '[ -x "$tk_py" ] && exec "$tk_py" "$tk_run" mcp',
            f"for tk_py in {_PYTHONS}",
            'do "$tk_py" -I -S "$tk_run" --version >/dev/null 2>&1 && exec "$tk_py" "$tk_run" mcp',
            "done",
            f"echo 'Tierkeep: {_NO_PYTHON}.' >&2",
            "exit 1",
        ]
    )
    arguments = ["-c", f"alias.tierkeep-mcp=!{script}", "tierkeep-mcp"]
    return {"type": "local", "command": "git", "args": arguments, "tools": ["*"]}
