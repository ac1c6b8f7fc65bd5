"""The skills of a repository, and which of them Copilot loads."""

from __future__ import annotations

from tierkeep.hosts.constants import SKILL_FOLDERS
from tierkeep.policy import definition_checks
from tierkeep.policy.definition_checks import ReadYaml, Skill
from tierkeep.workspace import files
from tierkeep.workspace.repo import Repo

FILE = "SKILL.md"


class SkillCatalog:
    """`passed_over` says, by path, why Copilot does not load a file whose front matter it could."""

    def __init__(self, repo: Repo, read_yaml: ReadYaml) -> None:
        self.repo = repo
        paths = definition_checks.skill_paths(repo, SKILL_FOLDERS)
        # `init --host` copies our skills for other hosts. Such a copy is not a second skill.
        distinct = {
            (path.split("/", 2)[2], files.read(repo.path(path))): path for path in paths[::-1]
        }
        self.skills = [Skill(repo, path, read_yaml) for path in paths if path in distinct.values()]
        self.not_loaded: dict[str, str] = {}
        self.loaded: list[Skill] = []
        first: dict[str, Skill] = {}
        tops = [s.folder for s in self.skills if s.folder in SKILL_FOLDERS]
        for skill in self.skills:
            if why := self._why_not(skill, tops, first.get(skill.name)):
                self.not_loaded[skill.path] = why
            elif skill.description and "description" not in dict(skill.errors):
                first[skill.name] = skill
                self.loaded.append(skill)

    def _why_not(self, skill: Skill, tops: list[str], same_name: Skill | None) -> str | None:
        if not skill.path.endswith(f"/{FILE}"):
            return f"its file must be called {FILE}, in just those letters"
        if top := next((top for top in tops if skill.folder.startswith(f"{top}/")), None):
            return f"{top}/{FILE} hides it. Move that into a folder of its own"
        if skill.text and self._is_wide(skill):
            return "it is saved as UTF-16 or UTF-32. Save it as UTF-8"
        return f"{same_name.path} has the same name. Rename one" if same_name else None

    def _is_wide(self, skill: Skill) -> bool:
        with open(self.repo.path(skill.path), "rb") as file:
            return b"\0" in file.read(16)
