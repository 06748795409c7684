"""New tasks, from the catalog."""

from hivelet.guardian.grants import Grant, grant_for
from hivelet.link.records import Brief, Job
from hivelet.resources.catalog import Catalog, Role, Seat
from hivelet.resources.common import RUN_SECONDS, RUN_TASKS
from hivelet.store.runs import NewTask


def standing_task(catalog: Catalog, seat: Seat, id: str, name: str, job: Job, parent: Grant | None) -> NewTask:
    spec = catalog.find(seat.owner)
    grant = grant_for(catalog, seat, parent)
    present = set(catalog.names()) if grant.agents else set()
    peers = {peer: catalog.describe(peer) for peer in grant.agents if peer in present}
    has_model = bool(grant.model or catalog.default_profile)
    brief = Brief(grant=grant, instructions=spec.instructions, has_model=has_model, peers=peers)
    tasks, seconds = spec.budget.tasks, spec.budget.seconds
    if parent is None:
        tasks, seconds = RUN_TASKS if tasks is None else tasks, seconds or RUN_SECONDS
    return NewTask(id, seat, name, brief, job, tasks, seconds)


def zombie_task(
    catalog: Catalog, swarm: str, id: str, name: str, job: Job, tools: list[str], code_needs_yes: bool
) -> NewTask:
    seat = Seat(swarm, Role.ZOMBIE)
    grant = Grant(tools=tools, model=grant_for(catalog, seat, None).model, code_needs_yes=code_needs_yes)
    return NewTask(id, seat, name, Brief(grant=grant), job, None, None)
