"""Finding credentials in the lines that a commit would add."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tierkeep.gitflow.repository import Repository
from tierkeep.secrets import credentials
from tierkeep.secrets.quoting import one_line
from tierkeep.workspace.errors import Refusal

# On a line, this says that what looks like a credential is a test's or an example's.
HARMLESS = "tierkeep:not-a-secret"
_SAMPLES = (".example", ".sample", ".template")
_PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--find-renames")


def _added(diff: str) -> Iterator[tuple[str, int, list[str]]]:
    """Each run of added lines, with its file and the number of its first line."""
    for of_file in f"\n{diff}".split("\ndiff --git ")[1:]:
        header, *hunks = of_file.split("\n@@ ")
        path = header.rpartition("\n+++ ")[2].rstrip("\t")
        for hunk in hunks:
            ranges, *lines = hunk.split("\n")
            first = int(ranges.split()[1].partition(",")[0])
            yield path, first, [line[1:] for line in lines if line.startswith("+")]


def _is_env(path: str) -> bool:
    name = path.rpartition("/")[2]
    return (name == ".env" or name.startswith(".env.")) and not name.endswith(_SAMPLES)


def refuse_any(repository: Repository, env: Mapping[str, str]) -> None:
    """Check what is staged in the index that `env` names."""
    new = repository.names("diff", "--cached", "--name-only", "--diff-filter=AR", "-z", env=env)
    if secret := next(filter(_is_env, new), None):
        raise Refusal(
            f"Nothing was committed: {one_line(secret)} is a file of secrets. "
            "Leave it out of `paths`, and add it to .gitignore."
        )
    diff = repository.run("diff", "--cached", "--unified=0", *_PLAIN_DIFF, env=env)
    for path, first, lines in _added(diff.decode(errors="replace")):
        text = "\n".join(["" if HARMLESS in line else line for line in lines])
        if found := credentials.find(text):
            number = first + text.count("\n", 0, found[1])
            raise Refusal(
                f"Nothing was committed: line {number} of {one_line(path)} holds {found[0]}. Read "
                "it from the environment instead. If it is a made-up value, put the comment "
                f"{HARMLESS} on that line."
            )
