"""What `doctor` finds in a team's own agent files and skills."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from tierkeep.cli.diagnostics import Diagnostic
from tierkeep.hosts.constants import SKILL_FOLDERS
from tierkeep.hosts.copilot import settings
from tierkeep.install.manifest import installed_paths
from tierkeep.policy import agents, current, definition_checks
from tierkeep.policy.model import Policy
from tierkeep.tools import registry
from tierkeep.workspace import baseline, files, text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import list_names

_SERVER = "tierkeep/*"
_TOOLS_KEY = re.compile(r"""^["']?tools["']?[ \t]*:(?:[ \t]*(?:#.*)?\r?\n)*[ \t]*""", re.MULTILINE)
_GIT_TOOL = re.compile(
    r"\b(?:start_dev_branch|dev_(?:add|push|pull|checkout|switch|reset|rebase|merge\w*|pr|tag|clone))\b"
)
_EDITS = re.compile(r"\b(?:update|edit|append|write|overwrite|save|add|record|log)\b(?![./])", re.I)
_IS_NO_ORDER = re.compile(
    r"(?:\b(?:never|not)|n[’']t)\b(?! forget)|\b(?:denied|instead of|memory_\w+)\b", re.I
)
_MEMORY_FILE = re.compile(r"[\w./{}<>$*-]*(?:\.md|events\.log)\b")


def _hiding(repo: Repo, transport: str) -> list[agents.AgentFile]:
    found = agents.load_all(repo)
    return [one for one in found if one.has_memory and not one.lists_tool("memory_save", transport)]


def _names_to_add(repo: Repo, agent: agents.AgentFile, transport: str) -> list[str]:
    """An agent without a shell may be meant only to read, so it does not get the git tools.

    The extension's tools have no common prefix.
    """
    names = [tool.name for tool in registry.offered_tools(repo, current.load(repo))]
    prefixed = [_SERVER]
    if not agent.has_shell():
        names = [name for name in names if name.startswith("memory_")]
        prefixed = [f"tierkeep/{name}" for name in names]
    if agent.path.startswith(".claude/"):  # Both Claude Code and Copilot read that folder.
        prefixed += [name.replace("tierkeep/", "mcp__tierkeep__") for name in prefixed]
    return prefixed + names if transport == "extension" else prefixed


def _with_tools(text: str, names: list[str]) -> str | None:
    """Put names first in the `tools:` list, in that list's own style."""
    if not (key := _TOOLS_KEY.search(text)):
        return None
    head, rest = text[: key.end()], text[key.end() :]
    quoted = [f'"{name}"' for name in names]
    if rest.startswith("["):
        comma = "" if rest[1:].lstrip().startswith("]") else "," if rest[1:2].isspace() else ", "
        return f"{head}[{', '.join(quoted)}{comma}{rest[1:]}"
    if rest.startswith("-") and not rest.startswith("---"):
        start = text_files.newline_of(text) + head.rpartition("\n")[2]
        return head + "".join(f"- {name}{start}" for name in quoted) + rest
    if rest[:1] in ">|&*!" or head.endswith("\n"):  # A folded text, an anchor, a tag or nothing.
        return None
    quote = rest[:1] if rest[:1] in "'\"" else ""  # The names are one string, with commas.
    return f"{head}{quote}{', '.join(names)}, {rest[len(quote) :]}"


def add_our_tools(repo: Repo, transport: str) -> Iterator[Diagnostic]:
    """Edit each agent that hides them. A file that would not read back as meant is left alone."""
    for agent in _hiding(repo, transport):
        before = files.read(repo.path(agent.path)) or b""
        text, encoding = text_files.decode(before)
        names = [n for n in _names_to_add(repo, agent, transport) if n not in (agent.tools or ())]
        if not (edited := _with_tools(text, names)):
            continue
        baseline.write(repo, agent.path, encoding.encode(edited))
        if {*(agents.AgentFile(repo, agent.name, agent.path).tools or ())} == {
            *names,
            *(agent.tools or ()),
        }:
            yield Diagnostic("agents", "ok", f"Added {', '.join(names)} to {agent.path}.")
        else:
            baseline.write(repo, agent.path, before)


def check_tool_lists(repo: Repo, transport: str) -> Iterator[Diagnostic]:
    hiding = _hiding(repo, transport)
    for agent in hiding:
        outcome = "it saves only through the shell" if agent.has_shell() else "it cannot save"
        message = f"The `tools:` list of {agent.path} hides our tools, so {outcome}."
        names = ", ".join(f'"{name}"' for name in _names_to_add(repo, agent, transport))
        fix = f"Add {names} to that list"
        if _with_tools(text_files.decode(files.read(repo.path(agent.path)) or b"")[0], [_SERVER]):
            fix += f", or run: {repo.command('doctor', '--fix')}"
        yield Diagnostic("agents", "problem", message, fix)
    if not hiding:
        yield Diagnostic("agents", "ok", "No agent's `tools:` list hides our tools.")


def _orders_an_edit(line: str, policy: Policy) -> bool:
    if not (verb := _EDITS.search(line)) or _IS_NO_ORDER.search(line):
        return False
    for name in _MEMORY_FILE.findall(line, verb.end()):
        is_bare_tier = name in ("working.md", "long-term.md", "events.log")
        rule = policy.rule_for(name.removeprefix("./"))
        if is_bare_tier or (rule and rule.name == "memory"):
            return True
    return False


def check_instructions(repo: Repo) -> Iterator[Diagnostic]:
    """These go by English wording, so they are notes."""
    policy, ours, defined = current.load(repo), installed_paths(repo), settings.names_in_use(repo)
    for path in [*agents.paths(repo).values(), *definition_checks.skill_paths(repo, SKILL_FOLDERS)]:
        text = ""
        with suppress(Refusal):  # `tierkeep check` reports it.
            text = "" if path in ours else definition_checks.read_markdown(repo, path)
        lines = [line[:2000] for line in text.splitlines()]
        if number := next(
            (n for n, line in enumerate(lines, 1) if _orders_an_edit(line, policy)), 0
        ):
            message = (
                f"{path}, line {number}, tells agents to edit memory directly, which is denied."
            )
            yield Diagnostic("agents", "note", message, "Have it name memory_save or memory_log.")
        if unknown := sorted({*_GIT_TOOL.findall(text)} - defined):
            message = f"{path} names git tools that do not exist: {list_names(unknown)}."
            yield Diagnostic(
                "agents", "note", message, "Have it name dev_commit, dev_publish or dev_git."
            )
