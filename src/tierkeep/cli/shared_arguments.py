"""Arguments and subcommands that several commands share."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable


class Options(Namespace):
    argv: list[str]
    launcher: str | None


def sentence(summary: str) -> str:
    return f"{summary[0].upper()}{summary[1:]}."


def _json_flag(parser: ArgumentParser, default: object = False) -> None:
    parser.add_argument("--json", action="store_true", default=default, help="report as JSON")


def actions(
    parser: ArgumentParser, summaries: dict[str, str], *, unlisted: str = ""
) -> dict[str, ArgumentParser]:
    """For a command that has a default action, and so takes --json before and after one."""
    _json_flag(parser)
    choices = parser.add_subparsers(dest="action", metavar="ACTION")
    made = {n: choices.add_parser(n, help=s, description=sentence(s)) for n, s in summaries.items()}
    for action in made.values():
        _json_flag(action, SUPPRESS)
    if unlisted:
        choices.add_parser(unlisted)
    return made


def count(most: int | None = None) -> Callable[[str], int]:
    """Return an argparse type for a whole number from 1 to `most`."""

    def read(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= (most or int(text)):
            upper = f" to {most}" if most else ""
            raise ArgumentTypeError(f"it must be a whole number from 1{upper}")
        return int(text)

    return read
