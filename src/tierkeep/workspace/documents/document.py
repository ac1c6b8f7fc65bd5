"""One JSON or YAML file: its value, and its bytes with another value."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

from tierkeep.workspace import text_files
from tierkeep.workspace.documents import json_nodes, yaml_nodes
from tierkeep.workspace.documents.nodes import Node, json_equal
from tierkeep.workspace.documents.text_edits import TextEditor
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

MAX_BYTES = 2_000_000
SUFFIXES = (".json", ".yml", ".yaml")
# An edit of an anchored value changes its aliases too, which the next pass puts right.
_PASSES = 3


def read_data_file(repo: Repo, name: str) -> bytes | None:
    """A file's bytes, up to one more than the limit, or None if there is no such file."""
    path = repo.path(name)
    if not os.path.lexists(path):
        return None
    if not os.path.isfile(path) or repo.relative(path) is None:
        raise Refusal(f"{one_line(name)} is not a file of this repository.")
    with open(path, "rb") as file:
        return file.read(MAX_BYTES + 1)


class DataDocument:
    """`value` is None where the file is missing or holds none."""

    def __init__(self, name: str, data: bytes | None) -> None:
        self.name = one_line(name)
        self.is_yaml = not name.lower().endswith(".json")
        if not name.lower().endswith(SUFFIXES):
            raise Refusal(f"{self.name} is not a .json, .yml or .yaml file.")
        self._check_size(data or b"")
        try:
            self.text, self.encoding = text_files.decode(data or b"")
            self._top = self._parse(self.text)
        except ValueError as error:
            raise Refusal(
                f"{self.name} cannot be read: {one_line(str(error))}. A person must fix it."
            ) from None
        self.value: Any = self._top.value if self._top else None

    def _check_size(self, data: bytes) -> None:
        if len(data) > MAX_BYTES:
            raise Refusal(f"{self.name} may have at most {MAX_BYTES:,} bytes. Split the data up.")

    def _parse(self, text: str) -> Node | None:
        return yaml_nodes.parse(text) if self.is_yaml else json_nodes.parse(text)

    def _spliced(self, value: Any) -> str | None:
        """What is read back from the result is the value, or there is no result."""
        is_open = bool(self.text) and not self.text.endswith(("\n", "\r"))
        newline = text_files.newline_of(self.text)
        text = self.text + (newline if is_open else "")
        top = self._parse(text) if is_open else self._top
        for _ in range(_PASSES):
            text = TextEditor(text, self.is_yaml).rewritten(top, value)
            for ending in dict.fromkeys([text.removesuffix(newline if is_open else ""), text]):
                if (top := self._parse(ending)) and json_equal(top.value, value):
                    return ending
        return None

    def _check_comments(self, text: str) -> None:
        lost = Counter(yaml_nodes.comments(self.text)) - Counter(yaml_nodes.comments(text))
        if lost:
            listed = "; ".join(one_line(comment, 80) for comment in list(lost)[:5])
            raise Refusal(
                f"This would take comments out of {self.name}: {listed}. Make a smaller edit. "
                "If they are only about what you remove, call again with `drop_comments`."
            )

    def with_value(self, value: Any, *, drop_comments: bool = False) -> bytes:
        try:
            text, cause = self._spliced(value), "its anchors or merge keys are in the way"
        except ValueError as error:
            text, cause = None, f"it would be unreadable at {one_line(str(error))}"
        if text is None:
            raise Refusal(f"{self.name} cannot take this edit: {cause}. Ask the person to make it.")
        if self.is_yaml and not drop_comments:
            self._check_comments(text)
        if not self.encoding.round_trips(text):
            raise Refusal(
                f"{self.name} is in {self.encoding.name}, which cannot hold this text. "
                "Ask the person to save it as UTF-8."
            )
        self._check_size(data := self.encoding.encode(text))
        return data
