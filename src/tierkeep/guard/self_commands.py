"""Tierkeep's own commands, when an agent runs them in a shell."""

from __future__ import annotations

import os
import sys

from tierkeep.guard.violation import Violation
from tierkeep.hosts import constants
from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.model import Run
    from tierkeep.workspace.repo import Repo

# `hook` and `mcp` believe whatever they are told of the caller. The last two run scheduled jobs.
_FOR_PEOPLE = (
    "init", "uninstall", "approve", "undo", "import", "dashboard", "install-libraries",
    "show", "remember", "forget", "hook", "mcp", "_timer", "_actions",
)  # fmt: skip
_ACTIONS_FOR_PEOPLE = {"cron": ("serve", "export"), "pipeline": ("resume",), "skill": ("add",)}
_ACTIONS_THAT_DISPATCH = {
    "cron": ("run", "tick", "serve"),
    "pipeline": ("tick", "run"),
    "team": ("standup",),
}
_PYTHONS = ("python3", "python", "py", *[f"python3.{minor}" for minor in range(10, 20)])
_PYTHON_OPTIONS_WITH_VALUE = ("-W", "-X", "--check-hash-based-pycs")


class OwnCommand:
    """`words` follow `tierkeep`. `genuine` means that the words before them can start only us."""

    __slots__ = ("genuine", "stdin", "words")

    def __init__(self, words: list[str | None], genuine: bool) -> None:
        self.words = words
        self.stdin: str | None = None
        self.genuine = genuine

    @property
    def name(self) -> str | None:
        return self.words[0] if self.words else ""

    @property
    def operands(self) -> list[str | None]:
        """The words after its name that are no options. The first is its action."""
        return [word for word in self.words[1:] if not (word or "").startswith("-")]

    @property
    def asks_for_help(self) -> bool:
        return self.words[-1:] in (["--help"], ["-h"]) and "--" not in self.words

    def option(self, flag: str) -> list[str | None]:
        """Every value given to an option."""
        following = [*self.words[1:], None]
        values = [value for word, value in zip(self.words, following, strict=False) if word == flag]
        return values + [w[len(flag) + 1 :] for w in self.words if w and w.startswith(flag + "=")]

    @property
    def tool(self) -> str | None:
        """The tool that it calls, if it is the shell form of one."""
        words = self.words[1:] if self.name == "tool" else []
        while words and (words[0] or "").startswith("--agent"):
            words = words[2 if words[0] == "--agent" else 1 :]
        return words[0] if words else None

    @property
    def arguments(self) -> object:
        """That tool's arguments, or None if the command does not spell them out."""
        has_inline = len(self.operands) - len(self.option("--agent")) > 1
        has_inline |= any(word and word.lstrip().startswith("{") for word in self.words)
        for word in reversed(self.words) if has_inline else [self.stdin]:
            if word and word.lstrip().startswith("{"):
                try:
                    return jsontext.loads(word)
                except ValueError:
                    continue  # The tool refuses it.
        return None


def program(word: str | None) -> str:
    return (word or "").replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")


def _launcher(word: str | None, run: Run) -> str | None:
    if program(word) != "run.py":
        return None
    real = os.path.realpath(os.path.join(run.cwd or "", (word or "").replace("\\", "/")))
    return real if os.path.basename(os.path.dirname(real)).lower() == "tierkeep" else None


def recognise(run: Run, repo: Repo) -> OwnCommand | None:
    if command := _recognise(run, repo):
        command.stdin = run.stdin
    return command


def _recognise(run: Run, repo: Repo) -> OwnCommand | None:
    first, *rest = run.argv or [None]
    if program(first) == "tierkeep":
        return OwnCommand(rest, first == "tierkeep")
    if _launcher(first, run):
        return OwnCommand(rest, False)
    if not program(first).startswith(("python", "pypy")) and program(first) != "py":
        return None
    genuine = first in _PYTHONS or first == sys.executable
    while rest and (option := rest[0] or "").startswith("-"):
        if option.endswith("mtierkeep"):
            return OwnCommand(rest[1:], False)
        if option.endswith("m") and (module := "".join(filter(None, rest[1:2]))):
            return OwnCommand(rest[2:], False) if module.split(".")[0] == "tierkeep" else None
        genuine = genuine and option in ("-I", "-S", "-3")
        rest = rest[2 if option in _PYTHON_OPTIONS_WITH_VALUE else 1 :]
    if rest and (launcher := _launcher(rest[0], run)):
        return OwnCommand(rest[1:], genuine and launcher in map(os.path.realpath, repo.launchers()))
    return None


def copilot_words(run: Run) -> list[str | None] | None:
    """What follows the program, if that is the Copilot CLI."""
    first, *rest = run.argv or [None]
    if program(first) == "gh" and rest[:1] == ["copilot"]:
        return rest[2 if rest[1:2] == ["--"] else 1 :]
    return rest if program(first).partition("@")[0] in constants.PROGRAM_NAMES else None


def starts_agents(command: OwnCommand) -> bool:
    if command.asks_for_help or ("--dry-run" in command.words and "--" not in command.words):
        return False
    if command.name == "checkin":
        return True
    actions = _ACTIONS_THAT_DISPATCH.get(command.name or "", ())
    return bool(actions) and any(word in (*actions, None) for word in command.operands[:1])


def may_start_agents(run: Run, repo: Repo) -> bool:
    command = recognise(run, repo)
    return starts_agents(command) if command else copilot_words(run) is not None


def violation_for(command: OwnCommand, agent: str) -> Violation | None:
    if command.asks_for_help:
        return None
    subject = f"tierkeep {command.name}"
    actions = [
        a for a in _ACTIONS_FOR_PEOPLE.get(command.name or "", ()) if [a] == command.operands[:1]
    ]
    if command.name == "rules" and command.option("--from-lesson"):
        actions = ["--from-lesson"]
    if command.name == "doctor" and "--fix" in command.words:
        actions = ["--fix"]
    if command.name in _FOR_PEOPLE or (actions and "--print" not in command.words):
        subject = " ".join([subject, *actions])
        reason = f"`{subject}` is for people, not agents. Ask the person to run it in a terminal."
        return Violation("deny", "for-people", subject, reason)
    if command.name == "agent" or [command.name, *command.operands[:1]] == ["pipeline", "add"]:
        reason = f"`{subject}` writes an agent's definition, so a person must agree to it."
        return Violation("ask", "agent-file", subject, reason)
    if command.name == "tool" and any(name != agent for name in command.option("--agent")):
        return impersonation(agent)
    return None


def impersonation(agent: str) -> Violation:
    reason = (
        f"You are the agent {agent}, and cannot call a tool as another. Leave the caller out, or "
        f"give `--agent {agent}`. To read another agent's memory, call memory_load with "
        '{"agent": "NAME"}.'
    )
    return Violation("deny", "caller", "tierkeep tool", reason)
