"""Finding a pipeline's file, and making a checked pipeline of it."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from itertools import pairwise

from tierkeep.features.pipelines import TOOL
from tierkeep.features.pipelines.model import MAX_FAILURES, STALL_HOURS, Pipeline, PipelineState
from tierkeep.features.pipelines.yaml_fields import NAME, YamlSection
from tierkeep.features.unattended.agent_run import DEFAULT_TIMEOUT, parse_permissions
from tierkeep.policy import agents
from tierkeep.workspace import clock, files, formats
from tierkeep.workspace.errors import Refusal, describe_os_error
from tierkeep.workspace.repo import PIPELINES, Repo
from tierkeep.workspace.suggestions import suggestion_or_list
from tierkeep.workspace.text.sanitizer import one_line
from tierkeep.workspace.text.yaml_file import MAX_BYTES, YamlFile

MAX_STATES, MAX_FIELDS, MAX_TEXT = 200, 30, 20_000
_SUFFIXES = (".yml", ".yaml")
_TOP = ("version", "description", "start", "fields", "max_failures", "stall_hours", "states")
_STEP = ("on_success", "on_failure", "role", "stage", "timeout_minutes", "sets", "per_subtask")
_KEYS = {
    "agent": ("agent", "prompt", "model", "permissions", "splits", *_STEP),
    "command": ("command", *_STEP),
    "end": ("end", "report"),
}
_FIELD = re.compile(r"[a-z][a-z0-9_]{0,39}")


def paths(repo: Repo) -> dict[str, str]:
    """Each pipeline's file, by the pipeline's name."""
    split = map(os.path.splitext, files.list_dir(repo.path(PIPELINES)))
    return {
        stem: f"{PIPELINES}/{stem}{suffix}"
        for stem, suffix in split
        if suffix in _SUFFIXES and not stem.startswith(".")
    }


def path_of(repo: Repo, name: str) -> str:
    known = paths(repo)
    if name not in known:
        raise Refusal(
            f"There is no pipeline '{one_line(name, 60)}' in {PIPELINES}. "
            f"{suggestion_or_list(name, known)} "
            "`tierkeep pipeline add use-case` adds the one that comes with Tierkeep."
        )
    twins = [f"{PIPELINES}/{name}{suffix}" for suffix in _SUFFIXES]
    if all(os.path.lexists(repo.path(twin)) for twin in twins):
        raise Refusal(f"{' and '.join(twins)} have one name. Rename or remove one.")
    return known[name]


def read(repo: Repo, path: str) -> bytes:
    if not os.path.isfile(repo.path(path)):
        raise Refusal(f"{path} is not a file.")
    try:
        with open(repo.path(path), "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {describe_os_error(error)}.") from None


def _fields(given: YamlSection) -> dict[str, bool]:
    if len(given.values) > MAX_FIELDS:
        raise given.error("", f"there are more than {MAX_FIELDS} fields.")
    for name, how in given.values.items():
        if not _FIELD.fullmatch(name):
            raise given.error(name, "a field's name has up to 40 of a-z, 0-9 and _, from a letter.")
        if how not in ("fixed", "open"):
            raise given.error(name, f"`{name}` must be `fixed` (once set) or `open`.")
    return {name: how == "fixed" for name, how in given.values.items()}


def _agent(repo: Repo, given: YamlSection) -> str:
    name = given.one_of("agent", sorted({agents.DEFAULT, *agents.paths(repo)}), "agent")
    defined = agents.find_by_name(repo, name)
    if defined and not (defined.lists_tool(TOOL, "mcp") or defined.has_shell()):
        problem = f"{name} cannot call {TOOL}. Add `tierkeep/*` to `tools` in {defined.path}."
        raise given.error("agent", problem)
    return name


def _end(name: str, given: YamlSection) -> PipelineState:
    end, report = given.values["end"], given.text("report", 200)
    if end not in ("success", "failure"):
        raise given.error("end", "`end` must be `success` or `failure`.")
    parts = report.split("/")
    if report and ({"", "..", ".git"} & set(parts) or {"\\", ":"} & set(report)):
        problem = "`report` must be a path in the repository, such as docs/{scope}.md."
        raise given.error("report", problem)
    return PipelineState(name, end=end, report=report)


def _sets(given: YamlSection, fields: Collection[str]) -> tuple[str, ...]:
    value = given.values.get("sets") or []
    names = value if isinstance(value, list) else [value]
    return tuple([given.among("sets", str(name) or "''", fields, "field") for name in names])


def _state(
    repo: Repo, states: YamlSection, name: str, fields: Collection[str], hours: float
) -> PipelineState:
    if not NAME.fullmatch(name):
        raise states.error(name, "a state's name has up to 60 letters, digits, - and _.")
    given = states.inner(name)
    given.only(sorted({key for keys in _KEYS.values() for key in keys}), "a state")
    kinds = [kind for kind in _KEYS if given.values.get(kind) not in (None, "")]
    if len(kinds) != 1:
        raise states.error(name, f"`{name}` needs exactly one of `agent`, `command` and `end`.")
    given.only(_KEYS[kinds[0]], f"a state with `{kinds[0]}`")
    if kinds == ["end"]:
        return _end(name, given)
    for key in (kinds[0], "on_success"):
        if not given.text(key, MAX_TEXT):
            raise states.error(name, f"`{name}` needs `{key}`.")
    try:
        permissions = parse_permissions(given.values.get("permissions"))
    except ValueError as error:
        raise given.error("permissions", f"{error}.") from None
    agent, longest = _agent(repo, given), hours * 60
    minutes = given.number("timeout_minutes", min(DEFAULT_TIMEOUT / clock.MINUTE, longest), longest)
    return PipelineState(
        name,
        agent=agent,
        command=given.text("command", MAX_TEXT),
        on_success=given.one_of("on_success", states.values, "state"),
        on_failure=given.one_of("on_failure", states.values, "state") or name,
        prompt=given.text("prompt", MAX_TEXT),
        role=" ".join(given.text("role").split()) or agent or "command",
        stage=" ".join(given.text("stage").split()) or name,
        model=given.text("model"),
        seconds=minutes * clock.MINUTE,
        permissions=permissions,
        sets=_sets(given, fields),
        splits=given.flag("splits"),
        per_subtask=given.flag("per_subtask"),
    )


def _check_routes(pipeline: Pipeline, given: YamlSection) -> None:
    """Since successes never go round, the count of failures bounds every circle."""
    states = pipeline.states
    if not any(state.end for state in states.values()):
        raise given.error("", "no state is an end. Add one, such as `done: {end: success}`.")
    reached, waiting = set(), [pipeline.start]
    while waiting:
        if (name := waiting.pop()) and name not in reached:
            reached.add(name)
            waiting += [states[name].on_success, states[name].on_failure]
    for name in states:
        if name not in reached:
            raise given.error(name, f"nothing leads from `{pipeline.start}` to `{name}`.")
        if not states[(path := pipeline.onward(name))[-1]].end:
            problem = f"successes go round ({', '.join(path)}), and never reach an end."
            raise given.inner(path[-1]).error("on_success", problem)


def _check_subtasks(pipeline: Pipeline, given: YamlSection) -> None:
    loop, states = pipeline.loop, pipeline.states
    for name, following in pairwise(loop):
        if states[name].on_success != following:
            problem = "the states with `per_subtask` must follow one another."
            raise given.inner(following).error("per_subtask", problem)
    for name, state in states.items():
        if state.splits and (state.per_subtask or not set(loop) & set(pipeline.onward(name))):
            problem = "a state with `splits` must come before the states with `per_subtask`."
            raise given.inner(name).error("splits", problem)
        if not state.end and not state.per_subtask and name not in pipeline.onward(pipeline.start):
            entered = next((n for n in pipeline.onward(name) if n in loop), None)
            if entered and entered != loop[0]:
                problem = f"`{name}` leads into the middle of a subtask. Give it `per_subtask`."
                raise given.error(name, problem)


def parse(repo: Repo, path: str, data: bytes) -> Pipeline:
    file = YamlFile(path, data)
    top = YamlSection(file, file.value)
    top.number("version", 1, 1000)  # This refuses a malformed version, and names its line.
    top = YamlSection(file, formats.PIPELINE.upgrade(top.values, path))
    top.only(_TOP, "a pipeline")
    fields, given = _fields(top.inner("fields")), top.inner("states")
    if not 0 < len(given.values) <= MAX_STATES:
        raise top.error("states", f"`states` must hold from 1 to {MAX_STATES} states.")
    hours = top.number("stall_hours", STALL_HOURS, 24 * 365)
    if not (most := top.number("max_failures", MAX_FAILURES, 100)).is_integer():
        raise top.error("max_failures", "`max_failures` must be a whole number.")
    pipeline = Pipeline(
        name=os.path.splitext(path.rpartition("/")[2])[0],
        description=top.text("description", 1000),
        states={name: _state(repo, given, name, fields, hours) for name in given.values},
        start=top.one_of("start", given.values, "state") or next(iter(given.values)),
        fields=fields,
        max_failures=int(most),
        stall_hours=hours,
    )
    if pipeline.states[pipeline.start].end:
        raise given.error(pipeline.start, "a pipeline cannot start at an end. Set `start`.")
    _check_routes(pipeline, given)
    _check_subtasks(pipeline, given)
    return pipeline


def load(repo: Repo, name: str) -> Pipeline:
    path = path_of(repo, name)
    return parse(repo, path, read(repo, path))
