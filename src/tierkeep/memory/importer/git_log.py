"""Reads commits and the files that they changed with GitPython, in one process for each job.

It calls git's commands and not `git.Repo`, whose commits start a process each to list their files.
"""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass

from tierkeep.memory.importer.items import UnusableSource, strip_colours
from tierkeep.workspace import text_files

# A partial clone would otherwise fetch what it lacks. Git before 2.45 knows only the second.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
_FIELDS = ("%H", "%P", "%at", "%an", "%B")
_MAX_MESSAGE = 10_000
_MAX_SUBJECT = 1_000


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    time: int
    author: str
    subject: str
    body: str

    @property
    def short_id(self) -> str:
        """Git's own abbreviation grows with the repository, which would change a lesson's key."""
        return self.id[:8]


def _commit(commit_id: str, parents: str, time: str, author: str, message: str) -> Commit:
    message = strip_colours(text_files.repair_stray_bytes(message[:_MAX_MESSAGE]))
    subject, _, body = message.replace("\r\n", "\n").strip().partition("\n")
    return Commit(
        commit_id,
        tuple(parents.split()),
        int(time) if time.isdecimal() else 0,
        text_files.repair_stray_bytes(author),
        " ".join(subject[:_MAX_SUBJECT].split()),
        body,
    )


class GitLog:
    def __init__(self, root: str) -> None:
        try:
            import git  # Only `--history` needs the library, which runs git as it is imported.
        except ImportError as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise UnusableSource(f"GitPython says: {cause}") from None
        self._git = git.Git()
        # As a working directory, the root would have any `$NAME` in it expanded.
        self._git.set_persistent_git_options(C=root)
        self._git.update_environment(**_OFFLINE)

    def _run(self, command: str, *arguments: str, **options: object) -> tuple[bytes, str]:
        """Return the output and, if the command failed, the first line of its error."""
        status, output, error = getattr(self._git, command)(
            *arguments,
            stdout_as_string=False,
            with_extended_output=True,
            with_exceptions=False,
            **options,
        )
        return output, (error.strip().partition("\n")[0] or f"status {status}") if status else ""

    def is_shallow(self) -> bool:
        return self._run("rev_parse", "--is-shallow-repository")[0] == b"true"

    def newest(self, count: int) -> list[Commit]:
        """Return HEAD's commits, newest first. A branch with no commit yet has none."""
        output, error = self._run(
            "log",
            *("-z", f"--max-count={count}", f"--format={'%x00'.join(_FIELDS)}", "--encoding=UTF-8"),
            *("--no-show-signature", "--ignore-missing", "HEAD", "--"),
        )
        if error:
            raise UnusableSource(f"git says: {error}")
        fields, step = output.decode(errors="surrogateescape").split("\0")[:-1], len(_FIELDS)
        return [_commit(*fields[at : at + step]) for at in range(0, len(fields), step)]

    def changed_files(self, commits: list[Commit]) -> tuple[dict[str, list[str]], bool]:
        """Map ids to the paths changed since the first parent, and say whether git had them all."""
        with tempfile.TemporaryFile() as pairs:
            pairs.writelines(f"{c.id} {c.parents[0]}\n".encode() for c in commits if c.parents)
            pairs.seek(0)
            # Finding renames would need the files' contents, which a partial clone lacks.
            output, error = self._run(
                "diff_tree", "--stdin", "-r", "-z", "--raw", "--no-renames", istream=pairs
            )
        changed: dict[str, list[str]] = {}
        paths: list[str] = []
        words = iter(output.split(b"\0")[:-1])
        for word in words:
            if word.startswith(b":"):  # A file's modes and status come before its path.
                paths.append(os.fsdecode(next(words, b"")))
            else:
                paths = changed.setdefault(word.decode(), [])
        return changed, not error
