"""The definitions of the dev_* tools, which replace the git commands that change things."""

from __future__ import annotations

from tierkeep.tools.definition import (
    MAX_TEXT,
    Tool,
    choice,
    described,
    fields,
    flag,
    list_of,
    text,
    word,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.tools.definition import Schema

_PATHS = list_of(text(most=4096), most=1000)


def _dev(
    name: str, description: str, example: str, /, *required: str, **properties: Schema
) -> Tool:
    """Define a git tool. One that takes no arguments of its own only reads."""
    worktree = word("Another worktree's path." if name in ("status", "commit") else "")
    module = "git_handlers" if name in ("commit", "git") else "git_action_handlers"
    return Tool(
        f"dev_{name}",
        description,
        fields(*required, **properties, worktree=worktree),
        handler=f"tools.{module}.dev_{name}",
        example=example,
        reads=not properties,
        runs_git=True,
    )


TOOLS = (
    _dev(
        "status",
        "Git state: branch, upstream, changed files, conflicts, stashes, worktrees.",
        "{}",
    ),
    _dev(
        "branch",
        "Start, switch to or delete a git branch, or add or remove a worktree for one.",
        '{"action": "start", "name": "fix/login"}',
        "action",
        action=choice("start", "switch", "worktree", "delete", "remove-worktree"),
        name=word("The branch."),
        **{"from": word("Where it starts. HEAD by default.")},
        path=word("The worktree's folder."),
    ),
    _dev(
        "files",
        "Stage or unstage files, restore them (discard changes, with an undo), or mark conflicts "
        "resolved.",
        '{"action": "restore", "paths": ["src/app.py"]}',
        "action",
        "paths",
        action=choice("stage", "unstage", "restore", "resolve"),
        paths=_PATHS,
        **{"from": word("restore: a commit. HEAD by default.")},
        keep=described(choice("ours", "theirs", "both"), "resolve: omit if you edited it."),
    ),
    _dev(
        "commit",
        "Commit the named paths, in place of `git add` and `git commit`, which are denied. It runs "
        "the repository's git hooks, refuses credentials, and leaves other staged changes alone.",
        '{"message": "Fix the login test", "paths": ["src/app.py"]}',
        "message",
        "paths",
        message=text(),
        paths=described(_PATHS, "Files or folders, from the repository's root. No globs."),
        include_memory=flag("Commit your changed memory too. True by default."),
        amend=flag("Replace your last commit."),
    ),
    _dev(
        "sync",
        "Git pull, merge, rebase, cherry-pick or revert; continue or abort after a conflict. "
        "uncommit takes back your last commit and keeps its changes.",
        '{"action": "merge", "ref": "origin/main"}',
        "action",
        action=choice(
            "pull", "merge", "rebase", "cherry-pick", "revert", "continue", "abort", "uncommit"
        ),
        ref=word("A branch or commit, such as origin/main."),
        rebase=flag("pull: by rebase."),
    ),
    _dev(
        "stash",
        "Git stash, untracked files included.",
        '{"action": "save", "message": "Half of the login fix"}',
        "action",
        action=choice("save", "pop", "apply", "drop"),
        paths=_PATHS,
        message=word(),
        ref=word("A stash's id. The newest by default."),
    ),
    _dev(
        "publish",
        "Push this branch, make and push a tag, or open (which pushes) or merge a pull request.",
        '{"action": "pull-request", "title": "Fix the login test", "body": "It raced."}',
        "action",
        action=choice("push", "tag", "pull-request", "merge-pull-request"),
        remote=word(),
        force=flag("push: with lease, after a rebase."),
        name=word("The tag, or the branch on the remote."),
        ref=word("What to tag."),
        message=text("Of the tag."),
        title=word(),
        body=text(),
        base=word(),
        draft={"type": "boolean"},
        number={"type": "integer", "minimum": 1},
        method=choice("merge", "squash", "rebase"),
    ),
    _dev(
        "git",
        "Run any git command that changes something, with git's own arguments. No editor opens.",
        '{"args": ["switch", "-c", "fix/login"]}',
        args=list_of({"type": "string", "maxLength": MAX_TEXT}, most=1000),
        stdin={"type": "string", "maxLength": 5_000_000},
        cwd=word("A subfolder, worktree or submodule."),
        undo=flag("Take back the last step."),
    ),
)
