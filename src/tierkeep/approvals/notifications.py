"""Notifies a person by running the policy's notify command in the background."""

from __future__ import annotations

import os
import sys
import time

from tierkeep.policy.model import Policy
from tierkeep.workspace import journal, jsontext
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import error_output, one_line, sanitize

TIMEOUT_SECONDS = 30
MAX_TEXT_LENGTH = 8000


def _variables(values: dict[str, str]) -> dict[str, str]:
    return {
        f"TIERKEEP_{name.upper()}": value.replace("\0", "").encode(errors="replace").decode()
        for name, value in values.items()
    }


def send(repo: Repo, policy: Policy, subject: str, text: str, now: float, **facts: str) -> bool:
    """Start the notify command, if the policy has one, and do not wait for it.

    It gets the text on stdin, and TIERKEEP_SUBJECT, TIERKEEP_TEXT and one variable for each fact:
    `agent="a"` is TIERKEEP_AGENT. The result is in the audit log. Returns whether it was started.
    """
    command = policy.approvals.get("notify")
    if not command:
        return False
    from tierkeep.workspace import processes

    values = {name: one_line(value, 1000) for name, value in {**facts, "subject": subject}.items()}
    values["text"] = sanitize(text, MAX_TEXT_LENGTH)
    log_facts = {name: values[name] for name in ("request", "agent", "subject") if name in values}
    start = ["-I", "-S", repo.launcher] if repo.launcher else ["-I", "-m", "tierkeep"]
    try:
        processes.start_detached(
            [sys.executable, *start, "_notify", jsontext.dumps([command, log_facts])],
            cwd=repo.root,
            extra_env={**_variables(values), "TIERKEEP_NOTIFYING": "1"},
        )
    except OSError as error:
        journal.log_event(repo, "notify-failed", now, cause=describe_os_error(error), **log_facts)
        return False
    return True


def deliver(repo: Repo, job: str, seconds: float = TIMEOUT_SECONDS) -> None:
    """Run the notify command and log the result. The process that `send` starts calls this."""

    from tierkeep.workspace import processes

    command, log_facts = jsontext.loads(job)
    text = os.environ.get("TIERKEEP_TEXT", "").encode(errors="replace") + b"\n"
    try:
        result = processes.run(
            command,
            name="The notify command",
            cwd=repo.root,
            stdin=text,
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
