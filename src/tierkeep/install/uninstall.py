"""Removes what `init` added, keeps all that people and agents wrote, and reports what is left."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from tierkeep.features.constitution import instructions_block
from tierkeep.features.cron import cron_file
from tierkeep.hosts import hook_entries, mcp_config, pack_layout, setup
from tierkeep.install import (
    engine_zip,
    git_attributes,
    git_hook,
    gitignore,
    manifest,
    memory_layout,
    other_tools,
    plan,
)
from tierkeep.install.manifest import same_content
from tierkeep.install.plan import read_regular_file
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
# The entries of the local state that hold memory, which therefore stay.
_MEMORY_IN_STATE = {
    "journal": "the history of writes",
    "waiting": "saves that wait, which are written once Tierkeep is back",
    "per-clone": "a spare copy of this clone's own tiers",
    "aside": "versions that the guard quarantined",
    "requests": "requests to a person",
    "carried.json": "memory that a git step held when it was cut short",
    "undelivered": "memory that a git step could not restore",
    "servers": "the working state of servers that use the library",
}
_DISCARDED = "what git steps discarded, secrets too. Its commits are under refs/tierkeep/kept"
_BROKEN_FILES = {
    pack_layout.HOOKS: "in other clones its entries for Tierkeep will hold calls up. Take them out",
    pack_layout.MCP: "its server `tierkeep` will not start. Take it out",
    pack_layout.LAUNCHER: "it has no engine to start. Delete it",
    pack_layout.EXTENSION: "it has no tools to offer. Delete its folder",
    cron_file.FILE: "nothing runs its jobs. Stop `cron serve`, and take `cron tick` out of crontab",
}
_BROKEN_FOLDERS = {
    f"{rule_files.FOLDER}/": "nothing enforces this rule",
    f"{PIPELINES}/": "nothing runs this pipeline",
}
_RUNS_TIERKEEP = "it runs Tierkeep, which will not be there"
_COMMAND_REGEX = r"tierkeep/run\.py|tierkeep-check|(^|[^[:alnum:]/.-])tierkeep [a-z]+"
_USES_TOOLS = re.compile(rb"\b(memory_(save|load|log|recall)|dev_commit|finish_step)\b")


@dataclass
class UninstallReport:
    """`updated` lists files that lost our lines. The mappings give a reason for each path."""

    removed: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    memory: dict[str, str] = field(default_factory=dict)


class _UninstallPlan:
    """`changes` maps each file of the work tree to its new content, or to None to remove it."""

    def __init__(self, repo: Repo, policy: Policy) -> None:
        self.repo, self.policy, self.report = repo, policy, UninstallReport()
        self.manifest = manifest.InstallManifest(repo)
        ours = package_files.pack_files()
        self.packs = (ours, engine_zip.read_pack(read_regular_file(repo, pack_layout.ENGINE)))
        copied = [pack_layout.shipped_by(pack, self.manifest.skill_folders) for pack in self.packs]
        self.shipped = [pack_layout.text_files(ours), *copied]
        hosts = setup.named(self.manifest.hosts)
        self.host_files = [f for host in hosts for f in host.shared_files(self.manifest.is_private)]
        self.changes: dict[str, bytes | None] = {}
        # These edits can be undone, since our block there may contain somebody's words.
        self.journalled: list[FileWrite] = []
        self.personal_ignores: bytes | None = None  # The new content of git's info/exclude.
        self.git_hooks: list[str] = []
        self.driver = False

    def _remove_if_unedited(self, path: str, versions: list[bytes | None]) -> None:
        """Remove a file only if it is one of `versions`, or is generated and as it was written."""
        data = read_regular_file(self.repo, path)
        if data is None:
            if os.path.lexists(self.repo.path(path)):
                self.report.kept[path] = "it is a link, lies behind one, or is no file"
            return
        generated = path in (pack_layout.HOOKS, pack_layout.ATTRIBUTES, pack_layout.LAUNCHER)
        as_written = generated and text_digest(data) == self.manifest.files.get(path)
        if as_written or any(same_content(path, data, v) for v in versions if v is not None):
            self.changes[path] = None
        else:
            self.report.kept[path] = "it has been edited, or is your own"

    def plan_pack_files(self) -> None:
        for path in sorted({path for shipped in self.shipped for path in shipped}):
            self._remove_if_unedited(path, [shipped.get(path) for shipped in self.shipped])
        for path in set(self.manifest.files) - {*self.changes, *self.report.kept, manifest.SERVER}:
            if read_regular_file(self.repo, path) is not None:
                self.report.kept[path] = "the manifest names it, but no engine here ships it"
        templates = {current.SOURCE: pack_layout.DEFAULT_POLICY}
        if self.policy.constitution:
            templates[self.policy.constitution["file"]] = pack_layout.CONSTITUTION_TEMPLATE
        for path, name in templates.items():
            shipped_as = [pack[name] for pack in self.packs if name in pack]
            hidden = f"root: {other_tools.HIDDEN_ROOT}".encode()
            shipped_as += [data.replace(b"root: data/agents", hidden) for data in shipped_as]
            self._remove_if_unedited(path, [*shipped_as, *map(pack_layout.for_upgrade, shipped_as)])
        for path in (
            current.COMPILED,
            pack_layout.ENGINE,
            pack_layout.MANIFEST,
            pack_layout.README,
        ):
            self._remove_if_unedited(path, [read_regular_file(self.repo, path)])

    def _linked_file(self, path: str) -> tuple[str, bytes | None]:
        """Read a file that people edit too, following a link in the work tree as `init` does."""
        path = self.repo.relative(self.repo.path(path)) or path
        return path, read_regular_file(self.repo, path)

    def plan_host_settings(self) -> None:
        for name in self.manifest.mcp_files:
            self._plan_mcp_server(name)
        for file in self.host_files:
            path, data = self._linked_file(file.path)
            try:
                self._plan_edit(path, data, file.without_ours(data or b""))
            except ValueError as error:
                self.report.kept[path] = f"it cannot be read: {error}"

    def _plan_mcp_server(self, name: str) -> None:
        path, data = self._linked_file(name)
        try:
            installed = mcp_config.servers(data).get(mcp_config.SERVER)
        except ValueError as error:
            if b"tierkeep" in (data or b""):
                self.report.kept[path] = f"it cannot be read: {error}"
            return
        if installed is None or data is None:
            return
        listed = self.manifest.files.get(manifest.SERVER)
        if installed == hook_entries.mcp_server() or manifest.server_digest(installed) == listed:
            self.changes[path] = mcp_config.without_server(data, self.manifest.mcp_before)
        else:
            self.report.kept[path] = "its server `tierkeep` has been edited"

    def _plan_edit(self, path: str, before: bytes | None, after: bytes | None) -> None:
        if before is not None and after != before:
            self.changes[path] = after

    def _plan_instructions(self) -> None:
        default_policy = Policy(jsontext.loads(self.packs[0]["safety/policy.json"].decode()))
        try:
            wanted = instructions_block.pending_content(self.repo, default_policy)
        except Refusal as refusal:
            self.report.kept[instructions_block.FILE] = str(refusal).rstrip(".")
            return
        path, data = self._linked_file(instructions_block.FILE)
        if wanted is not None and data is not None:
            # The file that a link leads to is a person's, even with nothing in it.
            self.changes[path] = wanted if wanted or path != instructions_block.FILE else None
            self.journalled.append(FileWrite(path, data, wanted))

    def plan_blocks(self) -> None:
        repo, policy = self.repo, self.policy
        with_blocks = list(git_attributes.managed_lines(policy))
        settings, content = other_tools.LINT_SETTINGS
        if read_regular_file(repo, settings := f"{policy.memory_root}/{settings}") == content:
            self.changes[settings] = None
        for name in [*with_blocks, *other_tools.IGNORE_FILES.values()]:
            path, data = self._linked_file(name)
            rest = git_attributes.without_block(
                data or b"", policy.memory_root, keep_lines=name.endswith(".gitignore")
            )
            self._plan_edit(path, data, rest or None)
        self._plan_instructions()
        unignored = [path for shipped in self.shipped for path in shipped]
        unignored += [*pack_layout.OTHER_FILES, *with_blocks, instructions_block.FILE]
        unignored += [*self.manifest.mcp_files, *[file.path for file in self.host_files]]
        if policy.constitution:
            unignored.append(policy.constitution["file"])
        unignored += gitignore.memory_files(policy, store.agents_with_memory(repo, policy))
        if repo.git_dir and (own := files.read(gitignore.personal_file(repo))):
            after = gitignore.without_our_lines(own, "", unignored, policy.memory_root)
            self.personal_ignores = None if after == own else after or b""
        for base in gitignore.parent_folders(unignored):
            path = f"{base}.gitignore"
            if data := self.changes.get(path) or read_regular_file(self.repo, path):
                after = gitignore.without_our_lines(data, base, unignored, policy.memory_root)
                self._plan_edit(path, data, after)

    def plan_git_hook_and_driver(self) -> None:
        """All worktrees share these, so they stay while another worktree has the pack."""
        repo, hook = self.repo, git_hook.hook_path(self.repo)
        # The pre-commit framework moves a hook that it finds to the second name.
        hooks = [p for p in (hook, f"{hook}.legacy") if git_hook.is_ours(p, *self.packs)]
        names = {git_hook.display_name(repo, path): path for path in hooks}
        for name in [n for n in names if not (n.startswith(".git/") or os.path.isabs(n))]:
            self.changes[name] = None
            del names[name]
        if os.path.isfile(hook) and not hooks and b"tierkeep" in (files.read(hook) or b""):
            self.report.kept[git_hook.display_name(repo, hook)] = (
                "it is your own hook, or is edited"
            )
            self.report.broken[git_hook.display_name(repo, hook)] = _RUNS_TIERKEEP
        driver = merge_driver.driver_is_ours(repo)
        shared = [*names, _DRIVER] if driver else list(names)
        if others := uninstall_cleanup.others_with_the_pack(repo):
            why = f"the worktree {others[0]} still has the pack"
            self.report.kept.update(dict.fromkeys(shared, why))
        else:
            self.git_hooks, self.driver = list(names.values()), driver
            self.report.removed += shared

    def _report_list(self, path: str) -> list[str]:
        return self.report.removed if self.changes[path] is None else self.report.updated

    def complete_report(self) -> None:
        repo, report = self.repo, self.report
        for path in self.changes:
            self._report_list(path).append(path)
        if os.path.exists(repo.state_path("engine.zip")):
            report.removed.append(".git/tierkeep#engine-and-caches")
        report.removed.sort()
        for path in _configuration_files(repo):
            if path not in self.changes:
                report.kept.setdefault(path, "it is yours")
        report.broken |= _broken_files(repo, self.policy, self.changes, report.kept)
        report.memory = _remaining_memory(repo, self.policy)

    def _write(self, path: str, data: bytes | None) -> None:
        if data is None:
            plan.remove_file(self.repo, path)
        else:
            baseline.record_trusted_write(self.repo, path, data)
            files.write(self.repo.path(path), data)

    def _write_ignore_files(self, paths: list[str]) -> None:
        """Undo the edits if they expose a file, since one of our lines may be all that hides it."""
        before = {path: read_regular_file(self.repo, path) for path in paths}
        visible = gitignore.untracked_files(self.repo)
        for path in paths:
            self._write(path, self.changes[path])
        if exposed := sorted(gitignore.untracked_files(self.repo) - visible):
            for path, data in before.items():
                self._write(path, data)
                self._report_list(path).remove(path)
                self.report.kept[path] = f"without our lines git would not ignore {exposed[0]}"

    def apply(self) -> None:
        ignore_files = [path for path in self.changes if path.endswith(".gitignore")]
        if ignore_files:
            self._write_ignore_files(ignore_files)
        if self.personal_ignores is not None:
            files.write(gitignore.personal_file(self.repo), self.personal_ignores)
        if self.driver:
            merge_driver.unregister_driver(self.repo)
        for path in self.git_hooks:
            files.remove(path)
        # The engine goes last, so that an interrupted run can be repeated.
        first = (pack_layout.HOOKS, pack_layout.MCP)
        last = {*pack_layout.OTHER_FILES, pack_layout.LAUNCHER}.difference(first)
        for path in sorted(self.changes, key=lambda p: (p not in first, p in last)):
            if path not in ignore_files:
                self._write(path, self.changes[path])
        uninstall_cleanup.clear(self.repo)


def _files_below(repo: Repo, folder: str) -> list[str]:
    return sorted(
        os.path.relpath(os.path.join(parent, name), repo.root).replace(os.sep, "/")
        for parent, _, names in os.walk(repo.path(folder))
        for name in names
    )


def _configuration_files(repo: Repo) -> list[str]:
    """The files that only Tierkeep reads."""
    found = [*_files_below(repo, PACK), *rule_files.names(repo)]
    return [*found, cron_file.FILE] if os.path.isfile(repo.path(cron_file.FILE)) else found


def _remaining_memory(repo: Repo, policy: Policy) -> dict[str, str]:
    found = {}
    if os.path.exists(repo.path(policy.memory_root)):
        found[policy.memory_root] = "the agents' memory"
    places = {repo.state_path(name): what for name, what in _MEMORY_IN_STATE.items()}
    places[repo.local_path("memory")] = (
        "this clone's local memory, which is also copied to the work tree"
    )
    places |= dict.fromkeys(map(repo.shared_state_path, ("discarded", "recording")), _DISCARDED)
    for path, what in places.items():
        if os.path.isfile(path) or files.list_dir(path):
            found[repo.relative(path) or path] = what
    return found


def _broken_files(
    repo: Repo, policy: Policy, changed: Collection[str], kept: Collection[str]
) -> dict[str, str]:
    """The files that stay but depend on Tierkeep, each with what stops working."""
    found = {path: _BROKEN_FILES[path] for path in kept if path in _BROKEN_FILES}
    for folder, why in _BROKEN_FOLDERS.items():
        found.update({path: why for path in kept if path.startswith(folder)})
    elsewhere = [f":(exclude,literal){folder}" for folder in (policy.memory_root, PACK)]
    search = ("grep", "-lIzE", "--untracked", "-e", _COMMAND_REGEX, "--", ".", ":!*.md", *elsewhere)
    for path in processes.git_listing(repo.root, *search):
        if path not in changed:
            found.setdefault(path, _RUNS_TIERKEEP)
    for path in [*_files_below(repo, ".github/agents"), *_files_below(repo, ".github/skills")]:
        if path not in changed and _USES_TOOLS.search(read_regular_file(repo, path) or b""):
            found.setdefault(path, "it tells agents to use tools that will not be there")
    return dict(sorted(found.items()))


def _was_set_up(repo: Repo) -> bool:
    places = (repo.path(PACK), repo.path(pack_layout.HOOKS), *repo.launchers())
    return any(map(os.path.lexists, places))


def uninstall(repo: Repo, now: float, *, dry_run: bool) -> UninstallReport:
    if not _was_set_up(repo):
        return UninstallReport()
    manifest.refuse_newer(repo, "uninstall")
    policy = current.load(repo)
    if not dry_run:
        for name in policy.per_clone:
            per_clone.sync_backups(store.AgentMemory(repo, policy, name), now)
        memory_layout.copy_to_work_tree(repo, policy, now)
    # The writer completes a save that a crash cut short.
    with Writer(repo) as writer:
        removal = _UninstallPlan(repo, policy)
        removal.plan_pack_files()
        removal.plan_host_settings()
        removal.plan_blocks()
        removal.plan_git_hook_and_driver()
        removal.complete_report()
        if not dry_run:
            if removal.journalled:
                writer.record("instructions", removal.journalled, now)
            removal.apply()
    return removal.report
