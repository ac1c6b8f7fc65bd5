"""Running an agent as a new Copilot process."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
import uuid
from dataclasses import replace
from typing import IO

from tierkeep.features.agent_kinds import dispatch_rules
from tierkeep.features.unattended import cancellation, fallback_save, headless
from tierkeep.features.unattended.agent_run import (
    Permissions,
    RunAgent,
    RunLog,
    RunRequest,
    RunResult,
)
from tierkeep.hosts import tool_names
from tierkeep.hosts.constants import SESSION_VARIABLE
from tierkeep.hosts.copilot import settings
from tierkeep.hosts.copilot.runner.output_stream import Stream
from tierkeep.memory import caller
from tierkeep.policy import agents, current
from tierkeep.workspace import files, processes, session_state
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

MAX_PROMPT_BYTES = 1_000_000
_UNGUARDED = "The guard is not active, so the agent was not run: {} Run `tierkeep doctor`."
# These load the repository's hooks and tools, and grant nothing.
_LOAD_PACK = {
    "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS": "true",
    "GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP": "true",
}
# Rights, and what names the session, the caller or the repository of whoever started us.
_NOT_INHERITED = (
    "COPILOT_ALLOW_ALL", "COPILOT_ASSISTED_APPROVAL", "COPILOT_CLI", "COPILOT_PROJECT_DIR",
    "COPILOT_AGENT_SESSION_ID", "COPILOT_LOADER_PID", "CLAUDE_PROJECT_DIR",
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX",
    caller.VARIABLE,
)  # fmt: skip
_CMD_METACHARACTERS = '"%!^&|<>\r\n'


def _title(repo: Repo, name: str) -> str | None:
    """What the host calls an agent that may be run."""
    defined = agents.find_by_name(repo, name)
    if defined is None and name != agents.DEFAULT:
        known = one_line(", ".join(sorted({agents.DEFAULT, *agents.paths(repo)})), 600)
        raise Refusal(f"There is no agent '{one_line(name, 60)}'. The agents are: {known}.")
    if defined is None:
        return None
    for other in agents.load_all(repo):
        if other.title == defined.title and other.name != name:
            raise Refusal(f"{defined.path} and {other.path} have the same `name`. Change one.")
    return defined.title


def _check_kinds(repo: Repo, name: str) -> None:
    """The guard cannot see into a script, so an agent that starts us from one is held here."""
    policy = current.load(repo)
    session = os.environ.get(SESSION_VARIABLE)
    caller = session_state.snapshot(repo, session).agent if session else None
    reason = dispatch_rules.why_not_dispatchable(repo, policy, name)
    if caller and not (caller == name and agents.kind_of(repo, name) == "team"):
        reason = reason or dispatch_rules.why_cannot_dispatch(repo, policy, caller, name)
    if reason:
        raise Refusal(reason)


def _check_guard(repo: Repo) -> None:
    if disabling := settings.files_disabling_hooks(repo):
        raise Refusal(_UNGUARDED.format(f"{disabling[0]} sets disableAllHooks."))
    if problem := settings.hooks_file_problem(repo):
        raise Refusal(_UNGUARDED.format(problem))


def check_runnable(repo: Repo, name: str) -> str | None:
    """The host's name for an agent, or None for `default`. Refuses one that may not be run."""
    title = _title(repo, name)
    _check_kinds(repo, name)
    _check_guard(repo)
    return title


class _AgentRun:
    def __init__(self, repo: Repo, request: RunRequest, log: RunLog, stop: threading.Event) -> None:
        self.repo = repo
        self.request = request
        self.stop = stop
        self.session = str(uuid.uuid4())
        self.stream = Stream(log, self._verify_hooks_ran)
        self.child: processes.Supervised | None = None
        self.refusal = ""
        self.guarded = False

    def _verify_hooks_ran(self, prompt: str) -> None:
        """The hook for the start may still be running, so the one for the prompt is the proof."""
        replaced = (
            headless.PLACEHOLDER_PROMPT not in prompt
            or headless.PLACEHOLDER_PROMPT in self.request.prompt
        )
        with session_state.SessionState(self.repo, self.session) as state:
            self.guarded = state.prompt_delivered and replaced
        if self.child and not self.guarded:
            self.refusal = _UNGUARDED.format("our hooks did not run.")
            processes.end_tree(self.child.process, gently=False)

    def _read(self, pipe: IO[bytes] | None, *, errors: bool) -> threading.Thread:
        # A daemon, since a detached command may hold the pipe open.
        reader = threading.Thread(
            target=self.stream.follow, args=(pipe,), kwargs={"errors": errors}, daemon=True
        )
        reader.start()
        return reader

    def run(self, title: str | None, prompt: bytes) -> RunResult:
        with tempfile.TemporaryDirectory(prefix="tierkeep-run-") as folder:
            path = os.path.join(folder, "prompt")
            with open(path, "wb") as file:
                file.write(prompt)
            env = environment(self.request, self.session, path)
            argv = command(self.request, title, self.session, env)
            with processes.Supervised(argv, cwd=self.repo.root, env=env) as child:
                self.child = child
                readers = [
                    self._read(child.process.stdout, errors=False),
                    self._read(child.process.stderr, errors=True),
                ]
                cut_short = cancellation.wait(child, self.request.seconds, self.stop)
        for reader in readers:
            reader.join(10)
        if self.refusal:
            return RunResult("refused", cause=self.refusal)
        return replace(cut_short or self._ended(child.process.returncode), reply=self.stream.reply)

    def _ended(self, status: int) -> RunResult:
        if status == 0 and self.guarded:
            return RunResult("ok")
        how = f"ended with exit status {status}" if status else "ended before it took the prompt"
        return RunResult("failed", cause=" ".join([f"Copilot {how}.", *self.stream.errors]))

    def record(self, outcome: RunResult) -> RunResult:
        agent = self.request.agent
        if not (self.request.must_save and self.guarded and agents.has_memory(self.repo, agent)):
            return outcome
        problem = fallback_save.save(
            self.repo, agent, self.session, outcome, list(self.stream.actions)
        )
        if not problem:
            return outcome
        return replace(outcome, cause=f"{outcome.cause} {problem}".strip())


def _run(repo: Repo, request: RunRequest, log: RunLog, stop: threading.Event) -> RunResult:
    prompt = request.prompt.encode(errors="replace")
    if not prompt.strip() or len(prompt) > MAX_PROMPT_BYTES:
        raise Refusal(f"A prompt must have some text, and at most {MAX_PROMPT_BYTES:,} bytes.")
    if stop.is_set():
        raise Refusal(cancellation.STOPPED)
    title = check_runnable(repo, request.agent)
    run = _AgentRun(repo, request, log, stop)
    try:
        outcome = run.run(title, prompt)
    except (KeyboardInterrupt, SystemExit):
        run.record(RunResult("failed", run.stream.reply, cancellation.STOPPED))
        raise
    return run.record(outcome)


def runner(repo: Repo) -> RunAgent:
    """Made in the main thread, it ends its runs on SIGTERM and Ctrl-C, and starts no more."""
    stop = cancellation.stop_flag()

    def run(request: RunRequest) -> RunResult:
        log = RunLog(None)
        try:
            try:
                log = RunLog(request.log)
                outcome = _run(repo, request, log, stop)
            except (Refusal, ValueError) as error:
                outcome = RunResult("refused", cause=str(error))
            except OSError as error:
                outcome = RunResult(
                    "failed", cause=f"It could not be run: {describe_os_error(error)}"
                )
            if outcome.cause:
                log.add(f"[{outcome.status}] {outcome.cause}")
            return outcome
        finally:
            log.close()

    return run


def recover_killed_run(repo: Repo, agent: str, log: str) -> None:
    """Save for a run that was killed with us. Its log has the calls that it made."""
    lines = (files.read(log) or b"").decode(errors="replace").splitlines()
    made = [line.lstrip()[2:] for line in lines if line.lstrip().startswith("> ")]
    actions = [one_line(call) for call in made if not tool_names.reads(call.partition(" ")[0])]
    if actions and agents.has_memory(repo, agent):
        fallback_save.save(repo, agent, str(uuid.uuid4()), RunResult("failed"), actions[-20:])


def environment(request: RunRequest, session: str, prompt_file: str) -> dict[str, str]:
    given = {**os.environ, **processes.NO_PROMPTS, **request.env}
    env = {name: value for name, value in given.items() if name.upper() not in _NOT_INHERITED}
    return {
        **env,
        **_LOAD_PACK,
        "COPILOT_MCP_TOOL_CACHE": "false",  # the list of tools depends on the agent
        headless.AGENT: request.agent,
        headless.SESSION: session,
        headless.MUST_SAVE: "1" if request.must_save else "",
        headless.PROMPT_FILE: prompt_file,
    }


def _permission_flags(permissions: Permissions) -> list[str]:
    return [
        *(["--allow-all"] if permissions.everything else []),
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


def command(request: RunRequest, title: str | None, session: str, env: dict[str, str]) -> list[str]:
    """The prompt is not on the command line, so it may be any text."""
    argv = [
        _program(env),
        "-p", headless.PLACEHOLDER_PROMPT,
        "--output-format=json", "--no-ask-user", "--no-auto-update", "--no-color",
        f"--session-id={session}",
        *([f"--agent={title}"] if title else []),
        *([f"--model={request.model}"] if request.model else []),
        *_permission_flags(request.permissions),
    ]  # fmt: skip
    if argv[0].lower().endswith((".cmd", ".bat")):
        for word in argv[1:]:
            if any(char in word for char in _CMD_METACHARACTERS):
                raise Refusal(
                    f"{argv[0]} is a batch file, which would read part of {word!r} as a command. "
                    "Set COPILOT_BIN to the path of copilot.exe."
                )
    return argv
