"""Compiles policy.yml and the rule files to policy.json, which hooks read without any library.

CONTRIBUTING.md says how to add a key.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any, TypedDict

import yaml

from tierkeep import features
from tierkeep.approvals import policy_section as approvals_section
from tierkeep.hosts import pack_layout
from tierkeep.policy.compiled import (
    CompiledPolicy,
    GitSettings,
    MemorySettings,
    PathAction,
    PathGroup,
)
from tierkeep.policy.compiler import schema_errors
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.policy.compiler.patterns import group, pattern
from tierkeep.policy.current import SOURCE, digest_of
from tierkeep.rules.compiler import autonomy, markdown_rules, rule_sources, safety_presets
from tierkeep.rules.scripts.compiler import policy_section as scripts_section
from tierkeep.tools.registry import TOOLS
from tierkeep.workspace import formats, package_files
from tierkeep.workspace.text.yaml_file import YamlFile

# Each compiles one section of policy.yml. The features' sections follow these.
_SECTION_COMPILERS = (
    rule_sources.add_to,
    approvals_section.add_to,
    autonomy.add_to,
    safety_presets.add_to,
    markdown_rules.add_to,
    scripts_section.add_to,
)
# For each of the team's lists of patterns, its action and what a denial calls a matching path.
_TEAM_LISTS: dict[str, tuple[PathAction, str]] = {
    "ask": ("ask", "a path for which the policy asks, by the pattern {pattern}"),
    "protected": ("deny", "protected by the policy's pattern {pattern}"),
    "exempt": ("allow", "exempt"),
}
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _BaseSettings(TypedDict):
    """The keys of policy.yml that have a default, and so are always present."""

    memory: MemorySettings
    git: GitSettings
    ask: list[str]
    protected: list[str]
    exempt: list[str]


def compile_policy(
    source: bytes, hookflows: dict[str, bytes] | None = None, team_skills: Collection[str] = ()
) -> CompiledPolicy:
    """Compile policy.yml and the rule files in `hookflows`, or refuse at the first mistake.

    `team_skills` names the team's own skills that replace ours, and so are not protected.
    """
    pack = package_files.pack_files()
    file = YamlFile(SOURCE, source)
    settings = _validated_settings(file, pack)
    root = _memory_root(file, settings["memory"]["root"])

    builder = PolicyBuilder(file, pack, root, dict(hookflows or {}), tuple(TOOLS))
    for compile_section in (*_SECTION_COMPILERS, *features.policy_compilers()):
        compile_section(builder)

    ask = _team_group(builder, "ask", settings["ask"])
    protected = _team_group(builder, "protected", settings["protected"])
    exempt = _team_group(builder, "exempt", settings["exempt"])
    skills = [name for name in pack_layout.skills(pack) if name not in team_skills]
    *built_in, memory = _built_in_groups(pack, root, skills)
    compiled: CompiledPolicy = {
        "version": formats.COMPILED_POLICY.version,
        "source": digest_of(source, hookflows),
        "names": _fallback_regex([ask, *builder.paths, protected], root),
        "memory": {**settings["memory"], "root": root},
        "git": settings["git"],
        # The last match decides. A broad pattern under `ask` must not unprotect memory.
        "paths": [*builder.first_paths, *built_in, ask, *builder.paths, memory, protected, exempt],
    }
    if builder.sections:
        compiled["parts"] = builder.sections
    if builder.tools:
        compiled["tools"] = sorted(builder.tools)
    if builder.unsupported:
        compiled["unsupported"] = builder.unsupported
    # This turns tuples into lists, so that the result equals what is read back from policy.json.
    as_stored: CompiledPolicy = json.loads(json.dumps(compiled))
    return as_stored


def schema(pack: dict[str, bytes]) -> dict[str, Any]:
    """The policy's JSON Schema: base.yml, with the properties of every other file in its folder."""
    names = sorted(name for name in pack if name.startswith("safety/schema/"))
    sections = {name: yaml.load(pack[name], _LOADER) for name in names}
    base = sections.pop("safety/schema/base.yml")
    for properties in sections.values():
        base["properties"].update(properties)
    return dict(base)


def _with_defaults(default: Any, value: Any) -> Any:
    if isinstance(default, dict):
        return {key: _with_defaults(item, (value or {}).get(key)) for key, item in default.items()}
    return default if value is None else type(default)(value)


def _validated_settings(file: YamlFile, pack: dict[str, bytes]) -> _BaseSettings:
    """Check the whole file against the schema, and fill in the shipped policy's defaults."""
    given = {} if file.value is None else file.value
    if isinstance(given, dict) and type(given.get("version")) is int:
        given = formats.POLICY_SOURCE.upgrade(given, SOURCE)
    if mistake := schema_errors.first_error(given, schema(pack)):
        raise file.refusal(*mistake)
    defaults = yaml.safe_load(pack_layout.for_upgrade(pack[pack_layout.DEFAULT_POLICY]))
    settings: _BaseSettings = _with_defaults(defaults, given)
    return settings


def _memory_root(file: YamlFile, given: str) -> str:
    parts = [part for part in given.strip().replace("\\", "/").split("/") if part not in ("", ".")]
    root = "/".join(parts)
    absolute = given.strip().startswith(("/", "\\", "~")) or ":" in root
    in_git = ".git" in root.lower().split("/")
    if not parts or ".." in parts or absolute or in_git or not root.isprintable():
        problem = "`memory.root` must be a folder inside the repository, such as data/agents."
        raise file.refusal(["memory", "root"], problem)
    return root


def _team_group(builder: PolicyBuilder, name: str, patterns: list[str]) -> PathGroup:
    action, what = _TEAM_LISTS[name]
    return group({"name": name, "what": what}, builder.patterns([name], patterns, action))


def _built_in_groups(pack: dict[str, bytes], root: str, skills: list[str]) -> list[PathGroup]:
    """The groups of safety/protected.yml, the last of which is the memory."""
    escaped_root = re.sub(r"[][*?\\]", r"\\\g<0>", root)
    groups = []
    for spec in yaml.safe_load(pack["safety/protected.yml"]):
        texts = [
            text.replace("{skill}", skill).replace("{root}", escaped_root)
            for text in spec["patterns"]
            for skill in (skills if "{skill}" in text else [""])
        ]
        groups.append(group(spec, [pattern(text, spec["action"]) for text in texts]))
    return groups


def _fallback_regex(groups: list[PathGroup], root: str) -> str:
    """A loose regex for the team's protected names, which is used when the guard cannot run."""
    needles = [p["needle"] for one in groups for p in one["patterns"] if p["action"] != "allow"]
    alternatives = [
        re.sub(r"[^A-Za-z0-9_.-]+", ".{1,12}", needle).replace(".", "[.]").replace("[.]{", ".{")
        for needle in [root, *needles]
        if len(needle) > 2
    ]
    return "|".join(dict.fromkeys(alternatives))
