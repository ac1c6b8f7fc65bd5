"""A bare remote with clones, and pull requests that are merged as a forge would merge them."""

import itertools

from support.project import MEMORY, Project

NOTES = f"{MEMORY}/notes"
_numbers = itertools.count()


class Team:
    def __init__(self, source):
        root = source.root.parent / "origin.git"
        source.git("clone", "-q", "--bare", ".", root)
        self.origin = Project(root)
        self.forge = self.clone("forge")  # Tierkeep never runs here, so it has no merge driver.

    def clone(self, name):
        return self.origin.clone(name)

    def update_forge(self):
        self.forge.git("pull", "-q", "--ff-only")

    def merge(self, branch, *, squash=False):
        self.update_forge()
        self.forge.git("merge", "-q", "--squash" if squash else "--no-ff", f"origin/{branch}")
        if squash:
            self.forge.git("commit", "-qm", f"Squash {branch}")
        self.forge.git("push", "-q", "origin", "main", f":{branch}")

    def commit_files(self, files):
        """Change files on the default branch, as a person would. None deletes a file."""
        self.update_forge()
        for name, content in files.items():
            if content is None:
                (self.forge / name).unlink()
            else:
                self.forge.write(name, content)
        self.forge.commit("Edit by hand")
        self.forge.git("push", "-q")


def commit_work(project, **more):
    """Have the agent commit a new file, and return the tool's result."""
    name = f"src/work{next(_numbers)}.py"
    project.write(name, "pass\n")
    result = project.tool("dev_commit", {"message": "Work", "paths": [name], **more})
    assert "error" not in result, result
    return result


def open_pull_request(project):
    """Commit and push the branch, and return the paths of the notes that went along."""
    notes = commit_work(project).get("team_notes", [])
    project.git("push", "-qfu", "origin", "HEAD")
    return [note["path"] for note in notes]


def merged_note(team, project, text, section="Active Rules", **more):
    """Take one entry through a pull request to main. Returns its id and its note's path."""
    branch = f"topic{next(_numbers)}"
    project.git("switch", "-qc", branch)
    entry_id = project.remember(text, section, **more)
    (path,) = open_pull_request(project)
    team.merge(branch)
    project.git("switch", "-q", "main")
    project.git("pull", "-q", "--prune")
    return entry_id, path
