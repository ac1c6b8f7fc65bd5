"""Finding credentials and conflict markers in the lines that a commit would add."""

from __future__ import annotations

from collections.abc import Iterator

from tierkeep.git.client import Env, GitClient
from tierkeep.memory.conflicts import MARKERS
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text import credentials
from tierkeep.workspace.text.sanitizer import one_line

# On a line, this says that what looks like a credential is a test's or an example's.
HARMLESS = "tierkeep:not-a-secret"
_SAMPLES = (".example", ".sample", ".template")
_PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--find-renames")


def _added(repository: GitClient, env: Env, *base: str) -> Iterator[tuple[str, int, list[str]]]:
    """Each run of added lines, with its file and the number of its first line."""
    diff = repository.run("diff", "--cached", "--unified=0", *_PLAIN_DIFF, *base, "--", env=env)
    for of_file in f"\n{diff.decode(errors='replace')}".split("\ndiff --git ")[1:]:
        header, *hunks = of_file.split("\n@@ ")
        path = header.rpartition("\n+++ ")[2].rstrip("\t")
        for hunk in hunks:
            ranges, *lines = hunk.split("\n")
            first = int(ranges.split()[1].partition(",")[0])
            yield path, first, [line[1:] for line in lines if line.startswith("+")]


def _is_env(path: str) -> bool:
    name = path.rpartition("/")[2]
    return (name == ".env" or name.startswith(".env.")) and not name.endswith(_SAMPLES)


def _refuse_env_files(repository: GitClient, env: Env, other: str | None) -> None:
    new = repository.differing("--cached", "--diff-filter=A", env=env)
    for name in filter(_is_env, new):
        if other is None or name in repository.differing("--cached", other, env=env):
            raise Refusal(
                f"Nothing was committed: {one_line(name)} is a file of secrets. "
                "Leave it out, and add it to .gitignore."
            )


def _refuse_credentials(path: str, first: int, lines: list[str]) -> None:
    text = "\n".join(["" if HARMLESS in line else line for line in lines])
    if found := credentials.find(text):
        number = first + text.count("\n", 0, found[1])
        raise Refusal(
            f"Nothing was committed: line {number} of {one_line(path)} holds {found[0]}. Read "
            "it from the environment instead. If it is a made-up value, put the comment "
            f"{HARMLESS} on that line."
        )


def refuse_any(repository: GitClient, env: Env) -> None:
    """Check what is staged in the index that `env` names."""
    _refuse_env_files(repository, env, None)
    for path, first, lines in _added(repository, env):
        _refuse_credentials(path, first, lines)


def refuse_in_resolution(repository: GitClient, other: str) -> None:
    """Check the staged lines that neither HEAD nor `other` has. The rest is committed already."""
    _refuse_env_files(repository, None, other)
    new = {
        (path, number)
        for path, first, lines in _added(repository, None, other)
        for number in range(first, first + len(lines))
    }
    for path, first, added in _added(repository, None):
        lines = [line if (path, n) in new else "" for n, line in enumerate(added, first)]
        _refuse_credentials(path, first, lines)
        for number, line in enumerate(lines, first):
            if line.startswith(MARKERS):
                raise Refusal(
                    f"Nothing was committed: line {number} of {one_line(path)} is a conflict "
                    "marker."
                )
