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

GROUPS = {
    "Set up": {
        "init": "install Tierkeep in this repository, or upgrade it",
        "doctor": "check that your agent will run Tierkeep, and say how to fix it",
        "check": "check the installed files, the policy and the memory files",
        "import": "bring in a memory file, JSON, an SQLite table or git's history",
        "uninstall": "remove Tierkeep, and keep all memory",
    },
    "Memory": {
        "show": "show what the next session is told, or what a prompt or file recalls",
        "remember": "save a rule, a fact or a lesson, or correct one",
        "forget": "remove one entry or note, so that it is never recalled again",
        "recall": "search all of memory",
        "share": "write new team notes to files, for your next commit",
        "history": "show who changed memory, and how",
        "undo": "undo a change to memory",
        "status": "show how full memory is, and what recall has done",
        "audit": "find what is wrong with memory, worst first",
        "maintain": "archive old entries, merge repeats and flag stale ones",
        "dashboard": "see and edit memory, and answer requests, in a browser",
    },
    "Guard and rules": {
        "approve": "list what agents have asked for, or answer a request",
        "explain": "show what a command would do, and whether the guard allows it",
        "rules": "list the active rules, or make one from a lesson",
        "trail": "show the audit log: what was denied, restored or reported",
        "redteam": "try to bypass the guard, in a scratch copy",
    },
    "More agents, and unattended work": {
        "agent": "add an agent and its memory",
        "skill": "write, add, list, match and lint skills",
        "team": "show a team of agents, or hold its stand-up",
        "cron": "run agents and commands on a schedule",
        "checkin": "ask the agents for news, and send one digest",
        "pipeline": "start, step and resume pipelines",
        "scope": "list the shared logs of use cases, or write a report on one",
        "mesh": "read and send messages between repositories",
    },
    "For scripts and hosts": {
        "tool": "call one of an agent's tools, such as memory_save",
        "mcp": "serve the tools over MCP (the host starts this)",
        "install-libraries": "install the libraries that optional features need",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}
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


def _overview() -> str:
    lines = ["Lasting memory for coding agents, and a guard that holds them to your rules."]
    for title, commands in GROUPS.items():
        lines += ["", f"{title}:", *[f"  {name:<9}  {text}" for name, text in commands.items()]]
    return "\n".join(lines)


def build(only: str | None = None) -> _SuggestingParser:
    parser = _SuggestingParser(
        prog="tierkeep",
        description=_overview(),
        epilog="New here? Run `tierkeep init` in a git repository.\n"
        "`tierkeep COMMAND --help` explains one command.\n"
        "Exit status: 0 fine, 1 findings or a refusal, 2 wrong usage.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"tierkeep {__version__}")
    commands = parser.add_subparsers(
        dest="command", metavar="COMMAND", required=True, help="one of the commands above"
    )
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, description=shared_arguments.sentence(summary))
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
