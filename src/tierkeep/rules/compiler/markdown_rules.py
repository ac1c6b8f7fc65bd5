"""Compiles Markdown rules, in gh-hookflow's format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, TypeVar, get_args

import yaml

from tierkeep.hosts.constants import READ_ONLY_TOOLS
from tierkeep.memory import command_lessons
from tierkeep.policy.compiled import (
    CallField,
    Condition,
    FieldsTest,
    FieldTest,
    Lifecycle,
    MarkdownEvent,
    Regex,
    Rule,
    TextOperator,
)
from tierkeep.policy.compiler.builder import Place, PolicyBuilder
from tierkeep.rules.compiler import rule_builder
from tierkeep.rules.compiler.regex_compiler import compile_regex
from tierkeep.rules.regex import Searcher
from tierkeep.rules.undecided import Undecided
from tierkeep.workspace import front_matter, text_files
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.text.sanitizer import one_line, sanitize
from tierkeep.workspace.text.yaml_file import MAX_BYTES, YamlFile

Word = TypeVar("Word", bound=str)

MAX_MESSAGE = 4_000
MAX_CONDITIONS = 50
_KEYS = (
    "name", "description", "enabled", "event", "action", "lifecycle", "pattern", "conditions",
    "tool_matcher", "avoid", "instead",
)  # fmt: skip
_EVENTS: tuple[MarkdownEvent, ...] = get_args(MarkdownEvent)
_LIFECYCLES: tuple[Lifecycle, ...] = get_args(Lifecycle)
_FIELDS: tuple[CallField, ...] = get_args(CallField)
_OPERATORS: list[Literal["regex_match"] | TextOperator] = ["regex_match", *get_args(TextOperator)]
_BOOLEANS = ("true", "false", "yes", "no", "on", "off")
_DEFAULT_FIELD = {"bash": "command", "file": "file_path", "all": "content"}
_MISSING_FIELDS = {"bash": ("new_text", "old_text"), "file": ("command",), "all": ()}


class _RuleKeys:
    """The keys of a rule's front matter, or of one of its conditions."""

    def __init__(self, file: YamlFile, place: Place, values: dict[str, object]) -> None:
        self.file = file
        self.place = place
        self.values = values

    def error(self, key: str, problem: str) -> Refusal:
        return self.file.refusal([*self.place, key], problem)

    def text(self, key: str, default: str = "") -> str:
        value = self.values.get(key) or default
        if not isinstance(value, str) or not value:
            raise self.error(key, f"`{key}` must be given, as text in quotes.")
        return value

    def choice(self, key: str, known: Sequence[Word], default: str = "") -> Word:
        value = self.text(key, default).strip().lower()
        if value not in known:
            problem = f"`{key}: {one_line(value, 40)}` is not supported."
            raise self.error(key, f"{problem} There are: {', '.join(known)}.")
        return known[known.index(value)]

    def regex(self, key: str) -> Regex:
        try:
            return compile_regex(self.text(key).removesuffix("\n"))  # A YAML block adds a newline.
        except ValueError as error:
            raise self.error(key, f"the regex cannot be used: {error}.") from None


def _parse_header(name: str, header: str) -> _RuleKeys:
    file = YamlFile(name, header.encode())
    # As in Go, each value is the text as it was typed, so `1.10` is not 1.1.
    values = yaml.load(header, yaml.BaseLoader)
    if not isinstance(values, dict):
        raise file.refusal([], "the front matter must be a set of keys.")
    return _RuleKeys(file, [], values)


def _conditions(header: _RuleKeys, event: str) -> Iterator[_RuleKeys]:
    file = header.file
    pattern, items = header.values.get("pattern"), header.values.get("conditions")
    if bool(pattern) == bool(items):
        raise file.refusal([], "a rule needs either `pattern` or `conditions`.")
    if pattern:
        yield _RuleKeys(file, [], {"field": _DEFAULT_FIELD[event], "pattern": pattern})
        return
    if not isinstance(items, list) or len(items) > MAX_CONDITIONS:
        raise header.error(
            "conditions", f"`conditions` must be a list of at most {MAX_CONDITIONS}."
        )
    for index, item in enumerate(items):
        place: Place = ["conditions", index]
        if not isinstance(item, dict) or set(item) - {"field", "operator", "pattern"}:
            raise file.refusal(place, "a condition has `field`, `operator` and `pattern`.")
        yield _RuleKeys(file, place, item)


def _compile_tests(header: _RuleKeys, event: str) -> tuple[list[FieldTest], str]:
    """The compiled conditions, with the slower regexes last, and their description."""
    tests: list[FieldTest] = []
    clauses = []
    for condition in _conditions(header, event):
        field, pattern = condition.choice("field", _FIELDS), condition.text("pattern")
        operator = condition.choice("operator", _OPERATORS, "regex_match")
        if field in _MISSING_FIELDS[event]:
            raise header.file.refusal(condition.place, f"the event `{event}` has no `{field}`.")
        clauses.append(f"{field} {operator} {one_line(pattern, 80)}")
        if operator == "regex_match":
            tests.append((field, operator, condition.regex("pattern")))
        else:
            tests.append((field, operator, pattern if operator == "equals" else pattern.casefold()))
    return sorted(tests, key=lambda test: test[1] == "regex_match"), " and ".join(clauses)


def _compile_avoid(header: _RuleKeys, event: str) -> tuple[Condition, str]:
    if event != "bash" or header.values.get("pattern") or header.values.get("conditions"):
        raise header.error(
            "avoid", "`avoid` needs `event: bash`, and no `pattern` or `conditions`."
        )
    avoid = header.text("avoid")
    instead = header.text("instead") if header.values.get("instead") else ""
    try:
        command_lessons.parse_avoid(avoid)
    except ValueError as error:
        raise header.error("avoid", f"`avoid` cannot be used: {str(error).lower()}.") from None
    unless = instead and f", but not {one_line(instead, 80)}"
    return ("avoid", [avoid, instead]), f"command {one_line(avoid, 80)}{unless}"


def _split_file(name: str, data: bytes) -> tuple[str, str] | None:
    if len(data) > MAX_BYTES:
        raise Refusal(f"{name} is larger than {MAX_BYTES:,} bytes.")
    try:
        text = text_files.repair_stray_bytes(text_files.decode(data)[0])
    except ValueError as error:
        raise Refusal(f"{name} cannot be read: {error}.") from None
    header, body = front_matter.split(text)
    if header:
        return header, body.strip()
    if name.lower().endswith("/readme.md"):
        return None
    raise Refusal(f"{name} must start with front matter between two `---` lines.")


def _matches_read_tool(matcher: Regex) -> bool:
    try:
        return any(Searcher().search(matcher, tool) for tool in READ_ONLY_TOOLS)
    except Undecided:
        return True


def _add(builder: PolicyBuilder, name: str, header: _RuleKeys, body: str) -> None:
    event = header.choice("event", _EVENTS)
    action = header.choice("action", ("warn", "block"), "warn")
    lifecycle = header.choice("lifecycle", _LIFECYCLES, "pre")
    title = one_line(header.text("name", name.rpartition("/")[2][:-3]), 80)
    tests: list[FieldTest] = []
    if "avoid" in header.values:
        condition, about = _compile_avoid(header, event)
    else:
        tests, about = _compile_tests(header, event)
        condition = ("fields", FieldsTest(event=event, tests=tests))
    when = [condition]
    notes = [f"`{one_line(k, 40)}` is not supported" for k in header.values if k not in _KEYS]
    if header.values.get("tool_matcher"):
        matcher, regex = header.text("tool_matcher"), header.regex("tool_matcher")
        when.insert(0, ("name", regex))
        about += f", for the tools {one_line(matcher, 80)}"
        if (event, lifecycle) == ("all", "post") and _matches_read_tool(regex):
            notes.append("no rule runs after a tool that only reads")
    if len(body) > MAX_MESSAGE:
        notes.append(f"its message is cut at {MAX_MESSAGE:,} characters")
    builder.unsupported += [f"{name}: {note}. The rest of the rule is in force." for note in notes]
    message = body or header.text("description", f"The call matches {about}.")
    rule: Rule = {
        "name": title,
        "source": name,
        "action": "deny" if action == "block" else "warn",
        "lifecycle": lifecycle,
        "about": f"{event}: {about}",
        "message": sanitize(message, MAX_MESSAGE),
        "when": when,
    }
    needs_command = any(test[0] == "command" and test[1] != "not_contains" for test in tests)
    rule_builder.add_rule(builder, rule, on_reads=event == "all" and not needs_command)


def add_to(builder: PolicyBuilder) -> None:
    for name, data in sorted(builder.hookflows.items()):
        if not name.lower().endswith(".md"):
            continue
        try:
            if parts := _split_file(name, data):
                header = _parse_header(name, parts[0])
                is_readme = name.lower().endswith("/readme.md") and "event" not in header.values
                enabled = header.choice("enabled", _BOOLEANS, "true") in ("true", "yes", "on")
                if enabled and not is_readme:
                    _add(builder, name, header, parts[1])
        except Refusal as refusal:
            builder.unsupported.append(f"{refusal} This rule is not in force.")
