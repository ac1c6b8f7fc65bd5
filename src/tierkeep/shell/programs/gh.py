"""gh: the commands that merge, write repository contents, or change the local clone."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.model import GitChange
from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_VALUED = """
    -R --repo --hostname -X --method -f --raw-field -F --field -H --header --input -q --jq -t
    --template --title -b --body -p --preview --pattern --cache -O --output -D --dir -n --name
"""
# Each command that is a change, with the options that make it one if it needs any.
_CHANGES = {
    "co": "",
    "issue develop": "",
    "pr checkout": "",
    "pr close": "-d --delete-branch",
    "pr co": "",
    "pr merge": "",
    "pr revert": "",
    "pr update-branch": "",
    "release create": "",
    "release delete": "--cleanup-tag",
    "release new": "",
    "repo create": "--push -s --source",
    "repo delete": "",
    "repo fork": "--remote",
    "repo rename": "",
    "repo sync": "",
}
_NO_CHANGE_OPTIONS = "-h --help --disable-auto --list -l"
_CONTENT_ENDPOINTS = ("contents", "git", "merges", "merge-upstream", "branches")
_CONTENT_MUTATIONS = """
    createCommitOnBranch createRef deleteRef enablePullRequestAutoMerge enqueuePullRequest
    mergeBranch mergePullRequest revertPullRequest updatePullRequestBranch updateRef
"""
_ONLY_REMOTE = ("api", "auth", "issue", "label", "pr", "search", "status", "workflow")


def _gh(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, _VALUED)
    words = options.operands
    command = "co" if words[:1] == ["co"] else " ".join(words[:2])
    if not words or options.has("-h --help"):
        return
    if command in _CHANGES:
        needed = _CHANGES[command]
        if options.has(needed) if needed else not options.has(_NO_CHANGE_OPTIONS):
            _change(call, "pr checkout" if command.endswith("co") else command)
    elif words[0] == "api":
        if _writes_contents(call, options):
            _change(call, "api")
    elif words[1:2] == ["download"]:
        call.write("write", *(name for name in options.values("-O --output") if name != "-"))
        call.mark_opaque()
    elif words[0] not in _ONLY_REMOTE and words[1:2] not in (["list"], ["view"]):
        call.mark_opaque()


def _change(call: ProgramCall, command: str) -> None:
    places = [] if UNKNOWN in call.scope.cwd else [os.path.normpath(call.scope.cwd)]
    call.analysis.effects.git.append(GitChange(f"gh {command}", places))
    call.mark_opaque()


def _writes_contents(call: ProgramCall, options: ParsedArgs) -> bool:
    endpoint = "".join(options.operands[1:2]).partition("?")[0].strip("/")
    if endpoint.endswith("graphql"):
        query = " ".join(call.args) + call.content(options.value("--input") or "-")
        return "mutation" in query and any(name in query for name in _CONTENT_MUTATIONS.split())
    sends = options.has("-f --raw-field -F --field --input")
    method = options.value("-X --method").upper() or ("POST" if sends else "GET")
    _, found, rest = endpoint.partition("repos/")
    if method in ("GET", "HEAD") or not found:
        return False
    parts = rest.split("/")
    # One unknown value may hold both the owner and the name.
    parts = parts[1:] if parts[0] == UNKNOWN and parts[1:2] != [UNKNOWN] else parts[2:]
    if not parts:
        return method == "DELETE"
    merges = parts[0] == "pulls" and parts[-1] in ("merge", "update-branch")
    return merges or parts[0] in _CONTENT_ENDPOINTS


HANDLERS = {"gh": _gh}
