"""Notifies a person by running the policy's notify command in the background."""

from __future__ import annotations

import os
import sys
import time

from tierkeep.approvals import quiet_hours
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, journal, jsontext
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import error_output, one_line, sanitize

TIMEOUT_SECONDS = 30
MAX_TEXT_LENGTH = 8000
# The audit log's kind for a message that waits for the end of the quiet hours.
HELD = "notify-held"


def _variables(values: dict[str, str]) -> dict[str, str]:
    return {
        f"TIERKEEP_{name.upper()}": value.replace("\0", "").encode(errors="replace").decode()
        for name, value in values.items()
    }


def _log_facts(values: dict[str, str]) -> dict[str, str]:
    return {name: values[name] for name in ("request", "agent", "subject") if name in values}


def _start(repo: Repo, job: str, variables: dict[str, str]) -> None:
    from tierkeep.workspace import processes

    start = ["-I", "-S", repo.launcher] if repo.launcher else ["-I", "-m", "tierkeep"]
    extra_env = {**variables, "TIERKEEP_NOTIFYING": "1"}
    processes.start_detached(
        [sys.executable, *start, "_notify", job], cwd=repo.root, extra_env=extra_env
    )


def send(
    repo: Repo,
    policy: Policy,
    subject: str,
    text: str,
    now: float,
    urgent: bool = False,
    /,
    **facts: str,
) -> bool:
    """Start the notify command, if the policy has one, and do not wait for it.

    It gets the text on stdin, and TIERKEEP_SUBJECT, TIERKEEP_TEXT and one variable for each fact:
    `agent="a"` is TIERKEEP_AGENT. In quiet hours, a message that is not urgent is held. The result
    is in the audit log. Returns whether it was started or held.
    """
    command = policy.approvals.get("notify")
    if not command:
        return False
    values = {name: one_line(value, 1000) for name, value in {**facts, "subject": subject}.items()}
    values["text"] = sanitize(text, MAX_TEXT_LENGTH)
    log_facts = _log_facts(values)
    try:
        if not urgent and quiet_hours.are_now(policy, now):
            quiet_hours.hold(repo, values, now)
            journal.log_event(repo, HELD, now, **log_facts)
        else:
            _start(repo, jsontext.dumps([command, log_facts]), _variables(values))
        watch_held(repo)
    except OSError as error:
        journal.log_event(repo, "notify-failed", now, cause=describe_os_error(error), **log_facts)
        return False
    return True


def watch_held(repo: Repo) -> None:
    """Make sure that a process waits to send the held messages. The last may have been killed."""
    if files.list_dir(repo.state_path(quiet_hours.FOLDER)):
        _start(repo, HELD, {})


def deliver(repo: Repo, job: str, seconds: float = TIMEOUT_SECONDS) -> None:
    """Run the notify command and log the result. The process that `_start` starts calls this."""
    if job != HELD:
        command, log_facts = jsontext.loads(job)
        _run(repo, command, log_facts, {}, seconds)
        return

    def release(policy: Policy, values: dict[str, str]) -> bool:
        command = policy.approvals.get("notify")
        return not command or _run(repo, command, _log_facts(values), _variables(values), seconds)

    quiet_hours.wait_and_release(repo, release)


def _run(
    repo: Repo,
    command: str | list[str],
    log_facts: dict[str, str],
    variables: dict[str, str],
    seconds: float,
) -> bool:
    from tierkeep.workspace import processes

    text = {**os.environ, **variables}.get("TIERKEEP_TEXT", "").encode(errors="replace") + b"\n"
    try:
        result = processes.run(
            command,
            name="The notify command",
            cwd=repo.root,
            stdin=text,
            extra_env=variables,
            no_prompts=True,
            timeout=seconds,
        )
        cause = error_output(result)[-300:] if result.returncode else ""
    except Refusal as refusal:
        cause = str(refusal)
    except OSError as error:
        cause = describe_os_error(error)
    if cause:
        journal.log_event(
            repo, "notify-failed", time.time(), cause=one_line(cause, 300), **log_facts
        )
    else:
        journal.log_event(repo, "notified", time.time(), **log_facts)
    return not cause
