"""What a tool does, as far as its name tells."""

from __future__ import annotations

from tierkeep.guard import readonly_tools
from tierkeep.hosts.constants import ALL_DISPATCH_TOOLS, ALL_READ_ONLY_TOOLS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.hosts.event import HookEvent, ToolCall
    from tierkeep.tools.definition import Tool
# None is a shell that may be either, depending on the system.
SHELLS = {
    **dict.fromkeys(("bash", "write_bash", "shell", "local_shell", "Monitor"), "bash"),
    **dict.fromkeys(("powershell", "write_powershell", "PowerShell"), "powershell"),
    **dict.fromkeys(("Bash", "run_in_terminal", "runTerminalCommand", "send_to_terminal")),
}
_OUR_PREFIXES = ("tierkeep-", "tierkeep/", "mcp__tierkeep__", "mcp_tierkeep_")
_HOSTED = {
    "push files": "push",
    "create or update file": "push",
    "merge pull request": "gh pr merge",
    "merge merge request": "gh pr merge",
    "update pull request branch": "gh pr update-branch",
    "create branch": "branch",
    "delete branch": "branch",
    "create commit": "commit",
    "cherry pick": "cherry-pick",
}


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FILE_TOOLS = _set(
    "create edit apply_patch str_replace_editor Write Edit MultiEdit NotebookEdit create_file "
    "replace_string_in_file multi_replace_string_in_file editFiles"
)
# What other hosts call some of Copilot CLI's tools.
EQUIVALENTS = {
    "view": _set("Read read_file show_file"),
    "grep": _set("Grep rg grep_search"),
    "glob": _set("Glob file_search"),
    "task": frozenset(ALL_DISPATCH_TOOLS[1:]),
    "web_fetch": _set("WebFetch fetch_webpage"),
    "web_search": _set("WebSearch"),
}

REMOVES = _set("delete remove rm rmdir unlink trash erase")
DELETES = REMOVES | _set("drop purge destroy wipe")
MOVES = _set("move mv rename")
COPIES = _set("copy cp duplicate")
WRITES = _set(
    "write edit editor multiedit create append prepend insert replace patch modify update save "
    "overwrite truncate touch put mkdir download extract unzip format apply set add"
)
RUNS = _set("bash shell terminal exec execute command cmd process run powershell pwsh")
CHANGES = REMOVES | MOVES | COPIES | WRITES
_ACTS = CHANGES | _set(
    "send publish deploy merge push close assign submit upload trigger cancel approve"
)
_READS = _set(
    "get list search read view show find fetch query describe lookup look grep glob count check "
    "status info stat tree log logs diff docs documentation resolve inspect preview retrieve "
    "think thinking sequentialthinking snapshot screenshot explain ask help whoami me browse"
)
# The last words of tools that change a repository, as git's subcommand or gh's.
_GIT_VERBS = _set(
    "add am apply checkout clean commit init merge mv pull push rebase reset restore revert rm "
    "stash switch tag"
)


def words_of(name: str) -> list[str]:
    spaced = [
        (" " if char.isupper() and before.islower() else "") + char if char.isalnum() else " "
        for before, char in zip(" " + name, name, strict=False)
    ]
    return "".join(spaced).lower().split()


def own_words(name: str) -> list[str]:
    """A tool's words without those of its server, where the two can be told apart."""
    tool = name.rpartition("__")[2].rpartition("-")[2]
    return words_of(tool if "_" in tool or not tool.islower() else name)


def find_tool(name: str) -> Tool | None:
    """One of our tools, by its name in the registry."""
    from tierkeep.tools.registry import TOOLS

    return TOOLS.get(name)


def _find_unprefixed(name: str) -> Tool | None:
    # Most names are ruled out by their shape, which saves importing the registry.
    return find_tool(name) if name.isidentifier() and "_" in name else None


def is_optional_tool(name: str) -> bool:
    """Whether we have a tool of this name that some sessions lack. It may then be another's."""
    tool = _find_unprefixed(name)
    return bool(tool and (tool.optional or tool.when))


def own_tool(call: ToolCall) -> Tool | None:
    """The tool of ours that is called: with a prefix through MCP, or bare through the extension."""
    for prefix in _OUR_PREFIXES:
        if call.name.startswith(prefix):
            return find_tool(call.name.removeprefix(prefix))
    if is_optional_tool(call.name) and not call.from_our_extension:
        return None
    return _find_unprefixed(call.name)


def dispatches(name: str) -> bool:
    """Whether a tool starts a sub-agent."""
    return name in ALL_DISPATCH_TOOLS


def is_single_read(event: HookEvent) -> bool:
    """Whether this is one call that the matcher of the `preRead` hook entry takes."""
    calls = event.calls
    is_single = event.has_read_hook and len(calls) == 1 and not event.is_batch
    return is_single and readonly_tools.is_read_only(calls[0].name)


def reads(name: str) -> bool:
    if name in ALL_READ_ONLY_TOOLS:
        return True
    words = own_words(name)
    return not _READS.isdisjoint(words) and _ACTS.isdisjoint(words)


def git_subcommand(name: str, hosted: bool) -> str | None:
    words = own_words(name)
    if not _READS.isdisjoint(words):
        return None
    phrase = " ".join(words)
    for ending, subcommand in _HOSTED.items():
        if f" {phrase}".endswith(f" {ending}") and (hosted or "git" in words_of(name)):
            return subcommand
    if "git" not in words_of(name) or "request" in words:
        return None
    return next((word for word in words if word in _GIT_VERBS), None)


def acts_outside(name: str) -> bool:
    """A host's own tool that we do not know is taken to be harmless, and a server's is not."""
    from_server = "-" in name or name.startswith("mcp_")
    return not reads(name) and (from_server or not _ACTS.isdisjoint(words_of(name)))


def may_be_a_program(name: str) -> bool:
    """Whether a tool could do more than its arguments say. The hosts' own file tools cannot."""
    return name not in FILE_TOOLS and name not in ALL_READ_ONLY_TOOLS and not reads(name)
