"""policy.yml to the JSON that hooks read with no library."""

from __future__ import annotations

import difflib
import json
import re
from typing import Any

import jsonschema
import yaml
from pathspec import GitIgnoreSpec

from tierkeep.install import layout
from tierkeep.install.yamlfile import YamlFile
from tierkeep.policy.current import SOURCE, digest_of
from tierkeep.policy.model import VERSION
from tierkeep.workspace import sources
from tierkeep.workspace.errors import newer_format

# More of them in one pattern could make a match take seconds.
MAX_STARS = 6
_TEAM_GROUPS = {
    "ask": ("ask", "a path for which the policy asks, by the pattern {pattern}"),
    "protected": ("deny", "protected by the policy's pattern {pattern}"),
    "exempt": ("allow", "exempt"),
}
_WILD = re.compile(r"\\(.)|(\[[!^]?\]?[^]]*\]|[*?])|(.)", re.DOTALL)
_KINDS = {"array": "a list", "object": "a set of keys", "string": "text, in quotes"}
_KINDS |= {"integer": "a whole number", "boolean": "true or false"}


def _problem(error: jsonschema.ValidationError) -> tuple[list[str | int], str]:
    place = list(error.absolute_path)
    name = f"`{'.'.join(map(str, place))}`" if place else "the file"
    wanted: Any = error.validator_value
    if error.validator == "additionalProperties":
        schema: Any = error.schema
        known = list(schema["properties"])
        given: Any = error.instance
        key = str(next(key for key in given if key not in known))
        close = difflib.get_close_matches(key.lower(), known, 1)
        hint = f"Did you mean `{close[0]}`?" if close else f"There are: {', '.join(known)}."
        return [*place, key], f"{name} has no key `{key[:40]}`. {hint}"
    if error.validator == "type":
        return place, f"{name} must be {_KINDS[wanted if isinstance(wanted, str) else wanted[0]]}."
    if error.validator == "const":
        return place, f"{name} must be {wanted}, without quotes."
    if error.validator == "pattern":
        what = "an agent's name" if "per_clone" in place else "a subcommand alone, such as pull"
        return place, f"{name} must be {what}."
    return place, f"{name}: {error.message[-200:]}."


def _settings(file: YamlFile, pack: dict[str, bytes]) -> dict[str, Any]:
    """The team's settings, with the default for each that is left out."""
    given = {} if file.value is None else file.value
    if isinstance(given, dict) and type(given.get("version")) is int and given["version"] > VERSION:
        raise newer_format(SOURCE, given["version"])
    validator = jsonschema.Draft202012Validator(json.loads(pack["safety/policy.schema.json"]))
    if error := next(iter(validator.iter_errors(given)), None):
        raise file.refusal(*_problem(error))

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


def _literal_runs(pattern: str) -> list[str]:
    """The plain text between a pattern's wildcards."""
    runs = [""]
    for escaped, wild, plain in _WILD.findall(pattern):
        if wild:
            runs.append("")
        runs[-1] += escaped or plain
    return runs


def _pattern(text: str, action: str) -> dict[str, str]:
    """Raises ValueError for what is no pattern."""
    if len(re.findall(r"\*+", text)) > MAX_STARS:
        raise ValueError(f"it has more than {MAX_STARS} stars")
    if not text.isprintable():
        raise ValueError("it holds a line break or a hidden character")
    if re.search(r"\\\w", text) or re.search(r"(^!?|/)\.\.(/|$)", text):
        raise ValueError("write paths from the repository's root, with forward slashes")
    text = re.sub(r"^(!?)\./", r"\1/", text.strip())  # which git itself would never match
    try:
        # To git `a/**/` means the folders in a. pathspec would take a's files too.
        compiled = GitIgnoreSpec.from_lines([re.sub(r"(/\*\*)+/$", "/*/", text)]).patterns
    except re.error as error:
        raise ValueError(str(error)) from None
    regex = getattr(compiled[0], "regex", None) if compiled else None
    if regex is None:
        raise ValueError("it matches nothing")
    bare = text.removeprefix("!")
    runs = _literal_runs(bare.strip("/"))
    anchor = runs[0] if len(runs) == 1 else runs[0].rpartition("/")[0]
    if not compiled[0].include:
        action = "keep" if action == "allow" else "allow"
    return {
        "action": action,
        "pattern": text,
        "regex": regex.pattern,
        "needle": max([run.strip("/") for run in runs], key=len),
        "anchor": anchor if "/" in bare.rstrip("/") else "",
    }


def _team_group(file: YamlFile, name: str, texts: list[str]) -> dict[str, Any]:
    action, what = _TEAM_GROUPS[name]
    patterns = []
    for index, text in enumerate(texts):
        try:
            patterns.append(_pattern(text, action))
        except ValueError as error:
            problem = f"{text[:60]!r} is not a usable gitignore pattern: {error}."
            raise file.refusal([name, index], problem) from None
    return _group({"name": name, "what": what}, patterns)


def _group(about: dict[str, Any], patterns: list[dict[str, str]]) -> dict[str, Any]:
    flags = {flag: about.get(flag, False) for flag in ("files_only", "by_hand_only")}
    return {"name": about["name"], "what": about["what"], **flags, "patterns": patterns}


def _ready_rule(pack: dict[str, bytes], name: str) -> dict[str, Any]:
    rule = yaml.safe_load(pack[f"hooks/rules/{name}.yml"])
    return _group({**rule, "name": name}, [_pattern(t, rule["action"]) for t in rule["patterns"]])


def _built_in_groups(pack: dict[str, bytes], root: str) -> list[dict[str, Any]]:
    escaped = re.sub(r"[][*?\\]", r"\\\g<0>", root)
    groups = []
    for group in yaml.safe_load(pack["safety/protected.yml"]):
        texts = [
            text.replace("{skill}", skill).replace("{root}", escaped)
            for text in group["patterns"]
            for skill in (layout.skills(pack) if "{skill}" in text else [""])
        ]
        groups.append(_group(group, [_pattern(text, group["action"]) for text in texts]))
    return groups


def _rough_names(groups: list[dict[str, Any]], root: str) -> str:
    """The team's own protected names, for the rough test. See guard.coarse."""
    needles = [p["needle"] for group in groups for p in group["patterns"] if p["action"] != "allow"]
    rough = [
        re.sub(r"[^A-Za-z0-9_.-]+", ".{1,12}", needle).replace(".", "[.]").replace("[.]{", ".{")
        for needle in [root, *needles]
        if len(needle) > 2
    ]
    return "|".join(dict.fromkeys(rough))


def compile_policy(source: bytes) -> dict[str, Any]:
    pack = sources.pack()
    file = YamlFile(SOURCE, source)
    settings = _settings(file, pack)
    root = _memory_root(file, settings["memory"]["root"])
    ask, protected, exempt = (_team_group(file, name, settings[name]) for name in _TEAM_GROUPS)
    *built_in, memory = _built_in_groups(pack, root)
    ready = [_ready_rule(pack, name) for name in dict.fromkeys(settings["rules"])]
    return {
        "version": VERSION,
        "source": digest_of(source),
        "names": _rough_names([ask, protected], root),
        "memory": {**settings["memory"], "root": root},
        "git": settings["git"],
        # The last match decides. A broad pattern under `ask` must not open memory.
        "paths": [*ready, *built_in, ask, memory, protected, exempt],
    }
