"""`rules`: the ready-made rules that a team has switched on."""

from __future__ import annotations

import yaml

from tierkeep.install.draft import Draft
from tierkeep.install.patterns import group, pattern


def add_to(draft: Draft) -> None:
    for name in dict.fromkeys(draft.given("rules") or ()):
        rule = yaml.safe_load(draft.pack[f"hooks/rules/{name}.yml"])
        patterns = [pattern(text, rule["action"]) for text in rule["patterns"]]
        draft.first_paths.append(group({**rule, "name": name}, patterns))
