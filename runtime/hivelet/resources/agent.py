from typing import Literal

from pydantic import Field, field_validator
from pydantic_core import PydanticCustomError

from hivelet.resources.base import (
    Column,
    LabelMetadata,
    Model,
    Name,
    ObjectName,
    Resource,
    condition_columns,
    exactly_one,
    needs,
)
from hivelet.resources.common import Budget, EnvVar, ModelChoice, Resources
from hivelet.resources.pod_template import PodTemplate
from hivelet.resources.tools import McpServers, ToolName

ZOMBIES_ALONE = "`run_python` is for zombies alone. List a Swarm that has it under `agents`, and call that."


class Code(Model):
    inline: str | None = Field(None, max_length=256 * 1024, description="Python that defines `agent`.")
    module: str | None = Field(
        None,
        pattern=r"^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_]*$",
        description="`MODULE:NAME`, found in the image, in `configMap` or, locally, beside the manifest.",
    )
    config_map: ObjectName | None = Field(None, description="A ConfigMap whose keys are Python files.")

    checks = (exactly_one("inline", "module"), needs("configMap", "module"))


class Skill(Model):
    id: str = Field(min_length=1, description="The skill's name.")
    description: str = Field(min_length=1, description="What it does.")
    examples: list[str] = Field([], description="Requests that it serves.")


class AgentSpec(Model):
    description: str = Field("", description="What the agent does, for its card and for planners.")
    instructions: str = Field("", description="The system prompt of its model calls.")
    model: ModelChoice | None = Field(None, description="Its model. The default is the namespace's only one.")
    tools: list[ToolName] = Field(
        [],
        max_length=100,
        description="The tools that it may use: built-in, `SERVER/TOOL` or `SERVER/*`.",
        json_schema_extra={"x-kubernetes-validations": [{"rule": "!('run_python' in self)", "message": ZOMBIES_ALONE}]},
    )
    mcp_servers: McpServers = Field([], description="Where its remote tools are.")
    agents: list[Name] = Field([], description="The Agents and Swarms that it may call.")
    skills: list[Skill] = Field([], description="What its card offers, and what planners are told.")
    code: Code | None = Field(None, description="Its Python. Without it, the agent is a model in a tool loop.")
    image: str | None = Field(None, min_length=1, description="An image built on the runtime image.")
    env: list[EnvVar] = Field([], max_length=200, description="Variables for its process.")
    resources: Resources | None = Field(None, description="Its container's requests and limits.")
    pod_template: PodTemplate | None = Field(None, description="Additions to its pod.")
    budget: Budget = Field(Budget(), description="Limits for each of its tasks, with all that it starts.")
    suspend: bool = Field(False, description="Stops its tasks and its pod, and refuses new work.")

    @field_validator("tools", mode="before")
    @classmethod
    def _no_python(cls, tools: object) -> object:
        if isinstance(tools, list) and "run_python" in tools:
            raise PydanticCustomError("rule", ZOMBIES_ALONE)
        return tools


class Agent(Resource):
    """A standing agent: your Python, or a model in a tool loop."""

    kind: Literal["Agent"]
    metadata: LabelMetadata
    spec: AgentSpec = Field(AgentSpec(), description="The agent as it should be.")

    plural = "agents"
    columns = (*condition_columns("Ready"), Column("Model", ".spec.model.profile"))
