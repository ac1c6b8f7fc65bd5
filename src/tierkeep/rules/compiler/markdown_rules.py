"""Markdown hook rules, as gh-hookflow's users write them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeVar, get_args

import yaml

from tierkeep.hosts.copilot.constants import READ_ONLY_TOOLS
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
    *("name", "description", "enabled", "event", "action", "lifecycle", "pattern", "conditions"),
    "tool_matcher",
)
_EVENTS: tuple[MarkdownEvent, ...] = get_args(MarkdownEvent)
_LIFECYCLES: tuple[Lifecycle, ...] = get_args(Lifecycle)
_FIELDS: tuple[CallField, ...] = get_args(CallField)
_OPERATORS: tuple[Literal["regex_match"] | TextOperator, ...] = (
    "regex_match",
    *get_args(TextOperator),
)
_BOOLEANS = ("true", "false", "yes", "no", "on", "off")
_FIELD_OF = {"bash": "command", "file": "file_path", "all": "content"}
_NOT_IN = {"bash": ("new_text", "old_text"), "file": ("command",), "all": ()}


class _RuleFile:
    """Each value is read as the text that was typed, as Go reads it: `1.10` is not 1.1."""

    def __init__(self, name: str, header: str) -> None:
        self.yaml = YamlFile(name, header.encode())
        self.fields = yaml.load(header, yaml.BaseLoader)
        if not isinstance(self.fields, dict):
            raise self.yaml.refusal([], "the front matter must be a set of keys.")

    def text(self, fields: dict[str, Any], place: Place, key: str, default: str = "") -> str:
        value = fields.get(key) or default
        if not isinstance(value, str) or not value:
            raise self.yaml.refusal([*place, key], f"`{key}` must be given, as text in quotes.")
        return value

    def choice(
        self,
        fields: dict[str, Any],
        place: Place,
        key: str,
        known: Sequence[Word],
        default: str = "",
    ) -> Word:
        value = self.text(fields, place, key, default).strip().lower()
        if value not in known:
            problem = f"`{key}: {one_line(value, 40)}` is not supported. There are: "
            raise self.yaml.refusal([*place, key], f"{problem}{', '.join(known)}.")
        return known[known.index(value)]

    def expression(self, place: Place, pattern: str) -> Regex:
        try:
            return compile_regex(pattern.removesuffix("\n"))  # which a YAML block adds
        except ValueError as error:
            raise self.yaml.refusal(place, f"the expression cannot be used: {error}.") from None

    def _conditions(self, event: str) -> list[tuple[Place, Any]]:
        pattern, given = self.fields.get("pattern"), self.fields.get("conditions")
        if bool(pattern) == bool(given):
            raise self.yaml.refusal([], "a rule needs either `pattern` or `conditions`.")
        if pattern:
            return [([], {"field": _FIELD_OF[event], "pattern": pattern})]
        if not isinstance(given, list) or len(given) > MAX_CONDITIONS:
            problem = f"`conditions` must be a list of at most {MAX_CONDITIONS}."
            raise self.yaml.refusal(["conditions"], problem)
        return [(["conditions", index], one) for index, one in enumerate(given)]

    def tests(self, event: str) -> tuple[list[FieldTest], str]:
        """The conditions, and the same in words."""
        tests: list[FieldTest] = []
        said = []
        for place, one in self._conditions(event):
            if not isinstance(one, dict) or set(one) - {"field", "operator", "pattern"}:
                raise self.yaml.refusal(place, "a condition has `field`, `operator` and `pattern`.")
            field = self.choice(one, place, "field", _FIELDS)
            pattern = self.text(one, place, "pattern")
            operator = self.choice(one, place, "operator", _OPERATORS, "regex_match")
            if field in _NOT_IN[event]:
                raise self.yaml.refusal(place, f"the event `{event}` has no `{field}`.")
            said.append(f"{field} {operator} {one_line(pattern, 80)}")
            if operator == "regex_match":
                tests.append((field, operator, self.expression([*place, "pattern"], pattern)))
            else:
                text = pattern if operator == "equals" else pattern.casefold()
                tests.append((field, operator, text))
        return sorted(tests, key=lambda test: test[1] == "regex_match"), " and ".join(said)


def _split(name: str, data: bytes) -> tuple[str, str] | None:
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


def _names_a_read(matcher: Regex) -> bool:
    try:
        return any(Searcher().finds(matcher, tool) for tool in READ_ONLY_TOOLS)
    except Undecided:
        return True


def _add(draft: PolicyBuilder, name: str, file: _RuleFile, body: str) -> None:
    fields = file.fields
    event = file.choice(fields, [], "event", _EVENTS)
    action = file.choice(fields, [], "action", ("warn", "block"), "warn")
    lifecycle = file.choice(fields, [], "lifecycle", _LIFECYCLES, "pre")
    title = one_line(file.text(fields, [], "name", name.rpartition("/")[2][:-3]), 80)
    tests, about = file.tests(event)
    when: list[Condition] = [("fields", FieldsTest(event=event, tests=tests))]
    notes = [f"`{one_line(k, 40)}` is not supported" for k in fields if k not in _KEYS]
    if fields.get("tool_matcher"):
        matcher = file.text(fields, [], "tool_matcher")
        regex = file.expression(["tool_matcher"], matcher)
        when.insert(0, ("name", regex))
        about += f", for the tools {one_line(matcher, 80)}"
        if (event, lifecycle) == ("all", "post") and _names_a_read(regex):
            notes.append("no rule runs after a tool that only reads")
    if len(body) > MAX_MESSAGE:
        notes.append(f"its message is cut at {MAX_MESSAGE:,} characters")
    draft.unsupported += [f"{name}: {note}. The rest of the rule is in force." for note in notes]
    message = body or file.text(fields, [], "description", f"The call matches {about}.")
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
    rule_builder.add_rule(draft, rule, on_reads=event == "all" and not needs_command)


def add_to(draft: PolicyBuilder) -> None:
    for name, data in sorted(draft.hookflows.items()):
        if not name.lower().endswith(".md"):
            continue
        try:
            if parts := _split(name, data):
                file = _RuleFile(name, parts[0])
                about_the_folder = (
                    name.lower().endswith("/readme.md") and "event" not in file.fields
                )
                enabled = file.choice(file.fields, [], "enabled", _BOOLEANS, "true")
                if enabled in ("true", "yes", "on") and not about_the_folder:
                    _add(draft, name, file, parts[1])
        except Refusal as refusal:
            draft.unsupported.append(f"{refusal} This rule is not in force.")
