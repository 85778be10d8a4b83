"""Holds real records to docs/records.schema.json, more strictly than a consumer should."""

import json
from pathlib import Path

from jsonschema import Draft202012Validator, validators

PUBLISHED = json.loads(
    (Path(__file__).resolve().parents[2] / "docs/records.schema.json").read_text()
)
ENUMERATED = {"type", "kind", "stream"}


def closed(node):
    """Without the room that the schema leaves for later releases."""
    if not isinstance(node, dict):
        return [closed(item) for item in node] if isinstance(node, list) else node
    node = {key: closed(value) for key, value in node.items()}
    if "examples" in node:
        node["enum"] = node["examples"]
    if "required" in node and "properties" in node and "allOf" not in node:
        node["additionalProperties"] = False
    return node


def shape(value):
    """Equal for values that have the same fields, with the same types and the same kinds."""
    if type(value) is dict:
        return tuple(
            (key, item if key in ENUMERATED and type(item) is str else shape(item))
            for key, item in value.items()
        )
    return frozenset(map(shape, value)) if type(value) is list else type(value)


passed = set()


def follow_for_new_shapes(validator, reference, instance, schema):
    """jsonschema takes milliseconds an object, and the tests read millions of them."""
    key = (reference, shape(instance)) if type(instance) is dict else None
    if key not in passed:
        follow = Draft202012Validator.VALIDATORS["$ref"]
        errors = list(follow(validator, reference, instance, schema))
        if key and not errors:
            passed.add(key)
        yield from errors


# At a "$schema", jsonschema would go back to its own validator.
STRICT = closed({key: value for key, value in PUBLISHED.items() if key != "$schema"})
# The fleet's tests plant a row with this kind, as if from a later release, and it is passed on.
STRICT["$defs"]["cause_kind"]["enum"] = [*STRICT["$defs"]["cause_kind"]["enum"], "new-kind"]
sampling = validators.extend(Draft202012Validator, {"$ref": follow_for_new_shapes})(STRICT)


def check(record):
    key = ("#", shape(record))
    if key not in passed:
        errors = [f"{error.json_path}: {error.message}" for error in sampling.iter_errors(record)]
        assert not errors, f"docs/records.schema.json refuses {errors} in {str(record)[:2000]}"
        passed.add(key)
