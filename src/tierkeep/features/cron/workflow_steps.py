"""The exported workflow's git steps, which claim firings on the remote and push memory back."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Mapping

from tierkeep.features.cron import due_runs, store
from tierkeep.features.cron.cron_file import FILE
from tierkeep.features.cron.scheduler import Scheduler
from tierkeep.memory.notes import outbox
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import agents, current
from tierkeep.workspace import clock, formats, jsontext, merge_driver, processes
from tierkeep.workspace.digests import new_id
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import error_output

# The ref is outside refs/heads, so that a push to it triggers no workflow.
REF = "refs/tierkeep/cron"
_MAX_TRIES = 5
_CREDENTIAL_HELPER = '!f() { echo username=x-access-token; echo "password=$GIT_TOKEN"; }; f'
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Tierkeep"), ("EMAIL", "tierkeep@users.noreply.github.com"))
}


def _run_git(
    folder: str, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> processes.Completed:
    settings = ["-c", f"core.hooksPath={os.devnull}", "--literal-pathspecs"]
    if os.environ.get("GIT_TOKEN"):
        settings += ["-c", "credential.helper=", "-c", f"credential.helper={_CREDENTIAL_HELPER}"]
    argv = ["git", *settings, *args]
    return processes.run(
        argv,
        cwd=folder,
        stdin=stdin,
        extra_env={**_IDENTITY, **(env or {})},
        no_prompts=True,
        timeout=processes.UNATTENDED_SECONDS,
    )


def _git(folder: str, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
    done = _run_git(folder, *args, stdin=stdin, env=env)
    if done.returncode:
        raise Refusal(f"git {args[0]} failed: {error_output(done)}")
    return os.fsdecode(done.stdout).rstrip("\n")


def _fetch_state(root: str) -> tuple[str, store.CronState]:
    if not _git(root, "ls-remote", "origin", REF):
        return "", store.empty()
    _git(root, "fetch", "--no-tags", "origin", f"+{REF}:{REF}")
    data = os.fsencode(_git(root, "show", f"{REF}:state.json"))
    return _git(root, "rev-parse", REF), store.decode(data, f"{REF} on the remote")


def _push_state(root: str, before: str, state: store.CronState) -> processes.Completed:
    """The push succeeds only if the remote's ref is still at the commit `before`."""
    data = jsontext.dumps({**state, "runs": []}).encode()
    blob = _git(root, "hash-object", "-w", "--stdin", stdin=data)
    tree = _git(root, "mktree", stdin=f"100644 blob {blob}\tstate.json\n".encode())
    # Without an id, two starts in one second would make the same commit, and both would succeed.
    commit = _git(root, "commit-tree", tree, "-m", f"Claim {new_id()}")
    return _run_git(root, "push", f"--force-with-lease={REF}:{before}", "origin", f"{commit}:{REF}")


def claim(scheduler: Scheduler, extra_job: str = "") -> int:
    """Claim the due runs on the remote, and then queue them locally. Returns their number."""
    scheduler.load()
    root, table, local = scheduler.repo.root, scheduler.table, scheduler.store
    start = [_git(root, "rev-parse", "HEAD"), _git(root, "symbolic-ref", "HEAD")]
    formats.CRON_START.write(local.path("start.json"), {"start": start})
    extra = [table.job(extra_job).id] if extra_job else []
    if extra and extra_job not in table.enabled:
        raise Refusal(f"The job `{extra_job}` is disabled.")
    # The first start that sees a job comes after its time, so it counts from the file's commit.
    edited = float(_git(root, "log", "-1", "--first-parent", "--format=%ct", "--", FILE) or "inf")
    for _ in range(_MAX_TRIES):
        before, state = _fetch_state(root)
        now = scheduler.now()
        known_since = max(edited, now - 6 * clock.HOUR)
        missed = due_runs.claim(
            state,
            ".",
            table,
            table.enabled.values(),
            now,
            grace=clock.HOUR,
            known_since=known_since,
        )
        pushed = _push_state(root, before, state)
        if not pushed.returncode:
            break
    else:
        cause = error_output(pushed)
        raise Refusal(f"Nothing was claimed, since {REF} could not be pushed: {cause}")
    runs = state["runs"] + [due_runs.new_run(name, now, local.tree) for name in extra]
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
    """Commit the memory on top of `start`, so that no commit or edit of code is included."""
    root, env, policy = repo.root, {"GIT_INDEX_FILE": index}, current.load(repo)
    _git(root, "read-tree", start, env=env)
    _run_git(root, "update-index", "-q", "--refresh", env=env)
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
    """Returns git's error, or None on success."""
    for _ in range(_MAX_TRIES):
        for args in (("fetch", "origin", branch), ("merge", "--no-edit", "FETCH_HEAD")):
            if (done := _run_git(tree, *args)).returncode:
                return error_output(done)
        if not (done := _run_git(tree, "push", "origin", f"HEAD:{branch}")).returncode:
            return None
    return error_output(done)


def push_memory(repo: Repo) -> bool:
    """Returns whether memory had changed. If the branch rejects it, it goes to a new branch."""
    if not (started := jsontext.read_object(store.CronStore(repo).path("start.json"))):
        return False
    start, branch = started["start"]
    merge_driver.register_driver(repo)
    # Project Facts are local even for a tracked agent, and outlast this clone only as notes.
    outbox.write_out(AgentMemory(repo, current.load(repo), agents.DEFAULT), time.time())
    with tempfile.TemporaryDirectory() as folder:
        if (commit := _memory_commit(repo, start, os.path.join(folder, "index"))) is None:
            return False
        tree = os.path.join(folder, "tree")
        _git(repo.root, "worktree", "add", "--detach", tree, commit)
        try:
            cause = _merge_and_push(tree, branch)
        finally:
            _run_git(repo.root, "worktree", "remove", "--force", tree)
    if cause:
        spare_branch = f"tierkeep-memory/{commit[:10]}"
        _git(repo.root, "push", "origin", f"{commit}:refs/heads/{spare_branch}")
        raise Refusal(
            f"The memory is on the branch {spare_branch}. Merge that. {branch} said: {cause}"
        )
    return True
