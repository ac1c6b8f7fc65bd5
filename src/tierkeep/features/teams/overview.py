"""How a team stands: its phases, who works in them, and the days to its target."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date

from tierkeep.features.teams import manifest, membership
from tierkeep.memory import markdown
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock, text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.suggestions import suggestion
from tierkeep.workspace.text.sanitizer import one_line

_MILESTONES_SHOWN = 10


@dataclass(frozen=True)
class Phase:
    title: str
    status: str
    agents: list[str]
    met: list[str]
    unmet: list[str]


@dataclass(frozen=True)
class Team:
    name: str
    status: str
    goal: str
    target_date: str | None
    days_to_target: int | None
    roster: list[dict[str, str]]
    phases: list[Phase]
    milestones: list[str]
    problems: list[str]

    @property
    def active_agents(self) -> list[str]:
        """The agents of the active phases, each once."""
        active = [phase for phase in self.phases if phase.status == "active"]
        return list(dict.fromkeys(name for phase in active for name in phase.agents))

    @property
    def ready(self) -> list[str]:
        """The active phases whose exit criteria are all met."""
        return [p.title for p in self.phases if p.status == "active" and p.met and not p.unmet]


def names(repo: Repo) -> list[str]:
    return sorted(agent.name for agent in agents.load_all(repo) if agent.kind == "team")


def require(repo: Repo, name: str) -> None:
    if agents.kind_of(repo, name) != "team":
        known = names(repo)
        listed = f"The teams are: {', '.join(known)}." if known else "There are none."
        raise Refusal(
            f"There is no team '{one_line(name, 60)}'. {listed}{suggestion(name, known)} "
            "A person adds one with `tierkeep agent new NAME --kind team`."
        )


def number_of(phase: manifest.ManifestSection, index: int) -> int:
    found = re.match(r"(?:phase )?(\d{1,4})\b", manifest.words(phase.title))
    return int(found[1]) if found else index + 1


def _works_in(member: manifest.TeamMember, phase: manifest.ManifestSection, index: int) -> bool:
    listed = manifest.words(member.phases)
    spans = re.findall(r"(\d{1,4})(?:\s*(?:[-–]|to)\s*(\d{1,4})|(\+))?", member.phases)
    number = number_of(phase, index)
    named = [manifest.words(part) for part in member.phases.split(",")]
    return (
        listed.partition(" ")[0] in ("", "all")
        or any(int(a) <= number <= (number if on else int(b or a)) for a, b, on in spans)
        or any(n and not n.isdigit() and n in manifest.words(phase.title) for n in named)
    )


def _phase(repo: Repo, parsed: manifest.TeamManifest, index: int, problems: list[str]) -> Phase:
    part, where = parsed.phases[index], f"line {parsed.phases[index].line + 1}"
    roster = [membership.agent_name(repo, member.name) for member in parsed.members]
    if manifest.words(part.get("agents")) in ("", "all", "everyone", "all agents"):
        members = zip(roster, parsed.members, strict=True)
        named = [name for name, member in members if _works_in(member, part, index)]
    else:
        named = [
            membership.agent_name(repo, name) for name in part.agents if name.lower() != "none"
        ]
    problems += [f"{where}: {name} is not on the roster" for name in named if name not in roster]
    if part.state is None:
        problems.append(f"{where}: the phase's status must be planned, active or completed")
    met, unmet = (
        [one_line(c.text, 300) for c in part.criteria if c.met is wanted]
        for wanted in (True, False)
    )
    status = (part.state or "unclear").replace("created", "planned")
    working = list(dict.fromkeys(name for name in named if name in roster))
    return Phase(one_line(part.title), status, working, met, unmet)


def _milestones(memory: AgentMemory) -> list[str]:
    written = text_files.repair_stray_bytes(membership.read(memory, manifest.PROGRESS)[1])
    lines = markdown.lines_of(manifest.strip_ansi(written))
    found = []
    for block in markdown.blocks_of(lines):
        own = lines[block.start : block.end]
        if block.kind == "item":
            text = " ".join("".join(own).split())
            found.append(text[manifest.body_start(text) :])
        elif block.kind == "paragraph" and own[0].startswith("|"):
            found += [": ".join(manifest.cells(row)) for row in own[2:]]
    return [one_line(text, 400) for text in found]


def _roster(repo: Repo, parsed: manifest.TeamManifest, problems: list[str]) -> list[dict[str, str]]:
    roster = []
    for member in parsed.members:
        agent = membership.agent_name(repo, member.name)
        if not agents.find_by_name(repo, agent):
            problems.append(f"line {member.line + 1}: there is no agent {agent}")
        kind = "dedicated" if member.dedicated else "shared"
        roster.append({"agent": one_line(agent), "type": kind, "role": one_line(member.role)})
    return roster


def load(repo: Repo, policy: Policy, name: str, now: float) -> Team:
    require(repo, name)
    memory, parsed = AgentMemory(repo, policy, name), membership.load(repo, policy, name)
    problems = list(parsed.problems) if parsed.lines else ["it is missing or empty"]
    if parsed.lines and not parsed.head.get("goal"):
        problems.append("no goal was found. Write it as `- **Goal:** ...`")
    phases = [_phase(repo, parsed, index, problems) for index in range(len(parsed.phases))]
    status = parsed.head.state or "unclear"
    if status == "created" and any(phase.status == "active" for phase in phases):
        status = "active"
    if status == "unclear":
        problems.append("the team's status must be created, active or completed")
    written = parsed.head.get("target")
    target = clock.parse_day(written)
    if not target and manifest.words(written) not in ("", manifest.UNSET, "tbd", "none"):
        problems.append(f"write the target date '{written}' as YYYY-MM-DD")
    roster = _roster(repo, parsed, problems)
    return Team(
        name,
        status,
        one_line(parsed.head.get("goal"), 2000),
        target.isoformat() if target else None,
        (target - date.fromisoformat(clock.day(now))).days if target else None,
        roster,
        phases,
        _milestones(memory),
        [one_line(f"{memory.path(manifest.FILE)}: {problem}.", 400) for problem in problems],
    )


def headline(team: Team) -> str:
    met = sum(len(phase.met) for phase in team.phases)
    total = met + sum(len(phase.unmet) for phase in team.phases)
    done = sum(phase.status == "completed" for phase in team.phases)
    text = f"{team.status}; {done} of {len(team.phases)} phases completed"
    text += f"; {met} of {total} criteria met"
    if (days := team.days_to_target) is None or team.status == "completed":
        return text
    count = f"{abs(days)} day{'' if abs(days) == 1 else 's'}"
    return f"{text}; {count} {'past' if days < 0 else 'to'} the target, {team.target_date}"


def phase_line(phase: Phase) -> str:
    total = len(phase.met) + len(phase.unmet)
    return f"{phase.title}: {phase.status}, {len(phase.met)} of {total} criteria met"


def next_step(team: Team) -> list[str]:
    """What the team's agent should do next. A phase never completes automatically."""
    if team.status == "completed":
        return []
    if team.ready:
        what = f"Ready to complete: {'; '.join(team.ready)}."
    elif team.phases and all(phase.status == "completed" for phase in team.phases):
        what = "Every phase is completed, so the team is ready to complete."
    else:
        return []
    return [f"{what} {team.name} does that with team_update, or a person in the manifest."]


def render(team: Team) -> str:
    lines = [f"Team {team.name}: {headline(team)}", f"Goal: {team.goal}"]
    lines += [*next_step(team), "", "Roster"]
    lines += ["- {agent} ({type}) {role}".format(**member).rstrip() for member in team.roster]
    for phase in team.phases:
        lines += ["", phase_line(phase), f"Agents: {', '.join(phase.agents) or 'none'}"]
        lines += [f"- [x] {c}" for c in phase.met] + [f"- [ ] {c}" for c in phase.unmet]
    if team.milestones:
        lines += ["", "Latest milestones"]
        lines += [f"- {milestone}" for milestone in team.milestones[-_MILESTONES_SHOWN:]]
    return "\n".join(lines + ([""] if team.problems else []) + team.problems)


def find_problems(repo: Repo, policy: Policy) -> list[str]:
    """For `tierkeep check`."""
    found: list[str] = []
    owners: dict[str, str] = {}
    for name in names(repo):
        try:
            team = load(repo, policy, name, 0)
        except Refusal as refusal:
            found.append(str(refusal))
            continue
        if team.status == "completed":  # its agents may be long gone
            continue
        found += team.problems
        for agent in (member["agent"] for member in team.roster if member["type"] == "dedicated"):
            if owners.setdefault(agent, name) != name:
                found.append(f"{agent} is dedicated to both {owners[agent]} and {name}.")
    return found
