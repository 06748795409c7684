from typing import Literal

from pydantic import Field, field_validator
from pydantic_core import PydanticCustomError

from hivelet.base.values import digest
from hivelet.resources.base import (
    Column,
    LabelMetadata,
    Model,
    Name,
    ObjectName,
    Resource,
    Rule,
    Status,
    Url,
    condition_columns,
    exactly_one,
    excludes,
    needs,
)
from hivelet.resources.spec.choice import ModelChoice
from hivelet.resources.spec.common import Budget, EnvVar, Resources, Skill
from hivelet.resources.spec.memory import AgentMemorySpec
from hivelet.resources.spec.pod_template import PodTemplate
from hivelet.resources.spec.selector import Selector
from hivelet.resources.spec.tools import HttpHeader, McpServers, ToolName
from hivelet.resources.spec.topics import EventsSpec

ZOMBIES_ALONE = "`run_python` is for zombies alone. List a Swarm that has it under `agents`, and call that."
_OLD_VERSION_IDLE_SECONDS = 30


class Code(Model):
    inline: str | None = Field(None, max_length=256 * 1024, description="Python that defines `agent`.")
    module: str | None = Field(
        None,
        pattern=r"^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_]*$",
        description="`MODULE:NAME`, found in the image, in `configMap` or, locally, beside the manifest.",
    )
    config_map: ObjectName | None = Field(
        None, description="A ConfigMap whose keys are Python files. `hivelet deploy` makes one."
    )

    checks = (exactly_one("inline", "module"), needs("configMap", "module"))


class ExternalAgent(Model):
    url: Url | None = Field(None, description="Where it runs. Its card is under `.well-known/agent-card.json` there.")
    port: int | None = Field(None, ge=1, le=65_535, description="The port on which `image` serves A2A.")
    headers: list[HttpHeader] = Field([], max_length=20, description="Sent with every request.")
    untrusted: bool = Field(False, description="Whether its results taint the task that reads them.")

    checks = (exactly_one("url", "port"),)


class Scaling(Model):
    min: int = Field(1, ge=0, le=1_000, description="The fewest replicas. With 0, a task waits for a pod to start.")
    max: int | None = Field(None, ge=1, le=1_000, description="The most. The default is `min`, or 1.")
    idle_seconds: int = Field(300, ge=1, le=86_400, description="How long a replica outlasts the need for it.")

    checks = (
        Rule(
            "!has(self.max) || self.min <= self.max",
            lambda given: given["min"] <= given.get("max", given["min"]),
            "`min` is above `max`. Lower `min`, or raise `max`.",
        ),
    )

    def within(self, replicas: int) -> int:
        return max(self.min, min(replicas, self.max or 1))

    @property
    def varies(self) -> bool:
        return self.min < (self.max or 1)


class AgentSpec(Model):
    description: str = Field("", description="What the agent does, for its card and for planners.")
    instructions: str = Field("", description="The system prompt of its model calls.")
    model: ModelChoice | None = Field(None, description="Its model, or what it needs of one. The default is the best.")
    tools: list[ToolName] = Field(
        [],
        max_length=100,
        description="The tools that it may use: built-in, `SERVER/TOOL` or `SERVER/*`.",
        json_schema_extra={"x-kubernetes-validations": [{"rule": "!('run_python' in self)", "message": ZOMBIES_ALONE}]},
    )
    mcp_servers: McpServers = Field([], description="Where its remote tools are.")
    agents: list[Name] = Field([], description="The Agents and Swarms that it may call.")
    agent_selector: Selector | None = Field(None, description="Adds to `agents`, by label. `{}` selects all.")
    memory: AgentMemorySpec = Field(AgentMemorySpec(), description="What it remembers, and with whom it shares that.")
    skills: list[Skill] = Field([], description="What its card offers, and what planners are told.")
    code: Code | None = Field(None, description="Its Python. Without it, the agent is a model in a tool loop.")
    a2a: ExternalAgent | None = Field(
        None, alias="a2a", description="An agent on any other framework, in place of `code`."
    )
    events: EventsSpec = Field(EventsSpec(), description="The events that it may publish and hear.")
    image: str | None = Field(
        None, min_length=1, description="An image built on the runtime image or, with `a2a.port`, any image."
    )
    env: list[EnvVar] = Field([], max_length=200, description="Variables for its process.")
    resources: Resources | None = Field(None, description="Its container's requests and limits.")
    pod_template: PodTemplate | None = Field(None, description="Additions to its pod.")
    scaling: Scaling | None = Field(None, description="Its replicas in a cluster. The default is one.")
    budget: Budget = Field(Budget(), description="Limits for each of its tasks, with all that it starts.")
    suspend: bool = Field(False, description="Stops its tasks and its pod, and refuses new work.")

    checks = (
        excludes("a2a", "code"),
        excludes("a2a", "scaling"),
        Rule(
            "!has(self.a2a) || has(self.a2a.port) == has(self.image)",
            lambda given: "a2a" not in given or (given["a2a"].port is not None) == ("image" in given),
            "`a2a.port` needs `image`, and `a2a.url` does not go with it.",
        ),
    )

    @property
    def code_version(self) -> str:
        """Changes whenever the manifest would start other code."""
        return digest(self.model_dump(mode="json", include={"code", "image", "env"}))

    @property
    def old_version_scaling(self) -> Scaling:
        """An old version of its code has a worker only while a task needs it."""
        most = (self.scaling and (self.scaling.max or self.scaling.min)) or 1
        return Scaling(min=0, max=most, idleSeconds=_OLD_VERSION_IDLE_SECONDS)

    @property
    def may_sleep(self) -> bool:
        return bool(self.scaling and not self.scaling.min)

    @field_validator("tools", mode="before")
    @classmethod
    def _no_python(cls, tools: object) -> object:
        if isinstance(tools, list) and "run_python" in tools:
            raise PydanticCustomError("rule", ZOMBIES_ALONE)
        return tools


class OldVersionStatus(Model):
    version: str = Field(description="The version's id.")
    tasks: int = Field(description="The unfinished tasks that are on it.")


class AgentStatus(Status):
    version: str | None = Field(None, description="The id of its present code, image and variables.")
    old_tasks: int | None = Field(None, description="The unfinished tasks that are on an old version.")
    old_versions: list[OldVersionStatus] | None = Field(None, description="The versions that are kept for those.")


class AgentResource(Resource):
    """A standing agent: your Python, or a model in a tool loop."""

    kind: Literal["Agent"]
    metadata: LabelMetadata
    spec: AgentSpec = Field(AgentSpec(), description="The agent as it should be.")

    plural = "agents"
    status_model = AgentStatus
    columns = (
        *condition_columns("Ready"),
        Column("Model", ".spec.model.profile"),
        Column("Old tasks", ".status.oldTasks", "integer"),
    )
