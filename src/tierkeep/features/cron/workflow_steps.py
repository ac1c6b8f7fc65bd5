"""The workflow's steps that use git: claiming firings on the remote, and bringing memory back."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping

from tierkeep.features.cron import due_runs, store
from tierkeep.features.cron.cron_file import FILE
from tierkeep.features.cron.scheduler import Scheduler
from tierkeep.policy import current
from tierkeep.workspace import clock, formats, jsontext, merge_driver, processes
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import error_output

# Outside refs/heads, so that it is no branch and sets off no workflow.
REF = "refs/tierkeep/cron"
_TRIES = 5
_HELPER = '!f() { echo username=x-access-token; echo "password=$GIT_TOKEN"; }; f'
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Tierkeep"), ("EMAIL", "tierkeep@users.noreply.github.com"))
}


def _try(
    folder: str, *words: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> processes.Completed:
    settings = ["-c", f"core.hooksPath={os.devnull}", "--literal-pathspecs"]
    if os.environ.get("GIT_TOKEN"):
        settings += ["-c", "credential.helper=", "-c", f"credential.helper={_HELPER}"]
    argv = ["git", *settings, *words]
    return processes.run(
        argv,
        cwd=folder,
        stdin=stdin,
        extra_env={**_IDENTITY, **(env or {})},
        no_prompts=True,
        timeout=processes.UNATTENDED_SECONDS,
    )


def _git(folder: str, *words: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
    done = _try(folder, *words, stdin=stdin, env=env)
    if done.returncode:
        raise Refusal(f"git {words[0]} failed: {error_output(done)}")
    return os.fsdecode(done.stdout).rstrip("\n")


def _fetched(root: str) -> tuple[str, store.State]:
    if not _git(root, "ls-remote", "origin", REF):
        return "", store.empty()
    _git(root, "fetch", "--no-tags", "origin", f"+{REF}:{REF}")
    data = os.fsencode(_git(root, "show", f"{REF}:state.json"))
    return _git(root, "rev-parse", REF), store.decode(data, f"{REF} on the remote")


def _swap(root: str, before: str, state: store.State) -> processes.Completed:
    """The remote takes it only if nobody has claimed since `before`."""
    data = jsontext.dumps({**state, "runs": []}).encode()
    blob = _git(root, "hash-object", "-w", "--stdin", stdin=data)
    tree = _git(root, "mktree", stdin=f"100644 blob {blob}\tstate.json\n".encode())
    # With an id, or two starts in one second would make one commit, and both would succeed.
    commit = _git(root, "commit-tree", tree, "-m", f"Claim {new_id()}")
    return _try(root, "push", f"--force-with-lease={REF}:{before}", "origin", f"{commit}:{REF}")


def claim(scheduler: Scheduler, also: str = "") -> int:
    """Queue here what is due, once the remote knows that it is taken. Returns how many."""
    scheduler.load()
    root, table, local = scheduler.repo.root, scheduler.table, scheduler.store
    start = [_git(root, "rev-parse", "HEAD"), _git(root, "symbolic-ref", "HEAD")]
    formats.CRON_START.write(local.path("start.json"), {"start": start})
    asked = [table.job(also).id] if also else []
    if asked and also not in table.enabled:
        raise Refusal(f"The job `{also}` is disabled.")
    # The first start that sees a job comes after its time, so it counts from the file's commit.
    edited = float(_git(root, "log", "-1", "--first-parent", "--format=%ct", "--", FILE) or "inf")
    for _ in range(_TRIES):
        (before, state), now = _fetched(root), scheduler.now()
        known = max(edited, now - 6 * clock.HOUR)
        missed = due_runs.claim(
            state, ".", table, table.enabled.values(), now, late=clock.HOUR, known_since=known
        )
        if not (pushed := _swap(root, before, state)).returncode:
            break
    else:
        raise Refusal(
            f"Nothing was claimed, since {REF} could not be pushed: {error_output(pushed)}"
        )
    runs = state["runs"] + [due_runs.new_run(name, now, local.tree) for name in asked]
    with local.transaction() as queued:
        queued["runs"] += runs
        entries = [
            scheduler.record(due_runs.new_run(job.id, last, local.tree), "missed", cause)
            for job, last, cause in missed
        ]
    for entry in entries:
        scheduler.announce(entry)
    return len(runs)


def _memory_commit(repo: Repo, start: str, index: str) -> str | None:
    """On top of where the run began, so that no commit or edit of code goes along."""
    root, env, policy = repo.root, {"GIT_INDEX_FILE": index}, current.load(repo)
    _git(root, "read-tree", start, env=env)
    _try(root, "update-index", "-q", "--refresh", env=env)
    changed = _git(root, "ls-files", "-z", "-m", "-o", "--exclude-standard", env=env).split("\0")
    kept = [
        path
        for path in filter(None, changed)
        if path.startswith(f"{policy.memory_root}/") or policy.ownership_rule("data", path)
    ]
    if not kept:
        return None
    paths = os.fsencode("\0".join(kept) + "\0")
    _git(root, "update-index", "--add", "--remove", "-z", "--stdin", stdin=paths, env=env)
    tree = _git(root, "write-tree", env=env)
    return _git(root, "commit-tree", tree, "-p", start, "-m", "Save the scheduled runs' memory")


def _merge_and_push(tree: str, branch: str) -> str | None:
    """Returns why it could not."""
    for _ in range(_TRIES):
        for words in (("fetch", "origin", branch), ("merge", "--no-edit", "FETCH_HEAD")):
            if (done := _try(tree, *words)).returncode:
                return error_output(done)
        if not (done := _try(tree, "push", "origin", f"HEAD:{branch}")).returncode:
            return None
    return error_output(done)


def push_memory(repo: Repo) -> bool:
    """Returns whether there was any. What the branch will not take goes to a new branch."""
    if not (begun := jsontext.read_object(store.CronStore(repo).path("start.json"))):
        return False
    start, branch = begun["start"]
    merge_driver.register_driver(repo)
    with tempfile.TemporaryDirectory() as folder:
        if (commit := _memory_commit(repo, start, os.path.join(folder, "index"))) is None:
            return False
        tree = os.path.join(folder, "tree")
        _git(repo.root, "worktree", "add", "--detach", tree, commit)
        try:
            cause = _merge_and_push(tree, branch)
        finally:
            _try(repo.root, "worktree", "remove", "--force", tree)
    if cause:
        spare = f"tierkeep-memory/{commit[:10]}"
        _git(repo.root, "push", "origin", f"{commit}:refs/heads/{spare}")
        raise Refusal(f"The memory is on the branch {spare}. Merge that. {branch} said: {cause}")
    return True
