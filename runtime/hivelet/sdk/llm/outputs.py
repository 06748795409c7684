"""Validates a model's reply against the type or the JSON Schema that was passed as `output`."""

from typing import Annotated, Any

from pydantic import AfterValidator, TypeAdapter

from hivelet.base.schemas import schema_problem, value_problem
from hivelet.base.values import Json
from hivelet.capabilities.replies import unfenced
from hivelet.errors import HiveletError, Reason


class Output:
    """Holds the JSON Schema that a reply must match, and parses replies."""

    def __init__(self, kind: Any) -> None:
        """`kind` is a type, or a JSON Schema."""

        def check(value: Json) -> Json:
            if problem := value_problem(kind, value):
                raise ValueError(problem)
            return value

        is_schema = isinstance(kind, dict)
        if is_schema and (problem := schema_problem(kind)):
            raise HiveletError(Reason.INVALID_INPUT, f"`output` is not a valid JSON Schema: {problem}.")
        self._adapter: TypeAdapter[Any] = TypeAdapter(Annotated[Any, AfterValidator(check)] if is_schema else kind)
        self.schema: dict[str, Any] = kind if is_schema else self._adapter.json_schema()

    def read(self, text: str) -> Any:
        """Parses and validates a reply, which may be inside a code fence. Raises `ValidationError` if it is invalid."""
        return self._adapter.validate_json(unfenced(text))
