"""Pushing one branch or one tag, to a destination spelled out so that no setting adds one."""

from __future__ import annotations

from tierkeep.git import remotes, script_triggers
from tierkeep.git.context import GitContext, Result
from tierkeep.git.step_reach import Reach
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.processes import Completed
from tierkeep.workspace.text.sanitizer import error_output, one_line, sanitize

HEADS = "refs/heads/"


def _in_full(name: str) -> str:
    return name if name.startswith("refs/") else HEADS + name.removeprefix("heads/")


def _mapped(refspec: str, branch: str) -> str | None:
    """Where one of a remote's push refspecs sends a branch."""
    source, _, target = refspec.removeprefix("+").partition(":")
    ref = HEADS + branch
    if source in ("HEAD", "@") or _in_full(source) == ref:
        return _in_full(target or ref)
    before, star, after = _in_full(source).partition("*")
    if star and ref.startswith(before) and ref.endswith(after):
        return _in_full((target or source).replace("*", ref[len(before) : len(ref) - len(after)]))
    return None


def _destination(tree: GitContext, remote: str, branch: str) -> str:
    """The ref that a plain `git push` would update."""
    for refspec in tree.ask("config", "--get-all", f"remote.{remote}.push").splitlines():
        if found := _mapped(refspec, branch):
            return found
    follows = tree.config("push.default") in ("upstream", "tracking")
    if follows and tree.config(f"branch.{branch}.remote") == remote:
        return _in_full(tree.config(f"branch.{branch}.merge") or branch)
    return HEADS + branch


def _refuse_protected(tree: GitContext, branch: str, target: str, remote: str) -> Refusal:
    opening = f"Nothing was pushed: {one_line(target)} is a protected branch."
    if tree.protects_branch(branch):
        return Refusal(
            f"{opening} Start a branch, which takes your commits along, then push that and open a "
            f"pull request: {tree.branch_step()}"
        )
    return Refusal(
        f"{opening} Push to a branch of your own instead: "
        + tree.format_action("dev_publish", "push", name=branch, remote=remote)
    )


def _send(tree: GitContext, remote: str, refspec: str, *options: str) -> Completed:
    alone = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")
    no_mirror = f"remote.{remote}.mirror=false"
    return tree.attempt("push", *alone, *options, "--", remote, refspec, setting=no_mirror)


def _way_forward(tree: GitContext, outcome: Completed, upstream: str, force: bool) -> str:
    if "[rejected]" not in outcome.text:
        return ""
    pull = tree.format_action("dev_sync", "pull", ref=upstream)
    if force:
        return f"\nThe remote has commits that this branch never had. Bring them in with {pull}"
    return f"\nBring in the remote's commits with {pull}. If you rebased, push with `force`."


def push(
    tree: GitContext, given_remote: str | None, name: str | None, force: bool | None
) -> Result:
    """`name` is the branch on the remote, where it is not the usual one."""
    tree.check_at_rest()
    branch = tree.branch()
    if branch is None:
        raise Refusal(f"Nothing was pushed: HEAD is on no branch. Call {tree.branch_step()}")
    if tree.head() is None:
        raise Refusal("Nothing was pushed: this branch has no commit yet.")
    settings = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    remote = remotes.choose(tree, given_remote, *settings)
    ref = HEADS + tree.check_name(name) if name else _destination(tree, remote, branch)
    target = ref.removeprefix(HEADS)
    if tree.protects_branch(target):
        raise _refuse_protected(tree, branch, target, remote)
    # A lease alone is renewed by any fetch, so the remote's tip must also have been on this branch.
    options = [f"--force-with-lease={ref}", "--force-if-includes"] * bool(force)
    if target == branch and not tree.config(f"branch.{branch}.merge"):
        options.append("--set-upstream")
    about = script_triggers.before_push(tree, remote, HEADS + branch, ref)
    outcome = _send(tree, remote, f"{HEADS}{branch}:{ref}", *options)
    if outcome.returncode:
        advice = _way_forward(tree, outcome, f"{remote}/{target}", bool(force))
        raise Refusal(f"git push failed:\n{error_output(outcome)}{advice}")
    script_triggers.after_push(tree, about)
    result = {**tree.position(), "remote": one_line(remote), "pushed": target}
    if said := [line[7:].strip() for line in outcome.text.split("\n") if line[:7] == "remote:"]:
        result["remote_said"] = sanitize("\n".join(said).strip(), 1000)
    return result


def tag(
    tree: GitContext, name: str, ref: str | None, message: str | None, given_remote: str | None
) -> Result:
    """Make an annotated tag, and push it if there is a remote. A tag is never moved."""
    full, commit = f"refs/tags/{tree.check_name(name)}", remotes.newest(tree, ref or "HEAD")
    if tree.find(HEADS + name) or name in tree.policy.protected_branches:
        raise Refusal(f"{one_line(name)} names a branch. Give the tag another name.")
    has_remote = given_remote or remotes.every(tree)
    remote = remotes.choose(tree, given_remote, "remote.pushDefault") if has_remote else None
    existing = tree.find(full)
    if existing not in (None, commit):
        raise Refusal(f"The tag {one_line(name)} is on another commit. Give another name.")
    about = script_triggers.before_push(tree, remote, commit, full) if remote else None
    if existing is None:
        text = f"{message or name}\n".encode()
        options = ("--annotate", "--cleanup=whitespace", "--file=-")
        tree.net.record(Reach(refs=[full]))
        tree.run("tag", *options, name, commit, stdin=text)
        tree.net.claim()
    if remote and (outcome := _send(tree, remote, f"{full}:{full}")).returncode:
        raise Refusal(f"Nothing was tagged, since git push failed:\n{error_output(outcome)}")
    script_triggers.after_push(tree, about)
    return {"tag": one_line(name), "commit": commit, "remote": remote}
