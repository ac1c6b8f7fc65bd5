"""The policy in force: that of the sources if they compile, else the last good one."""

from __future__ import annotations

import sys

from tierkeep.policy import hookflows
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PACK, Repo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SOURCE = f"{PACK}/policy.yml"
COMPILED = f"{PACK}/policy.json"
_CACHE_VERSION = 1
_COMPILE_SECONDS = 6


def load(repo: Repo, *, retry: bool = False) -> Policy:
    """`retry` compiles again sources that failed before, in case the cause has gone."""
    names = [SOURCE, COMPILED, *hookflows.names(repo)]
    signatures = [files.signature(repo.path(name)) for name in names]
    cache = jsontext.read_object(repo.local("policy.json"))
    last_good = cache.get("compiled", {})
    policy = _usable(last_good)
    if policy and not signatures[0]:
        return policy  # a branch without the pack
    if policy and cache.get("signatures") == signatures and not (retry and cache.get("problem")):
        policy.problem = cache.get("problem")
        return policy
    if policy and cache.get("signatures") != signatures and _is_doubted(repo, policy):
        return policy
    compiled, problem = _refresh(repo, last_good if policy else None)
    cache = {
        "v": _CACHE_VERSION,
        "signatures": signatures,
        "compiled": compiled,
        "problem": problem,
    }
    try:
        files.write(repo.local("policy.json"), jsontext.dumps(cache).encode(), durable=False)
    except OSError:
        pass  # it only saves time
    policy = Policy(compiled)
    policy.problem = problem
    return policy


def _is_doubted(repo: Repo, last_good: Policy) -> bool:
    """A command must not be able to weaken the policy that it is about to be checked by."""
    import time

    from tierkeep.workspace import baseline

    name = baseline.doubted(repo, (SOURCE, COMPILED), time.time())
    if name and name in baseline.Baseline(repo).held:
        last_good.problem = (
            f"The last policy stays in force, because {name} changed while a background command "
            "ran. A person accepts the change with `tierkeep approve`."
        )
    return name is not None


def digest_of(source: bytes, flows: dict[str, bytes] | None = None) -> str:
    """Of policy.yml and the hookflows."""
    if not flows:
        return _digest(source)
    parts = [_digest(source), *[f"{name} {_digest(flows[name])}" for name in sorted(flows)]]
    return _digest("\n".join(parts).encode(errors="replace"))


def _digest(source: bytes) -> str:
    """The same, whichever encoding and line ends an editor saved it with."""
    from tierkeep.workspace import decoding
    from tierkeep.workspace.digests import text_digest

    try:
        return text_digest(decoding.legible(decoding.decode(source)[0]).encode())
    except ValueError:
        return text_digest(source)


def is_compiled(repo: Repo) -> bool:
    """Whether the committed JSON says that it was made from the sources as they are."""
    source = digest_of(files.read(repo.path(SOURCE)) or b"", hookflows.read(repo))
    return jsontext.read_object(repo.path(COMPILED)).get("source") == source


def means_the_same(repo: Repo) -> bool:
    """Whether the sources, however they are laid out now, give the policy that is in force."""
    in_force = jsontext.read_object(repo.local("policy.json")).get("compiled", {})
    try:
        return {**_compile_in_child(repo), "source": ""} == {**in_force, "source": ""}
    except (Refusal, OSError, ValueError):
        return False


def _usable(compiled: dict[str, Any]) -> Policy | None:
    try:
        return Policy(compiled)
    except ValueError:
        return None


def _refresh(repo: Repo, last_good: dict[str, Any] | None) -> tuple[dict[str, Any], str | None]:
    committed = jsontext.read_object(repo.path(COMPILED))
    known = [c for c in (committed, last_good) if c and _usable(c)]
    problem = None
    try:
        source = files.read(repo.path(SOURCE))
        if source is not None:
            wanted = digest_of(source, hookflows.read(repo))
            for compiled in known:
                if compiled.get("source") == wanted:
                    return compiled, None
            return _compile_in_child(repo), None
    except (Refusal, OSError, ValueError) as error:
        problem = f"The last good policy stays in force, because {SOURCE} cannot be used. {error}"
    return last_good or (known[0] if known else _default()), problem


def _compile_in_child(repo: Repo) -> dict[str, Any]:
    from tierkeep.workspace import processes

    # `-m` would put the repository's own modules ahead of the libraries.
    start = [repo.launcher] if repo.launcher else ["-I", "-m", "tierkeep"]
    done = processes.run(
        [sys.executable, *start, "_compile"], cwd=repo.root, timeout=_COMPILE_SECONDS
    )
    if done.returncode:
        raise Refusal(processes.last_words(done, 5).removeprefix("tierkeep: "))
    compiled: dict[str, Any] = jsontext.loads(done.stdout.decode())
    return compiled


def _default() -> dict[str, Any]:
    from tierkeep.workspace import sources

    compiled: dict[str, Any] = jsontext.loads(sources.pack()["safety/policy.json"].decode())
    return compiled
