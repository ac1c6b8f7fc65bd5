"""MEMORY.md, which all agents share, and USER.md, which is one person's."""

from __future__ import annotations

import os

from tierkeep.memory import file_names, model_view, tiers
from tierkeep.memory.caller import Caller
from tierkeep.memory.document import MARKER, Document
from tierkeep.memory.store import AgentMemory, StoredTier
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tierkeep.memory.plan import SavePlan

SECTION = "Project Facts"
_BUDGETS = {file_names.PROJECT: "project", file_names.USER: "user"}
_ROLES = {
    file_names.PROJECT: "shared by all agents",
    file_names.USER: "about the person you work for",
}


class SharedFile(AgentMemory):
    """One of those files, in the place of an agent's long-term tier.

    So it has entries, ids and eviction like a tier. What leaves it goes to that agent's archive.
    """

    __slots__ = ("file",)

    def __init__(self, own: AgentMemory, file: str) -> None:
        super().__init__(own.repo, own.policy, own.agent)
        self.file = file

    def path(self, name: str) -> str:
        if name == tiers.LONG_TERM.file:
            return f"{self.policy.memory_root}/{self.file}"
        return super().path(name)

    def exists(self) -> bool:
        return os.path.lexists(self.repo.path(self.path(tiers.LONG_TERM.file)))

    def read(self, tier: tiers.Tier) -> StoredTier:
        if tier is not tiers.LONG_TERM:
            raise Refusal("")  # so that a plan has no draft of the agent's other tiers
        stored = super().read(tier)
        stored.limit = self.policy.limits[_BUDGETS[self.file]]
        return stored

    def blank(self, tier: tiers.Tier, now: float) -> str:
        start, end = tiers.UNFORMATTED
        stamp = [f"## {tiers.LAST_UPDATED}", clock.stamp(now)]
        return "\n\n".join(["# Project memory", MARKER, start, *stamp, f"## {SECTION}", end]) + "\n"


def texts(own: AgentMemory, now: float, *, with_ids: bool) -> list[str]:
    """Each of the two that exists, cut at its budget."""
    found = []
    for file, role in _ROLES.items():
        if (memory := SharedFile(own, file)).exists():
            ids = with_ids and file == file_names.PROJECT
            text = model_view.tier_text(memory, tiers.LONG_TERM, now, with_ids=ids)
            text = text.replace(f"[{tiers.LONG_TERM.name}:", f"[{role}:", 1)
            if file == file_names.USER:
                text = text.replace("Prune it with memory_save.", "The person must shorten it.", 1)
            header, _, body = text.partition("\n")
            budget = own.policy.limits[_BUDGETS[file]] * (2 if ids else 1)
            if len(body.encode()) > budget:
                body = body.encode()[:budget].decode(errors="ignore")
                body += "\n[Cut here, at its budget. Read the file for the rest.]"
            found.append(f"{header}\n{body}")
    return found


def split(own: AgentMemory, asked: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A save's part for the agent's own tiers, and its part for MEMORY.md."""
    memory, ids = SharedFile(own, file_names.PROJECT), set()
    if memory.exists() and any(map(asked.get, ("remove", "replace", "confirm"))):
        try:
            ids = {entry.id for entry in memory.read(tiers.LONG_TERM).document.entries}
        except Refusal:
            pass  # which is in the way only of a save that needs it
    tests: dict[str, Callable[[Any], bool]] = {
        "add": lambda item: tiers.key(item["section"]) == tiers.key(SECTION),
        "replace": lambda item: item["id"] in ids,
        "remove": lambda item: item in ids,
        "confirm": lambda item: item in ids,
    }
    theirs = {key: [i for i in asked.get(key, ()) if test(i)] for key, test in tests.items()}
    ours = {key: [i for i in asked[key] if i not in theirs[key]] for key in tests if key in asked}
    return {**asked, **ours}, {key: items for key, items in theirs.items() if items}


def plan_save(
    own: AgentMemory, caller: Caller, asked: dict[str, Any], now: float
) -> tuple[SavePlan, list[str]]:
    from tierkeep.memory import pruning
    from tierkeep.memory.plan import SavePlan

    # Another session's name gives it another file of the archive than the rest of this save has.
    writer = Caller(caller.agent, f"{caller.session or own.agent} {file_names.PROJECT}", caller.run)
    plan = SavePlan(SharedFile(own, file_names.PROJECT), writer, now)
    draft = plan.draft(tiers.LONG_TERM)
    if asked.get("add") and draft.document.section(SECTION) is None:
        newline = draft.document.newline
        text = f"{draft.document.text.rstrip()}{newline * 2}## {SECTION}{newline}"
        draft.document = Document(tiers.LONG_TERM, text)
    plan.rewrite(asked.get("remove", []), asked.get("replace", []))
    plan.confirm(asked.get("confirm", []))
    added = plan.add(asked.get("add", []))
    pruning.tidy(plan, draft, light=True)
    return plan, added
