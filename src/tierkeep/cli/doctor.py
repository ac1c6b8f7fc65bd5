"""`tierkeep doctor`."""

from __future__ import annotations

import itertools
import os
import shutil
from argparse import ArgumentParser
from collections.abc import Iterator

from tierkeep.approvals.human_check import require_human
from tierkeep.cli import doctor_agents, doctor_hosts, doctor_live
from tierkeep.cli.diagnostics import Diagnostic, report
from tierkeep.cli.shared_arguments import Options
from tierkeep.hosts import pack_layout
from tierkeep.hosts.copilot import offline, settings
from tierkeep.install import engine_zip, git_attributes, gitignore
from tierkeep.install.manifest import InstallManifest, installed_paths
from tierkeep.memory import store
from tierkeep.memory.importer import discovery
from tierkeep.policy import agents, current, layout
from tierkeep.workspace import (
    crash_log,
    engine_copy,
    files,
    libraries,
    merge_driver,
    processes,
)
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PACK, Repo, locate, quote
from tierkeep.workspace.text.sanitizer import one_line

_VERSION = "import sys; print(*sys.version_info[:2])"


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--live",
        action="store_true",
        help="also run each host's CLI on a scratch copy: offline, with no account and no tokens",
    )
    parser.add_argument(
        "--fix",
        action="store_true",
        help="add our tools to each agent's `tools:` list that lacks them",
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")


def run(options: Options) -> int:
    repo = locate(options.launcher)
    installed = has_pack(repo)
    transport = detect_transport(repo)[0] if installed else None
    found = findings(repo, trust_needed=not options.live)
    if options.fix and transport:
        require_human("changes an agent's tools", repo=repo)
        found = itertools.chain(list(doctor_agents.add_our_tools(repo, transport)), found)
    if options.live and installed:
        found = itertools.chain(
            found, doctor_live.findings(repo, extension=transport == "extension")
        )
    return report(found, options.json, door=transport)


def _init_command(repo: Repo) -> str:
    """The init of the Tierkeep that is running, which may be newer than the pack."""
    words = ["init", "--private"] if layout.is_private(repo) else ["init"]
    return repo.command(*words) if repo.launcher else " ".join(["tierkeep", *words])


def _check_install(repo: Repo) -> Iterator[Diagnostic]:
    if missing := [path for path in installed_paths(repo) if not os.path.isfile(repo.path(path))]:
        yield Diagnostic(
            "install", "problem", f"Missing: {', '.join(missing)}.", _init_command(repo)
        )
    elif problem := engine_copy.launcher_error(repo.launchers()[0]):
        fix = f"Delete {pack_layout.LAUNCHER}, and run: tierkeep init"
        yield Diagnostic("install", "problem", f"The pack does not start. {problem}", fix)
    elif problem := settings.hooks_file_problem(repo):
        yield Diagnostic(
            "install", "problem", problem, f"Delete it, and run: {_init_command(repo)}"
        )
    else:
        version = engine_zip.read_version(files.read(repo.path(pack_layout.ENGINE)) or b"")
        yield Diagnostic("install", "ok", f"Tierkeep {version} is in {repo.root}.")


def _version_of(python: str) -> tuple[int, ...]:
    try:
        done = processes.run([python, "-I", "-S", "-c", _VERSION])
        return tuple(map(int, done.stdout.split()))
    except (Refusal, ValueError):
        return ()


def _check_programs(repo: Repo) -> Iterator[Diagnostic]:
    found = (
        (path, _version_of(path)) for n in ("python3", "python", "py") if (path := shutil.which(n))
    )
    if usable := next(((path, version) for path, version in found if version >= (3, 10)), None):
        yield Diagnostic("python", "ok", f"{usable[0]} is Python {'.'.join(map(str, usable[1]))}.")
    else:
        fix = "Install Python 3.10 or later, and put it on the PATH as python3."
        yield Diagnostic("python", "problem", "No Python 3.10 or later is on the PATH.", fix)
    if shutil.which("git") is None:
        yield Diagnostic("git", "problem", "Git is not on the PATH.", "Install git.")
    if offline.find_copilot() is None:
        fix = "npm install -g @github/copilot"
        yield Diagnostic("copilot", "note", "The Copilot CLI is not on the PATH.", fix)


def _check_libraries(repo: Repo) -> Iterator[Diagnostic]:
    if not libraries.are_available(libraries.POLICY, repo):
        message = (
            "Tierkeep's libraries are not installed. Memory, the guard and the git tools do not "
            "need them, but a change to the policy and some options do."
        )
        yield Diagnostic("libraries", "note", message, repo.command("install-libraries"))


def _check_policy(repo: Repo) -> Iterator[Diagnostic]:
    loaded = current.load(repo, retry=True)
    fix = repo.command("check", "--fix")
    if loaded.problem:
        yield Diagnostic("policy", "problem", loaded.problem, f"Fix it, and run: {fix}")
    elif not current.is_compiled(repo):
        stale = f"{current.COMPILED} is out of date, and teammates with no install go by it."
        yield Diagnostic("policy", "note", stale, fix)
    else:
        yield Diagnostic("policy", "ok", f"{current.SOURCE} is in force.")
    vital = (f"{loaded.memory_root}/{agents.DEFAULT}/core.md", pack_layout.HOOKS, current.SOURCE)
    if exposed := [path for path in vital if loaded.rule_for(path) is None]:
        message = f"The policy lets agents edit {', '.join(exposed)}."
        yield Diagnostic("policy", "note", message, "Narrow its exemptions, unless that is meant.")


def _check_trust(repo: Repo, needed: bool) -> Diagnostic:
    if settings.is_trusted(repo):
        return Diagnostic("trust", "ok", "Copilot trusts this folder.")
    config = os.path.join(settings.home(), "config.json")
    fix = (
        f"Start `copilot` in {repo.root} and have it remember to trust the folder, or add the "
        f"folder to trustedFolders in {config}."
    )
    message = "Copilot does not trust this folder for good. Untrusted, it loads no hooks or tools."
    return Diagnostic("trust", "problem" if needed else "note", message, fix)


def _check_hooks(repo: Repo) -> Iterator[Diagnostic]:
    disabling = settings.files_disabling_hooks(repo)
    for path in disabling:
        message = f"{path} sets disableAllHooks, so no memory is loaded and nothing is guarded."
        yield Diagnostic("hooks", "problem", message, f"Remove disableAllHooks from {path}.")
    for path in settings.user_files_with("disableAllHooks"):
        message = f"{path} sets disableAllHooks. Copilot 1.0.102 runs our hooks all the same."
        yield Diagnostic("hooks", "note", message, f"Remove disableAllHooks from {path}.")
    if not disabling:
        yield Diagnostic("hooks", "ok", "No setting of this repository switches the hooks off.")


def _check_ignored(repo: Repo) -> Iterator[Diagnostic]:
    loaded = current.load(repo)
    if loaded.is_private:
        yield Diagnostic("ignored", "ok", "It is installed for this clone only, so git ignores it.")
        return
    memory = gitignore.memory_files(loaded, store.agents_with_memory(repo, loaded))
    needed = [*installed_paths(repo), *memory]
    found = gitignore.find_ignored(repo, needed) if shutil.which("git") else {}
    for source in dict.fromkeys(found.values()):
        paths = [path for path in found if found[path] == source]
        listed = ", ".join(paths[:4]) + (f" and {len(paths) - 4} more" if len(paths) > 4 else "")
        yield Diagnostic(
            "ignored", "problem", f"{source} hides {listed} from git.", _init_command(repo)
        )
    if not found:
        yield Diagnostic("ignored", "ok", "Git ignores nothing that should be committed.")


def _check_merging(repo: Repo) -> Iterator[Diagnostic]:
    if not merge_driver.has_driver(repo):
        message = "Git merges memory by lines in this clone, until a session starts or saves."
        yield Diagnostic("merging", "note", message, _init_command(repo))
    tracked = (
        git_attributes.tracked_per_clone(repo, current.load(repo)) if shutil.which("git") else []
    )
    if tracked:
        message = f"The policy keeps {', '.join(tracked)} per clone, but git tracks them."
        yield Diagnostic("merging", "problem", message, _init_command(repo))


def _check_agents(repo: Repo) -> Iterator[Diagnostic]:
    yield from doctor_agents.check_tool_lists(repo, detect_transport(repo)[0])
    yield from doctor_agents.check_instructions(repo)


def _check_other_memory(repo: Repo) -> Iterator[Diagnostic]:
    for found in discovery.find(repo, current.load(repo)):
        message = f"{found.path} looks like memory, but Tierkeep does not load it."
        yield Diagnostic("import", "note", message, repo.command(*found.import_arguments(repo)))


def _check_interpreters(repo: Repo) -> Iterator[Diagnostic]:
    from tierkeep.rules.scripts import shells

    for workflow in current.load(repo).workflows:
        for shell in sorted({step["shell"] for step in workflow["steps"]}):
            try:
                shells.find_shell(shell)
            except Refusal:
                message = (
                    f"The rule {one_line(workflow['name'])} needs {shell}, which is not installed. "
                    "It fails for every call that it covers, and a blocking rule then denies it."
                )
                yield Diagnostic(
                    "rules", "problem", message, f"Install {shell}, or rewrite the step."
                )


def _check_crashes(repo: Repo) -> Iterator[Diagnostic]:
    if logged := crash_log.headings(repo):
        message = (
            f"Unexpected errors are logged in {crash_log.log_path(repo)}: {len(logged)} so far, "
            f"the last at {logged[-1]}."
        )
        yield Diagnostic(
            "crashes", "note", message, "Attach that file to a bug report, or delete it."
        )


def detect_transport(repo: Repo) -> tuple[str, Diagnostic]:
    problem = settings.mcp_problem(repo)
    offered = os.path.isfile(repo.path(pack_layout.EXTENSION))
    if offered and (problem or not settings.agents_that_need_mcp(repo)):
        if settings.user_files_with("experimental"):
            message = "The tools come through the extension, since experimental features are on."
            return "extension", Diagnostic("door", "ok", message)
        remark = " Under --experimental they come through the extension."
    else:
        remark = ""
    if problem:
        message = f"The tools come through the shell alone, because {problem}.{remark}"
        return "shell", Diagnostic(
            "door", "problem", message, f"Fix that, or run: {_init_command(repo)}"
        )
    return "mcp", Diagnostic("door", "ok", f"The tools come through MCP.{remark}")


def has_pack(repo: Repo) -> bool:
    """The folder alone proves nothing, since `uninstall` keeps a policy that people edited."""
    return os.path.isdir(repo.path(PACK)) and not engine_copy.was_uninstalled(repo)


def findings(repo: Repo, *, trust_needed: bool) -> Iterator[Diagnostic]:
    """`--live` needs no trust: it uses a scratch copy, often before Copilot's first start."""
    if not has_pack(repo):
        state = "was uninstalled from" if engine_copy.was_uninstalled(repo) else "is not set up in"
        message = f"Tierkeep {state} {repo.root}."
        yield Diagnostic("install", "problem", message, f"tierkeep init {quote(repo.root)}")
        return
    checks = (
        _check_install,
        _check_programs,
        _check_libraries,
        _check_policy,
        _check_hooks,
        _check_ignored,
        _check_merging,
        _check_agents,
        _check_other_memory,
        _check_interpreters,
        _check_crashes,
    )
    for check in checks:
        yield from check(repo)
    yield from doctor_hosts.findings(repo, _init_command(repo), trust_needed=trust_needed)
    uses_copilot = offline.find_copilot() or not InstallManifest(repo).hosts
    yield _check_trust(repo, trust_needed and bool(uses_copilot))
    yield detect_transport(repo)[1]
