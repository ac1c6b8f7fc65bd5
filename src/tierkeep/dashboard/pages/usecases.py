"""Use cases: scopes, with a pipeline or without."""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import Any

from tierkeep.dashboard import markdown
from tierkeep.dashboard.error_boundary import attempt
from tierkeep.dashboard.request import PageRequest, action, page
from tierkeep.features.pipelines import control, definitions, run_state
from tierkeep.memory import file_names, scope_report, scopes
from tierkeep.memory.caller import person
from tierkeep.memory.records import Record
from tierkeep.memory.store import AgentMemory
from tierkeep.policy.agents import DEFAULT
from tierkeep.workspace import files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import sanitize

PIPELINE = "use-case"
MAX_DECISIONS = 200


def _scope(req: PageRequest, name: str) -> scopes.Scope:
    return control.scope_of(req.repo, req.policy, name)


def _has_pipeline(req: PageRequest) -> bool:
    return PIPELINE in definitions.paths(req.repo)


def _role(record: Record) -> str:
    if record.facts.get("kind") == scopes.BRIEF:
        return record.facts.get("role") or control.PRODUCT_OWNER
    return record.facts.get("role") or record.facts.get("agent") or "unknown"


def _title(scope: scopes.Scope, history: scope_report.ScopeHistory) -> str:
    """The name as a person typed it, with the capitals and punctuation that a folder's lacks."""
    return next(filter(None, (r.facts.get("title") for r in history.records)), scope.name)


def _stages(history: scope_report.ScopeHistory) -> list[str]:
    """In the order in which they were recorded."""
    return [stage for record in history.records if (stage := record.facts.get("stage"))]


def _row(req: PageRequest, name: str, runs: dict[str, dict[str, Any]]) -> dict[str, object]:
    scope = _scope(req, name)
    if not scope.exists():
        raise Refusal(f"Its folder must be called `{scope.folder}`. Rename it.")
    history, run = scope_report.ScopeHistory(scope.read()), runs.get(name)
    detail = history.summary or history.brief
    return {
        "title": _title(scope, history),
        "story": history,
        "run": run,
        "stage": run["stage"] if run else "".join(_stages(history)[-1:]),
        "excerpt": sanitize(markdown.render(detail.body[:2000]).striptags(), 220) if detail else "",
    }


def _list(req: PageRequest) -> dict[str, object]:
    def changed(name: str) -> list[int]:
        folder = req.repo.path(f"{req.policy.memory_root}/{file_names.SCOPES}/{name}")
        return files.signature(folder)[1:2]

    names = scopes.names(AgentMemory(req.repo, req.policy, DEFAULT))
    chosen = req.slice(sorted(names, key=changed, reverse=True), 12)
    overview = control.overview(req.repo, req.policy)
    runs = {run["scope"]: run for run in overview["runs"]}
    return {
        "scopes": chosen,
        "rows": {name: attempt(partial(_row, req, name, runs)) for name in chosen.rows},
        "problems": overview["problems"],
        "has_pipeline": _has_pipeline(req),
    }


def _route(req: PageRequest, name: str) -> dict[str, list[str]]:
    pipeline = definitions.load(req.repo, name)
    stages = [
        pipeline.states[state].stage or state for state in pipeline.success_path(pipeline.start)
    ]
    return {"stages": list(dict.fromkeys(stages)), "states": list(pipeline.states)}


def _run(req: PageRequest, scope: scopes.Scope) -> dict[str, object] | None:
    if (run := run_state.read(scope)) is None:
        return None
    route = attempt(lambda: _route(req, run.pipeline))
    return {**control.run_summary(scope, run), "is_open": run.is_open, "route": route}


def _one(req: PageRequest) -> dict[str, object]:
    scope, role = _scope(req, req.name).require(), req.query("role")
    history = scope_report.ScopeHistory(scope.read())
    thread = [record for record in history.records if role in ("", _role(record))]
    return {
        "name": scope.name,
        "title": _title(scope, history),
        "story": history,
        "skipped": scope.skipped,
        "run": attempt(lambda: _run(req, scope)),
        "stage": "".join(_stages(history)[-1:]),
        "has_pipeline": _has_pipeline(req),
        "role_of": _role,
        "roles": Counter(map(_role, history.records)),
        "thread": req.slice(thread, 40),
        "decisions": history.decisions[-MAX_DECISIONS:],
    }


def _create(req: PageRequest) -> str:
    req.next_url = req.url("use-cases")
    title, brief = " ".join(req.form.get("name", "").split()), req.form.get("brief", "")
    scope = _scope(req, scopes.name_for(title))
    if scope.exists():
        raise Refusal(f"There is a use case called {scope.name} already. Choose another name.")
    if not brief.strip():
        raise Refusal("Nothing was written: the brief is empty.")
    if len(brief) > control.MAX_BRIEF:
        size = f"has {len(brief):,} characters, and the most is {control.MAX_BRIEF:,}"
        raise Refusal(f"Nothing was written: the brief {size}.")
    if _has_pipeline(req):
        control.start(scope, PIPELINE, brief, {}, req.now, title=title, caller=person())
        message = "The brief is recorded, and the pipeline is ready for its first step."
    else:
        control.write_brief(scope, title, brief, req.now)
        message = "The brief is recorded."
    req.next_url = req.url("use-cases", scope.name)
    return message


def _control_run(req: PageRequest) -> str:
    req.next_url = req.url("use-cases", req.name)
    scope, now = _scope(req, req.name).require(), req.now
    verb, note = req.form.get("do"), req.form.get("note", "")
    if verb == "start":
        control.start(scope, PIPELINE, "", {}, now, caller=person())
        return "The pipeline is ready for its first step."
    if verb == "pause":
        control.pause(scope, note, now, caller=person())
        return "Paused. A step that is under way goes on to its end."
    if verb == "resume":
        return f"Resumed at {control.resume(scope, req.form.get('at', ''), note, {}, now).state}."
    if verb == "cancel":
        consequence = "It cannot be resumed, only started again. All that was recorded stays."
        req.confirm("Cancel this run?", scope.name, consequence, "Cancel the run")
        control.cancel(scope, now)
        return "Cancelled. All that was recorded stays."
    raise Refusal("Nothing was done: choose to start, pause, resume or cancel.")


ROUTES = [
    page("/use-cases", "usecases", _list),
    action("/use-cases", _create),
    page("/use-cases/{name}", "usecase", _one),
    action("/use-cases/{name}", _control_run),
]
