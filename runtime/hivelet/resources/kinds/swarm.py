from typing import Literal

from pydantic import Field

from hivelet.resources.base import Column, LabelMetadata, Model, Name, Resource, Rule, Url, condition_columns, excludes
from hivelet.resources.spec.choice import ModelChoice
from hivelet.resources.spec.common import Budget, PlanApproval, Resources
from hivelet.resources.spec.memory import MemorySpec
from hivelet.resources.spec.pod_template import PodTemplate
from hivelet.resources.spec.selector import Selector
from hivelet.resources.spec.tools import McpServers, ToolName


class Orchestrator(Model):
    model: ModelChoice | None = Field(
        None, description="Chooses a member where examples do not, and sums up a plan that ends in several tasks."
    )
    tools: list[Literal["recommend"]] = Field(
        [], max_length=1, description="With `recommend`, it answers questions about which model or agent to use."
    )


class Planner(Model):
    model: ModelChoice | None = Field(None, description="Writes the plans.")
    agent: Name | None = Field(None, description="An Agent that plans in place of the built-in planner.")

    checks = (excludes("model", "agent"),)


class Zombies(Model):
    model: ModelChoice | None = Field(None, description="How their models are chosen. A task adds its own needs.")
    tools: list[ToolName] = Field([], max_length=100, description="The tools that a plan may give to a zombie.")
    mcp_servers: McpServers = Field([], description="Where the remote ones are.")
    memory: MemorySpec = Field(MemorySpec(), description="For the tools `remember`, `recall` and `forget`.")
    warm: int = Field(0, ge=0, description="Idle zombies to keep ready.")
    max: int = Field(8, ge=1, le=1_000, description="The most zombies at one time.")
    image: str | None = Field(None, min_length=1, description="An image built on the runtime image.")
    resources: Resources | None = Field(None, description="Each zombie's requests and limits.")
    pod_template: PodTemplate | None = Field(None, description="Additions to each zombie's pod.")

    checks = (
        Rule(
            "self.warm <= self.max",
            lambda given: given["warm"] <= given["max"],
            "`warm` is above `max`. Lower `warm`, or raise `max`.",
        ),
    )


class SwarmSpec(Model):
    description: str = Field("", description="What the swarm does, for its card and for planners.")
    instructions: str = Field("", description="Guidance for its orchestrator and planner.")
    agents: list[Name] = Field([], description="Its standing members: Agents, or other Swarms.")
    agent_selector: Selector | None = Field(None, description="Adds members by label. `{}` selects all.")
    suggestions: list[str] = Field([], max_length=20, description="What a person might ask first, for its card.")
    icon: Url | None = Field(None, description="The address of an image, for its card.")
    orchestrator: Orchestrator = Field(Orchestrator(), description="Routes requests, and carries out plans.")
    planner: Planner = Field(Planner(), description="Turns a goal into a plan.")
    zombies: Zombies | None = Field(None, description="Its throwaway agents. Left out, it spawns none.")
    budget: Budget = Field(Budget(), description="Limits for each run.")
    approval: PlanApproval = Field("risky", description="Which plans wait for a yes.")
    suspend: bool = Field(False, description="Stops its runs and its pods, and refuses new work.")

    @property
    def mcp_servers(self) -> McpServers:
        return self.zombies.mcp_servers if self.zombies else []

    @property
    def pod_template(self) -> PodTemplate | None:
        return self.zombies.pod_template if self.zombies else None

    checks = (
        Rule(
            "size(self.agents) > 0 || has(self.agentSelector) || has(self.zombies)",
            lambda given: bool(given["agents"]) or "agentSelector" in given or "zombies" in given,
            "Nobody could do this swarm's work. Give it `agents`, `agentSelector` or `zombies`.",
        ),
    )


class SwarmResource(Resource):
    """Takes a goal, plans it, and does it with standing agents and throwaway zombies."""

    kind: Literal["Swarm"]
    metadata: LabelMetadata
    spec: SwarmSpec = Field(description="The swarm as it should be.")

    plural = "swarms"
    columns = (*condition_columns("Ready"), Column("Max-Zombies", ".spec.zombies.max", "integer"))
