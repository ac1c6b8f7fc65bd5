"""The commits and pushes of a command, where the policy lets an agent run git itself."""

from __future__ import annotations

import os

from tierkeep.rules.scripts.git_events import GitEventReader
from tierkeep.workspace import clock, files, formats, jsontext
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.repo import common_dir_of, find_root, git_dir_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from tierkeep.hooks.context import HookContext
    from tierkeep.rules.action import Action

    # `commit` or `push`, the root of its work tree, and what is known of it.
    GitEvents = list[tuple[str, str, dict[str, Any]]]

_SECONDS = 3
_MAX_REFS = 20
_WITH_VALUE = (
    "-m", "--message", "-F", "--file", "-C", "-c", "--author", "--date", "--trailer",
    "--fixup", "--squash", "-o", "--push-option", "--repo", "--receive-pack",
)  # fmt: skip


def _words(action: Action, verb: str) -> Iterator[list[str]]:
    for run in action.effects.runs:
        program = os.path.basename((run.argv or [""])[0] or "").lower().removesuffix(".exe")
        if program == "git" and verb in run.argv:
            yield [word or "" for word in run.argv[run.argv.index(verb) + 1 :]]


def _parsed(words: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Options with their values, and the other words."""
    options, others, rest = [], [], iter(words)
    for word in rest:
        if word.startswith("--"):
            name, joined, value = word.partition("=")
            options.append((name, next(rest, "") if name in _WITH_VALUE and not joined else value))
        elif word.startswith("-"):
            for at, letter in enumerate(word[1:], 2):
                takes = f"-{letter}" in _WITH_VALUE
                options.append((f"-{letter}", (word[at:] or next(rest, "")) if takes else ""))
                if takes:
                    break
        else:
            others.append(word)
    return options, others


def _commit(git: GitEventReader, action: Action, words: list[str]) -> Iterator[dict[str, Any]]:
    """Where the command itself stages files, every changed file may be in the commit."""
    options, paths = _parsed(words)
    message = "\n\n".join([value for name, value in options if name in ("-m", "--message")])
    listed = git.files("diff", "--cached")
    stages = any(change.subcommand not in ("commit", "push") for change in action.effects.git)
    if stages or paths or {"-a", "--all"} & {name for name, _ in options}:
        listed += git.files("diff")
        listed += [{"path": edit.path, "status": "modified"} for edit in action.edits]
    if stages:
        new = git.run("ls-files", "-z", "--others", "--exclude-standard").split("\0")
        listed += [{"path": name, "status": "added"} for name in new if name]
    yield git.pending_commit(message, list({file["path"]: file for file in listed[::-1]}.values()))


def _full_ref(git: GitEventReader, name: str) -> str:
    if name in ("HEAD", "@"):
        return f"refs/heads/{git.branch()}"
    kind = "tags" if git.resolve(f"refs/tags/{name}") else "heads"
    return name if name.startswith("refs/") else f"refs/{kind}/{name}"


def _push(git: GitEventReader, action: Action, words: list[str]) -> Iterator[dict[str, Any]]:
    options, others = _parsed(words)
    flags, specs = {name for name, _ in options}, [word for word in others[1:] if word != "tag"]
    tracked = git.run("config", f"branch.{git.branch()}.remote")
    remote = others[0] if others else tracked or "origin"
    for place, by in (("refs/heads", {"--all", "--mirror"}), ("refs/tags", {"--tags", "--mirror"})):
        if flags & by:
            newest = ("--sort=-creatordate", "--format=%(refname)")
            specs += git.run("for-each-ref", *newest, place).split()
    # A commit of the same command is yet to be made.
    coming = [c for arguments in _words(action, "commit") for c in _commit(git, action, arguments)]
    for spec in specs[:_MAX_REFS] or ["HEAD"]:
        source, _, target = spec.removeprefix("+").partition(":")
        ref = _full_ref(git, target or source or "HEAD")
        details = git.push(remote, "" if flags & {"-d", "--delete"} else source, ref)
        details["files"] += [file for commit in coming for file in commit["files"]]
        yield details


def _root(context: HookContext, places: list[str]) -> str | None:
    """The work tree that git aims at, if it is one of this repository."""
    root = find_root(places[0] if places else context.event.cwd)
    git_dir, ours = root and git_dir_of(root), context.repo.git_dir
    return root if git_dir and ours and common_dir_of(git_dir) == common_dir_of(ours) else None


def _note_path(context: HookContext, action: Action) -> str:
    return context.repo.state_path(
        "raw-git", id_of(context.event.session, action.command or action.tool)
    )


def planned(context: HookContext, action: Action) -> GitEvents:
    found: GitEvents = []
    targets = {(c.subcommand, _root(context, c.places)): None for c in action.effects.git}
    for verb, root in targets:
        if root and verb in ("commit", "push"):
            read, git = _commit if verb == "commit" else _push, GitEventReader(root, _SECONDS)
            given = str(action.arguments.get("message", ""))  # as a server's git tool has it
            for words in list(_words(action, verb)) or [["-m", given] if verb == "commit" else []]:
                found += [(verb, root, details) for details in read(git, action, words)]
    return found


def store_planned(context: HookContext, action: Action, found: GitEvents) -> None:
    """Keep what `completed` needs to tell whether git did as it was asked."""
    rows = [
        [
            verb,
            os.path.relpath(root, context.repo.root),
            GitEventReader(root, _SECONDS).resolve("HEAD"),
            details,
        ]
        for verb, root, details in found
    ]
    files.expire(context.repo.state_path("raw-git"), context.now - clock.DAY)
    formats.RAW_GIT_NOTE.write(_note_path(context, action), {"rows": rows}, durable=False)


def completed(context: HookContext, action: Action) -> GitEvents:
    found: GitEvents = []
    rows = jsontext.read_object(_note_path(context, action)).get("rows", [])
    files.remove(_note_path(context, action))
    for verb, place, head, details in rows:
        root = os.path.normpath(os.path.join(context.repo.root, place))
        git = GitEventReader(root, _SECONDS)
        if verb == "commit" and git.resolve("HEAD") not in (head, ""):
            found.append((verb, root, git.last_commit()))
        elif verb == "push":
            tracking = details["ref"].replace(
                "refs/heads/", f"refs/remotes/{details['remote']}/", 1
            )
            if (tip := git.resolve(tracking)) != details["before"]:
                found.append((verb, root, {**details, "after": tip}))
    return found
