"""Each everyday command ends in the same state through dev_git as in plain git, and is undone."""

import shlex
import shutil

import pytest

pytestmark = pytest.mark.slow

DATES = {"GIT_AUTHOR_DATE": "2026-01-02T03:04:05Z", "GIT_COMMITTER_DATE": "2026-01-02T03:04:05Z"}
# The branch `work` is pushed and has three commits. main, `topic` and `clash` have others.
HISTORY = """
mkdir lib; for n in a b c; do seq 9 | sed "s/^/$n/" > $n.txt; done; echo l > lib/l.txt
printf 'build/\\n*.log\\n' >> .gitignore; git add -A; git commit -qm Base; git tag v1
git switch -qc topic; for n in 1 2 3; do echo $n > t$n.txt; git add -A; git commit -qm "T $n"; done
git switch -qc clash main; sed -i 's/a1/clash/' a.txt; git commit -qam Clash
git switch -qc work main; sed -i 's/a1/work/' a.txt; git commit -qam 'One' -m '#12 stays'
echo w > w.txt; git add w.txt; git commit -qm Two; sed -i 's/b9/three/' b.txt; git commit -qam Three
git switch -q main; echo m > m.txt; git add m.txt; git commit -qm Main
git init -q --bare -b main ../origin.git; git remote add origin ../origin.git
git push -qu origin main work topic topic:refs/pull/7/head topic:theirs; git switch -q work
"""
EDIT = "echo edit >> b.txt; echo edit >> lib/l.txt; "
NEW = "echo new > new.txt; "
STAGED = "echo staged >> c.txt; git add c.txt; "
MESS = EDIT + NEW + STAGED + "mkdir build; echo o > build/o; echo log > x.log; "
STASHED = EDIT + "git stash -q; "
FIXUP = "echo fix >> w.txt; git commit -qa --fixup HEAD~1; "
RESOLVED = "echo both > a.txt; git add a.txt; "
MERGING = "git merge clash || true; "
REBASING = "git rebase clash || true; "
PICKING = "git cherry-pick clash topic || true; "
BISECTING = "git bisect start HEAD v1; "
PATCH = "git diff HEAD~1 -R > ../p.diff; git format-patch -1 --stdout topic > ../p.mbox; "
BEHIND = "git reset -q --hard HEAD~1; "
DIVERGED = BEHIND + NEW + "git add -A; git commit -qm Mine; "
AHEAD = NEW + "git add -A; git commit -qm Mine; "
SUB = (
    "git init -q ../sub; git -C ../sub commit -q --allow-empty -m Sub; "
    "git config --global protocol.file.allow always; "
)
WITH_SUB = SUB + "git submodule -q add ../sub vendor; git commit -qm Vendor; "

LOCAL = [
    (MESS, "add b.txt"), (MESS, "add -A"), (MESS, "add ."), (MESS, "add -u"),
    (MESS, "add -N new.txt"),
    (MESS, "add -f x.log"), (MESS, "-C lib add l.txt"), (MESS, "add '*.txt'"), ("", "add missing"),
    (MESS, "commit -m Work"), (MESS, "commit -am Work"), (MESS, "commit -m Work b.txt"),
    (MESS, "commit -m Work -i b.txt"), (MESS, "commit -s -m Work"), (MESS, "commit -m A -m '#1 B'"),
    ("", "commit --allow-empty -m Again"), ("", "commit -m Nothing"),
    (MESS, "commit --amend -m New"),
    (MESS, "commit --amend --no-edit"), ("", "commit --amend -s --no-edit"),
    (MESS, "commit --fixup HEAD~1"), (MESS, "commit --squash=HEAD -m More"),
    (MESS, "commit -m Work --author 'A <a@example.com>'"), (MESS, "commit -C HEAD~2"),
    (MESS, "-C lib commit -m Work l.txt"), (MESS, "commit --allow-empty-message -m ''"),
    (MESS, "switch -c fix"), (MESS, "checkout -b fix"), ("", "switch main"), ("", "switch -"),
    ("", "checkout topic"), ("", "checkout v1"), ("", "switch --detach HEAD~2"),
    ("", "switch theirs"),
    ("", "checkout -B topic"), ("", "switch -c fix origin/main"), (MESS, "switch main"),
    (MESS, "checkout -f main"), (EDIT, "checkout -m main"), ("", "checkout --orphan fresh"),
    (MESS, "checkout -- b.txt"), (MESS, "checkout ."), (MESS, "checkout topic -- t1.txt"),
    (MESS, "restore b.txt"), (MESS, "restore ."), (MESS, "restore --staged c.txt"),
    (MESS, "restore -SW ."), (MESS, "restore --source=v1 a.txt"), ("rm a.txt", "restore a.txt"),
    (MESS, "reset"), (MESS, "reset c.txt"), (MESS, "reset --hard"), (MESS, "reset --soft HEAD~2"),
    (MESS, "reset HEAD~1"), (MESS, "reset --hard origin/main"), (NEW, "reset --keep topic"),
    ("echo mine > t1.txt", "reset --hard topic"),
    ("", "rm a.txt"), ("", "rm -r lib"), ("", "rm --cached a.txt"), (MESS, "rm -f b.txt"),
    ("", "mv a.txt z.txt"), (MESS, "mv lib src2"), (MESS, "mv -f a.txt new.txt"),
    (MESS, "clean -f"), (MESS, "clean -fd"), (MESS, "clean -fdX build x.log"),
    (MESS, "stash"), (MESS, "stash -u"), (MESS, "stash push -m Half b.txt"), (MESS, "stash -k"),
    (STASHED, "stash pop"), (STASHED, "stash apply"), (STASHED, "stash drop"),
    (STASHED, "stash clear"),
    (STASHED, "stash branch fix"), (STASHED + "echo x >> b.txt; git commit -qam X", "stash pop"),
    ("", "branch fix"), ("", "branch -D topic"), ("", "branch -d clash"), ("", "branch -m renamed"),
    ("", "branch -f topic HEAD"), ("", "branch -u origin/main"), ("", "branch --unset-upstream"),
    ("", "tag v2"), ("", "tag -a v2 -m Two"), ("", "tag -d v1"), ("", "tag -f v1"),
    ("", "merge main"), (EDIT, "merge --no-ff topic -m Merge"), ("", "merge --squash topic"),
    ("", "merge --no-commit topic"), ("", "merge --ff-only topic"), ("", "merge clash"),
    ("", "merge -X theirs clash"), (MERGING, "merge --abort"), (MERGING, "checkout --theirs a.txt"),
    (MERGING + RESOLVED, "commit -m Merged"), (MERGING + RESOLVED, "merge --continue"),
    ("", "rebase main"), ("", "rebase --onto topic HEAD~2"), ("", "rebase -i HEAD~2"),
    (FIXUP, "rebase -i --autosquash v1"), (EDIT, "rebase --autostash main"), ("", "rebase clash"),
    ("", "rebase --signoff v1"), ("", "rebase main topic"), ("", "rebase -x 'test -f a.txt' main"),
    ("", "-c 'sequence.editor=sed -i 2s/pick/fixup/' rebase -i v1"),
    ("", "-c 'sequence.editor=sed -i 1s/pick/edit/' rebase -i v1"),
    (REBASING, "rebase --abort"), (REBASING, "rebase --skip"),
    ("git switch -q clash; git rebase work || true; " + RESOLVED, "rebase --continue"),
    ("", "cherry-pick topic"), ("", "cherry-pick -x topic~1"), ("", "cherry-pick v1..topic"),
    ("", "cherry-pick -n topic"), ("", "cherry-pick clash"), (PICKING, "cherry-pick --abort"),
    (PICKING + RESOLVED, "cherry-pick --continue"),
    ("", "revert --no-edit HEAD"), ("", "revert -n HEAD~2"), ("", "revert HEAD~2..HEAD"),
    (PATCH, "apply ../p.diff"), (PATCH, "apply --index ../p.diff"), (PATCH, "am ../p.mbox"),
    ("", "bisect start HEAD v1"), (BISECTING, "bisect good"), (BISECTING, "bisect reset"),
    (BISECTING, "bisect run test ! -f w.txt"),
    ("", "fetch origin pull/7/head:pr-7"), ("git branch -rD origin/topic", "fetch"),
    (BEHIND, "pull"), (DIVERGED, "pull --rebase"), (DIVERGED, "pull --no-rebase"),
    ("", "pull --no-rebase origin main"), ("", "remote add fork ../fork.git"),
    ("", "notes add -m Note"), ("", "update-index --chmod=+x a.txt"),
    ("", "update-index --assume-unchanged a.txt"), ("", "worktree add ../side topic"),
    ("git worktree add -q ../side topic", "worktree remove ../side"),
    ("git config alias.co checkout", "co -b fix"),
    (WITH_SUB + "echo s > vendor/s; git -C vendor add s", "-C vendor commit -m Inside"),
]  # fmt: skip
# These reach beyond the repository, or make another one inside it.
ONE_WAY = [
    (AHEAD, "push"),
    ("git switch -qc fix", "push -u origin fix"), (AHEAD, "push origin HEAD:other"),
    (DIVERGED, "push"), (DIVERGED, "push --force-with-lease"), (DIVERGED, "push -f origin work"),
    (SUB, "submodule add ../sub vendor"), ("", "clone ../origin.git copy"),
    (WITH_SUB + "git submodule -q deinit vendor", "submodule update --init"),
]  # fmt: skip


def state(repo):
    """All that a person could see of a repository, its neighbours and its remote."""
    refs = repo.git("for-each-ref", "--format=%(refname) %(objectname) %(upstream)").splitlines()
    found = {
        "refs": [ref for ref in refs if not ref.startswith("refs/tierkeep/")],
        "head": repo.run("git", "log", "-1", "--format=%H%d%n%B", "--decorate-refs=HEAD").stdout,
        "status": repo.git("status"),
        "index": repo.git("ls-files", "-sv"),
        "stash": repo.git("stash", "list", "--format=%H %gs"),
        "remotes": repo.git("remote"),
        "worktrees": repo.git("worktree", "list").count("\n"),
        "origin": repo.git("-C", "../origin.git", "show-ref"),
        "submodules": repo.run("git", "submodule", "status").stdout,
    }
    return found | {n: data for n, data in repo.files().items() if ".git/" not in f"{n}/"}


@pytest.fixture
def twins(agent, tmp_path, monkeypatch):
    def make(setup):
        folders = [tmp_path / side / "repo" for side in ("governed", "plain")]
        shutil.copytree(agent.root, folders[0], symlinks=True)
        governed = type(agent)(folders[0])
        governed.env = agent.env
        governed.sh(HISTORY + setup)
        shutil.copytree(folders[0].parent, folders[1].parent, symlinks=True)
        plain = type(agent)(folders[1])
        plain.env = agent.env
        if (folders[1].parent / "side").exists():
            plain.sh("rm -r ../side .git/worktrees; git worktree add -q ../side topic")
        plain.run("git", "update-index", "-q", "--refresh")
        return governed, plain

    for name, value in DATES.items():
        monkeypatch.setenv(name, value)
        agent.env[name] = value
    return make


@pytest.mark.parametrize(("setup", "command"), LOCAL + ONE_WAY, ids=[c for _, c in LOCAL + ONE_WAY])
def test_a_command_does_what_git_does(twins, setup, command):
    governed, plain = twins(setup)
    before, words = state(governed), shlex.split(command)
    done = plain.run("git", *words, env={"GIT_EDITOR": "true"})
    result = governed.dev("git", args=words)
    after = state(governed)
    assert after == state(plain) and result["exit_code"] == done.returncode, result
    assert after != before or done.returncode or command == "rebase -i HEAD~2"
    if (setup, command) in LOCAL and after != before:
        governed.dev("git", undo=True)
        assert state(governed) == before
