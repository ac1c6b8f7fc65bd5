"""`publishing`: what is public, and what it must pass."""

from __future__ import annotations

from typing import Any

from tierkeep.install.draft import Draft
from tierkeep.install.parts.data import from_the_root, keyed

_DEFAULTS: dict[str, Any] = {
    **{name: [] for name in ("banned", "placeholders", "reviewers", "private_hosts")},
    **{"unlisted_tier": 3, "review": True, "rounds": 2, "web_links": False},
}


def _source(draft: Draft, name: str, tier: int) -> dict[str, Any]:
    paths = [keyed(draft, ["publishing", "sources"], name)] if name.startswith("/") else []
    return {"name": name, "tier": tier, "paths": paths}


def add_to(draft: Draft) -> None:
    given = draft.given("publishing")
    if not given or not given["paths"]:
        return
    part = {key: _DEFAULTS[key] if given.get(key) is None else given[key] for key in _DEFAULTS}
    for key in ("banned", "placeholders"):
        for index, phrase in enumerate(part[key]):
            if not phrase.strip():
                raise draft.file.refusal(["publishing", key, index], "this entry is blank.")
    part["paths"] = draft.patterns(["publishing", "paths"], given["paths"], "deny")
    part["root"] = from_the_root(draft, ["publishing", "root"], given.get("root", ""))
    part["sources"] = [_source(draft, *one) for one in (given.get("sources") or {}).items()]
    draft.parts["publishing"] = part
    draft.tools.update(["content_check", *["review_record"] * part["review"]])
