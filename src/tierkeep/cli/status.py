"""`tierkeep status`."""

from __future__ import annotations

from argparse import ArgumentParser

from tierkeep.cli.parser import Options


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="report as JSON")


def run(options: Options) -> int:
    raise NotImplementedError
