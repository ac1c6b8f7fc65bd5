"""`tierkeep init`: put the pack in a repository, and overwrite nothing that a person wrote."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field

from tierkeep import __version__
from tierkeep.governance import instructions
from tierkeep.governance.constitution import FILE as CONSTITUTION
from tierkeep.install import (
    archive,
    compiler,
    entries,
    ignoring,
    instructing,
    layout,
    mcpconfig,
    namesakes,
    prettyjson,
    teams,
)
from tierkeep.memory import per_clone, saving, store
from tierkeep.policy import agents, current, hookflows
from tierkeep.policy.model import Policy
from tierkeep.workspace import (
    adoption,
    baseline,
    decoding,
    files,
    jsontext,
    libraries,
    sharing,
    sources,
)
from tierkeep.workspace.digests import text_digest
from tierkeep.workspace.errors import Refusal, newer_format
from tierkeep.workspace.repo import Repo

MANIFEST_VERSION = 1
_EDITED = "it has been edited. To get ours, delete it and run `tierkeep init` again"
_THEIRS = "it is your own skill, so ours of that name is left out. To get both, rename yours"


@dataclass
class Report:
    """`kept` and `failed` give the reason for each path."""

    created: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    untracked: list[str] = field(default_factory=list)
    suggest_team: bool = False


class _Plan:
    """What is to be written. `digests` are of what init wrote last, and so may write over."""

    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self.report = Report()
        self.writes: dict[str, bytes] = {}
        manifest = jsontext.read_object(repo.path(layout.MANIFEST))
        if manifest.get("version", MANIFEST_VERSION) != MANIFEST_VERSION:
            raise newer_format(layout.MANIFEST, manifest["version"])
        listed = manifest.get("files")
        self.digests: dict[str, str] = listed if isinstance(listed, dict) else {}
        self.team_skills: dict[str, str] = {}

    def read(self, path: str) -> bytes | None:
        place = self.repo.path(path)
        if self.repo.relative(place) is None:
            raise Refusal(f"Nothing was written: {path} leads out of the repository, by a link.")
        while not os.path.lexists(place):
            place = os.path.dirname(place)
        if os.path.isdir(place) == (place == self.repo.path(path)):
            kind = "a folder" if os.path.isdir(place) else "not a folder"
            raise Refusal(f"Nothing was written: {place} is {kind}, and {path} must go there.")
        return files.read(self.repo.path(path))

    def derived(self, path: str, data: bytes) -> None:
        """A file that only we write. A formatter may have laid it out anew."""
        before = self.read(path)
        if before is None or not _says_the_same(path, before, data):
            self.writes[path] = data

    def shipped(self, path: str, data: bytes) -> None:
        before = self.read(path)
        if before is not None and _says_the_same(path, before, data):
            self.digests[path] = text_digest(data)
        elif before is None or text_digest(before) == self.digests.get(path):
            self.writes[path], self.digests[path] = data, text_digest(data)
        else:
            self.report.kept[path] = _EDITED

    def mcp_server(self) -> None:
        before, ours = self.read(layout.MCP), entries.mcp_server()
        key = f"{layout.MCP}#{mcpconfig.SERVER}"
        try:
            there = mcpconfig.servers(before).get(mcpconfig.SERVER)
        except ValueError as error:
            self.report.failed[layout.MCP] = f"{error}. Mend it and run `tierkeep init` again"
            return
        if there not in (None, ours) and _digest_of(there) != self.digests.get(key):
            self.report.kept[layout.MCP] = "its server `tierkeep` has been edited"
            return
        self.digests[key] = _digest_of(ours)
        if there != ours:
            self.writes[layout.MCP] = mcpconfig.with_server(before, ours)

    def carry_out(self) -> None:
        manifest = {"version": MANIFEST_VERSION, "files": dict(sorted(self.digests.items()))}
        if self.team_skills:
            manifest[namesakes.KEY] = sorted(self.team_skills)
        self.derived(layout.MANIFEST, prettyjson.dump(manifest))
        # The hooks go last, so that a run cut short switches on nothing that is half there.
        for path in sorted(self.writes, key=lambda p: (p == layout.HOOKS, p != current.SOURCE, p)):
            real = os.path.realpath(self.repo.path(path))
            (self.report.updated if os.path.exists(real) else self.report.created).append(path)
            source = current.SOURCE if path == current.COMPILED else None
            baseline.write(self.repo, path, self.writes[path], made_from=source)


def _digest_of(value: object) -> str:
    return text_digest(json.dumps(value, sort_keys=True).encode())


def _says_the_same(path: str, first: bytes, second: bytes) -> bool:
    if path.endswith(".json"):
        try:
            return bool(json.loads(first) == json.loads(second))
        except (ValueError, RecursionError):
            return False
    return first == second or (path != layout.ENGINE and text_digest(first) == text_digest(second))


def _refuse_downgrade(plan: _Plan) -> None:
    there = archive.version_in(plan.read(layout.ENGINE) or b"")
    if there and archive.is_newer(there, __version__):
        raise Refusal(
            f"Nothing was written: this repository has Tierkeep {there}, and this is "
            f"{__version__}. Upgrade, or use the repository's own: {plan.repo.command('init')}"
        )


def _with_setting(plan: _Plan, source: bytes, flag: str, default: str, wanted: str) -> bytes:
    """The policy with one line changed, and that only from its default."""
    text, encoding = decoding.decode(source)
    if text.count(default) != 1:
        problem = f"it has no line `{default}` to change. For {flag}, set `{wanted}` yourself"
        plan.report.failed[current.SOURCE] = problem
        return source
    plan.writes[current.SOURCE] = encoding.encode(text.replace(default, wanted))
    return plan.writes[current.SOURCE]


def _with_flags(plan: _Plan, source: bytes, solo: bool, team: bool) -> bytes:
    policy = Policy(compiler.compile_policy(source))
    if solo and policy.protected_branches:
        lists = ("protected_branches: [main, master]", "protected_branches: []")
        source = _with_setting(plan, source, "--solo", *lists)
    if team and agents.DEFAULT not in policy.per_clone:
        source = _with_setting(plan, source, "--team", "per_clone: []", "per_clone: [default]")
    return source


def _with_constitution(plan: _Plan, source: bytes) -> bytes:
    """The policy with lines added that switch it on, unless it is on."""
    if "constitution" in compiler.compile_policy(source).get("parts", {}):
        return source
    text, encoding = decoding.decode(source)
    lines = ["", "constitution:", f"  file: {CONSTITUTION}", "  limit: 4096 # bytes", ""]
    wanted = encoding.encode(text + decoding.newline_of(text).join(lines))
    try:
        compiler.compile_policy(wanted)
    except Refusal:
        problem = f"no lines can be added. Set `constitution: {{file: {CONSTITUTION}}}` yourself"
        plan.report.failed[current.SOURCE] = problem
        return source
    plan.writes[current.SOURCE] = wanted
    return wanted


def _plan_constitution(plan: _Plan, policy: Policy, pack: dict[str, bytes]) -> list[str]:
    """The template is only a start, so no later one replaces it. Returns what git must track."""
    if not (part := policy.part("constitution")):
        return []
    if plan.read(part["file"]) is None:
        plan.writes[part["file"]] = pack["safety/templates/constitution.md"]
    return [part["file"], instructions.FILE]


def _instruct(repo: Repo, policy: Policy, report: Report, now: float) -> None:
    existed = os.path.exists(repo.path(instructions.FILE))
    try:
        if instructing.update(repo, policy, now):
            (report.updated if existed else report.created).append(instructions.FILE)
    except Refusal as refusal:
        report.failed[instructions.FILE] = str(refusal)


def init(
    repo: Repo,
    now: float,
    *,
    ci: bool = False,
    solo: bool = False,
    team: bool = False,
    constitution: bool = False,
) -> Report:
    plan, pack = _Plan(repo), sources.pack()
    _refuse_downgrade(plan)
    source = plan.read(current.SOURCE)
    if source is None:
        source = plan.writes[current.SOURCE] = pack["safety/policy.yml"]
    if solo or team:
        source = _with_flags(plan, source, solo, team)
    if constitution:
        source = _with_constitution(plan, source)
    plan.team_skills = namesakes.find(repo, pack, plan.digests)
    plan.report.kept.update(dict.fromkeys(plan.team_skills.values(), _THEIRS))
    compiled = compiler.compile_policy(source, hookflows.read(repo), plan.team_skills)
    memory = store.Memory(repo, Policy(compiled), agents.DEFAULT)
    plan.read(memory.path("core.md"))
    plan.derived(current.COMPILED, prettyjson.dump(compiled))
    plan.derived(layout.ENGINE, archive.build(sources.everything()))
    shipped = layout.text_files(pack, plan.team_skills)
    if ci or (layout.WORKFLOW in plan.digests and plan.read(layout.WORKFLOW) is not None):
        shipped[layout.WORKFLOW] = pack["safety/workflow.yml"]
    for path, data in shipped.items():
        plan.shipped(path, data)
    plan.mcp_server()
    # Git follows no link, so has no use for these where the memory lies behind one.
    linked = repo.relative(repo.path(memory.policy.memory_root)) != memory.policy.memory_root
    for_git = {} if linked else teams.lines(memory.policy)
    for path, lines in for_git.items():
        plan.derived(path, teams.with_block(plan.read(path), lines))
    governing = _plan_constitution(plan, memory.policy, pack)
    plan.carry_out()
    report = plan.report
    _instruct(repo, memory.policy, report, now)
    report.created += saving.create(memory, now)
    _unignore(repo, memory.policy, [*shipped, *layout.OTHER_FILES, *for_git, *governing], report)
    for name in memory.policy.per_clone:
        per_clone.keep(store.Memory(repo, memory.policy, name), now)
    report.untracked = teams.untrack(repo, memory.policy)
    sharing.register_driver(repo)
    report.suggest_team = not memory.policy.per_clone and teams.has_several_authors(repo)
    if problem := adoption.refresh(repo):
        report.failed[layout.LAUNCHER] = problem
    adoption.note_interpreter(repo)
    libraries.remember(repo)
    return report


def _unignore(repo: Repo, policy: Policy, paths: list[str], report: Report) -> None:
    had_one = os.path.exists(repo.path(".gitignore"))
    paths = [*paths, *ignoring.memory_files(policy, store.names(repo, policy))]
    for name in ignoring.unignore(repo, paths, policy.memory_root):
        (report.updated if had_one or "/" in name else report.created).append(name)
    for path, source in ignoring.ignored(repo, paths).items():
        report.failed[path] = f"git still ignores it, because of {source}"
