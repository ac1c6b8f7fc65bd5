"""Compiles the policy sections `owners` and `data` into path rules."""

from __future__ import annotations

import re
from typing import TypedDict

from tierkeep.policy import agents
from tierkeep.policy.compiled import PathGroup, Pattern
from tierkeep.policy.compiler.builder import Place, PolicyBuilder
from tierkeep.policy.compiler.patterns import group, pattern

_TOOL = "data_write"


class _DataEntry(TypedDict, total=False):
    schema: str
    tools: list[str]


def key_pattern(builder: PolicyBuilder, place: Place, text: str) -> Pattern:
    """Compile a pattern that is a mapping's key. Later keys override it, so `!` is refused."""
    try:
        if text.lstrip().startswith("!"):
            raise ValueError("it cannot start with ! here")
        return pattern(text, "deny")
    except ValueError as error:
        problem = f"{text[:60]!r} is not a usable gitignore pattern: {error}."
        raise builder.file.refusal([*place, text], problem) from None


def repo_path(builder: PolicyBuilder, place: Place, given: str) -> str:
    steps = [step for step in given.strip().split("/") if step not in ("", ".")]
    if ".." in steps or not given.isprintable() or re.search(r"[\\:]", given):
        problem = f"`{place[-1]}` must be a path in the repository, with forward slashes."
        raise builder.file.refusal(place, problem)
    return "/".join(steps)


def agent_name(builder: PolicyBuilder, place: Place, name: str) -> str:
    if not agents.is_name(name):
        raise builder.file.refusal(place, f"{name[:60]!r} cannot name an agent.")
    return name


def _add_owners(builder: PolicyBuilder) -> None:
    for text, owner in (builder.setting("owners") or {}).items():
        label = {"name": "owner", "what": "owned by an agent"}
        paths = group(label, [key_pattern(builder, ["owners"], text)])
        # All other rules win over this one, since owning a path must not lift its protection.
        builder.first_paths.append({**paths, "owner": agent_name(builder, ["owners", text], owner)})
        builder.sections["data"] = True


def _data_group(builder: PolicyBuilder, text: str, entry: _DataEntry) -> PathGroup:
    tools, place = entry.get("tools", [_TOOL]), ["data", text, "schema"]
    tools = [re.sub(r"^tierkeep[-/]", "", tool) for tool in tools]
    schema = repo_path(builder, place, entry.get("schema", ""))
    if "schema" in entry and not schema.lower().endswith((".json", ".yml", ".yaml")):
        raise builder.file.refusal(place, "`schema` must name a .json, .yml or .yaml file.")
    if _TOOL in tools:
        builder.tools.add(_TOOL)
    paths = group({"name": "data", "what": "governed data"}, [key_pattern(builder, ["data"], text)])
    return {**paths, "tools": tools, "schema": schema}


def add_to(builder: PolicyBuilder) -> None:
    _add_owners(builder)
    entries: dict[str, _DataEntry | None] = builder.setting("data") or {}
    governed = [_data_group(builder, text, entry or {}) for text, entry in entries.items()]
    builder.paths += governed
    for schema in dict.fromkeys(rule["schema"] for rule in governed if rule["schema"]):
        exact = "/" + re.sub(r"[][*?]", r"[\g<0>]", schema)
        label = {"name": "data-schema", "what": "the schema of governed data"}
        builder.paths.append(group(label, [key_pattern(builder, ["data"], exact)]))
    if governed:
        builder.sections["data"] = True
