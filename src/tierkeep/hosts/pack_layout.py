"""Which file of the pack goes where in a repository."""

from __future__ import annotations

from collections.abc import Collection

from tierkeep.hosts import hook_entries
from tierkeep.policy.current import COMPILED, SOURCE
from tierkeep.workspace.repo import ENGINE as ENGINE
from tierkeep.workspace.repo import LAUNCHER as LAUNCHER
from tierkeep.workspace.repo import MANIFEST as MANIFEST
from tierkeep.workspace.repo import PACK
from tierkeep.workspace.text import pretty_json

HOOKS = ".github/hooks/tierkeep.json"
MCP = ".github/mcp.json"
# Claude Code, VS Code and the CLI read this one. A private install uses it if git tracks the other.
ROOT_MCP = ".mcp.json"
EXTENSION = ".github/extensions/tierkeep/extension.mjs"
WORKFLOW = ".github/workflows/tierkeep.yml"
ATTRIBUTES = f"{PACK}/.gitattributes"
README = f"{PACK}/README.md"
RUFF_SETTINGS = f"{PACK}/ruff.toml"
SCHEMA = f"{PACK}/policy.schema.json"
LOCK = f"{PACK}/libraries.lock"
# Where the first packs had it.
FIRST_LOCK = f"{PACK}/requirements.txt"
# What init writes beside `text_files`.
OTHER_FILES = (MCP, ENGINE, MANIFEST, SOURCE, COMPILED, README)
# In the pack.
DEFAULT_POLICY = "safety/policy.yml"
CONSTITUTION_TEMPLATE = "safety/templates/constitution.md"
README_TEMPLATE = "safety/templates/README.md"
WORKFLOW_SOURCE = "safety/workflow.yml"
GIT_HOOK = "hooks/pre-commit"

_COPIED = {
    "hooks/run.py": LAUNCHER,
    "hooks/hook.sh": f"{PACK}/hook.sh",
    "hooks/hook.ps1": f"{PACK}/hook.ps1",
    "safety/templates/ruff-settings.toml": RUFF_SETTINGS,
    # Under its own name, update bots would edit it, and `find -name '*.txt'` would meet it.
    "hooks/requirements.txt": LOCK,
    "safety/policy.schema.json": SCHEMA,
}
# A repository's own rules for line ends or large files would damage the archive.
_ATTRIBUTES = b"""\
engine.zip -text -diff -merge -filter linguist-generated
hook.sh text eol=lf
installed.json linguist-generated
libraries.lock linguist-generated
policy.json linguist-generated
policy.schema.json linguist-generated
"""


def skills(pack: dict[str, bytes]) -> list[str]:
    return sorted({name.split("/")[1] for name in pack if name.startswith("skills/")})


def _copies(
    pack: dict[str, bytes], left_out: Collection[str], skill_folders: Collection[str]
) -> dict[str, bytes]:
    """A host that reads no skills from .github gets copies, since Windows may check out no link."""
    found = {}
    for name, data in pack.items():
        if name.startswith("skills/") and name.split("/")[1] in left_out:
            continue
        for folder in skill_folders if name.startswith("skills/") else ():
            found[f"{folder}/{name.removeprefix('skills/')}"] = data
        if name.startswith(("skills/", "extensions/")):
            found[f".github/{name}"] = data
        elif name in _COPIED:
            found[_COPIED[name]] = data
    return found


def text_files(
    pack: dict[str, bytes], left_out: Collection[str] = (), skill_folders: Collection[str] = ()
) -> dict[str, bytes]:
    """The files that are the same in every repository, by their paths there.

    `left_out` names skills.
    """
    made = {HOOKS: pretty_json.dump(hook_entries.hooks()), ATTRIBUTES: _ATTRIBUTES}
    return dict(sorted({**made, **_copies(pack, left_out, skill_folders)}.items()))


def shipped_by(pack: dict[str, bytes], skill_folders: Collection[str] = ()) -> dict[str, bytes]:
    """Every file that the engine with this pack, of whatever version, may have copied from it."""
    found = _copies(pack, (), skill_folders)
    if WORKFLOW_SOURCE in pack:
        found[WORKFLOW] = pack[WORKFLOW_SOURCE]
    if "hooks/requirements.txt" in pack:
        found[FIRST_LOCK] = pack["hooks/requirements.txt"]
    return found


def for_upgrade(policy: bytes) -> bytes:
    """The default policy for an existing repository, which a new default must not change."""
    for new, kept in (
        (b"sessions: true", b"sessions: false"),
        (b"extra_tools: []", b"extra_tools: [log, promote, maintain, scopes]"),
        (b"ask_before_tags: true", b"ask_before_tags: false"),
        (
            b"more_tools: []",
            b"more_tools: [dev_status, dev_branch, dev_files, dev_sync, dev_stash]",
        ),
    ):
        policy = policy.replace(new, kept)
    return policy
