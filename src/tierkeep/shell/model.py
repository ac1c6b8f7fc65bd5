"""The input and the result of the analysis: `Context`, `Effects` and its parts."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Literal

    Dialect = Literal["bash", "powershell"]
    Action = Literal["write", "replace", "remove"]

MAX_BYTES = 1_000_000
MAX_DEPTH = 100


class TooComplex(Exception):
    """The command is over MAX_BYTES or MAX_DEPTH. The message says which."""


class Context:
    """Where a command starts.

    `watched` lists the files under a folder that the caller cares about. It lets `find -delete`
    and its like be judged without a walk of the whole tree.
    """

    __slots__ = ("cwd", "env", "watched")

    def __init__(
        self,
        cwd: str,
        env: Mapping[str, str],
        watched: Callable[[str], Iterable[str]] = lambda folder: (),
    ) -> None:
        self.cwd = cwd
        self.env = env
        self.watched = watched


class Write:
    """A change to one absolute path, in which `..` and symlinks are not yet resolved.

    `write` follows a symlink at the path. `replace` swaps the directory entry itself. `remove`
    deletes or moves away the entry and everything below it.
    """

    __slots__ = ("action", "path")

    def __init__(self, action: Action, path: str) -> None:
        self.action = action
        self.path = path


class Run:
    """A program that would be started, without wrappers such as sudo. None is an unknown value."""

    __slots__ = ("argv", "cwd", "stdin")

    def __init__(self, argv: list[str | None], cwd: str | None, stdin: str | None = None) -> None:
        self.argv = argv
        self.stdin = stdin
        self.cwd = cwd


class GitChange:
    """A call of git or gh that does more than read.

    `subcommand` is git's own, after aliases (`commit`), or starts with `gh ` (`gh pr merge`).
    `places` are the absolute folders that it aims at: its working folder after `-C`, and any git
    directory or work tree that it names. An empty list means that they are not known.

    The other fields say how to make the same call with a tool. In `words`, which follow the
    program, None is a value that is only known at run time.
    """

    __slots__ = (
        "cwd",
        "has_moved",
        "is_inner",
        "places",
        "stdin",
        "subcommand",
        "variables",
        "words",
    )

    def __init__(self, subcommand: str, places: list[str]) -> None:
        self.subcommand = subcommand
        self.places = places
        self.words: list[str | None] = []
        self.stdin: str | None = ""
        # Git's variables that the command sets, and that no word can stand for.
        self.variables: list[str] = []
        # The folder in which it starts, and whether the command went there first.
        self.cwd = ""
        self.has_moved = False
        # Git itself would run it, as for `rebase --exec`.
        self.is_inner = False


class Effects:
    """Everything that can be predicted about a command before it runs."""

    __slots__ = (
        "background", "contents", "folders", "git", "inner_commands", "opaque", "plain", "runs",
        "unparsed", "wrappers", "writes",
    )  # fmt: skip

    def __init__(self) -> None:
        self.writes: list[Write] = []
        # The predicted contents of some of those files, by normalised path.
        self.contents: dict[str, str] = {}
        self.runs: list[Run] = []
        # The wrapper programs, such as sudo, that start the programs in `runs`.
        self.wrappers: list[Run] = []
        self.git: list[GitChange] = []
        # The shell commands that git would run for the caller.
        self.inner_commands: list[str] = []
        # Absolute folders that the command enters or names.
        self.folders: list[str] = []
        # Pieces of text that could not be parsed.
        self.unparsed: list[str] = []
        # The command may change files not in `writes`, as a script or unknown program can.
        self.opaque = False
        # The command starts a process that may outlive it.
        self.background = False
        # The command is a single program call with literal arguments and literal input.
        self.plain = False
