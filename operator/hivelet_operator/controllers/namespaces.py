"""Reconciles one namespace: its catalog, the children of its resources, and their status."""

import asyncio
import time
from contextlib import suppress

from cachetools import LRUCache
from pydantic import ValidationError

from hivelet.capabilities.profiles import ModelProfile
from hivelet.errors import HiveletError
from hivelet.guardian.admission import findings
from hivelet.k8s.kube import Kube, Manifest
from hivelet.protocol.versions import CodeVersion, OldVersion, queue_name
from hivelet.resources.base import GROUP, Resource
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.agent import AgentResource
from hivelet.resources.kinds.profile import ProfileResource
from hivelet.resources.kinds.registry import KINDS
from hivelet.resources.kinds.swarm import SwarmResource
from hivelet.resources.kinds.tool_server import ToolServerResource
from hivelet.resources.pools import Role
from hivelet.resources.spec.graph import all_or_nothing
from hivelet_operator.cluster import constraints, policies, status
from hivelet_operator.cluster.apply import Applier, Checked
from hivelet_operator.cluster.gateway import GatewayClient
from hivelet_operator.cluster.status import READY, ConditionResult
from hivelet_operator.controllers import profiles
from hivelet_operator.controllers.orphans import is_orphan
from hivelet_operator.controllers.references import References
from hivelet_operator.controllers.scaling import Scaler
from hivelet_operator.controllers.tool_servers import ToolServers
from hivelet_operator.controllers.workers import SUSPENDED, Workers, secrets_of
from hivelet_operator.controllers.zombie_checks import ZombieChecks
from hivelet_operator.render.children import MANAGED_SELECTOR, VERSION, secret_rights
from hivelet_operator.settings import PlatformSettings

# Secrets, ConfigMaps and pods are not watched, so a namespace that may be waiting for one is reconciled again soon.
_WAITING_SECONDS = 3.0
_OLD_VERSION_SECONDS, _RESYNC_SECONDS = 10.0, 30.0
_OUTAGE_SECONDS = 15
_CONCURRENCY = 16


class Namespaces:
    def __init__(self, kube: Kube, gateway: GatewayClient, scaler: Scaler, platform: PlatformSettings) -> None:
        self.kube, self.gateway, self.platform = kube, gateway, platform
        self._scaler, self._zombie_checks = scaler, ZombieChecks(kube)
        self._checked: Checked = LRUCache(100_000)
        self._blocked: dict[str, set[str]] = {}
        self._outage_start: float | None = None

    async def _objects(self, namespace: str) -> list[Manifest]:
        """Lists the namespace's resources, oldest first.

        They are read from the API server, because a catalog from a stale cache would make live tasks fail.
        """
        kinds = ("CapabilityProfile", "GuardianPolicy", "ToolServer", "Agent", "Swarm")
        found = [each for kind in kinds for each in await self.kube.find(kind, namespace)]
        live = [each for each in found if "deletionTimestamp" not in each["metadata"]]
        return sorted(live, key=lambda each: each["metadata"]["creationTimestamp"])

    async def _publish(self, catalog: Catalog, objects: list[Manifest]) -> None:
        try:
            await self.gateway.publish(catalog)
        except HiveletError as error:
            self._outage_start = self._outage_start or time.monotonic()
            # A short outage is not reported, because each restart of Redis would rewrite every status twice.
            for found in objects if time.monotonic() - self._outage_start > _OUTAGE_SECONDS else ():
                if found["kind"] in ("Agent", "Swarm"):
                    await status.write(self.kube, found, {"Ready": ConditionResult.of(error)})
            raise
        self._outage_start = None

    async def _metadata(self, namespace: str) -> Manifest:
        """Returns the namespace's metadata, which is empty if the namespace is gone or is being deleted."""
        found = await self.kube.get("Namespace", "", namespace)
        return {} if found is None or "deletionTimestamp" in found["metadata"] else dict(found["metadata"])

    async def _add_platform(self, catalog: Catalog, labels: dict[str, str]) -> list[ProfileResource]:
        """Adds the platform's policies and profiles that select the namespace, and returns those profiles."""
        home, offered = self.platform.namespace, []
        catalog.policies = await policies.applicable_policies(self.kube, catalog.namespace, labels, home)
        for found in await self.kube.find("CapabilityProfile", home):
            # The profile's own status reports what is wrong with it.
            with suppress(ValidationError):
                offered += [] if "deletionTimestamp" in found["metadata"] else [ProfileResource.model_validate(found)]
        return catalog.share(offered, labels)

    async def _models(self, references: References, found: list[ProfileResource]) -> dict[str, ConditionResult]:
        """Returns whether each of the namespace's own and shared profiles can be called."""
        readers = {
            self.platform.namespace: References(self.kube, self.platform.namespace),
            references.namespace: references,
        }
        refused = await self.gateway.refused_models(references.namespace) if found else {}
        results = {each.name: await secrets_of(readers[each.namespace], each) for each in found}
        return {
            name: ConditionResult("False", *refused[name]) if result == READY and name in refused else result
            for name, result in results.items()
        }

    async def _add_skills(self, references: References, catalog: Catalog) -> dict[str, bytes]:
        """Adds the skills' descriptions and digests to the catalog, and returns their archives by digest."""
        archives: dict[str, bytes] = {}
        for name, spec in list(catalog.agents.items()):
            bundles = {}
            for skill in (each for each in spec.skills if each.has_files):
                # A missing or invalid skill must not delay the catalog. The Agent's own status reports it later.
                with suppress(HiveletError):
                    bundles[skill.id] = await references.skill(skill)
            catalog.add_skills(name, bundles)
            archives |= {each.digest: each.archive for each in bundles.values()}
        return archives

    async def _versions(
        self, references: References, catalog: Catalog, agents: list[AgentResource], pods: list[Manifest]
    ) -> tuple[dict[str, CodeVersion], list[OldVersion]]:
        """Stores each Agent's version at the gateway. Returns those versions, and the old ones that tasks are on."""
        current: dict[str, CodeVersion] = {}
        for agent in agents:
            # If something is missing, the Agent's own status reports it later.
            with suppress(HiveletError):
                current |= {agent.name: version} if (version := await references.version_of(agent)) else {}
        running = {
            queue_name(pod["labels"][f"{GROUP}/agent"], version_id)
            for pod in (each["metadata"] for each in pods)
            if (version_id := pod.get("annotations", {}).get(VERSION)) and f"{GROUP}/agent" in pod["labels"]
        }
        return current, await self.gateway.roll_out(
            catalog.namespace, current, sorted(running)
        ) if catalog.names() else []

    async def reconcile(self, namespace: str) -> float | None:
        """Reconciles the namespace, and returns the seconds after which to do so again, if that is needed."""
        if not (metadata := await self._metadata(namespace)):
            self._scaler.track(namespace, {})
            self._blocked.pop(namespace, None)
            await self._publish(Catalog(namespace=namespace, tenant=""), [])
            return None
        children = await Applier.of(self.kube, self._checked, namespace)
        # Pods are listed before Swarms, so that no listed zombie belongs to a Swarm that is too new to be listed.
        pods = await self.kube.find("Pod", namespace, MANAGED_SELECTOR)
        objects = await self._objects(namespace)
        # If the namespace's deletion began meanwhile, objects are missing from the list. The namespace must then be
        # archived with its tasks.
        if (await self._metadata(namespace)).get("uid") != metadata["uid"]:
            return 0
        parsed: list[tuple[Manifest, Resource]] = []
        for found in objects:
            try:
                parsed.append((found, KINDS[found["kind"]].model_validate(found)))
            except ValidationError as error:
                children.keep(found)
                await status.write(self.kube, found, {"Ready": ConditionResult.invalid(error)})
        resources = [resource for _, resource in parsed]
        catalog = Catalog.of(namespace, metadata["uid"], resources)
        shared = await self._add_platform(catalog, metadata.get("labels", {}))
        chat = {each.name: each for each in resources if isinstance(each, ProfileResource) and not each.spec.embeddings}
        catalog.measured = {
            each.name: state.result
            for each in (*chat.values(), *shared)
            if (state := profiles.recorded(each)) and state.result
        }
        references = References(self.kube, namespace)
        archives = await self._add_skills(references, catalog)
        for name, server in catalog.tool_servers.items():
            # The ToolServer's own status reports a document that is missing.
            with suppress(HiveletError):
                catalog.api_documents |= {name: text} if (text := await references.api_document(server)) else {}
        # The catalog is published first. No failure below may delay a new rule, and a new pod gets its code from the
        # catalog.
        await self._publish(catalog, objects)
        if catalog.names():
            await self.gateway.supply_skills(namespace, archives)
        await children.apply(secret_rights(resources, self.platform))

        models = await self._models(
            references, [each for each in (*resources, *shared) if isinstance(each, ProfileResource)]
        )
        agents = [each for each in resources if isinstance(each, AgentResource) and each.name in catalog.agents]
        versions, old_versions = await self._versions(references, catalog, agents, pods)
        platform = await constraints.with_bounds(self.kube, self.platform, namespace)
        network = await constraints.network_of(self.kube, platform, namespace)
        workers = Workers(
            platform, catalog, children, references, pods, models, old_versions, network, self._zombie_checks
        )
        live_profiles = await self.gateway.models(namespace) if chat else {}
        servers = ToolServers(platform, self.gateway, catalog, children, references, pods, network)
        slots = asyncio.Semaphore(_CONCURRENCY)

        async def settle_server(found: Manifest, server: ToolServerResource) -> bool:
            async with slots:
                result, fields = await servers.reconcile(found, server)
                await status.write(self.kube, found, {"Ready": result}, fields)
            workers.starting_servers |= {server.name} if result.reason == "Progressing" else set()
            return result.status == "True"

        async def settle(found: Manifest, resource: Resource) -> bool:
            async with slots:
                if isinstance(resource, AgentResource | SwarmResource):
                    result = await workers.reconcile(found, resource)
                elif problem := next(findings(resource, catalog), None):
                    result = ConditionResult("False", problem.reason, problem.message)
                else:
                    result = models[resource.name] if isinstance(resource, ProfileResource) else READY
                measured = True
                if resource is chat.get(resource.name):
                    measured = await self._profile(found, chat[resource.name], result, catalog, live_profiles)
                else:
                    own = workers.status_of(resource, versions.get(resource.name))
                    await status.write(self.kube, found, {"Ready": result}, own)
                return measured and result in (READY, SUSPENDED)

        # The servers come first, because an Agent is not ready while one of its own is starting.
        first = [settle_server(found, each) for found, each in parsed if isinstance(each, ToolServerResource)]
        settled = all(await all_or_nothing(list(map(asyncio.create_task, first))))
        rest = [settle(found, each) for found, each in parsed if not isinstance(each, ToolServerResource)]
        settled &= all(await all_or_nothing(list(map(asyncio.create_task, rest))))
        await self._conclude(workers)
        resync_seconds = _OLD_VERSION_SECONDS if old_versions else _RESYNC_SECONDS
        return (resync_seconds if settled and not workers.starting else _WAITING_SECONDS) if parsed else None

    async def _conclude(self, workers: Workers) -> None:
        """Updates the scaler, removes unused children and pods, and reports the pools that cannot start a worker."""
        namespace = workers.catalog.namespace
        self._scaler.track(namespace, workers.scaled)
        await workers.children.prune()
        pools = [pool for pool in workers.catalog.pools() if not workers.catalog.suspended(pool.owner)]
        builders = {pool.owner for pool in pools if pool.role is Role.BUILDER}
        for pod in workers.pods:
            if is_orphan(pod, builders):
                await self.kube.delete(pod)
        before, self._blocked[namespace] = self._blocked.get(namespace, set()), set(workers.blocked_pools)
        if blocked := dict.fromkeys(before) | workers.blocked_pools:
            await self.gateway.block(namespace, blocked)

    async def _profile(
        self,
        found: Manifest,
        profile: ProfileResource,
        ready: ConditionResult,
        catalog: Catalog,
        live_profiles: dict[str, ModelProfile],
    ) -> bool:
        """Writes a profile's status, and returns False while a measurement is under way."""
        name, results, measure = profile.name, {"Ready": ready}, profile.spec.measure
        live_profile = live_profiles.get(name) or profile.spec.initial_profile(name, catalog.measured.get(name))
        fields, settled = profiles.stats_fields(live_profile), True
        if measure:
            measuring = profiles.MeasurementController(self.kube, self.gateway)
            result, state = await measuring.advance(found, profile, measure)
            settled = name in catalog.measured or result.status == "False"
            # The profile counts as measured only once the gateway has the scores.
            publishing = state.result and name not in catalog.measured
            results[profiles.MEASURED] = ConditionResult("Unknown", "Running", "100%") if publishing else result
            fields["measurement"] = state.plain()
        await status.write(self.kube, found, results, fields)
        return settled
