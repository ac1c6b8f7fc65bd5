"""The commands that one part of Tierkeep runs for another."""

from __future__ import annotations

import json
import os
import sys

from tierkeep import __version__
from tierkeep.cli.shared_arguments import Options
from tierkeep.policy import agents, claimed_files, current, rule_files
from tierkeep.workspace import files, processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import locate
from tierkeep.workspace.session_state import SessionState


def _compile(options: Options) -> object:
    from tierkeep.workspace import libraries

    repo = locate(options.launcher)
    libraries.require(libraries.POLICY, repo, options.argv)
    from tierkeep.install import manifest, policy_compiler

    source = files.read(repo.path(current.SOURCE)) or b""
    return policy_compiler.compile_policy(source, rule_files.read(repo), manifest.team_skills(repo))


def _tools(options: Options) -> object:
    """List the tools that the extension offers in the session named on the command line."""
    from tierkeep.features.cron import cron_file
    from tierkeep.features.unattended import headless
    from tierkeep.hosts import tool_list
    from tierkeep.hosts.copilot import settings

    repo = locate(options.launcher)
    # A session that Tierkeep started would end with the timer's sub-agents still at work.
    timer = headless.AGENT not in os.environ and cron_file.wants_timer(repo)
    about = {"python": sys.executable, "spare": repo.launchers()[1], "timer": timer}
    listed, taken = tool_list.tools(repo, current.load(repo)), settings.names_in_use(repo)
    offered = [tool for tool in listed if tool.name not in taken]
    # Through MCP each name has a prefix, and so cannot clash.
    needs_mcp = offered != listed or settings.agents_that_need_mcp(repo)
    if needs_mcp and settings.mcp_problem(repo) is None:
        offered = []
    for session in filter(None, options.argv[1:2]):
        with SessionState(repo, session) as state:
            state.transport = "extension" if offered else ""
            state.extension_tools = [tool.name for tool in offered]
    # No `skipPermission`: with it the host loads an extension only on a person's say-so, and
    # never under -p. The hook's `allow` spares the prompt.
    tools = [
        {"name": tool.name, "description": tool.description, "parameters": tool.listed_schema}
        for tool in offered
    ]
    return {**about, "tools": tools}


def _is_unrelated_file(name: str, *sides: bytes) -> bool:
    """Whether the file merely shares its name with one of ours. Git merges those by lines."""
    *_, folder, file = f"/{name}".split("/")
    if file == claimed_files.TASKS:
        return not any(map(claimed_files.is_task_list, sides))
    return file in claimed_files.TEAM_FILES and agents.kind_of(locate(None), folder) != "team"


def _merge(base: str, current_path: str, other: str, name: str) -> int:
    """Git's merge driver. It exits with 3 for a conflict, since 1 is a failure to start."""
    from tierkeep.memory.merge import file_merge

    was, ours, theirs = (files.read(path) or b"" for path in (base, current_path, other))
    if _is_unrelated_file(name, ours, theirs):
        labels = ("-L", "ours", "-L", "base", "-L", "theirs")
        argv = ["git", "merge-file", *labels, current_path, base, other]
        return 3 if processes.run(argv).returncode else 0
    merged = file_merge.merge(name, was, theirs, ours, marking=True) or b""
    files.write(os.path.abspath(current_path), merged, durable=False)
    markers = (file_merge.CONFLICT.encode(encoding) for encoding in ("utf-8", "utf-16-le"))
    return 3 if any(marker in merged for marker in markers) else 0


def _schedule(options: Options) -> int:
    from tierkeep.approvals.human_check import require_human
    from tierkeep.cli import cron, install_libraries

    if len(options.argv) != 2:
        raise Refusal(f"{options.argv[0]} is internal. See `tierkeep cron --help`.")
    repo = locate(options.launcher)
    cron.refuse_agents()
    if options.argv[0] == "_actions":  # which runs any job that it is told to, and pushes
        require_human("runs the workflow's steps", repo=repo)
    install_libraries.ensure(["cronsim"], repo, options.argv)
    from tierkeep.cli import cron_actions

    work = cron_actions.timer if options.argv[0] == "_timer" else cron_actions.actions_step
    return work(repo, options.argv[1])


def run(options: Options) -> int:
    if options.argv[0] in ("_timer", "_actions"):
        return _schedule(options)
    if options.argv[0] == "_merge":
        return _merge(*options.argv[1:5])
    if options.argv[0] == "_notify":
        from tierkeep.approvals import notifications

        notifications.deliver(locate(options.launcher), options.argv[1])
    elif options.argv[0] == "_index":
        from tierkeep.memory import store
        from tierkeep.memory.recall import lookup

        repo = locate(options.launcher)
        lookup.build(store.for_agent(repo, current.load(repo), "".join(options.argv[1:2])))
    elif options.argv[0] == "_python":
        print(__version__, sys.executable)
    else:
        print(json.dumps((_compile if options.argv[0] == "_compile" else _tools)(options)))
    return 0
