"""Finds, parses and validates pipeline files."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from itertools import pairwise
from typing import Any

from tierkeep.features.pipelines import TOOL
from tierkeep.features.pipelines.model import MAX_FAILURES, STALL_HOURS, Pipeline, PipelineState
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
_TOP_KEYS = ("version", "description", "start", "fields", "max_failures", "stall_hours", "states")
_STEP_KEYS = ("on_success", "on_failure", "role", "stage", "timeout_minutes", "sets", "per_subtask")
_KEYS_BY_KIND = {
    "agent": ("agent", "prompt", "model", "permissions", "splits", *_STEP_KEYS),
    "command": ("command", *_STEP_KEYS),
    "end": ("end", "report"),
}
_STATE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}")
_FIELD_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


class YamlSection:
    """One mapping in a pipeline's file. Its errors give the line number."""

    def __init__(self, file: YamlFile, value: object, *place: str) -> None:
        self.file = file
        self.place = place
        if not isinstance(value, dict):
            what = f"`{place[-1]}`" if place else "the file"
            raise file.refusal(place, f"{what} must hold keys with values, as in `key: value`.")
        for key in value:
            if not isinstance(key, str):
                raise self.error(str(key), f"YAML reads a key here as {key}. Put it in quotes.")
        self.values: dict[str, Any] = value

    def error(self, key: str, problem: str) -> Refusal:
        return self.file.refusal([*self.place, key], problem)

    def child(self, key: str) -> YamlSection:
        value = self.values.get(key)
        return YamlSection(self.file, {} if value is None else value, *self.place, key)

    def check_keys(self, keys: Collection[str], subject: str) -> None:
        for key in self.values:
            if key not in keys:
                hint = suggestion_or_list(key, keys)
                raise self.error(key, f"{subject} has no `{one_line(key, 60)}`. {hint}")

    def text(self, key: str, maximum: int = 100) -> str:
        value = self.values.get(key)
        if value is None:
            return ""
        if not isinstance(value, str) or "\0" in value:
            raise self.error(key, f"`{key}` must be text. Put it in quotes.")
        if len(value) > maximum:
            raise self.error(key, f"`{key}` has more than {maximum:,} characters.")
        return value.strip()

    def check_known(self, key: str, value: str, known: Collection[str], what: str) -> str:
        if value and value not in known:
            hint = suggestion_or_list(value, known)
            raise self.error(key, f"there is no {what} `{one_line(value, 60)}`. {hint}")
        return value

    def one_of(self, key: str, known: Collection[str], what: str) -> str:
        return self.check_known(key, self.text(key), known, what)

    def flag(self, key: str) -> bool:
        value = self.values.get(key, False)
        if not isinstance(value, bool):
            raise self.error(key, f"`{key}` must be true or false.")
        return value

    def number(self, key: str, default: float, maximum: float) -> float:
        value = self.values.get(key, default)
        if isinstance(value, str):
            raise self.error(key, f"`{key}` must be a number, with no quotes or unit.")
        if type(value) not in (int, float) or not 0 < value <= maximum:
            raise self.error(key, f"`{key}` must be a number above 0, and at most {maximum:g}.")
        return float(value)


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
    candidates = [f"{PIPELINES}/{name}{suffix}" for suffix in _SUFFIXES]
    if all(os.path.lexists(repo.path(twin)) for twin in candidates):
        raise Refusal(f"{' and '.join(candidates)} have one name. Rename or remove one.")
    return known[name]


def read(repo: Repo, path: str) -> bytes:
    if not os.path.isfile(repo.path(path)):
        raise Refusal(f"{path} is not a file.")
    try:
        with open(repo.path(path), "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {describe_os_error(error)}.") from None


def _parse_fields(section: YamlSection) -> dict[str, bool]:
    if len(section.values) > MAX_FIELDS:
        raise section.error("", f"there are more than {MAX_FIELDS} fields.")
    for name, mode in section.values.items():
        if not _FIELD_NAME.fullmatch(name):
            raise section.error(
                name, "a field's name has up to 40 of a-z, 0-9 and _, from a letter."
            )
        if mode not in ("fixed", "open"):
            raise section.error(name, f"`{name}` must be `fixed` (once set) or `open`.")
    return {name: mode == "fixed" for name, mode in section.values.items()}


def _parse_agent(repo: Repo, section: YamlSection) -> str:
    name = section.one_of("agent", sorted({agents.DEFAULT, *agents.paths(repo)}), "agent")
    defined = agents.find_by_name(repo, name)
    if defined and not (defined.lists_tool(TOOL, "mcp") or defined.has_shell()):
        problem = f"{name} cannot call {TOOL}. Add `tierkeep/*` to `tools` in {defined.path}."
        raise section.error("agent", problem)
    return name


def _parse_end(name: str, section: YamlSection) -> PipelineState:
    end, report = section.values["end"], section.text("report", 200)
    if end not in ("success", "failure"):
        raise section.error("end", "`end` must be `success` or `failure`.")
    parts = report.split("/")
    if report and ({"", "..", ".git"} & set(parts) or {"\\", ":"} & set(report)):
        problem = "`report` must be a path in the repository, such as docs/{scope}.md."
        raise section.error("report", problem)
    return PipelineState(name, end=end, report=report)


def _parse_sets(section: YamlSection, fields: Collection[str]) -> tuple[str, ...]:
    value = section.values.get("sets") or []
    names = value if isinstance(value, list) else [value]
    return tuple(
        [section.check_known("sets", str(name) or "''", fields, "field") for name in names]
    )


def _parse_state(
    repo: Repo, states: YamlSection, name: str, fields: Collection[str], hours: float
) -> PipelineState:
    if not _STATE_NAME.fullmatch(name):
        raise states.error(name, "a state's name has up to 60 letters, digits, - and _.")
    section = states.child(name)
    section.check_keys(sorted({key for keys in _KEYS_BY_KIND.values() for key in keys}), "a state")
    kinds = [kind for kind in _KEYS_BY_KIND if section.values.get(kind) not in (None, "")]
    if len(kinds) != 1:
        raise states.error(name, f"`{name}` needs exactly one of `agent`, `command` and `end`.")
    section.check_keys(_KEYS_BY_KIND[kinds[0]], f"a state with `{kinds[0]}`")
    if kinds == ["end"]:
        return _parse_end(name, section)
    for key in (kinds[0], "on_success"):
        if not section.text(key, MAX_TEXT):
            raise states.error(name, f"`{name}` needs `{key}`.")
    try:
        permissions = parse_permissions(section.values.get("permissions"))
    except ValueError as error:
        raise section.error("permissions", f"{error}.") from None
    agent, longest = _parse_agent(repo, section), hours * 60
    minutes = section.number(
        "timeout_minutes", min(DEFAULT_TIMEOUT / clock.MINUTE, longest), longest
    )
    return PipelineState(
        name,
        agent=agent,
        command=section.text("command", MAX_TEXT),
        on_success=section.one_of("on_success", states.values, "state"),
        on_failure=section.one_of("on_failure", states.values, "state") or name,
        prompt=section.text("prompt", MAX_TEXT),
        role=" ".join(section.text("role").split()) or agent or "command",
        stage=" ".join(section.text("stage").split()) or name,
        model=section.text("model"),
        seconds=minutes * clock.MINUTE,
        permissions=permissions,
        sets=_parse_sets(section, fields),
        splits=section.flag("splits"),
        per_subtask=section.flag("per_subtask"),
    )


def _check_routes(pipeline: Pipeline, section: YamlSection) -> None:
    """Successes may not form a cycle, so the limit on failures bounds every loop."""
    states = pipeline.states
    if not any(state.end for state in states.values()):
        raise section.error("", "no state is an end. Add one, such as `done: {end: success}`.")
    reached, waiting = set(), [pipeline.start]
    while waiting:
        if (name := waiting.pop()) and name not in reached:
            reached.add(name)
            waiting += [states[name].on_success, states[name].on_failure]
    for name in states:
        if name not in reached:
            raise section.error(name, f"nothing leads from `{pipeline.start}` to `{name}`.")
        path = pipeline.success_path(name)
        if not states[path[-1]].end:
            problem = f"successes go round ({', '.join(path)}), and never reach an end."
            raise section.child(path[-1]).error("on_success", problem)


def _check_subtasks(pipeline: Pipeline, section: YamlSection) -> None:
    subtask_states, states = pipeline.subtask_states, pipeline.states
    for name, following in pairwise(subtask_states):
        if states[name].on_success != following:
            problem = "the states with `per_subtask` must follow one another."
            raise section.child(following).error("per_subtask", problem)
    for name, state in states.items():
        if state.splits and (
            state.per_subtask or not set(subtask_states) & set(pipeline.success_path(name))
        ):
            problem = "a state with `splits` must come before the states with `per_subtask`."
            raise section.child(name).error("splits", problem)
        if (
            not state.end
            and not state.per_subtask
            and name not in pipeline.success_path(pipeline.start)
        ):
            entered = next((n for n in pipeline.success_path(name) if n in subtask_states), None)
            if entered and entered != subtask_states[0]:
                problem = f"`{name}` leads into the middle of a subtask. Give it `per_subtask`."
                raise section.error(name, problem)


def parse(repo: Repo, path: str, data: bytes) -> Pipeline:
    file = YamlFile(path, data)
    top = YamlSection(file, file.value)
    top.number("version", 1, 1000)  # This refuses a malformed version, and names its line.
    top = YamlSection(file, formats.PIPELINE.upgrade(top.values, path))
    top.check_keys(_TOP_KEYS, "a pipeline")
    fields, section = _parse_fields(top.child("fields")), top.child("states")
    if not 0 < len(section.values) <= MAX_STATES:
        raise top.error("states", f"`states` must hold from 1 to {MAX_STATES} states.")
    hours = top.number("stall_hours", STALL_HOURS, 24 * 365)
    max_failures = top.number("max_failures", MAX_FAILURES, 100)
    if not max_failures.is_integer():
        raise top.error("max_failures", "`max_failures` must be a whole number.")
    pipeline = Pipeline(
        name=os.path.splitext(path.rpartition("/")[2])[0],
        description=top.text("description", 1000),
        states={name: _parse_state(repo, section, name, fields, hours) for name in section.values},
        start=top.one_of("start", section.values, "state") or next(iter(section.values)),
        fields=fields,
        max_failures=int(max_failures),
        stall_hours=hours,
    )
    if pipeline.states[pipeline.start].end:
        raise section.error(pipeline.start, "a pipeline cannot start at an end. Set `start`.")
    _check_routes(pipeline, section)
    _check_subtasks(pipeline, section)
    return pipeline


def load(repo: Repo, name: str) -> Pipeline:
    path = path_of(repo, name)
    return parse(repo, path, read(repo, path))
