"""Reading a tool's arguments as the model meant them, before anything checks or uses them.

Models fill the arguments that they do not use with null or "", and send a list, an object, a
number or a flag as JSON text. The tool's schema decides where that is so. Whatever is still wrong
afterwards is left for validation to report.
"""

from __future__ import annotations

from tierkeep.workspace import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.tools.definition import Schema


def normalise(schema: Schema, arguments: object) -> object:
    """The arguments without placeholders or JSON text. Normalising them again changes nothing."""
    normalised = _normalise_value(schema, arguments)
    return {} if is_placeholder(normalised) else normalised


def is_placeholder(value: object) -> bool:
    return value is None or value == ""


def from_json_text(value: object) -> object:
    """The JSON value that a string spells out. Anything else is returned as it is."""
    if not isinstance(value, str):
        return value
    try:
        parsed = jsontext.loads(value)
    except ValueError:
        return value
    return value if isinstance(parsed, str) else parsed


def _normalise_value(schema: Schema, value: object, *, required: bool = True) -> object:
    kind = schema.get("type")
    if kind not in (None, "string"):
        value = from_json_text(value)
    if kind == "object" and isinstance(value, dict):
        return _normalise_object(schema, value)
    if kind != "array" or not isinstance(value, list):
        return value
    if len(value) > schema.get("maxItems", len(value)):
        return value  # Validation refuses it, so its items are not worth the time.
    items = [_normalise_value(schema["items"], item) for item in value]
    if required:
        return items
    # An unused list also comes as [""] or as one blank object. Dropping it whole keeps it apart
    # from [], which may mean "remove them all".
    used = [item for item in items if not _is_blank(item)]
    if items and not used:
        return None
    return items if _has_meaning(schema["items"], "") else used


def _normalise_object(schema: Schema, given: dict[str, object]) -> dict[str, object]:
    properties, required = schema.get("properties", {}), schema.get("required", ())
    kept = {}
    for name, value in given.items():
        if name in properties:
            value = _normalise_value(properties[name], value, required=name in required)
        if (
            not is_placeholder(value)
            or name in required
            or (name in properties and _has_meaning(properties[name], value))
        ):
            kept[name] = value
    return kept


def _has_meaning(schema: Schema, placeholder: object) -> bool:
    """Whether the schema takes it as a value: any JSON takes both, and free text takes ""."""
    if "type" not in schema:
        return True
    is_free_text = schema["type"] == "string" and "enum" not in schema
    return placeholder == "" and is_free_text and not schema.get("minLength")


def _is_blank(item: object) -> bool:
    if isinstance(item, dict):
        return all(is_placeholder(value) or value == [] for value in item.values())
    return is_placeholder(item)
