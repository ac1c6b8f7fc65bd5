"""Run a command on a real pseudo-terminal, and capture what it shows."""

import os
import re
import select
import signal
import struct
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TIMEOUT = 300
# A test run that was started in the background ignores Ctrl-C, and so would its children.
_RESTORE_SIGINT = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
os.execv(sys.argv[1], sys.argv[1:])
"""


def on_terminal(project, *words, columns=80, env=None, piped=(), start=None, interrupt_at=None):
    """Streams in `piped` go to a pipe. Ctrl-C is sent once `interrupt_at` has been shown."""
    termios, fcntl = pytest.importorskip("termios"), pytest.importorskip("fcntl")
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
    wrapper = (sys.executable, "-I", "-S", "-c", _RESTORE_SIGINT) if interrupt_at else ()
    process = subprocess.Popen(
        [*wrapper, *(start or (sys.executable, "-m", "tierkeep")), *words],
        cwd=project.root,
        env={**project.env, "TERM": "xterm-256color", "PYTHONIOENCODING": "utf-8", **(env or {})},
        stdin=theirs,
        **{name: subprocess.PIPE if name in piped else theirs for name in ("stdout", "stderr")},
        start_new_session=True,
    )
    os.close(theirs)
    seen = b""
    with suppress(OSError):  # how Linux says that the other end has closed
        while select.select([ours], [], [], _TIMEOUT)[0] and (data := os.read(ours, 65536)):
            seen += data
            if interrupt_at and re.search(interrupt_at, seen):
                os.killpg(process.pid, signal.SIGINT)
                interrupt_at = None
    try:
        out, err = process.communicate(timeout=_TIMEOUT)
    finally:
        process.kill()
        os.close(ours)
    raw = seen.decode().replace("\r\n", "\n")
    text = COLOUR.sub("", raw)
    return SimpleNamespace(
        status=process.returncode, raw=raw, text=text, lines=text.split("\n"), out=out, err=err
    )
