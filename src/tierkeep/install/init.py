"""`tierkeep init`: put the pack in a repository, and overwrite nothing that a person wrote."""

from __future__ import annotations

import os

from tierkeep import __version__
from tierkeep.features.constitution import instructions_block
from tierkeep.features.constitution.document import FILE as CONSTITUTION
from tierkeep.hosts.copilot import pack_layout
from tierkeep.hosts.copilot.constants import SKILL_FOLDERS
from tierkeep.install import (
    git_attributes,
    git_hook,
    gitignore,
    manifest,
    policy_compiler,
)
from tierkeep.install.plan import InstallPlan, InstallReport
from tierkeep.memory import per_clone, save, store
from tierkeep.policy import agents, current, definition_checks, rule_files
from tierkeep.policy.current import COMPILED
from tierkeep.policy.model import Policy
from tierkeep.workspace import (
    engine_copy,
    files,
    libraries,
    merge_driver,
    package_files,
    text_files,
)
from tierkeep.workspace.digests import text_digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import pretty_json

_THEIRS = "it is your own skill, so ours of that name is left out. To get both, rename yours"


def _policy_source(plan: InstallPlan, pack: dict[str, bytes]) -> bytes:
    """A policy that is still the earlier default gives way to this one's."""
    source, ours = plan.read(current.SOURCE), pack[pack_layout.DEFAULT_POLICY]
    earlier = plan.earlier.get(pack_layout.DEFAULT_POLICY)
    if source is None or (earlier and text_digest(source) == text_digest(earlier)):
        plan.derived(current.SOURCE, ours)
    return plan.writes.get(current.SOURCE, source or b"")


def _commit_message(report: InstallReport) -> str:
    if earlier := report.upgraded_from:
        if earlier["version"] == __version__:
            return f"Upgrade Tierkeep {__version__} to build {report.build}"
        return f"Upgrade Tierkeep from {earlier['version']} to {__version__}"
    if pack_layout.ENGINE in report.created:
        return "Add Tierkeep"
    return "Update Tierkeep's pack" if report.created or report.updated or report.removed else ""


def _plan_constitution(plan: InstallPlan, policy: Policy, pack: dict[str, bytes]) -> list[str]:
    """The template is only a start, so no later one replaces it. Returns what git must track."""
    if not (part := policy.constitution):
        return []
    if plan.read(part["file"]) is None:
        plan.writes[part["file"]] = pack[pack_layout.CONSTITUTION_TEMPLATE]
    return [part["file"], instructions_block.FILE]


def _instruct(repo: Repo, policy: Policy, report: InstallReport, now: float) -> None:
    existed = os.path.exists(repo.path(instructions_block.FILE))
    try:
        if instructions_block.update(repo, policy, now):
            (report.updated if existed else report.created).append(instructions_block.FILE)
    except Refusal as refusal:
        report.failed[instructions_block.FILE] = str(refusal)


def init(
    repo: Repo,
    now: float,
    *,
    ci: bool = False,
    solo: bool = False,
    team: bool = False,
    constitution: bool = False,
    pre_commit: bool = False,
) -> InstallReport:
    plan, pack = InstallPlan(repo), package_files.pack_files()
    manifest.refuse_newer(repo, "init")
    source = _policy_source(plan, pack)
    if solo or team:
        source = with_flags(plan, source, solo, team)
    if constitution:
        source = with_constitution(plan, source)
    team_skills = _find_team_skills(repo, pack, plan.manifest.files)
    plan.manifest.team_skills = list(team_skills)
    plan.report.kept.update(dict.fromkeys(team_skills.values(), _THEIRS))
    compiled = policy_compiler.compile_policy(source, rule_files.read(repo), team_skills)
    memory = store.AgentMemory(repo, Policy(compiled), agents.DEFAULT)
    plan.read(memory.path("core.md"))
    plan.derived(current.COMPILED, pretty_json.dump(compiled))
    plan.engine(package_files.engine_files())
    shipped = pack_layout.text_files(pack, team_skills)
    if ci or (
        pack_layout.WORKFLOW in plan.manifest.files and plan.read(pack_layout.WORKFLOW) is not None
    ):
        shipped[pack_layout.WORKFLOW] = pack[pack_layout.WORKFLOW_SOURCE]
    for path, data in shipped.items():
        plan.shipped(path, data)
    plan.retire_all_but(shipped)
    plan.mcp_server()
    # Git follows no link, so has no use for these where the memory lies behind one.
    linked = repo.relative(repo.path(memory.policy.memory_root)) != memory.policy.memory_root
    for_git = {} if linked else git_attributes.lines(memory.policy)
    for path, lines in for_git.items():
        plan.derived(path, git_attributes.with_block(plan.read(path), lines))
    governing = _plan_constitution(plan, memory.policy, pack)
    plan.carry_out()
    report = plan.report
    _instruct(repo, memory.policy, report, now)
    report.created += save.create(memory, now)
    _unignore(
        repo, memory.policy, [*shipped, *pack_layout.OTHER_FILES, *for_git, *governing], report
    )
    for name in memory.policy.per_clone:
        per_clone.sync_backups(store.AgentMemory(repo, memory.policy, name), now)
    report.untracked = git_attributes.untrack(repo, memory.policy)
    merge_driver.register_driver(repo)
    report.suggest_team = not memory.policy.per_clone and git_attributes.has_several_authors(repo)
    if problem := engine_copy.refresh(repo):
        report.failed[pack_layout.LAUNCHER] = problem
    engine_copy.record_interpreter(repo)
    libraries.record_interpreter(repo)
    report.commit_message = _commit_message(report)
    git_hook.bring_up_to_date(plan, pack, wanted=pre_commit)
    return report


def _unignore(repo: Repo, policy: Policy, paths: list[str], report: InstallReport) -> None:
    had_one = os.path.exists(repo.path(".gitignore"))
    paths = [*paths, *gitignore.memory_files(policy, store.agents_with_memory(repo, policy))]
    for name in gitignore.unignore(repo, paths, policy.memory_root):
        (report.updated if had_one or "/" in name else report.created).append(name)
    for path, source in gitignore.ignored(repo, paths).items():
        report.failed[path] = f"git still ignores it, because of {source}"


def _with_setting(plan: InstallPlan, source: bytes, flag: str, default: str, wanted: str) -> bytes:
    """The policy with one line changed, and that only from its default."""
    text, encoding = text_files.decode(source)
    if text.count(default) != 1:
        problem = f"it has no line `{default}` to change. For {flag}, set `{wanted}` yourself"
        plan.report.failed[current.SOURCE] = problem
        return source
    plan.writes[current.SOURCE] = encoding.encode(text.replace(default, wanted))
    return plan.writes[current.SOURCE]


def with_flags(plan: InstallPlan, source: bytes, solo: bool, team: bool) -> bytes:
    policy = Policy(policy_compiler.compile_policy(source))
    if solo and policy.protected_branches:
        lists = ("protected_branches: [main, master]", "protected_branches: []")
        source = _with_setting(plan, source, "--solo", *lists)
    if team and agents.DEFAULT not in policy.per_clone:
        source = _with_setting(plan, source, "--team", "per_clone: []", "per_clone: [default]")
    return source


def with_constitution(plan: InstallPlan, source: bytes) -> bytes:
    """The policy with lines added that switch it on, unless it is on."""
    if "constitution" in policy_compiler.compile_policy(source).get("parts", {}):
        return source
    text, encoding = text_files.decode(source)
    lines = ["", "constitution:", f"  file: {CONSTITUTION}", "  limit: 4096 # bytes", ""]
    wanted = encoding.encode(text + text_files.newline_of(text).join(lines))
    try:
        policy_compiler.compile_policy(wanted)
    except Refusal:
        problem = f"no lines can be added. Set `constitution: {{file: {CONSTITUTION}}}` yourself"
        plan.report.failed[current.SOURCE] = problem
        return source
    plan.writes[current.SOURCE] = wanted
    return wanted


def _find_team_skills(
    repo: Repo, pack: dict[str, bytes], installed: dict[str, str]
) -> dict[str, str]:
    """The file of each, by its name. An edit does not make a skill of ours the team's."""
    compiled = files.read(repo.path(COMPILED)) or b""
    found: dict[str, str] = {}
    for path in definition_checks.skill_paths(repo, SKILL_FOLDERS):
        name = path.split("/")[-2]
        ours = f"{definition_checks.SKILLS}/{name}/SKILL.md"
        if (shipped := pack.get(f"skills/{name}/SKILL.md")) is None or ours in installed:
            continue
        # Where the manifest is lost, the compiled policy still knows which were ours.
        protected = f'"/{definition_checks.SKILLS}/{name}/"'.encode() in compiled and not installed
        if not protected and text_digest(files.read(repo.path(path)) or b"") != text_digest(
            shipped
        ):
            found.setdefault(name, path)
    return found
