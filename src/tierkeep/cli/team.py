"""`tierkeep team`."""

from __future__ import annotations

from argparse import ArgumentParser

from tierkeep.cli.parser import Options


def arguments(parser: ArgumentParser) -> None:
    pass


def run(options: Options) -> int:
    raise NotImplementedError
