"""Builds a task's grant from the catalog, or from its swarm's grant."""

from hivelet.guardian.grants import Grant
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.agent import AgentSpec
from hivelet.resources.pools import Role, WorkerPool
from hivelet.resources.spec.choice import ModelChoice
from hivelet.resources.spec.common import RUN_DEPTH
from hivelet.resources.spec.memory import AgentMemorySpec
from hivelet.resources.spec.plan import PlanTask
from hivelet.resources.spec.references import references


def grant_for(catalog: Catalog, pool: WorkerPool, parent: Grant | None) -> Grant:
    """Returns the grant for a task of a long-running pool.

    The rights come from the pool's own manifest, and the parent's grant limits the depth.
    """
    spec = catalog.find(pool.owner)
    depth = spec.budget.depth
    if parent:
        depth = parent.depth - 1 if depth is None else min(depth, parent.depth - 1)
    elif depth is None:
        depth = RUN_DEPTH
    if isinstance(spec, AgentSpec):
        return Grant(
            tools=spec.granted_tools,
            has_sandbox=spec.sandbox is not None,
            servers=catalog.with_traits(spec.mcp_servers),
            agents=catalog.callees(pool.owner),
            memory=spec.memory,
            depth=depth,
            model=spec.model or ModelChoice(),
            own_tools=spec.code is not None,
            publish=spec.events.publish,
            subscribe=spec.events.subscribe,
        )
    if pool.role is not Role.ORCHESTRATOR:
        servers, tools = catalog.with_traits(spec.mcp_servers), spec.zombies.tools if spec.zombies else None
        return Grant(model=spec.planner.model or ModelChoice(), servers=servers, zombie_tools=tools)
    return Grant(
        tools=list(spec.orchestrator.tools),
        servers=catalog.with_traits(spec.mcp_servers),
        agents=catalog.callees(pool.owner),
        memory=AgentMemorySpec.model_validate(spec.zombies.memory.plain() if spec.zombies else {}),
        depth=depth,
        model=spec.orchestrator.model or ModelChoice(),
        planner=spec.planner.agent or str(WorkerPool(pool.owner, Role.PLANNER)),
        rounds=spec.planner.most_rounds,
        zombie_tools=spec.zombies.tools if spec.zombies else None,
        zombie_model=(spec.zombies and spec.zombies.model) or ModelChoice(),
        approval=spec.approval,
    )


def zombie_grant(swarm: Grant, task: PlanTask, models: list[str], *, code_needs_yes: bool) -> Grant:
    """Returns a zombie's grant. It derives from the swarm's grant for this run, and never from the current manifest."""
    return Grant(
        tools=task.granted_tools(),
        servers=swarm.servers,
        memory=swarm.memory,
        model=swarm.zombie_model.with_requirements(task.requires, task.weights),
        models=models,
        code_needs_yes=code_needs_yes,
    )


def caller_wrote_code(task: PlanTask) -> bool:
    """Returns whether the caller wrote all the code that this task can run, given that the caller wrote the plan."""
    if task.tool is None:
        return False
    code = [(task.arguments or {}).get(name) for name in ("code", "command")]
    return all(reference.source == "input" for reference in references(code))
