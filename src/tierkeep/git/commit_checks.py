"""The checks before a commit: the policy's commands, secrets, conflict markers and gates."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from tierkeep import features
from tierkeep.git import snapshots
from tierkeep.git.client import Env, GitClient
from tierkeep.git.context import GitContext, GitResult
from tierkeep.memory.conflicts import MARKERS
from tierkeep.workspace import processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text import credentials
from tierkeep.workspace.text.sanitizer import error_output, one_line

# To be called once the commit is made. It returns fields to add to the tool's result.
AfterCommit = Callable[[], GitResult]
# A feature's check of a commit, which may raise Refusal. Its arguments are those of `run_gates`.
CommitGate = Callable[[GitContext, Env, str | None, Sequence[str]], AfterCommit]

CHECK_SECONDS = 600
# On a line, this marks what looks like a credential as a made-up value.
HARMLESS = "tierkeep:not-a-secret"
_SAMPLE_SUFFIXES = (".example", ".sample", ".template")
_PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--find-renames")


def has_gates(context: GitContext) -> bool:
    return bool(context.policy.changes or context.policy.publishing)


def run_gates(
    context: GitContext, env: Env, parent: str | None, others: Sequence[str] = ()
) -> AfterCommit:
    """Pass the index that `env` names, as a commit on `parent`, through the policy's gates.

    A file that is the same in one of the commits or trees in `others` is not part of the change.
    """
    gates = features.commit_gates() if has_gates(context) else ()
    callbacks = [gate(context, env, parent, others) for gate in gates]
    return lambda: {key: value for callback in callbacks for key, value in callback().items()}


def refuse_snapshot(context: GitContext, ref: str) -> None:
    """Keep a stash or a snapshot of discarded files out of history, since no gate has seen it."""
    commit = context.find_commit(ref) if has_gates(context) else None
    if commit and snapshots.is_ours(context, commit):
        raise Refusal(
            "Nothing was done: that is a stash, or a snapshot of discarded files. Restore them "
            "with dev_stash or dev_files restore, and commit them with dev_commit."
        )


def run_commands(context: GitContext) -> None:
    """Run the policy's checks. Do not hold the write lock: the guard must watch project code."""
    for command in context.policy.commit_checks:
        name = f"check `{one_line(command)}`"
        outcome = processes.run(
            command,
            name=f"Nothing was committed: the {name}",
            cwd=context.repo.root,
            no_prompts=True,
            timeout=CHECK_SECONDS,
        )
        if outcome.returncode:
            error = error_output(outcome)
            raise Refusal(f"Nothing was committed: the policy's {name} failed:\n{error}")


def _added_lines(git: GitClient, env: Env, *base: str) -> Iterator[tuple[str, int, list[str]]]:
    """Each run of added lines, with its file and the number of its first line."""
    diff = git.run("diff", "--cached", "--unified=0", *_PLAIN_DIFF, *base, "--", env=env)
    for file_diff in f"\n{diff.decode(errors='replace')}".split("\ndiff --git ")[1:]:
        header, *hunks = file_diff.split("\n@@ ")
        path = header.rpartition("\n+++ ")[2].rstrip("\t")
        for hunk in hunks:
            ranges, *lines = hunk.split("\n")
            first = int(ranges.split()[1].partition(",")[0])
            yield path, first, [line[1:] for line in lines if line.startswith("+")]


def _is_env_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return (name == ".env" or name.startswith(".env.")) and not name.endswith(_SAMPLE_SUFFIXES)


def _refuse_env_files(git: GitClient, env: Env, other: str | None) -> None:
    new = git.diff_names("--cached", "--diff-filter=A", env=env)
    for name in filter(_is_env_file, new):
        if other is None or name in git.diff_names("--cached", other, env=env):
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


def refuse_secrets(git: GitClient, env: Env) -> None:
    """Refuse new .env files and credentials in the index that `env` names."""
    _refuse_env_files(git, env, None)
    for path, first, lines in _added_lines(git, env):
        _refuse_credentials(path, first, lines)


def refuse_in_resolution(git: GitClient, other: str) -> None:
    """Check the staged lines that neither HEAD nor `other` has. The rest is committed already."""
    _refuse_env_files(git, None, other)
    new = {
        (path, number)
        for path, first, lines in _added_lines(git, None, other)
        for number in range(first, first + len(lines))
    }
    for path, first, added in _added_lines(git, None):
        lines = [line if (path, n) in new else "" for n, line in enumerate(added, first)]
        _refuse_credentials(path, first, lines)
        for number, line in enumerate(lines, first):
            if line.startswith(MARKERS):
                where = f"line {number} of {one_line(path)}"
                raise Refusal(f"Nothing was committed: {where} is a conflict marker.")
