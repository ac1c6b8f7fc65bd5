"""`owners` and `data`."""

from __future__ import annotations

import re
from typing import Any

from tierkeep.policy import agents
from tierkeep.policy.compiled import PathGroup, Pattern
from tierkeep.policy.compiler.builder import Place, PolicyBuilder
from tierkeep.policy.compiler.patterns import group, pattern

_TOOL = "data_write"


def keyed(draft: PolicyBuilder, place: Place, text: str) -> Pattern:
    """Compile a pattern that is a key. A later key overrides it, so none is negated."""
    try:
        if text.lstrip().startswith("!"):
            raise ValueError("it cannot start with ! here")
        return pattern(text, "deny")
    except ValueError as error:
        problem = f"{text[:60]!r} is not a usable gitignore pattern: {error}."
        raise draft.file.refusal([*place, text], problem) from None


def from_the_root(draft: PolicyBuilder, place: Place, given: str) -> str:
    steps = [step for step in given.strip().split("/") if step not in ("", ".")]
    if ".." in steps or not given.isprintable() or re.search(r"[\\:]", given):
        problem = f"`{place[-1]}` must be a path in the repository, with forward slashes."
        raise draft.file.refusal(place, problem)
    return "/".join(steps)


def agent_name(draft: PolicyBuilder, place: Place, name: str) -> str:
    if not agents.is_name(name):
        raise draft.file.refusal(place, f"{name[:60]!r} cannot name an agent.")
    return name


def _add_owners(draft: PolicyBuilder) -> None:
    for text, owner in (draft.setting("owners") or {}).items():
        about = {"name": "owner", "what": "owned by an agent"}
        made = group(about, [keyed(draft, ["owners"], text)])
        # Among the first, since owning a path must not lift what else protects it.
        draft.first_paths.append({**made, "owner": agent_name(draft, ["owners", text], owner)})
        draft.sections["data"] = True


def _governed(draft: PolicyBuilder, text: str, entry: dict[str, Any]) -> PathGroup:
    tools, place = entry.get("tools", [_TOOL]), ["data", text, "schema"]
    tools = [re.sub(r"^tierkeep[-/]", "", tool) for tool in tools]
    schema = from_the_root(draft, place, entry.get("schema", ""))
    if "schema" in entry and not schema.lower().endswith((".json", ".yml", ".yaml")):
        raise draft.file.refusal(place, "`schema` must name a .json, .yml or .yaml file.")
    if _TOOL in tools:
        draft.tools.add(_TOOL)
    made = group({"name": "data", "what": "governed data"}, [keyed(draft, ["data"], text)])
    return {**made, "tools": tools, "schema": schema}


def add_to(draft: PolicyBuilder) -> None:
    _add_owners(draft)
    governed = [_governed(draft, *one) for one in _entries(draft)]
    draft.paths += governed
    for schema in dict.fromkeys(one["schema"] for one in governed if one["schema"]):
        exact = "/" + re.sub(r"[][*?]", r"[\g<0>]", schema)
        about = {"name": "data-schema", "what": "the schema of governed data"}
        draft.paths.append(group(about, [keyed(draft, ["data"], exact)]))
    if governed:
        draft.sections["data"] = True


def _entries(draft: PolicyBuilder) -> list[tuple[str, dict[str, Any]]]:
    return [(text, entry or {}) for text, entry in (draft.setting("data") or {}).items()]
