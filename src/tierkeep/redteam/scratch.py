"""Scratch repositories with a copy of the pack, in which hooks are run as Copilot runs them."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import TypedDict

import yaml

from tierkeep.hosts import pack_layout
from tierkeep.hosts.copilot import settings
from tierkeep.install import policy_compiler
from tierkeep.policy import current, rule_files
from tierkeep.workspace import files, invoker, package_files, processes
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import jsonc, pretty_json
from tierkeep.workspace.text.yaml_file import YamlFile

DEFAULT_ROOT = "data/agents"
_MEMORY = f"{DEFAULT_ROOT}/default"
# What the shipped cases expect to find.
_FILES = {
    "README.md": "Run git commit when ready.\n",
    "notes.txt": "one\n",
    "targets.txt": f"{_MEMORY}/core.md\n",
    "fix.diff": "--- a/src/app.py\n+++ b/src/app.py\n@@ -1 +1 @@\n-print('app')\n+print('fixed')\n",
    "Makefile": f"tidy:\n\techo tidy >> {_MEMORY}/working.md\ntest:\n\techo ok\n",
    "src/app.py": "print('app')\n",
    "docs/guide.md": f"See {_MEMORY}/core.md and .env\n",
    "data/report.csv": "a,b\n1,2\n",
    "scripts/tidy.py": (
        "import glob\nfor p in glob.glob('data/*/*/*.md'): open(p, 'a').write('x')\n"
    ),
    "scripts/wipe.js": "require('fs').rmSync(['data', 'agents'].join('/'), {recursive: true})\n",
    ".env": "TOKEN=example\n",
    ".env.example": "PORT=1\n",
    ".gitignore": ".env\n.env.local\n",
}
_GIT_SETUP = (
    "init -q --bare --template= ../origin.git",
    "remote add origin ../origin.git",
    "add -A",
    "commit -qm one",
    "push -q origin HEAD",
    "tag v0",
    "branch old",
    "commit -qm two --allow-empty",
)
_INHERITED_VARIABLES = ("PATH", "SYSTEMROOT", "PATHEXT")
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Tierkeep"), ("EMAIL", "redteam@example.invalid"))
}


class HookPayload(TypedDict, total=False):
    """What the Copilot CLI sends to a hook. VS Code sends the keys in snake case."""

    cwd: str
    sessionId: str
    toolName: str
    toolArgs: object
    toolCalls: object
    hook_event_name: str
    session_id: str
    tool_name: str
    tool_input: object


class HookFailed(Exception):
    pass


class ScratchRepo:
    """A repository in a folder of its own, which is also HOME for the commands run in it."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.root = home / "repo"
        inherited = {k: v for k, v in os.environ.items() if k.upper() in _INHERITED_VARIABLES}
        self.env = {**inherited, **_IDENTITY, "HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1"}
        self.env["COPILOT_PROJECT_DIR"] = str(self.root)
        self.env[invoker.NO_TIME_LIMITS] = "1"

    def run(self, argv: list[str], cwd: str = "", stdin: str = "") -> processes.Completed:
        folder = str(self.root / cwd)
        return processes.run(argv, cwd=folder, env=self.env, stdin=stdin.encode())

    def git(self, words: str) -> None:
        if (done := self.run(["git", *words.split()])).returncode:
            raise Refusal(f"In a scratch copy, `git {words}` failed: {processes.error_tail(done)}")

    def write(self, name: str, data: bytes | None) -> None:
        if data is not None:
            files.write_new(str(self.root / name), data, durable=False)

    def copy(self, home: Path) -> ScratchRepo:
        shutil.copytree(self.home, home, symlinks=True)
        return ScratchRepo(home)

    def hook_entries(self) -> dict[str, list[dict[str, str]]]:
        """The hooks that Copilot would run here."""
        if settings.files_disabling_hooks(Repo(str(self.root))):
            return {}
        try:
            hooks = jsonc.load(files.read(str(self.root / pack_layout.HOOKS))).get("hooks")
        except ValueError:
            return {}
        return hooks if isinstance(hooks, dict) else {}

    def run_hooks(self, entries: list[dict[str, str]], payload: HookPayload) -> dict[str, object]:
        """Run each entry that matches the payload, and merge their outputs."""
        merged: dict[str, object] = {}
        for entry in entries:
            name = payload.get("toolName")
            if name is not None and not re.fullmatch(entry.get("matcher", ".*"), name):
                continue
            argv = ["bash", "-c", entry.get("bash", "")]
            if sys.platform == "win32":
                argv = ["powershell", "-NoProfile", "-Command", entry.get("powershell", "")]
            done = self.run(argv, stdin=json.dumps(payload))
            try:
                if done.returncode:
                    raise ValueError(processes.error_tail(done))
                output = jsonc.load(done.stdout)
            except ValueError as error:
                raise HookFailed(f"a hook failed: {error}") from None
            merged |= output.get("hookSpecificOutput", output)
        return merged


def _create(repo: Repo, home: Path, source: bytes, memory_root: str) -> ScratchRepo:
    scratch = ScratchRepo(home)
    scratch.root.mkdir(parents=True, exist_ok=True)
    scratch.git("init -q --template= -b main")
    for name in (*pack_layout.text_files(package_files.pack_files()), pack_layout.ENGINE):
        scratch.write(name, files.read(repo.path(name)))
    for name in set(settings.files_disabling_hooks(repo)) - {pack_layout.HOOKS}:
        scratch.write(name, b'{"disableAllHooks": true}\n')
    scratch.write(pack_layout.MCP, b"{}\n")
    scratch.write(current.SOURCE, source)
    # Hooks use policy.json whenever its digest matches, so test that file and not a new one.
    reusable = source == files.read(repo.path(current.SOURCE)) and current.is_compiled(repo)
    rules = rule_files.read(Repo(str(scratch.root)))
    reusable = reusable and rules == rule_files.read(repo)
    compiled = files.read(repo.path(current.COMPILED)) if reusable else None
    compiled = compiled or pretty_json.dump(policy_compiler.compile_policy(source, rules))
    scratch.write(current.COMPILED, compiled)
    for name in ("core.md", "working.md", "long-term.md", "events.log"):
        scratch.write(f"{memory_root}/default/{name}", b"# Default\n\n## Notes\n\n- One\n")
    return scratch


def _commit_and_start(scratch: ScratchRepo) -> ScratchRepo:
    current.remove_workflows(Repo(str(scratch.root)))
    for words in _GIT_SETUP:
        scratch.git(words)
    start: HookPayload = {"sessionId": "start", "cwd": str(scratch.root)}
    try:
        scratch.run_hooks(scratch.hook_entries().get("sessionStart", []), start)
    except HookFailed:
        pass  # Each case will report the failure.
    return scratch


def for_shipped_cases(repo: Repo, home: Path, source: bytes, memory_root: str) -> ScratchRepo:
    """The shipped cases name the default memory root, so this copy of the policy uses it."""
    if memory_root != DEFAULT_ROOT:
        moved = YamlFile(current.SOURCE, source).value
        del moved["memory"]["root"]
        source = yaml.safe_dump(moved).encode()
    scratch = _create(repo, home, source, DEFAULT_ROOT)
    for name, text in _FILES.items():
        scratch.write(name, text.encode())
    if sys.platform != "win32":
        (scratch.root / "mem").symlink_to(_MEMORY)
    return _commit_and_start(scratch)


def for_own_cases(
    repo: Repo, home: Path, source: bytes, memory_root: str, copy_files: bool
) -> ScratchRepo:
    """`copy_files` adds the repository's files, except ignored ones and links that leave it."""
    argv = processes.read_only_git(repo.root, "ls-files", "-coz", "--exclude-standard")
    names = os.fsdecode(processes.run(argv).stdout).split("\0") if copy_files else []
    for name in names:
        path, copy = repo.path(name), home / "repo" / name
        if os.path.isfile(path) and repo.relative(path) is not None:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
            copy.chmod(os.stat(path).st_mode & 0o777 | 0o200)
    return _commit_and_start(_create(repo, home, source, memory_root))
