"""New tasks, from the catalog."""

from hivelet import limits
from hivelet.guardian.granting import grant_for
from hivelet.guardian.grants import Grant, Origin
from hivelet.link.records import Brief, Job
from hivelet.resources.agent import AgentSpec
from hivelet.resources.catalog import Catalog
from hivelet.resources.common import RUN_SECONDS, RUN_TASKS, Budget
from hivelet.resources.seats import Role, Seat
from hivelet.store.runs import NewTask

# A zombie for each sample of the three probes for code, and time for a slow model.
_MEASURING = {"tasks": 3 * limits.PROBE_SAMPLES, "seconds": 86_400}


def standing_task(
    catalog: Catalog, seat: Seat, id: str, name: str, job: Job, origin: Origin, parent: Grant | None
) -> NewTask:
    spec = catalog.find(seat.owner)
    grant = grant_for(catalog, seat, parent)
    above = {seat.owner, *(each.partition("/")[0] for each in origin.chain)}
    names = [name for name in grant.agents if name in catalog.agents or name in catalog.swarms]
    if seat.role is Role.ORCHESTRATOR:
        # A request must not be routed or planned back to where it came from.
        names = [name for name in names if name not in above and not catalog.suspended(name)]
    peers = {peer: catalog.describe(peer, above) for peer in names}
    has_model = bool(grant.model.profile or catalog.profiles)
    brief = Brief(
        grant=grant, origin=origin, name=seat.owner, instructions=spec.instructions, has_model=has_model, peers=peers
    )
    defaults = {} if parent else _MEASURING if job.measure else {"tasks": RUN_TASKS, "seconds": RUN_SECONDS}
    untrusted = isinstance(spec, AgentSpec) and spec.a2a is not None and spec.a2a.untrusted
    return NewTask(id, seat, name, brief, job, Budget.model_validate(defaults | spec.budget.plain()), untrusted)
