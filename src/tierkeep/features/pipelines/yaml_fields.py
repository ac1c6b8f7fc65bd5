"""One mapping of a pipeline's file, read with errors that give the line."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.suggestions import suggestion_or_list
from tierkeep.workspace.text.sanitizer import one_line
from tierkeep.workspace.text.yaml_file import YamlFile

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}")


class YamlSection:
    def __init__(self, file: YamlFile, value: object, *place: str) -> None:
        self.file = file
        self.place = place
        if not isinstance(value, dict):
            what = f"`{place[-1]}`" if place else "the file"
            raise file.refusal(place, f"{what} must hold keys with values, as in `key: value`.")
        for key in value:
            if not isinstance(key, str):
                raise self.error(str(key), f"YAML reads a key here as {key}. Put it in quotes.")
        self.values: dict[str, Any] = value

    def error(self, key: str, problem: str) -> Refusal:
        return self.file.refusal([*self.place, key], problem)

    def inner(self, key: str) -> YamlSection:
        value = self.values.get(key)
        return YamlSection(self.file, {} if value is None else value, *self.place, key)

    def only(self, keys: Collection[str], of: str) -> None:
        for key in self.values:
            if key not in keys:
                raise self.error(
                    key, f"{of} has no `{one_line(key, 60)}`. {suggestion_or_list(key, keys)}"
                )

    def text(self, key: str, most: int = 100) -> str:
        value = self.values.get(key)
        if value is None:
            return ""
        if not isinstance(value, str) or "\0" in value:
            raise self.error(key, f"`{key}` must be text. Put it in quotes.")
        if len(value) > most:
            raise self.error(key, f"`{key}` has more than {most:,} characters.")
        return value.strip()

    def among(self, key: str, value: str, known: Collection[str], what: str) -> str:
        if value and value not in known:
            problem = (
                f"there is no {what} `{one_line(value, 60)}`. {suggestion_or_list(value, known)}"
            )
            raise self.error(key, problem)
        return value

    def one_of(self, key: str, known: Collection[str], what: str) -> str:
        return self.among(key, self.text(key), known, what)

    def flag(self, key: str) -> bool:
        value = self.values.get(key, False)
        if not isinstance(value, bool):
            raise self.error(key, f"`{key}` must be true or false.")
        return value

    def number(self, key: str, default: float, most: float) -> float:
        value = self.values.get(key, default)
        if isinstance(value, str):
            raise self.error(key, f"`{key}` must be a number, with no quotes or unit.")
        if type(value) not in (int, float) or not 0 < value <= most:
            raise self.error(key, f"`{key}` must be a number above 0, and at most {most:g}.")
        return float(value)
