"""`tierkeep explain`."""

from __future__ import annotations

import json
import os
import sys
from argparse import ArgumentParser
from typing import Any

from tierkeep.cli.shared_arguments import Options
from tierkeep.guard.paths import PathGuard
from tierkeep.guard.violation import Violation
from tierkeep.hooks import pre_tool_use
from tierkeep.hosts import actions, tool_names
from tierkeep.hosts.event import ToolCall
from tierkeep.policy import agents, current
from tierkeep.rules import descriptions, evaluator
from tierkeep.shell import MAX_BYTES, Effects
from tierkeep.workspace import jsontext
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo, locate_pack, quote
from tierkeep.workspace.text.sanitizer import one_line

_VERBS = {"write": "writes", "replace": "replaces", "remove": "removes"}
_MAX_ROWS = 50


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "text",
        metavar="COMMAND",
        help="or with --tool its arguments as JSON; in quotes, or - for standard input; "
        "it is not run",
    )
    parser.add_argument("--tool", metavar="NAME", help="explain a call of this tool")
    parser.add_argument("--powershell", action="store_true", help="read it as PowerShell")
    parser.add_argument("--agent", metavar="NAME", default=agents.DEFAULT, help="who would run it")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def _describe_effects(effects: Effects, repo: Repo) -> dict[str, Any]:
    def name(path: str) -> str:
        folder, base = os.path.split(os.path.normpath(path))
        inside = repo.relative(folder)
        return one_line(path if inside is None else f"{inside}/{base}".lstrip("/"))

    runs = [["…" if word is None else quote(word) for word in run.argv] for run in effects.runs]
    return {
        "runs": [one_line(" ".join(words)) for words in runs],
        "writes": [{"action": write.action, "path": name(write.path)} for write in effects.writes],
        "git": [one_line(change.subcommand) for change in effects.git],
        "unparsed": [one_line(text) for text in effects.unparsed],
        "opaque": effects.opaque,
        "background": effects.background,
    }


def _print(report: dict[str, Any]) -> None:
    facts = report["effects"]
    rows = [("runs", text) for text in facts["runs"]]
    rows += [(_VERBS[write["action"]], write["path"]) for write in facts["writes"]]
    rows += [("git", subcommand) for subcommand in facts["git"]]
    rows += [("unparsed", text) for text in facts["unparsed"]]
    rows = list(dict.fromkeys(rows))
    if len(rows) > _MAX_ROWS:
        rows[_MAX_ROWS:] = [("and", f"{len(rows) - _MAX_ROWS} more, which --json lists")]
    if facts["opaque"]:
        rows.append(("unknown", "It may change more. The check after the call sees to that."))
    if facts["background"]:
        rows.append(("lingers", "It may go on in the background."))
    rows.append(("verdict", report["verdict"]))
    rows += [("rule", f"{o['rule']}: {o['reason']}") for o in report["objections"]]
    for match in report["matched"]:
        label = "decided" if match["rule"] == report["decided_by"] else "matched"
        rows.append((label, f"{match['rule']} ({match['action']}, in {match['source']})"))
    rows += [("warning", text) for text in report["warnings"]]
    for label, text in rows:
        print(f"{label:<9} {text}")


def _call(options: Options) -> ToolCall:
    text = options.text
    if text == "-":
        text = sys.stdin.buffer.read(MAX_BYTES + 1).decode(errors="replace")
    if not options.tool:
        return ToolCall("powershell" if options.powershell else "bash", {"command": text})
    if options.tool == "apply_patch" or options.tool in tool_names.SHELLS:  # which take bare text
        return ToolCall(options.tool, text)
    try:
        given = jsontext.loads(text)
    except ValueError as error:
        given = error
    if not isinstance(given, dict):
        cause = f": {given}" if isinstance(given, ValueError) else ""
        raise Refusal(f"""The arguments must be one JSON object, as in '{{"amount": 5}}'{cause}.""")
    return ToolCall(options.tool, given)


def _deciding_rule(violations: list[Violation], matches: list[evaluator.RuleMatch]) -> str | None:
    return violations[0].rule if violations else matches[0].rule["name"] if matches else None


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    call = _call(options)
    guard = PathGuard(repo, current.load(repo), options.agent, os.environ)
    if guard.policy.problem:
        print(f"tierkeep: {guard.policy.problem}", file=sys.stderr)
    analyzed = pre_tool_use.analyze(call, os.getcwd(), guard)
    effects, violations = analyzed.effects, analyzed.violations
    matches = evaluator.distinct(
        evaluator.matches(guard.policy, actions.from_call(call, effects, os.getcwd(), guard))
    )
    violations += evaluator.violations(matches)
    violations.sort(key=lambda o: (not o.final, o.action != "deny", bool(o.fallback)))
    for violation in violations:  # the hook denies such a call until a person has said yes
        violation.action = "ask" if violation.fallback else violation.action
    report = {
        "verdict": violations[0].action if violations else "allow",
        "decided_by": _deciding_rule(violations, matches),
        "matched": [
            {
                "rule": match.rule["name"],
                "action": descriptions.action_label(match.rule),
                "source": match.rule["source"],
                "undecided": one_line(match.undecided_reason) or None,
            }
            for match in matches
        ],
        "warnings": [match.warning() for match in matches if match.action == "warn"],
        "objections": [
            {"action": o.action, "rule": o.rule, "subject": one_line(o.subject), "reason": o.reason}
            for o in violations
        ],
        "effects": _describe_effects(effects, repo),
    }
    if options.json:
        print(json.dumps(report))
    else:
        _print(report)
    return int(bool(violations))
