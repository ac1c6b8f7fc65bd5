"""The tools that change nothing, and so need no guard."""

from __future__ import annotations

from tierkeep.hosts.constants import ALL_READ_ONLY_TOOLS, READ_ONLY_TOOLS

# A server's tools such as github-get_issue, unless the name also speaks of a change.
CHANGE_WORDS = ("write", "replace", "edit", "delete", "create", "update", "move")
_READS = ("get", "list", "search", "read")
# Our own tools are never among them, since the hook must tell each who is calling.
_OURS = "tierkeep-"
_SERVER_READ_TOOLS = f"(?!{_OURS}|.*(?:{'|'.join(CHANGE_WORDS)}))[^_]+-(?:{'|'.join(_READS)})_.*"
MATCHER = "|".join((*READ_ONLY_TOOLS, _SERVER_READ_TOOLS))


def is_read_only(name: str) -> bool:
    """What the hosts' matchers say of a tool, without the cost of importing `re`."""
    head, underscore, _ = name.partition("_")
    server, _, verb = head.rpartition("-")
    server_tools = bool(server and underscore) and verb in _READS and not name.startswith(_OURS)
    return name in ALL_READ_ONLY_TOOLS or (
        server_tools and not any(word in name for word in CHANGE_WORDS)
    )
