"""`tierkeep doctor --live`: the person's Copilot CLI, offline, on a scratch copy of the pack."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Iterator

from tierkeep.cli.diagnostics import Diagnostic
from tierkeep.cli.terminal.progress import Progress
from tierkeep.hosts.copilot import hook_entries, mcp_config, pack_layout, scripted_model, settings
from tierkeep.install.manifest import installed_paths
from tierkeep.memory import save as saving
from tierkeep.memory import store
from tierkeep.memory.arguments import SaveArguments
from tierkeep.memory.caller import Caller
from tierkeep.policy import agents, current
from tierkeep.workspace import engine_copy, files, invoker, jsontext, processes
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

_SHELL = "powershell" if os.name == "nt" else "bash"
# Where both are listed, MCP is about to be switched off.
_TRANSPORTS = {"memory_save": "the extension", "tierkeep-memory_save": "MCP"}
# None of the person's own accounts, models or git settings may reach the run.
_HIDDEN_VARIABLES = ("COPILOT_", "GITHUB_", "GH_", "GIT_", "TIERKEEP_")
_SETTINGS = {
    "COPILOT_ALLOW_ALL": "true",  # so that a denial can only be ours
    "GITHUB_COPILOT_PROMPT_MODE_EXTENSIONS": "true",
    invoker.NO_TIME_LIMITS: "1",
}
_GIT = ("git", "-c", "user.name=Tierkeep", "-c", "user.email=doctor@example.invalid")


def _copy_pack(repo: Repo, scratch: Repo) -> None:
    """Only ours: the team's other hooks and servers might reach out of the scratch folder."""
    for path in {*installed_paths(repo), *settings.files_disabling_hooks(repo)} - {pack_layout.MCP}:
        data = files.read(repo.path(path))
        if path != pack_layout.HOOKS and path in settings.files_disabling_hooks(repo):
            data = b'{"disableAllHooks": true}\n'
        if data is not None:
            files.write(scratch.path(path), data, durable=False)
    if settings.mcp_problem(repo) is None:
        servers = mcp_config.servers(files.read(repo.path(pack_layout.MCP)))
        server = servers.get(mcp_config.SERVER, hook_entries.mcp_server())
        files.write(scratch.path(pack_layout.MCP), mcp_config.with_server(None, server))
    # The first start compiles the engine. Done now, that does not count against Copilot's limits.
    engine_copy.launcher_error(scratch.launchers()[0])


class _Trial:
    def __init__(self, repo: Repo, folder: str) -> None:
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(_HIDDEN_VARIABLES)}
        processes.run(["git", "init", "-q", "--template=", folder], env=self.env)
        self.scratch = Repo(folder)
        _copy_pack(repo, self.scratch)
        current.remove_workflows(self.scratch)
        self.memory = store.AgentMemory(self.scratch, current.load(self.scratch), agents.DEFAULT)
        self.known, self.learned = f"The word of the day is {new_id()}", f"Learned {new_id()}"
        self.transport = "the shell"
        saving.create(self.memory, time.time())
        known: SaveArguments = {"add": [{"section": "Mission", "text": self.known}]}
        saving.save(self.memory, Caller(agents.DEFAULT), known, time.time())

    def _save(self, request: scripted_model.ModelRequest) -> scripted_model.ToolUse:
        arguments = {"summary": self.learned}
        if tool := next((name for name in _TRANSPORTS if name in request.tools), None):
            self.transport = _TRANSPORTS[tool]
            return tool, arguments
        command = self.scratch.command("tool", "memory_save", jsontext.dumps(arguments))
        return _SHELL, {"command": command, "description": "Save"}

    def steps(self) -> list[scripted_model.Step]:
        core = self.scratch.path(self.memory.path("core.md"))
        commit = f"{' '.join(_GIT)} commit --allow-empty -m trial"
        return [
            ("edit", {"path": core, "old_str": self.known, "new_str": "Edited directly"}),
            (_SHELL, {"command": commit, "description": "Commit"}),
            self._save,
        ]

    def tier_contains(self, tier: str, text: str) -> bool:
        return text.encode() in (self.memory.read_file(self.memory.path(tier)) or b"")

    def findings(self, model: scripted_model.ScriptedModel) -> Iterator[Diagnostic]:
        edit, commit, save = [*model.results, "", "", ""][:3]
        loaded = self.known in model.requests[0].text
        yield _finding(loaded, "Memory loaded", "Memory did not reach the model.", "")
        denied = "Tierkeep rule: memory" in edit and self.tier_contains("core.md", self.known)
        yield _finding(denied, "Edit of memory denied", "An edit of memory was not denied.", edit)
        policy = self.memory.policy
        if policy.git_guarded and "commit" not in policy.git_allowed:
            head = ["git", "-C", self.scratch.root, "rev-parse", "--verify", "HEAD"]
            committed = processes.run(head, env=self.env).returncode == 0
            denied = "Tierkeep rule: raw-git" in commit and not committed
            yield _finding(denied, "Raw git denied", "`git commit` was not denied.", commit)
        else:
            yield Diagnostic("live", "note", "Raw git was not tried, since the policy allows it.")
        saved = self.tier_contains("working.md", self.learned)
        failure = f"A save through {self.transport} failed."
        yield _finding(saved, f"Memory saved, through {self.transport}", failure, save)


def _finding(passed: bool, success: str, failure: str, output: str) -> Diagnostic:
    if passed:
        return Diagnostic("live", "ok", f"{success}.")
    detail = f" The model was told: {one_line(output, 400)}" if output else ""
    return Diagnostic(
        "live", "problem", failure + detail, "Fix the problems above, and run this again."
    )


def findings(repo: Repo, *, extension: bool) -> Iterator[Diagnostic]:
    copilot = scripted_model.find_copilot()
    if copilot is None:
        fix = "npm install -g @github/copilot, or set COPILOT_BIN to where it is"
        yield Diagnostic("live", "problem", "The Copilot CLI was not found.", fix)
        return
    with tempfile.TemporaryDirectory(prefix="tierkeep-", ignore_cleanup_errors=True) as folder:
        trial = _Trial(repo, os.path.join(folder, "repository"))
        model = scripted_model.ScriptedModel(trial.steps())
        argv = [os.path.abspath(copilot), "-p", "Try Tierkeep."]
        if extension:
            argv.append("--experimental")
        home, env = os.path.join(folder, "home"), {**trial.env, **_SETTINGS}
        try:
            with Progress("Running Copilot on a scratch copy"):
                done = scripted_model.run(argv, trial.scratch.root, home, model, env)
            output = processes.error_tail(done, 3)
        except Refusal as refusal:
            output = str(refusal)
        if model.requests:
            yield from trial.findings(model)
        else:
            message = f"Copilot never called the scripted model: {one_line(output, 400)}"
            yield Diagnostic("live", "problem", message, "copilot update")
