from typing import Literal

from pydantic import Field

from hivelet.resources.base import Column, LabelMetadata, Model, Name, Resource, Rule, condition_columns, excludes
from hivelet.resources.common import Budget, ModelChoice, Resources, ZombieTool


class Orchestrator(Model):
    model: ModelChoice | None = Field(
        None, description="Writes the answer when a planner's plan ends in several tasks."
    )


class Planner(Model):
    model: ModelChoice | None = Field(None, description="Writes the plans. Zombies use it too.")
    agent: Name | None = Field(None, description="An Agent that plans in place of the built-in planner.")

    rules = (excludes("model", "agent"),)


class Zombies(Model):
    tools: list[ZombieTool] = Field([], description="The tools that a plan may give to a zombie.")
    warm: int = Field(0, ge=0, description="Idle zombies to keep ready.")
    max: int = Field(8, ge=1, le=1_000, description="The most zombies at one time.")
    image: str | None = Field(None, min_length=1, description="An image built on the runtime image.")
    resources: Resources | None = Field(None, description="Each zombie's requests and limits.")

    rules = (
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
    orchestrator: Orchestrator = Field(Orchestrator(), description="Carries out plans.")
    planner: Planner = Field(Planner(), description="Turns a goal into a plan.")
    zombies: Zombies | None = Field(None, description="Its throwaway agents. Left out, it spawns none.")
    budget: Budget = Field(Budget(), description="Limits for each run.")

    rules = (
        Rule(
            "size(self.agents) > 0 || has(self.zombies)",
            lambda given: bool(given["agents"]) or "zombies" in given,
            "Nobody could do this swarm's work. Give it `agents`, `zombies` or both.",
        ),
    )


class Swarm(Resource):
    """Takes a goal, plans it, and does it with standing agents and throwaway zombies."""

    kind: Literal["Swarm"]
    metadata: LabelMetadata
    spec: SwarmSpec = Field(description="The swarm as it should be.")

    plural = "swarms"
    columns = (*condition_columns("Ready"), Column("Max-Zombies", ".spec.zombies.max", "integer"))
