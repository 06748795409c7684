"""Defines the Swarm kind."""

from typing import Literal

from pydantic import Field

from hivelet import limits
from hivelet.resources.base import (
    Column,
    LabelMetadata,
    Model,
    Name,
    Resource,
    Rule,
    Status,
    Url,
    condition_columns,
    excludes,
)
from hivelet.resources.spec.choice import ModelChoice
from hivelet.resources.spec.common import Budget, PlanApproval, Resources
from hivelet.resources.spec.memory import MemorySpec
from hivelet.resources.spec.packages import PackageSet
from hivelet.resources.spec.pod_template import PodTemplate
from hivelet.resources.spec.selector import Selector
from hivelet.resources.spec.tools import McpServers, ToolName


class Orchestrator(Model):
    model: ModelChoice | None = Field(
        None,
        description="The model that chooses a member when the examples do not decide, and that sums up a plan which "
        "ends in several tasks.",
    )
    tools: list[Literal["recommend"]] = Field(
        [],
        max_length=1,
        description="With `recommend`, the orchestrator answers questions about which model or agent to use.",
    )


class Planner(Model):
    model: ModelChoice | None = Field(None, description="The model that writes the plans.")
    agent: Name | None = Field(None, description="An Agent that writes the plans instead of the built-in planner.")
    rounds: int | None = Field(
        None,
        ge=1,
        le=limits.PLAN_ROUNDS,
        description="How often the planner may plan for one goal. After the first round, it sees the results so far "
        "and may add tasks. The default is 3, or 1 with `agent`.",
    )

    checks = (excludes("model", "agent"),)

    @property
    def most_rounds(self) -> int:
        # A planner that was written for one round would answer a second request with the same work again.
        return self.rounds or (1 if self.agent else 3)


class Zombies(PackageSet):
    model: ModelChoice | None = Field(
        None, description="How the zombies' models are selected. A task in a plan can add its own requirements."
    )
    tools: list[ToolName] = Field([], max_length=100, description="The tools that a plan may give to a zombie.")
    mcp_servers: McpServers = Field([], description="The MCP servers that provide the zombies' remote tools.")
    memory: MemorySpec = Field(
        MemorySpec(), description="The memory settings for the tools `remember`, `recall` and `forget`."
    )
    warm: int = Field(0, ge=0, description="The number of idle zombies to keep ready.")
    max: int = Field(8, ge=1, le=1_000, description="The maximum number of zombies at one time.")
    image: str | None = Field(
        None, min_length=1, description="The zombies' container image. It must be built on Hivelet's runtime image."
    )
    resources: Resources | None = Field(
        None, description="The resource requests and limits of each zombie's container."
    )
    pod_template: PodTemplate | None = Field(None, description="Additional settings for each zombie's pod.")

    checks = (
        Rule(
            "self.warm <= self.max",
            lambda given: given["warm"] <= given["max"],
            "`warm` is above `max`. Lower `warm`, or raise `max`.",
        ),
    )


class SwarmSpec(Model):
    description: str = Field(
        "", description="What the swarm does. It appears on the swarm's A2A card, and planners read it."
    )
    instructions: str = Field("", description="Instructions for the models of the orchestrator and the planner.")
    agents: list[Name] = Field([], description="The swarm's members, which are Agents or other Swarms.")
    agent_selector: Selector | None = Field(
        None, description="Selects more members by label. `{}` selects every other Agent and Swarm in the namespace."
    )
    suggestions: list[str] = Field(
        [], max_length=20, description="Things that a person might ask first. They appear on the swarm's A2A card."
    )
    icon: Url | None = Field(None, description="The URL of an image for the swarm's A2A card.")
    orchestrator: Orchestrator = Field(
        Orchestrator(), description="Settings for the orchestrator, which routes requests and carries out plans."
    )
    planner: Planner = Field(Planner(), description="Settings for the planner, which turns a goal into a plan.")
    zombies: Zombies | None = Field(
        None,
        description="Settings for the swarm's zombies, which are throwaway pods. Without this field, the swarm starts "
        "none.",
    )
    resources: Resources | None = Field(
        None, description="The resource requests and limits of each of the orchestrator, the planner and the builder."
    )
    budget: Budget = Field(Budget(), description="The limits for each of the swarm's runs.")
    approval: PlanApproval = Field("risky", description="Which plans wait for a person's approval before they start.")
    suspend: bool = Field(False, description="If true, the swarm's runs and pods are stopped, and new work is refused.")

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


class SwarmStatus(Status):
    members: list[str] | None = Field(None, description="The members that exist, whether named or selected.")
    member_count: int | None = Field(None, description="The number of `members`.")


class SwarmResource(Resource):
    """A Swarm takes a goal, plans it, and gets it done by long-running members and throwaway zombies."""

    kind: Literal["Swarm"]
    metadata: LabelMetadata
    spec: SwarmSpec = Field(description="The desired state of the swarm.")

    plural = "swarms"
    status_model = SwarmStatus
    columns = (
        *condition_columns("Ready"),
        Column("Members", ".status.memberCount", "integer"),
        Column("Max zombies", ".spec.zombies.max", "integer"),
    )
