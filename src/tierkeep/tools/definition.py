"""What a tool is, and the pieces that its schema is made of."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

    Schema = dict[str, Any]

MAX_TEXT = 20_000
MAX_ITEMS = 100
_UNLISTED = ("minLength", "maxLength", "maxItems", "minimum", "maximum", "additionalProperties")


class Tool:
    """`handler` is `module.function` in this package. `libraries` are what that imports.

    An `optional` tool is listed only where the policy uses it. A `harmless` one only keeps a note
    or asks a person, so the host need not prompt for it.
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
        optional: bool = False,
        harmless: bool = False,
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
        self.harmless = harmless
        # Whether to list it. The agent is None where the session's agent is not known.
        self.when = when

    @property
    def needs_no_approval(self) -> bool:
        return self.harmless or self.name.startswith(("memory_", "scope_"))

    @property
    def writes_memory(self) -> bool:
        return self.name.startswith("memory_") and not self.reads

    @property
    def listed_schema(self) -> Schema:
        """Each request to the model carries this, so the bounds are left to a refusal to state."""
        return _without_bounds(self.schema)


def _without_bounds(schema: Schema) -> Schema:
    kept = {key: value for key, value in schema.items() if key not in _UNLISTED}
    if "items" in kept:
        kept["items"] = _without_bounds(kept["items"])
    if "properties" in kept:
        kept["properties"] = {k: _without_bounds(v) for k, v in kept["properties"].items()}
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
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**schema, "required": list(required)} if required else schema


def word(description: str = "") -> Schema:
    """A name or the like. Whatever takes it bounds its length."""
    return described({"type": "string", "minLength": 1}, description)


def choice(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}
