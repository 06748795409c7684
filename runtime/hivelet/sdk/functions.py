"""A user's function, with its types: arguments are validated on the way in, and its result becomes JSON."""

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
from hivelet.errors import HiveletError, Reason, complaints
from hivelet.resources.spec.tools import Traits

WHOLE = "input"
"""The parameter that takes all of the input."""
_BEGINNING_CHARACTERS = 30_000


def _adapter(hint: Any) -> TypeAdapter[Any] | None:
    try:
        return _cached(hint)
    except TypeError:
        return _cached.__wrapped__(hint)


@lru_cache(maxsize=1_000)
def _cached(hint: Any) -> TypeAdapter[Any] | None:
    """None for a type that pydantic does not know, which is then not checked."""
    try:
        return None if hint is Any else TypeAdapter(hint)
    except PydanticUserError:
        return None


def _nearest_json(result: object) -> Json:
    text = json.dumps(f"The tool did its work, and returned a `{type(result).__name__}` that cannot be shown.")
    # Each runs the value's own code, which may raise anything. The last that works counts.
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
    def __init__(
        self, call: Callable[..., Any], kind: str, name: str | None = None, *, any_result: bool = False
    ) -> None:
        """With `any_result`, it has done its work whatever it returns, so no result is an error."""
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
            # One by one, because some name may exist only for a type checker.
            with suppress(NameError):
                hints |= get_type_hints(SimpleNamespace(__annotations__={name: hint}), names, include_extras=True)
        return hints

    @cached_property
    def context_name(self) -> str | None:
        """Its parameter for the context, known by its name or by its type."""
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
        return any(each.kind is each.VAR_KEYWORD for each in self.parameters.values())

    @cached_property
    def named(self) -> dict[str, inspect.Parameter]:
        """The parameters that take values."""
        return {
            name: each
            for name, each in self.parameters.items()
            if name != self.context_name and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        }

    @cached_property
    def _model(self) -> type[BaseModel]:
        # Under aliases, because a parameter may have a name that a model's field may not.
        fields: dict[str, Any] = {}
        for index, (name, each) in enumerate(self.named.items()):
            hint = self.hints.get(name, Any)
            default = ... if each.default is each.empty else each.default
            fields[f"p{index}"] = (Annotated[hint if _adapter(hint) else Any, Field(alias=name)], default)
        return create_model(self.name, **fields)

    def schema(self) -> dict[str, Any]:
        whole = _adapter(self.hints.get(WHOLE, Any)) if list(self.named) == [WHOLE] else None
        with suppress(PydanticUserError):
            schema = whole.json_schema() if whole else self._model.model_json_schema()
            if schema.get("type") == "object" and (whole or WHOLE not in self.named):
                return schema
        return {"type": "object"}

    def pick(self, input: Mapping[str, Json], others: Mapping[str, Json] | None = None) -> dict[str, Json]:
        """What it takes of the values on offer."""
        offered = {**input, **(others or {})}
        whole = {WHOLE: dict(input)} if WHOLE in self.named else {}
        return whole | {name: value for name, value in offered.items() if self.takes_any or name in self.named}

    def bind(self, values: Mapping[str, Json]) -> dict[str, Any]:
        """Copies: a replay skips the function, so what it does to its arguments must not reach others."""
        text = json.dumps(values)
        try:
            checked = self._model.model_validate_json(text)
        except ValidationError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"Wrong input for {self.title}: {complaints(error)}.") from None
        rest = (
            {name: value for name, value in json.loads(text).items() if name not in self.parameters}
            if self.takes_any
            else {}
        )
        return rest | {name: getattr(checked, f"p{index}") for index, name in enumerate(self.named)}

    def shown(self, bound: Mapping[str, Any]) -> dict[str, Json]:
        """Its arguments as it gets them, for the guardian: with defaults, and with "150" as 150."""
        shown: dict[str, Json] = to_jsonable_python(bound, by_alias=True, fallback=lambda other: type(other).__name__)
        return shown[WHOLE] if list(shown) == [WHOLE] and isinstance(shown[WHOLE], dict) else shown

    @cached_property
    def _returns(self) -> TypeAdapter[Any] | None:
        return _adapter(self.hints.get("return", Any))

    def dump(self, result: object) -> Json:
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
            message = f"{what}, of type `{type(result).__name__}`, does not fit its annotation: {complaints(error)}."
            raise HiveletError(Reason.INVALID_OUTPUT, message) from None
        with suppress(HiveletError, ValueError):
            dumped = as_json(result, what)
            # A secret is dumped as stars, which would come back in its place.
            if dumped == result or self.load(dumped) == result or "**********" not in json.dumps(dumped):
                return dumped
        # Such as a date or a set, which is fine where the annotation brings it back.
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
        with suppress(*[ValidationError] if self._any_result else []):
            return self._returns.validate_json(json.dumps(stored)) if self._returns else stored
        return stored


@dataclass(frozen=True)
class OwnTool:
    """Describes a tool that the agent's own code defines with `@agent.tool`."""

    function: Function
    traits: Traits
