"""Runs one step's script, and keeps what the step starts from triggering workflows again.

While a step runs, its environment has a random token, and a marker file is named by the token's
digest. So setting the variable is of no use to anybody else, and the guard never reads it.
"""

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
    from tierkeep.rules.scripts.expressions import ExpressionScope

TOKEN_VARIABLE = "TIERKEEP_IN_WORKFLOW"
# This limit ends a chain of steps that each clear their environment.
MAX_RUNNING = 32
# Linux does not start a program that has a longer variable.
_MAX_VARIABLE_BYTES = 128_000


def _marker(repo: Repo, token: str) -> str:
    return os.path.join(repo.shared_state_path("steps"), digest(os.fsencode(token)))


def is_within_step(repo: Repo) -> bool:
    token = os.environ.get(TOKEN_VARIABLE)
    signature = files.signature(_marker(repo, token)) if token else []
    return bool(signature) and signature[1] / 1e9 > time.time()


@contextmanager
def within_step(repo: Repo, seconds: float) -> Iterator[dict[str, str]]:
    """Yields the variable for the step. A marker's modification time is when it expires."""
    files.expire(repo.shared_state_path("steps"), time.time() - 60)
    if len(files.list_dir(repo.shared_state_path("steps"))) >= MAX_RUNNING:
        raise Refusal(f"{MAX_RUNNING} steps are running already")
    token, expires = os.urandom(16).hex(), time.time() + seconds + 5
    files.write_new(_marker(repo, token), b"", durable=False)
    try:
        os.utime(_marker(repo, token), (expires, expires))
        yield {TOKEN_VARIABLE: token}
    finally:
        files.remove(_marker(repo, token))


def _values(step: Step, scope: ExpressionScope) -> list[object]:
    values = []
    for slot in step["values"]:
        value = expressions.evaluate(slot["of"], scope)
        # In arithmetic, a shell evaluates a variable's text as code.
        if slot["whole"] and not re.fullmatch(r"-?[0-9]*", expressions.to_text(value)):
            raise Refusal(f"it counts with `{slot['of']}`, which is not a whole number")
        values.append(value)
    return values


def _environment(scope: ExpressionScope) -> dict[str, str]:
    env = {}
    for name, value in scope["env"].items():
        data = value.replace("\0", "").encode(errors="replace")
        if len(data) > _MAX_VARIABLE_BYTES:
            raise Refusal(f"{name} is too long for `env`. The expression would fit in `run`")
        env[name] = data.decode()
    return env


def run(
    repo: Repo, step: Step, scope: ExpressionScope, seconds: float, env: dict[str, str]
) -> processes.Completed:
    """Raises Refusal, OSError or ValueError for a step that cannot start or finish."""
    event = scope["event"]
    root = event["cwd"] if "commit" in event or "push" in event else repo.root
    folder = os.path.join(root, expressions.interpolate(step["folder"], scope))
    if not os.path.isdir(folder):
        raise Refusal(f"its working-directory, {folder}, is not a folder")
    with (
        tempfile.TemporaryDirectory(prefix="tierkeep-", ignore_cleanup_errors=True) as scratch,
        within_step(repo, seconds) as token_variable,
    ):
        argv = shells.build_command(step["shell"], step["run"], _values(step, scope), scratch)
        return processes.run(
            argv,
            name="it",
            cwd=folder,
            extra_env={"NO_COLOR": "1", **env, **_environment(scope), **token_variable},
            timeout=seconds,
            limit_everyone=True,
            contained=True,
        )
