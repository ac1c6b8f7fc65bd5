"""Our own validator agrees with jsonschema on every tool's schema."""

import random

import jsonschema
import pytest

from tierkeep.tools import validation
from tierkeep.tools.registry import TOOLS
from tierkeep.workspace import jsontext

# Those that the validator knows.
KEYWORDS = {
    *("description", "type", "enum", "minimum", "maximum", "minLength", "maxLength"),
    *("items", "minItems", "maxItems", "properties", "required", "additionalProperties"),
}
ODD = [None, True, 0, 1.5, "", "core", "x" * 41, "é" * 101, [], {}, [[]], ["a"] * 101, {"a": 1}]


def near(schema, chance):
    """A value that mostly fits a schema."""
    if "type" not in schema or chance.random() < 0.08:
        return chance.choice(ODD)
    if schema["type"] == "object":
        fields = schema["properties"].items()
        value = {name: near(inner, chance) for name, inner in fields if chance.random() < 0.85}
        return value | ({"extra": 1} if chance.random() < 0.05 else {})
    if schema["type"] == "array":
        return [near(schema["items"], chance) for _ in range(chance.randrange(3))]
    if schema["type"] == "integer":
        return chance.choice([7, 7, 7, 7, 7, 7, 7.0, -1, 10**30])
    return chance.choice(schema.get("enum", ["text"])) if schema["type"] == "string" else False


def keywords(schema):
    inner = [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]
    return set(schema).union(*map(keywords, inner))


@pytest.mark.parametrize("name", TOOLS)
def test_it_accepts_exactly_what_jsonschema_does(name):
    schema, chance = TOOLS[name].schema, random.Random(name)
    jsonschema.Draft202012Validator.check_schema(schema)
    assert keywords(schema) <= KEYWORDS
    reference = jsonschema.Draft202012Validator(schema)
    values = [near(schema, chance) for _ in range(1000)]
    verdicts = [not any(validation.problems(schema, value)) for value in values]
    assert verdicts == [reference.is_valid(value) for value in values]
    assert 50 < sum(verdicts) < 950


@pytest.mark.parametrize("name", TOOLS)
def test_the_example_in_a_refusal_is_a_valid_call(name):
    jsonschema.validate(jsontext.loads(TOOLS[name].example), TOOLS[name].schema)
