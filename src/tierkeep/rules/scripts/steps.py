"""Running one step's script, within its time."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tierkeep.rules.scripts import expressions, shells
from tierkeep.workspace import files, processes
from tierkeep.workspace.digests import digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.compiled import Step
    from tierkeep.rules.scripts.expressions import Scope
    from tierkeep.workspace.repo import Repo

# Linux starts no program with a longer variable.
_LONGEST_VARIABLE = 128_000


def _values(step: Step, scope: Scope) -> list[object]:
    values = []
    for slot in step["values"]:
        value = expressions.evaluate(slot["of"], scope)
        # In arithmetic a shell runs what it finds in a variable.
        if slot["whole"] and not re.fullmatch(r"-?[0-9]*", expressions.to_text(value)):
            raise Refusal(f"it counts with `{slot['of']}`, which is not a whole number")
        values.append(value)
    return values


def _environment(scope: Scope) -> dict[str, str]:
    found = {}
    for name, value in scope["env"].items():
        data = value.replace("\0", "").encode(errors="replace")
        if len(data) > _LONGEST_VARIABLE:
            raise Refusal(f"{name} is too long for `env`. The expression would fit in `run`")
        found[name] = data.decode()
    return found


def run(
    repo: Repo, step: Step, scope: Scope, seconds: float, env: dict[str, str]
) -> processes.Completed:
    """Raises Refusal, OSError or ValueError for a step that cannot start or finish."""
    event = scope["event"]
    root = event["cwd"] if "commit" in event or "push" in event else repo.root
    folder = os.path.join(root, expressions.interpolate(step["folder"], scope))
    if not os.path.isdir(folder):
        raise Refusal(f"its working-directory, {folder}, is not a folder")
    with (
        tempfile.TemporaryDirectory(prefix="tierkeep-", ignore_cleanup_errors=True) as scratch,
        within_step(repo, seconds) as mark,
    ):
        argv = shells.build_command(step["shell"], step["run"], _values(step, scope), scratch)
        env = {"NO_COLOR": "1", **env, **_environment(scope), **mark}
        return processes.run(
            argv,
            name="it",
            cwd=folder,
            extra_env=env,
            timeout=seconds,
            limit_everyone=True,
            contained=True,
        )


VARIABLE = "TIERKEEP_IN_WORKFLOW"
# This ends a chain of steps that each clear their environment.
MOST_AT_ONCE = 32


def _mark(repo: Repo, word: str) -> str:
    return os.path.join(repo.shared_state_path("steps"), digest(os.fsencode(word)))


def is_within_step(repo: Repo) -> bool:
    word = os.environ.get(VARIABLE)
    signature = files.signature(_mark(repo, word)) if word else []
    return bool(signature) and signature[1] / 1e9 > time.time()


@contextmanager
def within_step(repo: Repo, seconds: float) -> Iterator[dict[str, str]]:
    """Gives what the step's environment needs. A mark's time is that at which it expires."""
    files.expire(repo.shared_state_path("steps"), time.time() - 60)
    if len(files.list_dir(repo.shared_state_path("steps"))) >= MOST_AT_ONCE:
        raise Refusal(f"{MOST_AT_ONCE} steps are running already")
    word, until = os.urandom(16).hex(), time.time() + seconds + 5
    files.write_new(_mark(repo, word), b"", durable=False)
    try:
        os.utime(_mark(repo, word), (until, until))
        yield {VARIABLE: word}
    finally:
        files.remove(_mark(repo, word))
