"""What a task may do. A grant is fixed when its task is created, so a later edit adds no right."""

from pydantic import BaseModel

from hivelet.resources.agent import AgentSpec
from hivelet.resources.catalog import Catalog, Role, Seat
from hivelet.resources.common import RUN_DEPTH, ModelChoice
from hivelet.resources.plan import PlanTask
from hivelet.resources.references import references


class Grant(BaseModel, frozen=True, defer_build=True):
    tools: list[str] = []
    agents: list[str] = []
    """Whom it may call. A swarm reaches these only through its plan."""
    depth: int = 0
    """The levels of tasks that may start below it."""
    model: str | None = None
    planner: str | None = None
    """For a swarm, the one seat that it may call outside its plan."""
    zombie_tools: list[str] | None = None
    """For a swarm, what its plan may give to a zombie. None: it may spawn none."""
    code_needs_yes: bool = False


def _profile(*choices: ModelChoice | None) -> str | None:
    return next((choice.profile for choice in choices if choice), None)


def grant_for(catalog: Catalog, seat: Seat, parent: Grant | None) -> Grant:
    """A standing seat's rights come from its own manifest, and its depth out of its parent's."""
    spec = catalog.find(seat.owner)
    depth = spec.budget.depth
    if parent:
        depth = parent.depth - 1 if depth is None else min(depth, parent.depth - 1)
    elif depth is None:
        depth = RUN_DEPTH
    if isinstance(spec, AgentSpec):
        return Grant(tools=list(spec.tools), agents=spec.agents, depth=depth, model=_profile(spec.model))
    if seat.role is not Role.ORCHESTRATOR:
        return Grant(model=_profile(spec.planner.model, spec.orchestrator.model))
    return Grant(
        agents=spec.agents,
        depth=depth,
        model=_profile(spec.orchestrator.model, spec.planner.model),
        planner=spec.planner.agent or str(Seat(seat.owner, Role.PLANNER)),
        zombie_tools=list(spec.zombies.tools) if spec.zombies else None,
    )


def code_is_callers(task: PlanTask) -> bool:
    """Whether all the code that this task of a caller's own plan can run was written by that caller."""
    if task.tool is None:
        return False
    return all(reference.source == "input" for reference in references((task.arguments or {}).get("code")))
