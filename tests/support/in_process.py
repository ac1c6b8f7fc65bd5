"""Run the `tierkeep` command in this process, which saves a start of Python and its imports."""

import io
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from unittest import mock

from tierkeep.cli.main import main

# These commands serve, handle signals, or leave work behind that their process id stands for.
_OWN_PROCESS = {"hook", "mcp", "dashboard", "cron", "checkin", "pipeline", "team"}
# Python reads the variables with these prefixes only as it starts.
_READ_AT_START = ("PYTHON", "LC_", "LANG", "TMPDIR")


def can_run(arguments, env):
    """Whether a command would behave here as it does in a process of its own."""
    return (
        threading.current_thread() is threading.main_thread()
        and not _OWN_PROCESS.intersection(arguments[:1])
        and not any(name.startswith(_READ_AT_START) for name in env)
    )


@contextmanager
def _surroundings(cwd, env):
    with ExitStack() as restore:
        restore.callback(os.chdir, os.getcwd())
        os.chdir(cwd)
        apply_time_zone = getattr(time, "tzset", lambda: None)  # Windows has no tzset.
        restore.callback(apply_time_zone)
        restore.enter_context(mock.patch.dict(os.environ, env, clear=True))
        apply_time_zone()
        yield


def _stream(text="", errors="surrogateescape"):
    data = io.BytesIO(text.encode(errors="surrogateescape"))
    return io.TextIOWrapper(data, encoding="utf-8", errors=errors, write_through=True)


def _text(stream):
    return stream.buffer.getvalue().decode(errors="surrogateescape")


def run(arguments, *, stdin, cwd, env):
    """Run a command, and return what `subprocess.run` would."""
    stdout, stderr = _stream(), _stream(errors="backslashreplace")
    streams = mock.patch.multiple(sys, stdin=_stream(stdin), stdout=stdout, stderr=stderr)
    with _surroundings(cwd, env), streams:
        try:
            status = main(arguments)
        except SystemExit as error:  # This is how argparse ends a command.
            status = error.code
    return subprocess.CompletedProcess(arguments, status, _text(stdout), _text(stderr))
