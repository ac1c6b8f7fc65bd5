"""The policy in force: that of the sources if they compile, else the last good one."""

from __future__ import annotations

import os
import sys

from tierkeep.policy import layout, rule_files
from tierkeep.policy.model import Policy
from tierkeep.workspace import files, formats, invoker, jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PACK, Repo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tierkeep.policy.compiled import CompiledPolicy

SOURCE = f"{PACK}/policy.yml"
COMPILED = f"{PACK}/policy.json"
# In local state, while the policy has rules on tools that only read. The hook entries look for it.
READS_FLAG = "rules-on-reads"
_COMPILE_SECONDS = 6
_LAYOUT_KEYS = ("source", "unsupported")


def load(repo: Repo, *, retry: bool = False) -> Policy:
    """`retry` compiles again sources that failed before, in case the cause has gone.

    A person's command always does, since the cause may have been a hook's time limit.
    """
    policy = _load(repo, retry or invoker.is_person())
    policy.repo = repo
    layout.apply(repo, policy)
    return policy


def read_signatures(repo: Repo) -> list[list[int]]:
    return [
        files.signature(repo.path(name)) for name in (SOURCE, COMPILED, *rule_files.names(repo))
    ]


def _load(repo: Repo, retry: bool) -> Policy:
    signatures = read_signatures(repo)
    cache = jsontext.read_object(repo.state_path("policy.json"))
    last_good = cache.get("compiled", {})
    policy = _usable(last_good)
    if policy and not signatures[0]:
        return policy  # a branch without the pack
    if policy and cache.get("signatures") == signatures and not (retry and cache.get("problem")):
        policy.problem = cache.get("problem")
        if policy.checks_reads:
            _flag_reads(repo, True)
        return policy
    # A command must not be able to weaken the policy that it is about to be checked by.
    is_changed = cache.get("signatures") != signatures
    if policy and is_changed and (held := _held_source(repo, policy)):
        policy.is_held = True
        policy.problem = (
            f"The last accepted policy stays in force, because an agent's command may have changed "
            f"{held}. Leave that file as it is. If the change needs a person's answer, `tierkeep "
            "approve` lists it."
        )
        return policy
    compiled, problem = _refresh(repo, last_good if policy else None)
    cache = {"signatures": signatures, "compiled": compiled, "problem": problem}
    _flag_reads(repo, bool(compiled.get("parts", {}).get("reads")))
    try:
        formats.POLICY_CACHE.write(repo.state_path("policy.json"), cache, durable=False)
    except OSError:
        pass  # it only saves time
    policy = Policy(compiled)
    policy.problem = problem
    return policy


def _flag_reads(repo: Repo, wanted: bool) -> None:
    try:
        if not wanted:
            files.remove(repo.state_path(READS_FLAG))
        elif not files.signature(repo.state_path(READS_FLAG)):
            files.write_new(repo.state_path(READS_FLAG), b"", durable=False)
    except OSError:
        pass  # then the cache cannot be written either, and the entries go by its age


def _held_source(repo: Repo, policy: Policy) -> str | None:
    """policy.yml or a rule file that an agent may have changed, added or removed."""
    from tierkeep.workspace.baseline import AcceptedFiles

    accepted = AcceptedFiles(repo)
    known = [*accepted.baseline.files, *accepted.baseline.holds]
    # A folder that is listed, for being too deep, is never in the baseline.
    present = [name for name in rule_files.names(repo) if not _is_real_folder(repo.path(name))]
    sources = dict.fromkeys([SOURCE, *filter(rule_files.is_rule, known), *present])
    protected = (name for name in sources if policy.rule_for(name) or policy.rule_for(f"{name}/"))
    return next(filter(accepted.is_held, protected), None)


def _is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def store_compiled(repo: Repo, data: bytes) -> None:
    """Write policy.json. Made from sources that are held, it stands or falls with them."""
    from tierkeep.workspace import baseline

    if _held_source(repo, load(repo)):
        files.write(os.path.realpath(repo.path(COMPILED)), data)
    else:
        baseline.write(repo, COMPILED, data, made_from=SOURCE)


def remove_workflows(scratch: Repo) -> None:
    """For a scratch copy of the pack, in which none of a team's steps may run."""
    compiled = _refresh(scratch, None)[0]
    compiled.get("parts", {}).pop("workflows", None)
    source = files.read(scratch.path(SOURCE)) or b""
    compiled["source"] = digest_of(source, rule_files.read(scratch))
    files.write(scratch.path(COMPILED), jsontext.dumps(compiled).encode(), durable=False)


def digest_of(source: bytes, flows: dict[str, bytes] | None = None) -> str:
    """Of policy.yml and the hookflows."""
    if not flows:
        return _digest(source)
    parts = [_digest(source), *[f"{name} {_digest(flows[name])}" for name in sorted(flows)]]
    return _digest("\n".join(parts).encode(errors="replace"))


def _digest(source: bytes) -> str:
    """The same, whichever encoding and line ends an editor saved it with."""
    from tierkeep.workspace import text_files
    from tierkeep.workspace.digests import text_digest

    try:
        return text_digest(text_files.repair_stray_bytes(text_files.decode(source)[0]).encode())
    except ValueError:
        return text_digest(source)


def is_compiled(repo: Repo) -> bool:
    """Whether the committed JSON says that it was made from the sources as they are."""
    source = digest_of(files.read(repo.path(SOURCE)) or b"", rule_files.read(repo))
    return jsontext.read_object(repo.path(COMPILED)).get("source") == source


def _meaning(value: Any, key: str = "") -> object:
    """Without what layout changes: the digest, line numbers, and the Markdown of a message."""
    if isinstance(value, dict):
        return {k: _meaning(v, k) for k, v in value.items() if key or k not in _LAYOUT_KEYS}
    if isinstance(value, list):
        return [_meaning(item, key) for item in value]
    return (
        list(filter(str.isalpha, value)) if key == "message" and isinstance(value, str) else value
    )


def compiles_to_same_policy(repo: Repo) -> bool:
    """Whether the sources, however they are laid out now, give the policy that is in force."""
    in_force = jsontext.read_object(repo.state_path("policy.json")).get("compiled", {})
    try:
        return _meaning(_compile_in_child(repo)) == _meaning(in_force)
    except (Refusal, OSError, ValueError):
        return False


def _usable(compiled: Any) -> Policy | None:
    """Return the policy in JSON that was read from a file, or None if it holds none."""
    try:
        return Policy(compiled)
    except ValueError:
        return None


def _refresh(repo: Repo, last_good: CompiledPolicy | None) -> tuple[CompiledPolicy, str | None]:
    from tierkeep.workspace.baseline import AcceptedFiles

    # A held policy.json may claim to be made from any sources, so those are compiled anew.
    is_held = last_good and AcceptedFiles(repo).is_held(COMPILED)
    committed: Any = {} if is_held else jsontext.read_object(repo.path(COMPILED))
    known: list[CompiledPolicy] = [c for c in (committed, last_good) if c and _usable(c)]
    problem = None
    try:
        source = files.read(repo.path(SOURCE))
        if source is not None:
            wanted = digest_of(source, rule_files.read(repo))
            for compiled in known:
                if compiled.get("source") == wanted:
                    return compiled, None
            return _compile_in_child(repo), None
    except (Refusal, OSError, ValueError) as error:
        sources = SOURCE + (f" with {rule_files.FOLDER}" if rule_files.names(repo) else "")
        problem = f"The last good policy stays in force, because {sources} cannot be used. {error}"
    return last_good or (known[0] if known else _default()), problem


def _compile_in_child(repo: Repo) -> CompiledPolicy:
    from tierkeep.workspace import processes

    # `-m` would put the repository's own modules ahead of the libraries.
    start = [repo.launcher] if repo.launcher else ["-I", "-m", "tierkeep"]
    done = processes.run(
        [sys.executable, *start, "_compile"], cwd=repo.root, timeout=_COMPILE_SECONDS
    )
    if done.returncode:
        raise Refusal(processes.error_tail(done, 5).removeprefix("tierkeep: "))
    compiled: CompiledPolicy = jsontext.loads(done.stdout.decode())
    return compiled


def _default() -> CompiledPolicy:
    from tierkeep.workspace import package_files

    compiled: CompiledPolicy = jsontext.loads(
        package_files.pack_files()["safety/policy.json"].decode()
    )
    return compiled
