"""`changes`: the classes of change, and what each calls for."""

from __future__ import annotations

from tierkeep.policy.compiled import ChangeClass, CriticalClass, SizedClass
from tierkeep.policy.compiler.builder import PolicyBuilder


def add_to(draft: PolicyBuilder) -> None:
    given = draft.setting("changes")
    if given is None:
        return
    own = {name: given.get(name) or {} for name in ("small", "medium", "large", "critical")}
    small: SizedClass = {"files": 1, "lines": 50, "needs": [], **own["small"]}
    medium: SizedClass = {"files": 5, "lines": 300, "needs": ["plan"], **own["medium"]}
    large: ChangeClass = {"needs": ["plan", "review"], **own["large"]}
    for bound in ("files", "lines"):
        if medium[bound] < small[bound]:
            problem = f"`medium.{bound}` is {medium[bound]}, less than `small.{bound}`."
            raise draft.file.refusal(["changes", "medium", bound], problem)
    paths = own["critical"].get("paths") or []
    critical: CriticalClass = {
        "needs": own["critical"].get("needs", ["plan", "review", "safety-review"]),
        "reviewers": own["critical"].get("reviewers", []),
        "paths": draft.patterns(["changes", "critical", "paths"], paths, "deny"),
    }
    draft.sections["changes"] = {
        "small": small,
        "medium": medium,
        "large": large,
        "critical": critical,
        "uncounted": draft.patterns(["changes", "uncounted"], given.get("uncounted") or [], "deny"),
    }
    if any(change_class["needs"] for change_class in (small, medium, large, critical)):
        draft.tools.add("review_record")
