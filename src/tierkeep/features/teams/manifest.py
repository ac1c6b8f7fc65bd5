"""Reading team-manifest.md as people write it. Each value knows its line, for an edit."""

from __future__ import annotations

from tierkeep.memory import markdown
from tierkeep.workspace import formats

FILE = "team-manifest.md"
PROGRESS = "progress.md"
UNSET = "not set"
MARKER = "<!-- tierkeep-team format="
_LABELS = {
    **dict.fromkeys(("goal", "team goal", "objective", "mission"), "goal"),
    **dict.fromkeys(("target date", "target", "deadline", "due", "due date"), "target"),
    **dict.fromkeys(("status", "state", "team status", "lifecycle"), "status"),
    **dict.fromkeys(("agents", "agent", "active agents", "members", "who"), "agents"),
    **dict.fromkeys(("exit criteria", "exit criterion", "exit", "done when"), "criteria"),
}
_ROSTER = {"roster", "members", "agents"}
_STATES = {
    **dict.fromkeys(("created", "planned", "pending", "not started", "upcoming"), "created"),
    **dict.fromkeys(("todo", "future", "paused", "on hold", "blocked", "draft"), "created"),
    **dict.fromkeys(("active", "in progress", "current", "started", "ongoing"), "active"),
    **dict.fromkeys(("completed", "complete", "done", "finished", "closed"), "completed"),
}


class FieldValue:
    """`span` is where it stands in its line. `end` is the line after its last."""

    __slots__ = ("end", "line", "span", "text")

    def __init__(self, text: str, line: int, span: tuple[int, int]) -> None:
        self.text = text
        self.line = line
        self.span = span
        self.end = line + 1


class TeamMember:
    __slots__ = ("dedicated", "line", "name", "phases", "role")

    def __init__(self, name: str, dedicated: bool, role: str, phases: str, line: int) -> None:
        self.name = name
        self.dedicated = dedicated
        self.role = role
        self.phases = phases
        self.line = line


class Criterion:
    """`at` is where its box stands, or would."""

    __slots__ = ("at", "boxed", "line", "met", "text")

    def __init__(self, rest: str, line: int, at: int) -> None:
        box, closed, text = rest.partition("]")
        self.boxed = bool(closed) and box.replace(" ", "").lower() in ("[", "[x")
        self.met = self.boxed and "x" in box.lower()
        self.text = (text if self.boxed else rest).strip()
        self.line = line
        self.at = at


class ManifestSection:
    """The team's own fields, or a phase. `end` is the line after its last that is not blank."""

    __slots__ = ("criteria", "end", "fields", "line", "title")

    def __init__(self, title: str, line: int) -> None:
        self.title = title
        self.line = line
        self.end = line + 1
        self.fields: dict[str, FieldValue] = {}
        self.criteria: list[Criterion] = []

    def get(self, name: str) -> str:
        return self.fields[name].text if name in self.fields else ""

    @property
    def state(self) -> str | None:
        """created, active or completed. None for a status that is none of them."""
        if status := self.get("status"):
            return _state(status)
        remarks = self.title.replace("[", "(").replace("—", "(").split("(")[1:]
        return next(filter(None, map(_state, remarks)), "created")

    @property
    def agents(self) -> list[str]:
        listed = self.get("agents").replace(" and ", ",").replace(";", ",").replace("&", ",")
        return [name for part in listed.split(",") if (name := _agent(part))]


def words(text: str) -> str:
    """A text without case, emphasis, emoji and punctuation."""
    return " ".join("".join([c if c.isalnum() else " " for c in text.casefold()]).split())


def _state(text: str) -> str | None:
    tokens = f"{words(text)} "
    return next((state for word, state in _STATES.items() if tokens.startswith(f"{word} ")), None)


def _agent(cell: str) -> str:
    name = cell.partition("](")[0].partition(" (")[0].strip()
    start = next((at for at, char in enumerate(name) if char.isalnum()), len(name))
    return name[start:].rstrip("`*_]. ").removesuffix(".md").removesuffix(".agent")


def cells(line: str) -> list[str]:
    bare = line.strip().replace("\\|", "\0").removeprefix("|").removesuffix("|")
    return [cell.strip().replace("\0", "|") for cell in bare.split("|")]


def column(heading: str) -> str:
    """What a column of the roster holds."""
    tokens = words(heading).split()
    for name, keywords in (
        ("type", ("type", "membership", "dedicated", "shared", "kind", "allocation")),
        ("phases", ("phase", "phases")),
        ("role", ("role", "responsibility", "responsibilities", "purpose")),
        ("agent", ("agent", "agents", "name", "member")),
    ):
        if any(sign in tokens for sign in keywords):
            return name
    return ""


def body_start(line: str) -> int:
    """Where a line's text begins, after any bullet."""
    rest = line.lstrip().removeprefix(markdown.marker_of(line.lstrip())).lstrip()
    return len(line) - len(rest)


def _field(line: str, number: int) -> tuple[str, FieldValue] | None:
    in_table = line.lstrip().startswith("|")
    start = line.index("|") + 1 if in_table else body_start(line)
    label, colon, rest = line[start:].partition("|" if in_table else ":")
    if not colon or words(label) not in _LABELS:
        return None
    stars = label[label.find("*") :] if "*" in label else label[label.find("_") :]
    if not in_table and stars[:1] in "*_" and not label.rstrip().endswith(("*", "_")):
        rest = rest.removeprefix(stars[0]).removeprefix(stars[0])
    rest = rest.lstrip()
    at = len(line) - len(rest)
    text = rest.partition("<!--")[0].rstrip()
    text = text.removesuffix("|").rstrip() if in_table else text
    return _LABELS[words(label)], FieldValue(text, number, (at, at + len(text)))


def _visible(lines: list[str]) -> list[tuple[int, str]]:
    """The lines outside fences and comments, without their ends."""
    closings, found, at = markdown.Closings(lines), [], 0
    while at < len(lines):
        line = lines[at].rstrip("\r\n")
        opening = "<!--" if line.lstrip().startswith("<!--") else markdown.fence_of(line)
        end = closings.after(at, opening) if opening else None
        if not end:
            found.append((at, line))
        at = end or at + 1
    return found


def strip_ansi(text: str) -> str:
    """Without the codes that come along when text is taken from a terminal."""
    if "\x1b" not in text:
        return text
    import re

    return re.sub(r"\x1b(\[[0-9;:?]*[A-Za-z]|\(B)", "", text)


def format_of(text: str) -> object:
    version = text.partition(MARKER)[2].partition("-->")[0].strip()
    return formats.parse_version(version) if version else formats.TEAM_FILE.unversioned


class TeamManifest:
    """`problems` name what could not be understood, and so was left out."""

    def __init__(self, text: str) -> None:
        self.lines = markdown.lines_of(strip_ansi(text))
        self.head = ManifestSection("", -1)
        self.members: list[TeamMember] = []
        self.phases: list[ManifestSection] = []
        self.problems: list[str] = []
        # Of each roster table: its columns, the line after it, and the heading over it.
        self.tables: list[tuple[list[str], int, str]] = []
        # The line after the last of the roster's section, and of the phases'.
        self.ends: dict[str, int] = {}
        self._section, self._level, self._phase_level, self._heading = "", 0, 0, ""
        self._columns: list[str] = []
        self._label = ""
        self._open: FieldValue | None = None
        blocks = markdown.blocks_of(self.lines)
        headings = {b.start: b for b in blocks if b.kind == "heading"}
        for number, line in _visible(self.lines):
            if number in headings:
                self._enter(headings[number].title, headings[number].level, number)
            elif line.strip(" \t\u00a0=") and not markdown.is_rule(line):
                self._read_line(line, number)
            else:
                self._open = None
                continue
            self.ends[self._section] = number + 1

    def _enter(self, title: str, level: int, number: int) -> None:
        tokens = words(title).split()
        self._columns, self._open, self._heading = [], None, title
        self._label = _LABELS.get(words(title), "")
        if self._phase_level and level > self._phase_level:
            return
        self._phase_level = 0
        if level <= self._level:
            self._section, self._level = "", 0
        numbered = tokens[:1] == ["phase"] and "".join(tokens[1:2])[:1].isdecimal()
        if numbered or (self._section == "phases" and self._level):
            self._section, self._phase_level, self._label = "phases", level, ""
            self._level = self._level or level
            self.phases.append(ManifestSection(title, number))
        elif level > 1 and "phases" in tokens:
            self._section, self._level = "phases", level
        elif level > 1 and not self._section and (_ROSTER & set(tokens) or tokens == ["team"]):
            self._section, self._level = "roster", level

    def _read_line(self, line: str, number: int) -> None:
        if self._section == "roster":
            if "|" in line:
                self._row(cells(line), number)
            elif markdown.marker_of(line.lstrip()):
                self._problem(number, "the roster is read from a table, and this is a list")
            return
        if self._section == "phases" and not self._phase_level:
            if not self.phases and ("|" in line or markdown.marker_of(line)):
                self._problem(number, "a phase needs a heading, such as `### Phase 1: Search`")
            return
        part = self.phases[-1] if self._phase_level else self.head
        part.end = number + 1
        at, is_item = body_start(line), bool(markdown.marker_of(line.lstrip()))
        criterion = Criterion(line[at:], number, at)
        if not criterion.boxed and (field := _field(line, number)):
            name, value = field
            self._label, self._open = name if name == "criteria" or not value.text else "", None
            if name == "criteria" and value.text:
                part.criteria.append(Criterion(value.text, number, value.span[0]))
            elif part.fields.setdefault(name, value) is value and name == "goal":
                self._open = value
        elif is_item and (criterion.boxed or self._label == "criteria"):
            part.criteria.append(criterion)
        elif is_item and self._label == "agents" and part.get("agents"):
            part.fields["agents"].text += f", {line[at:]}"
            part.fields["agents"].end = number + 1
        elif self._label not in ("", "criteria") and not part.get(self._label):
            if not (is_item and ":" in line):  # which is another field
                value = FieldValue(line[at:].strip(), number, (at, len(line)))
                part.fields[self._label] = value
                self._open = value if self._label == "goal" else None
        elif self._open and not is_item and ":" not in line[:30] and "|" not in line:
            self._open.text += f" {line.strip()}"
            self._open.end = number + 1

    def _row(self, row: list[str], number: int) -> None:
        below = "".join(self.lines[number + 1 : number + 2])
        if "-" in below and "|" in below and not below.strip("|-: \t\r\n") and "".join(row):
            self._columns = [column(cell) for cell in row]
            if "agent" not in self._columns:
                self._problem(number, "the roster's table needs a column `Agent`")
            self.tables.append((self._columns, number + 2, self._heading))
            return
        if not self._columns:
            self._problem(number, "this row is in no table with a heading row")
            return
        self.tables[-1] = (self._columns, number + 1, self._heading)
        given = dict(reversed(list(zip(self._columns, row, strict=False))))
        if name := _agent(given.get("agent", "")):
            tokens = words(given.get("type") or self._heading).split()
            if given.get("type") and not {"dedicated", "shared"} & set(tokens):
                self._problem(number, "the type must be dedicated or shared")
            dedicated = "dedicated" in tokens and "shared" not in tokens
            role, phases = given.get("role", ""), given.get("phases", "")
            self.members.append(TeamMember(name, dedicated, role, phases, number))

    def _problem(self, number: int, what: str) -> None:
        if not any(problem.endswith(what) for problem in self.problems):
            self.problems.append(f"line {number + 1}: {what}")
