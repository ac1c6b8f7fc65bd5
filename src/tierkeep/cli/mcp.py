"""`tierkeep mcp`."""

from __future__ import annotations

import signal
import sys
from argparse import ArgumentParser

from tierkeep.cli.parser import Options
from tierkeep.workspace import libraries, processes
from tierkeep.workspace.repo import locate_pack


def arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It speaks on standard input and output."


def run(options: Options) -> int:
    processes.leave_git_alias()
    repo = locate_pack(options.launcher)
    libraries.require(libraries.SERVER, repo, options.argv)
    if sys.stdin.isatty():  # a person; the thread that reads from them would outlast Ctrl-C
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        print("This waits for an MCP client, such as Copilot. Ctrl-C stops it.", file=sys.stderr)
    from tierkeep.host.doors import mcp_server

    mcp_server.serve(repo)
    return 0
