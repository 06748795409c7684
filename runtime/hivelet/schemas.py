"""JSON Schema. The library is imported on first use."""

from hivelet.values import Json


def misfit(schema: Json, value: Json) -> str | None:
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry

    try:
        # With an empty registry, no `$ref` is fetched.
        validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        error = exceptions.best_match(validator.iter_errors(value))
    except Exception as broken:
        return f"the schema cannot be applied ({type(broken).__name__})"
    return error and ": ".join(filter(None, [".".join(map(str, error.absolute_path)), error.message]))[:500]


def flaw(schema: Json) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError, validators

    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        return "it must be a JSON object"
    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return ": ".join(filter(None, [".".join(map(str, error.absolute_path)), error.message]))[:500]
    return None
