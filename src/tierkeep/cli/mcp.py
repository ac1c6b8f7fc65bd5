"""`tierkeep mcp`."""

from __future__ import annotations

import sys

from tierkeep.cli import uninstall_notice
from tierkeep.workspace import processes
from tierkeep.workspace.repo import locate_pack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser

    from tierkeep.cli.shared_arguments import Options


def arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It speaks on standard input and output."


def serve(launcher: str | None) -> int:
    from tierkeep.hosts import mcp_server

    processes.clear_git_variables()
    uninstall_notice.announce("mcp", None, launcher)
    repo = locate_pack(launcher)
    if sys.stdin.isatty():
        import signal

        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A call's thread would outlast Ctrl-C.
        print("This waits for an MCP client, such as Copilot. Ctrl-C stops it.", file=sys.stderr)
    mcp_server.serve(repo)
    return 0


def run(options: Options) -> int:
    return serve(options.launcher)
