"""Defines the base classes of all manifest models, and validation rules that run in both Python and CEL."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

from hivelet.errors import suggest

GROUP = "hivelet.dev"
VERSION = "v1alpha1"
LABEL = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
SUBDOMAIN = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
URL = r"^https?://[^\s/@\\?#]+(/\S*)?$"

Name = Annotated[str, Field(pattern=LABEL, max_length=63)]
ObjectName = Annotated[str, Field(pattern=SUBDOMAIN, max_length=253)]
Url = Annotated[str, Field(pattern=URL, max_length=2_000)]


@dataclass(frozen=True)
class Rule:
    """Validates several fields together. The API server runs `cel`, and `hivelet validate` runs `holds`."""

    cel: str
    holds: Callable[[Mapping[str, Any]], bool]
    message: str


def exactly_one(*names: str) -> Rule:
    return Rule(
        " + ".join(f"(has(self.{name}) ? 1 : 0)" for name in names) + " == 1",
        lambda given: sum(name in given for name in names) == 1,
        f"Give exactly one of {', '.join(f'`{name}`' for name in names)}.",
    )


def needs(name: str, other: str) -> Rule:
    """Returns a rule that allows the field `name` only if the field `other` is set too."""
    return Rule(
        f"!has(self.{name}) || has(self.{other})",
        lambda given: name not in given or other in given,
        f"`{name}` needs `{other}`. Add that, or remove `{name}`.",
    )


def excludes(name: str, other: str) -> Rule:
    """Returns a rule that forbids setting both fields."""
    return Rule(
        f"!has(self.{name}) || !has(self.{other})",
        lambda given: name not in given or other not in given,
        f"`{name}` does not go with `{other}`. Remove one of them.",
    )


class Model(BaseModel):
    """Validates a part of a manifest as strictly as the API server does.

    Keys are camelCase, unknown fields are errors, values are not coerced, and null means that a field is absent.
    """

    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        extra="forbid",
        strict=True,
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
    )
    checks: ClassVar[tuple[Rule, ...]] = ()
    unknown_field: ClassVar[str] = "Unknown field."

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        if cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known:
                    context = {"field": key, "fix": f"{cls.unknown_field} {suggest(str(key), known)}"}
                    raise PydanticCustomError("unknown_field", "{fix}", context)
        return {key: value for key, value in data.items() if value is not None}

    @model_validator(mode="after")
    def _rules_hold(self) -> Self:
        if self.checks:
            fields = type(self).model_fields
            given = {fields[name].alias or name: value for name, value in self if value is not None}
            for rule in self.checks:
                if not rule.holds(given):
                    raise PydanticCustomError("rule", rule.message)
        return self

    def plain(self) -> dict[str, Any]:
        """Returns the model as JSON data, in the form that it has in a manifest."""
        return self.model_dump(mode="json", exclude_none=True)


class Metadata(Model):
    model_config = ConfigDict(extra="ignore")

    name: ObjectName
    namespace: Name = "default"
    uid: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, Any] = Field({}, repr=False)


class LabelMetadata(Metadata):
    """Holds the metadata of a kind whose name must be a DNS label, because the name goes into labels and URLs."""

    name: Name


class Condition(Model):
    type: str = Field(description="The condition's type: `Ready`, `Succeeded`, `Measured`, `Reconciling` or `Stalled`.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether the condition holds.")
    reason: str = Field(description="A one-word code that says why the condition has this status.")
    message: str = Field("", description="An explanation of the reason, with the fix if there is one.")
    observed_generation: int = Field(0, description="The generation of the resource that the condition describes.")
    last_transition_time: str = Field(
        description="The time when `status` last changed.", json_schema_extra={"format": "date-time"}
    )


class Status(Model):
    observed_generation: int | None = Field(None, description="The generation that the operator last saw.")
    conditions: list[Condition] | None = Field(
        None,
        description="The conditions that describe the resource's state.",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )


@dataclass(frozen=True)
class Column:
    """Describes a column in the output of `kubectl get`."""

    name: str
    path: str
    type: str = "string"


def condition_columns(condition: str) -> tuple[Column, Column]:
    path = f'.status.conditions[?(@.type=="{condition}")]'
    return Column(condition, f"{path}.status"), Column("Reason", f"{path}.reason")


class Resource(Model):
    api_version: Literal["hivelet.dev/v1alpha1"]
    kind: str
    metadata: Metadata
    status: Any = Field(None, exclude=True)

    plural: ClassVar[str]
    status_model: ClassVar[type[Status]] = Status
    columns: ClassVar[tuple[Column, ...]]

    @classmethod
    def kind_name(cls) -> str:
        """Returns the `kind` that this class's manifests have."""
        return str(get_args(cls.model_fields["kind"].annotation)[0])

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace
