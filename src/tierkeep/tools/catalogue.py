"""Every tool: its name, what a model is told of it, its schema and where its handler is."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Schema = dict[str, Any]

MAX_TEXT = 20_000
MAX_ITEMS = 100


class Tool:
    """`handler` is `module.function` in this package. `libraries` are what that imports."""

    __slots__ = ("description", "example", "handler", "libraries", "name", "reads", "schema")

    def __init__(
        self,
        name: str,
        description: str,
        schema: Schema,
        *,
        handler: str,
        example: str,
        reads: bool = False,
        libraries: tuple[str, ...] = (),
    ) -> None:
        self.name = name
        self.description = description
        self.schema = schema
        self.handler = handler
        self.example = example
        self.reads = reads
        self.libraries = libraries

    @property
    def needs_no_approval(self) -> bool:
        return self.name.startswith("memory_")


def _described(schema: Schema, description: str) -> Schema:
    return {**schema, "description": description} if description else schema


def _text(description: str = "", most: int = MAX_TEXT) -> Schema:
    return _described({"type": "string", "minLength": 1, "maxLength": most}, description)


def _list(items: Schema, description: str = "", most: int = MAX_ITEMS) -> Schema:
    return _described({"type": "array", "items": items, "maxItems": most}, description)


def _flag(description: str) -> Schema:
    return {"type": "boolean", "description": description}


def _object(*required: str, **properties: Schema) -> Schema:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**schema, "required": list(required)} if required else schema


def _word(description: str = "") -> Schema:
    """A name or the like. Git bounds its length, so the tool list is spared the bytes."""
    return _described({"type": "string", "minLength": 1}, description)


def _choice(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


def _dev(
    name: str, description: str, example: str, /, *required: str, **properties: Schema
) -> Tool:
    """A governed git tool. One that takes no arguments of its own only reads."""
    worktree = _word("" if properties else "Another worktree's path. Every dev tool takes it.")
    return Tool(
        f"dev_{name}",
        description,
        _object(*required, **properties, worktree=worktree),
        handler=f"git.{name}",
        example=example,
        reads=not properties,
        libraries=("GitPython",),
    )


_PATHS = _list(_text(most=4096), most=1000)
_ID = _text("From memory_load.", 100)
_CITES = _list(
    _text(most=500),
    "Files that it is about, such as src/app.py or a.py:10-20. It is shown when they are edited.",
)
_SECTIONS = (
    "Working: Current State, Pending / Deferred, Active Rules. Long-term: History & Learnings, "
    "Recurring Patterns, Decisions Made, Ideas & Improvements. Core, which a person approves: "
    "Identity, Mission, Own, Do not own, Key Context, Core Heuristics, Key Rules."
)

_TOOLS = (
    Tool(
        "memory_load",
        "Read lasting memory, with the entry ids that memory_save takes. Without `tier`: core and "
        "working. Load long-term for past decisions and lessons.",
        _object(
            agent=_text("Whose memory. Yours by default.", 100),
            tier={"type": "string", "enum": ["core", "working", "long-term"]},
        ),
        handler="memory.load",
        example='{"tier": "long-term"}',
        reads=True,
    ),
    Tool(
        "memory_save",
        "Save to your lasting memory, all or nothing. Call it when you finish a piece of work, "
        "learn something that a later session needs, or are told to remember. A full tier moves "
        "its oldest entries to an archive. Never include credentials.",
        _object(
            summary=_text("What you did in this run, in a sentence or two."),
            add=_list(
                _object(
                    "section",
                    "text",
                    section=_text(_SECTIONS, 200),
                    text=_text("One fact that stands alone."),
                    cites=_CITES,
                )
            ),
            replace=_list(
                _object("id", "text", id=_ID, text=_text(), cites=_list(_text(most=500))),
                "Entries that are out of date.",
            ),
            remove=_list(_ID, "Ids of entries that are done or wrong.", 1000),
        ),
        handler="memory.save",
        example='{"summary": "Fixed the login test", '
        '"add": [{"section": "Decisions Made", "text": "Sessions expire after a day"}]}',
    ),
    Tool(
        "memory_log",
        "Append one line to your event log. The whole line must be under 120 characters.",
        _object(
            "verb",
            "text",
            verb=_text("One lower-case word, such as fix or deploy.", 40),
            text=_text("About 80 characters at most."),
        ),
        handler="memory.log",
        example='{"verb": "deploy", "text": "1.4.2 to staging"}',
    ),
    _dev(
        "status",
        "Git state: branch, upstream, changed files, conflicts, stashes, worktrees. The dev tools "
        "replace the git commands that change things; the governed-git skill explains them.",
        "{}",
    ),
    _dev(
        "branch",
        "Start, switch to or delete a git branch, or add or remove a worktree for one.",
        '{"action": "start", "name": "fix/login"}',
        "action",
        action=_choice("start", "switch", "worktree", "delete", "remove-worktree"),
        name=_word("The branch."),
        **{"from": _word("Where it starts. HEAD by default.")},
        path=_word("The worktree's folder."),
    ),
    _dev(
        "files",
        "Stage or unstage files, restore them (discard changes, with an undo), or mark conflicts "
        "resolved.",
        '{"action": "restore", "paths": ["src/app.py"]}',
        "action",
        "paths",
        action=_choice("stage", "unstage", "restore", "resolve"),
        paths=_PATHS,
        **{"from": _word("restore: a commit. HEAD by default.")},
        keep=_described(_choice("ours", "theirs", "both"), "resolve: omit if you edited it."),
    ),
    _dev(
        "commit",
        "Commit the named paths, in place of `git add` and `git commit`, which are denied. It runs "
        "the repository's git hooks, refuses credentials, and leaves other staged changes alone.",
        '{"message": "Fix the login test", "paths": ["src/app.py"]}',
        "message",
        "paths",
        message=_text(),
        paths=_described(_PATHS, "Files or folders, from the repository's root. No globs."),
        include_memory=_flag("Commit your changed memory too. True by default."),
        amend=_flag("Replace your unpushed last commit."),
    ),
    _dev(
        "sync",
        "Git pull, merge, rebase, cherry-pick or revert; continue or abort after a conflict. "
        "uncommit takes back your unpushed last commit and keeps its changes.",
        '{"action": "merge", "ref": "origin/main"}',
        "action",
        action=_choice(
            "pull", "merge", "rebase", "cherry-pick", "revert", "continue", "abort", "uncommit"
        ),
        ref=_word("A branch or commit, such as origin/main."),
        rebase=_flag("pull: by rebase."),
    ),
    _dev(
        "stash",
        "Git stash, untracked files included.",
        '{"action": "save", "message": "Half of the login fix"}',
        "action",
        action=_choice("save", "pop", "apply", "drop"),
        paths=_PATHS,
        message=_word(),
        ref=_word("A stash's id. The newest by default."),
    ),
    _dev(
        "publish",
        "Push this branch, make and push a tag, or open (which pushes) or merge a pull request.",
        '{"action": "pull-request", "title": "Fix the login test", "body": "It raced."}',
        "action",
        action=_choice("push", "tag", "pull-request", "merge-pull-request"),
        remote=_word(),
        force=_flag("push: with lease, after a rebase."),
        name=_word("The tag, or the branch on the remote."),
        ref=_word("What to tag."),
        message=_text("Of the tag."),
        title=_word(),
        body=_text(),
        base=_word(),
        draft={"type": "boolean"},
        number={"type": "integer", "minimum": 1},
        method=_choice("merge", "squash", "rebase"),
    ),
)
TOOLS = {tool.name: tool for tool in _TOOLS}
