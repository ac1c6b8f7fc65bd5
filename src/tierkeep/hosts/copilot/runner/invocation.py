"""The command line and the variables of an unattended Copilot session."""

from __future__ import annotations

import os
import shutil

from tierkeep.features.unattended import headless
from tierkeep.features.unattended.agent_run import Permissions, RunRequest
from tierkeep.memory import caller
from tierkeep.workspace import processes
from tierkeep.workspace.errors import Refusal

# These load the repository's hooks and tools, and grant nothing.
_LOADING = {
    "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS": "true",
    "GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP": "true",
}
# Rights, and what names the session, the caller or the repository of whoever started us.
_NOT_INHERITED = (
    *("COPILOT_ALLOW_ALL", "COPILOT_ASSISTED_APPROVAL", "COPILOT_CLI", "COPILOT_PROJECT_DIR"),
    *("COPILOT_AGENT_SESSION_ID", "COPILOT_LOADER_PID", "CLAUDE_PROJECT_DIR"),
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"),
    caller.VARIABLE,
)
_OF_CMD = '"%!^&|<>\r\n'


def environment(errand: RunRequest, session: str, prompt_file: str) -> dict[str, str]:
    given = {**os.environ, **processes.NO_PROMPTS, **errand.env}
    env = {name: value for name, value in given.items() if name.upper() not in _NOT_INHERITED}
    return {
        **env,
        **_LOADING,
        "COPILOT_MCP_TOOL_CACHE": "false",  # the list of tools depends on the agent
        headless.AGENT: errand.agent,
        headless.SESSION: session,
        headless.MUST_SAVE: "1" * errand.must_save,
        headless.PROMPT_FILE: prompt_file,
    }


def _granted(permissions: Permissions) -> list[str]:
    return [
        *["--allow-all"] * permissions.everything,
        *[f"--allow-tool={tool}" for tool in permissions.allow],
        *[f"--deny-tool={tool}" for tool in permissions.deny],
        *[f"--allow-url={url}" for url in permissions.urls],
        *[f"--add-dir={os.path.expanduser(folder)}" for folder in permissions.folders],
    ]


def _program(env: dict[str, str]) -> str:
    name = env.get("COPILOT_BIN") or "copilot"
    found = shutil.which(name, path=env.get("PATH"))
    if found is None:
        raise Refusal(
            f"The Copilot CLI ({name}) was not found. Run `npm install -g @github/copilot`, "
            "or set COPILOT_BIN to its path."
        )
    return os.path.abspath(found)


def command(errand: RunRequest, title: str | None, session: str, env: dict[str, str]) -> list[str]:
    """The errand's prompt is no part of it, so that may be any text."""
    argv = [
        _program(env),
        *("-p", headless.STAND_IN),
        *("--output-format=json", "--no-ask-user", "--no-auto-update", "--no-color"),
        f"--session-id={session}",
        *([f"--agent={title}"] if title else []),
        *([f"--model={errand.model}"] if errand.model else []),
        *_granted(errand.permissions),
    ]
    if argv[0].lower().endswith((".cmd", ".bat")):
        for word in argv[1:]:
            if any(char in word for char in _OF_CMD):
                raise Refusal(
                    f"{argv[0]} is a batch file, which would read part of {word!r} as a command. "
                    "Set COPILOT_BIN to the path of copilot.exe."
                )
    return argv
