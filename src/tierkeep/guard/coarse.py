"""The rough test that stands in when the guard cannot run: no Python, a fault, or no time left.

The patterns are matched against a hook's raw JSON. They read the same in bash, in PowerShell and in
Python, and hold no quote, so that the hook entries can carry them.
"""

from __future__ import annotations

_EDGE = "[^[:alnum:]_.-]"
# In JSON a line break is a backslash and an n.
_START = f"({_EDGE}|[^[:alnum:] ]n)"
_PROGRAMS = "rm|rmdir|mv|cp|ln|tee|dd|touch|truncate|install|patch|rsync|chmod|del|move|copy"
_GIT = (
    "add|am|apply|checkout|cherry-pick|clean|commit|merge|mv|pull|push|rebase|reset|restore"
    "|revert|rm|stash|switch|update-ref"
)

WRITES = (
    f"[^2=-]>|{_START}({_PROGRAMS}) |(sed|perl) -[a-z]*i|-delete"
    "|(Set|Add|Clear)-Content|Out-File|(Remove|Move|Copy|Rename|New)-Item|[Ww]rite|unlink"
    "|[Nn]ame.: ?.[[:alnum:]_-]*([Ee]dit|create|patch|replace|move|delete)"
)
NAMES = (
    f"(core|working|long-term)[.]md|events[.]log|data.{{1,2}}agents|{_EDGE}[.]env|[.]git{_EDGE}"
    "|[.]github.{1,2}(hooks|tierkeep|extensions|mcp|agents|skills|workflows|copilot)"
    "|[.]claude.{1,2}settings|cron[.]json"
)
GIT = f"{_START}git([.]exe)? +(-[^ ]+ +([^ -][^ ]* +)?)*({_GIT}){_EDGE}|git_({_GIT})|push_files"

DOWN = "Tierkeep cannot check this call"
ASK = "It may change a protected file or git, so a person must agree to it."
WARN = (
    "Until that is mended, do not write to memory or other protected files, or change git. "
    "Tell the person."
)


def portable(pattern: str) -> str:
    """For the engines that lack POSIX classes."""
    return pattern.replace("[:alnum:]", "A-Za-z0-9")


def suspect(payload: str, more_names: str = "") -> bool:
    import re

    def found(pattern: str) -> bool:
        return re.search(portable(pattern), payload) is not None

    return found(GIT) or (
        found(WRITES) and (found(NAMES) or bool(more_names and found(more_names)))
    )
