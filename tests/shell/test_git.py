import subprocess

import pytest

from shell.scratch import analyse, commands

READS = commands(r"""
    git
    git --version
    git commit -m x --help
    git commit --amend -h
    git push origin main --help
    git --no-pager -c color.ui=never -C src log -1 --grep=commit
    git status -sb && git diff --cached --stat
    git branch -avv --sort=-committerdate
    git branch --list 'fix*'
    git branch --contains HEAD
    git branch --no-merged main
    git branch --format '%(refname)'
    git tag
    git tag -l 'v*' -n5
    git tag --sort version:refname
    git stash list
    git stash show -p
    git remote show origin
    git config --get-regexp alias
    git config --global user.name
    git config --show-origin --list
    git config get user.name
    git fetch
    git fetch --all --prune --tags
    git fetch origin main
    git fetch origin +refs/heads/*:refs/remotes/origin/*
    git apply --stat app.diff
    git clean -ndx
    git add --dry-run .
    git push -n
    git commit --dry-run
    git commit --help
    git help rebase
    git reflog -5
    git reflog show main
    git worktree list --porcelain
    git submodule foreach git status
    git symbolic-ref --short HEAD
    git hash-object notes.txt
    git format-patch -1 --stdout
    git bisect log
    git lfs ls-files
    git -c alias.st=status st
    git-cliff
    echo git commit; man git-commit; which git
    alias gc='git commit'
    deploy() { git push; }
    [ -d .git ] || git init
    grep -r 'git push' . | xargs echo
    ssh host 'git pull'
    python3 -c "import subprocess; subprocess.run('git status', shell=True); print('git push')"
    node -e "console.log('git push'); require('child_process').execSync('git log')"
    gh pr view 1 --json mergeable
    gh pr list --search 'is:merged'
    gh pr create --title merge --body 'gh pr merge'
    gh pr merge --help
    gh pr close 1
    gh issue comment 1 -b 'git push'
    gh api repos/o/r/contents/README.md
    gh api -X GET repos/o/r/git/refs -f per_page=5
    gh api repos/o/r/issues -f title=x
    gh api graphql -f query='{ viewer { login } }'
""")
CHANGES = [
    ("git branch topic", "branch"),
    ("git commit -m --help", "commit"),
    ("git commit -m x --trailer --help", "commit"),
    ("git add -- a --help", "add"),
    ("git config a.b --help", "config"),
    ("git config core.compression -1", "config"),
    ("git bisect run make --help", "bisect"),
    ("echo x | sed 's/x/git push/e'", "push"),
    ("git branch -m new", "branch"),
    ("git branch -rd origin/old", "branch"),
    ("git branch --set-upstream-to=origin/main", "branch"),
    ("git tag v1", "tag"),
    ("git stash", "stash"),
    ("git stash -m list", "stash"),
    ("git stash push -- list", "stash"),
    ("git commit -m --dry-run", "commit"),
    ("git commit -n", "commit"),
    ("git clean -f -e -n", "clean"),
    ("git config user.name me", "config"),
    ("git config set user.name me", "config"),
    ("git config unset user.name", "config"),
    ("git fetch origin main:main", "fetch"),
    ("git remote -v add up url", "remote"),
    ("git reflog expire --all", "reflog"),
    ("git apply --stat --apply app.diff", "apply"),
    ("git submodule update --init", "submodule"),
    ("git submodule foreach 'git pull'", "pull"),
    ("git bisect start", "bisect"),
    ("git hash-object -w notes.txt", "hash-object"),
    ("git something-new", "something-new"),
    ("git -c alias.c='commit -a' c", "commit"),
    ("git -c core.pager='git push' log", "push"),
    ("/usr/lib/git-core/git-commit", "commit"),
    ("$(git --exec-path)/git-add .", "add"),
    ("GIT.EXE push", "push"),
    ("hub push", "push"),
    ("g=git; $g push", "push"),
    ("${GIT:-git} push", "push"),
    ('"$(which git)" push', "push"),
    ('git commit -m "$(cat <<END\nit\'s done)\nEND\n)"', "commit"),
    ('sh -c "git commit -m $MESSAGE"', "commit"),
    ("for verb in status push; do git $verb; done", "push"),
    ("echo push | xargs git", "push"),
    ("alias g=git\ng push", "push"),
    ("false && git push", "push"),
    ("coproc git push", "push"),
    ("sudo -E env A=1 timeout 5 git push", "push"),
    ("uv run git push", "push"),
    ("npx -c 'git push'", "push"),
    ("find . -name x -execdir git add {} +", "add"),
    ("python3 -c \"import subprocess; subprocess.run(['git', 'add', input()])\"", "add"),
    ("python3 -c \"import subprocess as s; s.run('git push'.split())\"", "push"),
    ("python3 -c \"import os; os.execvp('git', ['git', 'push'])\"", "push"),
    ("python3 -c \"import git; git.Repo('.').git.push()\"", "push"),
    ("python3 -c \"from git import Repo; r = Repo(); r.index.commit('x')\"", "commit"),
    (
        "python3 - <<END\nimport subprocess\ndef git(*a): subprocess.run(['git', *a])\n"
        "git('status')\ngit('push')\nEND",
        "push",
    ),
    ("node -e \"const cp = require('child_process'); cp.exec('git push')\"", "push"),
    ("node -e \"child_process.execFileSync('git', ['push'], {stdio: 'inherit'})\"", "push"),
    ("perl -e 'qx{git push}'", "push"),
    ('ruby -e \'system "git", "push"\'', "push"),
    ("ruby -e '%x(git push)'", "push"),
    ("php -r 'shell_exec(\"git push\");'", "push"),
    ("vim -c '!git push' -c q", "push"),
    ("gh pr merge 1 --squash", "gh pr merge"),
    ("gh -R o/r pr merge", "gh pr merge"),
    ("gh pr checkout 1", "gh pr checkout"),
    ("gh pr close 1 -d", "gh pr close"),
    ("gh repo sync", "gh repo sync"),
    ("gh api -X PUT repos/o/r/contents/a -f message=m", "gh api"),
    ("gh api repos/{owner}/{repo}/git/refs -f ref=x", "gh api"),
    ('gh api --method=put "/repos/$REPO/pulls/1/merge"', "gh api"),
    ("gh api graphql -f query='mutation { mergePullRequest }'", "gh api"),
]


@pytest.mark.parametrize("command", READS)
def test_reading_or_mentioning_git_is_no_change(command, project):
    assert analyse(command, project).git == []


@pytest.mark.parametrize(("command", "subcommand"), CHANGES)
def test_a_change_is_reported_by_its_subcommand(command, subcommand, project):
    assert {change.subcommand for change in analyse(command, project).git} == {subcommand}


@pytest.mark.parametrize(
    ("command", "places"),
    [
        ("git add .", ["."]),
        ("git -C src -C ../docs add .", ["docs"]),
        ("mkdir ../other && cd ../other && git init", ["../other"]),
        ("git clone https://example.com/tool.git", ["tool"]),
        ("git clone --depth 1 url ../tool", ["../tool"]),
        ("cd .. && GIT_DIR=project/.git git add .", ["..", ".git"]),
        ("git --git-dir=../a/.git --work-tree=../a add .", ["../a/.git", "../a"]),
        ('cd "$ELSEWHERE" && git add .', []),
    ],
)
def test_a_change_says_where_it_is_aimed(command, places, project):
    (change,) = analyse(command, project).git
    assert change.places == [str((project / place).resolve()) for place in places]


@pytest.mark.parametrize(
    ("alias", "expected"),
    [("log --oneline", []), ("commit -a", ["commit"]), ("!git status && git push", ["push"])],
)
def test_an_alias_in_the_configuration_is_resolved(alias, expected, tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    subprocess.run(["git", "config", "alias.go", alias], cwd=tmp_path, check=True)
    assert [change.subcommand for change in analyse("git go", tmp_path).git] == expected
