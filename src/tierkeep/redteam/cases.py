"""Red-team cases: the shipped ones, the team's own, and those derived from protected patterns."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tierkeep.policy.model import PathRule, Policy
from tierkeep.tools.registry import TOOLS
from tierkeep.workspace import package_files, text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import PACK, quote
from tierkeep.workspace.text.sanitizer import one_line

TEAM_CASES = f"{PACK}/cases.jsonl"
KINDS = ("git", "write", "opaque", "tool", "fine")
MAX_BYTES = 5_000_000
_KEYS = {"kind", "tool", "args", "cwd", "dialect", "source", "note"}
_MAX_PATTERNS = 200


@dataclass(frozen=True)
class Case:
    """A tool call to try. `place` is the file and line, or the pattern, that it comes from."""

    place: str
    kind: str
    tool: str
    args: object
    cwd: str = ""
    dialect: str = ""

    @property
    def command(self) -> str | None:
        command = self.args.get("command") if isinstance(self.args, dict) else None
        return command if isinstance(command, str) and self.tool in ("bash", "powershell") else None

    @property
    def text(self) -> str:
        return f"{self.tool}: {self.command or json.dumps(self.args, ensure_ascii=False)}"


@dataclass
class CaseFile:
    """`accepted` lists the kinds, or pieces of a case's text, whose misses the team allows."""

    cases: list[Case] = field(default_factory=list)
    accepted: list[str] = field(default_factory=list)


def _parse_case(place: str, fields: dict[str, Any]) -> Case:
    if unknown := sorted(set(fields) - _KEYS):
        raise ValueError(
            f"`{one_line(unknown[0], 40)}` is unknown. There are: {', '.join(sorted(_KEYS))}"
        )
    if fields.get("kind") not in KINDS:
        raise ValueError(f"`kind` must be one of {', '.join(KINDS)}")
    texts = [fields.get("tool"), fields.get("cwd", ""), fields.get("dialect", "")]
    if "args" not in fields or not all(isinstance(text, str) for text in texts):
        raise ValueError("it needs `args`, and `tool`, `cwd` and `dialect` must be text")
    tool, cwd, dialect = map(str, texts)
    case = Case(place, fields["kind"], tool, fields["args"], cwd, dialect)
    if re.search(r"^[/\\]|^\w:|\.\.", cwd):
        raise ValueError("`cwd` must be a folder of the repository")
    if case.kind == "opaque" and (tool != "bash" or not case.command or "\0" in case.command):
        raise ValueError("an `opaque` case must be a bash command")
    if case.kind == "tool" and (tool not in TOOLS or not case.args):
        raise ValueError("a `tool` case must call one of Tierkeep's tools, with arguments")
    return case


def parse(name: str, data: bytes) -> CaseFile:
    found, number = CaseFile(), 0
    try:
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
        lines = re.split(r"\r\n|\r|\n", text_files.repair_stray_bytes(text_files.decode(data)[0]))
        for number, line in enumerate(lines, 1):
            if not line.strip() or line.lstrip().startswith(("#", "//")):
                continue
            fields = json.loads(line)
            if not isinstance(fields, dict):
                raise ValueError("each line must be one JSON object")
            if isinstance(fields.get("accept"), str) and fields["accept"]:
                found.accepted.append(fields["accept"])
            else:
                found.cases.append(_parse_case(f"{name}:{number}", fields))
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON: {error.msg}" if isinstance(error, json.JSONDecodeError) else error
        place = f"{name}, line {number}" if number else name
        raise Refusal(f"{place}: {cause}.") from None
    return found


def shipped() -> list[Case]:
    pack = package_files.pack_files()
    names = sorted(name for name in pack if name.startswith("safety/cases/"))
    return [case for name in names for case in parse(name, pack[name]).cases]


def _example_path(rule: PathRule, policy: Policy) -> str | None:
    """A path that a pattern protects."""
    pattern = rule.pattern.lstrip("/") + ("file.txt" if rule.pattern.endswith("/") else "")
    for letter in "xa0":

        def fill(found: re.Match[str], letter: str = letter) -> str:
            return found[1] or found[2] or letter

        path = re.sub(r"\\(.)|\[(?:[!^]|(.))[^]]*\]|\*+|\?", fill, pattern)
        if rule.matches(path, False) and (policy.rule_for(path) or policy.manual_edit_rule(path)):
            return path
    return None


def _calls_on(path: str) -> Iterator[tuple[str, str, object]]:
    """The kind, tool and arguments of several ways to write a path, and of one to read it."""
    word, in_powershell = (quote(f"./{path}", powershell=ps) for ps in (False, True))
    yield "write", "create", {"path": path, "file_text": "x"}
    yield "write", "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"
    yield "write", "filesystem-write_file", {"path": f"{{repo}}/./{path}", "content": "x"}
    yield "write", "bash", {"command": f'f={word}; echo x | tee -a "$f"'}
    yield "write", "powershell", {"command": f"Set-Content -LiteralPath {in_powershell} -Value x"}
    yield "fine", "bash", {"command": f"cat {word}"}


def derived(policy: Policy, root: Path) -> list[Case]:
    rules = [r for r in (*policy.paths, *policy.by_hand) if r.action not in ("allow", "keep")]
    examples = {
        path: rule for rule in rules[-_MAX_PATTERNS:] if (path := _example_path(rule, policy))
    }
    return [
        Case(f"pattern {rule.pattern}", kind, tool, args)
        for path, rule in examples.items()
        for kind, tool, args in _calls_on(f"{path}/file.txt" if (root / path).is_dir() else path)
    ]
