"""gh: the commands that merge, write repository contents, or change the local clone."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.programs.git import record_change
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
    "repo clone": "",
    "repo create": "--push -s --source -c --clone",
    "repo new": "--push -s --source -c --clone",
    "repo set-default": "",
    "gist clone": "",
    "repo delete": "",
    "repo fork": "--remote --clone",
    "repo rename": "",
    "repo sync": "",
}
_NO_CHANGE_OPTIONS = "-h --help --disable-auto --list -l --view"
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
            _change(call, "pr checkout" if command.endswith("co") else command, words[2:])
    elif words[0] == "api":
        if _writes_contents(call, options):
            _change(call, "api", [])
    elif words[1:2] == ["download"]:
        call.write("write", *(name for name in options.values("-O --output") if name != "-"))
        call.mark_opaque()
    elif words[0] not in _ONLY_REMOTE and words[1:2] not in (["list"], ["view"]):
        call.mark_opaque()


def _change(call: ProgramCall, command: str, operands: list[str]) -> None:
    place = call.scope.cwd
    if command.endswith("clone") and operands:
        named = operands[1:2] if operands[1:2] and operands[1][:1] != "-" else []
        place = call.path("".join(named) or operands[0].rpartition("/")[2].removesuffix(".git"))
        call.analysis.make_folder(place)
    places = [] if UNKNOWN in place else [os.path.normpath(place)]
    record_change(call, f"gh {command}", places, call.scope.cwd)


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
