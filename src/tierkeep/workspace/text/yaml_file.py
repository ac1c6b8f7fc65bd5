"""Reading a YAML file that a person wrote, with errors that point at the line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import yaml

from tierkeep.workspace import text_files
from tierkeep.workspace.errors import Refusal

MAX_BYTES = 500_000
MAX_DEPTH = 20
# Counted with aliases expanded, since a few of them can stand for billions of values.
MAX_VALUES = 20_000
_QUOTE_IT = 'Put a pattern that starts with * or ! in quotes, as in "*.pem".'
_HINTS = {
    "\t": " Indent with spaces, not tabs.",
    "\xa0": " This line or the setting above it has a no-break space. Type a plain one.",
    "```": " Take out the Markdown fence.",
}


def _is_key(node: yaml.Node, key: str | int) -> bool:
    if isinstance(key, bool):  # which is how YAML reads `on` and `no`
        return yaml.SafeLoader.bool_values.get(node.value.lower()) is key
    return bool(node.value == str(key))


class YamlFile:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self._values = 0
        if len(data) > MAX_BYTES:
            raise Refusal(f"{name} is larger than {MAX_BYTES:,} bytes.")
        try:
            text = text_files.repair_stray_bytes(text_files.decode(data)[0])
            self._check_depth(text)
            loader = yaml.SafeLoader(text)
            self._top = loader.get_single_node()
            if self._top is not None:
                self._check(self._top, 0)
            self.value: Any = loader.construct_document(self._top) if self._top else None
        except yaml.MarkedYAMLError as error:
            raise self._worded(error, text) from None
        except (ValueError, yaml.YAMLError) as error:
            raise Refusal(f"{name} cannot be read: {' '.join(str(error).split())}.") from None

    def refusal(self, place: Sequence[str | int], problem: str) -> Refusal:
        """A problem with the value that some keys and indexes lead to."""
        node, line = self._top, 0
        for step in place:
            if isinstance(node, yaml.MappingNode):
                pairs = [pair for pair in node.value if _is_key(pair[0], step)]
                line, node = (pairs[0][0].start_mark.line, pairs[0][1]) if pairs else (line, None)
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                node = node.value[step]
                line = node.start_mark.line
        return self._at(line, problem)

    def _at(self, line: int, problem: str) -> Refusal:
        return Refusal(f"{self.name}, line {line + 1}: {problem}")

    def _worded(self, error: yaml.MarkedYAMLError, text: str) -> Refusal:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(filter(None, (error.context, error.problem))) + "."
        if "alias" in problem or "tag" in problem:
            problem += f" {_QUOTE_IT}"
        elif mark:
            lines = text.split("\n")[: mark.line + 1]
            nearby = "".join([one for one in lines if one.strip(" \r")[:1] not in ("", "#")][-2:])
            problem += "".join([hint for sign, hint in _HINTS.items() if sign in nearby])
        return self._at(mark.line if mark else 0, problem)

    def _check_depth(self, text: str) -> None:
        """Before the composer, which recurses."""
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise Refusal(f"{self.name} is nested more than {MAX_DEPTH} levels deep.")

    def _check(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            raise Refusal(f"{self.name} holds more than {MAX_VALUES:,} values, or holds itself.")
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                self._check(item, depth + 1)
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise self._at(key.start_mark.line, "a key must be a word.")
                if key.value in seen:  # YAML would drop the first in silence
                    raise self._at(key.start_mark.line, f"`{key.value[:40]}` is given twice.")
                seen.add(key.value)
                self._check(value, depth + 1)
