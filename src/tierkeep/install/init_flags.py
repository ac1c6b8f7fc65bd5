"""The changes that `init`'s flags make to the policy, which leave every other line as it is."""

from __future__ import annotations

from tierkeep.features.constitution.document import FILE as CONSTITUTION
from tierkeep.install import policy_compiler
from tierkeep.install.plan import InstallPlan
from tierkeep.policy import agents, current
from tierkeep.policy.model import Policy
from tierkeep.workspace import text_files
from tierkeep.workspace.errors import Refusal


def _with_setting(plan: InstallPlan, source: bytes, flag: str, default: str, wanted: str) -> bytes:
    """The policy with one line changed, and that only from its default."""
    text, encoding = text_files.decode(source)
    if text.count(default) != 1:
        problem = f"it has no line `{default}` to change. For {flag}, set `{wanted}` yourself"
        plan.report.failed[current.SOURCE] = problem
        return source
    plan.writes[current.SOURCE] = encoding.encode(text.replace(default, wanted))
    return plan.writes[current.SOURCE]


def with_flags(plan: InstallPlan, source: bytes, solo: bool, team: bool) -> bytes:
    policy = Policy(policy_compiler.compile_policy(source))
    if solo and policy.protected_branches:
        lists = ("protected_branches: [main, master]", "protected_branches: []")
        source = _with_setting(plan, source, "--solo", *lists)
    if team and agents.DEFAULT not in policy.per_clone:
        source = _with_setting(plan, source, "--team", "per_clone: []", "per_clone: [default]")
    return source


def with_constitution(plan: InstallPlan, source: bytes) -> bytes:
    """The policy with lines added that switch it on, unless it is on."""
    if "constitution" in policy_compiler.compile_policy(source).get("parts", {}):
        return source
    text, encoding = text_files.decode(source)
    lines = ["", "constitution:", f"  file: {CONSTITUTION}", "  limit: 4096 # bytes", ""]
    wanted = encoding.encode(text + text_files.newline_of(text).join(lines))
    try:
        policy_compiler.compile_policy(wanted)
    except Refusal:
        problem = f"no lines can be added. Set `constitution: {{file: {CONSTITUTION}}}` yourself"
        plan.report.failed[current.SOURCE] = problem
        return source
    plan.writes[current.SOURCE] = wanted
    return wanted
