"""`changes`: the classes of change, and what each calls for."""

from __future__ import annotations

from typing import Any

from tierkeep.install.draft import Draft

_DEFAULTS: dict[str, dict[str, Any]] = {
    "small": {"files": 1, "lines": 50, "needs": []},
    "medium": {"files": 5, "lines": 300, "needs": ["plan"]},
    "large": {"needs": ["plan", "review"]},
    "critical": {"needs": ["plan", "review", "safety-review"], "reviewers": []},
}


def add_to(draft: Draft) -> None:
    given = draft.given("changes")
    if given is None:
        return
    part: dict[str, Any] = {
        name: {**default, **(given.get(name) or {})} for name, default in _DEFAULTS.items()
    }
    for bound in ("files", "lines"):
        if part["medium"][bound] < part["small"][bound]:
            problem = f"`medium.{bound}` is {part['medium'][bound]}, less than `small.{bound}`."
            raise draft.file.refusal(["changes", "medium", bound], problem)
    critical = part["critical"].get("paths") or []
    part["critical"]["paths"] = draft.patterns(["changes", "critical", "paths"], critical, "deny")
    uncounted = given.get("uncounted") or []
    part["uncounted"] = draft.patterns(["changes", "uncounted"], uncounted, "deny")
    draft.parts["changes"] = part
    if any(part[name]["needs"] for name in _DEFAULTS):
        draft.tools.add("review_record")
