"""The rough test that stands in when the guard cannot run: no Python, a crash, or no time left.

The patterns are matched against a hook's raw JSON. They read the same in bash, in PowerShell and in
Python, and hold no quote, so that the hook entries can carry them.
"""

from __future__ import annotations

_EDGE = "[^[:alnum:]_.-]"
# In JSON a line break is a backslash and an n.
_START = f"({_EDGE}|[^[:alnum:] ]n)"
_PROGRAMS = (
    "rm|rmdir|mv|cp|ln|tee|dd|touch|truncate|patch|rsync|chmod|del|move|copy"
    "|(sed|perl) -[a-z]*i[^ ]*|(Set|Add|Clear)-Content|Out-File|(Remove|Move|Copy|Rename|New)-Item"
)
_GIT = (
    "add|am|apply|checkout|cherry-pick|clean|commit|merge|mv|pull|push|rebase|reset|restore"
    "|revert|rm|switch|update-ref"
)

# What comes before a protected name in a write: a redirect, a program, open() or a tool's name.
WRITE_PREFIX = (
    f"[^2=-]> ?[^ >]*|{_START}({_PROGRAMS}) [^;&|]*|(write|unlink|remove|rmtree)[A-Za-z_]*[(].*"
    "|[Nn]ame.: ?.[[:alnum:]_-]*([Ee]dit|[Ww]rite|create|patch|replace|move|delete).*"
)
PROTECTED_NAMES = (
    f"(core|working|long-term)[.]md|events[.]log|data.{{1,2}}agents|[.]env[^a-z]|[.]git{_EDGE}"
    "|[.]github.{1,2}(hooks|hookflows|tierkeep|extensions|mcp|agents|skills|workflows|copilot)"
    "|[.]claude.{1,2}settings|[.]codex.{1,2}(hooks|config)|cron[.]json"
)
# These need no protected name: git changes, and removing a folder above one.
RISKY_COMMANDS = (
    f"{_START}git([.]exe)? +(-[^ ]+ +([^ -][^ ]* +)?)*"
    f"(({_GIT}){_EDGE}|stash([^ ]| [^ls]| save)|(branch|tag) -[dDfmM])|git_({_GIT})|push_files"
    f"|{_START}(rm|mv|Remove-Item) ([^;&|]* )?([.]/)?(data|[.]github|[.]|[*])/?[^[:alnum:]_./-]"
)

# The patterns can take quadratic time, so a longer payload is suspect as it is.
MAX_PAYLOAD = 20_000

UNAVAILABLE = "Tierkeep cannot check this call"
ASK = "It may change a protected file or git, so a person must agree to it."
WARN = (
    "Until that is fixed, do not write to memory or other protected files, or change git. "
    "Tell the person."
)


def portable(pattern: str) -> str:
    """For the engines that lack POSIX classes."""
    return pattern.replace("[:alnum:]", "A-Za-z0-9")


def looks_risky(payload: str, more_names: str = "") -> bool:
    import re

    if len(payload) > MAX_PAYLOAD:
        return True
    names = "|".join(filter(None, [PROTECTED_NAMES, more_names]))
    return re.search(portable(f"{RISKY_COMMANDS}|({WRITE_PREFIX})({names})"), payload) is not None
