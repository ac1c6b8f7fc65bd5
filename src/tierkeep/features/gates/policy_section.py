"""Compiles the policy sections `changes` and `publishing`, which say what a commit needs."""

from __future__ import annotations

from tierkeep.features.governed_data.policy_section import key_pattern, repo_path
from tierkeep.policy.compiled import ChangeClass, CitedSource, CriticalClass, SizedClass
from tierkeep.policy.compiler.builder import PolicyBuilder


def _add_changes(builder: PolicyBuilder) -> None:
    given = builder.setting("changes")
    if given is None:
        return
    own = {name: given.get(name) or {} for name in ("small", "medium", "large", "critical")}
    small: SizedClass = {"files": 1, "lines": 50, "needs": [], **own["small"]}
    medium: SizedClass = {"files": 5, "lines": 300, "needs": ["plan"], **own["medium"]}
    large: ChangeClass = {"needs": ["plan", "review"], **own["large"]}
    for bound in ("files", "lines"):
        if medium[bound] < small[bound]:
            problem = f"`medium.{bound}` is {medium[bound]}, less than `small.{bound}`."
            raise builder.file.refusal(["changes", "medium", bound], problem)
    paths, uncounted = own["critical"].get("paths") or [], given.get("uncounted") or []
    critical: CriticalClass = {
        "needs": own["critical"].get("needs", ["plan", "review", "safety-review"]),
        "reviewers": own["critical"].get("reviewers", []),
        "paths": builder.patterns(["changes", "critical", "paths"], paths, "deny"),
    }
    builder.sections["changes"] = {
        "small": small,
        "medium": medium,
        "large": large,
        "critical": critical,
        "uncounted": builder.patterns(["changes", "uncounted"], uncounted, "deny"),
    }
    if any(change_class["needs"] for change_class in (small, medium, large, critical)):
        builder.tools.add("review_record")


def _source(builder: PolicyBuilder, name: str, tier: int) -> CitedSource:
    paths = [key_pattern(builder, ["publishing", "sources"], name)] if name.startswith("/") else []
    return {"name": name, "tier": tier, "paths": paths}


def _add_publishing(builder: PolicyBuilder) -> None:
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


def add_to(builder: PolicyBuilder) -> None:
    _add_changes(builder)
    _add_publishing(builder)
