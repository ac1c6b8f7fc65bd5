"""Write the files that are made from others. A test fails while one is out of date."""

import argparse
import functools
from collections.abc import Iterator
from pathlib import Path

from tierkeep.cli import parser
from tierkeep.install import compiler, prettyjson
from tierkeep.workspace import sources

PROJECT = Path(__file__).resolve().parent.parent


def helps(command: argparse.ArgumentParser) -> Iterator[str]:
    command.formatter_class = functools.partial(argparse.HelpFormatter, width=96)
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            for inner in action.choices.values():
                yield from helps(inner)
            return
    yield f"## `{command.prog}`\n\n```text\n{command.format_help()}```\n"


def generated() -> dict[str, bytes]:
    policy = compiler.compile_policy((PROJECT / "safety/policy.yml").read_bytes())
    top = parser.build()
    return {
        "safety/policy.schema.json": prettyjson.dump(compiler.schema(sources.pack())),
        "safety/policy.json": prettyjson.dump(policy),
        "docs/commands.md": "\n".join([f"# Commands\n\n{top.epilog}\n", *helps(top)]).encode(),
    }


if __name__ == "__main__":
    for name, data in generated().items():
        (PROJECT / name).write_bytes(data)
