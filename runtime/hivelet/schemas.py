"""JSON Schema. The library is imported on first use."""

import re

from hivelet.values import Json


def misfit(schema: Json, value: Json, *, checked_again: bool = False) -> str | None:
    """With `checked_again`, a pattern that JavaScript knows and Python does not is left to the schema's owner."""
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry

    try:
        # With an empty registry, no `$ref` is fetched.
        validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        error = exceptions.best_match(validator.iter_errors(value))
    except Exception as broken:
        if checked_again and isinstance(broken, re.error):
            return None
        return f"the schema cannot be applied ({type(broken).__name__})"
    return error and ": ".join(filter(None, [".".join(map(str, error.absolute_path)), error.message]))[:500]


def flaw(schema: Json) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012, specification_with

    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        return "it must be a JSON object"
    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return ": ".join(filter(None, [".".join(map(str, error.absolute_path)), error.message]))[:500]
    root = specification_with(schema.get("$schema", ""), DRAFT202012).create_resource(schema)
    pending = [(root, Registry().resolver_with_root(root))]
    for part, resolver in pending:
        pending += [(each, resolver.in_subresource(each)) for each in part.subresources()]
        if isinstance(part.contents, dict) and "$ref" in part.contents:
            try:
                resolver.lookup(part.contents["$ref"])
            except (Unresolvable, ValueError):
                return f"its `$ref` to `{part.contents['$ref'][:200]}` leads to nothing in it"
    return None
