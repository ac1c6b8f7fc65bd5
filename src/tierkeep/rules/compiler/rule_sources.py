"""Collects the rule files to compile: the team's readable ones, and the built-ins in `rules`."""

from __future__ import annotations

import yaml

from tierkeep.policy import rule_files
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.policy.compiler.patterns import group, pattern


def add_to(builder: PolicyBuilder) -> None:
    for name, data in list(builder.hookflows.items()):
        if cause := rule_files.why_unread(data):
            builder.unsupported.append(f"{name} is not in force: {cause}.")
            del builder.hookflows[name]
    for name in dict.fromkeys(builder.setting("rules") or ()):
        file = next(file for file in builder.pack if file.startswith(f"hooks/rules/{name}."))
        rule = yaml.safe_load(builder.pack[file]) if file.endswith(".yml") else {}
        if "patterns" in rule:
            patterns = [pattern(text, rule["action"]) for text in rule["patterns"]]
            builder.first_paths.append(group({**rule, "name": name}, patterns))
        else:
            builder.hookflows[file] = builder.pack[file]
