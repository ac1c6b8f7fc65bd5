"""After any run of git tools nothing is lost, and a step that failed has changed nothing.

Each history comes from its seed. TIERKEEP_HISTORIES sets how many are tried.
"""

import json
import os
import random
import re
import shutil
import subprocess
from hashlib import sha1
from pathlib import Path

import pytest

from tierkeep.git import discard_reports, step_paths, step_rollback

pytestmark = pytest.mark.slow

HISTORIES = int(os.environ.get("TIERKEEP_HISTORIES", "6"))
STEPS = 8
# Few names, so that they collide. Some are another's folder, and some are ignored.
IGNORED = [".env", "x.local", "build/out", "build", "d/y.local"]
NAMES = ["a", "b", "d", "d/e", "d/f g", *IGNORED]
BRANCHES = ["main", "one", "two"]
HOOKS = ["commit-msg", "pre-merge-commit", "pre-rebase", "post-checkout", "prepare-commit-msg"]
IN_PROGRESS = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge/git-rebase-todo"]


def files_in(folder):
    """Each file's content and each link's target, by path. The pack is left out, for speed."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", ".github")]
        for path in (Path(parent, name) for name in [*names, *folders] if name != ".git"):
            if path.is_symlink():
                found[path] = os.readlink(path).encode()
            elif path.is_file() and path.name != "last-session.md":
                found[path] = path.read_bytes()
    return found


def blob_id(data):
    return sha1(b"blob %d\0%s" % (len(data), data)).hexdigest().encode()


class History:
    def __init__(self, agent, seed):
        self.agent, self.random, self.log = agent, random.Random(seed), []
        self.side = agent.root.parent / "side"
        self.written = 0
        # What must be possible to get back at the end.
        self.contents, self.blobs, self.commits, self.entries = set(), set(), set(), set()
        self.secrets = set()
        # What the results have offered for that.
        self.ids, self.folders, self.undos = set(), set(), []

    def git(self, *arguments, root=None, stdin=b""):
        command = ["git", "-C", root or self.agent.root, *arguments]
        return subprocess.run(command, input=stdin, capture_output=True).stdout

    def roots(self):
        return [self.agent.root, *([self.side] if self.side.exists() else [])]

    def clear(self, root, name):
        """A person makes room for a file. What they overwrite themselves is not owed to them."""
        path = root / name
        if path.parent != root and (path.parent.is_symlink() or path.parent.is_file()):
            path = path.parent
        doomed = [data for at, data in files_in(root).items() if path in (at, *at.parents)]
        self.contents.difference_update(doomed)
        self.blobs.difference_update(map(blob_id, doomed))
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def write(self, root, name):
        self.clear(root, name)
        self.written += 1
        text = f"version {self.written} of {name}"
        (root / name).parent.mkdir(exist_ok=True)
        if self.random.random() < 0.1:
            (root / name).symlink_to(text.replace("/", " "))
        else:
            (root / name).write_text(text + "\n")
        self.log.append(f"write {root.name}/{name}")
        return text.encode()

    def set_up(self):
        """Branches that conflict, and that track or have tracked what is now ignored."""
        root = self.agent.root
        (root / ".git/info/exclude").write_text("*.local\nbuild\n")
        for branch in ("main", "one", "two", "main"):
            if branch == "main":
                self.git("switch", "main")
            else:
                self.git("switch", "-c", branch, "main")
            for _ in range(self.random.randint(1, 2)):
                present = [name for name in NAMES if (root / name).is_file()]
                if present and self.random.random() < 0.6:
                    self.clear(root, self.random.choice(present))
                for name in self.random.sample(NAMES, 2):
                    self.write(root, name)
                if self.random.random() < 0.2:
                    self.agent.remember(f"Committed on {branch} at {self.written}")
                self.git("add", "--all", "--force", ".", ":!*last-session.md")
                self.git("commit", "-m", f"On {branch}")
                self.log.append(f"commit on {branch}")
        if self.random.random() < 0.3:
            self.git("worktree", "add", self.side, "two")

    def person_works(self):
        root, roll = self.random.choice(self.roots()), self.random.random()
        name = self.random.choice(NAMES)
        if roll < 0.45:
            tracked = self.git("ls-files", root=root).decode().split("\n")
            for name in self.random.sample(IGNORED, 3):
                if not any(
                    t == name or t.startswith(f"{name}/") or name.startswith(f"{t}/")
                    for t in tracked
                ):
                    text = self.write(root, name)
                    self.secrets.update([text + b"\n"] if name == ".env" else [])
        elif roll < 0.65:
            self.write(root, name)
        elif roll < 0.75 and name not in IGNORED:
            self.blobs -= self.staged(root)
            self.write(root, name)
            self.git("add", "--", name, root=root)
            self.log.append(f"add {name}")
            if self.random.random() < 0.5:
                self.write(root, name)
        elif roll < 0.8:
            self.clear(root, name)
            self.log.append(f"delete {root.name}/{name}")
        elif roll < 0.88:
            self.written += 1
            self.entries.add(text := f"Entry {self.written}.")
            self.agent.remember(text)
            self.log.append("save memory")
        elif roll < 0.92:
            self.git("switch", "--detach", root=root)
            self.log.append(f"detach {root.name}")

    def choose_call(self, root, status):
        pick, unmerged = self.random.choice, re.search(rb"(^|\0)(.U|U.|AA|DD) ", status)
        paths = pick([["."], ["."], [pick(NAMES)]])
        ref = pick(["main", "one", "two", "one", "two", "HEAD", "HEAD~1", "one~1"])
        if self.in_progress(root) or unmerged:
            keep = pick(
                [{"keep": "ours"}, {"keep": "theirs"}, {"keep": "theirs"}, {"keep": "both"}]
            )
            onward = ("files", {"action": "resolve", "paths": ["."], **keep})
            if self.random.random() < 0.65:
                return onward if unmerged else ("sync", {"action": "continue"})
            if self.random.random() < 0.7:
                return "sync", {"action": "abort"}
        if self.undos and self.random.random() < 0.1:
            tool, _, arguments = pick(self.undos).partition(" ")
            return tool.removeprefix("dev_"), json.loads(arguments)
        calls = [
            *(("sync", {"action": a, "ref": ref}) for a in ["merge", "rebase"] * 3),
            *(("sync", {"action": a, "ref": ref}) for a in ["cherry-pick", "revert"] * 2),
            *(("branch", {"action": a, "name": pick(BRANCHES)}) for a in ("switch", "delete")),
            ("branch", {"action": "switch", "name": pick(BRANCHES)}),
            ("branch", {"action": "start", "name": "new", "from": ref}),
            *(("files", {"action": a, "paths": paths}) for a in ("stage", "unstage", "restore")),
            ("files", {"action": "restore", "paths": paths, "from": ref}),
        ]
        if self.side.exists():
            calls += [("branch", {"action": "remove-worktree", "path": str(self.side)})] * 3
        else:
            calls.append(("branch", {"action": "worktree", "name": "two", "path": str(self.side)}))
        if re.search(rb"\0[1?] ", status):
            calls += [("stash", {"action": "save"})] * 4
            calls += [("commit", {"message": "M", "paths": paths})] * 4
        if (self.agent / ".git/refs/stash").exists():
            calls += [("stash", {"action": a}) for a in ["pop", "pop", "apply", "drop"] * 2]
        if b"Tierkeep-Agent" in self.git("log", "-1", root=root):
            amend = ("commit", {"message": "N", "paths": paths, "amend": True})
            calls += [amend, ("sync", {"action": "uncommit"})] * 3
        return pick(calls)

    def in_progress(self, root):
        git_dir = self.agent / (".git" if root == self.agent.root else ".git/worktrees/side")
        return {n: (git_dir / n).read_bytes() for n in IN_PROGRESS if (git_dir / n).exists()}

    def status(self, root):
        return self.git("status", "--porcelain=v2", "--branch", "-z", "--no-renames", root=root)

    def staged(self, root, status=None):
        rows = (status or self.status(root)).split(b"\0")
        return {row.split()[7] for row in rows if re.match(rb"1 [AMT](?!.*agents/)", row)}

    def state(self):
        refs = self.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads")
        log = self.agent / ".git/logs/refs/stash"
        stashes = [row.split()[1] for row in log.read_bytes().splitlines()] if log.exists() else []
        state = {"branches": refs, "stashes": stashes}
        for root in self.roots():
            state["status", root], state["operation", root] = (
                self.status(root),
                self.in_progress(root),
            )
            state.update(files_in(root))
        return state

    def tool_runs(self):
        before = self.state()
        self.commits.update(before["branches"].split()[::2], before["stashes"])
        for root in self.roots():
            self.commits.add(before["status", root].split(b"\0")[0].split()[2])
            self.blobs |= self.staged(root, before["status", root])
        # Memory is merged, so it is its entries that must survive and not its bytes.
        paths = [key for key in before if isinstance(key, Path) and "agents" not in key.parts]
        self.contents.update(before[path] for path in paths)

        root = self.agent.root if self.random.random() < 0.8 else self.roots()[-1]
        status = re.sub(rb"(^|\0)u ", rb"\1", before["status", root])
        tool, arguments = self.choose_call(root, status)
        if root != self.agent.root:
            arguments = {"worktree": str(root), **arguments}
        obstacle, roll = None, self.random.random()
        if roll < 0.15:
            self.agent.hook(hook := self.random.choice(HOOKS), "exit 1")
            obstacle = self.agent / ".git/hooks" / hook
        elif roll < 0.19:
            (obstacle := self.agent / ".git/index.lock").touch()
        result = self.agent.call(f"dev_{tool}", arguments)
        self.log.append(f"dev_{tool} {arguments} with {obstacle and obstacle.name}: {result}")
        if obstacle:
            obstacle.unlink()

        if "error" in result:
            after = self.state()
            changed = {key: (before.get(key), after.get(key)) for key in {*before, *after}}
            changed = {key: pair for key, pair in changed.items() if pair[0] != pair[1]}
            assert not changed, f"a step that failed changed something: {changed}"
        self.ids.update([result["stash"]] if "stash" in result else [])
        for item in result.get("kept", []):
            self.ids.add(item["id"])
            self.folders.update([item["folder"]] if "folder" in item else [])
            self.undos.append(item["undo"])

    def objects(self, *arguments, stdin=b""):
        """The content of each object that cat-file prints, by id."""
        output, found, at = self.git("cat-file", "--batch", *arguments, stdin=stdin), {}, 0
        while at < len(output):
            end = output.index(b"\n", at)
            name, _, size = output[at:end].split()
            at = end + 1 + int(size) + 1
            found[name] = output[end + 1 : at - 1]
        return found

    def check_nothing_is_lost(self):
        """Only what is still in place counts, or what a result has named."""
        leaked = self.secrets.intersection(self.objects("--batch-all-objects").values())
        assert not leaked, "an ignored secret is in a git object"
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("-c", "pack.window=0", "gc", "--prune=now")
        listed = b""
        for root in self.roots():
            starts = ["--branches", "HEAD", "--indexed-objects", *self.ids]
            listed += self.git("rev-list", "--objects", "--no-object-names", *starts, root=root)
        objects = self.objects(stdin=b"\n".join(set(listed.split())) + b"\n") if listed else {}
        contents = set(objects.values())
        for folder in [*self.roots(), *self.folders]:
            contents.update(files_in(folder).values())
        assert not self.commits - objects.keys(), "a commit is lost"
        assert not self.contents - contents, "a file is lost"
        on_disk = set(map(blob_id, contents))
        assert not self.blobs - objects.keys() - on_disk, "a staged version is lost"
        for entry in self.entries:
            assert any(entry.encode() in data for data in contents), "an entry of memory is lost"


def play(agent, seed):
    history = History(agent, seed)
    try:
        history.set_up()
        for _ in range(STEPS):
            history.person_works()
            history.tool_runs()
        history.check_nothing_is_lost()
    finally:
        print(*history.log, sep="\n")


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_nothing_is_lost_and_a_failed_step_changes_nothing(agent, seed):
    play(agent, seed)


@pytest.mark.parametrize(
    ("module", "function", "complaint"),
    [
        (step_paths, "occupants", "a file is lost"),
        (discard_reports, "_lost_commits", "a commit is lost"),
        (step_rollback, "restore_files", "a step that failed changed something"),
    ],
    ids=["files", "commits", "rollback"],
)
def test_the_histories_notice_a_hole_in_the_net(agent, monkeypatch, module, function, complaint):
    monkeypatch.setattr(module, function, lambda *arguments: [])
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(100):
            copy = agent.root.parent / str(seed) / "repo"
            shutil.copytree(agent.root, copy, symlinks=True)
            play(type(agent)(copy), seed)
