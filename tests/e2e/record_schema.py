"""Holds real records to docs/records.schema.json, more strictly than a consumer should."""

import json
from functools import cache
from pathlib import Path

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
        node["enum"] = list(node["examples"])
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


# At a "$schema", jsonschema would go back to its own validator.
STRICT = closed({key: value for key, value in PUBLISHED.items() if key != "$schema"})
# The fleet's tests plant a row with this kind, as if from a later release, and it is passed on.
STRICT["$defs"]["cause_kind"]["enum"] += ["new-kind"]
passed = set()


def validator(schema):
    import jsonschema  # not at the top, since it takes a guest seconds

    return jsonschema.Draft202012Validator(schema)


@cache
def sampling_validator():
    """Looks at one object of each shape: each takes milliseconds, and tests read millions."""
    from jsonschema import Draft202012Validator, validators

    def follow(validator, reference, instance, schema):
        key = (reference, shape(instance)) if type(instance) is dict else None
        if key not in passed:
            plain = Draft202012Validator.VALIDATORS["$ref"]
            errors = list(plain(validator, reference, instance, schema))
            if key and not errors:
                passed.add(key)
            yield from errors

    return validators.extend(Draft202012Validator, {"$ref": follow})(STRICT)


def check(record):
    key = ("#", shape(record))
    if key not in passed:
        errors = [f"{e.json_path}: {e.message}" for e in sampling_validator().iter_errors(record)]
        assert not errors, f"docs/records.schema.json refuses {errors} in {str(record)[:2000]}"
        passed.add(key)
