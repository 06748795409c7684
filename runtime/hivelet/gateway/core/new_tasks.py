"""Builds a new task's grant, configuration and budget from the catalog."""

from hivelet import limits
from hivelet.gateway.core.records.tasks import NewTask
from hivelet.guardian.granting import grant_for
from hivelet.guardian.grants import CallerInfo, Grant
from hivelet.protocol.tasks import TaskConfig, TaskInput, TaskSkill
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.agent import AgentSpec
from hivelet.resources.pools import Role, WorkerPool
from hivelet.resources.spec.common import LOOP_TURNS, RUN_SECONDS, RUN_TASKS, Budget

# A measurement's budget allows a zombie for each sample of the three code probes, and enough time for a slow model.
_MEASUREMENT_BUDGET = {"tasks": 3 * limits.PROBE_SAMPLES, "seconds": 86_400}


def _skills(catalog: Catalog, pool: WorkerPool) -> dict[str, TaskSkill]:
    skills = catalog.agents[pool.owner].skills if pool.role is Role.AGENT else []
    digests = catalog.skill_digests.get(pool.owner, {})
    return {
        each.id: TaskSkill(description=each.description, digest=digests.get(each.id))
        for each in skills
        if each.has_files
    }


def new_task(
    catalog: Catalog,
    pool: WorkerPool,
    id: str,
    name: str,
    task_input: TaskInput,
    origin: CallerInfo,
    parent: Grant | None,
) -> NewTask:
    """Returns a task for the pool. `parent` is the grant of the task that starts it, or None for a root task."""
    spec = catalog.find(pool.owner)
    grant = grant_for(catalog, pool, parent)
    ancestors = {pool.owner, *(each.partition("/")[0] for each in origin.chain)}
    names = [name for name in grant.agents if name in catalog.agents or name in catalog.swarms]
    if pool.role is Role.ORCHESTRATOR:
        # A request must not be routed or planned back to where it came from.
        names = [name for name in names if name not in ancestors and not catalog.suspended(name)]
    peers = {peer: catalog.describe(peer, ancestors) for peer in names}
    has_model = bool(grant.model.profile or catalog.profiles)
    task_config = TaskConfig(
        grant=grant,
        origin=origin,
        name=pool.owner,
        instructions=spec.instructions,
        has_model=has_model,
        peers=peers,
        turns=spec.budget.turns or LOOP_TURNS,
        skills=_skills(catalog, pool),
    )
    defaults = (
        {} if parent else _MEASUREMENT_BUDGET if task_input.measure else {"tasks": RUN_TASKS, "seconds": RUN_SECONDS}
    )
    untrusted = isinstance(spec, AgentSpec) and spec.a2a is not None and spec.a2a.untrusted
    return NewTask(
        id, pool, name, task_config, task_input, Budget.model_validate(defaults | spec.budget.plain()), untrusted
    )
