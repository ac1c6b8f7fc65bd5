"""Compiles the `constitution` section of policy.yml."""

from __future__ import annotations

import re

from tierkeep.features.constitution import document, instructions_block
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.policy.compiler.patterns import group

_LIMIT = 4096
# Under the pack's name, a script's change is rolled back and not only reported.
_ABOUT = {
    "name": "pack",
    "what": f"the constitution, which a person amends when asked with {document.TOOL}",
}


def _path(builder: PolicyBuilder, given: str) -> str:
    given = given.strip().replace("\\", "/")
    parts = [part for part in given.split("/") if part not in ("", ".")]
    path = "/".join(parts)
    outside = ".." in parts or given.startswith("~") or ":" in path
    if outside or ".git" in path.lower().split("/") or not path.lower().endswith(".md"):
        problem = f"must be a Markdown file inside the repository, such as {document.FILE}"
    elif path.lower() == instructions_block.FILE:
        problem = f"cannot be {instructions_block.FILE}, to which Tierkeep writes the guard's rules"
    else:
        return path
    raise builder.file.refusal(["constitution", "file"], f"`constitution.file` {problem}.")


def add_to(builder: PolicyBuilder) -> None:
    given = builder.setting("constitution")
    if given is None:
        return
    path = _path(builder, given.get("file", document.FILE))
    builder.sections["constitution"] = {"file": path, "limit": int(given.get("limit", _LIMIT))}
    exactly = "/" + re.sub(r"[][*?]", r"\\\g<0>", path)
    builder.paths.append(
        group(_ABOUT, builder.patterns(["constitution", "file"], [exactly], "deny"))
    )
    builder.tools.add(document.TOOL)
