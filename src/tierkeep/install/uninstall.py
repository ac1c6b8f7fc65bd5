"""`tierkeep uninstall`: take out what `init` added, and nothing that a person or an agent wrote."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from tierkeep.features.constitution import instructions_block
from tierkeep.features.cron import cron_file
from tierkeep.hosts.copilot import hook_entries, mcp_config, pack_layout
from tierkeep.install import archive, git_attributes, git_hook, gitignore, manifest, plan
from tierkeep.install.manifest import says_the_same
from tierkeep.install.plan import plain_file
from tierkeep.memory import per_clone, store
from tierkeep.policy import current, rule_files
from tierkeep.policy.model import Policy
from tierkeep.workspace import (
    baseline,
    files,
    jsontext,
    merge_driver,
    package_files,
    processes,
    uninstall_cleanup,
)
from tierkeep.workspace.digests import text_digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import PACK, PIPELINES, Repo

_DRIVER = f".git/config#merge.{merge_driver.DRIVER}"


@dataclass
class UninstallReport:
    """`updated` lost our lines. The mappings give a reason for each path, or what it holds."""

    removed: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    memory: dict[str, str] = field(default_factory=dict)


class _Removal:
    """`changes` has what each file of the work tree is to hold, or None if it goes."""

    def __init__(self, repo: Repo, policy: Policy) -> None:
        self.repo, self.policy, self.report = repo, policy, UninstallReport()
        self.manifest = manifest.InstallManifest(repo)
        self.packs = (
            package_files.pack_files(),
            archive.pack_in(plain_file(repo, pack_layout.ENGINE)),
        )
        self.shipped = [
            pack_layout.text_files(self.packs[0]),
            *map(pack_layout.shipped_by, self.packs),
        ]
        self.changes: dict[str, bytes | None] = {}
        self.journalled: list[FileWrite] = []  # where our block may hold somebody's words
        self.git_hooks: list[str] = []
        self.driver = False

    def _remove_if(self, path: str, versions: list[bytes | None]) -> None:
        """Only bytes that an engine vouches for. For the files that none carries, the manifest."""
        data = plain_file(self.repo, path)
        if data is None:
            if os.path.lexists(self.repo.path(path)):
                self.report.kept[path] = "it is a link, lies behind one, or is no file"
            return
        listed = text_digest(data) == self.manifest.files.get(path)
        if (
            listed and path in (pack_layout.HOOKS, pack_layout.ATTRIBUTES, pack_layout.LAUNCHER)
        ) or any(says_the_same(path, data, version) for version in versions if version is not None):
            self.changes[path] = None
        else:
            self.report.kept[path] = "it has been edited, or is your own"

    def pack_files(self) -> None:
        for path in sorted({path for shipped in self.shipped for path in shipped}):
            self._remove_if(path, [shipped.get(path) for shipped in self.shipped])
        for path in set(self.manifest.files) - {*self.changes, *self.report.kept, manifest.SERVER}:
            if plain_file(self.repo, path) is not None:
                self.report.kept[path] = "the manifest names it, but no engine here ships it"
        starts = {current.SOURCE: pack_layout.DEFAULT_POLICY}
        if part := self.policy.constitution:
            starts[part["file"]] = pack_layout.CONSTITUTION_TEMPLATE
        for path, name in starts.items():
            self._remove_if(path, [pack.get(name) for pack in self.packs])
        for path in (current.COMPILED, pack_layout.ENGINE, pack_layout.MANIFEST):
            self._remove_if(path, [plain_file(self.repo, path)])

    def _linked_file(self, path: str) -> tuple[str, bytes | None]:
        """A file that we share with people. `init` writes through a link within the work tree."""
        path = self.repo.relative(self.repo.path(path)) or path
        return path, plain_file(self.repo, path)

    def mcp_server(self) -> None:
        path, data = self._linked_file(pack_layout.MCP)
        try:
            there = mcp_config.servers(data).get(mcp_config.SERVER)
        except ValueError as error:
            if b"tierkeep" in (data or b""):
                self.report.kept[path] = f"it cannot be read: {error}"
            return
        if there is None or data is None:
            return
        listed = self.manifest.files.get(manifest.SERVER)
        if there == hook_entries.mcp_server() or manifest.digest_of(there) == listed:
            self.changes[path] = mcp_config.without_server(data, self.manifest.mcp_before)
        else:
            self.report.kept[path] = "its server `tierkeep` has been edited"

    def _shorten(self, path: str, before: bytes | None, after: bytes | None) -> None:
        if before is not None and after != before:
            self.changes[path] = after

    def _instructions(self) -> None:
        bare = Policy(jsontext.loads(self.packs[0]["safety/policy.json"].decode()))
        try:
            wanted = instructions_block.pending_content(self.repo, bare)
        except Refusal as refusal:
            self.report.kept[instructions_block.FILE] = str(refusal).rstrip(".")
            return
        path, data = self._linked_file(instructions_block.FILE)
        if wanted is not None and data is not None:
            # The file that a link leads to is a person's, even with nothing in it.
            self.changes[path] = wanted if wanted or path != instructions_block.FILE else None
            self.journalled.append(FileWrite(path, data, wanted))

    def blocks(self) -> None:
        root = self.policy.memory_root
        for name in git_attributes.lines(self.policy):
            path, data = self._linked_file(name)
            private = name.endswith(".gitignore")
            self._shorten(
                path, data, git_attributes.without_block(data or b"", keep_lines=private) or None
            )
        self._instructions()
        let_in = [path for shipped in self.shipped for path in shipped]
        let_in += [
            *pack_layout.OTHER_FILES,
            *git_attributes.lines(self.policy),
            instructions_block.FILE,
        ]
        let_in += [part["file"]] if (part := self.policy.constitution) else []
        let_in += gitignore.memory_files(
            self.policy, store.agents_with_memory(self.repo, self.policy)
        )
        for base in gitignore.folders_of(let_in):
            path = f"{base}.gitignore"
            if data := self.changes.get(path) or plain_file(self.repo, path):
                self._shorten(path, data, gitignore.without_our_lines(data, base, let_in, root))

    def shared_with_worktrees(self) -> None:
        repo, hook = self.repo, git_hook.place(self.repo)
        # The pre-commit framework moves a hook that it finds to the second name.
        hooks = [p for p in (hook, f"{hook}.legacy") if git_hook.is_ours(p, *self.packs)]
        names = {git_hook.name_of(repo, path): path for path in hooks}
        for name in [n for n in names if not (n.startswith(".git/") or os.path.isabs(n))]:
            self.changes[name] = None
            del names[name]
        if os.path.isfile(hook) and not hooks and b"tierkeep" in (files.read(hook) or b""):
            self.report.kept[git_hook.name_of(repo, hook)] = "it is your own hook, or is edited"
            self.report.broken[git_hook.name_of(repo, hook)] = RUNS_TIERKEEP
        driver = merge_driver.driver_is_ours(repo)
        if others := uninstall_cleanup.others_with_the_pack(repo):
            why = f"the worktree {others[0]} still has the pack"
            self.report.kept.update(dict.fromkeys([*names, *[_DRIVER] * driver], why))
        else:
            self.git_hooks, self.driver = list(names.values()), driver
            self.report.removed += [*names, *[_DRIVER] * driver]

    def _listed(self, path: str) -> list[str]:
        return self.report.removed if self.changes[path] is None else self.report.updated

    def sum_up(self) -> None:
        repo, report = self.repo, self.report
        for path in self.changes:
            self._listed(path).append(path)
        if os.path.exists(repo.state_path("engine.zip")):
            report.removed.append(".git/tierkeep#engine-and-caches")
        report.removed.sort()
        for path in configuration(repo):
            if path not in self.changes:
                report.kept.setdefault(path, "it is yours")
        report.broken |= broken(repo, self.policy, self.changes, report.kept)
        report.memory = memory(repo, self.policy)

    def _change(self, path: str, data: bytes | None) -> None:
        if data is None:
            plan.remove(self.repo, path)
        else:
            baseline.record_trusted_write(self.repo, path, data)
            files.write(self.repo.path(path), data)

    def _change_ignore_files(self, paths: list[str]) -> None:
        """One of our lines may by now be all that hides a private file."""
        before = {path: plain_file(self.repo, path) for path in paths}
        visible = gitignore.untracked(self.repo)
        for path in paths:
            self._change(path, self.changes[path])
        if exposed := sorted(gitignore.untracked(self.repo) - visible):
            for path, data in before.items():
                self._change(path, data)
                self._listed(path).remove(path)
                self.report.kept[path] = f"without our lines git would not ignore {exposed[0]}"

    def carry_out(self) -> None:
        ignore_files = [path for path in self.changes if path.endswith(".gitignore")]
        if ignore_files:
            self._change_ignore_files(ignore_files)
        if self.driver:
            merge_driver.unregister_driver(self.repo)
        for path in self.git_hooks:
            files.remove(path)
        # The engine goes last, so that a run that is cut short can be run again.
        first = (pack_layout.HOOKS, pack_layout.MCP)
        ours = (
            current.SOURCE,
            pack_layout.LAUNCHER,
            current.COMPILED,
            pack_layout.ENGINE,
            pack_layout.MANIFEST,
        )
        for path in sorted(self.changes, key=lambda p: (p not in first, p in ours)):
            if path not in ignore_files:
                self._change(path, self.changes[path])
        uninstall_cleanup.clear(self.repo)


def _was_set_up(repo: Repo) -> bool:
    places = (repo.path(PACK), repo.path(pack_layout.HOOKS), *repo.launchers())
    return any(map(os.path.lexists, places))


def uninstall(repo: Repo, now: float, *, dry_run: bool) -> UninstallReport:
    if not _was_set_up(repo):
        return UninstallReport()
    manifest.refuse_newer(repo, "uninstall")
    policy = current.load(repo)
    for name in () if dry_run else policy.per_clone:
        per_clone.sync_backups(store.AgentMemory(repo, policy, name), now)
    # The writer completes a save that a crash cut short.
    with Writer(repo) as writer:
        removal = _Removal(repo, policy)
        removal.pack_files()
        removal.mcp_server()
        removal.blocks()
        removal.shared_with_worktrees()
        removal.sum_up()
        if not dry_run:
            if removal.journalled:
                writer.record("instructions", removal.journalled, now)
            removal.carry_out()
    return removal.report


# In local state.
_HOLDS_MEMORY = {
    "journal": "the history of writes",
    "waiting": "saves that wait, which are written once Tierkeep is back",
    "per-clone": "a spare copy of this clone's own tiers",
    "aside": "versions that the guard set aside",
    "requests": "requests to a person",
    "carried.json": "memory that a git step held when it was cut short",
    "undelivered": "memory that a git step could not put back",
    "servers": "the working state of servers that use the library",
}
_DISCARDED = "what git steps discarded, secrets too. Its commits are under refs/tierkeep/kept"
_BREAKS = {
    pack_layout.HOOKS: "in other clones its entries for Tierkeep will hold calls up. Take them out",
    pack_layout.MCP: "its server `tierkeep` will not start. Take it out",
    pack_layout.LAUNCHER: "it has no engine to start. Delete it",
    pack_layout.EXTENSION: "it has no tools to offer. Delete its folder",
    cron_file.FILE: "nothing runs its jobs. Stop `cron serve`, and take `cron tick` out of crontab",
}
_FOLDERS_BREAK = {
    f"{rule_files.FOLDER}/": "nothing enforces this rule",
    f"{PIPELINES}/": "nothing runs this pipeline",
}
RUNS_TIERKEEP = "it runs Tierkeep, which will not be there"
_RUNS_IT = r"tierkeep/run\.py|tierkeep-check|(^|[^[:alnum:]/.-])tierkeep [a-z]+"
_USES_TOOLS = re.compile(rb"\b(memory_(save|load|log|recall)|dev_commit|finish_step)\b")


def _below(repo: Repo, folder: str) -> list[str]:
    return sorted(
        os.path.relpath(os.path.join(parent, name), repo.root).replace(os.sep, "/")
        for parent, _, names in os.walk(repo.path(folder))
        for name in names
    )


def configuration(repo: Repo) -> list[str]:
    """The files that only Tierkeep reads."""
    found = [*_below(repo, PACK), *rule_files.names(repo)]
    return found + [cron_file.FILE] * os.path.isfile(repo.path(cron_file.FILE))


def memory(repo: Repo, policy: Policy) -> dict[str, str]:
    found = {policy.memory_root: "the agents' memory"}
    found = found if os.path.exists(repo.path(policy.memory_root)) else {}
    places = {repo.state_path(name): what for name, what in _HOLDS_MEMORY.items()}
    places |= dict.fromkeys(map(repo.shared_state_path, ("discarded", "recording")), _DISCARDED)
    for path, what in places.items():
        if os.path.isfile(path) or files.list_dir(path):
            found[repo.relative(path) or path] = what
    return found


def broken(
    repo: Repo, policy: Policy, changed: Collection[str], kept: Collection[str]
) -> dict[str, str]:
    """The files that stay and count on Tierkeep, each with what becomes of it."""
    found = {path: _BREAKS[path] for path in kept if path in _BREAKS}
    for folder, why in _FOLDERS_BREAK.items():
        found.update({path: why for path in kept if path.startswith(folder)})
    elsewhere = [f":(exclude,literal){folder}" for folder in (policy.memory_root, PACK)]
    search = ("grep", "-lIzE", "--untracked", "-e", _RUNS_IT, "--", ".", ":!*.md", *elsewhere)
    for path in processes.git_listing(repo.root, *search):
        if path not in changed:
            found.setdefault(path, RUNS_TIERKEEP)
    for path in [*_below(repo, ".github/agents"), *_below(repo, ".github/skills")]:
        if path not in changed and _USES_TOOLS.search(plain_file(repo, path) or b""):
            found.setdefault(path, "it tells agents to use tools that will not be there")
    return dict(sorted(found.items()))
