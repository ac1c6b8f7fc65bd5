"""The manual's references, made from the parser, the tool registry and the policy's schema."""

import argparse
import functools
import json
from collections.abc import Iterator
from typing import Any

from tierkeep.cli import parser
from tierkeep.policy.compiler.schema_errors import alternatives
from tierkeep.tools.definition import Tool
from tierkeep.tools.registry import TOOLS

Schema = dict[str, Any]

_TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false"}
_TOOLS = """# Tool reference

Each tool's description is what the model reads.
[Another page](guard-reference.md#how-tools-are-called) says how they are reached.
In a name, `[]` stands for each item of a list. The size of a text is in characters.
"""
_POLICY = """# Policy reference

Every key of `.github/tierkeep/policy.yml`. In a key, `*` stands for a name or pattern of your
choice. Editors [complete these keys](guard.md#the-policy-in-an-editor).
[Guard](guard.md#change-what-is-protected) says when an edit takes effect, and
[team rules](rules.md) has worked examples.
"""


def _helps(command: argparse.ArgumentParser) -> Iterator[str]:
    command.formatter_class = functools.partial(argparse.HelpFormatter, width=96)
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                if not name.startswith("_"):  # which only Tierkeep itself runs
                    yield from _helps(inner)
            return
    # Each Python prints a choice between an option and an operand in its own way.
    command._mutually_exclusive_groups = [
        group
        for group in command._mutually_exclusive_groups
        if all(action.option_strings for action in group._group_actions)
    ]
    yield f"## `{command.prog}`\n\n```text\n{command.format_help()}```\n"


def commands() -> str:
    top = parser.build()
    return "\n".join(
        [f"# Commands\n\n```text\n{top.description}\n\n{top.epilog}\n```\n", *_helps(top)]
    )


def _resolved(schema: Schema, root: Schema) -> Schema:
    target = root["$defs"][schema["$ref"].rsplit("/", 1)[1]] if "$ref" in schema else {}
    return {**target, **schema}


def _of_type(kind: str, schema: Schema, root: Schema) -> str:
    if kind == "array":
        items = _resolved(schema.get("items", {}), root)
        most = f"up to {schema['maxItems']:,}" if "maxItems" in schema else "any number"
        return f"list of {most}: {_values(items, root)}"
    if kind == "string" and "pattern" in schema and "examples" in schema:
        every = schema["pattern"] == f"^({'|'.join(schema['examples'])})$"
        return ("such as " if not every else "") + alternatives(
            [f"`{one}`" for one in schema["examples"]]
        )
    words = _TYPES.get(kind, kind)
    if kind == "string" and "maxLength" in schema:
        return f"{words}, up to {schema['maxLength']:,}"
    if kind in ("integer", "number"):
        for bound, label in (("minimum", "from"), ("maximum", "to")):
            words += f" {label} {schema[bound]:,}" if bound in schema else ""
    return words


def _values(schema: Schema, root: Schema) -> str:
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    kinds = schema.get("type", ["anything"])
    listed = [kinds] if isinstance(kinds, str) else kinds
    return "; or ".join(_of_type(kind, schema, root) for kind in listed if kind != "null")


def _rows(name: str, schema: Schema, root: Schema, required: bool = False) -> Iterator[str]:
    """A row for this key, and for each below it."""
    schema = _resolved(schema, root)
    meaning = f"{'Required. ' if required else ''}{schema.get('description', '')}".strip()
    if "default" in schema:
        meaning += f" Default: `{json.dumps(schema['default']).replace(chr(34), '')}`."
    cells = (f"`{name}`", _values(schema, root), meaning.replace("*", r"\*").replace("<", r"\<"))
    yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
    yield from _below(f"{name}.", schema, root)
    yield from _below(f"{name}[].", _resolved(schema.get("items", {}), root), root)


def _below(prefix: str, schema: Schema, root: Schema) -> Iterator[str]:
    for key, inner in schema.get("properties", {}).items():
        yield from _rows(f"{prefix}{key}", inner, root, key in schema.get("required", ()))
    if isinstance(others := schema.get("additionalProperties"), dict):
        yield from _rows(f"{prefix}*", others, root)


def _table(first: str, rows: list[str]) -> str:
    return "\n".join([f"| {first} | Values | Meaning |", "| - | - | - |", *rows]) + "\n"


def _tool(tool: Tool) -> Iterator[str]:
    sometimes = " It is listed only where it is in use." if tool.optional or tool.when else ""
    yield f"## `{tool.name}`\n\n{tool.description}{sometimes}\n"
    if rows := list(_below("", dict(tool.schema), dict(tool.schema))):
        yield _table("Argument", rows)
    yield f"```json\n{json.dumps(json.loads(tool.example), ensure_ascii=False)}\n```\n"


def tools() -> str:
    return "\n".join([_TOOLS, *[part for tool in TOOLS.values() for part in _tool(tool)]])


def policy(schema: Schema) -> str:
    keys = schema["properties"].items()
    parts = [f"## `{key}`\n\n{_table('Key', list(_rows(key, of, schema)))}" for key, of in keys]
    return "\n".join([_POLICY, *parts])
