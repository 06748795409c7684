"""One pass over a namespace's Agents and Swarms: their children, and whether they are ready."""

from dataclasses import dataclass, field, replace

from hivelet.errors import HiveletError, Reason
from hivelet.guardian.admission import findings
from hivelet.kube import KubeError, Manifest
from hivelet.pod_faults import CRASHED
from hivelet.resources.agent import Agent
from hivelet.resources.base import Resource
from hivelet.resources.catalog import Catalog
from hivelet.resources.seats import Role, Seat
from hivelet.resources.swarm import Swarm
from hivelet.services.secrets import redacted
from hivelet_operator import render, status
from hivelet_operator.children import Children
from hivelet_operator.readiness import available, readiness
from hivelet_operator.references import References
from hivelet_operator.scaling import Scaled
from hivelet_operator.settings import Platform
from hivelet_operator.status import READY, Verdict

SUSPENDED = Verdict("False", Reason.SUSPENDED, "Unset `spec.suspend` to go on.")


async def secrets_of(references: References, resource: Resource) -> Verdict:
    try:
        await references.check_secrets(resource)
    except HiveletError as error:
        return Verdict.of(error)
    return READY


@dataclass
class Workers:
    platform: Platform
    catalog: Catalog
    children: Children
    references: References
    pods: list[Manifest]
    models: dict[str, Verdict]
    scaled: dict[str, Scaled] = field(default_factory=dict)
    holdups: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The seats that have no worker, with the reason and the message."""
    starting: bool = False

    async def reconcile(self, found: Manifest, resource: Agent | Swarm) -> Verdict:
        if resource.spec.suspend:
            await self.children.stop(found)
            return SUSPENDED
        problems = sorted(findings(resource, self.catalog), key=lambda finding: finding.is_absence)
        verdict = Verdict("False", problems[0].reason, problems[0].message) if problems else None
        try:
            if problems and not problems[0].is_absence:
                raise HiveletError(problems[0].reason, problems[0].message)
            live = await self.children.apply(await self._render(resource))
        except HiveletError as error:
            live, verdict = self.children.keep(found), Verdict.of(error)
        except KubeError as error:
            if error.status not in (400, 403, 422):
                raise
            live, verdict = self.children.keep(found), Verdict("False", "ChildRefused", str(error))
        pods = [self._pods(found, resource, child) for child in live if child["kind"] == "Deployment"]
        worst = min(pods, key=lambda each: (each.status, each.reason in ("Progressing", "Ready")), default=READY)
        return verdict or await self._absent(resource) or worst

    async def _render(self, resource: Agent | Swarm) -> list[Manifest]:
        if isinstance(resource, Swarm):
            return render.swarm_children(resource, self.platform)
        replicas = self.children.replicas(Seat(resource.name, Role.AGENT).account)
        return render.agent_children(resource, self.platform, await self.references.loaded_by(resource), replicas)

    async def _absent(self, resource: Agent | Swarm) -> Verdict | None:
        if (secrets := await secrets_of(self.references, resource)) != READY:
            return secrets
        for first, *others in map(self.catalog.eligible, self.catalog.model_choices(resource.name)):
            if all(self.models[name] != READY for name in (first, *others)):
                return replace(self.models[first], message=f"CapabilityProfile `{first}`: {self.models[first].message}")
        return None

    def _pods(self, found: Manifest, resource: Agent | Swarm, deployment: Manifest) -> Verdict:
        scaling, replicas = (
            resource.spec.scaling if isinstance(resource, Agent) else None,
            deployment["spec"]["replicas"],
        )
        if scaling and scaling.varies:
            self.scaled[resource.name] = Scaled(scaling, replicas)
        verdict = readiness(
            deployment, self.pods, may_sleep=bool(scaling and not scaling.min), was_ready=status.is_ready(found)
        )
        # A crash's last lines may quote a variable.
        verdict = replace(verdict, message=redacted(verdict.message, self.references.secrets))
        self.starting |= available(deployment) < replicas
        seat = Seat.of_account(deployment["metadata"]["name"])
        if seat and not available(deployment) and verdict.reason not in ("Ready", "Progressing"):
            served = Seat(seat.owner, Role.ZOMBIE) if seat.role is Role.BUILDER else seat
            # Callers read this, and a log is not for them.
            logged = verdict.reason in (CRASHED, Reason.INVALID_CODE)
            self.holdups[str(served)] = (
                verdict.reason,
                f"See the status of `{seat.owner}`." if logged else verdict.message,
            )
        return verdict
