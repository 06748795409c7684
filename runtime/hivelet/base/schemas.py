"""Validates JSON Schemas, and values against them. The validation library is imported on first use.

No pattern backtracks without bound here, but a schema can still demand any amount of work. So the gateway uses
`confined_value_problem` and `confined_schema_problem`. Only a process that serves one tenant may call `value_problem`
and `schema_problem` directly.
"""

from typing import Any

from hivelet.base.values import Json

_MESSAGE_CHARACTERS = 500


def _has_old_tuple(node: Json) -> bool:
    if isinstance(node, dict):
        return (node.get("type") == "array" and isinstance(node.get("items"), list)) or _has_old_tuple([*node.values()])
    return isinstance(node, list) and any(map(_has_old_tuple, node))


def _draft(schema: Json) -> Any:
    import jsonschema_rs as rs

    if isinstance(schema, dict) and isinstance(named := schema.get("$schema"), str):
        try:
            return rs.validator_cls_for({"$schema": named})
        except (rs.ReferencingError, ValueError):
            pass
    # Many MCP servers write a tuple as draft 7 does, and name no draft.
    return rs.Draft7Validator if _has_old_tuple(schema) else rs.Draft202012Validator


def _validator(schema: Json) -> Any:
    """Compiles a schema without fetching any `$ref`.

    Raises the library's `ValidationError` if the schema is invalid.
    """
    import jsonschema_rs as rs

    draft = _draft(schema)
    if isinstance(schema, dict):
        schema = {key: value for key, value in schema.items() if key != "$schema"}
    options = {"validate_formats": False, "offline": True}
    try:
        # With this syntax, `\w` matches the letters of every alphabet, as it does in Python and Pydantic.
        return draft(schema, pattern_options=rs.FancyRegexOptions(syntax="engine"), **options)
    except rs.ValidationError as error:
        if not _is_about_pattern(error):
            raise
    return draft(schema, pattern_options=rs.FancyRegexOptions(syntax="ecma262"), **options)


def _is_about_pattern(error: Any) -> bool:
    return getattr(error.kind, "format", None) == "regex"


def _is_about_reference(error: Any) -> bool:
    import jsonschema_rs as rs

    return isinstance(error.kind, rs.ValidationErrorKind.Referencing)


def _describe(error: Any) -> str:
    # Among the alternatives of an `anyOf`, the one that matched deepest has the most useful error.
    while branches := [each for branch in getattr(error.kind, "context", []) for each in branch[:1]]:
        informative = [
            each for each in branches if each.kind.name != "type" or each.instance_path != error.instance_path
        ]
        if not informative:
            break
        error = max(informative, key=lambda each: len(each.instance_path))
    text, half = (
        ": ".join(filter(None, [".".join(map(str, error.instance_path)), error.message])),
        _MESSAGE_CHARACTERS // 2,
    )
    # A long message loses its middle, because the library quotes the value first and names the cause last.
    return text if len(text) <= _MESSAGE_CHARACTERS else f"{text[:half]} ... {text[-half:]}"


def value_problem(schema: Json, value: Json, checked_again: bool = False) -> str | None:
    """Returns why a value does not match a schema, or None if it matches.

    `checked_again` means that the schema's owner validates the value too. A pattern that cannot be compiled here is
    then no error.
    """
    import jsonschema_rs as rs

    try:
        validator = _validator(schema)
    except rs.ValidationError as error:
        if checked_again and _is_about_pattern(error):
            return None
        cause = "a `$ref` leads to nothing" if _is_about_reference(error) else _describe(error)
        return f"the schema cannot be applied ({cause})"
    except (ValueError, RecursionError) as error:
        return f"the schema cannot be applied ({type(error).__name__})"
    try:
        validator.validate(value)
    except rs.ValidationError as error:
        return _describe(error)
    except ValueError as error:
        return f"it is not JSON ({error})"
    return None


def schema_problem(schema: Json) -> str | None:
    """Returns why a schema is invalid, or None if it is valid."""
    import jsonschema_rs as rs

    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        return "it must be a JSON object"
    try:
        _validator(schema)
    except rs.ValidationError as error:
        if _is_about_reference(error):
            return f"a `$ref` leads to nothing in it ({error.message[:200]})"
        return _describe(error)
    except (ValueError, RecursionError) as error:
        return str(error)[:_MESSAGE_CHARACTERS]
    return None


def is_draft_2020(schema: Json) -> bool:
    """Returns whether a schema matches the meta-schema of draft 2020-12.

    This compiles no pattern and follows no `$ref`, so it is quick.
    """
    import jsonschema_rs as rs

    try:
        return rs.meta.is_valid({**schema, "$schema": "https://json-schema.org/draft/2020-12/schema"})
    except ValueError:
        return False


async def confined_value_problem(
    namespace: str, schema: Json, value: Json, *, checked_again: bool = False
) -> str | None:
    """Runs `value_problem` in a child process with limited CPU time and memory."""
    from hivelet.base.checkers import TooCostly, confined

    try:
        return await confined(namespace, value_problem, schema, value, checked_again)
    except TooCostly as error:
        return f"the schema cannot be applied ({error})"


async def confined_schema_problem(namespace: str, schema: Json) -> str | None:
    """Runs `schema_problem` in a child process with limited CPU time and memory."""
    from hivelet.base.checkers import TooCostly, confined

    try:
        return await confined(namespace, schema_problem, schema)
    except TooCostly as error:
        return str(error)
