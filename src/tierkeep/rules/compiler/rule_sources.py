"""Which rule files there are: the team's that can be read, and the ready ones under `rules`."""

from __future__ import annotations

import yaml

from tierkeep.policy import rule_files
from tierkeep.policy.compiler.builder import PolicyBuilder
from tierkeep.policy.compiler.patterns import group, pattern


def add_to(draft: PolicyBuilder) -> None:
    for name, data in list(draft.hookflows.items()):
        if cause := rule_files.why_unread(data):
            draft.unsupported.append(f"{name} is not in force: {cause}.")
            del draft.hookflows[name]
    for name in dict.fromkeys(draft.setting("rules") or ()):
        file = next(file for file in draft.pack if file.startswith(f"hooks/rules/{name}."))
        rule = yaml.safe_load(draft.pack[file]) if file.endswith(".yml") else {}
        if "patterns" in rule:
            patterns = [pattern(text, rule["action"]) for text in rule["patterns"]]
            draft.first_paths.append(group({**rule, "name": name}, patterns))
        else:
            draft.hookflows[file] = draft.pack[file]
