"""The calls of git that only read. Whatever is not listed here counts as a change."""

from __future__ import annotations

from tierkeep.shell.analysis import UNKNOWN
from tierkeep.shell.programs.options import ParsedArgs, expand_abbreviations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

CONFIG_VALUED = "-f --file --blob -t --type --default --comment --value --url"

_ALWAYS = """
    annotate archive blame bugreport cat-file check-attr check-ignore check-mailmap check-ref-format
    cherry column count-objects describe diagnose diff diff-files diff-index diff-tree difftool
    fast-export fmt-merge-msg for-each-ref format-patch get-tar-commit-id grep help log ls-files
    ls-remote ls-tree merge-base merge-tree name-rev patch-id range-diff request-pull rev-list
    rev-parse shortlog show show-branch show-index show-ref status stripspace var verify-commit
    verify-pack verify-tag version whatchanged last-modified
"""
_NEVER = """
    checkout checkout-index cherry-pick clone commit-tree fast-import filter-branch filter-repo
    gc init maintenance merge mergetool mktag mktree pack-refs pull read-tree rebase repack reset
    restore revert send-pack switch update-index update-ref write-tree
"""
# Read-only values of the first operand. The empty string means that there is no operand.
_READING_ACTIONS = {
    "bisect": ("", "log", "view", "visualize", "terms", "help"),
    "bundle": ("create", "verify", "list-heads"),
    "commit-graph": ("verify",),
    "lfs": ("", "ls-files", "status", "env", "version", "locks", "logs", "help", "ext", "pointer"),
    "multi-pack-index": ("verify",),
    "notes": ("", "list", "show", "get-ref"),
    "refs": ("exists", "list", "verify"),
    "repo": ("info", "structure"),
    "remote": ("", "show", "get-url", "update"),
    "rerere": ("status", "diff", "remaining"),
    "sparse-checkout": ("list", "check-rules"),
    "stash": ("list", "show", "create"),
    "submodule": ("", "status", "summary", "foreach"),
    "worktree": ("", "list"),
}
# The same for common extensions, which are programs of their own. They have no abbreviations.
_EXTENSIONS = {
    "annex": ("info", "list", "find", "log", "status", "whereis", "version", "help"),
    "crypt": ("status", "version", "help"),
    "flow": ("version", "help", "log"),
    "secret": ("list", "whoknows", "changes", "usage"),
    "svn": ("info", "log", "blame", "find-rev", "show-ignore", "proplist", "propget"),
    "town": ("status", "branch", "diff-parent", "help"),
}
_LFS_READS = (["track"], ["migrate", "info"], ["fsck", "--dry-run"], ["prune", "--dry-run"])
_READING_EXTENSIONS = ("sizer", "summary", "count", "effort", "fame", "quick-stats")
# The dry-run options, and the options whose value could be mistaken for one of them.
_DRY_RUNS = {
    "add": ("-n --dry-run", ""),
    "am": ("--show-current-patch", ""),
    "clean": ("-n --dry-run", "-e --exclude"),
    "commit": ("--dry-run --short --porcelain --long", "-m --message -F --file -C -c -t --author"),
    "fetch": ("--dry-run", ""),
    "merge-file": ("-p --stdout", "-L"),
    "mv": ("-n --dry-run", ""),
    "prune": ("-n --dry-run", ""),
    "prune-packed": ("-n --dry-run", ""),
    "push": ("-n --dry-run", "-o --push-option"),
    "rebase": ("--show-current-patch", "-x --exec"),
    "remote": ("-n --dry-run", ""),
    "rm": ("-n --dry-run", ""),
    "stage": ("-n --dry-run", ""),
    "worktree": ("-n --dry-run", "-b -B --reason"),
}
_CHANGING_OPTIONS = {
    "fsck": "--lost-found",
    "hash-object": "-w",
    "interpret-trailers": "--in-place",
}
# These print their usage wherever `--help` stands. `config` and `bisect run` would pass it on.
_HELP_ANYWHERE = """
    add am apply branch checkout cherry-pick clean commit fetch merge mv pull push rebase reset
    restore revert rm switch tag
"""
# These options never take the next word as a value in those subcommands.
_SWITCHES = "-a -f -q -v --all --amend --force --hard --no-edit --no-verify --soft"
_FILTERS = "--contains --no-contains --merged --no-merged --points-at"
_BRANCH_CHANGES = """
    -d -D --delete -m -M --move -c -C --copy -f --force -u --set-upstream-to --unset-upstream
    --edit-description -t --track
"""
_CONFIG_CHANGES = (
    "--add --unset --unset-all --replace-all --rename-section --remove-section -e --edit"
)
_CONFIG_READS = "-l --list --get --get-all --get-regexp --get-urlmatch --get-color --get-colorbool"


# Git takes the start of a long option for the whole. These are those that decide something here.
_LONG_OPTIONS = {
    "apply": "--check --stat --numstat --summary --apply",
    "branch": f"{_BRANCH_CHANGES} {_FILTERS} --list --all --remotes --sort --format",
    "config": f"{_CONFIG_CHANGES} {_CONFIG_READS} {CONFIG_VALUED}",
    "fetch": "--update-head-ok --prune --prune-tags --set-upstream --stdin --refmap --multiple",
    "reflog": "--dry-run",
    "replace": "--list",
    "symbolic-ref": "--delete",
    "tag": f"--delete --annotate --sign --force --message --file --list --verify --sort "
    f"--format {_FILTERS}",
}


def _spelled_out(subcommand: str, args: list[str]) -> list[str]:
    if not any(word.startswith("--") for word in args):
        return args
    known = [_LONG_OPTIONS.get(subcommand, ""), _CHANGING_OPTIONS.get(subcommand, "")]
    known += [*_DRY_RUNS[subcommand], "--no-dry-run"] if subcommand in _DRY_RUNS else []
    return expand_abbreviations(args, " ".join(known).split())


def _branch(args: list[str]) -> bool:
    options = ParsedArgs(args, "--sort --format")
    if options.has(_BRANCH_CHANGES) or any(n.startswith(("--set", "--unset")) for n in args):
        return False
    return not options.operands or options.has(f"-l --list -a --all -r --remotes {_FILTERS}")


def _tag(args: list[str]) -> bool:
    options = ParsedArgs(args, "--sort --format -m --message -F --file -u")
    if options.has("-d --delete -a --annotate -s --sign -f --force -m --message -F --file -u"):
        return False
    return not options.operands or options.has(f"-l --list -n -v --verify {_FILTERS}")


def _config(args: list[str]) -> bool:
    # After the name, a word that starts with a dash is the value: `git config gc.auto -1`.
    options = ParsedArgs(args, CONFIG_VALUED, stop_at_operand=True)
    if options.has(_CONFIG_CHANGES) or options.operands[:1] == ["edit"]:
        return False
    operands = options.operands
    return options.has(_CONFIG_READS) or len(operands) < 2 or operands[0] in ("get", "list")


def _fetch(args: list[str]) -> bool:
    """A fetch counts as a read if it updates only remote-tracking branches."""
    options = ParsedArgs(args, "--depth --deepen -j --jobs --shallow-since --filter -o --refmap")
    specs = [*options.operands[1:], *options.values("--refmap")]
    targets = [spec.partition(":")[2] for spec in specs if not options.has("--multiple")]
    if options.has("-u --update-head-ok -P --prune-tags --set-upstream --stdin"):
        return False
    return all(not target or target.startswith("refs/remotes/") for target in targets)


def _apply(args: list[str]) -> bool:
    options = ParsedArgs(args)
    return options.has("--check --stat --numstat --summary") and not options.has("--apply")


def _symbolic_ref(args: list[str]) -> bool:
    options = ParsedArgs(args, "-m")
    return len(options.operands) < 2 and not options.has("-d --delete")


def _reflog(args: list[str]) -> bool:
    changes = any(word in ("expire", "delete", "drop", "write") for word in args[:1])
    return not changes or ParsedArgs(args).has("-n --dry-run")


def _replace(args: list[str]) -> bool:
    return not args or ParsedArgs(args).has("-l --list")


_RULES: dict[str, Callable[[list[str]], bool]] = {
    "apply": _apply,
    "branch": _branch,
    "config": _config,
    "fetch": _fetch,
    "reflog": _reflog,
    "replace": _replace,
    "symbolic-ref": _symbolic_ref,
    "tag": _tag,
}
_ALWAYS_READS = frozenset(_ALWAYS.split())
# git ignores an alias that has one of these names.
BUILT_IN = _ALWAYS_READS.union(
    _NEVER.split(), _READING_ACTIONS, _DRY_RUNS, _CHANGING_OPTIONS, _RULES
)


def _asks_for_help(subcommand: str, args: list[str]) -> bool:
    """Whether `--help` is given as an option, and not as a value (`-m --help`) or a path."""
    if subcommand not in _HELP_ANYWHERE.split():
        return False
    for before, word in zip(["", *args], args, strict=False):
        if word in ("--", "--end-of-options") or UNKNOWN in word:
            break
        is_free = not before.startswith("-") or "=" in before or before in _SWITCHES.split()
        if word in ("-h", "--help") and is_free:
            return True
    return False


def only_reads(subcommand: str, args: list[str]) -> bool:
    if subcommand in _ALWAYS_READS or args[:1] == ["--help"] or args == ["-h"]:
        return True
    if subcommand in _READING_ACTIONS and args[1:] in (["-h"], ["--help"]):
        return True
    if _asks_for_help(subcommand, args):
        return True
    if subcommand in _EXTENSIONS:
        return "".join(args[:1]) in _EXTENSIONS[subcommand] and not {"-f", "--fix"} & {*args}
    if subcommand in _READING_EXTENSIONS or (subcommand == "lfs" and args in _LFS_READS):
        return True
    args = _spelled_out(subcommand, args)
    if subcommand in _DRY_RUNS:
        names, valued = _DRY_RUNS[subcommand]
        options = ParsedArgs(args, valued)
        if options.has(names) and not options.has("--no-dry-run"):
            return True
    if subcommand in _READING_ACTIONS:
        action = "".join(ParsedArgs(args, "--ref -m --message").operands[:1])
        # In `git stash -- list`, the word is a path to stash.
        is_path = subcommand == "stash" and args[:1] != [action]
        return action in _READING_ACTIONS[subcommand] and not is_path
    if subcommand in _CHANGING_OPTIONS:
        return not ParsedArgs(args).has(_CHANGING_OPTIONS[subcommand])
    return subcommand in _RULES and _RULES[subcommand](args)
