"""Reads and saves MEMORY.md, which all agents share, and reads USER.md, which is one person's."""

from __future__ import annotations

from tierkeep.memory import file_names, model_view, tiers
from tierkeep.memory.caller import Caller
from tierkeep.memory.document import MARKER, Document
from tierkeep.memory.store import AgentMemory, StoredTier
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from tierkeep.memory.arguments import SaveArguments
    from tierkeep.memory.plan import SavePlan

SECTION = tiers.FACTS
_LISTS_OF_IDS: tuple[Literal["remove", "confirm", "unshare", "share"], ...] = (
    "remove",
    "confirm",
    "unshare",
    "share",
)
_BUDGETS = {file_names.PROJECT: "project", file_names.USER: "user"}
_ROLES = {
    file_names.PROJECT: "shared by all agents",
    file_names.USER: "about the person you work for",
}


class SharedFile(AgentMemory):
    """Presents MEMORY.md or USER.md as an agent's long-term tier.

    That gives it entries, ids and eviction. Evicted entries go to the agent's archive.
    """

    def __init__(self, own: AgentMemory, file: str) -> None:
        super().__init__(own.repo, own.policy, own.agent)
        self.file = file
        self.is_own_edit = own.is_own_edit

    def path(self, name: str) -> str:
        if name == tiers.LONG_TERM.file:
            return f"{self.policy.memory_root}/{self.file}"
        return super().path(name)

    def is_present(self) -> bool:
        return self.exists(self.path(tiers.LONG_TERM.file))

    def read(self, tier: tiers.Tier) -> StoredTier:
        if tier is not tiers.LONG_TERM:
            raise Refusal("")  # This keeps the agent's other tiers out of a save plan.
        stored = super().read(tier)
        stored.limit = self.policy.limits[_BUDGETS[self.file]]
        return stored

    def blank(self, tier: tiers.Tier, now: float) -> str:
        start, end = tiers.UNFORMATTED
        stamp = [f"## {tiers.LAST_UPDATED}", clock.stamp(now)]
        return "\n\n".join(["# Project memory", MARKER, start, *stamp, f"## {SECTION}", end]) + "\n"


def render(own: AgentMemory, now: float, *, with_ids: bool) -> list[str]:
    """Render those of the two files that exist, each truncated to its budget."""
    rendered = []
    for file, role in _ROLES.items():
        if (memory := SharedFile(own, file)).is_present():
            show_ids = with_ids and file == file_names.PROJECT
            text = model_view.tier_text(memory, tiers.LONG_TERM, now, with_ids=show_ids)
            text = text.replace(f"[{tiers.LONG_TERM.name}:", f"[{role}:", 1)
            if file == file_names.USER:
                text = text.replace("Prune it with memory_save.", "The person must shorten it.", 1)
            header, _, body = text.partition("\n")
            budget = own.policy.limits[_BUDGETS[file]] * (2 if show_ids else 1)
            if len(body.encode()) > budget:
                body = body.encode()[:budget].decode(errors="ignore")
                body += "\n[Cut here, at its budget. Read the file for the rest.]"
            rendered.append(f"{header}\n{body}")
    return rendered


def split(own: AgentMemory, arguments: SaveArguments) -> tuple[SaveArguments, SaveArguments]:
    """Split a save into the part for the agent's own tiers and the part for MEMORY.md."""
    from tierkeep.memory.plan import named_ids

    add, replace = arguments.get("add", []), arguments.get("replace", [])
    memory, ids = SharedFile(own, file_names.PROJECT), set()
    if memory.is_present() and (replace or any(map(arguments.get, _LISTS_OF_IDS))):
        try:
            ids = {entry.id for entry in memory.read(tiers.LONG_TERM).document.entries}
        except Refusal:
            pass  # An unreadable MEMORY.md fails only the saves that need it.
    if named := [name for name in named_ids(arguments) if name not in ids]:
        from tierkeep.memory.recall import lookup

        ids.update([e.id for e in lookup.evicted(own, named) if e.section.name == SECTION])
    facts: SaveArguments = {
        "add": [item for item in add if tiers.key(item.get("section", "")) == tiers.key(SECTION)],
        "replace": [item for item in replace if item["id"] in ids],
    }
    rest = arguments.copy()
    rest["add"] = [item for item in add if item not in facts["add"]]
    rest["replace"] = [item for item in replace if item["id"] not in ids]
    for name in _LISTS_OF_IDS:
        facts[name] = [entry_id for entry_id in arguments.get(name, []) if entry_id in ids]
        rest[name] = [entry_id for entry_id in arguments.get(name, []) if entry_id not in ids]
    return rest, facts if any(facts.values()) else {}


def new_plan(own: AgentMemory, caller: Caller, now: float) -> SavePlan:
    from tierkeep.memory.plan import SavePlan

    # A different session name keeps this plan and the agent's own from writing one archive file.
    writer = Caller(caller.agent, f"{caller.session or own.agent} {file_names.PROJECT}", caller.run)
    writer.is_person = caller.is_person
    return SavePlan(SharedFile(own, file_names.PROJECT), writer, now)


def plan_save(
    own: AgentMemory, caller: Caller, arguments: SaveArguments, now: float
) -> tuple[SavePlan, list[str]]:
    from tierkeep.memory import pruning, usage

    plan = new_plan(own, caller, now)
    draft = plan.draft(tiers.LONG_TERM)
    if arguments.get("add") and draft.document.section(SECTION) is None:
        newline = draft.document.newline
        text = f"{draft.document.text.rstrip()}{newline * 2}## {SECTION}{newline}"
        draft.document = Document(tiers.LONG_TERM, text)
    plan.restore_evicted(arguments)
    if own.policy.local_memory:
        from tierkeep.memory.notes import edits_by_id

        arguments = edits_by_id.apply(plan, arguments)
    plan.rewrite(arguments.get("remove", []), arguments.get("replace", []))
    plan.confirm(arguments.get("confirm", []))
    added = plan.add(arguments.get("add", []))
    plan.queue_notes()
    usage.record(own.repo, usage.SAVE, arguments.get("confirm", []), now)
    pruning.prune_tier(plan, draft, light=True)
    return plan, added
