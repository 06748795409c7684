"""Reconciles one namespace: its catalog, the children of its resources, and their status."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from cachetools import LRUCache
from pydantic import ValidationError

from hivelet.base.values import digest
from hivelet.errors import HiveletError
from hivelet.guardian.admission import findings
from hivelet.k8s.kube import Manifest
from hivelet.protocol.versions import CodeVersion, OldVersion, Rollout, StoredVersions, queue_name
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
from hivelet_operator.cluster.cache import CachedKube
from hivelet_operator.cluster.gateway import GatewayClient
from hivelet_operator.cluster.status import READY, ConditionResult
from hivelet_operator.controllers import profiles
from hivelet_operator.controllers.orphans import is_orphan
from hivelet_operator.controllers.rechecks import Rechecks
from hivelet_operator.controllers.references import References
from hivelet_operator.controllers.scaling import Scaler
from hivelet_operator.controllers.tool_servers import ToolServers
from hivelet_operator.controllers.workers import SUSPENDED, Workers, secrets_of
from hivelet_operator.controllers.zombie_checks import ZombieChecks
from hivelet_operator.render.children import VERSION, secret_rights
from hivelet_operator.settings import PlatformSettings

# No event reports a Secret, a ConfigMap or a pod, so a namespace that may be waiting for one is reconciled again soon.
_WAITING_SECONDS = 3.0
_OLD_VERSION_SECONDS, _RECHECK_SECONDS = 10.0, 30.0
_CACHE_LAG_SECONDS = 0.2
_OUTAGE_SECONDS = 15
_CONCURRENCY = 16


class Namespaces:
    def __init__(self, kube: CachedKube, gateway: GatewayClient, scaler: Scaler, platform: PlatformSettings) -> None:
        self.kube, self.gateway, self.platform = kube, gateway, platform
        self._scaler, self._zombie_checks = scaler, ZombieChecks(kube)
        self._checked: Checked = LRUCache(100_000)
        self._blocked: dict[str, set[str]] = {}
        self._outage_start: float | None = None
        self.known: set[str] = set()
        """The namespaces that have or had resources."""
        self._published: dict[str, str] = {}
        """The digest of each namespace's last catalog."""
        self._rechecks: dict[str, Rechecks] = {}
        """What to ask about each namespace that is settled, and has not changed since its last pass began."""

    def note_change(self, namespace: str) -> None:
        """Makes the namespace's next reconciliation a whole pass."""
        self._rechecks.pop(namespace, None)

    async def _objects(self, namespace: str) -> list[Manifest]:
        """Returns the namespace's resources, oldest first."""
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

    async def _metadata(self, namespace: str, *, live: bool = False) -> Manifest:
        """Returns the namespace's UID and labels, or nothing if the namespace is gone or is being deleted."""
        found = await (self.kube.live if live else self.kube).get("Namespace", "", namespace)
        if found is None or "deletionTimestamp" in found["metadata"]:
            return {}
        return {"uid": found["metadata"]["uid"], "labels": found["metadata"].get("labels", {})}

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
        # A change to a shared profile's Secret shows in that profile's status, so only its own namespace polls it.
        readers = {
            self.platform.namespace: References(self.kube, self.platform.namespace),
            references.namespace: references,
        }
        refused = (
            await references.rechecks.ask(partial(self.gateway.refused_models, references.namespace)) if found else {}
        )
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
        self, references: References, catalog: Catalog, agents: list[AgentResource]
    ) -> tuple[dict[str, CodeVersion], list[OldVersion]]:
        """Stores each Agent's version at the gateway. Returns those versions, and the old ones that tasks are on."""
        current: dict[str, CodeVersion] = {}
        for agent in agents:
            # If something is missing, the Agent's own status reports it later.
            with suppress(HiveletError):
                current |= {agent.name: version} if (version := await references.version_of(agent)) else {}
        if not catalog.names():
            return current, []
        old = await self.gateway.roll_out(catalog.namespace, current, await self._running(catalog.namespace))
        if ids := {name: each.id for name, each in current.items()}:
            question = partial(self._stored_versions, catalog.namespace, ids)
            references.rechecks.expect(question, StoredVersions(missing=[], old=[]), is_stored=True)
        return current, old

    async def _running(self, namespace: str) -> list[str]:
        """Returns the queue of each version that has a pod."""
        running = {
            queue_name(pod["labels"][f"{GROUP}/agent"], version_id)
            for pod in (each["metadata"] for each in await self.kube.find("Pod", namespace))
            if (version_id := pod.get("annotations", {}).get(VERSION)) and f"{GROUP}/agent" in pod["labels"]
        }
        return sorted(running)

    async def _stored_versions(self, namespace: str, current: dict[str, str]) -> StoredVersions:
        return await self.gateway.versions(namespace, Rollout(current=current, running=await self._running(namespace)))

    async def _stats(self, namespace: str) -> dict[str, Manifest]:
        """Returns the status fields with each model's scores and calls."""
        return {name: profiles.stats_fields(each) for name, each in (await self.gateway.models(namespace)).items()}

    async def _orphans(self, namespace: str, builders: set[str]) -> list[Manifest]:
        return [pod for pod in await self.kube.find("Pod", namespace) if is_orphan(pod, builders)]

    async def reconcile(self, namespace: str) -> float | None:
        """Reconciles the namespace, and returns the seconds after which to do so again, if that is needed."""
        if (rechecks := self._rechecks.get(namespace)) and await rechecks.hold(
            partial(self.gateway.quiet_version, namespace)
        ):
            return _RECHECK_SECONDS
        self.known.add(namespace)
        # They are stored before the pass, so that a change during the pass removes them.
        rechecks, again = Rechecks(), None
        self._rechecks[namespace] = rechecks
        try:
            metadata = await self._metadata(namespace)
            again = await (self._pass(namespace, metadata, rechecks) if metadata else self._archive(namespace))
        finally:
            if again != _RECHECK_SECONDS:
                self.note_change(namespace)
        return again

    async def _archive(self, namespace: str) -> float | None:
        """Tells the gateway that the namespace is gone, unless it is only too new for the cache."""
        if await self._metadata(namespace, live=True):
            return _CACHE_LAG_SECONDS
        self._scaler.track(namespace, {})
        self._blocked.pop(namespace, None)
        self._published.pop(namespace, None)
        await self._publish(Catalog(namespace=namespace, tenant=""), [])
        self.known.discard(namespace)
        return None

    async def _pass(self, namespace: str, metadata: Manifest, rechecks: Rechecks) -> float | None:
        objects = await self._objects(namespace)
        parsed: list[tuple[Manifest, Resource]] = []
        invalid: list[Manifest] = []
        for found in objects:
            try:
                parsed.append((found, KINDS[found["kind"]].model_validate(found)))
            except ValidationError as error:
                invalid.append(found)
                await status.write(self.kube, found, {"Ready": ConditionResult.invalid(error)})
        resources = [resource for _, resource in parsed]
        catalog = Catalog.of(namespace, metadata["uid"], resources)
        shared = await self._add_platform(catalog, metadata["labels"])
        chat = {each.name: each for each in resources if isinstance(each, ProfileResource) and not each.spec.embeddings}
        catalog.measured = {
            each.name: state.result
            for each in (*chat.values(), *shared)
            if (state := profiles.recorded(each)) and state.result
        }
        references = References(self.kube, namespace, rechecks)
        archives = await self._add_skills(references, catalog)
        for name, server in catalog.tool_servers.items():
            # The ToolServer's own status reports a document that is missing.
            with suppress(HiveletError):
                catalog.api_documents |= {name: text} if (text := await references.api_document(server)) else {}
        # The watch of namespaces may be behind the others. If the namespace's deletion has begun, objects are missing
        # from this catalog, and the namespace must instead be archived with its tasks.
        content = digest(catalog.model_dump_json())
        if content != self._published.get(namespace) and await self._metadata(namespace, live=True) != metadata:
            return _CACHE_LAG_SECONDS
        # The catalog is published first. No failure below may delay a new rule, and a new pod gets its code from the
        # catalog.
        await self._publish(catalog, objects)
        self._published[namespace] = content
        # Redis may lose a write, or be restored from an older copy, and the gateway would not say so.
        rechecks.expect(partial(self.gateway.publish, catalog), None, is_stored=True)
        if catalog.names():
            await self.gateway.supply_skills(namespace, archives)
        if archives:
            rechecks.expect(partial(self.gateway.missing_skills, namespace), [], is_stored=True)
        children = await Applier.of(self.kube, self._checked, namespace)
        for found in invalid:
            children.keep(found)
        await children.apply(secret_rights(resources, self.platform))

        models = await self._models(
            references, [each for each in (*resources, *shared) if isinstance(each, ProfileResource)]
        )
        agents = [each for each in resources if isinstance(each, AgentResource) and each.name in catalog.agents]
        versions, old_versions = await self._versions(references, catalog, agents)
        pods = await self.kube.find("Pod", namespace)
        platform = await constraints.with_bounds(self.kube, self.platform, namespace)
        network = await constraints.network_of(self.kube, platform, namespace)
        workers = Workers(
            platform, catalog, children, references, pods, models, old_versions, network, self._zombie_checks
        )
        stats = await rechecks.ask(partial(self._stats, namespace), is_stored=True) if chat else {}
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
                    measured = await self._profile(found, chat[resource.name], result, catalog, stats, rechecks)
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
        settled_seconds = _OLD_VERSION_SECONDS if old_versions else _RECHECK_SECONDS
        return (settled_seconds if settled and not workers.starting else _WAITING_SECONDS) if parsed else None

    async def _conclude(self, workers: Workers) -> None:
        """Updates the scaler, removes unused children and pods, and reports the pools that cannot start a worker."""
        namespace = workers.catalog.namespace
        self._scaler.track(namespace, workers.scaled)
        await workers.children.prune()
        pools = [pool for pool in workers.catalog.pools() if not workers.catalog.suspended(pool.owner)]
        builders = {pool.owner for pool in pools if pool.role is Role.BUILDER}
        for pod in await self._orphans(namespace, builders):
            await self.kube.delete(pod)
        workers.references.rechecks.expect(partial(self._orphans, namespace, builders), [])
        before, self._blocked[namespace] = self._blocked.get(namespace, set()), set(workers.blocked_pools)
        if blocked := dict.fromkeys(before) | workers.blocked_pools:
            await self.gateway.block(namespace, blocked)
        if workers.blocked_pools:
            # The gateway forgets these reports unless they are repeated.
            workers.references.rechecks.require_pass()

    async def _profile(
        self,
        found: Manifest,
        profile: ProfileResource,
        ready: ConditionResult,
        catalog: Catalog,
        stats: dict[str, Manifest],
        rechecks: Rechecks,
    ) -> bool:
        """Writes a profile's status, and returns False while a measurement is under way."""
        name, results, measure = profile.name, {"Ready": ready}, profile.spec.measure
        initial = profile.spec.initial_profile(name, catalog.measured.get(name))
        fields, settled = dict(stats.get(name) or profiles.stats_fields(initial)), True
        if measure:
            measuring = profiles.MeasurementController(self.kube, self.gateway)
            result, state = await measuring.advance(found, profile, measure)
            settled = name in catalog.measured or result.status == "False"
            if result.status == "False":
                # A failed measurement may be tried again after a pause.
                rechecks.require_pass()
            # The profile counts as measured only once the gateway has the scores.
            publishing = state.result and name not in catalog.measured
            results[profiles.MEASURED] = ConditionResult("Unknown", "Running", "100%") if publishing else result
            fields["measurement"] = state.plain()
        await status.write(self.kube, found, results, fields)
        return settled
