"""One entry or other result of a search, and adding, correcting, sharing and removing entries."""

from __future__ import annotations

from typing import Any

from tierkeep.admin import entries, sharing
from tierkeep.dashboard import entry_rows
from tierkeep.dashboard.entry_rows import EntryRow
from tierkeep.dashboard.request import PageRequest, action, page
from tierkeep.memory import store, tiers
from tierkeep.memory.arguments import EntryChange
from tierkeep.memory.search import paths, searcher
from tierkeep.policy.agents import DEFAULT
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text import hidden_characters
from tierkeep.workspace.text.sanitizer import one_line

_SECTIONS = {"rule": tiers.RULES, "lesson": tiers.HISTORY, "fact": tiers.FACTS}
_TO_SHARE = "It goes to the team with an agent's next commit, or when you run `tierkeep share`."


def _agent(req: PageRequest) -> str | None:
    return req.query("agent") or None


def _row(req: PageRequest, agent: str, name: str) -> EntryRow | None:
    """An entry or a note of this agent, or else a project fact."""
    known = agent in store.known_agents(req.repo, req.policy)
    for owner in (agent, "") if known else ("",):
        target, report = req.status_cache.refresh(req.policy, owner)
        rows = entry_rows.read(target, report.findings, req.feed.changes) if target else []
        if row := next((row for row in rows if row.entry.id == name), None):
            return row
    return None


def _find(req: PageRequest) -> tuple[EntryRow | None, dict[str, Any]]:
    """The entry as it is in force or, for anything else, what a search shows under this id."""
    if row := _row(req, _agent(req) or DEFAULT, req.name):
        return row, {}
    memory = store.AgentMemory(req.repo, req.policy, DEFAULT)
    hits: list[dict[str, Any]] = searcher.search(memory, req.name, {}, 20)["results"]
    named = [hit for hit in hits if req.name in (hit["id"], hit.get("entry"))]
    for hit in sorted(named, key=lambda hit: hit.get("agent") != _agent(req)):
        row = _row(req, hit.get("agent", ""), req.name)
        return row, {} if row else hit
    # A note in the work tree is audited before it is merged, and so before a search finds it.
    target = req.status_cache.refresh(req.policy, _agent(req) or DEFAULT)[0]
    for path, note in target.notes.items() if target else ():
        if note.id == req.name:
            return None, {"id": note.id, "text": note.text, "path": path, "tier": paths.NOTES}
    raise Refusal(f"There is no entry '{one_line(req.name, 40)}'. It may have been removed.")


def _text(req: PageRequest) -> str:
    row, hit = _find(req)
    return row.entry.text if row else str(hit["text"])


def _one(req: PageRequest) -> dict[str, object]:
    row, hit = _find(req)
    agent = row.agent if row else hit.get("agent") or req.query("agent")
    text = hidden_characters.remove(row.entry.text if row else hit["text"])
    draft = req.session.drafts.get(f"{req.path}/correct", {})
    reports = req.status_cache.snapshot(req.policy).reports
    successor = _row(req, agent, hit["entry"]) if "entry" in hit else None
    return {
        "name": req.name,
        "agent": agent,
        "row": row,
        "hit": hit,
        "successor": successor,
        "can_edit": bool(row) or (hit.get("kind") == "evicted" and not successor),
        "can_remove": not successor
        and hit.get("tier") not in (paths.USER, paths.SCOPES, paths.NOTES),
        "text": text,
        "seen": id_of(text),
        # The editor is sent with every action, also when nothing was typed in it.
        "is_edited": bool(draft.get("text")) and id_of(draft["text"]) != draft.get("seen"),
        "findings": [
            finding
            for report in reports
            if not agent or report.agent == agent
            for finding in report.findings
            if finding.detail.entry == req.name
        ],
    }


def _typed(req: PageRequest) -> str:
    if not (text := req.form.get("text", "").strip()):
        raise Refusal("Nothing was saved: the text is empty.")
    return text


def _outcome(done: str, result: dict[str, Any]) -> str:
    part = result.get("project_facts", result)
    return " ".join([done, *part.get("notes", ()), *[_TO_SHARE] * bool(part.get("queued_notes"))])


def _remember(req: PageRequest) -> str:
    if (section := _SECTIONS.get(req.form.get("kind") or "rule")) is None:
        raise Refusal("Nothing was saved: choose a rule, a lesson or a fact.")
    entry: EntryChange = {"text": _typed(req), "section": section}
    if req.form.get("private"):
        entry["share"] = False
    result = entries.remember(req.repo, entry, req.now, req.name or None)
    added = result.get("project_facts", result)["added"][0]
    return _outcome(f"Saved as {added}, in {section}.", result)


def _correct(req: PageRequest) -> str:
    present = id_of(hidden_characters.remove(_text(req)))
    if req.form.get("seen", present) != present:
        raise Refusal(
            "Nothing was saved: the entry has changed since it was shown. Read it again. "
            "What you typed is still below."
        )
    change: EntryChange = {"id": req.name, "text": _typed(req)}
    return _outcome("Corrected.", entries.correct(req.repo, change, req.now, _agent(req)))


def _confirm(req: PageRequest) -> str:
    result = entries.confirm(req.repo, req.name, req.now, _agent(req))
    return _outcome(f"Confirmed that {req.name} is still true.", result)


def _share(req: PageRequest) -> str:
    agent = store.for_agent(req.repo, req.policy, _agent(req) or DEFAULT).agent
    memory = sharing.open_memory(req.repo, req.now, agent)
    written = sharing.share(memory, [req.name], req.now, by_person=True)
    if not written:
        return "The team has this already."
    return f"Written to `{written[0].item.note.path}`. Commit that file to give it to the team."


def _forget(req: PageRequest) -> str:
    consequence = "Agents will no longer be told it, or find it. Undo in History brings it back."
    req.confirm("Remove this entry?", _text(req), consequence, "Remove it")
    done = entries.forget(req.repo, req.name, req.now, _agent(req))
    if req.next_url.startswith(req.url("entries", req.name)):  # That page is gone now.
        req.next_url = req.url("agents", req.query("agent")) if _agent(req) else req.url("shared")
    lines = [f"Removed: {one_line(one.text)}" for one in done.removed]
    lines += [f"Kept, though it is similar: {one_line(one.text)}" for one in done.similar]
    if done.is_note:
        lines.append("The team has it too. To remove it for them, run `tierkeep share` and commit.")
    return "\n".join(lines)


ROUTES = [
    page("/entries/{name}", "entry", _one),
    action("/agents/{name}/remember", _remember),
    action("/shared/remember", _remember),
    action("/entries/{name}/correct", _correct),
    action("/entries/{name}/confirm", _confirm),
    action("/entries/{name}/share", _share),
    action("/entries/{name}/forget", _forget),
]
