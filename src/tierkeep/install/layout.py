"""Which file of the pack goes where in a repository."""

from __future__ import annotations

from collections.abc import Collection

from tierkeep.install import entries, prettyjson
from tierkeep.policy.current import COMPILED, SOURCE
from tierkeep.workspace.repo import PACK

HOOKS = ".github/hooks/tierkeep.json"
MCP = ".github/mcp.json"
EXTENSION = ".github/extensions/tierkeep/extension.mjs"
WORKFLOW = ".github/workflows/tierkeep.yml"
ENGINE = f"{PACK}/engine.zip"
LAUNCHER = f"{PACK}/run.py"
MANIFEST = f"{PACK}/installed.json"
# What init writes beside `text_files`.
OTHER_FILES = (MCP, ENGINE, MANIFEST, SOURCE, COMPILED)

_COPIED = {
    "hooks/run.py": LAUNCHER,
    # Under its own name, update bots would edit it, and `find -name '*.txt'` would meet it.
    "hooks/requirements.txt": f"{PACK}/libraries.lock",
    "safety/policy.schema.json": f"{PACK}/policy.schema.json",
}
# A repository's own rules for line ends or large files would damage the archive.
_ATTRIBUTES = b"engine.zip -text -diff -merge -filter\npolicy.json linguist-generated\n"


def skills(pack: dict[str, bytes]) -> list[str]:
    return sorted({name.split("/")[1] for name in pack if name.startswith("skills/")})


def text_files(pack: dict[str, bytes], team_skills: Collection[str] = ()) -> dict[str, bytes]:
    """The files that are the same in every repository, by their paths there."""
    found = {HOOKS: prettyjson.dump(entries.hooks()), f"{PACK}/.gitattributes": _ATTRIBUTES}
    for name, data in pack.items():
        if name.startswith("skills/") and name.split("/")[1] in team_skills:
            continue
        if name.startswith(("skills/", "extensions/")):
            found[f".github/{name}"] = data
        elif name in _COPIED:
            found[_COPIED[name]] = data
    return dict(sorted(found.items()))
