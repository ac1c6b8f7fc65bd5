"""One operation on the mesh: a transaction on whichever store, in a Python that can reach it."""

from __future__ import annotations

import sys

from tierkeep.features.mesh import identity, inbox, outbox, workspaces
from tierkeep.features.mesh.settings import VARIABLE, MeshSettings
from tierkeep.policy import agents
from tierkeep.workspace import jsontext, processes
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.features.mesh.store import MeshStore, Row
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

WAIT = 60
# The action of `tierkeep mesh` that runs `perform_in_process` for another process.
CHILD = "_perform"
_OPERATIONS: dict[str, Callable[..., Row]] = {
    "workspaces": workspaces.listing,
    "messages": inbox.listing,
    "read": inbox.read,
    "send": outbox.send,
    "reply": outbox.reply,
    "news": inbox.news,
}


def _transact(settings: MeshSettings, work: Callable[[MeshStore], Row], wait: float) -> Row:
    if not settings.url:
        from tierkeep.features.mesh import sqlite

        return sqlite.transact(work, wait)
    try:
        from tierkeep.features.mesh import postgres
    except ImportError:
        raise Refusal(
            f"psycopg cannot be loaded in {sys.executable}. A person installs Tierkeep's "
            "`postgres` extra, which brings its own libpq."
        ) from None
    return postgres.transact(settings.url, work, wait)


def perform_in_process(
    repo: Repo, policy: Policy, name: str, arguments: Row, now: float, wait: float
) -> Row:
    """`caller` among the arguments is the agent that acts. A person has none."""
    settings, fingerprints = MeshSettings(policy), identity.fingerprints(repo, wait)
    arguments = {**arguments}
    caller = arguments.pop("caller", None)

    def work(store: MeshStore) -> Row:
        member = workspaces.register(store, settings, fingerprints, int(now))
        member.other_agents = [
            one for one in (agents.DEFAULT, *agents.paths(repo)) if caller not in (one, None)
        ]
        try:
            return _OPERATIONS[name](member, **arguments)
        except Refusal as refusal:  # before any write, and the workspace is to stay registered
            return {"error": str(refusal)}

    return _unless_refused(_transact(settings, work, wait))


def _unless_refused(result: Row) -> Row:
    if "error" in result:
        raise Refusal(result["error"])
    return result


def _in_child(repo: Repo, request: Row, limit: float) -> Row:
    argv = repo.engine_argv("mesh", CHILD)
    stdin = jsontext.dumps(request).encode()
    try:
        done = processes.run(argv, cwd=repo.root, stdin=stdin, timeout=limit)
    except Refusal:
        raise Refusal(f"The mesh at {VARIABLE} did not answer in {limit:.0f} seconds.") from None
    try:
        return _unless_refused(jsontext.loads(done.stdout.decode()))
    except ValueError:  # a traceback could quote the URL
        raise Refusal("The mesh's client failed. Run `tierkeep mesh` to see why.") from None


def _has_driver() -> bool:
    from importlib.util import find_spec

    return find_spec("psycopg") is not None


def perform(
    repo: Repo,
    policy: Policy,
    name: str,
    arguments: Row,
    now: float,
    *,
    wait: float = WAIT,
    limit: float | None = None,
) -> Row:
    """Register this workspace, and act as it.

    `wait` bounds each wait for a lock or the server. With a `limit`, the server's client runs in
    a child, which is ended after that many seconds.
    """
    if MeshSettings(policy).url and (limit or not _has_driver()):
        request = {"name": name, "arguments": arguments, "now": now, "wait": wait}
        return _in_child(repo, request, limit or 2 * wait)
    return perform_in_process(repo, policy, name, arguments, now, wait)


def claim(repo: Repo, policy: Policy, now: float) -> Row:
    settings, fingerprints = MeshSettings(policy), identity.fingerprints(repo, WAIT)

    def work(store: MeshStore) -> Row:
        workspaces.register(store, settings, fingerprints, int(now), claim=True)
        return {"claimed": settings.name}

    return _transact(settings, work, WAIT)


def forget(policy: Policy, name: str, now: float) -> Row:
    """This registers nobody, so a repository whose name is taken can run it."""
    return _transact(
        MeshSettings(policy), lambda store: workspaces.forget(store, name, int(now)), WAIT
    )


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    """What is wrong with the settings. No store is opened, so a check works offline."""
    try:
        if policy.mesh and MeshSettings(policy).url:
            from tierkeep.workspace import libraries

            if not libraries.are_available(libraries.EXTRAS["postgres"], repo):
                raise libraries.refusal(libraries.EXTRAS["postgres"], repo)
    except Refusal as refusal:
        return [str(refusal)]
    return []
