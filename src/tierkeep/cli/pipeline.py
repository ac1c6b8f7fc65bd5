"""`tierkeep pipeline`."""

from __future__ import annotations

import json
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError
from typing import TYPE_CHECKING, Any

from tierkeep.cli import install_libraries, shared_arguments
from tierkeep.cli.shared_arguments import Options
from tierkeep.policy import current
from tierkeep.workspace import journal, libraries, text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack
from tierkeep.workspace.text.sanitizer import one_line

if TYPE_CHECKING:
    from tierkeep.features.pipelines.tick import TickResult
    from tierkeep.policy.model import Policy

_ACTIONS = {
    "list": "show the pipelines and their runs (the default)",
    "add": "add a pipeline that comes with Tierkeep, and its agents",
    "start": "start a pipeline in a scope",
    "show": "show a run's state",
    "tick": "take one step in each run",
    "run": "take steps until each run ends or pauses",
    "pause": "take no more steps in a run",
    "resume": "go on with a paused run",
    "cancel": "end a run where it is",
}
_MAX_BRIEF_BYTES = 200_000
_SHOWN = ("stage", "role", "moved", "steps", "retries", "last_error", "note")


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError("give NAME=VALUE")
    return name, value


def arguments(parser: ArgumentParser) -> None:
    actions = shared_arguments.actions(parser, _ACTIONS)
    actions["add"].add_argument("name", metavar="NAME", help="use-case")
    actions["start"].add_argument("name", metavar="NAME", help="the pipeline")
    for name in ("start", "show", "pause", "resume", "cancel"):
        actions[name].add_argument("scope", metavar="SCOPE", help="the run's scope")
    brief = actions["start"].add_mutually_exclusive_group()
    brief.add_argument("--brief", default="", metavar="TEXT", help="what is wanted")
    brief.add_argument("--brief-file", metavar="FILE", help="the same, from a file, or - for stdin")
    actions["pause"].add_argument("--reason", default="", metavar="TEXT", help="why")
    actions["resume"].add_argument("--at", default="", metavar="STATE", help="go on at this state")
    actions["resume"].add_argument("--note", default="", metavar="TEXT", help="for the next step")
    for name in ("start", "resume"):
        actions[name].add_argument(
            "--set", action="append", type=_pair, metavar="FIELD=VALUE", help="set a field"
        )
    for name in ("tick", "run"):
        actions[name].add_argument("scopes", nargs="*", metavar="SCOPE", help="only these runs")
        actions[name].add_argument(
            "--parallel",
            type=shared_arguments.count(64),
            default=8,
            metavar="N",
            help="runs at once (default: 8)",
        )


def _status_line(summary: dict[str, Any]) -> str:
    subtask = f" ({summary['subtask']})" if summary["subtask"] else ""
    report = f" Report: {summary['report']}" if summary["report"] else ""
    line = f"{summary['status']} at {summary['state']}{subtask}. {summary['reason']}"
    return one_line(line, 600).strip() + report


def _list(repo: Repo, policy: Policy, options: Options) -> int:
    from tierkeep.features.pipelines import control

    found = control.overview(repo, policy)
    if options.json:
        print(json.dumps(found, indent=2))
        return int(bool(found["problems"]))
    lines = [one_line(f"{p['name']}  {p['description']}").strip() for p in found["pipelines"]]
    lines += [f"{r['scope']}: {one_line(r['pipeline'])}, {_status_line(r)}" for r in found["runs"]]
    if lines or not found["problems"]:
        print("\n".join(lines) or "There are none. `tierkeep pipeline add use-case` adds one.")
    for problem in found["problems"]:
        print(problem, file=sys.stderr)
    return int(bool(found["problems"]))


def _add(repo: Repo, policy: Policy, options: Options) -> int:
    from tierkeep.install import new_pipeline

    written = new_pipeline.add(repo, policy, options.name, time.time())
    lines = [f"Wrote {path}" for path in written] or ["Nothing was missing."]
    if "request_clarification" not in policy.tools:
        lines.append("To let its agents ask you questions, set `approvals.clarifications: true`.")
    lines.append(f"Next: tierkeep pipeline start {options.name} SCOPE --brief TEXT")
    print(json.dumps({"written": written}, indent=2) if options.json else "\n".join(lines))
    return 0


def _print_tick(tick: TickResult) -> None:
    parts = [f"{tick.scope}:", tick.step, f"{tick.event}.", one_line(tick.text, 500)]
    parts += [f"Now {_status_line(tick.run.as_json())}"] if tick.run else []
    if tick.event == "failure" and tick.log:
        parts.append(f"Log: {tick.log}")
    print(" ".join(filter(None, parts)) + "\n", end="", flush=True)  # one write, among threads


def _run_steps(repo: Repo, policy: Policy, options: Options) -> int:
    from tierkeep.features.pipelines import tick as stepping
    from tierkeep.hosts.copilot.runner import launcher

    scopes, problems = stepping.due_runs(repo, policy, options.scopes)
    ticks = stepping.Ticker(launcher.runner(repo)).drive(
        scopes,
        once=options.action == "tick",
        parallel=options.parallel,
        on_tick=(lambda tick: None) if options.json else _print_tick,
    )
    if options.json:
        rows = [tick.as_json() for tick in ticks]
        print(json.dumps({"ticks": rows, "problems": problems}, indent=2))
    elif problems:
        print("\n".join(problems), file=sys.stderr)
    elif not ticks:
        print("No pipeline is running.")
    return int(bool(problems) or any(tick.needs_a_person for tick in ticks))


def _brief(options: Options) -> str:
    if not options.brief_file:
        return str(options.brief)
    piped = options.brief_file == "-"
    with open(0 if piped else options.brief_file, "rb", closefd=not piped) as file:
        data = file.read(_MAX_BRIEF_BYTES + 1)
    if len(data) > _MAX_BRIEF_BYTES:
        raise Refusal(f"{options.brief_file} is larger than {_MAX_BRIEF_BYTES:,} bytes.")
    try:
        return text_files.repair_stray_bytes(text_files.decode(data)[0])
    except ValueError as error:
        raise Refusal(f"{options.brief_file} cannot be read: {error}.") from None


def _change_or_show(repo: Repo, policy: Policy, options: Options) -> int:
    from tierkeep.features.pipelines import control, run_state

    scope, now = control.scope_of(repo, policy, options.scope), time.time()
    fields = dict(getattr(options, "set", None) or ())
    if options.action == "start":
        state = control.start(scope, options.name, _brief(options), fields, now)
    elif options.action == "pause":
        state = control.pause(scope, options.reason, now)
    elif options.action == "resume":
        state = control.resume(scope, options.at, options.note, fields, now)
    elif options.action == "cancel":
        state = control.cancel(scope, now)
    else:
        state = run_state.require(scope)
    summary = (
        control.run_detail(scope) if options.action == "show" else control.run_summary(scope, state)
    )
    if options.json:
        print(json.dumps(summary, indent=2))
        return 0
    print(f"{scope.name}: {one_line(state.pipeline)}, {_status_line(summary)}")
    if options.action == "show":
        rows = {key: summary[key] for key in _SHOWN}
        rows["subtasks"] = ", ".join(state.subtasks)
        rows |= {
            f"field {k}{' (fixed)' if k in state.fixed else ''}": v for k, v in state.fields.items()
        }
        print("\n".join([f"  {k}: {one_line(str(v), 2000)}" for k, v in rows.items() if v != ""]))
    return 0


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    install_libraries.ensure(libraries.POLICY, repo, options.argv)
    journal.recover(repo)
    handlers = {"list": _list, "add": _add, "tick": _run_steps, "run": _run_steps}
    return handlers.get(options.action or "list", _change_or_show)(
        repo, current.load(repo), options
    )
