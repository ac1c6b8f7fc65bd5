"""Installs or upgrades the pack in a repository, and overwrites nothing that a person wrote."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tierkeep import __version__
from tierkeep.features.constitution import instructions_block
from tierkeep.features.constitution.document import FILE as CONSTITUTION
from tierkeep.hosts import pack_layout
from tierkeep.hosts.constants import SKILL_FOLDERS
from tierkeep.install import (
    git_attributes,
    git_hook,
    gitignore,
    host_files,
    manifest,
    memory_layout,
    other_tools,
    policy_compiler,
    private,
    skill_choice,
)
from tierkeep.install.plan import InstallPlan, InstallReport
from tierkeep.memory import per_clone, save, store
from tierkeep.policy import agents, current, definition_checks, layout, rule_files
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

_STAYS_IGNORED = (
    "{} has settings of yours, so git goes on ignoring it. Teammates get our part of it by running "
    "`tierkeep init`."
)
_TEAM_SKILL = "it is your own skill, so ours of that name is left out. To get both, rename yours"


def init(
    repo: Repo,
    now: float,
    *,
    ci: bool = False,
    solo: bool = False,
    team: bool = False,
    constitution: bool = False,
    pre_commit: bool = False,
    memory: memory_layout.Choice = None,
    is_private: bool = False,
    dry_run: bool = False,
    hosts: Sequence[str] = (),
) -> InstallReport:
    """`memory` is the layout that a person has asked for."""
    plan, pack = InstallPlan(repo, is_dry_run=dry_run), package_files.pack_files()
    manifest.refuse_newer(repo, "init")
    source = _policy_source(plan, pack)
    if solo or team:
        source = _with_flags(plan, source, solo, team)
    if constitution:
        source = _with_constitution(plan, source)
    team_skills = _find_team_skills(repo, pack, plan.manifest.files)
    plan.manifest.team_skills = list(team_skills)
    plan.report.kept.update(dict.fromkeys(team_skills.values(), _TEAM_SKILL))
    compiled = policy_compiler.compile_policy(source, rule_files.read(repo), team_skills)
    policy = Policy(compiled)
    change = memory_layout.LayoutChange(plan, policy, memory, team=team)
    default = store.AgentMemory(repo, policy, agents.DEFAULT)
    plan.read(default.path("core.md"))  # This refuses now if the memory could not be written.
    plan.add_generated(current.COMPILED, pretty_json.dump(compiled))
    report, was_private = plan.report, os.path.exists(layout.private_marker(repo))
    report.private = policy.is_private = plan.manifest.is_private = is_private
    report.hosts = plan.manifest.hosts = sorted({*plan.manifest.hosts, *hosts})
    report.advice += host_files.suggestions(repo, report.hosts)
    plan.manifest.unused_skills = skill_choice.unused(repo, policy, plan.manifest.files)
    if was_private and not is_private and not dry_run:
        private.end(plan)
    for_git = [
        *_plan_pack(plan, pack, policy, ci=ci),
        *host_files.plan_settings(plan, was_private=was_private),
        *_plan_git_attributes(plan, policy),
        *_plan_constitution(plan, policy, pack),
    ]
    if is_private:
        private.prepare(plan, policy.memory_root, for_git)
        report.advice += other_tools.private_advice(repo)
    else:
        report.ignored = host_files.personal_files(plan)
        for_git = [path for path in for_git if path not in report.ignored]
        report.advice += [_STAYS_IGNORED.format(path) for path in report.ignored]
        other_tools.plan_ignore_files(plan, policy.memory_root, for_git)
        size = len(plan.writes.get(pack_layout.ENGINE) or plan.read(pack_layout.ENGINE) or b"")
        if was_private or plan.read(pack_layout.ENGINE) is None:
            report.advice += filter(None, [other_tools.size_advice(repo, size)])
    plan.apply()
    if was_private and not is_private:  # To git, they are all new.
        report.created = list(dict.fromkeys([*report.created, *for_git, default.path("core.md")]))
        report.updated = [path for path in report.updated if path not in report.created]
    if dry_run:
        core = default.path("core.md")
        report.created += [core] if plan.read(core) is None else []
        ignored_by = gitignore.find_ignored(repo, [] if is_private else [*for_git, core]).values()
        report.updated += sorted({name for name in ignored_by if name.endswith(".gitignore")})
        git_hook.update(plan, pack, wanted=pre_commit)
        return report

    if not is_private:
        _update_instructions(repo, policy, report, now)
    change.apply(now)
    report.created += [path for path in save.create(default, now) if not policy.is_view(path)]
    if not is_private:
        _unignore(repo, policy, for_git, report)
    elif shown := sorted(gitignore.untracked_files(repo).intersection(for_git)):
        report.failed[shown[0]] = "git does not ignore it, since a .gitignore lets it in"
    for name in policy.per_clone:
        per_clone.sync_backups(store.AgentMemory(repo, policy, name), now)
    report.untracked += git_attributes.untrack(repo, policy)
    merge_driver.register_driver(repo)
    is_all_tracked = not (policy.local_memory or policy.per_clone)
    report.suggest_team = is_all_tracked and git_attributes.has_several_authors(repo)
    if problem := engine_copy.refresh(repo):
        report.failed[pack_layout.LAUNCHER] = problem
    engine_copy.record_interpreter(repo)
    libraries.record_interpreter(repo)
    report.commit_message = "" if is_private else _commit_message(report)
    git_hook.update(plan, pack, wanted=pre_commit)
    return report


def _policy_source(plan: InstallPlan, pack: dict[str, bytes]) -> bytes:
    """The team's policy.yml. One that is still the previous default is replaced by this one's."""
    source = plan.read(current.SOURCE)
    previous = plan.previous_pack.get(pack_layout.DEFAULT_POLICY)
    default = pack[pack_layout.DEFAULT_POLICY]
    earlier = [previous, pack_layout.for_upgrade(previous)] if previous else []
    if source is None:
        has_memory = os.path.isdir(plan.repo.path("data/agents"))
        if not has_memory and (generator := other_tools.site_generator(plan.repo)):
            root = other_tools.HIDDEN_ROOT
            default = default.replace(b"root: data/agents", f"root: {root}".encode())
            plan.report.advice.append(f"{generator} would read data/, so the memory is in {root}.")
        plan.add_generated(current.SOURCE, default)
    elif text_digest(source) in map(text_digest, earlier):
        has_new_defaults = pack_layout.for_upgrade(source) != source
        plan.add_generated(
            current.SOURCE, default if has_new_defaults else pack_layout.for_upgrade(default)
        )
    return plan.writes.get(current.SOURCE, source or b"")


def _with_setting(plan: InstallPlan, source: bytes, flag: str, default: str, wanted: str) -> bytes:
    """Replace one line of the policy, but only if it still has its default."""
    text, encoding = text_files.decode(source)
    if text.count(default) != 1:
        problem = f"it has no line `{default}` to change. For {flag}, set `{wanted}` yourself"
        plan.report.failed[current.SOURCE] = problem
        return source
    plan.writes[current.SOURCE] = encoding.encode(text.replace(default, wanted))
    return plan.writes[current.SOURCE]


def _with_flags(plan: InstallPlan, source: bytes, solo: bool, team: bool) -> bytes:
    policy = Policy(policy_compiler.compile_policy(source))
    if solo and policy.protected_branches:
        default = "protected_branches: [main, master]"
        source = _with_setting(plan, source, "--solo", default, "protected_branches: []")
    if team and agents.DEFAULT not in policy.per_clone:
        source = _with_setting(plan, source, "--team", "per_clone: []", "per_clone: [default]")
    return source


def _with_constitution(plan: InstallPlan, source: bytes) -> bytes:
    """Append a `constitution` section to the policy, unless it has one."""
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
    """The paths of the team's skills that share a name with ours. An edited one of ours is not."""
    compiled = files.read(repo.path(current.COMPILED)) or b""
    found: dict[str, str] = {}
    for path in definition_checks.skill_paths(repo, SKILL_FOLDERS):
        name = path.split("/")[-2]
        folder, shipped = f"{definition_checks.SKILLS}/{name}", pack.get(f"skills/{name}/SKILL.md")
        if shipped is None or f"{folder}/SKILL.md" in installed:
            continue
        # If the manifest is lost, the compiled policy still shows which skills were ours.
        if not installed and f'"/{folder}/"'.encode() in compiled:
            continue
        if text_digest(files.read(repo.path(path)) or b"") != text_digest(shipped):
            found.setdefault(name, path)
    return found


def _plan_pack(plan: InstallPlan, pack: dict[str, bytes], policy: Policy, *, ci: bool) -> list[str]:
    """Like the two functions below, this returns the paths that git must not ignore."""
    plan.add_engine(package_files.engine_files())
    shipped = pack_layout.text_files(pack, plan.manifest.absent_skills, plan.manifest.skill_folders)
    workflow = pack_layout.WORKFLOW
    if ci or (workflow in plan.manifest.files and plan.read(workflow) is not None):
        shipped[workflow] = pack[pack_layout.WORKFLOW_SOURCE]
    for path, data in shipped.items():
        plan.add_shipped(path, data)
    plan.remove_obsolete(shipped)
    readme = pack[pack_layout.README_TEMPLATE].decode()
    facts = {
        "VERSION": __version__,
        "HASH": plan.manifest.engine,
        "MEMORY_ROOT": policy.memory_root,
    }
    for name, value in facts.items():
        readme = readme.replace(name, value)
    plan.add_generated(pack_layout.README, readme.encode())
    others = [path for path in pack_layout.OTHER_FILES if path != pack_layout.MCP]
    servers = private.mcp_file(plan.repo) if policy.is_private else pack_layout.MCP
    if servers is None:
        plan.report.advice.append(
            "Git tracks both files of MCP servers, so agents get the tools through the shell."
        )
        return [*shipped, *others]
    plan.manifest.mcp_file = servers
    for path in plan.manifest.mcp_files:
        plan.add_mcp_server(path)
    return [*shipped, *others, *plan.manifest.mcp_files]


def _plan_git_attributes(plan: InstallPlan, policy: Policy) -> list[str]:
    if plan.repo.relative(plan.repo.path(policy.memory_root)) != policy.memory_root:
        return []  # The memory is behind a link, which git does not follow.
    under_lfs = git_attributes.is_under_lfs(plan.repo, policy)
    blocks = git_attributes.managed_lines(policy, under_lfs=under_lfs)
    for path, lines in blocks.items():
        plan.add_generated(path, git_attributes.with_block(plan.read(path), lines))
    return list(blocks)


def _plan_constitution(plan: InstallPlan, policy: Policy, pack: dict[str, bytes]) -> list[str]:
    if not policy.constitution:
        return []
    path = policy.constitution["file"]
    if plan.read(path) is None:  # The template is only a start, so an upgrade never replaces it.
        plan.writes[path] = pack[pack_layout.CONSTITUTION_TEMPLATE]
    return [path, instructions_block.FILE]


def _update_instructions(repo: Repo, policy: Policy, report: InstallReport, now: float) -> None:
    existed = os.path.exists(repo.path(instructions_block.FILE))
    try:
        if instructions_block.update(repo, policy, now):
            (report.updated if existed else report.created).append(instructions_block.FILE)
    except Refusal as refusal:
        report.failed[instructions_block.FILE] = str(refusal)


def _unignore(repo: Repo, policy: Policy, paths: list[str], report: InstallReport) -> None:
    had_one = os.path.exists(repo.path(".gitignore"))
    paths = [*paths, *gitignore.memory_files(policy, store.agents_with_memory(repo, policy))]
    for name in gitignore.unignore(repo, paths, policy.memory_root):
        (report.updated if had_one or "/" in name else report.created).append(name)
    for path, source in gitignore.find_ignored(repo, paths).items():
        report.failed[path] = f"git still ignores it, because of {source}"


def _commit_message(report: InstallReport) -> str:
    if report.memory == "local" and report.untracked:
        return "Move Tierkeep's memory out of git, and share it as notes"
    if previous := report.upgraded_from:
        if previous["version"] == __version__:
            return f"Upgrade Tierkeep {__version__} to build {report.build}"
        return f"Upgrade Tierkeep from {previous['version']} to {__version__}"
    if pack_layout.ENGINE in report.created:
        return "Add Tierkeep"
    return "Update Tierkeep's pack" if report.created or report.updated or report.removed else ""
