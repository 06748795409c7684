"""Parts that several kinds share."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from hivelet.resources.base import Model, ObjectName, exactly_one, excludes

CODE_ARCHIVE = "hivelet-code.zip"
QUANTITY = r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$"
Quantity = Annotated[
    str,
    Field(pattern=QUANTITY),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": QUANTITY}),
]


class KeyRef(Model):
    name: ObjectName = Field(description="The object's name, in this namespace.")
    key: str = Field(pattern=r"^[-._a-zA-Z0-9]+$", max_length=253, description="The key within it.")


class Budget(Model):
    tokens: int | None = Field(None, ge=0, le=10**12, description="The most tokens that its model calls may use.")
    usd: float | None = Field(None, ge=0, le=10**6, description="The most that its model calls may cost.")
    tasks: int | None = Field(
        None, ge=0, le=100_000, description="The most tasks that may start below this one. A run gets 200."
    )
    depth: int | None = Field(None, ge=0, le=32, description="The most levels of tasks below this one. A run gets 8.")
    seconds: int | None = Field(
        None,
        ge=1,
        le=30 * 86_400,
        description="The time to finish in, less the wait for a person or behind busy workers. A run gets 900.",
    )


PlanApproval = Literal["never", "risky", "always"]
RUN_TASKS, RUN_DEPTH, RUN_SECONDS = 200, 8, 900


class Resources(Model):
    requests: dict[str, Quantity] = Field({}, description="What the scheduler sets aside.")
    limits: dict[str, Quantity] = Field({}, description="What the container may use at most.")


class EnvSource(Model):
    secret_key_ref: KeyRef | None = Field(None, description="A key of a Secret.")
    config_map_key_ref: KeyRef | None = Field(None, description="A key of a ConfigMap.")

    checks = (exactly_one("secretKeyRef", "configMapKeyRef"),)


class EnvVar(Model):
    name: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=253, description="The variable's name.")
    value: str | None = Field(None, description="Its value, taken literally.")
    value_from: EnvSource | None = Field(None, description="Where to read its value.")

    checks = (excludes("value", "valueFrom"),)


class Skill(Model):
    id: str = Field(min_length=1, description="The skill's name.")
    description: str = Field(min_length=1, description="What it does.")
    examples: list[str] = Field([], description="Requests that it serves. A swarm routes by them.")
    direct: bool = Field(False, description="Whether it is kept from the swarms above the agent's own.")
