"""Reconciles one namespace: its catalog, its Agents' and Swarms' children, and their status."""

from dataclasses import dataclass

from pydantic import ValidationError

from hivelet.capabilities.profiles import ModelProfile
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.admission import findings
from hivelet.guardian.authors import gateway_secrets
from hivelet.kube import Kube, KubeError, Manifest
from hivelet.resources.agent import Agent
from hivelet.resources.base import Resource
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds import KINDS
from hivelet.resources.native import ConfigMap, Secret, value_of
from hivelet.resources.profile import CapabilityProfile
from hivelet.resources.swarm import Swarm
from hivelet_operator import policies, profiles, render, status
from hivelet_operator.children import Children, rollout
from hivelet_operator.gateway import Gateway
from hivelet_operator.settings import Platform
from hivelet_operator.status import Verdict

_READY = Verdict("True", "Ready", "")
_SUSPENDED = Verdict("False", Reason.SUSPENDED, "Unset `spec.suspend` to go on.")
# Secrets and ConfigMaps are not watched, so whatever may be waiting for one looks again soon.
_WAITING_SECONDS = 3.0
_RESYNC_SECONDS = 30.0


async def config_map(kube: Kube, namespace: str, name: str) -> dict[str, bytes]:
    if found := await kube.get("ConfigMap", namespace, name):
        return ConfigMap.model_validate(found).content()
    raise HiveletError("ConfigMapMissing", f"There is no ConfigMap `{name}`. Create it, or change the reference.")


@dataclass(frozen=True)
class Namespaces:
    kube: Kube
    gateway: Gateway
    platform: Platform

    async def _objects(self, namespace: str) -> list[Manifest]:
        """Oldest first, read from the API server: a catalog from a cache that lags would fail live tasks."""
        kinds = ("CapabilityProfile", "GuardianPolicy", "Agent", "Swarm")
        found = [each for kind in kinds for each in await self.kube.find(kind, namespace)]
        live = [each for each in found if "deletionTimestamp" not in each["metadata"]]
        return sorted(live, key=lambda each: each["metadata"]["creationTimestamp"])

    async def reconcile(self, namespace: str) -> float | None:
        tenant = await self.kube.get("Namespace", "", namespace)
        if tenant is None or "deletionTimestamp" in tenant["metadata"]:
            await self.gateway.publish(Catalog(namespace=namespace, tenant=""))
            return None
        children = await Children.of(self.kube, namespace)
        parsed: list[tuple[Manifest, Resource]] = []
        for found in await self._objects(namespace):
            try:
                parsed.append((found, KINDS[found["kind"]].model_validate(found)))
            except ValidationError as error:
                children.keep(found)
                await status.write(self.kube, found, {"Ready": Verdict.invalid(error)})
        resources = [resource for _, resource in parsed]
        catalog = Catalog.of(namespace, tenant["metadata"]["uid"], resources)
        catalog.policies = await policies.binding(self.kube, namespace, self.platform.namespace)
        chat = {
            each.name: each for each in resources if isinstance(each, CapabilityProfile) and not each.spec.embeddings
        }
        catalog.measured = {
            name: state.result for name, each in chat.items() if (state := profiles.recorded(each)) and state.result
        }
        # First: nothing that fails below may hold up a new rule, and a new pod gets its code from the catalog.
        await self.gateway.publish(catalog)
        await children.apply(render.secret_rights(resources, self.platform))

        models = {each.name: await self._secrets(each) for each in resources if isinstance(each, CapabilityProfile)}
        standings = await self.gateway.models(namespace) if chat else {}
        settled = True
        for found, resource in parsed:
            if isinstance(resource, Agent | Swarm):
                verdict = await self._workers(found, resource, catalog, children, models)
            elif problem := next(findings(resource, catalog), None):
                verdict = Verdict("False", problem.reason, problem.message)
            else:
                verdict = models[resource.name] if isinstance(resource, CapabilityProfile) else _READY
            settled &= verdict in (_READY, _SUSPENDED)
            if resource is chat.get(resource.name):
                settled &= await self._profile(found, chat[resource.name], verdict, catalog, standings)
            else:
                await status.write(self.kube, found, {"Ready": verdict})
        await children.prune()
        return (_RESYNC_SECONDS if settled else _WAITING_SECONDS) if parsed else None

    async def _profile(
        self,
        found: Manifest,
        profile: CapabilityProfile,
        ready: Verdict,
        catalog: Catalog,
        standings: dict[str, ModelProfile],
    ) -> bool:
        """Writes its status, and says whether it has no measurement under way."""
        name, verdicts, measure = profile.name, {"Ready": ready}, profile.spec.measure
        standing = standings.get(name) or profile.spec.standing(name, catalog.measured.get(name))
        fields, settled = profiles.standing_fields(standing), True
        if measure:
            measuring = profiles.Measuring(self.kube, self.gateway, catalog.tenant)
            verdict, state = await measuring.advance(found, profile, measure)
            settled = name in catalog.measured or verdict.status == "False"
            # It counts as measured once the gateway has the scores.
            publishing = state.result and name not in catalog.measured
            verdicts[profiles.MEASURED] = Verdict("Unknown", "Running", "100%") if publishing else verdict
            fields["measurement"] = state.plain()
        await status.write(self.kube, found, verdicts, fields)
        return settled

    async def _secrets(self, resource: Resource) -> Verdict:
        for ref in gateway_secrets(resource):
            found = await self.kube.get("Secret", resource.namespace, ref.name)
            try:
                value_of(Secret.model_validate(found) if found else None, ref)
            except HiveletError as error:
                return Verdict("False", error.reason, error.message)
        return _READY

    async def _render(self, resource: Agent | Swarm) -> list[Manifest]:
        if isinstance(resource, Swarm):
            return render.swarm_children(resource, self.platform)
        name = resource.spec.code.config_map if resource.spec.code else None
        files = await config_map(self.kube, resource.namespace, name) if name else {}
        return render.agent_children(resource, self.platform, files)

    async def _workers(
        self, found: Manifest, resource: Agent | Swarm, catalog: Catalog, children: Children, models: dict[str, Verdict]
    ) -> Verdict:
        if resource.spec.suspend:
            await children.stop(found)
            if isinstance(resource, Swarm):
                for zombie in await self.kube.find("Pod", resource.namespace, render.zombie_selector(resource)):
                    await self.kube.delete(zombie)
            return _SUSPENDED
        problems = sorted(findings(resource, catalog), key=lambda finding: finding.is_absence)
        try:
            if problems and not problems[0].is_absence:
                raise HiveletError(problems[0].reason, problems[0].message)
            live = await children.apply(await self._render(resource))
        except HiveletError as error:
            children.keep(found)
            return Verdict("False", error.reason, error.message)
        except KubeError as error:
            if error.status not in (400, 403, 422):
                raise
            children.keep(found)
            return Verdict("False", "ChildRefused", str(error))
        if problems:
            return Verdict("False", problems[0].reason, problems[0].message)
        if (secrets := await self._secrets(resource)) != _READY:
            return secrets
        for first, *others in map(catalog.eligible, catalog.model_choices(resource.name)):
            if all(models[name] != _READY for name in (first, *others)):
                return Verdict("False", models[first].reason, f"CapabilityProfile `{first}`: {models[first].message}")
        waiting = (rollout(child) for child in live if child["kind"] == "Deployment")
        return next(filter(None, waiting), _READY)
