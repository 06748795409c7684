"""The type that a reply must have."""

from typing import Annotated, Any

from pydantic import AfterValidator, TypeAdapter

from hivelet.base.schemas import flaw, misfit
from hivelet.base.values import Json
from hivelet.capabilities.replies import unfenced
from hivelet.errors import HiveletError, Reason


class Output:
    def __init__(self, kind: Any) -> None:
        """Takes a type, or a JSON Schema."""

        def check(value: Json) -> Json:
            if wrong := misfit(kind, value):
                raise ValueError(wrong)
            return value

        is_schema = isinstance(kind, dict)
        if is_schema and (wrong := flaw(kind)):
            raise HiveletError(Reason.INVALID_INPUT, f"`output` is not a valid JSON Schema: {wrong}.")
        self._adapter: TypeAdapter[Any] = TypeAdapter(Annotated[Any, AfterValidator(check)] if is_schema else kind)
        self.schema: dict[str, Any] = kind if is_schema else self._adapter.json_schema()

    def read(self, text: str) -> Any:
        """Raises `ValidationError`."""
        return self._adapter.validate_json(unfenced(text))
