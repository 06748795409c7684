"""Defines the Agent kind."""

from typing import Literal

from pydantic import Field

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
from hivelet.resources.spec.packages import PackageSet
from hivelet.resources.spec.pod_template import PodTemplate
from hivelet.resources.spec.selector import Selector
from hivelet.resources.spec.tools import CODE_TOOLS, FILE_TOOLS, READ_SKILL, HttpHeader, McpServers, ToolName
from hivelet.resources.spec.topics import EventsSpec
from hivelet.resources.spec.webhooks import InboundWebhook

_OLD_VERSION_IDLE_SECONDS = 30


class Code(Model):
    inline: str | None = Field(
        None, max_length=256 * 1024, description="The Python source itself. It must define a variable named `agent`."
    )
    module: str | None = Field(
        None,
        pattern=r"^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_]*$",
        description="The agent's location, as `MODULE:NAME`. The module is in the image, in `configMap` or, on a "
        "laptop, beside the manifest.",
    )
    config_map: ObjectName | None = Field(
        None, description="The name of a ConfigMap whose keys are Python files. `hivelet deploy` creates one."
    )

    checks = (exactly_one("inline", "module"), needs("configMap", "module"))


class ExternalAgent(Model):
    url: Url | None = Field(
        None, description="The URL of an A2A server. Its card must be at `.well-known/agent-card.json` below this URL."
    )
    port: int | None = Field(None, ge=1, le=65_535, description="The port on which `image` serves A2A.")
    headers: list[HttpHeader] = Field([], max_length=20, description="HTTP headers to send with every request.")
    untrusted: bool = Field(False, description="Whether the agent's results taint the task that reads them.")

    checks = (exactly_one("url", "port"),)


class Scaling(Model):
    min: int = Field(
        1,
        ge=0,
        le=1_000,
        description="The minimum number of replicas. With 0, a task may have to wait for a pod to start.",
    )
    max: int | None = Field(
        None, ge=1, le=1_000, description="The maximum number of replicas. The default is `min`, or 1 if `min` is 0."
    )
    idle_seconds: int = Field(
        300, ge=1, le=86_400, description="How long a replica is kept after it was last needed, in seconds."
    )

    checks = (
        Rule(
            "!has(self.max) || self.min <= self.max",
            lambda given: given["min"] <= given.get("max", given["min"]),
            "`min` is above `max`. Lower `min`, or raise `max`.",
        ),
    )

    def within(self, replicas: int) -> int:
        """Returns the number of replicas, clamped between the minimum and the maximum."""
        return max(self.min, min(replicas, self.max or 1))

    @property
    def varies(self) -> bool:
        return self.min < (self.max or 1)


class Sandbox(PackageSet):
    idle_seconds: int = Field(
        600,
        ge=1,
        le=86_400,
        description="How long a sandbox's pod is kept after its last call, in seconds. Its files outlast the pod, but "
        "its variables and processes do not.",
    )
    max: int = Field(
        20,
        ge=1,
        le=1_000,
        description="The maximum number of the agent's sandbox pods at one time. The longest idle one makes room for a "
        "new one.",
    )
    image: str | None = Field(
        None, min_length=1, description="The sandbox's container image. It must be built on Hivelet's runtime image."
    )
    resources: Resources | None = Field(
        None, description="The resource requests and limits of each sandbox's container."
    )
    pod_template: PodTemplate | None = Field(None, description="Additional settings for each sandbox's pod.")


class AgentSpec(PackageSet):
    description: str = Field(
        "", description="What the agent does. It appears on the agent's A2A card, and planners read it."
    )
    instructions: str = Field("", description="The system prompt of the agent's model calls.")
    model: ModelChoice | None = Field(
        None,
        description="The agent's model, or its requirements for one. The default is the model with the best scores.",
    )
    tools: list[ToolName] = Field(
        [],
        max_length=100,
        description="The tools that the agent may use. Each is a built-in tool's name, `SERVER/TOOL` or `SERVER/*`.",
    )
    sandbox: Sandbox | None = Field(
        None,
        description="Gives each conversation a pod of its own, in which `run_shell` and `run_python` run. If `tools` "
        "lists neither of them, the agent gets both, and the four file tools.",
    )
    mcp_servers: McpServers = Field([], description="The MCP servers that provide the agent's remote tools.")
    agents: list[Name] = Field([], description="The Agents and Swarms that the agent may call.")
    agent_selector: Selector | None = Field(
        None, description="Selects more Agents and Swarms to call, by label. `{}` selects all of them."
    )
    memory: AgentMemorySpec = Field(
        AgentMemorySpec(), description="What the agent remembers, and with which agents it shares its memories."
    )
    skills: list[Skill] = Field(
        [], description="The things that the agent can do. They appear on its A2A card, and planners read them."
    )
    code: Code | None = Field(
        None, description="The agent's Python code. Without code, the agent is a model in a tool loop."
    )
    a2a: ExternalAgent | None = Field(
        None,
        alias="a2a",
        description="Declares an external agent, which is any server that speaks A2A. Use it instead of `code`.",
    )
    events: EventsSpec = Field(
        EventsSpec(), description="The events that the agent may publish, and those that it subscribes to."
    )
    webhooks: list[InboundWebhook] = Field(
        [], max_length=20, description="The signed requests from other services that start the agent."
    )
    image: str | None = Field(
        None,
        min_length=1,
        description="The container image. It must be built on Hivelet's runtime image, unless `a2a.port` is set.",
    )
    env: list[EnvVar] = Field([], max_length=200, description="Environment variables for the agent's process.")
    resources: Resources | None = Field(None, description="The resource requests and limits of the agent's container.")
    pod_template: PodTemplate | None = Field(None, description="Additional settings for the agent's pod.")
    scaling: Scaling | None = Field(
        None, description="How many replicas the agent has in a cluster. The default is one."
    )
    budget: Budget = Field(
        Budget(), description="The limits for each of the agent's tasks, including all the tasks that it starts."
    )
    suspend: bool = Field(
        False, description="If true, the agent's tasks and pods are stopped, and new work is refused."
    )

    checks = (
        excludes("a2a", "code"),
        excludes("a2a", "scaling"),
        excludes("a2a", "sandbox"),
        Rule(
            "has(self.sandbox) || !has(self.tools) || !('run_python' in self.tools || 'run_shell' in self.tools)",
            lambda given: "sandbox" in given or not any(tool in given["tools"] for tool in CODE_TOOLS),
            "`run_python` and `run_shell` need a sandbox. Add `sandbox: {}`.",
        ),
        Rule(
            "!has(self.a2a) || has(self.a2a.port) == has(self.image)",
            lambda given: "a2a" not in given or (given["a2a"].port is not None) == ("image" in given),
            "`a2a.port` needs `image`, and `a2a.url` does not go with it.",
        ),
    )

    @property
    def code_version(self) -> str:
        """Returns a digest that changes whenever the manifest would start different code."""
        parts = self.model_dump(mode="json", include={"code", "image", "env"})
        return digest(parts | ({"packages": self.packages_id} if self.requirements else {}))

    @property
    def old_version_scaling(self) -> Scaling:
        """Returns the scaling of an old version, which has a worker only while a task needs one."""
        most = (self.scaling and (self.scaling.max or self.scaling.min)) or 1
        return Scaling(min=0, max=most, idleSeconds=_OLD_VERSION_IDLE_SECONDS)

    @property
    def service_account(self) -> str | None:
        """Returns the ServiceAccount that the agent's pods use instead of Hivelet's, if there is one."""
        return self.pod_template.spec.service_account_name if self.pod_template else None

    @property
    def may_sleep(self) -> bool:
        """Returns whether the agent may scale to zero replicas."""
        return bool(self.scaling and not self.scaling.min)

    @property
    def granted_tools(self) -> list[str]:
        implied = self.sandbox and not any(tool in self.tools for tool in CODE_TOOLS)
        tools = list(dict.fromkeys([*self.tools, *CODE_TOOLS, *FILE_TOOLS])) if implied else self.tools
        return [*tools, READ_SKILL] if any(skill.has_files for skill in self.skills) else tools

    @property
    def zombies(self) -> Sandbox | None:
        """Returns the settings of the agent's zombies, which are its sandboxes."""
        return self.sandbox


class OldVersionStatus(Model):
    version: str = Field(description="The version's id.")
    tasks: int = Field(description="The number of unfinished tasks on this version.")


class AgentStatus(Status):
    replicas: str | None = Field(None, description="The available and the wanted replicas, as in `1/2`.")
    version: str | None = Field(
        None, description="The id of the current version of the agent's code, packages, image and environment."
    )
    old_tasks: int | None = Field(None, description="The number of unfinished tasks that are on an old version.")
    old_versions: list[OldVersionStatus] | None = Field(
        None, description="The old versions that are kept for unfinished tasks."
    )


class AgentResource(Resource):
    """An Agent is a long-running worker that runs your Python, or a model in a tool loop."""

    kind: Literal["Agent"]
    metadata: LabelMetadata
    spec: AgentSpec = Field(AgentSpec(), description="The desired state of the agent.")

    plural = "agents"
    status_model = AgentStatus
    columns = (
        *condition_columns("Ready"),
        Column("Replicas", ".status.replicas"),
        Column("Model", ".spec.model.profile"),
        Column("Old tasks", ".status.oldTasks", "integer"),
    )
