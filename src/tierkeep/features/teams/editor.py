"""Edits of a team's two files, each of which changes only the lines that it must."""

from __future__ import annotations

from tierkeep.features.teams import manifest, overview
from tierkeep.features.teams.manifest import TeamManifest
from tierkeep.memory import markdown
from tierkeep.memory.store import AgentMemory
from tierkeep.policy.model import Policy
from tierkeep.workspace import formats, text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.journal import FileWrite, Writer
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

_LABELS = {"goal": "Goal", "target": "Target date", "status": "Status", "agents": "Agents"}
_MARK = f"{manifest.MARKER}{formats.TEAM_FILE.version} -->"
ROSTER = ["| Agent | Type | Role |", "| ----- | ---- | ---- |"]


def splice(lines: list[str], start: int, end: int, new: list[str]) -> str:
    newline = text_files.newline_of("".join(lines))
    head = "".join(lines[:start])
    if head[-1:] not in "\r\n":
        head += newline
    return head + "".join(line + newline for line in new) + "".join(lines[end:])


def with_milestone(text: str, phrase: str) -> str:
    """At the end of the section Milestones, unless it is the last one there already."""
    lines = markdown.lines_of(text)
    last, level = None, 0
    for block in markdown.blocks_of(lines):
        if block.kind == "heading" and last and block.level <= level:
            break
        if block.kind == "heading" and not last and "milestone" in block.title.lower():
            last, level = block, block.level
        elif last and block.kind != "rule":
            last = block
    if last is None:
        return splice(lines, len(lines), len(lines), ["", "## Milestones", "", f"- {phrase}"])
    if lines[last.start].rstrip().endswith(phrase):
        return text
    gap = [] if last.kind == "item" else [""]
    return splice(lines, last.end, last.end, [*gap, f"- {phrase}"])


def _pick(wanted: str, titles: list[str], what: str) -> int | None:
    phrase = manifest.words(wanted)
    known = [manifest.words(title) for title in titles]
    found = [i for i, title in enumerate(known) if title == phrase]
    found = found or [
        i for i, title in enumerate(known) if phrase and f" {phrase} " in f" {title} "
    ]
    if len(found) > 1:
        fits = one_line("; ".join(titles[index] for index in found), 600)
        raise Refusal(f"'{one_line(wanted, 80)}' fits more than one {what}: {fits}.")
    return found[0] if found else None


class ManifestEditor:
    """The manifest is read again after each edit. A `phase` is an index, or None for the team."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.parsed = TeamManifest(text)

    def _replace_lines(self, start: int, end: int, *new: str) -> None:
        self.text = splice(self.parsed.lines, start, end, list(new))
        self.parsed = TeamManifest(self.text)

    def _line(self, number: int) -> str:
        return self.parsed.lines[number].rstrip("\r\n")

    def _section_end(self, name: str) -> int:
        if name not in self.parsed.ends:
            self._replace_lines(
                len(self.parsed.lines), len(self.parsed.lines), "", f"## {name.title()}"
            )
        return self.parsed.ends[name]

    def set(self, phase: int | None, name: str, text: str) -> None:
        part = self.parsed.head if phase is None else self.parsed.phases[phase]
        if value := part.fields.get(name):
            line, (start, end) = self._line(value.line), value.span
            gap = " " if not value.text and not line[:start].endswith(" ") else ""
            self._replace_lines(
                value.line, value.end, line[:start] + gap + inline(text) + line[end:]
            )
            return
        titles = (n for n, line in enumerate(self.parsed.lines) if line.startswith("# "))
        at = (next(titles, -1) if phase is None else part.line) + 1
        new = [f"- **{_LABELS[name]}:** {inline(text)}"]
        if "".join(self.parsed.lines[at + 1 : at + 2]).startswith("- ") and not self._line(at):
            self._replace_lines(at + 1, at + 1, *new)
        else:
            needs_gap = bool("".join(self.parsed.lines[at : at + 1]).strip())
            self._replace_lines(at, at, "", *new, *([""] if needs_gap else []))

    def find_phase(self, wanted: str) -> int | None:
        if (number := manifest.words(wanted).removeprefix("phase ")).isdecimal():
            numbers = [str(overview.number_of(p, i)) for i, p in enumerate(self.parsed.phases)]
            return numbers.index(number) if number in numbers else None
        return _pick(wanted, [phase.title for phase in self.parsed.phases], "phase")

    def add_phase(self, title: str) -> int:
        at, phases = self._section_end("phases"), self.parsed.phases
        number = 1 + max((overview.number_of(p, i) for i, p in enumerate(phases)), default=0)
        if not title.lower().startswith("phase "):
            title = f"Phase {number}: {title}"
        marks = self._line(phases[-1].line).partition(" ")[0] if phases else ""
        heading = f"{marks if marks.startswith('#') else '###'} {inline(title)}"
        self._replace_lines(at, at, "", heading, "", "- **Status:** planned")
        return len(self.parsed.phases) - 1

    def add_criterion(self, phase: int, text: str) -> None:
        part = self.parsed.phases[phase]
        if manifest.words(inline(text)) in [manifest.words(c.text) for c in part.criteria]:
            return
        new = f"- [ ] {inline(text)}"
        if not part.criteria:
            self._replace_lines(part.end, part.end, "", "Exit criteria:", "", new)
            return
        last = part.criteria[-1]
        lead, at = self._line(last.line)[: last.at], last.line + 1
        indent = lead[: len(lead) - len(lead.lstrip())]
        while at < part.end and self._line(at).startswith(f"{indent}  "):
            at += 1
        self._replace_lines(at, at, lead + new[2:] if lead.strip() in ("*", "+") else indent + new)

    def set_criterion(self, phase: int, wanted: str, met: bool) -> str | None:
        """Tick or untick a criterion. Returns its text, if that changed it."""
        criteria = self.parsed.phases[phase].criteria
        texts = [criterion.text for criterion in criteria]
        if (index := _pick(wanted, texts, "criterion")) is None:
            known = one_line("; ".join(texts), 1000) or "none"
            raise Refusal(f"The phase has no criterion '{one_line(wanted, 80)}'. It has: {known}.")
        found = criteria[index]
        if found.met == met:
            return None
        line = self._line(found.line)
        rest = line[found.at :].partition("]")[2] if found.boxed else f" {line[found.at :]}"
        self._replace_lines(
            found.line, found.line + 1, f"{line[: found.at]}[{'x' if met else ' '}]{rest}"
        )
        return found.text

    def remove_member(self, member: manifest.TeamMember) -> None:
        self._replace_lines(member.line, member.line + 1)

    def add_member(self, agent: str, kind: str, role: str, phases: str = "") -> None:
        fitting = [
            (columns, end)
            for columns, end, heading in self.parsed.tables
            if "agent" in columns and ("type" in columns or kind in heading.lower())
        ]
        if not fitting:
            at = self._section_end("roster")
            self._replace_lines(at, at, "", *ROSTER)
            fitting = [self.parsed.tables[-1][:2]]
        columns, end = fitting[-1]
        given = {"agent": agent, "type": kind, "role": role, "phases": phases}
        row = [inline(given.get(name, "")).replace("|", "\\|") for name in columns]
        self._replace_lines(end, end, f"| {' | '.join(row)} |")


def inline(text: str) -> str:
    """Somebody's text as one line that opens no comment."""
    return one_line(" ".join(manifest.strip_ansi(text).split()), 2000).replace("<!--", "&lt;!--")


def blank(file: str, name: str, goal: str | None = None) -> str:
    if file == manifest.PROGRESS:
        return f"{_MARK}\n\n# Progress of {name}\n\n## Milestones\n"
    fields = (
        f"- **Goal:** {inline(goal or '') or manifest.UNSET}\n- **Target date:** {manifest.UNSET}\n"
    )
    table = "\n".join(ROSTER)
    return (
        f"{_MARK}\n\n# Team {name}\n\n{fields}- **Status:** created\n\n"
        f"## Roster\n\n{table}\n\n## Phases\n"
    )


def create(repo: Repo, policy: Policy, name: str, goal: str | None, now: float) -> list[str]:
    """Write those that are missing, and return their paths."""
    memory = AgentMemory(repo, policy, name)
    with Writer(repo) as writer:
        if goal is not None and memory.read_file(path := memory.path(manifest.FILE)) is not None:
            raise Refusal(
                f"{path} exists. Nothing was changed. Leave --goal out, and edit it there."
            )
        changes = [
            FileWrite(memory.path(file), None, blank(file, name, goal).encode(errors="replace"))
            for file in (manifest.FILE, manifest.PROGRESS)
            if memory.read_file(memory.path(file)) is None
        ]
        if changes:
            writer.commit("team", changes, now, agent=name)
    return [change.path for change in changes]
