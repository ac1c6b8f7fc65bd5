"""`publishing`: what is public, and what it must pass."""

from __future__ import annotations

from tierkeep.features.data.policy_section import from_the_root, keyed
from tierkeep.policy.compiled import CitedSource
from tierkeep.policy.compiler.builder import PolicyBuilder


def _source(draft: PolicyBuilder, name: str, tier: int) -> CitedSource:
    paths = [keyed(draft, ["publishing", "sources"], name)] if name.startswith("/") else []
    return {"name": name, "tier": tier, "paths": paths}


def add_to(draft: PolicyBuilder) -> None:
    given = draft.setting("publishing")
    if not given or not given["paths"]:
        return
    for key in ("banned", "placeholders"):
        for index, phrase in enumerate(given.get(key) or []):
            if not phrase.strip():
                raise draft.file.refusal(["publishing", key, index], "this entry is blank.")
    draft.sections["publishing"] = {
        "banned": given.get("banned") or [],
        "placeholders": given.get("placeholders") or [],
        "reviewers": given.get("reviewers", []),
        "private_hosts": given.get("private_hosts") or [],
        "unlisted_tier": given.get("unlisted_tier", 3),
        "review": given.get("review", True),
        "rounds": given.get("rounds", 2),
        "web_links": given.get("web_links", False),
        "paths": draft.patterns(["publishing", "paths"], given["paths"], "deny"),
        "root": from_the_root(draft, ["publishing", "root"], given.get("root", "")),
        "sources": [_source(draft, *one) for one in (given.get("sources") or {}).items()],
    }
    draft.tools.add("content_check")
    if draft.sections["publishing"]["review"]:
        draft.tools.add("review_record")
