"""dev_git is no way round the guard, asks a person where it should, and undoes its own step."""

import json
import shlex

import pytest

from support.project import MEMORY, request_in

pytestmark = pytest.mark.slow

TOKEN = "ghp_" + "a1" * 18
POLICY = ".github/tierkeep/policy.yml"


def git(agent, line, **more):
    result = agent.dev("git", args=shlex.split(line), **more)
    assert result["exit_code"] == 0, result
    return result


def refused(agent, line, **more):
    return agent.refused("git", args=shlex.split(line), **more)


def decision(agent, line, payload=None):
    return agent.before("dev_git", {"args": shlex.split(line)}, payload)


@pytest.fixture
def work(agent, remote):
    git(agent, "switch -c work")
    agent.work("a.txt", "one\n")
    git(agent, "push -u origin work")
    return agent


@pytest.mark.parametrize(
    ("setup", "line"),
    [
        ("git add key.py", "commit -m Key"),
        ("echo '* -diff' > .gitattributes; git add key.py", "commit -m Hidden"),
        ("git add key.py; git commit -qm K; git update-ref refs/remotes/origin/gone @", "push"),
        ("git add key.py", "commit --amend --no-edit"),
        ("git add -N key.py", "commit -am Key"),
        ("git add -N key.py", "commit -m Key key.py"),
        ("git add key.py; git commit -qm K; git format-patch -1 -o ..; git reset --hard @~",
         "am ../0001-K.patch"),
        ("git add key.py; git update-ref refs/x $(git commit-tree -p @ -m K $(git write-tree));"
         "git reset --hard", "merge refs/x"),
        ("git add key.py; git commit -qm K; git rm key.py; git commit -qm Gone", "push"),
    ],
)  # fmt: skip
def test_no_route_commits_or_pushes_a_secret(work, remote, setup, line):
    work.write("key.py", f"key = '{TOKEN}'\n")
    work.sh(setup)
    pushed = remote.git("show-ref")
    error = refused(work, line)
    assert "key.py" in error and TOKEN not in error and remote.git("show-ref") == pushed


def test_dev_publish_scans_what_it_sends_too(work):
    work.write("key.py", f"key = '{TOKEN}'\n")
    work.commit()
    assert "key.py" in work.refused("publish", "push")


def test_a_patch_may_take_a_secret_out(work):
    work.write("key.py", f"{TOKEN}\n")
    work.commit()
    git(work, "apply -", stdin=f"--- a/key.py\n+++ b/key.py\n@@ -1 +1 @@\n-{TOKEN}\n+gone\n")
    assert work.read("key.py") == "gone\n"


def test_the_policys_checks_run_before_a_commit(work):
    work.git_policy(checks=["test ! -f bad.txt"])
    work.sh("touch bad.txt; git add bad.txt")
    assert "test ! -f bad.txt" in refused(work, "commit -m Bad")


@pytest.mark.parametrize(
    ("setup", "line"),
    [("", "commit -m Big"), ("git commit -qm B; git format-patch -1 -o ..; git reset --hard @~",
                             "am ../0001-B.patch")],
)  # fmt: skip
def test_a_large_change_meets_the_gates(work, setup, line):
    work.compile_policy("version: 1\nchanges: {}\n")
    work.commit()
    work.sh(f"for n in $(seq 30); do seq 99 > $n.txt; done; git add .; {setup}")
    assert "large" in refused(work, line)


@pytest.mark.parametrize(
    "line",
    [f"checkout HEAD~1 -- {POLICY}", "restore --source=HEAD~1 .", "revert HEAD",
     "checkout HEAD~1 .github", "rm -r .github", "rebase -x 'sh ../edit.sh' HEAD~1"],
)  # fmt: skip
def test_a_protected_file_changes_only_by_moving_between_commits(work, line):
    work.git_policy(commit_on_protected=False)
    work.write("../edit.sh", f"echo '# more' >> {POLICY}\n")
    assert "protected" in refused(work, line)


@pytest.mark.parametrize("line", ["checkout HEAD~1", "switch -c old HEAD~1", "reset --hard HEAD~1"])
def test_an_old_commit_does_not_bring_its_policy_into_force(agent, remote, line):
    agent.git_policy(protected_branches=["main", "live"])
    agent.git("push", "-q")
    agent.start()
    assert "older policy" in str(git(agent, line)["notes"]) and "live" not in agent.read(POLICY)
    assert "protected branch" in refused(agent, "push origin HEAD:refs/heads/live")


@pytest.mark.parametrize("line", ["merge main", "merge --squash main", "switch -c next main~1"])
def test_a_newer_policy_comes_into_force_on_an_old_branch(agent, line):
    agent.git("branch", "old")
    agent.git_policy(protected_branches=["main", "live"])
    agent.git_policy(protected_branches=["main", "live", "next"])
    agent.git("switch", "-q", "old")
    agent.work("a.txt")
    agent.start()
    assert "older policy" not in str(git(agent, line).get("notes"))
    agent.git("branch", "live")
    assert "protected" in agent.refused("branch", "delete", name="live")


@pytest.mark.parametrize(
    "line",
    ["push origin v1", "push origin --delete work", "config user.name X", "gc --prune=now",
     "filter-branch HEAD", "-c core.sshCommand=true fetch"],
)  # fmt: skip
def test_what_needs_a_person_is_asked_in_place(work, line):
    work.git("tag", "v1")
    assert request_in(refused(work, line))
    assert decision(work, line)["permissionDecision"] == "ask"


def test_a_yes_in_place_lets_the_call_run_once(work, remote):
    work.git("tag", "v1")
    decision(work, "push origin v1")
    git(work, "push origin v1")
    assert "v1" in remote.git("tag") and "person" in refused(work, "push origin v1")


def test_a_grant_in_another_terminal_lets_the_call_run(work, remote):
    error = refused(work, "push origin :work")
    assert (
        "another terminal" in error and work.tierkeep("approve", request_in(error)).returncode == 0
    )
    git(work, "push origin :work")
    assert "work" not in remote.git("branch")


def test_dev_publish_asks_before_a_tag_only_where_the_policy_says_so(work, remote):
    call = {"action": "tag", "name": "v1"}
    assert "person" in work.refused("publish", **call)
    work.git_policy()
    assert work.dev("publish", **call)["tag"] == "v1" and "v1" in remote.git("tag")
    work.git_policy(ask_before_tags=True)
    assert work.before("dev_publish", {**call, "name": "v2"})["permissionDecision"] == "ask"


def test_ones_own_pushed_commits_are_rewritten_and_others_are_not_lost(work, mate, remote):
    work.work("a.txt", "two\n", amend=True)
    git(work, "push --force")
    mate.sh(
        "git fetch; git switch work; git commit --allow-empty -m M --author 'M <m@example.com>'"
    )
    mate.git("push", "-q")
    git(work, "commit --amend -m Again")
    git(work, "fetch")
    assert "never had" in refused(work, "push --force")
    git(work, "reset --hard origin/work")
    assert "somebody else" in refused(work, "commit --amend -m Mine")
    git(work, "reset --hard HEAD~1")
    assert "somebody else" in refused(work, "push --force")
    assert remote.git("log", "-1", "--format=%s", "work").strip() == "M"


def test_a_teams_rules_hold_for_what_git_runs(work):
    classes = {"release": {"action": "never", "command": ["npm publish"]},
               "push": {"action": "never", "tool": "dev_publish"}}  # fmt: skip
    work.compile_policy(json.dumps({"version": 1, "autonomy": classes}))
    for line in ("rebase -x 'npm publish' main", "bisect run npm publish", "push"):
        assert decision(work, line)["permissionDecision"] == "deny"
        assert "Tierkeep rule" in refused(work, line)


def test_undo_leaves_what_was_done_since_and_refuses_where_that_overlaps(work):
    work.write("a.txt", "edited\n")
    git(work, "reset --hard")
    work.sh("echo later > b.txt; git branch later")
    work.dev("git", undo=True)
    assert (work.read("a.txt"), work.read("b.txt")) == ("edited\n", "later\n")
    assert "later" in work.git("branch")
    git(work, "reset --hard")
    work.write("a.txt", "newer\n")
    assert "a.txt" in work.refused("git", undo=True)


def test_undo_takes_back_dev_commit_and_not_a_push(work):
    assert "push" in work.refused("git", undo=True)
    head = work.git("rev-parse", "HEAD")
    work.work("b.txt")
    work.dev("git", undo=True)
    assert work.git("rev-parse", "HEAD") == head and "?? b.txt" in work.status()


@pytest.mark.parametrize("line", ["reset --hard", "stash -u", "switch -f main", "clean -fdx"])
def test_uncommitted_memory_survives(work, line):
    work.remember("Staging is reset nightly")
    work.write("a.txt", "edited\n")
    git(work, line)
    assert "Staging is reset nightly" in work.read(f"{MEMORY}/working.md")


def test_a_commit_takes_the_queued_notes(local):
    local.remember("Never mock the database", "Active Rules")
    local.write("a.txt", "a\n")
    local.tool("dev_git", {"args": ["add", "a.txt"]})
    assert local.tool("dev_git", {"args": ["commit", "-m", "Add a"]})["team_notes"]
    assert "/notes/" in local.git("show", "--stat=200") and local.status() == ""


def test_a_resolved_commit_keeps_the_lines_of_its_message_that_start_with_a_hash(work):
    work.sh("git commit --amend -m Mine -m '#12 is fixed'; git switch -c other main")
    work.work("a.txt", "other\n")
    assert work.dev("git", args=["rebase", "other", "work"])["conflicts"] == ["a.txt"]
    git(work, "checkout --theirs a.txt")
    git(work, "add a.txt")
    assert git(work, "rebase --continue")["branch"] == "work"
    assert "#12 is fixed" in work.git("log", "-1")


def test_long_output_is_cut_and_says_so(work):
    work.work("big.txt", "a line\n" * 50_000)
    result = git(work, "show")
    assert result["cut"] and "were cut" in result["output"] and len(result["output"]) < 11_000


def test_paths_are_meant_from_the_sessions_folder(work):
    work.write("lib/b.txt", "b\n")
    answer = decision(work, "add b.txt", {"cwd": str(work / "lib")})
    assert answer["modifiedArgs"]["cwd"] == "lib"
    git(work, "add b.txt", cwd="lib")
    assert "A  lib/b.txt" in work.status()


@pytest.mark.parametrize(
    "command",
    ["git merge --no-commit --no-ff other", "git add -A && git commit -sm 'It is \"done\"'",
     "cd lib && git add b.txt", "git -C lib add b.txt; git tag v1",
     "git add . && git commit -F - <<'END'\nSubject\n\nBody\nEND",
     "git add . && git commit -m \"$(cat <<'END'\nSubject\nEND\n)\"",
     "GIT_SEQUENCE_EDITOR='sed -i s/pick/drop/' git rebase -i main", "gh pr checkout 7"],
)  # fmt: skip
def test_a_denials_calls_do_the_job(work, remote, command):
    work.sh(
        "git branch other $(git commit-tree -p main -m O main^{tree});"
        "git push origin other:refs/pull/7/head"
    )
    work.write("lib/b.txt", "b\n")
    reason = work.before("bash", {"command": command})["permissionDecisionReason"]
    assert reason.count("\n") <= 2

    def outcome():
        return work.git("status"), work.git("log", "--format=%B%T"), work.git("tag")

    before, twin = outcome(), work.copy(work.root.parent / "twin")
    work.sh(reason.partition("\n")[0].partition("or run: ")[2])
    after = outcome()
    plain = "git fetch origin pull/7/head:pr-7; git switch pr-7" if "gh" in command else command
    work.root = twin.root
    work.sh(plain)
    assert after == outcome() != before


@pytest.mark.parametrize(
    ("policy", "listed"),
    [
        (None, {"commit", "publish", "git"}),
        ("git: {more_tools: [dev_stash]}", {"commit", "publish", "git", "stash"}),
        ("", {"commit", "publish", "git", "status", "branch", "files", "sync", "stash"}),
        ("git: {guard: false}", set()),
    ],
)
def test_the_policy_says_which_git_tools_are_listed(agent, policy, listed):
    if policy is not None:
        agent.compile_policy(f"version: 1\n{policy}\n")
    tools = json.loads(agent.tierkeep("_tools", "").stdout)["tools"]
    assert {t["name"][4:] for t in tools if t["name"].startswith("dev_")} == listed
    assert ("dev_git" in agent.start()) == bool(listed) and agent.dev("status")["branch"] == "main"


def test_the_list_of_approvals_leaves_out_denied_calls(work):
    denied = request_in(work.before("bash", {"command": "git add ."})["permissionDecisionReason"])
    waiting = request_in(refused(work, "gc"))
    listed = work.tierkeep("approve", "list").stdout
    assert waiting in listed and denied not in listed and "--denied" in listed
    assert all(denied in work.tierkeep("approve", "list", f).stdout for f in ("--denied", "--json"))


@pytest.mark.parametrize("lines", [["switch --detach HEAD~1", "switch work"], ["rebase -f main"]])
def test_an_ignored_file_returns_after_a_commit_that_tracked_it(work, lines):
    work.sh("echo old > .env; git add -f .env; git commit -qm E; git rm .env; git commit -qm F")
    work.write(".env", "mine\n")
    for line in lines:
        git(work, line)
    assert work.read(".env") == "mine\n"


def test_memory_survives_an_abort_after_everything_was_staged(work):
    git(work, "switch -c other main")
    work.work("a.txt", "other\n")
    work.remember("Staging is reset nightly")
    assert work.dev("git", args=["merge", "work"])["conflicts"]
    git(work, "add -A")
    git(work, "merge --abort")
    assert "Staging is reset nightly" in work.working()


def test_a_clean_that_took_the_views_of_local_memory_is_undone(local):
    local.remember("Staging is reset nightly", "Current State")
    local.write("draft.md", "mine\n")
    local.tool("dev_git", {"args": ["clean", "-fdx"]})
    assert local.tool("dev_git", {"undo": True})["undone"] and local.read("draft.md") == "mine\n"


def test_undoing_a_worktrees_removal_leaves_its_changes_kept(work):
    git(work, "worktree add ../side -b side")
    work.write("../side/a.txt", "edited\n")
    (kept,) = git(work, "worktree remove --force ../side")["kept"]
    work.dev("git", undo=True)
    work.prune()
    assert work.git("show", f"{kept['id']}:a.txt") == "edited"


def test_a_stash_does_not_carry_another_policy_into_a_commit(work):
    patch = f"--- a/{POLICY}\n+++ b/{POLICY}\n@@ -0,0 +1 @@\n+# more\n"
    assert "protected" in refused(work, "apply --cached --unidiff-zero -", stdin=patch)
    work.sh("echo two > a.txt; git add a.txt; git stash")
    assert "no branch" in refused(work, "push origin stash^2:refs/heads/other")


def test_a_branch_is_restacked_off_a_teammates_without_a_question(work, mate):
    mate.sh("git switch -c base; git commit --allow-empty -m M --author 'M <m@example.com>'")
    mate.git("push", "-q", "origin", "base")
    for line in ("fetch", "switch -c top origin/base", "commit --allow-empty -m Top",
                 "push -u origin top", "rebase --onto work origin/base", "push -f"):  # fmt: skip
        git(work, line)
    assert work.dev("git", args=["rebase", "--abort"])["exit_code"]
