"""Random weeks of pull-request work in two clones, in which memory must never be in the way."""

import random
import re

import pytest

from support.team import commit_work

pytestmark = pytest.mark.slow

SECTIONS = ("Active Rules", "Decisions Made", "Project Facts", "Current State")


class Developer:
    """One clone. Every git command must succeed, so a conflict or a blocked one fails the test."""

    def __init__(self, team, name, chance):
        self.team, self.name, self.chance = team, name, chance
        self.trees = [team.clone(name)]
        self.count = 0
        self.entries = {}  # What this developer has saved and not removed: the text, by id.
        self.open = {}  # The branches that are not merged yet, each with its commits of code.

    @property
    def tree(self):
        return self.trees[-1]

    @property
    def branch(self):
        return self.tree.git("branch", "--show-current")

    def unique(self, kind):
        self.count += 1
        return f"{kind}{self.name}{self.count}z"

    def save(self):
        text = self.unique("fact")
        self.entries[self.tree.remember(text, self.chance.choice(SECTIONS))] = text

    def replace(self):
        if self.entries:
            entry, text = self.chance.choice(list(self.entries)), self.unique("fact")
            self.change({"replace": [{"id": entry, "text": text}]}, entry)
            self.entries[entry] = text

    def remove(self):
        if self.entries:
            entry = self.chance.choice(list(self.entries))
            self.change({"remove": [entry]}, entry)

    def change(self, arguments, entry):
        result = self.tree.tool("memory_save", arguments)
        assert "error" not in result, result
        del self.entries[entry]

    def start_branch(self):
        branch = self.unique("topic")
        self.tree.git("fetch", "-q", "--prune")
        self.tree.git("switch", "-qc", branch, "--no-track", "origin/main")
        self.open[branch] = []

    def switch(self):
        in_use = {tree.git("branch", "--show-current") for tree in self.trees}
        if free := sorted(set(self.open) - in_use):
            self.tree.git("switch", "-q", self.chance.choice(free))

    def commit(self):
        if self.branch not in self.open:
            self.start_branch()
        if self.chance.random() < 0.3:
            assert self.tree.tierkeep("share").returncode == 0
            self.tree.write(f"src/{self.unique('file')}.py", "pass\n")
            self.tree.commit()
        elif "team_notes" not in (result := commit_work(self.tree)):
            self.open[self.branch].append(result["commit"])

    def update(self):
        if self.branch in self.open:
            self.tree.git("fetch", "-q", "--prune")
            self.tree.git(*self.chance.choice([("rebase",), ("merge", "--no-edit")]), "origin/main")

    def backport(self):
        if commits := [commit for commits in self.open.values() for commit in commits]:
            first = self.tree.git("rev-list", "--max-parents=0", "HEAD")
            self.tree.git("switch", "-q", "--detach", first)
            self.tree.git("cherry-pick", self.chance.choice(commits))

    def merge(self):
        self.commit()
        branch = self.branch
        self.tree.git("push", "-qfu", "origin", branch)
        self.team.merge(branch, squash=self.chance.random() < 0.5)
        del self.open[branch]
        self.tree.git("fetch", "-q", "--prune")

    def worktree(self):
        if len(self.trees) > 1:
            self.trees[0].git("worktree", "remove", self.trees.pop().root)
        else:
            self.trees.append(self.tree.worktree(self.unique("tree"), "--detach"))

    def clean(self):
        self.tree.git("clean", "-fdxq")

    def check(self):
        for tree in self.trees:
            known = re.findall(rf"fact{self.name}\d+z", tree.known())
            assert sorted(known) == sorted(self.entries.values())
            assert tree.status() == ""


STEPS = {
    Developer.save: 6, Developer.replace: 3, Developer.remove: 2, Developer.start_branch: 2,
    Developer.switch: 3, Developer.commit: 4, Developer.update: 2, Developer.backport: 1,
    Developer.merge: 3, Developer.worktree: 1, Developer.clean: 1,
}  # fmt: skip


@pytest.mark.parametrize("seed", range(4))
def test_no_conflict_no_blocked_command_and_no_entry_lost_or_revived(team, seed):
    chance = random.Random(seed)
    developers = [Developer(team, name, chance) for name in ("a", "b")]
    for step in chance.choices(list(STEPS), list(STEPS.values()), k=50):
        developer = chance.choice(developers)
        step(developer)
        developer.check()
    for developer in developers:  # Everything is merged, and then what had to wait for that.
        while len(developer.trees) > 1:
            developer.worktree()
        while developer.open:
            developer.tree.git("switch", "-q", min(developer.open))
            developer.merge()
        developer.merge()
        developer.check()
    shared = {
        text
        for developer in developers
        for entry, text in developer.entries.items()
        if developer.tree.recall(entry)[0]["section"] != "Current State"
    }
    assert sorted(re.findall(r"fact[ab]\d+z", team.clone("new").known())) == sorted(shared)
