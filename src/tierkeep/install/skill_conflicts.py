"""A team's own skills that have the name of one of ours. Ours then stays out."""

from __future__ import annotations

from tierkeep.install.manifest import InstallManifest
from tierkeep.policy import definition_checks
from tierkeep.policy.current import COMPILED
from tierkeep.workspace import files
from tierkeep.workspace.digests import text_digest
from tierkeep.workspace.repo import Repo


def recorded(repo: Repo) -> list[str]:
    """Their names, as the last `init` found them."""
    return InstallManifest(repo).team_skills


def find(repo: Repo, pack: dict[str, bytes], installed: dict[str, str]) -> dict[str, str]:
    """The file of each, by its name. An edit does not make a skill of ours the team's."""
    compiled = files.read(repo.path(COMPILED)) or b""
    found: dict[str, str] = {}
    for path in definition_checks.skill_paths(repo, definition_checks.SKILL_FOLDERS):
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
