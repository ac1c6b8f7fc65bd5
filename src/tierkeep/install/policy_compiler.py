"""policy.yml to the JSON that hooks read with no library."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any

import yaml

from tierkeep import features
from tierkeep.approvals import policy_section as approvals_section
from tierkeep.hosts.copilot import pack_layout
from tierkeep.policy.compiled import CompiledPolicy, MemorySettings, PathAction, PathGroup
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
_TEAM_GROUPS: dict[str, tuple[PathAction, str]] = {
    "ask": ("ask", "a path for which the policy asks, by the pattern {pattern}"),
    "protected": ("deny", "protected by the policy's pattern {pattern}"),
    "exempt": ("allow", "exempt"),
}
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def schema(pack: dict[str, bytes]) -> dict[str, Any]:
    """The policy's JSON Schema, from its parts."""
    names = sorted(name for name in pack if name.startswith("safety/schema/"))
    parts = {name: yaml.load(pack[name], _LOADER) for name in names}
    whole: dict[str, Any] = parts.pop("safety/schema/base.yml")
    for part in parts.values():
        whole["properties"].update(part)
    return whole


def _settings(file: YamlFile, pack: dict[str, bytes]) -> dict[str, Any]:
    """The team's settings, with the default for each that is left out."""
    given = {} if file.value is None else file.value
    if isinstance(given, dict) and type(given.get("version")) is int:
        given = formats.POLICY_SOURCE.upgrade(given, SOURCE)
    if mistake := schema_errors.first_error(given, schema(pack)):
        raise file.refusal(*mistake)

    def merged(default: Any, value: Any) -> Any:
        if isinstance(default, dict):
            return {key: merged(item, (value or {}).get(key)) for key, item in default.items()}
        return default if value is None else type(default)(value)

    settings: dict[str, Any] = merged(yaml.safe_load(pack["safety/policy.yml"]), given)
    return settings


def _memory_root(file: YamlFile, given: str) -> str:
    parts = [part for part in given.strip().replace("\\", "/").split("/") if part not in ("", ".")]
    root = "/".join(parts)
    outside = (
        not parts or ".." in parts or given.strip().startswith(("/", "\\", "~")) or ":" in root
    )
    if outside or not root.isprintable() or ".git" in root.lower().split("/"):
        problem = "`memory.root` must be a folder inside the repository, such as data/agents."
        raise file.refusal(["memory", "root"], problem)
    return root


def _built_in_groups(pack: dict[str, bytes], root: str, skills: list[str]) -> list[PathGroup]:
    escaped = re.sub(r"[][*?\\]", r"\\\g<0>", root)
    groups = []
    for about in yaml.safe_load(pack["safety/protected.yml"]):
        texts = [
            text.replace("{skill}", skill).replace("{root}", escaped)
            for text in about["patterns"]
            for skill in (skills if "{skill}" in text else [""])
        ]
        groups.append(group(about, [pattern(text, about["action"]) for text in texts]))
    return groups


def _rough_names(groups: list[PathGroup], root: str) -> str:
    """The team's own protected names, for the rough test. See guard.coarse."""
    needles = [p["needle"] for one in groups for p in one["patterns"] if p["action"] != "allow"]
    rough = [
        re.sub(r"[^A-Za-z0-9_.-]+", ".{1,12}", needle).replace(".", "[.]").replace("[.]{", ".{")
        for needle in [root, *needles]
        if len(needle) > 2
    ]
    return "|".join(dict.fromkeys(rough))


def _team_group(draft: PolicyBuilder, name: str, texts: list[str]) -> PathGroup:
    action, what = _TEAM_GROUPS[name]
    return group({"name": name, "what": what}, draft.patterns([name], texts, action))


def compile_policy(
    source: bytes, hookflows: dict[str, bytes] | None = None, team_skills: Collection[str] = ()
) -> CompiledPolicy:
    pack = package_files.pack_files()
    file = YamlFile(SOURCE, source)
    settings = _settings(file, pack)
    memory_settings: MemorySettings = settings["memory"]
    root = _memory_root(file, memory_settings["root"])
    draft = PolicyBuilder(file, pack, root, dict(hookflows or {}), tuple(TOOLS))
    for compile_section in (*_SECTION_COMPILERS, *features.policy_compilers()):
        compile_section(draft)
    ask, protected, exempt = (_team_group(draft, name, settings[name]) for name in _TEAM_GROUPS)
    skills = [name for name in pack_layout.skills(pack) if name not in team_skills]
    *built_in, memory = _built_in_groups(pack, root, skills)
    compiled: CompiledPolicy = {
        "version": formats.COMPILED_POLICY.version,
        "source": digest_of(source, hookflows),
        "names": _rough_names([ask, *draft.paths, protected], root),
        "memory": {**memory_settings, "root": root},
        "git": settings["git"],
        # The last match decides. A broad pattern under `ask` must not open memory.
        "paths": [*draft.first_paths, *built_in, ask, *draft.paths, memory, protected, exempt],
    }
    if draft.sections:
        compiled["parts"] = draft.sections
    if draft.tools:
        compiled["tools"] = sorted(draft.tools)
    if draft.unsupported:
        compiled["unsupported"] = draft.unsupported
    # This turns tuples into lists, so that the result equals what is read back from policy.json.
    as_stored: CompiledPolicy = json.loads(json.dumps(compiled))
    return as_stored
