"""`tierkeep install-libraries`, and the same step for a person's command that needs them."""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Sequence

from tierkeep.approvals.human_check import require_human
from tierkeep.cli.shared_arguments import Options
from tierkeep.install import virtualenv
from tierkeep.policy import current
from tierkeep.workspace import invoker, libraries
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.repo import Repo, locate_pack


def arguments(parser: ArgumentParser) -> None:
    parser.epilog = "They go in your cache folder. Each is checked against its pinned hash."
    for extra in libraries.EXTRAS:
        parser.add_argument(f"--{extra}", action="store_true", help=f"add the {extra} extra")


def may_install(repo: Repo) -> bool:
    """Only for a person: not an agent, or anything that a hook, a tool or a schedule started."""
    try:
        require_human("installs libraries", repo=repo)
    except Refusal:
        return False
    return invoker.is_person()


def _install(repo: Repo, extras: Sequence[str] = ()) -> None:
    environment = libraries.user_environment()
    try:
        with Lock(f"{environment}.lock"):
            virtualenv.install_locked(environment, virtualenv.lock_files(extras))
    except (Refusal, OSError) as error:
        cause = describe_os_error(error) if isinstance(error, OSError) else error
        again = repo.command("install-libraries", *(f"--{extra}" for extra in extras))
        raise Refusal(
            f"The libraries could not be installed. {cause}\n"
            "Memory, the guard and the git tools work without them. "
            f"With a package index, and uv or pip, run: {again}"
        ) from error
    # A policy that could not be compiled for want of them comes into force at once.
    current.load(repo, retry=True)


def ensure(names: Sequence[str], repo: Repo, argv: Sequence[str]) -> None:
    """Go on with a command in a Python that has the libraries. For a person, install them."""
    if libraries.switch_interpreter(names, repo, argv):
        return
    if repo.launcher and may_install(repo):
        _install(repo)
    libraries.require(names, repo, argv)


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    if not may_install(repo):
        raise Refusal("Only a person installs libraries. Run this in a terminal outside Copilot.")
    _install(repo, [extra for extra in libraries.EXTRAS if getattr(options, extra)])
    print("The libraries are installed. Open sessions find them without a restart.")
    if not current.is_compiled(repo):
        print(f"To compile the changed policy for teammates: {repo.command('check', '--fix')}")
    return 0
