"""The checks before a commit: the policy's commands, secrets, conflict markers and gates."""

from __future__ import annotations

import time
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
CommitGate = Callable[[GitContext, Env, str | None, Sequence[str], str | None], AfterCommit]

CHECK_SECONDS = 600
# On a line, this marks what looks like a credential as a made-up value.
HARMLESS = "tierkeep:not-a-secret"
_SAMPLE_SUFFIXES = (".example", ".sample", ".template")
# An attribute can make git call any text binary, so the scan tells them apart itself.
_PLAIN_DIFF = (
    "--text",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-prefix",
    "--find-renames",
)


def has_gates(context: GitContext) -> bool:
    return bool(context.policy.changes or context.policy.publishing)


def run_gates(
    context: GitContext,
    env: Env,
    parent: str | None,
    others: Sequence[str] = (),
    base: str | None = None,
) -> AfterCommit:
    """Pass the index that `env` names, as a commit on `parent`, through the policy's gates.

    A file that is the same in one of the commits or trees in `others` is not part of the change.
    If the commit is made already, `base` is what stands for HEAD.
    """
    gates = features.commit_gates() if has_gates(context) else ()
    callbacks = [gate(context, env, parent, others, base) for gate in gates]
    return lambda: {key: value for callback in callbacks for key, value in callback().items()}


def refuse_snapshot(context: GitContext, ref: str) -> None:
    """Keep a stash or a snapshot of discarded files out of history, since no gate has seen it."""
    commit = context.find_commit(ref) if has_gates(context) else None
    if commit and snapshots.is_ours(context, commit):
        raise Refusal(
            "Nothing was done: that is a stash, or a snapshot of discarded files. Restore them "
            "to the work tree, and commit them with dev_commit."
        )


def run_commands(context: GitContext, give_up: float | None = None) -> None:
    """Run the policy's checks. Do not hold the write lock: the guard must watch project code."""
    for command in context.policy.commit_checks:
        name = f"check `{one_line(command)}`"
        outcome = processes.run(
            command,
            name=f"Nothing was committed: the {name}",
            cwd=context.repo.root,
            no_prompts=True,
            timeout=max(round(give_up - time.monotonic()), 1) if give_up else CHECK_SECONDS,
        )
        if outcome.returncode:
            error = error_output(outcome)
            raise Refusal(f"Nothing was committed: the policy's {name} failed:\n{error}")


def _parse_additions(diff: str) -> Iterator[tuple[str, int, list[str]]]:
    """Each run of added lines, with its file and the number of its first line.

    In a merge's combined diff, those are the lines that none of its parents has.
    """
    for file_diff in f"\n{diff}".split("\ndiff --")[1:]:
        header, *hunks = file_diff.split("\n@@")
        path = header.rpartition("\n+++ ")[2].rstrip("\t")
        for hunk in [] if "\0" in file_diff else hunks:
            ranges, *lines = hunk.split("\n")
            first = int(ranges.partition(" +")[2].split()[0].partition(",")[0])
            mark = "+" * (ranges.index(" ") + 1)
            yield path, first, [line[len(mark) :] for line in lines if line.startswith(mark)]


def _added_lines(git: GitClient, env: Env, *base: str) -> Iterator[tuple[str, int, list[str]]]:
    diff = git.run("diff", "--cached", "--unified=0", *_PLAIN_DIFF, *base, "--", env=env)
    return _parse_additions(diff.decode(errors="replace"))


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


def _credential_in(path: str, first: int, lines: list[str], where: str = "") -> str:
    text = "\n".join(["" if HARMLESS in line else line for line in lines])
    if not (found := credentials.find(text)):
        return ""
    number = first + text.count("\n", 0, found[1])
    return (
        f"line {number} of {one_line(path)}{where} holds {found[0]}. Read it from the environment "
        f"instead. If it is a made-up value, put the comment {HARMLESS} on that line."
    )


def _refuse_credentials(path: str, first: int, lines: list[str]) -> None:
    if problem := _credential_in(path, first, lines):
        raise Refusal(f"Nothing was committed: {problem}")


def _secret_in(diff: str, where: str = "") -> str:
    for part in f"\n{diff}".split("\ndiff --")[1:]:
        header = part.partition("\n@@")[0]
        is_new = "\nnew file mode " in header or "\nrename to " in header
        name = header.rpartition("\nrename to " if "\nrename to " in header else "\n+++ ")[2]
        if is_new and _is_env_file(name := name.partition("\n")[0].rstrip("\t")):
            return f"{one_line(name)}{where} is a file of secrets. Add it to .gitignore."
    return next(filter(None, (_credential_in(*run, where) for run in _parse_additions(diff))), "")


def find_secret(git: GitClient, commits: list[str]) -> str:
    """Describe the first secret that one of these commits adds."""
    if not commits:
        return ""
    options = ("--format=commit %h", "--patch", "--cc", "--root", "--unified=0", *_PLAIN_DIFF)
    log = git.run(
        "log", "--no-walk", "--stdin", *options, stdin="\n".join(commits).encode()
    ).decode(errors="replace")
    parts = (text.partition("\n") for text in f"\n{log}".split("\ncommit ")[1:])
    return next(filter(None, (_secret_in(diff, f" in {name}") for name, _, diff in parts)), "")


def find_secret_between(git: GitClient, old: str, new: str) -> str:
    diff = git.run("diff", "--unified=0", *_PLAIN_DIFF, old or git.empty_tree(), new, "--")
    return _secret_in(diff.decode(errors="replace"))


def refuse_secrets(git: GitClient, env: Env) -> None:
    """Refuse new .env files and credentials in the index that `env` names."""
    _refuse_env_files(git, env, None)
    for path, first, lines in _added_lines(git, env):
        _refuse_credentials(path, first, lines)


def refuse_in_resolution(git: GitClient, other: str, env: Env = None) -> None:
    """Check the staged lines that neither HEAD nor `other` has. The rest is committed already."""
    _refuse_env_files(git, env, other)
    new = {
        (path, number)
        for path, first, lines in _added_lines(git, env, other)
        for number in range(first, first + len(lines))
    }
    for path, first, added in _added_lines(git, env):
        lines = [line if (path, n) in new else "" for n, line in enumerate(added, first)]
        _refuse_credentials(path, first, lines)
        for number, line in enumerate(lines, first):
            if line.startswith(MARKERS):
                where = f"line {number} of {one_line(path)}"
                raise Refusal(f"Nothing was committed: {where} is a conflict marker.")
