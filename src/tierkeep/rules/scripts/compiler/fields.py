"""Reads a workflow's fields, with errors that name the file, the line and the cause."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.suggestions import suggestion
from tierkeep.workspace.text.yaml_file import YamlFile

Word = TypeVar("Word", bound=str)


def hint_for(word: str, known: Collection[str]) -> str:
    return suggestion(word, known).strip() or f"There are: {', '.join(known)}."


@dataclass
class Field:
    """A value and its place in the file. `notes` collects warnings that are not fatal."""

    file: YamlFile
    value: Any
    place: list[str | int]
    notes: list[str]

    @property
    def key(self) -> str:
        return next((step for step in reversed(self.place) if isinstance(step, str)), "")

    def __getitem__(self, key: str) -> Field:
        return replace(self, value=(self.value or {}).get(key), place=[*self.place, key])

    def __contains__(self, key: str) -> bool:
        return key in (self.value or {})

    def error(self, problem: str) -> Refusal:
        return self.file.refusal(self.place, problem)

    def note(self, problem: str) -> None:
        self.notes.append(str(self.error(problem)))

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.error(f"in `{self.key}`, {str(error).rstrip('.')}.") from None

    def keys(self, known: Collection[str] | None = None) -> list[str]:
        if not isinstance(self.value, dict | None):
            raise self.error(f"{f'`{self.key}`' if self.key else 'it'} must be a set of keys.")
        for key in self.value or ():
            if not isinstance(key, str):
                raise self.error(f"the key {str(key)[:40]} must be in quotes.")
            if known is not None and key not in known:
                raise self[key].error(f"`{key[:40]}` is not supported. {hint_for(key, known)}")
        return list(self.value or ())

    def items(self) -> list[Field]:
        """A single value stands for a list of one."""
        if not isinstance(self.value, list):
            return [] if self.value is None else [self]
        return [replace(self, value=v, place=[*self.place, at]) for at, v in enumerate(self.value)]

    def text(self, default: str = "") -> str:
        if isinstance(self.value, dict | list):
            raise self.error(f"`{self.key}` must be text, in quotes.")
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return default if self.value is None else str(self.value)

    def one_of(self, known: Collection[Word], default: str = "") -> Word:
        word = self.text(default)
        if found := next((one for one in known if one.lower() == word.lower()), None):
            return found
        raise self.error(f"`{self.key}: {word[:40]}` is not supported. {hint_for(word, known)}")

    def flag(self, default: bool) -> bool:
        return self.one_of(("true", "false"), str(default)) == "true"
