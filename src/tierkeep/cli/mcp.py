"""`tierkeep mcp`."""

from __future__ import annotations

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
    from tierkeep.host import mcp_server

    mcp_server.serve(repo)
    return 0
