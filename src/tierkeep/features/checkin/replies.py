"""Parses the four fields of an agent's reply, in the many forms that models write them."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field, replace

from tierkeep.features.unattended.agent_run import RunResult
from tierkeep.memory import markdown
from tierkeep.workspace.text.sanitizer import one_line, sanitize

FORM = """\
End with exactly these four fields:
STATUS: urgent, updates or nothing (one word)
URGENT_SENT: yes if you have alerted a person yourself, else no
TASKS_CREATED: the titles of the tasks that you added, one to a line, or none
REPORT: what a person should know, one short line for each item, or none"""
_MAX_REPLY = 100_000
_MAX_ITEM = 600
_FIELD = re.compile(
    r"[\W_\d]{0,12}?(status|urgent\\?[ _-]?sent|tasks\\?[ _-]?created|report)"
    r"(?:[*_`\" ]{0,6}[:：=|]|[*_` ]{1,6}[-–—] |[*_` ]{0,6}$)(?:[*_`]{1,3}(?=\s|$))?\s*(.*)",
    re.IGNORECASE,
)
_NEXT_FIELD = re.compile(r"[ |,;]{1,6}(?=\**(?:URGENT_SENT|TASKS_CREATED|REPORT)\**:)")
_STATUSES = {
    "urgent": "urgent|critical|alert|emergency",
    "nothing": "nothing(?! urgent)|none|quiet|idle|no (?:new )?(?:news|updates?|changes?)"
    "|all clear|clear",
    "updates": "updates?|news|has updates|(?:needs )?(?:attention|action)|warning|blocked|error",
    "ok": "ok|okay|good|all good|fine|done|normal|healthy|green|on track|not(?:hing)? urgent",
}
_EMPTY = re.compile(
    r"(?:(?:none|no|0|false|n a|nil|null|nothing(?: new)?(?: to report)?|all (?:clear|good|quiet)"
    r"|no (?:new )?(?:news|updates?|changes?|tasks?|issues?|problems?)"
    r"(?: created| found| to report)?)(?: today)? ?){0,3}"
)


@dataclass(frozen=True)
class Reply:
    """`status` is urgent, updates or nothing; or malformed, failed, timed-out or refused."""

    agent: str
    status: str
    urgent_sent: bool = False
    tasks_created: list[str] = field(default_factory=list)
    report: list[str] = field(default_factory=list)
    problem: str = ""


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _status(text: str) -> str | None:
    words = _words(text)
    if words.startswith("urgent updates") and "nothing" in words:  # The model copied the form.
        return None
    return next(
        (name for name, regex in _STATUSES.items() if re.match(rf"({regex})\b", words)), None
    )


def _split_fields(line: str) -> list[str]:
    """Split a line that holds all the fields of a reply."""
    return _NEXT_FIELD.split(line, 3) if line.lstrip("*-> ").startswith("STATUS") else [line]


def _lines(text: str) -> list[str]:
    """The lines, without fences and horizontal rules. A JSON object becomes `key: value` lines."""
    lines = [x for x in text.splitlines() if not (markdown.fence_of(x) or markdown.is_rule(x))]
    lines = [part for line in lines for part in _split_fields(line)]
    try:
        found = json.loads(text[text.index("{") : text.rindex("}") + 1])
    except (ValueError, RecursionError):
        return lines
    if not {"status", "report"} <= {key.lower() for key in found} or "STATUS:" in text:
        return lines
    values = {key: v if isinstance(v, list) else [v] for key, v in found.items()}
    return "\n".join(f"{k}: " + "\n".join(map(str, v)) for k, v in values.items()).splitlines()


def _fields(text: str) -> dict[str, list[str]]:
    """Each field's lines, by the first letter of its name. A repeated label is ordinary text.

    The key "twice" means that a second STATUS, in capitals, contradicts the first.
    """
    found: dict[str, list[str]] = {}
    current: list[str] = []
    for line in _lines(text):
        match = _FIELD.fullmatch(line.strip())
        name = match[1][0].lower() if match else ""
        if match and name == "s" and name in found:
            earlier, later = _status(" ".join(found[name])), _status(match[2])
            if earlier is None and later:  # The first was part of a preamble.
                del found[name]
            elif match[1].isupper() and later and later != earlier:
                found["twice"] = []
        if match and name not in found:
            current = found[name] = [match[2].rstrip(" |")]
        else:
            current.append(line)
    return found


def _unbracketed(text: str) -> str:
    """A model may copy the brackets of a form such as `REPORT: [what happened]`."""
    found = re.fullmatch(r"\s*\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\.?\s*", text)
    return found[1].strip() if found else text


def _items(lines: list[str]) -> list[str]:
    """An indented line, or one that continues a sentence, belongs to the item above."""
    found: list[str] = []
    depth, lines = 0, _unbracketed("\n".join(lines)).split("\n")
    for line in lines:
        bare = line.strip().lstrip("> ")
        marker = markdown.marker_of(bare)
        bare = bare.removeprefix(marker).strip()
        if not bare:
            continue
        wrapped = not marker and bare[0].islower() and found and found[-1][-1] not in ".!?"
        if found and (wrapped or markdown.indent_of(line) > depth):
            found[-1] += f" {bare}"
        else:
            found.append(bare)
            depth = markdown.indent_of(line)
    pieces = [item for item in map(_unbracketed, found) if not _EMPTY.fullmatch(_words(item))]
    return [one_line(item, _MAX_ITEM) for item in pieces]


def _parse(agent: str, text: str) -> Reply:
    fields = _fields(sanitize(text.replace("\r\n", "\n").replace("\r", "\n"), _MAX_REPLY))
    status = _status(" ".join(fields.get("s", [])))
    alert = _words(next((line for line in fields.get("u", []) if line.strip()), ""))
    sent = not re.match(r"(no|none|not|nothing|false|0|zero|n|na|null|unknown|unable)\b|$", alert)
    tasks, report = _items(fields.get("t", [])), _items(fields.get("r", []))
    tasks = [f"{task} (no titles given)" if task.isdecimal() else task for task in tasks]
    if status is None or "twice" in fields:
        problem = "It gave no STATUS." if "s" not in fields else "Its STATUS is unclear."
    elif status in ("urgent", "updates") and not (report or tasks):
        problem = f"Its STATUS is {status}, but it gave no REPORT."
    else:
        if status == "nothing" and not sent:
            report = []
        usual_status = "updates" if report or tasks else "nothing"
        return Reply(
            agent, "urgent" if sent or status == "urgent" else usual_status, sent, tasks, report
        )
    return Reply(agent, "malformed", sent, tasks, _excerpt(text), problem)


def _excerpt(text: str) -> list[str]:
    return [one_line(" ".join(text[:_MAX_REPLY].split()), _MAX_ITEM)] if text.strip() else []


def parse_reply(agent: str, result: RunResult) -> Reply:
    """If the run failed, what it said before the failure is kept."""
    reply = _parse(agent, result.reply)
    if result.status == "ok":
        return reply
    cause = one_line(result.cause, 300) or "No cause is known."
    if reply.status == "urgent":
        return replace(reply, problem=f"{result.status}: {cause}")
    return replace(reply, status=result.status, problem=cause)
