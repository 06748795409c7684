"""JSON Schema. The library is imported on first use."""

import re
from typing import Any

from hivelet.values import Json


def _validator_for(schema: Json) -> Any:
    from jsonschema import Draft7Validator, Draft202012Validator, validators

    # Many MCP servers write a tuple as draft 7 does, and name no draft.
    return validators.validator_for(schema, Draft7Validator if _has_old_tuple(schema) else Draft202012Validator)


def _has_old_tuple(node: Json) -> bool:
    if isinstance(node, dict):
        return (node.get("type") == "array" and isinstance(node.get("items"), list)) or _has_old_tuple([*node.values()])
    return isinstance(node, list) and any(map(_has_old_tuple, node))


def misfit(schema: Json, value: Json, *, checked_again: bool = False) -> str | None:
    """With `checked_again`, a pattern that JavaScript knows and Python does not is left to the schema's owner."""
    from jsonschema import exceptions
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        # With an empty registry, no `$ref` is fetched.
        validator = _validator_for(schema)(schema, registry=Registry())
        error = exceptions.best_match(validator.iter_errors(value))
    except Exception as broken:
        if checked_again and isinstance(broken, re.error):
            return None
        cause = "a `$ref` leads to nothing" if isinstance(broken, Unresolvable) else type(broken).__name__
        return f"the schema cannot be applied ({cause})"
    return error and ": ".join(filter(None, [".".join(map(str, error.absolute_path)), error.message]))[:500]


def flaw(schema: Json) -> str | None:
    from jsonschema import SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT7, DRAFT202012, specification_with

    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        return "it must be a JSON object"
    try:
        _validator_for(schema).check_schema(schema)
    except SchemaError as error:
        return ": ".join(filter(None, [".".join(map(str, error.absolute_path)), error.message]))[:500]
    root = specification_with(
        schema.get("$schema", ""), DRAFT7 if _has_old_tuple(schema) else DRAFT202012
    ).create_resource(schema)
    pending = [(root, Registry().resolver_with_root(root))]
    for part, resolver in pending:
        pending += [(each, resolver.in_subresource(each)) for each in part.subresources()]
        if isinstance(part.contents, dict) and "$ref" in part.contents:
            try:
                resolver.lookup(part.contents["$ref"])
            except (Unresolvable, ValueError):
                return f"its `$ref` to `{part.contents['$ref'][:200]}` leads to nothing in it"
    return None
