"""A policy while it is compiled: what its sections read, and what they add."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tierkeep.policy.compiled import PathAction, PathGroup, Pattern, Sections
from tierkeep.policy.compiler.patterns import pattern
from tierkeep.workspace.text.yaml_file import YamlFile

Place = Sequence[str | int]


@dataclass
class PolicyBuilder:
    """A section that is not configured adds nothing, and so costs the hooks nothing."""

    file: YamlFile
    pack: dict[str, bytes]
    memory_root: str
    # The team's rule files by name, and the ready ones that it has switched on.
    hookflows: dict[str, bytes]
    # The names of all Tierkeep's tools, against which a rule's tool names are checked.
    own_tools: tuple[str, ...]
    sections: Sections = field(default_factory=Sections)
    # Groups of path rules: those that win over `ask`, and those that all others win over.
    paths: list[PathGroup] = field(default_factory=list)
    first_paths: list[PathGroup] = field(default_factory=list)
    # The optional tools that are to be listed.
    tools: set[str] = field(default_factory=set)
    # What a rule file asks for and does not get. Each names its file.
    unsupported: list[str] = field(default_factory=list)

    def setting(self, key: str) -> Any:
        """A top-level setting, which has passed the schema, or None."""
        return (self.file.value or {}).get(key)

    def patterns(self, place: Place, texts: list[str], action: PathAction) -> list[Pattern]:
        """Compile the list at a place in policy.yml."""
        found = []
        for index, text in enumerate(texts):
            try:
                found.append(pattern(text, action))
            except ValueError as error:
                problem = f"{text[:60]!r} is not a usable gitignore pattern: {error}."
                raise self.file.refusal([*place, index], problem) from None
        return found
