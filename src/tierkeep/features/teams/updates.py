"""Who may change a team's files, and how."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tierkeep.approvals import escalation
from tierkeep.features.teams import editor, manifest, membership, overview
from tierkeep.memory.store import AgentMemory
from tierkeep.policy import agents
from tierkeep.policy.model import Policy
from tierkeep.workspace import clock, formats, text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

Arguments = Mapping[str, Any]


class _File:
    def __init__(self, memory: AgentMemory, name: str) -> None:
        self.path = memory.path(name)
        memory.require_own_file(self.path)
        self.data, text, self.encoding = membership.read(memory, name)
        text = text if text.strip() else editor.blank(name, memory.agent)
        self.text = formats.TEAM_FILE.migrate(text, manifest.format_of(text), self.path)
        if "\n<<<<<<< " in f"\n{text}":
            raise Refusal(f"{self.path} holds a merge conflict. A person must resolve it first.")

    def changed_to(self, text: str) -> list[FileWrite]:
        if text == self.text:
            return []
        fits = self.encoding.round_trips(text)
        data = self.encoding.encode(text) if fits else text_files.repair_stray_bytes(text).encode()
        if len(data) > membership.MAX_BYTES:
            raise Refusal(
                f"{self.path} may have at most {membership.MAX_BYTES:,} bytes. "
                "A person must move its older part to another file."
            )
        return [FileWrite(self.path, self.data, data)]


class _Edit:
    """One call's changes to both files. It is made under the write lock."""

    def __init__(self, repo: Repo, policy: Policy, team: str, agent: str, now: float) -> None:
        self.repo, self.team, self.agent, self.now = repo, team, agent, now
        memory = AgentMemory(repo, policy, team)
        self._manifest = _File(memory, manifest.FILE)
        self._progress = _File(memory, manifest.PROGRESS)
        self.draft = editor.ManifestEditor(self._manifest.text)
        self.milestones: list[str] = []
        if self.draft.parsed.head.state == "completed":
            raise Refusal(
                f"The team {team} is completed. A person reopens it in {self._manifest.path}."
            )

    def phase(self, wanted: str) -> int:
        if (index := self.draft.find_phase(wanted)) is None:
            known = one_line("; ".join(phase.title for phase in self.draft.parsed.phases), 1000)
            raise Refusal(
                f"There is no phase '{one_line(wanted, 80)}'. There are: {known or 'none'}."
            )
        return index

    def member(self, name: str) -> manifest.TeamMember | None:
        members = self.draft.parsed.members
        return next((m for m in members if membership.agent_name(self.repo, m.name) == name), None)

    def changes(self) -> list[FileWrite]:
        text = self._progress.text
        for milestone in self.milestones:
            line = f"{clock.day(self.now)} ({self.agent}): {editor.inline(milestone)}"
            text = editor.with_milestone(text, line)
        return self._manifest.changed_to(self.draft.text) + self._progress.changed_to(text)


def _change_roster(edit: _Edit, arguments: Arguments) -> list[str]:
    """Returns what widens the team's reach: a new member, or one that becomes dedicated."""
    for name in arguments.get("remove_members", []):
        if edit.member(name) is None:
            raise Refusal(f"{one_line(name, 60)} is not on the roster. team_status shows who is.")
        while member := edit.member(name):
            edit.draft.remove_member(member)
        for index, phase in enumerate(edit.draft.parsed.phases):
            kept = [n for n in phase.agents if membership.agent_name(edit.repo, n) != name]
            if kept != phase.agents:
                edit.draft.set(index, "agents", ", ".join(kept) or "none")
    widening = []
    for new in arguments.get("add_members", []):
        name, kind = new["agent"], new["type"]
        if name == edit.team or not agents.find_by_name(edit.repo, name):
            known = one_line(", ".join(sorted(set(agents.paths(edit.repo)) - {edit.team})), 600)
            raise Refusal(f"'{one_line(name, 60)}' cannot join. The agents are: {known}.")
        old = edit.member(name)
        if old is None or (kind == "dedicated" and not old.dedicated):
            widening.append(f"{name} ({kind})")
        if old:
            edit.draft.remove_member(old)
        role = new.get("role", old.role if old else "")
        edit.draft.add_member(name, kind, role, old.phases if old else "")
    return widening


def _change_phase(edit: _Edit, arguments: Arguments) -> None:
    draft, name = edit.draft, arguments["name"]
    is_number = manifest.words(name).removeprefix("phase ").isdecimal()
    index = edit.phase(name) if is_number else draft.find_phase(name)
    index = draft.add_phase(name) if index is None else index
    if "agents" in arguments:
        if unknown := [agent for agent in arguments["agents"] if not edit.member(agent)]:
            listed = one_line(", ".join(unknown))
            raise Refusal(f"Not on the roster: {listed}. Use `add_members` first.")
        draft.set(index, "agents", ", ".join(arguments["agents"]) or "none")
    for criterion in arguments.get("add_criteria", []):
        draft.add_criterion(index, criterion)
    phase, status = draft.parsed.phases[index], arguments.get("status")
    if status is None or status.replace("planned", "created") == phase.state:
        return
    if status == "completed" and (unmet := [c.text for c in phase.criteria if not c.met]):
        raise Refusal(
            f"{one_line(phase.title)} has exit criteria that are not met: "
            f"{one_line('; '.join(unmet), 1000)}. Record each with team_progress when it is."
        )
    draft.set(index, "status", status)
    edit.milestones.append(f"{phase.title} is {status}.")
    if status == "active":
        _change_status(edit, "active")


def _change_status(edit: _Edit, status: str) -> None:
    left = [phase.title for phase in edit.draft.parsed.phases if phase.state != "completed"]
    if status == "completed" and left:
        raise Refusal(
            f"These phases are not completed: {one_line('; '.join(left), 1000)}. Complete them "
            "first. A person can end the team early, by setting its status in the manifest."
        )
    if edit.draft.parsed.head.state != status:
        edit.draft.set(None, "status", status)
        edit.milestones.append(f"The team is {status}.")


def _apply(edit: _Edit, arguments: Arguments) -> list[str]:
    if "goal" in arguments:
        edit.draft.set(None, "goal", arguments["goal"])
    if "target_date" in arguments:
        if (day := clock.parse_day(arguments["target_date"])) is None:
            raise Refusal("`target_date` must be a date, as YYYY-MM-DD.")
        if day != clock.parse_day(edit.draft.parsed.head.get("target")):
            edit.draft.set(None, "target", day.isoformat())
            edit.milestones.append(f"The target date is {day}.")
    widening = _change_roster(edit, arguments)
    for phase in arguments.get("phases", []):
        _change_phase(edit, phase)
    if "status" in arguments:
        _change_status(edit, arguments["status"])
    return widening


def update(repo: Repo, policy: Policy, agent: str, arguments: Arguments, now: float) -> list[str]:
    """Change the caller's own team, all or nothing. Returns the paths that changed."""
    if agent not in overview.names(repo):
        raise Refusal(
            f"Only a team's own agent changes its manifest, and {agent} is no team. Hand the "
            "change to that agent, or tell the person. A member records with team_progress."
        )
    # A trial first, so that nobody is asked about a change that must fail.
    if additions := _apply(_Edit(repo, policy, agent, agent, now), arguments):
        summary = f"add {', '.join(additions)} to the roster of {agent}"
        fallback = "work with the roster as it is"
        escalation.require_approval(
            repo, policy, agent, sorted(additions), now, summary=summary, fallback=fallback
        )
    with Writer(repo) as writer:
        edit = _Edit(repo, policy, agent, agent, now)
        if not set(_apply(edit, arguments)) <= set(additions):
            raise Refusal("The roster was changed during this call. Try again.")
        if changes := edit.changes():
            writer.commit("team", changes, now, agent=agent)
    return [change.path for change in changes]


def record_progress(
    repo: Repo, policy: Policy, team: str, agent: str, arguments: Arguments, now: float
) -> list[str]:
    """A milestone or a criterion, from the team or a member. Returns the paths that changed."""
    if ("phase" in arguments) != ("criterion" in arguments) or not {"milestone", "phase"} & set(
        arguments
    ):
        raise Refusal("Give a `milestone`, or a `phase` and a `criterion`, or all three.")
    with Writer(repo) as writer:
        phases = overview.load(repo, policy, team, now).phases
        edit = _Edit(repo, policy, team, agent, now)
        if agent != team and not edit.member(agent):
            raise Refusal(f"{agent} is not on the roster of {team}. Tell that team's agent.")
        if "phase" in arguments:
            index, met = edit.phase(arguments["phase"]), arguments.get("met", True)
            phase = phases[index]
            if agent != team and (phase.status != "active" or agent not in phase.agents):
                raise Refusal(
                    f"{phase.title} is not an active phase of yours. Record a `milestone` instead."
                )
            if text := edit.draft.set_criterion(index, arguments["criterion"], met):
                edit.milestones.append(f"{'Met' if met else 'No longer met'}: {text}")
        edit.milestones += [arguments["milestone"]] if "milestone" in arguments else []
        if changes := edit.changes():
            writer.commit("team", changes, now, agent=agent)
    return [change.path for change in changes]
