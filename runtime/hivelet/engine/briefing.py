"""New tasks, from the catalog."""

from hivelet.guardian.grants import Grant, Origin, grant_for
from hivelet.link.records import Brief, Job
from hivelet.resources.agent import AgentSpec
from hivelet.resources.catalog import Catalog, Seat
from hivelet.resources.common import RUN_SECONDS, RUN_TASKS, Budget
from hivelet.store.runs import NewTask


def standing_task(
    catalog: Catalog, seat: Seat, id: str, name: str, job: Job, origin: Origin, parent: Grant | None
) -> NewTask:
    spec = catalog.find(seat.owner)
    grant = grant_for(catalog, seat, parent)
    present = set(catalog.names()) if grant.agents else set()
    peers = {peer: catalog.describe(peer) for peer in grant.agents if peer in present}
    has_model = bool(grant.model or catalog.default_profile)
    brief = Brief(grant=grant, origin=origin, instructions=spec.instructions, has_model=has_model, peers=peers)
    defaults = {} if parent else {"tasks": RUN_TASKS, "seconds": RUN_SECONDS}
    untrusted = isinstance(spec, AgentSpec) and spec.a2a is not None and spec.a2a.untrusted
    return NewTask(id, seat, name, brief, job, Budget.model_validate(defaults | spec.budget.plain()), untrusted)
