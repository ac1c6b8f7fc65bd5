"""The Tool class, and helpers that build the JSON Schema of its arguments."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypedDict

    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

    class Schema(TypedDict, total=False):
        """The subset of JSON Schema that tools use. Without `type`, any JSON value is valid."""

        type: str
        description: str
        enum: list[str]
        minLength: int
        maxLength: int
        minimum: int
        maximum: int
        items: Schema
        maxItems: int
        properties: dict[str, Schema]
        required: list[str]
        additionalProperties: bool


MAX_TEXT = 20_000
MAX_ITEMS = 100
_BOUNDS = (
    "minLength",
    "maxLength",
    "maxItems",
    "minimum",
    "maximum",
    "additionalProperties",
)


class Tool:
    """A tool that agents can call. Its privileges are these fields, and never its name.

    handler: the function that runs it, as `package.module.function` under `tierkeep`.
    libraries: what the handler imports beyond the standard library.
    reads: it changes nothing.
    auto_approved: it only keeps a note or asks a person, so the host need not prompt for it.
    uses_memory: it works on an agent's memory tiers.
    runs_git: it runs git, which may move refs and run the repository's git hooks.
    optional: it is listed only where the policy uses it.
    when: whether to list it for an agent, which is None if the session's agent is not known.
    generic_name: other programs have a tool of this name, so the name alone does not identify ours.
    """

    def __init__(
        self,
        name: str,
        description: str,
        schema: Schema,
        *,
        handler: str,
        example: str,
        reads: bool = False,
        libraries: tuple[str, ...] = (),
        auto_approved: bool = False,
        uses_memory: bool = False,
        runs_git: bool = False,
        optional: bool = False,
        generic_name: bool = False,
        when: Callable[[Repo, Policy, str | None], bool] | None = None,
    ) -> None:
        self.name = name
        self.description = description
        self.schema = schema
        self.handler = handler
        self.example = example
        self.reads = reads
        self.libraries = libraries
        self.optional = optional
        self.auto_approved = auto_approved
        self.uses_memory = uses_memory
        self.runs_git = runs_git
        self.generic_name = generic_name
        self.when = when

    @property
    def writes_memory(self) -> bool:
        return self.uses_memory and not self.reads

    @property
    def listed_schema(self) -> dict[str, object]:
        """The schema that a model sees. Size limits are left out, to keep each prompt short."""
        return _without_bounds(self.schema)


def _without_bounds(schema: Schema) -> dict[str, object]:
    kept = {key: value for key, value in schema.items() if key not in _BOUNDS}
    if "items" in kept:
        kept["items"] = _without_bounds(schema["items"])
    if "properties" in kept:
        kept["properties"] = {k: _without_bounds(v) for k, v in schema["properties"].items()}
    return kept


def described(schema: Schema, description: str) -> Schema:
    return {**schema, "description": description} if description else schema


def text(description: str = "", most: int = MAX_TEXT) -> Schema:
    return described({"type": "string", "minLength": 1, "maxLength": most}, description)


def list_of(items: Schema, description: str = "", most: int = MAX_ITEMS) -> Schema:
    return described({"type": "array", "items": items, "maxItems": most}, description)


def flag(description: str) -> Schema:
    return {"type": "boolean", "description": description}


def fields(*required: str, **properties: Schema) -> Schema:
    schema: Schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**schema, "required": list(required)} if required else schema


def word(description: str = "") -> Schema:
    """A short string, such as a name, whose length the handler limits."""
    return described({"type": "string", "minLength": 1}, description)


def choice(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}
