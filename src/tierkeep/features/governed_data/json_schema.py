"""Holding data to a JSON Schema that lies in the repository. Nothing is ever fetched."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any
from urllib.parse import quote, unquote, urljoin

import jsonschema
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from tierkeep.policy.model import Policy
from tierkeep.workspace.documents.document import DataDocument, read_data_file
from tierkeep.workspace.documents.pointers import format_pointer
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text.sanitizer import one_line

# Stands for the repository's root, so that a relative $ref resolves as a path does.
_ROOT = "file:///"
_MAX_SHOWN = 5


def _dialect(schema: Any) -> Any:
    return jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)


def _resource(repo: Repo, name: str) -> Resource[Any]:
    schema = DataDocument(name, read_data_file(repo, name)).value
    if not isinstance(schema, (dict, bool)):
        raise Refusal(f"The schema {one_line(name)} is missing, or is no object.")
    try:
        if isinstance(schema, dict) and not isinstance(schema.get("$schema", ""), str):
            raise jsonschema.SchemaError("$schema must be an address")
        _dialect(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        where = one_line(f"{format_pointer(error.absolute_path) or 'its top'}: {error.message}")
        raise Refusal(f"The schema {one_line(name)} is not valid at {where}.") from None
    return Resource.from_contents(schema, DRAFT202012)


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("$ref"), str):
        yield value["$ref"]
    if isinstance(value, (dict, list)):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _references(inner)


def _registry(repo: Repo, policy: Policy, name: str) -> Registry[Any]:
    """The schema and the files that it refers to. An agent could loosen an unprotected one."""
    registry: Registry[Any] = Registry()
    queue = [_ROOT + quote(name)]
    for address in queue:
        file = unquote(address.removeprefix(_ROOT))
        rule = policy.rule_for(file, ignoring=("owner", "data"))
        if file != name and (rule is None or rule.action != "deny"):
            raise Refusal(
                f"The schema {one_line(name)} refers to {one_line(file)}, which agents may "
                "change. A person must list that under `protected` in the policy."
            )
        resource = _resource(repo, file)
        registry = registry.with_resource(address, resource)
        for reference in _references(resource.contents):
            other = urljoin(address, reference).partition("#")[0]
            if other.startswith(_ROOT) and other not in queue:
                queue.append(other)
    return registry.crawl()


class DataSchema:
    def __init__(self, repo: Repo, policy: Policy, name: str) -> None:
        self.name = one_line(name)
        registry, address = _registry(repo, policy, name), _ROOT + quote(name)
        dialect = _dialect(registry.contents(address))
        self._validator = dialect(
            {"$ref": address}, registry=registry, format_checker=dialect.FORMAT_CHECKER
        )

    def problems(self, value: Any) -> list[str]:
        try:
            errors = list(islice(self._validator.iter_errors(value), _MAX_SHOWN))
        except Unresolvable as error:
            raise Refusal(
                f"The schema {self.name} refers to {one_line(str(error.ref))}, which is not in the "
                "repository. Nothing is fetched: a person must copy it in."
            ) from None
        except (RecursionError, re.error):
            raise Refusal(f"The schema {self.name} loops, or has a bad pattern.") from None
        return [
            # A message starts with the value, which may be long.
            one_line(
                f"{format_pointer(error.absolute_path) or 'the whole'}: {error.message[-200:]}", 400
            )
            for error in (jsonschema.exceptions.best_match([one]) for one in errors)
        ]
