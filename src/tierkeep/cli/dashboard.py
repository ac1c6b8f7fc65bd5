"""`tierkeep dashboard`."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError

from tierkeep.approvals.human_check import require_human
from tierkeep.cli.shared_arguments import Options
from tierkeep.workspace import libraries
from tierkeep.workspace.repo import locate_pack


def _port(text: str) -> int:
    if not text.isdecimal() or len(text) > 5 or int(text) > 65535:
        raise ArgumentTypeError("give a number from 0 to 65535")
    return int(text)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=_port, default=0, metavar="N", help="on 127.0.0.1 (default: a free one)"
    )
    parser.add_argument("--no-open", action="store_true", help="only print the link")


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    require_human("starts the dashboard", repo=repo)
    needed = (*libraries.EXTRAS["dashboard"], *libraries.POLICY, "cronsim", "markdown-it-py")
    libraries.require(needed, repo, options.argv)
    from tierkeep.dashboard import server
    from tierkeep.features.pipelines import control

    # Unlike `require_human`, this also recognises the steps of a pipeline.
    control.require_human_operator(repo, "starts the dashboard")
    server.serve(repo, options.port, browse=not options.no_open)
    return 0
