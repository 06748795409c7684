"""Wraps a user's function, to validate its arguments against their types and to convert its result to JSON."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic_core import to_json, to_jsonable_python

from hivelet.base.values import Json, as_json
from hivelet.errors import HiveletError, Reason, error_summary
from hivelet.resources.spec.tools import Traits

WHOLE = "input"
"""The name of the parameter that receives the whole input."""
_BEGINNING_CHARACTERS = 30_000


def _adapter(hint: Any) -> TypeAdapter[Any] | None:
    try:
        return _cached_adapter(hint)
    except TypeError:
        return _cached_adapter.__wrapped__(hint)


@lru_cache(maxsize=1_000)
def _cached_adapter(hint: Any) -> TypeAdapter[Any] | None:
    """Returns a type's validator. A type that Pydantic does not know has None, and is not checked."""
    try:
        return None if hint is Any else TypeAdapter(hint)
    except PydanticUserError:
        return None


def _nearest_json(result: object) -> Json:
    """Returns the best available JSON form of a tool's result that has no exact one."""
    text = json.dumps(f"The tool did its work, and returned a `{type(result).__name__}` that cannot be shown.")
    # Each conversion runs the value's own code, which may raise anything. The last conversion that works is used.
    with suppress(Exception):
        text = json.dumps(ascii(result))
    with suppress(Exception):
        json.loads(written := to_json(result, by_alias=True, inf_nan_mode="strings", fallback=str).decode())
        text = written
    try:
        return as_json(json.loads(text), "Its result")
    except HiveletError as error:
        return f"The tool did its work. {error.message} It begins: {text[:_BEGINNING_CHARACTERS]}"


class Function:
    """Wraps a step, a task, a tool or a handler, and converts its arguments from JSON and its result to JSON."""

    def __init__(
        self, call: Callable[..., Any], kind: str, name: str | None = None, *, any_result: bool = False
    ) -> None:
        """With `any_result`, no return value is an error. A tool needs this, since its side effects have happened."""
        if not callable(call):
            raise HiveletError(Reason.INVALID_CODE, f"Give the name by keyword: `name={call!r}`.")
        self.call = call
        self._any_result = any_result
        self._inner = call.func if isinstance(call, partial) else call
        self.name: str = name or getattr(self._inner, "__name__", type(call).__name__)
        self.title = f"{kind} `{self.name}`"

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.call).parameters

    @cached_property
    def hints(self) -> dict[str, Any]:
        hints: dict[str, Any] = {}
        names = getattr(inspect.unwrap(self._inner), "__globals__", {})
        for name, hint in getattr(self._inner, "__annotations__", {}).items():
            # Each hint is resolved separately, because a name in one of them may exist only for a type checker.
            with suppress(NameError):
                hints |= get_type_hints(SimpleNamespace(__annotations__={name: hint}), names, include_extras=True)
        return hints

    @cached_property
    def context_name(self) -> str | None:
        """The name of the parameter that receives the context. It is either named `ctx` or annotated as a context."""
        for name, parameter in self.parameters.items():
            kinds = [
                kind.__qualname__
                for kind in getattr(self.hints.get(name), "__mro__", ())
                if kind.__module__ == "hivelet.sdk.context"
            ]
            if name == "ctx" or kinds or parameter.annotation == "Context":
                return name
        return None

    @property
    def takes_any(self) -> bool:
        """Whether the function has a `**kwargs` parameter."""
        return any(each.kind is each.VAR_KEYWORD for each in self.parameters.values())

    @cached_property
    def named(self) -> dict[str, inspect.Parameter]:
        """The parameters that are filled by name, which excludes the context, `*args` and `**kwargs`."""
        return {
            name: each
            for name, each in self.parameters.items()
            if name != self.context_name and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        }

    @cached_property
    def _model(self) -> type[BaseModel]:
        # The fields use aliases, because a parameter may have a name that Pydantic does not allow for a field.
        fields: dict[str, Any] = {}
        for index, (name, each) in enumerate(self.named.items()):
            hint = self.hints.get(name, Any)
            default = ... if each.default is each.empty else each.default
            fields[f"p{index}"] = (Annotated[hint if _adapter(hint) else Any, Field(alias=name)], default)
        return create_model(self.name, **fields)

    def schema(self) -> dict[str, Any]:
        """Returns the JSON Schema of the function's input."""
        whole = _adapter(self.hints.get(WHOLE, Any)) if list(self.named) == [WHOLE] else None
        with suppress(PydanticUserError):
            schema = whole.json_schema() if whole else self._model.model_json_schema()
            if schema.get("type") == "object" and (whole or WHOLE not in self.named):
                return schema
        return {"type": "object"}

    def pick(self, input: Mapping[str, Json], others: Mapping[str, Json] | None = None) -> dict[str, Json]:
        """Returns those values from `input` and `others` that the function has parameters for."""
        offered = {**input, **(others or {})}
        whole = {WHOLE: dict(input)} if WHOLE in self.named else {}
        return whole | {name: value for name, value in offered.items() if self.takes_any or name in self.named}

    def bind(self, values: Mapping[str, Json]) -> dict[str, Any]:
        """Validates the values, and returns them as the function's keyword arguments.

        The arguments are copies. A replay skips the function, so no other code may see the changes that it makes to
        them.
        """
        text = json.dumps(values)
        try:
            checked = self._model.model_validate_json(text)
        except ValidationError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"Wrong input for {self.title}: {error_summary(error)}.") from None
        extra = (
            {name: value for name, value in json.loads(text).items() if name not in self.parameters}
            if self.takes_any
            else {}
        )
        return extra | {name: getattr(checked, f"p{index}") for index, name in enumerate(self.named)}

    def shown(self, bound: Mapping[str, Any]) -> dict[str, Json]:
        """Returns the arguments for the guardian to check.

        They are as the function receives them: with defaults filled in, and with "150" converted to 150.
        """
        shown: dict[str, Json] = to_jsonable_python(bound, by_alias=True, fallback=lambda other: type(other).__name__)
        return shown[WHOLE] if list(shown) == [WHOLE] and isinstance(shown[WHOLE], dict) else shown

    @cached_property
    def _returns(self) -> TypeAdapter[Any] | None:
        return _adapter(self.hints.get("return", Any))

    def dump(self, result: object) -> Json:
        """Validates a result against the return annotation, and converts it to JSON for the journal."""
        try:
            return self._dump_exactly(result)
        except HiveletError:
            if not self._any_result:
                raise
        return _nearest_json(result)

    def _dump_exactly(self, result: object) -> Json:
        what, adapter = f"The result of {self.title}", self._returns
        if adapter is None:
            return as_json(result, what)
        try:
            result = adapter.validate_python(result)
        except ValidationError as error:
            message = f"{what}, of type `{type(result).__name__}`, does not fit its annotation: {error_summary(error)}."
            raise HiveletError(Reason.INVALID_OUTPUT, message) from None
        with suppress(HiveletError, ValueError):
            dumped = as_json(result, what)
            # Pydantic dumps a secret as asterisks, and a replay would load those in place of the secret.
            if dumped == result or self.load(dumped) == result or "**********" not in json.dumps(dumped):
                return dumped
        # A value such as a date or a set is not plain JSON. It is accepted if the annotation restores it exactly.
        for by_alias in (True, False):
            with suppress(ValueError):
                if (
                    self.load(dumped := as_json(adapter.dump_python(result, mode="json", by_alias=by_alias), what))
                    == result
                ):
                    return dumped
        as_json(result, what)
        raise HiveletError(
            Reason.INVALID_OUTPUT, f"{what}, of type `{type(result).__name__}`, does not come back from JSON."
        )

    def load(self, stored: Json) -> Any:
        """Converts a result from the journal back to the function's annotated return type."""
        with suppress(*[ValidationError] if self._any_result else []):
            return self._returns.validate_json(json.dumps(stored)) if self._returns else stored
        return stored


@dataclass(frozen=True)
class OwnTool:
    """Describes a tool that the agent's own code defines with `@agent.tool`."""

    function: Function
    traits: Traits
