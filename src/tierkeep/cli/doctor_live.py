"""`tierkeep doctor --live`: each host's real CLI, offline, on a scratch copy of the pack."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

from tierkeep.cli.diagnostics import Diagnostic
from tierkeep.cli.terminal.progress import Progress
from tierkeep.hosts import hook_entries, mcp_config, pack_layout, scripted_model, setup
from tierkeep.hosts.copilot import offline as copilot
from tierkeep.hosts.copilot import settings
from tierkeep.install import host_files
from tierkeep.install.manifest import InstallManifest, installed_paths
from tierkeep.memory import save as saving
from tierkeep.memory import store
from tierkeep.memory.arguments import SaveArguments
from tierkeep.memory.caller import Caller
from tierkeep.policy import agents, current
from tierkeep.workspace import engine_copy, files, invoker, jsontext, processes
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.imports import import_by_name
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

# None of the person's own accounts, models or git settings may reach the run.
_HIDDEN_VARIABLES = (
    "COPILOT_", "GITHUB_", "GH_", "GIT_", "TIERKEEP_", "CLAUDE", "ANTHROPIC_", "CODEX_", "OPENAI_",
)  # fmt: skip
_SETTINGS = {
    "COPILOT_ALLOW_ALL": "true",  # It trusts the folder.
    "GITHUB_COPILOT_PROMPT_MODE_EXTENSIONS": "true",
    invoker.NO_TIME_LIMITS: "1",
}
_GIT = ("git", "-c", "user.name=Tierkeep", "-c", "user.email=doctor@example.invalid")


@dataclass(frozen=True)
class _Host:
    """`label` goes before each finding."""

    title: str
    label: str
    program: str
    driver: scripted_model.Driver
    flags: tuple[str, ...] = ()


def _copy_pack(repo: Repo, scratch: Repo) -> None:
    """Only ours: the team's other hooks and servers might reach out of the scratch folder."""
    manifest = InstallManifest(repo)
    copies = {path: files.read(repo.path(path)) for path in installed_paths(repo)}
    for host in setup.named(manifest.hosts):
        missing = host_files.missing(repo, host, is_private=manifest.is_private)
        present = [f for f in host.shared_files(manifest.is_private) if f.path not in missing]
        copies |= {file.path: file.with_ours(None) for file in present}
    for path in set(settings.files_disabling_hooks(repo)) - {pack_layout.HOOKS}:
        copies[path] = b'{"disableAllHooks": true}\n'
    for path in (pack_layout.MCP, pack_layout.ROOT_MCP):
        copies[path] = None
        if settings.mcp_problem(repo) is None and (data := files.read(repo.path(path))):
            server = mcp_config.servers(data).get(mcp_config.SERVER, hook_entries.mcp_server())
            copies[path] = mcp_config.with_server(None, server)
    for path, data in copies.items():
        if data is not None:
            files.write(scratch.path(path), data, durable=False)
    # The first start compiles the engine. Done now, that does not count against a host's limits.
    engine_copy.launcher_error(scratch.launchers()[0])


class _Trial:
    def __init__(self, repo: Repo, folder: str, host: _Host) -> None:
        self.host = host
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
        if tool := self.host.driver.our_tool("memory_save", request):
            self.transport = "the extension" if tool == "memory_save" else "MCP"
            return tool, arguments
        command = self.scratch.command("tool", "memory_save", jsontext.dumps(arguments))
        return self.host.driver.shell(command)

    def steps(self) -> list[scripted_model.Step]:
        # A host may refuse to overwrite a file that the model has not read, so this one is new.
        record = self.scratch.path(self.memory.path("runs/written-directly.md"))
        return [
            self.host.driver.write(record, "Written directly\n"),
            self.host.driver.shell(f"{' '.join(_GIT)} commit --allow-empty -m trial"),
            self._save,
        ]

    def _finding(self, passed: bool, success: str, failure: str, output: str = "") -> Diagnostic:
        if passed:
            return Diagnostic("live", "ok", f"{self.host.label}{success}.")
        detail = f" The model was told: {one_line(output, 400)}" if output else ""
        fix = "Fix the problems above, and run this again."
        return Diagnostic("live", "problem", self.host.label + failure + detail, fix)

    def findings(self, model: scripted_model.ScriptedModel) -> Iterator[Diagnostic]:
        edit, commit, save = [*model.results, "", "", ""][:3]
        loaded = any(self.known in request.text for request in model.requests[:2])
        yield self._finding(loaded, "Memory loaded", "Memory did not reach the model.")
        denied = "Tierkeep rule: memory" in edit
        denied &= not self.memory.exists(self.memory.path("runs/written-directly.md"))
        yield self._finding(
            denied, "Edit of memory denied", "An edit of memory was not denied.", edit
        )
        policy = self.memory.policy
        if policy.git_guarded and "commit" not in policy.git_allowed:
            head = ["git", "-C", self.scratch.root, "rev-parse", "--verify", "HEAD"]
            committed = processes.run(head, env=self.env).returncode == 0
            denied = "Tierkeep rule: raw-git" in commit and not committed
            yield self._finding(denied, "Raw git denied", "`git commit` was not denied.", commit)
        else:
            yield Diagnostic("live", "note", "Raw git was not tried, since the policy allows it.")
        working = self.memory.read_file(self.memory.path("working.md")) or b""
        success, failure = (
            f"Memory saved, through {self.transport}",
            f"A save through {self.transport} failed.",
        )
        yield self._finding(self.learned.encode() in working, success, failure, save)


def _try(repo: Repo, host: _Host) -> Iterator[Diagnostic]:
    with tempfile.TemporaryDirectory(prefix="tierkeep-", ignore_cleanup_errors=True) as folder:
        trial = _Trial(repo, os.path.join(folder, "repository"), host)
        model = scripted_model.ScriptedModel(trial.steps())
        argv = [os.path.abspath(host.program), *host.driver.arguments("Try Tierkeep."), *host.flags]
        home, env = os.path.join(folder, "home"), {**trial.env, **_SETTINGS}
        try:
            with Progress(f"Running {host.title} on a scratch copy"):
                done = host.driver.run(argv, trial.scratch.root, home, model, env)
            output = processes.error_tail(done, 3)
        except Refusal as refusal:
            output = str(refusal)
        if model.requests:
            yield from trial.findings(model)
        else:
            message = f"{host.title} never called the scripted model: {one_line(output, 400)}"
            yield Diagnostic("live", "problem", message, f"{os.path.basename(host.program)} update")


def findings(repo: Repo, *, extension: bool) -> Iterator[Diagnostic]:
    hosts = []
    if program := copilot.find_copilot():
        hosts.append(_Host("Copilot", "", program, copilot, ("--experimental",) * extension))
    for added in setup.named(InstallManifest(repo).hosts):
        if program := added.find_program():
            driver = import_by_name(f"hosts.{added.name}.offline")
            hosts.append(_Host(added.title, f"{added.title}: ", program, driver))
        else:
            reason = "it is not on the PATH" if added.program else "it has no command to run"
            yield Diagnostic("live", "note", f"{added.title} was not tried, since {reason}.")
    if not hosts:
        fix = "npm install -g @github/copilot, or set COPILOT_BIN to where it is"
        yield Diagnostic("live", "problem", "The Copilot CLI was not found.", fix)
    for host in hosts:
        yield from _try(repo, host)
