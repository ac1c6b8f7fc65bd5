"""Pushes one branch or one tag, to an explicit refspec so that no git setting adds others."""

from __future__ import annotations

from tierkeep.git import push_checks, remotes, script_triggers
from tierkeep.git.context import GitContext, GitResult
from tierkeep.git.step_paths import Reach
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.processes import Completed
from tierkeep.workspace.text.sanitizer import error_output, one_line, sanitize

HEADS = "refs/heads/"


def _full_ref(name: str) -> str:
    return name if name.startswith("refs/") else HEADS + name.removeprefix("heads/")


def _refspec_target(refspec: str, branch: str) -> str | None:
    """Return the ref to which a push refspec maps a branch, or None if it does not match."""
    source, _, target = refspec.removeprefix("+").partition(":")
    ref = HEADS + branch
    if source in ("HEAD", "@") or _full_ref(source) == ref:
        return _full_ref(target or ref)
    before, star, after = _full_ref(source).partition("*")
    if star and ref.startswith(before) and ref.endswith(after):
        return _full_ref((target or source).replace("*", ref[len(before) : len(ref) - len(after)]))
    return None


def _destination(context: GitContext, remote: str, branch: str) -> str:
    """The ref that a plain `git push` would update."""
    for refspec in context.query("config", "--get-all", f"remote.{remote}.push").splitlines():
        if found := _refspec_target(refspec, branch):
            return found
    follows = context.config("push.default") in ("upstream", "tracking")
    if follows and context.config(f"branch.{branch}.remote") == remote:
        return _full_ref(context.config(f"branch.{branch}.merge") or branch)
    return HEADS + branch


def protected_refusal(context: GitContext, branch: str, target: str, remote: str) -> Refusal:
    opening = f"Nothing was pushed: {one_line(target)} is a protected branch."
    if context.policy.protects_branch(branch):
        return Refusal(
            f"{opening} Start a branch, which takes your commits along, then push that and open a "
            f"pull request: {context.new_branch_call()}"
        )
    return Refusal(
        f"{opening} Push to a branch of your own instead: "
        + context.format_action("dev_publish", "push", name=branch, remote=remote)
    )


def _send(context: GitContext, remote: str, refspec: str, *options: str) -> Completed:
    isolated = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")
    no_mirror = f"remote.{remote}.mirror=false"
    return context.try_run("push", *isolated, *options, "--", remote, refspec, setting=no_mirror)


def _rejection_advice(context: GitContext, outcome: Completed, upstream: str, force: bool) -> str:
    if "[rejected]" not in outcome.text:
        return ""
    pull = context.format_action("dev_sync", "pull", ref=upstream)
    if force:
        return f"\nThe remote has commits that this branch never had. Bring them in with {pull}"
    return (
        "\nIf you amended or rebased what you had pushed, push with `force`. Otherwise bring in "
        f"the remote's commits with {pull}"
    )


def push(
    context: GitContext, given_remote: str | None, name: str | None, force: bool | None
) -> GitResult:
    """Push the current branch. `name` overrides its name on the remote."""
    context.check_idle()
    branch = context.branch()
    if branch is None:
        raise Refusal(f"Nothing was pushed: HEAD is on no branch. Call {context.new_branch_call()}")
    if context.head() is None:
        raise Refusal("Nothing was pushed: this branch has no commit yet.")
    settings = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    remote = remotes.choose(context, given_remote, *settings)
    ref = HEADS + context.check_ref_name(name) if name else _destination(context, remote, branch)
    target = ref.removeprefix(HEADS)
    if context.policy.protects_branch(target):
        raise protected_refusal(context, branch, target, remote)
    # A lease alone is renewed by any fetch, so the remote's tip must also have been on this branch.
    options = [f"--force-with-lease={ref}", "--force-if-includes"] if force else []
    if target == branch and not context.config(f"branch.{branch}.merge"):
        options.append("--set-upstream")
    push_checks.check(context, remote, HEADS + branch)
    event = script_triggers.before_push(context, remote, HEADS + branch, ref)
    outcome = _send(context, remote, f"{HEADS}{branch}:{ref}", *options)
    if outcome.returncode:
        advice = _rejection_advice(context, outcome, f"{remote}/{target}", bool(force))
        raise Refusal(f"git push failed:\n{error_output(outcome)}{advice}")
    context.net.cannot_undo("a push")
    script_triggers.after_push(context, event)
    result = {**context.position(), "remote": one_line(remote), "pushed": target}
    messages = [line[7:].strip() for line in outcome.text.split("\n") if line.startswith("remote:")]
    if messages:
        result["remote_said"] = sanitize("\n".join(messages).strip(), 1000)
    return result


def tag(
    context: GitContext, name: str, ref: str | None, message: str | None, given_remote: str | None
) -> GitResult:
    """Make an annotated tag, and push it if there is a remote. A tag is never moved."""
    full = f"refs/tags/{context.check_ref_name(name)}"
    commit = remotes.fetch_commit(context, ref or "HEAD")
    if context.find_commit(HEADS + name) or name in context.policy.protected_branches:
        raise Refusal(f"{one_line(name)} names a branch. Give the tag another name.")
    has_remote = given_remote or remotes.list_all(context)
    remote = remotes.choose(context, given_remote, "remote.pushDefault") if has_remote else None
    existing = context.find_commit(full)
    if existing not in (None, commit):
        raise Refusal(f"The tag {one_line(name)} is on another commit. Give another name.")
    if remote:
        push_checks.check(context, remote, commit)
    event = script_triggers.before_push(context, remote, commit, full) if remote else None
    if existing is None:
        text = f"{message or name}\n".encode()
        options = ("--annotate", "--cleanup=whitespace", "--file=-")
        context.net.record(Reach(refs=[full]))
        context.run("tag", *options, name, commit, stdin=text)
        context.net.checkpoint()
    if remote and (outcome := _send(context, remote, f"{full}:{full}")).returncode:
        raise Refusal(f"Nothing was tagged, since git push failed:\n{error_output(outcome)}")
    if remote:
        context.net.cannot_undo("a push")
    script_triggers.after_push(context, event)
    return {"tag": one_line(name), "commit": commit, "remote": remote}
