"""Works out what any git command may destroy, so that the safety net can copy it first."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable
from dataclasses import replace

from tierkeep.git import discard_records, step_paths
from tierkeep.git.client import StatusEntry
from tierkeep.git.command.parser import GitCommand
from tierkeep.git.context import GitContext
from tierkeep.git.step_paths import Reach
from tierkeep.workspace import files
from tierkeep.workspace.processes import Completed

# These verbs bring in the changes of existing commits.
REPLAYS = ("merge", "pull", "rebase", "cherry-pick")
_LEAVE_FILES = (
    "add", "stage", "branch", "tag", "notes", "remote", "config", "fetch", "update-index",
    "update-ref", "symbolic-ref", "gc", "prune", "reflog", "worktree",
)  # fmt: skip
# Ignored files that lie outside ignored folders, such as .env, are always copied if they are small.
_IGNORED_FILES, _IGNORED_BYTES = 100, 100_000
_MAX_SOURCES = 50


def writes_files(command: GitCommand) -> bool:
    options = command.options
    if command.verb == "reset":
        return options.has("--hard --merge --keep")
    if command.verb == "restore":
        return options.has("-W --worktree") or not options.has("-S --staged")
    return command.verb not in _LEAVE_FILES or command.is_shell_alias


def sources(context: GitContext, command: GitCommand) -> list[str]:
    """The commits that a command names or implies. A word that names none is passed over."""
    options, verb = command.options, command.verb
    words = [*options.operands[:_MAX_SOURCES], *options.values("--onto --source -s")]
    names = [
        "@{-1}" if word == "-" else end
        for word in words
        for end in word.replace("...", "..").split("..")
    ]
    if verb in ("switch", "checkout") and words:  # Git guesses a remote's branch.
        names += [f"{remote}/{words[0]}" for remote in context.query("remote").split()]
    if verb == "stash":
        names += [f"stash@{{{word}}}" for word in words if word.isdecimal()] or ["refs/stash"]
        names += [f"{name}^3" for name in names]
    elif verb == "pull":
        names = ["@{upstream}", *fetched_commits(context, for_merge=True)]
    elif verb in REPLAYS and not words:
        names.append("@{upstream}")
    elif verb == "bisect":
        start = os.fsdecode(files.read(f"{context.git_dir}/BISECT_START") or b"").strip()
        names += [
            start,
            *context.query("for-each-ref", "--format=%(objectname)", "refs/bisect").split(),
        ]
    # Asking for a name that is wrong in this way, such as a missing upstream, ends the whole batch.
    singly = [name for name in names if "@{" in name or ":" in name]
    batch = [
        f"{name}^{{commit}}" for name in names if name and name.isprintable() and name not in singly
    ]
    found = [*context.object_ids(batch).values(), *map(context.find_commit, singly)]
    return list(dict.fromkeys(filter(None, found)))


def fetched_commits(context: GitContext, *, for_merge: bool = False) -> list[str]:
    """What the last fetch brought from another repository."""
    rows = os.fsdecode(files.read(f"{context.git_dir}/FETCH_HEAD") or b"").splitlines()
    found = []
    for commit, mark, about in (row.split("\t", 2) for row in rows if row.count("\t") > 1):
        place = os.path.join(context.repo.root, about.rpartition(" of ")[2].removeprefix("file://"))
        is_own = os.path.exists(place) and context.protection.resolver.names(place, follow=True)
        if not mark if for_merge else not is_own:
            found.append(commit)
    return found


def _cleaned(
    context: GitContext, command: GitCommand, execute: Callable[[GitCommand], Completed]
) -> list[str]:
    """Ask `git clean` itself what it would remove."""
    loud = [
        word
        for name, value in command.options.given
        if name not in ("-q", "--quiet", "-i", "--interactive")
        for word in (name, *filter(None, [value]))
    ]
    output = execute(
        replace(command, args=["--dry-run", *loud, "--", *command.options.operands])
    ).stdout
    names = []
    for line in output.split(b"\n"):
        if (name := line.removeprefix(b"Would remove ")) != line:
            name = codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name
            path = os.path.normpath(os.path.join(command.folder, os.fsdecode(name)))
            names.append(os.path.relpath(path, context.repo.root).replace(os.sep, "/"))
    return names


def _small_ignored_files(context: GitContext, changes: list[StatusEntry]) -> list[str]:
    names = sorted([c.name for c in changes if c.ignored], key=lambda name: name.count("/"))
    sizes = {name: context.signature(name)[3:] for name in names[: 10 * _IGNORED_FILES]}
    return [name for name, size in sizes.items() if size and size[0] <= _IGNORED_BYTES][
        :_IGNORED_FILES
    ]


def of(
    context: GitContext,
    command: GitCommand,
    changes: list[StatusEntry],
    commits: list[str],
    execute: Callable[[GitCommand], Completed],
) -> Reach:
    """`changes` is the status with ignored files, and `commits` are the command's `sources`."""
    if not writes_files(command):
        return Reach(refs=["HEAD"])
    verb, options = command.verb, command.options
    copied = [c.name for c in changes if c.code[1] not in " ?!"] + _small_ignored_files(
        context, changes
    )
    untracked = [change.name for change in changes if change.untracked]
    if verb == "clean":
        copied += _cleaned(context, command, execute)
    elif (verb == "stash" and command.action in ("", "push", "save")) or (
        "--" in command.args and verb == "stash"
    ):
        ignored = [change.name for change in changes if change.ignored]
        copied += untracked if options.has("-u --include-untracked -a --all") else []
        copied += ignored if options.has("-a --all") else []
    elif verb == "mv":
        target = os.path.join(command.folder, "".join(options.operands[-1:]))
        inside = [os.path.join(target, os.path.basename(word)) for word in options.operands[:-1]]
        places = [place for place in [target, *inside] if os.path.isfile(place)]
        copied += filter(None, map(context.repo.relative, places))
    elif verb in ("apply", "am"):
        copied += untracked[:1000]
    paths: set[str] = set()
    if context.in_progress():
        paths.update(step_paths.for_operation(context).checkout)
    # Only a file that git does not track can be overwritten without git having a copy.
    at_risk = {c.name for c in changes if c.untracked or c.ignored}
    is_any_away = any(record.displaced for record in discard_records.newest_first(context.repo))
    if commits and (is_any_away or any(not context.policy.is_view(name) for name in at_risk)):
        replays = verb in (*REPLAYS, "revert", "bisect", "stash")
        paths |= step_paths.for_commits(context, commits, replays=replays)
    return Reach(checkout=paths, copy=copied, refs=["HEAD"])
