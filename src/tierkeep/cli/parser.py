"""The command line. Each command is a module with `arguments(parser)` and `run(options)`."""

from __future__ import annotations

import argparse
import importlib
import io
import keyword
import sys
from types import ModuleType
from typing import NoReturn

from tierkeep import __version__
from tierkeep.cli import shared_arguments, uninstall_notice
from tierkeep.cli.shared_arguments import Options

COMMANDS = {
    "init": "install the pack in this repository, or upgrade it",
    "install-libraries": "install the libraries that a changed policy and the options need",
    "uninstall": "remove the pack, and keep all memory",
    "agent": "add an agent and its memory",
    "doctor": "check that Copilot will run the pack, and say how to fix it",
    "check": "check the pack, the policy and the memory files",
    "status": "show each agent's sizes and age, with totals",
    "dashboard": "open a local page onto memory, requests and use cases",
    "audit": "find what is wrong with memory, worst first",
    "maintain": "archive old entries, merge repeats and flag stale ones",
    "recall": "search all of memory",
    "scope": "list scopes, or write one's report",
    "share": "write queued team notes to the work tree, for your next commit",
    "history": "show who changed memory, and how",
    "undo": "undo a write to memory",
    "import": "sort a memory file, JSON, an SQLite table or git's history into tiers",
    "approve": "list what agents ask for, or answer a request",
    "explain": "show what a command would do, and what the guard says to it",
    "rules": "list the rules that are active, or make one from a lesson",
    "skill": "add, list, match and lint skills",
    "trail": "show the audit log: what was denied, restored or reported",
    "cron": "run agents and commands on a schedule",
    "checkin": "ask the agents for news, and send one digest",
    "pipeline": "start, step and resume pipelines",
    "team": "show a team, or hold its stand-up",
    "mesh": "list the workspaces, and read or send messages",
    "redteam": "try to bypass the guard, in a scratch copy",
    "tool": "call a tool, such as memory_save",
    "mcp": "serve the tools over MCP (Copilot starts this)",
}
# For the launcher, the hooks and the extension.
_INTERNAL = ("_python", "_compile", "_tools", "_merge", "_notify", "_timer", "_actions", "_index")


class _SuggestingParser(argparse.ArgumentParser):
    """Names the nearest command, choice or option. Its subcommands' parsers are of this class."""

    def _check_value(self, action: argparse.Action, value: object) -> None:
        if action.choices is not None and value not in action.choices:
            from tierkeep.workspace.suggestions import suggestion

            known = [name for name in map(str, action.choices) if not name.startswith("_")]
            hint = suggestion(str(value), known) or f" There are: {', '.join(known)}."
            raise argparse.ArgumentError(action, f"invalid choice: {value!r}.{hint}")

    def refuse(self, words: list[str], unknown: list[str]) -> NoReturn:
        """Report unknown arguments with the usage of the innermost subcommand in `words`."""
        from tierkeep.workspace.suggestions import suggestion

        for action in self._actions:
            if isinstance(action, argparse._SubParsersAction) and words[0] in action.choices:
                action.choices[words[0]].refuse(words[1:], unknown)
        flag = unknown[0].partition("=")[0]
        hint = suggestion(flag, self._option_string_actions) if flag.startswith("-") else ""
        self.error(f"unrecognized arguments: {' '.join(unknown)}.{hint}")


def _module(command: str) -> ModuleType:
    name = f"{command}_" if keyword.iskeyword(command) else command.replace("-", "_")
    return importlib.import_module(f"tierkeep.cli.{name}")


def build(only: str | None = None) -> _SuggestingParser:
    parser = _SuggestingParser(
        prog="tierkeep",
        description="Lasting memory for Copilot agents, and a guard that holds them to your rules.",
        epilog="Exit status: 0 fine, 1 findings or a refusal, 2 wrong usage.",
    )
    parser.add_argument("--version", action="version", version=f"tierkeep {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=shared_arguments.sentence(summary)
        )
        if only in (None, name):
            _module(name).arguments(command)
    return parser


def run(argv: list[str], launcher: str | None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    options = Options(argv=argv, launcher=launcher)
    if argv and argv[0] in _INTERNAL:
        from tierkeep.cli import internal

        return internal.run(options)
    parser = build("".join(argv[:1]))
    if unknown := parser.parse_known_args(argv, options)[1]:
        parser.refuse(argv, unknown)
    uninstall_notice.announce(options.command, getattr(options, "action", None), launcher)
    status: int = _module(options.command).run(options)
    return status
