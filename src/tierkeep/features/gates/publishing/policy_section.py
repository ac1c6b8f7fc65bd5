"""Compiles the policy section `publishing`: which files are public, and what they must pass."""

from __future__ import annotations

from tierkeep.features.data.policy_section import key_pattern, repo_path
from tierkeep.policy.compiled import CitedSource
from tierkeep.policy.compiler.builder import PolicyBuilder


def _source(builder: PolicyBuilder, name: str, tier: int) -> CitedSource:
    paths = [key_pattern(builder, ["publishing", "sources"], name)] if name.startswith("/") else []
    return {"name": name, "tier": tier, "paths": paths}


def add_to(builder: PolicyBuilder) -> None:
    given = builder.setting("publishing")
    if not given or not given["paths"]:
        return
    for key in ("banned", "placeholders"):
        for index, phrase in enumerate(given.get(key) or []):
            if not phrase.strip():
                raise builder.file.refusal(["publishing", key, index], "this entry is blank.")
    builder.sections["publishing"] = {
        "banned": given.get("banned") or [],
        "placeholders": given.get("placeholders") or [],
        "reviewers": given.get("reviewers", []),
        "private_hosts": given.get("private_hosts") or [],
        "unlisted_tier": given.get("unlisted_tier", 3),
        "review": given.get("review", True),
        "rounds": given.get("rounds", 2),
        "web_links": given.get("web_links", False),
        "paths": builder.patterns(["publishing", "paths"], given["paths"], "deny"),
        "root": repo_path(builder, ["publishing", "root"], given.get("root", "")),
        "sources": [_source(builder, *one) for one in (given.get("sources") or {}).items()],
    }
    builder.tools.add("content_check")
    if builder.sections["publishing"]["review"]:
        builder.tools.add("review_record")
