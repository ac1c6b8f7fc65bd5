"""Compiles the policy section `changes`: the classes of change, and what each requires."""

from __future__ import annotations

from tierkeep.policy.compiled import ChangeClass, CriticalClass, SizedClass
from tierkeep.policy.compiler.builder import PolicyBuilder


def add_to(builder: PolicyBuilder) -> None:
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
